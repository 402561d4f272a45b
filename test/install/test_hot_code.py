"""The linker ignores a pattern that matches nothing, so a renamed function would silently leave the hot code."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_linker_script_names_only_what_exists():
    source = " ".join(path.read_text() for path in (ROOT / "src").rglob("*.?pp"))
    patterns = re.findall(r"\.text\._Z(?!NSt)(\S+)", (ROOT / "mk/hot_code.ld").read_text())
    # Mangling puts a length before each name, and capital letters after it.
    names = {name for pattern in patterns for name in re.findall(r"(?:[A-Z]?[a-z_]{2,})+", pattern)}
    assert "CommitLocks" in names
    assert [name for name in sorted(names) if name not in source] == []
