"""The grammar's types. They are finer than SQL's, because they also say where a value may safely be used."""

from dataclasses import dataclass

from . import timeline


@dataclass(frozen=True)
class Type:
    name: str  # As written in templates.
    sql: str
    prefix: str  # Of column names, so that a column found by name has the expected type even after shrinking.
    values: tuple  # Few, so that joins match; the simplest first.
    comparable: bool = True  # It may be compared, joined on and partitioned by.
    canonical: bool = True  # Equal values print alike, so PostgreSQL may pick either.
    ordered: bool = True  # It has the operator <.
    containment: tuple = ()  # Operators, which a GIN or GiST index may serve.
    recent: tuple = ()  # More values for writers, which lie near the clock.

    @property
    def null(self):
        return f"NULL::{self.sql}"


def _cast(sql, *texts):
    return tuple(f"'{text}'::{sql}" for text in texts)


INT = Type("int", "int", "i", ("0", "1", "2", "3", "4"))
BIGINT = Type("bigint", "bigint", "b", _cast("bigint", 0, 1, 2, 3, -1, 9_000_000_000_000_000_000))
NUMERIC = Type("numeric", "numeric", "n", ("1.0", "1.00", "2.5", "2.500", "0.001", "(-2.50)", "1::numeric", "2.0")
               + _cast("numeric", "NaN", "Infinity"), canonical=False)
TRIMMED = Type("trimmed", "numeric", "m", ("2.5", "1::numeric"))  # Numeric without trailing zeros.
# 1e18 swallows the others, which exposes a sum that drifts. Nothing may negate it, or sums would depend on order.
FLOAT = Type("float", "float8", "f", _cast("float8", 0, 1, 0.1, 0.3, 2.5, -1.5, 2, "1e18", "NaN"))
# A float whose last digits depend on the order of summation. It is only ever passed on to the output.
ROUNDED = Type("rounded", "float8", "x", _cast("float8", 0), comparable=False, canonical=False)
TEXT = Type("text", "text", "s", _cast("text", "a", "b", "ab", "A", "", "1", "é''s") + ("repeat('ab', 1500)",))
BOOL = Type("bool", "bool", "q", ("true", "false"))
DATE = Type("date", "date", "d", _cast("date", "2024-01-01", "2024-01-02", "2024-02-29", "2023-12-31"))
# New York's clocks change between the first two, which are less than a day apart there and more than one in UTC.
STAMP = Type("stamp", "timestamptz", "z", _cast("timestamptz", "2024-11-02 11:30+00", "2024-11-03 12:00+00",
                                                "2024-11-03 02:00+00", "2024-01-01 00:00+00"))
ARRAY = Type("array", "int[]", "r", _cast("int[]", "{1}", "{}", "{1,2}", "{2,2,3}", "{0,NULL}"),
             containment=("&&", "@>"))
JSONB = Type("jsonb", "jsonb", "j", _cast("jsonb", 1, "null", '{"k": 1}', '{"k": "a", "l": [2]}', "[1, 2]"),
             containment=("@>",))
JSON = Type("json", "json", "o", _cast("json", 1, '{"k":1}', '{"k": 1}', "[1, 2]"), comparable=False, canonical=False)
ROW = Type("row", "t0", "w", ("NULL::t0",), comparable=False, canonical=False)  # A row of the first table.
# The operators of these are not in pg_catalog.
CITEXT = Type("citext", "citext", "c", _cast("citext", "a", "A", "b", "B", "Ab", "aB"), canonical=False)
FOLDED = Type("folded", "citext", "g", _cast("citext", "a", "b"))  # Citext in lower case.
LTREE = Type("ltree", "ltree", "l", _cast("ltree", "a", "a.b", "a.b.c", "b", ""), containment=("@>", "<@"))
HSTORE = Type("hstore", "hstore", "h", _cast("hstore", "k=>1", "k=>a", "k=>1, l=>NULL", ""), ordered=False,
              containment=("@>",))
# Only cases with a clock have these. Their values lie where the clock goes.
MOMENT = Type("moment", "timestamptz", "at", _cast("timestamptz", *timeline.MOMENTS),
              recent=("now()", "now() + interval '30 ms'", "now() - interval '59:59.97'"))
EXPIRY = Type("expiry", "timestamptz", "until", _cast("timestamptz", *timeline.MOMENTS, "infinity", "-infinity"),
              recent=("now() + interval '30 ms'", "now() + interval '1 s'"))
LOCAL = Type("local", "timestamp", "wall", _cast("timestamp", *timeline.LOCAL_TIMES), recent=("LOCALTIMESTAMP",))
DAY = Type("day", "date", "day", _cast("date", *timeline.DAYS), recent=("CURRENT_DATE",))
LAST_DAY = Type("lastday", "date", "due", _cast("date", *timeline.DAYS, "infinity", "-infinity"))
PERIOD = Type("period", "tstzrange", "during", _cast("tstzrange", *timeline.PERIODS), containment=("&&", "@>"),
              recent=("tstzrange(now(), now() + interval '30 ms')",))

STORED = (BIGINT, NUMERIC, FLOAT, TEXT, BOOL, DATE, STAMP, ARRAY, JSONB, JSON)  # Besides INT, which every table has.
EXTENSION_TYPES = (CITEXT, CITEXT, LTREE, HSTORE)
TIME_TYPES = (MOMENT, EXPIRY, LOCAL, DAY, LAST_DAY, PERIOD)
BY_NAME = {each.name: each for each in (INT, *STORED, *EXTENSION_TYPES, *TIME_TYPES, TRIMMED, FOLDED, ROUNDED, ROW)}
# For a type whose equal values have several spellings: the canonical type, and the conversion to it.
CANONICAL_FORMS = {NUMERIC: (TRIMMED, "trim_scale({})"), CITEXT: (FOLDED, "lower({}::text)::citext")}


def column_names(types):
    return [f"{each.prefix}{position}" for position, each in enumerate(types)]


def literal(rng, datatype, nulls=0.12):
    return datatype.null if rng.random() < nulls else rng.choice(datatype.values)
