"""The SQL files of the benchmarks."""

import re
from pathlib import Path


def script(*paths: str, **variables: object) -> str:
    """The text of files under bench/, with a value in place of each :variable, as in psql."""
    text = "\n".join((Path(__file__).parent / path).read_text() for path in paths)
    return re.sub(r"(?<![:\w]):([a-z_]+)", lambda match: str(variables[match[1]]), text)
