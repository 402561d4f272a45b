"""Scalar expressions of a wanted type, subqueries included."""

import re

from . import clock, functions, lookups, queries, thresholds
from .datatypes import (ARRAY, BIGINT, BOOL, BY_NAME, CITEXT, DATE, DAY, EXPIRY, FLOAT, FOLDED, HSTORE, INT, JSON,
                        JSONB, LAST_DAY, LOCAL, LTREE, MOMENT, NUMERIC, PERIOD, ROUNDED, ROW, STAMP, TEXT, TRIMMED,
                        literal)
from .scope import Level
from .tree import fill, node

# No operator may overflow, divide by zero or yield a float's negative zero.
OPERATORS = {
    INT: ["({int} + {int})", "({int} - {int})", "({int} % 2)", "({int} % 99 * {int} % 5)", "abs({int})",
          "({int} / nullif({int}, 0))", "({bigint} % 5)::int", "(length({text}) % 5)", "{bool}::int", "({array})[1]",
          "cardinality({array})", "extract(day FROM {date})::int", "extract(hour FROM {stamp})::int",
          "nlevel({ltree})", "strpos({citext}, {citext})"],
    BIGINT: ["{int}::bigint", "({bigint} / 2)", "({bigint} % 3 + {int})"],
    NUMERIC: ["({numeric} + {numeric})", "({numeric} * {int})", "({int} * 0.50)", "round({numeric}, 1)",
              "({numeric} / 4)", "{bigint}::numeric", "({trimmed} - 1.0)"],
    TRIMMED: ["trim_scale({numeric})", "{int}::numeric"],
    FLOAT: ["({float} + {float})", "({float} * 0.5)", "abs({float})", "{int}::float8"],
    ROUNDED: ["({float} / 3)", "({int} / 7::float8)"],
    TEXT: ["({text} || {text})", "upper({text})", "left({text}, 1)", "{int}::text", "{numeric}::text",
           "({jsonb} ->> 'k')", "{json}::text", "to_char({date}, 'YYYY-MM')", "concat({int}, {text})",
           "{citext}::text", "{ltree}::text", "({hstore} -> 'k')"],
    BOOL: ["({bool} AND {bool})", "({bool} OR {bool})", "({bool} OR {bool})", "(NOT {bool})", "({bool} IS NOT TRUE)",
           "({int} IN ({int}, 1, 2))", "({int} BETWEEN 1 AND 3)", "({text} LIKE 'a%')", "({int} = ANY ({array}))",
           "({array} && {array})", "({jsonb} ? 'k')", "({int} <= {bigint})", "({int} <> {numeric})",
           "({citext} LIKE 'a%')", "({ltree} ~ 'a.*'::lquery)", "({ltree} <@ {ltree})", "({hstore} ? 'l')"],
    DATE: ["({date} + {int} % 40)", "date_trunc('month', {date}::timestamptz)::date", "('2024-01-01'::date + {int})",
           "{stamp}::date"],
    STAMP: ["({stamp} + interval '1 day')", "date_trunc('day', {stamp})", "{date}::timestamptz"],
    ARRAY: ["ARRAY[{int}, {int}]", "array_append({array}, {int})", "({array})[1:2]"],
    JSONB: ["jsonb_build_object('k', {int})", "({jsonb} -> 'k')", "to_jsonb({text})", "{json}::jsonb"],
    JSON: ["json_build_array({int}, {numeric})", "({json} -> 'k')"],
    ROW: [],
    CITEXT: ["({citext} || {citext})::citext", "upper({citext})::citext"],
    FOLDED: ["lower({citext}::text)::citext"],
    LTREE: ["({ltree} || {ltree})", "subpath({ltree} || 'c'::ltree, 0, 1)"],
    HSTORE: ["({hstore} || {hstore})", "delete({hstore}, 'k'::text)"],
    MOMENT: ["({moment} + interval '1 day')", "date_trunc('day', {moment})", "{day}::timestamptz"],
    EXPIRY: ["({expiry} - interval '1 hour')", "({moment} + interval '1 hour')", "upper({period})"],
    LOCAL: ["{moment}::timestamp", "({day} + interval '90 minutes')"],
    DAY: ["({day} + {int} % 9)", "{moment}::date", "{local}::date"],
    LAST_DAY: ["{expiry}::date", "({day} + 1)"],
    PERIOD: ["({period} * {period})", "tstzrange({moment}, NULL)"],
}
# Text that depends on a setting. Most of these are marked immutable all the same.
SETTING_DEPENDENT = [
    "quote_ident(chr(97 + abs({int} % 9)))", "slashed({int}::text)", "to_tsvector(chr(97 + abs({int} % 9)))::text",
    "extract(hour FROM to_timestamp({int} % 9) AT TIME ZONE 'IST')::text", "({int} / 7::float8)::text",
    "make_interval(hours => {int} % 99)::text", "int4send({int} % 9)::text", "{date}::text", "{stamp}::text"]
COMPARISONS = ["=", "<>", "<>", "<", "<=", "<=", ">=", ">="]
# Comparisons whose syntax names no operator, or one for several columns. {x} is a column, and {y} a value of its type.
IMPLICIT_COMPARISONS = {
    "IS DISTINCT FROM": ["({x} IS DISTINCT FROM {y})", "({x} IS NOT DISTINCT FROM {y})"],
    "NULLIF": ["(nullif({x}, {y}) IS NULL)"],
    "simple CASE": ["CASE {x} WHEN {y} THEN false WHEN {y} THEN NULL ELSE true END"],
    "IN list": ["({x} IN ({y}, {y}))", "({x} NOT IN ({y}, {y}))"],
    "row comparison": ["(({x}, {int}) <> ({y}, {int}))", "(({x}, 1) IS DISTINCT FROM ({y}, 1))",
                       "(({x}, {int}) <= ({y}, {int}))", "((1, {x}) > (1, {y}))"],
}


def expression(scope, datatype, size=1):
    """An expression with at most `size` levels of operators."""
    if size > 0 and scope.calls_function(0.25) and (call := functions.scalar_call(scope, datatype)):
        return _typed(datatype, call)
    if scope.reads_clock(0.15 if size > 0 else 0.05) and (value := clock.value(scope, datatype)):
        return _typed(datatype, value)
    if size > 0 and scope.can_nest and scope.chance(0.12, Level.FULL):
        return _typed(datatype, _predicate_subquery(scope) if datatype is BOOL else _value_subquery(scope, datatype))
    if size > 0 and datatype is TEXT and scope.chance(0.35):
        template = scope.rng.choice([each for each in SETTING_DEPENDENT if usable(scope, each)])
        return _typed(TEXT, from_template(scope, template, construct="dependence on a setting"))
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
    if scope.compares_with_bound(0.35) and scope.depth > 0 and (condition := thresholds.condition(scope)):
        return _typed(BOOL, condition)
    if scope.reads_clock(0.45):
        return _typed(BOOL, clock.condition(scope))
    if scope.calls_function(0.15) and (call := functions.scalar_call(scope, BOOL)):
        return _typed(BOOL, call)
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
    return _typed(BOOL, node("(", a.reference(), f" {_some_operator(scope, a.type, operators)} ", b.reference(), ")"))


def _some_operator(scope, datatype, operators):
    """One of the operators, but in place of an inequality perhaps one of the type's own."""
    operator = scope.rng.choice(operators)
    if operator[0] in "<>" and datatype.containment and (not datatype.ordered or scope.chance(0.4)):
        return scope.rng.choice(datatype.containment)
    return operator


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
        templates += ["nullif({T}, {T})"] * datatype.comparable + ["greatest({T}, {T})"] * datatype.canonical
    return from_template(scope, scope.rng.choice(templates).replace("{T}", "{" + datatype.name + "}"), size)


def _comparison(scope, size):
    if not scope.columns:
        return _typed(BOOL, "true")
    column = scope.rng.choice(scope.columns)
    if not column.type.comparable or scope.chance(0.15):
        return _typed(BOOL, node("(", column.reference(), scope.rng.choice([" IS NULL)"] + [" IS NOT NULL)"] * 2)))

    def operand(name):
        if name == "x":
            return column.reference()
        datatype = column.type if name == "y" else INT
        return literal(scope.rng, datatype, 0.02) if scope.chance(0.6) else expression(scope, datatype, size)

    if scope.chance(0.55 if column.type in (CITEXT, LTREE, HSTORE) else 0.2):
        construct = scope.rng.choice(list(IMPLICIT_COMPARISONS))
        templates = [each for each in IMPLICIT_COMPARISONS[construct]
                     if column.type.ordered or not re.search(" (<=|>) ", each)]
        return _typed(BOOL, fill(scope.rng.choice(templates), operand, construct=construct))
    return _typed(BOOL, fill(f"({{x}} {_some_operator(scope, column.type, COMPARISONS)} {{y}})", operand))


def _value_subquery(scope, datatype):
    if datatype is not ROUNDED and scope.chance(0.35) and (lookup := lookups.value(scope, datatype)):
        return lookup
    if datatype is ARRAY and scope.chance(0.7):
        return node("ARRAY(", queries.ordered(scope.nested(), [INT]).text, ")", construct="ARRAY subquery")
    return node("(", queries.single_row(scope.nested(), datatype), ")", construct="scalar subquery")


def _predicate_subquery(scope):
    if scope.chance(0.15) and (lookup := lookups.condition(scope)):
        return lookup
    form = scope.rng.choice(["EXISTS", "EXISTS", "NOT EXISTS", "NOT EXISTS", "IN", "NOT IN", "ANY", "ALL", "scalar"])
    if "EXISTS" in form:
        return node(f"({form} (", queries.query(scope.nested(), [INT]).text, "))", construct=form)
    candidates = [column.type for column in scope.columns if column.type.comparable] or [INT]
    types = [scope.rng.choice(candidates) for _ in range(2 if "IN" in form and scope.chance(0.2) else 1)]
    left = _leaf(scope, types[0])
    if len(types) == 2:
        left = node("(", left, ", ", _leaf(scope, types[1]), ")", construct="row IN")
    comparison = _some_operator(scope, types[0], COMPARISONS)
    if form == "scalar":
        return node("(", left, f" {comparison} ", _typed(types[0], _value_subquery(scope, types[0])), ")")
    operator = form if "IN" in form else f"{comparison} {form}"
    return node("(", left, f" {operator} (", queries.query(scope.nested(), types).text, "))", construct=form)
