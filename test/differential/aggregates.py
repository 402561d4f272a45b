"""Aggregates, grouping and window functions. Each turns the scope of a FROM clause into that of a select list."""

from dataclasses import replace

from . import clock, expressions, functions, shortcuts
from .datatypes import (ARRAY, BIGINT, BOOL, CANONICAL_FORMS, CITEXT, DATE, FLOAT, FOLDED, INT, JSON, JSONB, NUMERIC,
                        PERIOD, ROUNDED, STAMP, TEXT, TIME_TYPES, TRIMMED)
from .scope import Column, Level
from .tree import listing, node, optional

# By result type: (construct, template). FILTER and OVER go where the @ is.
PLAIN = {
    INT: [("min/max", "min({int})@"), ("min/max", "max({int})@"), ("count", "(count(*)@)::int"),
          ("sum", "(sum({int})@ % 7)::int")] * 3
    + [("bitwise aggregate", f"bit_{operation}({{int}})@") for operation in ("and", "or", "xor")],
    BIGINT: [("count", "count(*)@"), ("count", "count({int})@"), ("count", "count({json})@"), ("sum", "sum({int})@"),
             ("sum", "sum({int})@"), ("min/max", "max({bigint})@"), ("bitwise aggregate", "bit_or({bigint})@"),
             ("statistical aggregate", "regr_count({int}, {int})@")],
    NUMERIC: [("sum", "sum({numeric})@"), ("sum", "sum({numeric})@"), ("sum", "sum({bigint})@"), ("avg", "avg({int})@"),
              ("avg", "avg({numeric})@"), ("avg", "avg({bigint})@"), ("statistical aggregate", "var_pop({int})@"),
              ("statistical aggregate", "stddev({int})@"), ("statistical aggregate", "var_samp({numeric})@"),
              ("statistical aggregate", "stddev_pop({numeric})@")],
    TRIMMED: [("min/max", "trim_scale(min({numeric})@)"), ("min/max", "trim_scale(max({numeric})@)"),
              ("avg", "trim_scale(avg({int})@)")],
    FLOAT: [("min/max", "min({float})@"), ("min/max", "max({float})@")],
    ROUNDED: [("float sum", "sum({float})@"), ("float sum", "avg({float})@"),
              ("float sum", "sum({int} * 0.1::float8)@"), ("statistical aggregate", "stddev(least({float}, 9))@"),
              ("statistical aggregate", "var_pop(least({float}, 9))@"),
              ("statistical aggregate", "corr({int} % 9, {int} % 9)@"),
              ("statistical aggregate", "covar_pop({int} % 9, {int} % 9)@"),
              ("statistical aggregate", "regr_slope({int} % 9, {int} % 9)@")],
    TEXT: [("min/max", "min({text})@"), ("min/max", "max({text})@")],
    BOOL: [("boolean aggregate", "bool_and({bool})@"), ("boolean aggregate", "bool_or({bool})@"),
           ("boolean aggregate", "every({bool})@")],
    DATE: [("min/max", "min({date})@"), ("min/max", "max({date})@")],
    STAMP: [("min/max", "min({stamp})@"), ("min/max", "max({stamp})@")],
    ARRAY: [("min/max", "max({array})@")],
    CITEXT: [("min/max", "lower((min({citext})@)::text)::citext")],
    FOLDED: [("min/max", "lower((max({citext})@)::text)::citext")],
    **{each: [("min/max", f"{name}({{{each.name}}})@") for name in ("min", "max")]
       for each in TIME_TYPES if each is not PERIOD},
}
HOLISTIC = {
    INT: [("ordered-set aggregate", "percentile_disc(0.5) WITHIN GROUP (ORDER BY {int})@"),
          ("ordered-set aggregate", "mode() WITHIN GROUP (ORDER BY {int})@"),
          ("DISTINCT aggregate", "(count(DISTINCT {int})@)::int")],
    BIGINT: [("DISTINCT aggregate", "count(DISTINCT {int})@"), ("DISTINCT aggregate", "count(DISTINCT {numeric})@"),
             ("DISTINCT aggregate", "count(DISTINCT {text})@"), ("DISTINCT aggregate", "sum(DISTINCT {int})@"),
             *(("DISTINCT aggregate", f"count(DISTINCT {{{name}}})@") for name in ("citext", "ltree", "hstore")),
             ("ordered-set aggregate", "rank(2) WITHIN GROUP (ORDER BY {int})@")],
    NUMERIC: [("DISTINCT aggregate", "avg(DISTINCT {int})@"),
              ("DISTINCT aggregate", "sum(DISTINCT trim_scale({numeric}))@")],
    ROUNDED: [("ordered-set aggregate", "percentile_cont(0.25) WITHIN GROUP (ORDER BY {int})@")],
    TEXT: [("ordered aggregate", "string_agg(left({text1}, 3), ',' ORDER BY {int}, {text1})@"),
           ("DISTINCT aggregate", "string_agg(DISTINCT {int1}::text, '' ORDER BY {int1}::text)@")],
    ARRAY: [("ordered aggregate", "array_agg({int1} ORDER BY {int} DESC, {int1})@"),
            ("DISTINCT aggregate", "array_agg(DISTINCT {int1} ORDER BY {int1})@")],
    JSONB: [("json aggregate", "jsonb_agg({int1} ORDER BY {int1})@"),
            ("json aggregate", "jsonb_object_agg(coalesce({int}, 0), {int1} ORDER BY {int1})@")],
    JSON: [("json aggregate", "json_agg({int1} ORDER BY {int1} DESC)@")],
}
for _type, _rules in shortcuts.AGGREGATES.items():
    HOLISTIC.setdefault(_type, []).extend(_rules)
# These give all peers the same value, whereas the positional ones need a total order.
RANKING = {INT: ["(rank()@)::int"], BIGINT: ["rank()@", "dense_rank()@"], FLOAT: ["percent_rank()@", "cume_dist()@"]}
POSITIONAL = {INT: ["ntile(3)@", "(row_number()@)::int"], BIGINT: ["row_number()@"] * 3, ARRAY: ["array_agg({int})@"]}
OFFSETS = ["lag({T})@", "lead({T}, 2)@", "first_value({T})@", "last_value({T})@", "nth_value({T}, 2)@"]
PEER_FRAMES = ["", "", " GROUPS BETWEEN 1 PRECEDING AND 1 FOLLOWING", " RANGE UNBOUNDED PRECEDING EXCLUDE GROUP",
               " RANGE BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING"]
ROW_FRAMES = ["", " ROWS 1 PRECEDING", " ROWS BETWEEN 1 PRECEDING AND 2 FOLLOWING EXCLUDE CURRENT ROW"]
OFFSET_FRAMES = {INT: " RANGE 1 PRECEDING", STAMP: " RANGE '1 day' PRECEDING"}
# Over thousands of rows, these would take quadratic time or space.
QUADRATIC = ("EXCLUDE GROUP", "UNBOUNDED FOLLOWING", "array_agg")


def direction(scope):
    return scope.rng.choice(["", "", "", " DESC", " NULLS FIRST", " DESC NULLS LAST"])


def tie_breaker(scope, value, datatype, column=None):
    """A sort key under which only values that print alike are tied."""
    key = value if datatype.canonical else node("(", value, ")::text")
    return node(key, direction(scope), column=column)


def aggregate(scope, datatype):
    """An aggregate of a type over the scope's rows, or None if there is none."""
    rules = PLAIN.get(datatype, []) + (HOLISTIC.get(datatype, []) if scope.allows(Level.FULL) else [])
    rules = [rule for rule in rules if expressions.usable(scope, rule[1])]
    if not rules:
        return None
    construct, template = scope.rng.choice(rules)
    return Column(_call(scope.local(), template, _filter(scope), construct), datatype)


def _filter(scope):
    if scope.chance(0.4 if scope.generator.timed or scope.bounds else 0.15):
        return optional(" FILTER (WHERE ", expressions.predicate(scope.local(), 0), ")", construct="FILTER")
    return None


def _call(scope, template, suffix, construct):
    before, after = template.split("@")
    return node(expressions.from_template(scope, before, 1), suffix, after, construct=construct)


def group(scope, types):
    """Group the scope's rows. Returns their scope, a column (or None) for each type, and the clauses."""
    keys, outputs = [], []
    grouped = scope.chance(0.8)
    for position, datatype in enumerate(types):
        as_key = grouped and scope.chance(0.8 if position == 0 and len(types) > 1 else 0.25)
        outputs.append((_key(scope, datatype, keys) if as_key else None) or aggregate(scope, datatype))
    hidden = [aggregate(scope, INT)]
    if scope.reads_clock(0.5):  # For HAVING to compare with the clock.
        hidden.append(aggregate(scope, scope.rng.choice(scope.generator.palette)))
    if grouped and (not keys or scope.chance(0.1)):
        hidden.append(_key(scope, scope.canonical_type(), keys) or _key(scope, INT, keys))
    clause = None
    if keys and scope.chance(0.2, Level.FULL):
        clause = node(" GROUP BY ", _grouping_sets(scope, keys))
        outputs = [Column(node("grouping(", scope.rng.choice(keys), ")"), INT)
                   if datatype is INT and scope.chance(0.15) else output for datatype, output in zip(types, outputs)]
    elif keys:
        clause = optional(" GROUP BY ", listing(keys, keep=1), construct="GROUP BY")
    result = scope.seeing(filter(None, outputs + hidden))
    having = optional(" HAVING ", expressions.predicate(result), construct="HAVING") if scope.chance(0.25) else None
    return result, outputs, node(clause, having)


def _key(scope, datatype, keys):
    """Add a key to `keys`, and return the column that shows it."""
    if key := _computed_key(scope.local(), datatype):
        keys.append(key)
        return Column(key, datatype)
    wanted = next((spelled for spelled, form in CANONICAL_FORMS.items() if form[0] is datatype), datatype)
    candidates = [column for column in scope.columns if column.type is wanted and column.origin]
    if not candidates or not wanted.comparable:
        return None
    column = scope.rng.choice(candidates)
    if wanted is INT and scope.chance(0.2):
        template = scope.rng.choice([" % 2)", " + {int})"])
        key = node("(", column.text, expressions.from_template(scope.local(), template))
        column = Column(node(key, construct="GROUP BY expression"), INT)
    keys.append(node(column.text))
    return Column(CANONICAL_FORMS[wanted][1].format(column.text), datatype) if wanted in CANONICAL_FORMS else column


def _computed_key(scope, datatype):
    """At times, a key that reads the clock or calls a function."""
    if not datatype.canonical:
        return None
    if scope.reads_clock(0.25) and (value := clock.value(scope, datatype)):
        return node(value, construct="clock: GROUP BY key")
    if scope.calls_function(0.15) and (call := functions.scalar_call(scope, datatype)):
        return node(call, construct="SQL function: GROUP BY key")
    return None


def _grouping_sets(scope, keys):
    form = scope.rng.choice(["ROLLUP", "CUBE", "GROUPING SETS"])
    if form == "GROUPING SETS":
        subsets = [scope.rng.sample(keys, scope.rng.randint(0, len(keys))) for _ in range(2)]
        keys = [node("(", listing(subset), ")") for subset in [keys, *subsets]]
    return node(f"{form} (", listing(keys, keep=1), ")", construct=form)


def window(scope, types):
    """Add window functions. Returns the new scope, a column (or None) for each type, and the WINDOW clause.

    All functions share one window. For positional ones it orders by every column that stays visible, so that
    rows which it leaves tied are interchangeable.
    """
    candidates = [column for column in scope.columns if column.type is not ROUNDED]
    visible = scope.rng.sample(candidates, min(len(candidates), 3))
    by_time = [column for column in candidates if column.type is STAMP][:1] if scope.chance(0.6) else []
    visible += [column for column in by_time if column not in visible]
    scope = replace(scope.seeing(visible), depth=0)
    comparable = [column for column in visible if column.type.comparable]
    total = bool(visible) and not by_time and scope.chance(0.5)
    partition = order = None
    if comparable and scope.chance(0.75):
        partition = optional("PARTITION BY ", scope.rng.choice(comparable).text, construct="PARTITION BY")
    if total:
        keys = listing(tie_breaker(scope, column.text, column.type) for column in visible)
        order = node(" ORDER BY ", keys, optional(scope.rng.choice(ROW_FRAMES)))
    elif by_time or comparable and scope.chance(0.7):
        key = scope.rng.choice(by_time or comparable)
        frames = [frame for frame in PEER_FRAMES if _affordable(scope, frame)]
        by_offset = by_time or key.type is INT and scope.chance(0.3)
        frame = OFFSET_FRAMES[key.type] if by_offset else scope.rng.choice(frames)
        order = optional(" ORDER BY ", key.text, direction(scope),
                         optional(frame, construct="RANGE with an offset" if by_offset else None))
    name = scope.name("win")
    outputs = [_window_function(scope, datatype, name, total) if position == len(types) - 1 or scope.chance(0.3)
               else None for position, datatype in enumerate(types)]
    return scope, outputs, optional(f" WINDOW {name} AS (", partition, order, ")")


def _affordable(scope, text):
    return not (scope.generator.reads_large and any(word in text for word in QUADRATIC))


def _window_function(scope, datatype, name, total):
    rules = [("window aggregate", template) for _, template in PLAIN.get(datatype, [])]
    rules += [("ranking window function", template) for template in RANKING.get(datatype, []) * 2]
    if total:
        offsets = [template.replace("{T}", "{" + datatype.name + "}") for template in OFFSETS]
        rules += [("positional window function", template) for template in POSITIONAL.get(datatype, []) + offsets]
    rules = [rule for rule in rules if expressions.usable(scope, rule[1]) and _affordable(scope, rule[1])]
    if not rules:
        return None
    construct, template = scope.rng.choice(rules)
    filtered = construct == "window aggregate" and all(column.origin for column in scope.columns)
    suffix = node(_filter(scope) if filtered else None, f" OVER {name}")
    return Column(_call(scope.local(), template, suffix, construct), datatype)
