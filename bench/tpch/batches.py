"""Times of a large write. Its statements vary by more than maintenance takes, so COMMIT is timed apart from them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median

from ..measure import Writes

METHOD = """A batch's maintenance is what the view adds to its COMMIT, plus capture: what a view adds to its statements.
That is small beside their own variation, so each query is charged the median over all the queries that
the batch affects."""


@dataclass
class Batches(Writes):
    """Until `charge_capture`, the maintenance is that at COMMIT alone."""

    captures: list[float] = field(default_factory=list)

    def run(self, sql: str) -> None:
        times = {database: (database.time(f"BEGIN; {sql}"), database.time("COMMIT")) for database in self.turns()}
        capture, commit = (viewed - plain for viewed, plain in zip(times[self.viewed], times[self.plain]))
        self.bare.append(sum(times[self.plain]))
        self.captures.append(capture)
        self.added.append(commit)


def charge_capture(batches: Sequence[Batches]) -> float:
    """Adds the median capture of them all to every maintenance, and returns it."""
    capture = max(median(sample for own in batches for sample in own.captures), 0)
    for own in batches:
        own.added = [commit + capture for commit in own.added]
    return capture
