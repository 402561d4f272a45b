"""The outer loop: generates and runs cases, reports each distinct failure shrunk, and counts what was covered."""

import time
from collections import Counter
from dataclasses import dataclass, field

from support.clock import Clock
from support.cluster import Cluster

from .case import ENGINES, Case, Engine
from .generate import generate
from .recipe import Recipe
from .runner import CASE_SECONDS, SERVER_SETTINGS, Runner
from .scope import Level
from .shrink import Shrinker
from .steps import Read
from .tree import constructs
from .trial import Failure

VIEWS_PER_CASE = 25


@dataclass(frozen=True)
class Options:
    seed: int = 1
    views: int = 200
    level: Level = Level.RECURSIVE
    concurrent: bool = False
    large: float = 0
    themes: float = 0
    hot: float = 0
    without: frozenset = frozenset()
    keep_going: bool = False
    engine: Engine = ENGINES["incremental"]
    settings: dict = field(default_factory=dict)
    first_case: int = 0
    shrink_seconds: float = 60
    case_seconds: float = CASE_SECONDS

    @property
    def recipe(self):
        return Recipe(self.level, self.concurrent, self.large, self.without | self.engine.lacks, self.themes, self.hot)

    def cluster(self):
        settings = SERVER_SETTINGS if self.recipe.has("worker") else {**SERVER_SETTINGS, "max_worker_processes": 0}
        return Cluster(settings, clock=Clock() if self.themes and self.recipe.has("clock") else None)

    def arguments(self, case_number):
        """The command line that runs one case again."""
        return " ".join([f"--seed {self.seed} --first-case {case_number} --views {min(self.views, VIEWS_PER_CASE)}",
                         f"--grammar {self.level.name.lower()} --large {self.large} --themes {self.themes}",
                         *[f"--concurrent --hot {self.hot}"] * self.concurrent,
                         *["--engine deferred"] * bool(self.engine.catch_up),
                         *(f"--without '{name}'" for name in sorted(self.without))])


@dataclass
class Finding:
    """A shrunk failure, and the number of failures that it stands for."""

    failure: Failure
    case: Case
    text: str
    count: int = 1

    def covers(self, failure, case):
        """Errors are told apart by their messages, and wrong results by the constructs that they need."""
        return failure.kind == self.failure.kind and (
            not failure.wrong_result or _constructs(self.case) <= _constructs(case))


def _constructs(case):
    """Those of the views, and of the reads that embed them."""
    reads = [step for transaction in case.transactions for step in transaction.steps if isinstance(step, Read)]
    return {construct for tree in [view.query for view in case.views] + reads for construct in constructs(tree)}


class Campaign:
    def __init__(self, options, report=print):
        self.options, self.report = options, report
        self.findings = []
        self.totals = Counter()
        self.generated, self.changed, self.failed, self.writes = Counter(), Counter(), Counter(), Counter()

    def run(self):
        options, started = self.options, time.monotonic()
        with options.cluster() as cluster:
            runner = Runner(cluster, options.engine, options.settings, options.case_seconds)
            for number, done in enumerate(range(0, options.views, VIEWS_PER_CASE), options.first_case):
                count = min(VIEWS_PER_CASE, options.views - done)
                self._run_case(runner, number, generate(options.seed, number, options.recipe, count))
                if self.findings and not options.keep_going:
                    break
        self.totals["seconds"] = round(time.monotonic() - started)
        return self

    def _run_case(self, runner, number, case):
        """Run a case. While a failure cuts it short, run it again without the view at fault."""
        remaining, failed = case, set()
        while True:
            outcome = runner.run(remaining)
            for failure in outcome.failures[:None if self.options.keep_going else 1]:
                failed.update(self._investigate(runner, number, remaining, failure))
            rest = remaining.without(failed)
            if outcome.finished or not self.options.keep_going or rest.views == remaining.views:
                break
            remaining = rest
        for view in case.tested_views:
            for counter, total, applies in ((self.generated, "views", True),
                                            (self.changed, "changed", view.name in outcome.changed),
                                            (self.failed, "failed", view.name in failed)):
                if applies:
                    counter.update(constructs(view.query))
                    self.totals[total] += 1
            self.totals["skipped"] += view.name not in failed and (view.name in outcome.skipped
                                                                   or view not in remaining.views)
        self.writes.update(construct for transaction in case.transactions for step in transaction.steps
                           for construct in constructs(step)
                           if not isinstance(step, Read) or construct.startswith("read"))

    def _investigate(self, runner, number, case, failure):
        """Report a failure unless it is known, and return the names of the views at fault."""
        options = self.options
        shrinker = Shrinker(runner, case, failure, options.shrink_seconds)
        known = self._known(failure, case.only([failure.view]))
        if not (known and failure.view):
            shrinker.isolate()
        culprits = [failure.view] if failure.view else [view.name for view in shrinker.case.views[-1:]]
        if not known:
            shrinker.shrink()
            known = self._known(shrinker.failure, shrinker.case)
        if known:
            known.count += 1
            return culprits
        failure = shrinker.failure
        header = [f"Failure {len(self.findings) + 1}: {failure.kind}" + (f" ({failure.view})" if failure.view else ""),
                  f"Found with {options.arguments(number)}", *failure.detail.splitlines()]
        text = "\n".join([*(f"-- {line}" for line in header), shrinker.case.script(options.engine, options.settings)])
        self.findings.append(Finding(failure, shrinker.case, text))
        self.report(text + "\n")
        return culprits

    def _known(self, failure, case):
        return next((finding for finding in self.findings if finding.covers(failure, case)), None)

    def coverage(self):
        """A table of the views that had each construct, those whose result changed, and those that failed."""
        lines = [f"{'construct':34}{'views':>8}{'changed':>9}{'failed':>8}"]
        lines += [f"{name:34}{count:8}{self.changed[name]:9}{self.failed[name]:8}"
                  for name, count in sorted(self.generated.items(), key=lambda item: item[0].lower())]
        lines += ["", f"{'step':44}{'count':>8}"]
        lines += [f"{name:44}{count:8}" for name, count in self.writes.most_common()]
        return "\n".join(lines)

    def summary(self):
        lines = [f"Failure {number}, {finding.count} times: {finding.failure.kind}"
                 for number, finding in enumerate(self.findings, 1)]
        totals = self.totals
        return "\n".join(lines + [f"{totals['views']} views in {totals['seconds']} s: {totals['changed']} changed, "
                                  f"{totals['skipped']} skipped, {totals['failed']} failed"])
