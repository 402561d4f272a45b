"""What a generated case may contain."""

from dataclasses import dataclass

from .scope import Level

FEATURES = ("extension types", "partitions", "odd settings", "embedded reads", "maintenance", "stored views",
            "deferred views")


@dataclass(frozen=True)
class Recipe:
    level: Level = Level.RECURSIVE
    concurrent: bool = False
    large: float = 0  # The share of cases that have tables of thousands of rows.
    without: frozenset = frozenset()  # Some of FEATURES, or names of maintenance commands.

    def has(self, name):
        return name not in self.without
