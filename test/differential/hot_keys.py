"""Views with a few groups that every writer changes, and commits that last, so that writers find those groups busy."""

from dataclasses import replace

from .case import View
from .steps import Read
from .tree import node

KEYS = ["", "a.i0 % 2", "a.i0 IS NULL", "a.i1 > 1, a.writer = 0"]
AGGREGATES = ["count(a.i1)", "sum(a.i1)", "sum(a.i0 * 0.25)", "sum(a.i1::float8)", "avg(a.i0)", "bool_or(a.i1 = 2)",
              "bit_xor(a.i0)"]
VIEWS_PER_TABLE = 2


def views(rng, tables):
    small = [table for table in tables if not table.large]
    for number, table in enumerate(tables * VIEWS_PER_TABLE):
        key = rng.choice(KEYS)
        outputs = [*filter(None, key.split(", ")), *["count(*)"] * (rng.random() < 0.7),
                   *rng.sample(AGGREGATES, rng.randint(1, 2))]
        source = f"{table.name} a" + f" JOIN {rng.choice(small).name} b ON b.i0 = a.i1" * (rng.random() < 0.25)
        columns = ", ".join(f"{output} AS c{position}" for position, output in enumerate(outputs))
        yield View(f"hot{number}", node(f"SELECT {columns} FROM {source}" + f" GROUP BY {key}" * bool(key),
                                        construct="hot group"))


def lingering(transaction):
    # An embedded read may use a temporary table, which rules out PREPARE TRANSACTION.
    may_prepare = transaction.name == "a writer" and not any(isinstance(step, Read) for step in transaction.steps)
    return replace(transaction, lingers=may_prepare)
