"""Each benchmark at a tiny size. It fails by itself if a view is refused or wrong, or a TPC-H query returns nothing."""

import os
import re
import subprocess
import sys
from pathlib import Path

TOP = Path(__file__).parents[2]


def bench(*arguments):
    command = [sys.executable, "-m", "bench", *arguments, "--seconds=0", "--set=shared_buffers=32MB"]
    result = subprocess.run(command, cwd=TOP, capture_output=True, text=True,
                            env={**os.environ, "PYTHONPATH": str(TOP / "test")})
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_all_tpch_queries_return_rows_and_verify():
    output = bench("tpch", "--scale=0.01")
    assert re.findall(r"^\| Q(\d+)\*? \| [1-9]", output, re.MULTILINE) == [str(number) for number in range(1, 23)]


def test_recursion():
    output = bench("recursion", "--edges=300", "--samples=3", "--cases=cyclic")
    assert re.findall(r"\| (on|off) \|", output) == ["on", "off"]


def test_recursion_times_the_deletes_that_change_the_view():
    """Every edge of a tree is the only way to its target."""
    output = bench("recursion", "--edges=100", "--samples=3", "--cases=tree")
    assert "| tree | 1 | 1 |" in output.partition("Deletes that change the view")[2]


def test_upkeep():
    assert "Many updates of one group" in bench("upkeep", "--rows=5000", "--updates=50", "--clients=2")


def test_delta():
    assert "| apply: delete |" in bench("delta", "--atoms=100")


def test_deferred():
    output = bench("deferred", "--clients=2", "--rows=10")
    assert re.search(r"^\| deferred \|( [\d,.]+ \|){5}$", output, re.MULTILINE)


def test_clock():
    output = bench("clock", "--rows=2000", "--pages=5")
    assert re.findall(r"^\| ([\w ]+) \| insert \|( [\d,.]+ \|){3}", output, re.MULTILINE)[1][0] == "24 hours"


def test_shapes():
    output = bench("shapes", "--rows=1000")
    assert re.search(r"^\| fan-out \|( [\d,.]+ \|){3}$", output, re.MULTILINE)
    assert re.search(r"^\| latest row \|( [\d,.]+ \|){4} \S+ \|$", output, re.MULTILINE)


def test_online():
    output = bench("online", "--rows=1000", "--clients=2", "--cases=stack")
    assert re.search(r"^\| stack \| ivm.replace \|( [\d,.]+ \|){4}$", output, re.MULTILINE)
