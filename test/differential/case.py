"""A test case as data, and as a SQL script."""

import re
from dataclasses import dataclass, replace
from datetime import datetime

from . import prelude, settings
from .steps import GENERATED, READ, Move, Read
from .tree import Node

AFTERWARDS = -1  # As a transaction's writer: it runs when all the others have ended.


@dataclass(frozen=True)
class Engine:
    """The kind of view under test."""

    create: str
    setup: str = None
    catch_up: str = None  # Run before a view is compared. Such a view is not compared while others write.
    # Features of a recipe.
    lacks: frozenset = frozenset({"stored views", "deferred views", "odd settings", "volatile functions", "ticks"})


ENGINES = {
    "incremental": Engine("CREATE MATERIALIZED VIEW {name} USING incremental AS {query}",
                          "CREATE EXTENSION IF NOT EXISTS ivm", lacks=frozenset()),
    "deferred": Engine("CREATE MATERIALIZED VIEW {name} USING incremental_deferred AS {query}",
                       "CREATE EXTENSION IF NOT EXISTS ivm", "SELECT ivm.refresh('{name}')", frozenset()),
    # These two test the test. The first is always right, and the second is wrong as soon as its result changes.
    "view": Engine("CREATE VIEW {name} AS {query}"),
    "stale": Engine("CREATE MATERIALIZED VIEW {name} AS {query}", lacks=frozenset({"deferred views", "ticks"})),
}


def _views_named(tree):
    return set(re.findall(r"\b[pv]\d+\b", tree.sql))


@dataclass(frozen=True)
class View:
    name: str
    query: Node
    plain: bool = False  # An ordinary view, there only to be read by others.
    deferred: bool = False  # Even if the others are not.
    index: str = None  # The column on which it has one.
    # If it is deferred, the worker leaves it alone. The worker could move its clock past a transaction's now().
    manual: bool = False

    def engine(self, default):
        return ENGINES["view"] if self.plain else ENGINES["deferred"] if self.deferred else default

    def creation(self, engine):
        statements = [self.engine(engine).create.format(name=self.name, query=self.query)]
        if self.index:
            statements.append(f"CREATE INDEX ON {self.name} ({self.index})")
        if self.manual and self.catch_up(engine):
            statements.append(f"SELECT ivm.set_lag('{self.name}', NULL)")
        return "; ".join(statements)

    def catch_up(self, engine):
        """The statement that brings it up to date, if it needs one."""
        template = self.engine(engine).catch_up
        return template and template.format(name=self.name)

    def right_rows(self, odd_settings):
        """A query for the rows that the view should have, also in a transaction with odd settings."""
        if odd_settings:
            return f"SELECT * FROM ordinarily($query${self.query}$query$, NULL::{self.name})"
        return self.query.sql

    @property
    def views_read(self):
        return _views_named(self.query)


@dataclass(frozen=True)
class Transaction:
    writer: int
    begin: str  # None, like `end`, if the steps commit by themselves.
    steps: tuple
    end: str
    name: str = "a writer"
    lingers: bool = False  # Its commit has two phases, and so keeps its locks for a while.

    @property
    def statements(self):
        return list(filter(None, (self.begin, *self.steps, self.end)))

    @property
    def has_odd_settings(self):
        return any(step.construct == settings.CONSTRUCT for step in self.steps)


@dataclass(frozen=True)
class Case:
    setup: tuple
    views: tuple
    transactions: tuple
    concurrent: bool = False
    start: datetime = None  # Where the clock is set at first, if the views read it.
    zone: str = "UTC"

    @property
    def tested_views(self):
        return [view for view in self.views if not view.plain]

    def view(self, name):
        return next(view for view in self.views if view.name == name)

    def only(self, names):
        """The case with just these views, the others that their embedded reads use, and those that they all read."""
        needed = set(names)
        for transaction in self.transactions:
            needed.update(*(_views_named(step) for step in transaction.steps
                            if isinstance(step, Read) and step.view in names))
        for view in reversed(self.views):
            if view.name in needed:
                needed |= view.views_read
        return self.without(view.name for view in self.views if view.name not in needed)

    def without(self, names):
        """The case without these views, and without the views and steps that use them."""
        gone = set(names)
        for view in self.views:
            if view.views_read & gone:
                gone.add(view.name)

        def stays(step):
            return not _views_named(step) & gone and not (isinstance(step, Read) and step.view in gone)

        return replace(self, views=tuple(view for view in self.views if view.name not in gone),
                       transactions=tuple(replace(each, steps=tuple(filter(stays, each.steps)))
                                          for each in self.transactions))

    def script(self, engine, session_settings):
        """The case for psql, in an empty database. Wherever it was compared, it shows each view and its query."""
        lines = [self.start and Move.to(self.start), *self.setup, *(view.creation(engine) for view in self.views)]
        if self.concurrent:
            lines.append("-- Each writer needs its own connection. Their n-th transactions commit at the same time.")
        prepared = set()
        for number, transaction in enumerate(self.transactions):
            if self.concurrent:
                who = "afterwards" if transaction.writer == AFTERWARDS else f"writer {transaction.writer}"
                lines.append(f"-- Transaction {number}, {who}:")
            for step in transaction.statements:
                lines += self._spelled_out(step, engine, transaction.has_odd_settings, prepared)
        comparison = self._spelled_out(READ, engine, False, prepared)
        body = _terminated(lines + (["BEGIN", *comparison, "COMMIT"] if self.start else comparison))
        session_settings = {"TimeZone": self.zone, **session_settings} if self.start else session_settings
        start = [engine.setup, *(f"SET {name} = '{value}'" for name, value in session_settings.items())]
        return "\n".join(filter(None, [_terminated(start + prelude.needed_by(body)), body]))

    def _spelled_out(self, step, engine, odd_settings, prepared):
        if step is READ:
            return [line for view in self.tested_views
                    for line in (view.catch_up(engine), f"TABLE {view.name}", view.right_rows(odd_settings))]
        if isinstance(step, Read):
            view, (before, fetch, after) = self.view(step.view), step.statements(prepared)
            return [view.catch_up(engine), "-- These two results must be equal.",
                    step.reference(view.right_rows(odd_settings)), *before, fetch, *after]
        return [step]


def _terminated(lines):
    return "\n".join(line if line.startswith("--") or line.endswith(GENERATED) else f"{line};"
                     for line in map(str, filter(None, lines)))
