"""What a generated case may contain."""

from dataclasses import dataclass

from .scope import Level

FEATURES = ("extension types", "partitions", "odd settings", "embedded reads", "maintenance", "stored views",
            "deferred views", "volatile functions", "ticks", "worker")
THEMES = ("clock", "thresholds", "functions")  # A case that has one uses it in most of its views.


@dataclass(frozen=True)
class Recipe:
    level: Level = Level.RECURSIVE
    concurrent: bool = False
    large: float = 0  # The share of cases that have tables of thousands of rows.
    without: frozenset = frozenset()  # Some of FEATURES and THEMES, or names of maintenance commands.
    themes: float = 0  # The share of cases that have each of THEMES.
    hot: float = 0  # The share of concurrent cases with hot keys: see hot_keys.py.

    def has(self, name):
        return name not in self.without
