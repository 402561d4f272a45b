"""What a rule of the grammar can see and spend."""

import itertools
from dataclasses import dataclass, field, replace
from enum import IntEnum
from random import Random

from .datatypes import BIGINT, CANONICAL_FORMS, FLOAT, INT, NUMERIC, ROUNDED, ROW, TEXT, TRIMMED, Type
from .tree import Node, node

MAX_DEPTH = 3
MAX_WORK = 400  # Estimated rows, times the number of evaluations, beyond which a query stops growing.
LARGE_SIZE = 40  # What a table of thousands of rows counts for in those estimates.
MAX_LARGE_SCANS = 12


class Level(IntEnum):
    CORE = 0
    FULL = 1
    RECURSIVE = 2


@dataclass(frozen=True)
class Column:
    """A value that expressions may use: a real column, or a group's key, an aggregate or a window function."""

    text: object
    type: Type
    origin: object = None  # Identifies the real column.

    def reference(self):
        return node(self.text, sort=self.type, fallback=self.type.values[0])


@dataclass(frozen=True)
class Relation:
    """A query or something named, with an estimate of its rows. Its columns' texts are their bare names."""

    text: Node
    columns: list
    size: float
    large: bool = False  # It is a large table, or a view that reads one.


@dataclass
class Generator:
    """The state shared by all rules while they make one view."""

    rng: Random
    level: Level
    palette: list  # The types that the tables hold.
    tables: list  # The small ones.
    large_tables: list
    views: list
    budget: int  # Nested queries and joins still allowed.
    reads_large: bool = False  # A query reads only one large relation, so that its cost stays linear in that.
    timed: bool = False  # It may read the clock.
    functions: tuple = ()  # The SQL functions that it may call.
    keyed_tables: tuple = ()  # The small tables whose id is unique.
    numbers: itertools.count = field(default_factory=itertools.count)


@dataclass(frozen=True)
class Scope:
    generator: Generator
    depth: int = MAX_DEPTH
    columns: tuple = ()
    outer: tuple = ()  # The columns of each enclosing query, innermost first.
    ctes: tuple = ()
    bounds: tuple = ()  # Named relations that have at most one row.
    work: float = 1  # How often an expression here is evaluated.

    @property
    def rng(self):
        return self.generator.rng

    def allows(self, level):
        return self.generator.level >= level

    def chance(self, probability, level=Level.CORE):
        return self.allows(level) and self.rng.random() < probability

    def reads_clock(self, probability):
        return self.generator.timed and self.chance(probability)

    def calls_function(self, probability):
        return bool(self.generator.functions) and self.chance(probability)

    def compares_with_bound(self, probability):
        return bool(self.bounds) and self.chance(probability)

    def choose(self, rules):
        """Pick from (weight, level, choice) triples."""
        allowed = [rule for rule in rules if self.allows(rule[1])]
        return self.rng.choices([rule[2] for rule in allowed], [rule[0] for rule in allowed])[0]

    def name(self, prefix):
        return f"{prefix}{next(self.generator.numbers)}"

    @property
    def can_nest(self):
        return self.depth > 0 and self.generator.budget > 0 and self.work < MAX_WORK / 2

    @property
    def can_read_large(self):
        return bool(self.generator.large_tables) and not self.generator.reads_large and self.work <= MAX_LARGE_SCANS

    def nested(self):
        """The scope of a subquery, to which this one's real columns are outer references."""
        self.generator.budget -= 1
        visible = tuple(column for column in self.columns if column.origin)
        return replace(self, depth=self.depth - 1, columns=(), outer=(visible, *self.outer) if visible else self.outer)

    def seeing(self, columns, rows=1):
        return replace(self, columns=tuple(columns), work=self.work * rows)

    def local(self):
        """Without outer references, which would make an aggregate belong to the outer query."""
        return replace(self, outer=())

    def some_type(self):
        extras = [TRIMMED, BIGINT, NUMERIC, TEXT] + [ROUNDED] * (1 + 2 * (FLOAT in self.generator.palette))
        if self.chance(0.02, Level.FULL):
            return ROW
        return self.rng.choice([INT] * 6 + self.generator.palette * 2 + extras)

    def canonical_type(self):
        datatype = self.some_type()
        return datatype if datatype.canonical else CANONICAL_FORMS.get(datatype, [INT])[0]
