"""A whole case from a seed."""

from dataclasses import replace
from random import Random

from . import functions, hot_keys, queries, schema, thresholds, timeline
from .case import AFTERWARDS, Case, Transaction, View
from .datatypes import BIGINT, DAY, EXTENSION_TYPES, INT, LOCAL, MOMENT, STAMP, STORED, TEXT, TIME_TYPES
from .maintenance import CHECK_INDEXES, Administrator
from .reads import Reads
from .recipe import THEMES
from .scope import Generator, Level, Scope
from .timekeeper import Timekeeper
from .tree import node
from .writes import Writer

ROUNDS = 8  # Transactions of each writer.
WRITERS = 3
INDEXED_TYPES = (INT, BIGINT, MOMENT, LOCAL, DAY)


def generate(seed, number, recipe, view_count):
    """The `number`-th case of a seed. It depends on nothing but the arguments."""
    return _Draft(Random(f"{seed}/{number}"), recipe).case(view_count)


class _Draft:
    def __init__(self, rng, recipe):
        self.rng, self.recipe = rng, recipe
        self.writers = WRITERS if recipe.concurrent else 1
        self.themes = {each for each in THEMES if recipe.themes and self._chance(recipe.themes, each)}
        self.timed = "clock" in self.themes
        self.hot = bool(recipe.concurrent and recipe.hot) and rng.random() < recipe.hot
        self.palette = rng.sample(STORED, 3)
        self.oddness = 0.1 * recipe.has("odd settings")
        if self._chance(0.3, "odd settings"):  # A case that dwells on settings, and on the types that they affect.
            self.oddness, self.palette = 0.8, [self.palette[0], TEXT, STAMP]
        if self._chance(0.5, "extension types"):
            self.palette[0] = rng.choice(EXTENSION_TYPES)
        if self.timed:
            self.palette[1:] = [MOMENT, *rng.sample(TIME_TYPES[1:], 2)]
        small, large = rng.randint(2, 4), 2 * (rng.random() < recipe.large)
        partitioned = 0.5 * self._chance(0.8 if recipe.concurrent else 0.4, "partitions")
        self.tables = [
            schema.make_table(rng, f"t{i}", self.palette, self.writers, large=i >= small,
                              graph=recipe.level is Level.RECURSIVE and i == 0, partitioned=rng.random() < partitioned)
            for i in range(small + large)]
        self.readable = []  # The views that later ones may read.
        self.setting = thresholds.make_table(self.palette) if "thresholds" in self.themes else None
        self.functions = []
        self.indexed = {}  # The indexed column of a view, by the view's name.

    def _chance(self, probability, feature):
        return self.rng.random() < probability and self.recipe.has(feature)

    def _scope(self, budget, reads_large=False, *, volatile=False):
        small = [table.relation() for table in self.tables if not table.large]
        large = [table.relation() for table in self.tables if table.large]
        generator = Generator(
            self.rng, self.recipe.level, self.palette, small, large, list(self.readable), budget, reads_large,
            timed=self.timed, functions=tuple(each for each in self.functions if volatile or not each.volatile),
            keyed_tables=tuple(table.relation() for table in self.tables if table.keyed and not table.large))
        return Scope(generator, bounds=(self.setting.relation(),) if self.setting else ())

    def _definition(self, function):
        """A body reads only small tables, and calls only earlier functions."""
        scope = self._scope(self.rng.randint(0, 2), volatile=function.volatile)
        earlier = self.functions[:self.functions.index(function)]
        generator = replace(scope.generator, large_tables=[], views=[],
                            functions=tuple(each for each in scope.generator.functions if each in earlier))
        return functions.definition(replace(scope, generator=generator), function)

    def _setup(self):
        for table in self.tables + [self.setting] * bool(self.setting):
            yield from schema.creation(self.rng, table)
        for number in range(functions.COUNT if "functions" in self.themes else 0):
            volatile = self.writers == 1 and self._chance(0.4, "volatile functions")
            self.functions.append(functions.declare(self._scope(0), f"fn{number}", volatile))
            yield self._definition(self.functions[-1])

    def case(self, view_count):
        setup = tuple(self._setup())
        views = list(self._views(view_count))
        tested = [(view, relation) for view, relation in views if not view.plain]
        start, zone = (timeline.some_moment(self.rng), self.rng.choice(timeline.ZONES)) if self.timed else (None, "UTC")
        all_views, transactions = [view for view, _ in views], self._transactions(tested, start)
        if self.hot:
            all_views += hot_keys.views(self.rng, self.tables)
            transactions = map(hot_keys.lingering, transactions)
        return Case(setup, tuple(all_views), tuple(transactions), self.recipe.concurrent, start, zone)

    def _views(self, count):
        """Each view, with the relation by which others read it."""
        deferred = 0.25 * self._chance(0.6 if self.recipe.concurrent else 0.3, "deferred views")
        for name in ["p0", "p1"] + [f"v{i}" for i in range(count)]:
            plain = name.startswith("p")
            scope = self._scope(self.rng.choice([0, 1, 2] if plain else [1, 2, 3, 4, 6, 9]), volatile=not plain)
            some_type = scope.canonical_type if scope.chance(0.4) else scope.some_type
            query = queries.query(scope, [some_type() for _ in range(self.rng.randint(1, 4))])
            view = View(name, query.text, plain, not plain and scope.chance(deferred), manual=self.timed)
            keys = [column for column in query.columns if column.type in INDEXED_TYPES]
            if self.themes and keys and not plain and self._chance(0.6, "stored views"):
                self.indexed[name] = self.rng.choice(keys)
                view = replace(view, index=self.indexed[name].text)
            relation = replace(query, text=node(name, construct="plain view" if plain else "stacked view"),
                               large=scope.generator.reads_large)
            yield view, relation
            if plain or scope.chance(0.7 if view.deferred else 0.3, Level.FULL):
                self.readable.append(relation)

    def _extras(self, writer, timekeeper):
        """The steps of the case's themes that a writer makes among its writes, with their probabilities."""
        extras = []
        if self.setting and writer == 0:
            extras.append((0.5, lambda: thresholds.change(self.rng, self.setting)))
        if self.timed and self.writers == 1:
            extras.append((0.1, timekeeper.move))
        if self.functions and self.writers == 1 and self.recipe.has("stored views"):
            extras.append((0.04, lambda: self._definition(self.rng.choice(self.functions))))
        return extras

    def _transactions(self, views, start):
        rng, recipe, reads = self.rng, self.recipe, None
        subjects = [relation for view, relation in views if not view.deferred]
        if subjects and recipe.has("embedded reads"):
            reads = Reads(rng, recipe, subjects, lambda view: self._scope(rng.randint(0, 3), view.large), self.indexed)
        ticked = [view.name for view, _ in views if self.timed and recipe.has("ticks")]
        refreshed = ticked or [view.name for view, _ in views if view.deferred]
        timekeeper = Timekeeper(rng, self.writers, start, ticked, reads) if self.timed else None
        authors = [Writer(rng, recipe, self.tables, i, oddness=self.oddness, reads=reads, refreshed=refreshed,
                          extras=self._extras(i, timekeeper)) for i in range(self.writers)]
        authors += [timekeeper] * self.timed
        if recipe.concurrent and recipe.has("maintenance"):
            duties = [(self.tables, views)] if rng.random() < 0.4 else [(self.tables, []), ([], views)]
            authors += [Administrator(rng, recipe, number, *each, timed=self.timed)
                        for number, each in enumerate(duties, len(authors))]
        for _ in range(ROUNDS):
            yield from (author.transaction() for author in authors)
            if self.timed and not recipe.concurrent and rng.random() < 0.6:
                yield timekeeper.reading()
        if recipe.concurrent:
            # Taking every row out again reaches the rows of backing tables that no view shows.
            deletes = (node(f"DELETE FROM {table.name}", construct="DELETE") for table in self.tables)
            yield Transaction(AFTERWARDS, None, (CHECK_INDEXES, *deletes, CHECK_INDEXES), None)
