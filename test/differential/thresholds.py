"""Comparisons with a bound that moves: a value from a table of one row, from a CTE of parameters, or from an aggregate.

The table `setting` never has more than one row, so a scalar subquery can read it. Only the first writer changes it.
"""

from . import expressions, schema
from .datatypes import INT, column_names
from .scope import Column
from .tree import fill, listing, node

OPERATORS = ["<", "<=", ">", ">="] * 3 + ["=", "<>"]
# {x} is a column, {y} a value of its type, and {b} a column of that type in the relation {r}.
ONE_ROW = ["({x} {op} (SELECT {b} FROM {r}))", "((SELECT {b} FROM {r}) {op} {x})",
           "({x} BETWEEN (SELECT {b} FROM {r}) AND {y})", "({x} {op} coalesce((SELECT {b} FROM {r}), {y}))",
           "({x} IS DISTINCT FROM (SELECT {b} FROM {r}))"]
ANY_ROWS = ["({x} {op} (SELECT {b} FROM {r} ORDER BY 1 DESC NULLS LAST LIMIT 1))",
            "({x} {op} (SELECT {b} FROM {r} ORDER BY 1 LIMIT 1 OFFSET 1))"]
INTEGERS = ["({x} {op} (SELECT avg({b}) FROM {r}))", "({x} {op} (SELECT max({b}) FROM {r}) - 1)",
            "({x} + 1 {op} (SELECT count(*) FROM {r}))",
            "({x} BETWEEN (SELECT min({b}) + 1 FROM {r}) AND (SELECT avg({b}) FROM {r}))"]


def make_table(palette):
    types = [INT, INT, *(each for each in palette if each.comparable and each.ordered)]
    columns = [Column(name, each, ("setting", name)) for name, each in zip(column_names(types), types)]
    return schema.Table("setting", columns, keyed=False, writers=1, size=1, integers=range(5), next_key=0, large=False)


def change(rng, table):
    """A write that moves the table's row, replaces it, or leaves the table empty."""
    if rng.random() < 0.7:
        assignments = [f"{column.text} = {table.value(rng, column)}"
                       for column in rng.sample(table.columns, rng.randint(1, len(table.columns)))]
        return node(f"UPDATE {table.name} SET ", listing(assignments, keep=1), construct="UPDATE of the bounds")
    refill = node(f"; INSERT INTO {table.name} ", table.rows(rng, [(0, 0)])) if rng.random() < 0.8 else None
    return node(f"DELETE FROM {table.name}", refill, construct="replacement of the bounds")


def condition(scope):
    """A comparison of one of the scope's columns with a scalar subquery, or None if none can be compared."""
    one_row = scope.chance(0.7)
    relation = scope.rng.choice(scope.bounds if one_row else scope.generator.tables)
    pairs = [(subject, bound) for subject in scope.columns for bound in relation.columns
             if subject.type is bound.type and bound.type.comparable and bound.type.ordered]
    if not pairs:
        return None
    subject, bound = scope.rng.choice(pairs)
    templates = ONE_ROW if one_row else ANY_ROWS + INTEGERS * (bound.type is INT)
    template = scope.rng.choice(templates).replace("{op}", scope.rng.choice(OPERATORS))
    parts = {"x": subject.reference(), "y": expressions.expression(scope, bound.type, 0), "b": bound.text,
             "r": relation.text}
    return fill(template, parts.get, construct="threshold: one row" if one_row else "threshold: many rows")


def join_condition(scope, left, bounds):
    """One or two comparisons between the columns of a relation and those of one that has a single row."""
    links = [expressions.link(scope, left, bounds, OPERATORS) for _ in range(scope.rng.choice([1, 1, 2]))]
    if None in links:
        return "true"
    return listing(links, scope.rng.choice([" AND ", " AND ", " OR "]), keep=1)
