"""A test case as data, and as a SQL script."""

import re
from dataclasses import dataclass, replace

from .tree import Node, node

READ = node("-- Compare the views with their queries.", construct="read inside a transaction")


@dataclass(frozen=True)
class Engine:
    """The kind of view under test."""

    create: str
    setup: str = None
    catch_up: str = None  # Run before a view is compared. Such a view is not compared while others write.


ENGINES = {
    "incremental": Engine("CREATE MATERIALIZED VIEW {name} USING incremental AS {query}",
                          "CREATE EXTENSION IF NOT EXISTS ivm"),
    "deferred": Engine("CREATE MATERIALIZED VIEW {name} USING incremental_deferred AS {query}",
                       "CREATE EXTENSION IF NOT EXISTS ivm", "SELECT ivm.refresh('{name}')"),
    # These two test the test. The first is always right, and the second is wrong as soon as its result changes.
    "view": Engine("CREATE VIEW {name} AS {query}"),
    "stale": Engine("CREATE MATERIALIZED VIEW {name} AS {query}"),
}


@dataclass(frozen=True)
class View:
    name: str
    query: Node
    plain: bool = False  # An ordinary view, there only to be read by others.

    def creation(self, engine):
        return (ENGINES["view"] if self.plain else engine).create.format(name=self.name, query=self.query)

    @property
    def views_read(self):
        return set(re.findall(r"\b[pv]\d+\b", self.query.sql))


@dataclass(frozen=True)
class Transaction:
    writer: int
    begin: str  # None, like `end`, if the steps commit by themselves.
    steps: tuple
    end: str


@dataclass(frozen=True)
class Case:
    setup: tuple
    views: tuple
    transactions: tuple
    concurrent: bool = False

    @property
    def tested_views(self):
        return [view for view in self.views if not view.plain]

    def only(self, names):
        """The case with just these views and those that they read."""
        needed = set(names)
        for view in reversed(self.views):
            if view.name in needed:
                needed |= view.views_read
        return replace(self, views=tuple(view for view in self.views if view.name in needed))

    def without(self, names):
        """The case without these views and those that read them."""
        gone = set(names)
        for view in self.views:
            if view.views_read & gone:
                gone.add(view.name)
        return replace(self, views=tuple(view for view in self.views if view.name not in gone))

    def script(self, engine, settings):
        """The case for psql, in an empty database. Wherever it was compared, it shows each view and its query."""
        comparison = [f"{statement};" for view in self.tested_views
                      for statement in (engine.catch_up and engine.catch_up.format(name=view.name),
                                        f"TABLE {view.name}", view.query) if statement]
        lines = [f"{engine.setup};"] if engine.setup else []
        lines += [f"SET {name} = '{value}';" for name, value in settings.items()]
        lines += [f"{statement};" for statement in self.setup]
        lines += [f"{view.creation(engine)};" for view in self.views]
        if self.concurrent:
            lines.append("-- Each writer needs its own connection. Their n-th transactions commit at the same time.")
        for transaction in self.transactions:
            if self.concurrent:
                lines.append(f"-- Writer {transaction.writer}:")
            for step in filter(None, (transaction.begin, *transaction.steps, transaction.end)):
                lines += comparison if step is READ else [f"{step};"]
        return "\n".join(lines + comparison)
