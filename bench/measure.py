"""Repetition and statistics."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import median

from .server import Database


def rounds(most: int, seconds: float, least: int = 3) -> Iterator[int]:
    """Counts to `most`, but stops after `least` once the time is spent, so that slow cases are repeated less.

    With no time at all, which is for trying a benchmark out, there is one round.
    """
    least = least if seconds else 1
    end = time.monotonic() + seconds
    for number in range(most):
        if number >= least and time.monotonic() > end:
            return
        yield number


def percentile(samples: Sequence[float], percent: float) -> float:
    """By nearest rank: with fewer than 100 samples, the 99th is the largest."""
    return sorted(samples)[math.ceil(len(samples) * percent / 100) - 1]


def ratio(numerator: float, denominator: float) -> float:
    return numerator / denominator if denominator > 0 else math.nan


def refresh_time(database: Database, query: str, seconds: float) -> float:
    """The median time of REFRESH for a plain materialized view with no index, in a warm session."""
    database.execute(f"CREATE MATERIALIZED VIEW refreshed AS {query}")
    try:
        return median(database.time("REFRESH MATERIALIZED VIEW refreshed") for _ in rounds(7, seconds))
    finally:
        database.execute("DROP MATERIALIZED VIEW refreshed")


MAINTENANCE = """Maintenance is the time of a write with the view minus that of the same write to a copy without it,
COMMIT included, in warm sessions. Where noise makes that less than the time that `ivm.counters` reports for the write,
the latter counts."""


@dataclass
class Writes:
    """Times of one kind of write, each made both without and with the incremental view v."""

    plain: Database
    viewed: Database
    bare: list[float] = field(default_factory=list)
    added: list[float] = field(default_factory=list)  # by the view

    def turns(self) -> list[Database]:
        return [self.plain, self.viewed] if len(self.bare) % 2 else [self.viewed, self.plain]

    def run(self, sql: str) -> None:
        before = self.viewed.counters().seconds
        times = {database: database.time(sql) for database in self.turns()}
        self.bare.append(times[self.plain])
        self.added.append(max(times[self.viewed] - times[self.plain], self.viewed.counters().seconds - before))

    @property
    def write(self) -> float:
        return median(self.bare)

    @property
    def maintenance(self) -> float:
        return median(self.added)

    def speed_up(self, refresh: float) -> float:
        return ratio(self.write + refresh, self.write + self.maintenance)
