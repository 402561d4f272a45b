"""Scalar expressions of a wanted type, subqueries included."""

from . import queries
from .datatypes import (ARRAY, BIGINT, BOOL, BY_NAME, DATE, FLOAT, INT, JSON, JSONB, NUMERIC, ROUNDED, ROW, TEXT,
                        TRIMMED, literal)
from .scope import Level
from .tree import fill, node

# No operator may overflow, divide by zero or yield a float's negative zero.
OPERATORS = {
    INT: ["({int} + {int})", "({int} - {int})", "({int} % 2)", "({int} * {int} % 5)", "abs({int})",
          "({int} / nullif({int}, 0))", "({bigint} % 5)::int", "(length({text}) % 5)", "{bool}::int", "({array})[1]",
          "cardinality({array})", "extract(day FROM {date})::int"],
    BIGINT: ["{int}::bigint", "({bigint} / 2)", "({bigint} % 3 + {int})"],
    NUMERIC: ["({numeric} + {numeric})", "({numeric} * {int})", "({int} * 0.50)", "round({numeric}, 1)",
              "({numeric} / 4)", "{bigint}::numeric", "({trimmed} - 1.0)"],
    TRIMMED: ["trim_scale({numeric})", "{int}::numeric"],
    FLOAT: ["({float} + {float})", "({float} * 0.5)", "abs({float})", "{int}::float8"],
    ROUNDED: ["({float} / 3)", "({int} / 7::float8)"],
    TEXT: ["({text} || {text})", "upper({text})", "left({text}, 1)", "{int}::text", "{numeric}::text",
           "({jsonb} ->> 'k')", "{json}::text", "to_char({date}, 'YYYY-MM')", "concat({int}, {text})"],
    BOOL: ["({bool} AND {bool})", "({bool} OR {bool})", "({bool} OR {bool})", "(NOT {bool})", "({bool} IS NOT TRUE)",
           "({int} IN ({int}, 1, 2))", "({int} BETWEEN 1 AND 3)", "({text} LIKE 'a%')", "({int} = ANY ({array}))",
           "({array} && {array})", "({jsonb} ? 'k')", "({int} <= {bigint})", "({int} <> {numeric})"],
    DATE: ["({date} + {int} % 40)", "date_trunc('month', {date}::timestamptz)::date", "('2024-01-01'::date + {int})"],
    ARRAY: ["ARRAY[{int}, {int}]", "array_append({array}, {int})", "({array})[1:2]"],
    JSONB: ["jsonb_build_object('k', {int})", "({jsonb} -> 'k')", "to_jsonb({text})", "{json}::jsonb"],
    JSON: ["json_build_array({int}, {numeric})", "({json} -> 'k')"],
    ROW: [],
}
COMPARISONS = ["=", "<>", "<>", "<", "<=", "<=", ">=", ">="]


def expression(scope, datatype, size=1):
    """An expression with at most `size` levels of operators."""
    if size > 0 and scope.can_nest and scope.chance(0.12, Level.FULL):
        return _typed(datatype, _predicate_subquery(scope) if datatype is BOOL else _value_subquery(scope, datatype))
    if size > 0 and scope.chance(0.3):
        return _typed(datatype, _operator(scope, datatype, size - 1))
    return _leaf(scope, datatype)


def from_template(scope, template, size=0, **properties):
    """A template in which each {type} becomes an expression."""
    return fill(template, lambda name: expression(scope, BY_NAME[name], size), **properties)


def usable(scope, template):
    """Whether the scope has a column for each type that a template needs."""
    present = {INT, BOOL} | {column.type for column in scope.columns}
    return all(datatype in present for name, datatype in BY_NAME.items() if "{" + name in template)


def predicate(scope, size=1):
    """A condition that is true often enough for views to have rows."""
    if scope.can_nest and scope.chance(0.55, Level.FULL):
        subquery = _typed(BOOL, _predicate_subquery(scope))
        if scope.chance(0.3):
            return _typed(BOOL, node("(", predicate(scope, 0), " OR ", subquery, ")", construct="subquery under OR"))
        return subquery
    if size > 0 and scope.chance(0.3):
        template = scope.rng.choice([each for each in OPERATORS[BOOL] if usable(scope, each)])
        return _typed(BOOL, fill(template, lambda name: predicate(scope, size - 1) if name == "bool"
                                 else expression(scope, BY_NAME[name], 0)))
    return _comparison(scope, size)


def link(scope, left, right, operators):
    """A comparison of one of the `left` columns with one of the `right`, or None if no two can be compared."""
    pairs = [(a, b) for a in left for b in right
             if a.type.comparable and (a.type is b.type or {a.type, b.type} in ({INT, BIGINT}, {INT, NUMERIC}))]
    if not pairs:
        return None
    a, b = scope.rng.choice(pairs)
    return _typed(BOOL, node("(", a.reference(), f" {scope.rng.choice(operators)} ", b.reference(), ")"))


def _typed(datatype, inner):
    return node(inner, sort=datatype, fallback=datatype.values[0])


def _leaf(scope, datatype):
    visible = scope.rng.choice(scope.outer) if scope.outer and scope.chance(0.1) else scope.columns
    matching = [column for column in visible if column.type is datatype]
    if matching and scope.chance(0.95):
        return scope.rng.choice(matching).reference()
    if not matching and scope.chance(0.9):
        if datatype is BOOL:
            return _comparison(scope, 0)
        conversions = [each for each in OPERATORS[datatype] if usable(scope, each) and "{bool}" not in each]
        if conversions and scope.columns and "{" + datatype.name not in (template := scope.rng.choice(conversions)):
            return _typed(datatype, from_template(scope, template))
    return _typed(datatype, literal(scope.rng, datatype))


def _operator(scope, datatype, size):
    if datatype is BOOL:
        return predicate(scope, size)
    templates = [each for each in OPERATORS[datatype] if usable(scope, each)]
    if not templates or scope.chance(0.3):
        templates = ["coalesce({T}, {T})", "CASE WHEN {bool} THEN {T} ELSE {T} END", "CASE WHEN {bool} THEN {T} END"]
        if datatype.canonical:
            templates += ["nullif({T}, {T})", "greatest({T}, {T})"]
    return from_template(scope, scope.rng.choice(templates).replace("{T}", "{" + datatype.name + "}"), size)


def _comparison(scope, size):
    if not scope.columns:
        return _typed(BOOL, "true")
    column = scope.rng.choice(scope.columns)
    if not column.type.comparable or scope.chance(0.15):
        return _typed(BOOL, node("(", column.reference(), scope.rng.choice([" IS NULL)"] + [" IS NOT NULL)"] * 2)))
    other = literal(scope.rng, column.type, 0.02) if scope.chance(0.6) else expression(scope, column.type, size)
    operator = scope.rng.choice(COMPARISONS + ["IS DISTINCT FROM"])
    return _typed(BOOL, node("(", column.reference(), f" {operator} ", other, ")"))


def _value_subquery(scope, datatype):
    if datatype is ARRAY and scope.chance(0.7):
        return node("ARRAY(", queries.ordered(scope.nested(), [INT]).text, ")", construct="ARRAY subquery")
    return node("(", queries.single_row(scope.nested(), datatype), ")", construct="scalar subquery")


def _predicate_subquery(scope):
    form = scope.rng.choice(["EXISTS", "EXISTS", "NOT EXISTS", "NOT EXISTS", "IN", "NOT IN", "ANY", "ALL", "scalar"])
    if "EXISTS" in form:
        return node(f"({form} (", queries.query(scope.nested(), [INT]).text, "))", construct=form)
    candidates = [column.type for column in scope.columns if column.type.comparable] or [INT]
    types = [scope.rng.choice(candidates) for _ in range(2 if "IN" in form and scope.chance(0.2) else 1)]
    left = _leaf(scope, types[0])
    if len(types) == 2:
        left = node("(", left, ", ", _leaf(scope, types[1]), ")", construct="row IN")
    comparison = scope.rng.choice(COMPARISONS)
    if form == "scalar":
        return node("(", left, f" {comparison} ", _typed(types[0], _value_subquery(scope, types[0])), ")")
    operator = form if "IN" in form else f"{comparison} {form}"
    return node("(", left, f" {operator} (", queries.query(scope.nested(), types).text, "))", construct=form)
