"""Correlated subqueries of which one row matters: as-of lookups, and EXISTS with an inequality."""

from . import aggregates, expressions, sources
from .datatypes import INT
from .tree import listing, node, optional

INEQUALITIES = ["<", "<=", ">", ">="]


def _row(columns):
    return node("(", columns[0].reference(), *(node(", ", column.reference()) for column in columns[1:]), ")")


def _correlated(scope):
    """The FROM and WHERE clauses, their scope, the columns that have a bound, and whether that is an upper bound."""
    nested = scope.nested()
    source = sources.from_clause(nested, [INT])
    inner = nested.seeing(source.columns, source.size)
    outer = [column for column in scope.columns if column.origin]
    pairs = [(own, other) for own in source.columns for other in outer
             if own.type is other.type and own.type.comparable and own.type.ordered]
    if not pairs:
        return None
    own, other = zip(*scope.rng.choices(pairs, k=scope.rng.choice([1, 1, 1, 2, 3])))
    operator = scope.rng.choice(INEQUALITIES)
    conditions = [expressions.link(inner, source.columns, outer, ["="]) for _ in range(scope.rng.choice([0, 1, 1, 2]))]
    conditions.append(node("(", _row(own), f" {operator} ", _row(other), ")"))
    if scope.chance(0.2):
        conditions.append(expressions.link(inner, source.columns, outer, expressions.COMPARISONS))
    if scope.chance(0.2):
        conditions.append(expressions.predicate(inner, 0))
    where = optional(" WHERE ", listing([each for each in conditions if each], " AND ", keep=1))
    return node(" FROM ", source.text, where), inner, own, operator[0] == "<"


def value(scope, datatype):
    """A scalar subquery for a value of the nearest row, or None if no columns can be compared."""
    found = _correlated(scope)
    if not found:
        return None
    clauses, inner, places, looks_back = found
    if places[0].type is datatype is INT and scope.chance(0.3):
        return node("(SELECT ", "max(" if looks_back else "min(", places[0].text, ")", clauses, ")",
                    construct="as-of extreme")
    result = expressions.expression(inner, datatype, 0)
    order = (node(place.text, " DESC, " if looks_back else ", ") for place in places)
    return node("(SELECT ", result, clauses, " ORDER BY ", *order,
                aggregates.tie_breaker(scope, node("coalesce(", result, ")"), datatype), " LIMIT 1)",
                construct="as-of lookup")


def condition(scope):
    """EXISTS or NOT EXISTS, or None if no columns can be compared."""
    found = _correlated(scope)
    return found and node("(", scope.rng.choice(["", "NOT "]), "EXISTS (SELECT", found[0], "))",
                          construct="EXISTS with an inequality")
