"""Runs the examples of a Markdown page, and compares the output that the page shows with the real one.

All the `sql` blocks of a page run in order, in one session of `psql --quiet`.

- A `text` block that directly follows a `sql` block is its output, with notices and errors. It must match.
- A `sql` block with no such block may print anything but an error or a warning.
- In shown output, `...` stands for any text within a line, and a line of only `...` for any number of lines.
  A duration, such as `1.25 ms` or `00:00:00.00125`, stands for any duration. Output with one of these is compared
  without the padding of its columns.

test_pages.py runs every page like this, in an empty database. If a page needs more, write a test in this folder that
calls `run_page(db, "docs/name.md", ...)` with the name spelled out, and test_pages.py leaves the page to that test.

`make test-python T=test/docs ACCEPT=1` writes the real output over any that does not match. To show the output of a
new example, put an empty `text` block after it and run that command.
"""

import contextlib
import difflib
import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
DURATION = re.compile(r"\b\d+(?:\.\d+)? ms\b|\b00:00:0\d(?:\.\d+)?\b")
TROUBLE = re.compile(r"^(?:ERROR|FATAL|WARNING):|^invalid command|^\\\w+: ", re.MULTILINE)
WILDCARD = "..."
SEPARATOR = "-- next example --"


@dataclass
class Example:
    sql: str
    line: int
    shown: str | None = None  # the output that the page shows, if any
    span: tuple[int, int] | None = None  # where that output is in the page


def all_pages():
    """The name of every page, relative to the repository."""
    return sorted(str(path.relative_to(ROOT)) for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


def blocks(page, language):
    """The text of each fenced block in that language."""
    return [text for own, text in FENCED.findall((ROOT / page).read_text()) if own == language]


def examples(text):
    found = []
    fences = list(FENCED.finditer(text))
    for fence, following in zip(fences, fences[1:] + [None]):
        if fence[1] == "sql":
            found.append(Example(fence[2], text.count("\n", 0, fence.start()) + 1))
            if following and following[1] == "text" and text[fence.end():following.start()].isspace():
                found[-1].shown, found[-1].span = following[2], following.span(2)
    return found


def matches(shown, real):
    if WILDCARD in shown or DURATION.search(shown):
        shown, real = _without_durations_and_padding(shown), _without_durations_and_padding(real)
    return re.fullmatch("".join(map(_pattern_of_line, shown.splitlines())), real) is not None


def run_page(db, page, *, setup="", launcher=False):
    """Runs `setup` and then the page's examples, through ivm-run if `launcher`. Returns each example's output."""
    path = ROOT / page
    text = path.read_text()
    found = examples(text)
    assert found, f"{page} has no sql block"
    before, *outputs = _run_in_psql(db, [setup, *(example.sql for example in found)], launcher)
    assert not TROUBLE.search(before), before

    problems = []
    # Backwards, so that rewriting one output does not move those that are still to come.
    for example, real in reversed(list(zip(found, outputs, strict=True))):
        place = f"{page}:{example.line}"
        if example.shown is not None and matches(example.shown, real):
            continue
        if TROUBLE.search(real) and example.shown != "" and not TROUBLE.search(example.shown or ""):
            problems.append(f"{place}: the example fails:\n{real}")
        elif example.shown is not None and os.environ.get("ACCEPT"):
            start, end = example.span
            text = text[:start] + _with_wildcards_of(example.shown, real) + text[end:]
            path.write_text(text)
        elif example.shown is not None:
            difference = difflib.unified_diff(example.shown.splitlines(True), real.splitlines(True), "shown", "real")
            problems.append(f"{place}: the output differs; ACCEPT=1 rewrites it:\n{''.join(difference)}")
    assert not problems, "\n".join(reversed(problems))
    return outputs


def _run_in_psql(db, scripts, launcher):
    """What each script prints, with no blank space at the end of a line or of the whole."""
    bindir = db.cluster.bindir
    command = [*([bindir / "ivm-run"] if launcher else []), bindir / "psql", "--no-psqlrc", "--quiet"]
    environment = {**db.cluster.environment(db.name), "PGCLIENTENCODING": "UTF8", "LC_ALL": "C"}
    printed = subprocess.run(command, input=f"\n\\echo '{SEPARATOR}'\n".join(scripts), env=environment, text=True,
                             stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=300).stdout
    outputs = printed.split(SEPARATOR + "\n")
    assert len(outputs) == len(scripts), f"psql stopped early:\n{printed}"
    return ["".join(line.rstrip() + "\n" for line in output.rstrip().splitlines()) for output in outputs]


def _pattern_of_line(line):
    if line.strip() == WILDCARD:
        return r"(?:.*\n)*"
    return ".*".join(map(re.escape, line.split(WILDCARD))) + "\n"


def _without_durations_and_padding(output):
    output = DURATION.sub("DURATION", output)
    output = re.sub(r"(?m)^-[-+]*$", "-", output)
    return re.sub(r" +", " ", re.sub(r"(?m)^ +", "", output))


def _with_wildcards_of(shown, real):
    """The real output, with those wildcards of the shown output that still fit it."""
    old = shown.splitlines(True)
    kept = [line for line in old if WILDCARD in line and line.strip() != WILDCARD]
    new = [next((own for own in kept if matches(own, line)), line) for line in real.splitlines(True)]
    # Lines that were left out stay so, if the lines before and after them are still there.
    for index, line in enumerate(old):
        if line.strip() == WILDCARD:
            with contextlib.suppress(ValueError):
                start = new.index(old[index - 1]) + 1 if index > 0 else 0
                end = new.index(old[index + 1], start) if index + 1 < len(old) else len(new)
                new[start:end] = [line]
    return "".join(new)
