"""A whole case from a seed."""

from dataclasses import replace
from random import Random

from . import queries, schema
from .case import AFTERWARDS, Case, Transaction, View
from .datatypes import EXTENSION_TYPES, STAMP, STORED, TEXT
from .maintenance import CHECK_INDEXES, Administrator
from .reads import Reads
from .scope import Generator, Level, Scope
from .tree import node
from .writes import Writer

ROUNDS = 8  # Transactions of each writer.
WRITERS = 3


def generate(seed, number, recipe, view_count):
    """The `number`-th case of a seed. It depends on nothing but the arguments."""
    return _Draft(Random(f"{seed}/{number}"), recipe).case(view_count)


class _Draft:
    def __init__(self, rng, recipe):
        self.rng, self.recipe = rng, recipe
        self.writers = WRITERS if recipe.concurrent else 1
        self.palette = rng.sample(STORED, 3)
        self.oddness = 0.1 * recipe.has("odd settings")
        if self._chance(0.3, "odd settings"):  # A case that dwells on settings, and on the types that they affect.
            self.oddness, self.palette = 0.8, [self.palette[0], TEXT, STAMP]
        if self._chance(0.5, "extension types"):
            self.palette[0] = rng.choice(EXTENSION_TYPES)
        small, large = rng.randint(2, 4), 2 * (rng.random() < recipe.large)
        partitioned = 0.5 * self._chance(0.8 if recipe.concurrent else 0.4, "partitions")
        self.tables = [
            schema.make_table(rng, f"t{i}", self.palette, self.writers, large=i >= small,
                              graph=recipe.level is Level.RECURSIVE and i == 0, partitioned=rng.random() < partitioned)
            for i in range(small + large)]
        self.readable = []  # The views that later ones may read.

    def _chance(self, probability, feature):
        return self.rng.random() < probability and self.recipe.has(feature)

    def _scope(self, budget, reads_large=False):
        small = [table.relation() for table in self.tables if not table.large]
        large = [table.relation() for table in self.tables if table.large]
        return Scope(Generator(self.rng, self.recipe.level, self.palette, small, large, list(self.readable), budget,
                               reads_large))

    def case(self, view_count):
        setup = tuple(statement for table in self.tables for statement in schema.creation(self.rng, table))
        views = list(self._views(view_count))
        tested = [(view, relation) for view, relation in views if not view.plain]
        return Case(setup, tuple(view for view, _ in views), tuple(self._transactions(tested)), self.recipe.concurrent)

    def _views(self, count):
        """Each view, with the relation by which others read it."""
        deferred = 0.25 * self._chance(0.6 if self.recipe.concurrent else 0.3, "deferred views")
        for name in ["p0", "p1"] + [f"v{i}" for i in range(count)]:
            plain = name.startswith("p")
            scope = self._scope(self.rng.choice([0, 1, 2] if plain else [1, 2, 3, 4, 6, 9]))
            some_type = scope.canonical_type if scope.chance(0.4) else scope.some_type
            query = queries.query(scope, [some_type() for _ in range(self.rng.randint(1, 4))])
            view = View(name, query.text, plain, not plain and scope.chance(deferred))
            relation = replace(query, text=node(name, construct="plain view" if plain else "stacked view"),
                               large=scope.generator.reads_large)
            yield view, relation
            if plain or scope.chance(0.7 if view.deferred else 0.3, Level.FULL):
                self.readable.append(relation)

    def _transactions(self, views):
        rng, recipe, reads = self.rng, self.recipe, None
        subjects = [relation for view, relation in views if not view.deferred]
        if subjects and recipe.has("embedded reads"):
            reads = Reads(rng, recipe, subjects, lambda view: self._scope(rng.randint(0, 3), view.large))
        deferred = [view.name for view, _ in views if view.deferred]
        authors = [Writer(rng, recipe, self.tables, i, oddness=self.oddness, reads=reads, deferred=deferred)
                   for i in range(self.writers)]
        if recipe.concurrent and recipe.has("maintenance"):
            duties = [(self.tables, views)] if rng.random() < 0.4 else [(self.tables, []), ([], views)]
            authors += [Administrator(rng, recipe, number, *each) for number, each in enumerate(duties, self.writers)]
        for _ in range(ROUNDS):
            yield from (author.transaction() for author in authors)
        if recipe.concurrent:
            # Taking every row out again reaches the rows of backing tables that no view shows.
            deletes = (node(f"DELETE FROM {table.name}", construct="DELETE") for table in self.tables)
            yield Transaction(AFTERWARDS, None, (CHECK_INDEXES, *deletes, CHECK_INDEXES), None)
