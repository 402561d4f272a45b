"""A whole case from a seed."""

from dataclasses import replace
from random import Random

from . import queries, schema
from .case import Case, View
from .datatypes import STORED
from .scope import Generator, Level, Scope
from .tree import node
from .writes import Writer

TRANSACTIONS = 8
WRITERS = 3
ROUNDS = 5  # Transactions of each concurrent writer.


def generate(seed, number, level, view_count, concurrent=False):
    """The `number`-th case of a seed. It depends on nothing but the arguments."""
    rng = Random(f"{seed}/{number}")
    palette = rng.sample(STORED, 3)
    writers = WRITERS if concurrent else 1
    tables = [schema.make_table(rng, f"t{i}", palette, writers, graph=level is Level.RECURSIVE and i == 0)
              for i in range(rng.randint(2, 4))]
    setup = tuple(statement for table in tables for statement in schema.creation(rng, table))
    authors = [Writer(rng, tables, i) for i in range(writers)]
    transactions = tuple(author.transaction() for _ in range(ROUNDS if concurrent else TRANSACTIONS)
                         for author in authors)
    views = _views(rng, level, palette, [table.relation() for table in tables], view_count)
    return Case(setup, tuple(views), transactions, concurrent)


def _views(rng, level, palette, tables, count):
    readable = []
    for name in ["p0", "p1"] + [f"v{i}" for i in range(count)]:
        plain = name.startswith("p")
        budget = rng.choice([0, 1, 2] if plain else [1, 2, 3, 4, 6, 9])
        scope = Scope(Generator(rng, level, palette, tables, list(readable), budget))
        some_type = scope.canonical_type if scope.chance(0.4) else scope.some_type
        relation = queries.query(scope, [some_type() for _ in range(rng.randint(1, 4))])
        yield View(name, relation.text, plain)
        if plain or scope.chance(0.3, Level.FULL):
            readable.append(replace(relation, text=node(name, construct="plain view" if plain else "stacked view")))
