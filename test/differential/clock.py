"""Expressions and relations that read the clock. Only a scope that is `timed` uses them.

Besides the types, a template may hold {now}, {wallclock} and {today}, which depend on the clock alone, {interval},
{count}, and the comparison {op}. Infinite values cannot be subtracted, so only {expiry} and {lastday} have them.
"""

from dataclasses import replace

from . import expressions, timeline
from .datatypes import BOOL, BY_NAME, DAY, EXPIRY, INT, LAST_DAY, LOCAL, MOMENT, NUMERIC, PERIOD, TEXT, column_names
from .scope import Column, Relation
from .tree import fill, listing, node

READINGS = {
    "now": ["now()", "now()", "CURRENT_TIMESTAMP", "transaction_timestamp()", "(SELECT now())", "CURRENT_TIMESTAMP(0)",
            *["(now() - {interval})"] * 5, "(now() + {interval})", "date_trunc('hour', now())",
            "date_trunc('day', now() - {interval})", "date_trunc('week', now())", "{today}::timestamptz",
            "date_bin('30 minutes', now(), '2024-01-01 00:00+00')",
            "CASE WHEN extract(day FROM now())::int % 3 > 0 THEN now() END"],
    "wallclock": ["LOCALTIMESTAMP", "LOCALTIMESTAMP", "(LOCALTIMESTAMP - {interval})", "(now() AT TIME ZONE 'UTC')",
                  "({today} - {interval})", "date_trunc('hour', LOCALTIMESTAMP)", "(CURRENT_DATE + LOCALTIME)"],
    "today": ["CURRENT_DATE", "CURRENT_DATE", "(CURRENT_DATE - {count})", "(CURRENT_DATE + {count})", "now()::date",
              "'now'::text::date", "(now() - {interval})::date", "date_trunc('month', now())::date",
              "nullif(CURRENT_DATE, '2024-11-03')"],
}
VALUES = {
    MOMENT: ["{now}", "{now}", "least({moment}, {now})", "coalesce({moment}, {now})"],
    EXPIRY: ["{now}", "greatest({expiry}, {now})"],
    LOCAL: ["{wallclock}"],
    DAY: ["{today}", "{today}", "least({day}, {today})"],
    LAST_DAY: ["{today}"],
    PERIOD: ["tstzrange(now() - {interval}, now())"],
    INT: ["(extract(day FROM {now})::int % 5)", "(extract(hour FROM {wallclock})::int % 5)", "({today} - {day})",
          "extract(dow FROM {today})::int", "extract(day FROM age({moment}))::int",
          "extract(day FROM {now} - {moment})::int"],
    NUMERIC: ["extract(epoch FROM {now} - {moment})", "extract(epoch FROM age({local}))"],
    TEXT: ["to_char({now}, 'Dy HH24')", "{today}::text", "age({day})::text", "age({now}, {moment})::text"],
}
CONDITIONS = {
    "clock: comparison": [
        "({moment} {op} {now})", "({now} {op} {moment})", "({expiry} {op} {now})", "({local} {op} {wallclock})",
        "({day} {op} {today})", "({today} {op} {lastday})", "({moment} BETWEEN now() - {interval} AND now())",
        "({today} BETWEEN {day} AND {lastday})", "({expiry1} IS NULL OR {expiry1} > {now})",
        "({moment} <= now() AND now() < {expiry})", "({day} IN ({today}, {today}))",
        "({day} IS DISTINCT FROM {today})"] * 2,
    "clock: comparison of two types": [
        "({local} {op} {now})", "({day} {op} {now})", "({moment} {op} {today})", "({expiry} {op} {wallclock})",
        "({lastday} {op} {wallclock})", "({local}::timestamptz {op} {now})", "({lastday}::timestamp {op} {wallclock})"],
    "clock: distance": [
        "({now} - {moment} {op} {interval})", "({moment} - {now} {op} {interval})", "({today} - {day} {op} {count})",
        "({interval} {op} {wallclock} - {local})", "(now() - {local} {op} {interval})",
        "({count} {op} {day} - {today})",
        "(age({moment}) {op} {interval})", "(age(now(), {moment}) {op} {interval})"],
    "clock: offset": [
        "({moment} + {interval} {op} {now})", "({now} {op} {expiry} - {interval})", "({day} + {interval} {op} {now})",
        "({local} + {interval} {op} {wallclock})", "({local} + {interval} {op} {now})",
        "({lastday} + {count} {op} {today})", "({moment} + {int} % 9 * interval '1 hour' {op} {now})"],
    "clock: computed subject": [
        "({moment}::date {op} {today})", "(date_trunc('day', {expiry}) {op} {now})",
        "(coalesce({expiry}, {moment}) {op} {now})", "(extract(dow FROM {day}) = extract(dow FROM {today}))"],
    "clock: range": [
        "({period} @> now())", "(CURRENT_TIMESTAMP <@ {period})", "({period} @> {now})", "(upper({period}) {op} {now})",
        "({period} && tstzrange(now() - {interval}, now()))", "(daterange({day}, NULL, '()') @> CURRENT_DATE)",
        "(tsrange(NULL, {local}, '(]') @> LOCALTIMESTAMP)",
        "(({moment}, {interval}) OVERLAPS (now(), {interval}))"],
}
WITHOUT_STORED_TIME = ["({int} {op} extract(day FROM {now})::int % 5)", "({int} {op} extract(dow FROM {today}))",
                       "({today} {op} '2024-11-03')", "({now} {op} '2024-11-03 05:00+00')"]
# Each has a few rows, wherever the clock is on the timeline.
SERIES = [
    (MOMENT, "generate_series('2024-10-20 04:00+00', {now}, '1 week')"),
    (MOMENT, "generate_series(date_trunc('hour', now()) - interval '2 hours', now(), '1 hour')"),
    (MOMENT, "generate_series(CURRENT_DATE - 3, CURRENT_DATE, '1 day')"),
    (MOMENT, "generate_series({moment}, now(), '2 weeks')"),
    (LOCAL, "generate_series('2024-11-01', least({wallclock}, '2024-11-06'), '1 day')"),
    (INT, "generate_series(0, least({today} - {day}, 3))"),
    (INT, "generate_series(1, extract(dow FROM {today})::int)"),
    (DAY, "unnest(ARRAY[{today}, {today}])"),
]
CALENDAR = ("(WITH RECURSIVE calendar (i0, {column}) AS (SELECT 0, '2024-10-31'::date UNION ALL "
            "SELECT i0 + 1, {column} + 1 FROM calendar WHERE {column} < {today} AND i0 < 5) TABLE calendar)")
PARAMETERS = {INT: "(extract(day FROM {now})::int % 5)", MOMENT: "{now}", EXPIRY: "{now}", LOCAL: "{wallclock}",
              DAY: "{today}", LAST_DAY: "{today}"}


def _filled(scope, template, **properties):
    """Its types become columns, so that the comparisons have the forms that ivm looks for."""
    def provide(name):
        if name in READINGS:
            return _filled(scope, scope.rng.choice(READINGS[name]), fallback=READINGS[name][0])
        if name == "interval":
            return f"interval '{scope.rng.choice(list(timeline.DISTANCES))}'"
        if name == "count":
            return str(scope.rng.choice([1, 2, 7]))
        if name == "op":
            return scope.rng.choice(["<", "<=", ">", ">="] * 3 + ["=", "<>"])
        columns = [column for column in scope.columns if column.type is BY_NAME[name]]
        return scope.rng.choice(columns).reference() if columns else BY_NAME[name].values[0]

    return fill(template, provide, **properties)


def value(scope, datatype):
    """An expression that reads the clock, or None if there is none of the type."""
    if datatype is BOOL:
        return condition(scope)
    templates = [each for each in VALUES.get(datatype, []) if expressions.usable(scope, each)]
    return _filled(scope, scope.rng.choice(templates), construct="clock: value") if templates else None


def condition(scope):
    candidates = [(construct, each) for construct, templates in CONDITIONS.items()
                  for each in templates if expressions.usable(scope, each)]
    if not candidates or scope.chance(0.08):
        candidates = [("clock: condition without a stored time", each) for each in WITHOUT_STORED_TIME]
    construct, template = scope.rng.choice(candidates)
    return _filled(scope, template, construct=construct)


def series(scope, datatype=None):
    """The type and the text of a call that returns a few rows, or None if none has the type."""
    candidates = [each for each in SERIES if datatype in (None, each[0]) and expressions.usable(scope, each[1])]
    if not candidates:
        return None
    result, template = scope.rng.choice(candidates)
    return result, _filled(scope, template, construct="clock: series")


def calendar(scope):
    """A subquery whose rows depend on the clock and on no table."""
    scope = replace(scope, columns=())
    datatype, call = (DAY, None) if scope.chance(0.2) else series(scope)
    names = column_names([INT, datatype])
    if call:
        text = node(f"(SELECT ordinal::int AS i0, {names[1]} FROM ", call, f" WITH ORDINALITY s ({names[1]}, ordinal))")
    else:
        text = _filled(scope, CALENDAR.replace("{column}", names[1]), construct="clock: recursive calendar")
    return Relation(text, [Column(name, each, object()) for name, each in zip(names, [INT, datatype])], 5)


def parameters(scope):
    """A query for one row of values that are derived from the clock."""
    types = [INT, *(each for each in scope.generator.palette if each in PARAMETERS)]
    columns = [Column(name, each, object()) for name, each in zip(column_names(types), types)]
    targets = listing(node(_filled(scope, PARAMETERS[column.type]), f" AS {column.text}", column=column.origin)
                      for column in columns)
    return Relation(node("SELECT ", targets, construct="clock: row of parameters"), columns, 1)
