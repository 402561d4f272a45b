"""Command-line options that the benchmarks share."""

import argparse
from collections.abc import Callable, Iterable


def at_least(least: float, kind: Callable[[str], float] = int) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not kind(text) >= least:
            raise argparse.ArgumentTypeError(f"must be at least {least}")
        return kind(text)

    return number


def add_cases(parser: argparse.ArgumentParser, names: Iterable[str]) -> None:
    known = list(names)

    def cases(text: str) -> list[str]:
        for name in text.split(","):
            if name not in known:
                raise argparse.ArgumentTypeError(f'no case "{name}"; there are: {", ".join(known)}')
        return text.split(",")

    parser.add_argument("--cases", type=cases, default=known, metavar="A,B", help=f"of {', '.join(known)}")


def _setting(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError("must be NAME=VALUE")
    return name, value


def add_common(parser: argparse.ArgumentParser, seconds: float) -> None:
    parser.add_argument("--seed", type=int, default=1, help="of the data and the writes")
    parser.add_argument("--seconds", type=at_least(0, float), default=seconds,
                        help="stop repeating a measurement after this long")
    parser.add_argument("--set", type=_setting, action="append", default=[], metavar="NAME=VALUE",
                        help="a setting of the server")
