"""Graphs: their edges, and the roots whose reachable nodes the view lists."""

import random
import re
import subprocess
from collections.abc import Callable
from dataclasses import dataclass

from ..server import Failure

Edge = tuple[int, int]


@dataclass
class Graph:
    edges: set[Edge]
    roots: list[int]

    def setup(self) -> str:
        sources, targets = zip(*sorted(self.edges))
        return f"""
            CREATE TABLE root (node int PRIMARY KEY);
            INSERT INTO root SELECT unnest({_array(self.roots)});
            CREATE TABLE edge (src int, dst int);
            INSERT INTO edge SELECT * FROM unnest({_array(list(sources))}, {_array(list(targets))});
            ALTER TABLE edge ADD PRIMARY KEY (src, dst);
            CREATE INDEX ON edge (dst)"""


def _array(numbers: list[int]) -> str:
    return "'{" + ",".join(map(str, numbers)) + "}'::int[]"


def tree(size: int, rng: random.Random) -> Graph:
    """Five children to an inner node, on average. Every node is a root, so the view is the whole closure."""
    return Graph({(rng.randint(0, node // 5 - 1) if node >= 5 else 0, node) for node in range(1, size + 1)},
                 list(range(size + 1)))


def _random_edges(size: int, nodes: int, rng: random.Random, acyclic: bool) -> set[Edge]:
    edges: set[Edge] = set()
    while len(edges) < size:
        target = rng.randrange(1, nodes) if acyclic else rng.randrange(nodes)
        source = rng.randrange(target if acyclic else nodes)
        if source != target:
            edges.add((source, target))
    return edges


def dag(size: int, rng: random.Random) -> Graph:
    """A node has three parents on average, among the nodes before it. The first ten nodes are a root's children."""
    edges = _random_edges(size, size // 3, rng, acyclic=True)
    return Graph(edges | {(-1, node) for node in range(10)}, [-1])


def cyclic(size: int, rng: random.Random) -> Graph:
    """Three random edges to a node, which makes one giant strongly connected component. A root leads to ten nodes."""
    edges = _random_edges(size, size // 3, rng, acyclic=False)
    return Graph(edges | {(-1, node) for node in range(10)}, [-1])


def debian(size: int, rng: random.Random) -> Graph:
    """Depends and Pre-Depends, with every alternative, whatever the size. The roots are the task-* packages."""
    try:
        text = subprocess.run(["apt-cache", "dumpavail"], check=True, capture_output=True, errors="replace").stdout
    except (OSError, subprocess.CalledProcessError) as error:
        raise Failure(f"cannot read the apt lists: {error}") from error
    named = set()
    package = ""
    for field, value in re.findall(r"^(Package|Depends|Pre-Depends): (.*)$", text, re.MULTILINE):
        if field == "Package":
            package = value
        else:
            named |= {(package, name) for name in re.findall(r"(?:^|[,|])\s*([a-z0-9][a-z0-9+.-]*)", value)}
    numbers = {name: number for number, name in enumerate(sorted({name for edge in named for name in edge}))}
    roots = [number for name, number in numbers.items() if name.startswith("task-")]
    if not roots:
        raise Failure("the apt lists have no task-* package; run apt-get update")
    return Graph({(numbers[source], numbers[target]) for source, target in named}, roots)


GRAPHS: dict[str, Callable[[int, random.Random], Graph]] = {
    "tree": tree, "dag": dag, "cyclic": cyclic, "debian": debian}
