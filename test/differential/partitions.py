"""A table's partitions, and changes to them.

A partitioned table is split by ranges of id. Writers insert only ids below FIRST_SPARE_ID, and the *permanent*
partitions cover those, so no write fails for want of a partition. The *spare* ones lie above and come and go with their
rows, which writers may update and delete. The top level has no default partition, as DETACH CONCURRENTLY requires.
"""

import itertools
from dataclasses import dataclass

from .tree import listing, node, optional

FIRST_SPARE_ID = 100_000
SPARE_IDS = 10
MANY = 62  # Enough for a commit to open only the partition that it needs.


@dataclass(frozen=True)
class Partition:
    name: str
    parent: str
    bound: str
    split: str = None  # How it is partitioned in turn.

    def creation(self):
        return node(f"CREATE TABLE {self.name} PARTITION OF {self.parent} {self.bound}",
                    self.split and f" PARTITION BY {self.split}")

    def attachment(self):
        return f"ALTER TABLE {self.parent} ATTACH PARTITION {self.name} {self.bound}"

    def detachment(self):
        return f"ALTER TABLE {self.parent} DETACH PARTITION {self.name}"


def _range(low, high):
    return f"FOR VALUES FROM ({low}) TO ({high})"


def _permanent_partitions(rng, table):
    name = table.name
    if rng.random() < 0.4:
        cuts = range(MANY) if rng.random() < 0.1 else [4, max(12, table.size // 2)]
        bounds = itertools.pairwise(["MINVALUE", *cuts, FIRST_SPARE_ID])
        return [Partition(f"{name}_{i}", name, _range(*bound)) for i, bound in enumerate(bounds)]
    # A primary key must include the partition key. Without one, an ordinary UPDATE moves rows between partitions.
    if table.keyed or rng.random() < 0.4:
        split = "HASH (id)" if table.keyed else "HASH (i0)"
        bounds = [f"FOR VALUES WITH (MODULUS 3, REMAINDER {i})" for i in range(3)]
    else:
        split, bounds = "LIST (i0)", ["FOR VALUES IN (0, 1)", "FOR VALUES IN (2, NULL)", "DEFAULT"]
    middle = Partition(f"{name}_all", name, _range("MINVALUE", FIRST_SPARE_ID), split)
    return [middle, *(Partition(f"{name}_{i}", middle.name, bound) for i, bound in enumerate(bounds))]


class Partitions:
    def __init__(self, rng, table):
        self.rng, self.table = rng, table
        self.permanent = _permanent_partitions(rng, table)
        self.spares = []  # Those that are attached for certain, whichever transactions roll back.
        self._first_ids = itertools.count(FIRST_SPARE_ID, SPARE_IDS)

    def creation(self):
        return [*(each.creation() for each in self.permanent), self.attach(), self.create()]

    def some_leaf(self):
        return self.rng.choice([each for each in self.permanent if not each.split]).name

    def _spare(self, commits):
        """A new partition, and rows for it."""
        table, first = self.table, next(self._first_ids)
        spare = Partition(f"{table.name}_{first}", table.name, _range(first, first + SPARE_IDS))
        if commits:
            self.spares.append(spare)
        ids = range(first, first + self.rng.randint(1, 3))
        return spare, node(" (", table.names(), ") ", table.rows(self.rng, [(key, key % table.writers) for key in ids]))

    def _take_spare(self):
        return self.spares.pop(self.rng.randrange(len(self.spares)))

    def create(self, commits=True):
        spare, rows = self._spare(commits)
        return node(spare.creation(), optional(f"; INSERT INTO {self.table.name}", rows))

    def attach(self, commits=True):
        """Attach a table that has rows already, and its columns in another order."""
        spare, rows = self._spare(commits)
        return node(f"CREATE TABLE {spare.name} (", listing(reversed(self.table.definitions().parts)), "); ",
                    optional(f"INSERT INTO {spare.name}", rows, "; "), spare.attachment())

    def detach(self):
        return node(self._take_spare().detachment())

    def detach_concurrently(self):
        return node(self.detach(), " CONCURRENTLY")

    def drop(self):
        return node(f"DROP TABLE {self._take_spare().name}")

    def truncate(self):
        return node(f"TRUNCATE {self.rng.choice(self.permanent + self.spares).name}")

    def reattach(self):
        """Detach a partition and attach it again. A lone writer changes its rows in between."""
        partition = self.rng.choice(self.permanent)
        change = optional(f"UPDATE {partition.name} SET i1 = 1 WHERE i1 = 2; ") if self.table.writers == 1 else None
        return node(partition.detachment(), "; ", change, partition.attachment())

    def changes(self, commits):
        """The changes that can be made now in a transaction, by name. `commits` says that it will not be undone."""
        removals = {"DETACH": self.detach, "DROP partition": self.drop} if self.spares else {}
        return {"new partition": lambda: self.create(commits), "ATTACH": lambda: self.attach(commits),
                "TRUNCATE partition": self.truncate, "DETACH and ATTACH": self.reattach, **removals}
