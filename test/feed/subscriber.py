"""A consumer that keeps a copy of a view from its feed alone."""

from collections import Counter


class Subscriber:
    def __init__(self, session, name="feed", view="v"):
        self.session, self.name, self.view = session, name, view
        self.copy = Counter()
        session.execute("SELECT ivm.subscribe(%s, %s)", [name, view])

    def changes(self):
        rows = self.session.execute(f"SELECT tuple::text, count FROM ivm.changes(NULL::{self.view}, %s)", [self.name])
        assert len(dict(rows)) == len(rows) and all(count != 0 for _, count in rows), "the change is not net"
        return dict(rows)

    def apply(self, changes):
        self.copy.update(changes)
        assert min(self.copy.values(), default=0) >= 0, "a row was removed that the copy lacks"
        self.copy = +self.copy

    def follow(self):
        self.apply(self.changes())
        return self.copy
