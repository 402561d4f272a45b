"""One connection's part in running a case: it executes statements, compares views, and records what goes wrong."""

import contextlib
import re
import time
from collections import Counter
from dataclasses import dataclass, field

import psycopg2

from .compare import Result, difference
from .steps import GENERATED, READ, Move, Read
from .tree import node

CONNECTION_LOST = "connection lost"
LINGER_SECONDS = 0.02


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


def generalize(message):
    return re.sub(r'"[^"]*"|\b[\w.]*\d[\w.]*', "_", message.splitlines()[0])


class Trial:
    """It has a `clock` if the case's views read that."""

    def __init__(self, session, outcome, engine, concurrent, clock=None):
        self.connection, self.outcome, self.engine, self.concurrent = session.connection, outcome, engine, concurrent
        self.clock = clock
        self.pid = self.connection.get_backend_pid()
        self.label = "the case"  # Starts each statement as a comment, for the server's report of a deadlock.
        # Every value stays the text that the server sent.
        self.connection.string_types.update(dict.fromkeys(psycopg2.extensions.string_types,
                                                          psycopg2.extensions.UNICODE))
        self.prepared = set()

    def execute(self, sql, activity, view=None):
        """Run a statement. A warning is a failure too: it reports leaked resources, or stored rows that were wrong."""
        try:
            with self.connection.cursor() as cursor:
                cursor.execute(f"/* {self.label} */ {sql}")
                columns = tuple((column.name, column.type_code) for column in cursor.description or ())
                result = Result(columns, Counter(cursor.fetchall() if columns else ()))
        except psycopg2.Error as error:
            if self.connection.closed:
                raise Abort(Failure(CONNECTION_LOST, f"while {activity}", view)) from error
            kind = f"error {error.pgcode} while {activity}: {generalize(error.diag.message_primary or str(error))}"
            raise Abort(Failure(kind, str(error).strip(), view)) from error
        warnings = [notice for notice in self.connection.notices if notice.startswith("WARNING")]
        self.connection.notices.clear()
        if warnings:
            raise Abort(Failure(f"warning while {activity}: {generalize(warnings[0])}", warnings[0].strip(), view))
        return result

    def expected(self, view, odd_settings=False):
        """The result of the view's query. An error here is the grammar's fault or PostgreSQL's."""
        if odd_settings:
            return self.execute(view.right_rows(odd_settings), "running the query itself", view.name)
        prepare = "" if view.name in self.prepared else f"PREPARE {view.name} AS {view.query}; "
        result = self.execute(f"{prepare}EXECUTE {view.name}", "running the query itself", view.name)
        self.prepared.add(view.name)
        if self.outcome.results.setdefault(view.name, result) != result:
            self.outcome.changed.add(view.name)
        return result

    def create(self, case):
        """Create the views, and return the case without those that could not be. One does not stop the others."""
        missing = set()
        for view in case.views:
            try:
                if view.views_read & missing:
                    self.outcome.skipped.add(view.name)
                else:
                    self.expected(view)  # First, so that an invalid query is never blamed on the engine.
                    self.execute(view.creation(self.engine), "creating a view", view.name)
                    continue
            except Abort as abort:
                if self.connection.closed:
                    raise
                self.outcome.failures.append(abort.failure)
            missing.add(view.name)
        return case.without(missing)

    def catch_up(self, view):
        if statement := view.catch_up(self.engine):
            self.execute(statement, "catching up", view.name)

    def record(self, view, when, detail):
        """Record a difference, if there is one and it is the view's first failure."""
        if detail and all(failure.view != view.name for failure in self.outcome.failures):
            self.outcome.failures.append(Failure(f"wrong result {when}", detail, view.name))

    @contextlib.contextmanager
    def _at_one_moment(self):
        """Only within a transaction do two statements have the same now()."""
        begins = self.clock and self.connection.info.transaction_status == psycopg2.extensions.TRANSACTION_STATUS_IDLE
        if begins:
            self.execute("BEGIN", "reading a view")
        yield
        if begins:
            self.execute("COMMIT", "catching up")

    def _check(self, view, when, reference, read):
        with self._at_one_moment():
            self.catch_up(view)
            expected = reference()
            detail = difference(read(), expected)
        if detail and self.concurrent:
            # A partition that another session attaches shows at once, even under one snapshot. One that it is
            # detaching stays in a prepared statement that was planned under an older snapshot.
            self.execute("DISCARD PLANS", "running the query itself", view.name)
            if difference(reference(), expected):
                return
        self.record(view, when, detail)

    def compare(self, views, when, odd_settings=False):
        """Compare each view with its query."""
        for view in views:
            self._check(view, when, lambda: self.expected(view, odd_settings),
                        lambda: self.execute(f"TABLE {view.name}", "reading a view", view.name))

    def _fetch(self, read, activity):
        before, fetch, after = read.statements(self.prepared)
        return [self.execute(sql, activity, read.view) for sql in (*before, fetch, *after)][len(before)]

    def _compare_embedded(self, view, read, odd_settings):
        reference = read.reference(view.right_rows(odd_settings))
        self._check(view, "in a larger query", lambda: self.execute(reference, "running the query itself", view.name),
                    lambda: self._fetch(read, "reading a view in a larger query"))

    def difference_in_one_statement(self, view, form):
        """Compare a view with its query under READ COMMITTED, where only one statement has one snapshot."""
        query = f"SELECT 'view' AS side, * FROM {view.name} UNION ALL SELECT 'query', * FROM ({view.query}) defined"
        self.execute("BEGIN", "reading a view")
        both = self._fetch(Read((node(query),), view=view.name, form=form), "reading a view")
        self.execute("COMMIT", "reading a view")
        return difference(*(Result(both.columns[1:], Counter({row[1:]: count for row, count in both.rows.items()
                                                              if row[0] == side})) for side in ("view", "query")))

    def write(self, case, number, rendezvous=None):
        """Run a transaction, and compare the views wherever it reads.

        `rendezvous` waits for the other writers, if there are any: before the commit, or before a lone statement.
        """
        transaction, self.label = case.transactions[number], f"transaction {number}"
        odd_settings = transaction.has_odd_settings
        views = [view for view in case.tested_views if not (rendezvous and view.catch_up(self.engine))]
        for position, step in enumerate(transaction.statements or [None]):
            if rendezvous and (step is transaction.end if transaction.end else position == 0):
                rendezvous()
            if step is READ:
                self.compare(views, "inside a transaction", odd_settings)
            elif isinstance(step, Move):
                self.clock.set(step.moment)
            elif isinstance(step, Read):
                if (view := case.view(step.view)) in views:
                    self._compare_embedded(view, step, odd_settings)
            elif str(step).endswith(GENERATED):
                for statement, in self.execute(str(step).removesuffix(GENERATED), "writing").rows:
                    self.execute(statement, "writing")
            elif transaction.lingers and step is transaction.end:
                self.execute(f"PREPARE TRANSACTION '{self.pid}'", "writing")
                time.sleep(LINGER_SECONDS)
                self.execute(f"{step} PREPARED '{self.pid}'", "writing")
            elif step:
                self.execute(step, "writing")
        self.label = "the case"
