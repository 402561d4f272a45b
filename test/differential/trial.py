"""One connection's part in running a case: it executes statements, compares views, and records what goes wrong."""

import re
from collections import Counter
from dataclasses import dataclass, field

import psycopg2

from .case import READ
from .compare import Result, difference

CONNECTION_LOST = "connection lost"


@dataclass(frozen=True)
class Failure:
    kind: str  # Alike for failures that are alike: it has no names or numbers.
    detail: str
    view: str = None

    @property
    def wrong_result(self):
        return self.kind.startswith("wrong result")


@dataclass
class Outcome:
    failures: list = field(default_factory=list)
    skipped: set = field(default_factory=set)  # Views that read one which could not be created.
    results: dict = field(default_factory=dict)  # Each query's first result.
    changed: set = field(default_factory=set)  # Views whose query has since given another.
    finished: bool = False


class Abort(Exception):
    """A failure after which the case cannot go on."""

    def __init__(self, failure):
        super().__init__(failure.kind)
        self.failure = failure


def _generalize(message):
    return re.sub(r'"[^"]*"|\b[\w.]*\d[\w.]*', "_", message.splitlines()[0])


class Trial:
    def __init__(self, session, outcome, engine):
        self.connection, self.outcome, self.engine = session.connection, outcome, engine
        # Every value stays the text that the server sent.
        self.connection.string_types.update(dict.fromkeys(psycopg2.extensions.string_types,
                                                          psycopg2.extensions.UNICODE))
        self.prepared = set()

    def execute(self, sql, activity, view=None):
        """Run a statement. A warning is a failure too: that is how the server reports leaked resources."""
        try:
            with self.connection.cursor() as cursor:
                cursor.execute(str(sql))
                columns = tuple((column.name, column.type_code) for column in cursor.description or ())
                result = Result(columns, Counter(cursor.fetchall() if columns else ()))
        except psycopg2.Error as error:
            if self.connection.closed:
                raise Abort(Failure(CONNECTION_LOST, f"while {activity}", view)) from error
            kind = f"error {error.pgcode} while {activity}: {_generalize(error.diag.message_primary or str(error))}"
            raise Abort(Failure(kind, str(error).strip(), view)) from error
        warnings = [notice for notice in self.connection.notices if notice.startswith("WARNING")]
        self.connection.notices.clear()
        if warnings:
            raise Abort(Failure(f"warning while {activity}: {_generalize(warnings[0])}", warnings[0].strip(), view))
        return result

    def expected(self, view):
        """The result of the view's query. An error here is the grammar's fault or PostgreSQL's."""
        prepare = "" if view.name in self.prepared else f"PREPARE {view.name} AS {view.query}; "
        result = self.execute(f"{prepare}EXECUTE {view.name}", "running the query itself", view.name)
        self.prepared.add(view.name)
        if self.outcome.results.setdefault(view.name, result) != result:
            self.outcome.changed.add(view.name)
        return result

    def create(self, views):
        """Create the views, and return those to be tested. One that fails does not stop the others."""
        created = {}
        for view in views:
            try:
                if view.views_read <= created.keys():
                    self.expected(view)  # First, so that an invalid query is never blamed on the engine.
                    self.execute(view.creation(self.engine), "creating a view", view.name)
                    created[view.name] = view
                else:
                    self.outcome.skipped.add(view.name)
            except Abort as abort:
                if self.connection.closed:
                    raise
                self.outcome.failures.append(abort.failure)
        return [view for view in created.values() if not view.plain]

    def catch_up(self, view):
        if self.engine.catch_up:
            self.execute(self.engine.catch_up.format(name=view.name), "catching up", view.name)

    def compare(self, views, when):
        """Compare each view that has not failed yet with its query."""
        failed = {failure.view for failure in self.outcome.failures}
        for view in views:
            if view.name not in failed:
                self.catch_up(view)
                expected = self.expected(view)
                detail = difference(self.execute(f"TABLE {view.name}", "reading a view", view.name), expected)
                if detail:
                    self.outcome.failures.append(Failure(f"wrong result {when}", detail, view.name))

    def write(self, transaction, views, before_end=lambda: None):
        """Run a transaction, and compare the views wherever it reads."""
        if transaction.begin:
            self.execute(transaction.begin, "writing")
        for step in transaction.steps:
            if step is READ:
                self.compare(views, "inside a transaction")
            else:
                self.execute(step, "writing")
        before_end()
        if transaction.end:
            self.execute(transaction.end, "writing")
