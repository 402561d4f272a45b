"""Markdown on standard output, a row as soon as it is measured."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import psycopg2

from .server import Failure


def figure(value: float) -> str:
    """Three significant digits, and no exponent."""
    if not math.isfinite(value):
        return "-"
    decimals = 2 - math.floor(math.log10(abs(value))) if value else 0
    return f"{value:,.{min(max(decimals, 0), 3)}f}"


def ms(seconds: float) -> str:
    return figure(seconds * 1e3)


def us(seconds: float) -> str:
    return figure(seconds * 1e6)


class Report:
    def __init__(self) -> None:
        self.failures: list[str] = []
        self._width = 0

    def section(self, title: str, *paragraphs: str) -> None:
        print(f"\n## {title}")
        for paragraph in paragraphs:
            print("\n" + " ".join(paragraph.split()), flush=True)

    def table(self, *columns: str) -> None:
        self._width = len(columns)
        print()
        self.row(*columns)
        self.row("---", *["--:"] * (self._width - 1))

    def row(self, *cells: str | float) -> None:
        texts = [cell if isinstance(cell, str) else f"{cell:,}" if isinstance(cell, int) else figure(cell)
                 for cell in cells]
        print("| " + " | ".join(texts + [""] * (self._width - len(texts))) + " |", flush=True)

    @contextmanager
    def case(self, name: str) -> Iterator[None]:
        """A case that fails gets a row that says why, and the others still run."""
        try:
            yield
        except (Failure, psycopg2.Error) as error:
            reason = str(error).strip().partition("\n")[0]
            self.failures.append(f"{name}: {reason}")
            self.row(name, f"FAILED: {reason}")
