"""Greedy reduction of a failing case. A candidate is kept if it still fails in the same way."""

import time
from dataclasses import replace

from .queries import QuerySort
from .tree import simplifications, substitute, walk, without_column

CONCURRENT_ATTEMPTS = 3


class Shrinker:
    """Holds the smallest `case` found so far, and its `failure`."""

    def __init__(self, runner, case, failure, seconds):
        self.runner, self.case, self.failure = runner, case, failure
        self.deadline = time.monotonic() + seconds
        self.rejected = set()

    def isolate(self):
        """Keep only the views that the failure needs."""
        if not (self.failure.view and self._attempt(self.case.only([self.failure.view]))):
            self._drop_views()

    def shrink(self):
        before = None
        while before is not self.case:
            before = self.case
            if self.case.concurrent:
                self._attempt(replace(self.case, concurrent=False))
            self._drop_views()
            self._drop_steps()
            self._attempt_plainer()
            self._simplify_views()
            self._drop(lambda: self.case.setup, lambda setup: replace(self.case, setup=setup))
            self._simplify_statements()
            self._drop_columns()

    def _attempt(self, candidate):
        if time.monotonic() > self.deadline:
            return False
        script = candidate.script(self.runner.engine, {})
        if script in self.rejected:
            return False
        for _ in range(CONCURRENT_ATTEMPTS if candidate.concurrent else 1):
            for failure in self.runner.run(candidate).failures:
                # Which read is the first to see a wrong row is a matter of timing when there are several writers.
                if failure.kind == self.failure.kind or (failure.wrong_result and self.failure.wrong_result):
                    self.case, self.failure = candidate, failure
                    return True
        self.rejected.add(script)
        return False

    def _drop(self, items, rebuild):
        """Remove runs of items, from the end: all of them, then halves, and so on down to single ones."""
        width = len(items())
        while width:
            end = len(items())
            while end > 0:
                start = max(0, end - width)
                self._attempt(rebuild(items()[:start] + items()[end:]))
                end = min(start, len(items()))
            width //= 2

    def _drop_views(self):
        self._drop(lambda: self.case.views,
                   lambda kept: self.case.without(view.name for view in self.case.views if view not in kept))

    def _attempt_plainer(self):
        """Do without the indexes on views, and without the time zone."""
        if any(view.index for view in self.case.views):
            self._attempt(replace(self.case, views=tuple(replace(view, index=None) for view in self.case.views)))
        if self.case.zone != "UTC":
            self._attempt(replace(self.case, zone="UTC"))

    def _drop_steps(self):
        self._drop(lambda: self.case.transactions, lambda kept: replace(self.case, transactions=kept))
        for i in range(len(self.case.transactions)):
            self._drop(lambda: self.case.transactions[i].steps, lambda kept: self._with_transaction(i, steps=kept))
            transaction = self.case.transactions[i]
            if transaction.begin and not self.case.concurrent:
                if len(transaction.steps) == 1 and self._attempt(self._with_transaction(i, begin=None, end=None)):
                    continue
                if transaction.begin != "BEGIN":
                    self._attempt(self._with_transaction(i, begin="BEGIN"))

    def _with_transaction(self, position, **changes):
        transactions = list(self.case.transactions)
        transactions[position] = replace(transactions[position], **changes)
        return replace(self.case, transactions=tuple(transactions))

    def _simplify_views(self):
        for i in reversed(range(len(self.case.views))):
            query = self.case.views[i].query
            inner = [each for each in walk(query) if isinstance(each.sort, QuerySort) and each.sql != query.sql]
            for candidate in sorted(inner, key=lambda each: len(each.sql)):
                if self._attempt(_map_trees(self.case, lambda tree: candidate if tree is query else tree)):
                    break
            self._simplify(lambda: self.case.views[i].query)

    def _simplify_statements(self):
        for i in range(len(_statements(self.case))):
            self._simplify(lambda: _statements(self.case)[i])

    def _simplify(self, current):
        """Simplify one tree's nodes, from the root down. `current` finds the tree in the current case."""
        position = 0
        while position < len(nodes := walk(root := current())):
            candidates = (substitute(root, {nodes[position]: simpler}) for simpler in simplifications(nodes[position]))
            if not any(self._attempt(_map_trees(self.case, lambda tree: new if tree is root else tree))
                       for new in candidates):
                position += 1

    def _drop_columns(self):
        trees = [view.query for view in reversed(self.case.views)] + _statements(self.case)
        for column in dict.fromkeys(each.column for tree in trees for each in walk(tree) if each.column):
            self._attempt(_map_trees(self.case, lambda tree: without_column(tree, column)))


def _statements(case):
    return [*case.setup, *(step for transaction in case.transactions for step in transaction.steps)]


def _map_trees(case, change):
    return replace(case, setup=tuple(map(change, case.setup)),
                   views=tuple(replace(view, query=change(view.query)) for view in case.views),
                   transactions=tuple(replace(each, steps=tuple(map(change, each.steps)))
                                      for each in case.transactions))
