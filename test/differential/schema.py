"""Random tables and their first rows."""

import itertools
from dataclasses import dataclass, field

from .datatypes import INT, column_names, literal
from .scope import Column, Relation
from .tree import listing, node

KEYS = range(12)  # Small enough to join with, and to collide in ON CONFLICT and MERGE.


@dataclass
class Table:
    """A table with the integers i0 and i1, perhaps the primary key id, and a few other columns.

    If several writers share it, each row names its `writer`, and the key k belongs to writer k modulo their number.
    """

    name: str
    columns: list  # All but id and writer.
    keyed: bool
    writers: int
    size: int
    integers: range
    fresh_keys: itertools.count = field(default_factory=lambda: itertools.count(len(KEYS)))

    def relation(self):
        key = [Column("id", INT, (self.name, "id"))] if self.keyed else []
        return Relation(node(self.name), key + self.columns, max(self.size, 6))

    def value(self, rng, column):
        if column.type is INT and rng.random() > 0.1:
            return str(rng.choice(self.integers))
        return literal(rng, column.type, 1 if column.type is INT else 0.15)

    def key_of(self, rng, writer):
        return rng.choice(KEYS[writer::self.writers])

    def fields(self, key, values, writer):
        """A list with an entry for each column that the table has."""
        entries = [node(str(key), column=(self.name, "id"))] if self.keyed else []
        entries += [node(value, column=column.origin) for column, value in zip(self.columns, values)]
        return listing(entries + ([str(writer)] if self.writers > 1 else []))

    def names(self, prefix=""):
        return self.fields(f"{prefix}id", [prefix + column.text for column in self.columns], f"{prefix}writer")

    def rows(self, rng, keys_and_writers):
        """A VALUES list, in which some rows repeat the one before."""
        rows, values = [], None
        for key, writer in keys_and_writers:
            if values is None or rng.random() > 0.2:
                values = [self.value(rng, column) for column in self.columns]
            rows.append(node("(", self.fields(key, values, writer), ")"))
        return node("VALUES ", listing(rows, keep=1))


def make_table(rng, name, palette, writers, graph):
    """A `graph` has more rows and more distinct integers, so that paths are long."""
    types = [INT, INT, *rng.sample(palette, rng.randint(1, len(palette)))]
    columns = [Column(column, each, (name, column)) for column, each in zip(column_names(types), types)]
    size = rng.randint(7, 12) if graph else rng.choice([0, 3, 5, 6, 6, 7, 8, 8])
    return Table(name, columns, rng.random() < 0.5, writers, size, range(rng.randint(5, 8) if graph else 5))


def creation(rng, table):
    """The statements that create, index and fill a table."""
    definitions = [f"{column.text} {column.type.sql}" for column in table.columns]
    yield node(f"CREATE TABLE {table.name} (", table.fields("id int PRIMARY KEY", definitions, "writer int"), ")")
    comparable = [column.text for column in table.columns if column.type.comparable]
    for _ in range(rng.choice([0, 0, 1, 2, 3])):
        yield node(f"CREATE INDEX ON {table.name} ({', '.join(rng.sample(comparable, rng.randint(1, 2)))})")
    if table.size:
        keys = sorted(rng.sample(KEYS, table.size))
        yield node(f"INSERT INTO {table.name} ", table.rows(rng, [(key, key % table.writers) for key in keys]))
    if rng.random() < 0.5:
        yield node(f"ANALYZE {table.name}")
