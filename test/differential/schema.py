"""Random tables and their first rows."""

from dataclasses import dataclass

from .datatypes import ARRAY, HSTORE, INT, JSONB, LTREE, MOMENT, column_names, literal
from .partitions import Partitions
from .scope import LARGE_SIZE, Column, Relation
from .tree import listing, node, optional

KEYS = range(12)  # Small enough to join with, and to collide in ON CONFLICT and MERGE.
LARGE_SIZES = [2000, 3000, 6000]  # Updating every row of the largest passes the default ivm.rebuild_threshold.
INDEX_METHODS = {ARRAY: "gin", JSONB: "gin", HSTORE: "gin", LTREE: "gist"}


@dataclass
class Table:
    """A table with the integers i0 and i1, perhaps an id, and a few other columns.

    If several writers share it, each row names its `writer`, and the key k belongs to writer k modulo their number.
    """

    name: str
    columns: list  # All but id and writer.
    keyed: bool  # Its id is the primary key.
    writers: int
    size: int
    integers: range
    next_key: int
    large: bool
    partitions: Partitions = None

    @property
    def has_id(self):
        return self.keyed or self.partitions is not None

    def relation(self):
        key = [Column("id", INT, (self.name, "id"))] if self.has_id else []
        size = LARGE_SIZE if self.large else max(self.size, 6)
        return Relation(node(self.name), key + self.columns, size, self.large)

    def fresh_key(self, count=1):
        """The first of `count` keys that no row has had."""
        self.next_key += count
        return self.next_key - count

    def value(self, rng, column):
        if column.type is INT and rng.random() > 0.1:
            return str(rng.choice(self.integers))
        if column.type.recent and rng.random() < 0.15:
            return rng.choice(column.type.recent)
        value = literal(rng, column.type, 1 if column.type is INT else 0.15)
        return column.type.values[0] if self.large and value.startswith("repeat") else value

    def key_of(self, rng, writer):
        return rng.choice(KEYS[writer::self.writers])

    def fields(self, key, values, writer):
        """A list with an entry for each column that the table has."""
        entries = [node(str(key), column=(self.name, "id"))] if self.has_id else []
        entries += [node(value, column=column.origin) for column, value in zip(self.columns, values)]
        return listing(entries + ([str(writer)] if self.writers > 1 else []))

    def names(self, prefix=""):
        return self.fields(f"{prefix}id", [prefix + column.text for column in self.columns], f"{prefix}writer")

    def definitions(self):
        return self.fields("id int PRIMARY KEY" if self.keyed else "id int",
                           [f"{column.text} {column.type.sql}" for column in self.columns], "writer int")

    def many_rows(self, rng, first_key, count, writer):
        """A query for `count` rows. Their i1 is spread as widely as the keys, so that it can refer to them."""
        def scattered(modulus):
            return f"(hashint4(g + {rng.randrange(10_000)}) & 65535) % {modulus}"

        values = [scattered(rng.choice([5, 50])), f"nullif({scattered(self.size)}, 7)"]
        for column in self.columns[2:]:
            arms = "".join(f" WHEN {i} THEN {self.value(rng, column)}" for i in range(6))
            values.append(node(f"CASE {scattered(6)}{arms} END", fallback=column.type.values[0]))
        last = node(node(str(count - 1), fallback="99"), fallback="9")
        return node("SELECT ", self.fields(f"{first_key} + g", values, writer),
                    " FROM generate_series(0, ", last, ") g")

    def rows(self, rng, keys_and_writers):
        """A VALUES list, in which some rows repeat the one before."""
        rows, values = [], None
        for key, writer in keys_and_writers:
            if values is None or rng.random() > 0.2:
                values = [self.value(rng, column) for column in self.columns]
            rows.append(node("(", self.fields(key, values, writer), ")"))
        return node("VALUES ", listing(rows, keep=1))


def make_table(rng, name, palette, writers, *, large, graph, partitioned):
    """A `graph` has more rows and more distinct integers, so that paths are long."""
    types = [INT, INT, *rng.sample(palette, rng.randint(3 if MOMENT in palette else 1, len(palette)))]
    columns = [Column(column, each, (name, column)) for column, each in zip(column_names(types), types)]
    size = rng.choice(LARGE_SIZES if large else range(7, 13) if graph else [0, 3, 5, 6, 6, 7, 8, 8])
    table = Table(name, columns, large or rng.random() < 0.5, writers, size, range(rng.randint(5, 8) if graph else 5),
                  max(size, len(KEYS)), large)
    if partitioned:
        table.partitions = Partitions(rng, table)
    return table


def creation(rng, table):
    """The statements that create, index and fill a table."""
    yield node(f"CREATE TABLE {table.name} (", table.definitions(), ")",
               table.partitions and optional(" PARTITION BY RANGE (id)"))
    if table.partitions:
        yield from table.partitions.creation()
    comparable = [column.text for column in table.columns if column.type.comparable]
    for _ in range(rng.choice([0, 0, 1, 2, 3])):
        yield node(f"CREATE INDEX ON {table.name} ({', '.join(rng.sample(comparable, rng.randint(1, 2)))})")
    if table.large:
        yield node(f"INSERT INTO {table.name} ", table.many_rows(rng, 0, table.size, f"g % {table.writers}"))
    elif table.size:
        keys = sorted(rng.sample(KEYS, table.size))
        yield node(f"INSERT INTO {table.name} ", table.rows(rng, [(key, key % table.writers) for key in keys]))
    for column in table.columns:
        if column.type in INDEX_METHODS and rng.random() < (0.7 if table.large else 0.2):
            yield node(f"CREATE INDEX ON {table.name} USING {INDEX_METHODS[column.type]} ({column.text})")
    if rng.random() < (0.8 if table.large else 0.5):
        yield node(f"ANALYZE {table.name}")
