"""Random window queries over one table, each with a query that says what its view must hold."""

from dataclasses import dataclass

SCHEMA = """
    CREATE TABLE t (id serial, g int, h text, k int, at timestamptz, s text, r float8, x int, n numeric, note int);
    CREATE FUNCTION halve(float8, int) RETURNS float8 IMMUTABLE RETURN floor($1 / 2) + coalesce($2, 1);
    CREATE AGGREGATE fading(int) (SFUNC = halve, STYPE = float8, INITCOND = 0)"""

# The times cross the ends of months and the start of summer time. A few texts are too long for an index entry.
VALUES = {
    "g": "nullif(floor(random() * 3), 2)",
    "h": "(ARRAY['a', 'b', NULL])[1 + floor(random() * 3)]",
    "k": "CASE WHEN random() < 0.9 THEN floor(random() * {spread}) END",
    "at": "CASE WHEN random() < 0.95 THEN (ARRAY['2026-01-27', '2026-02-25', '2026-03-27'])[1 + floor(random() * 3)]"
          "::timestamptz + floor(random() * 250) * interval '30 min' END",
    "s": "CASE WHEN random() < {long} THEN (SELECT string_agg(md5(i::text), '') FROM generate_series(1, 200) i)"
         " WHEN random() < 0.9 THEN 's' || floor(random() * {spread}) END",
    "r": "CASE WHEN random() < 0.05 THEN 'NaN' WHEN random() < 0.9 THEN floor(random() * {spread}) / 4 END",
    "x": "CASE WHEN random() < 0.85 THEN floor(random() * 20) - 5 END",
    "n": "CASE WHEN random() < 0.85 THEN round((random() * 9)::numeric, floor(random() * 3)::int) END",
    "note": "floor(random() * 100)",
}
RANGE_OFFSETS = {"k": ["0", "1", "3"], "r": ["0.5", "2"],
                 "at": ["'1 hour'", "'1 day'", "'1 month'", "'1 month -30 days'"]}
COMMUTATIVE = ["count(*)", "count(x)", "sum(x)", "sum(1)", "sum(x::bigint)", "sum(n)", "sum(x / 4.0::float8)", "avg(x)",
               "avg(n)", "avg(x::real)", "avg(x * interval '1 day')", "var_samp(x)", "stddev_pop(n)", "min(x)",
               "max(x)", "max(s)", "max(ARRAY[x, k])", "bool_or(x > 12)", "bit_xor(x)"]
RANKS = ["rank()", "dense_rank()", "rank()", "dense_rank()", "percent_rank()", "cume_dist()"]
SHIFTS = ["row_number()", "lag(x)", "lead(x)", "lag(n, 3, -1)", "lead(s, 2)", "lag(x, -2)", "lag(x, abs(x))",
          "ntile(3)"]
OF_FRAME = ["first_value(x)", "last_value(x)", "last_value(n)", "nth_value(x, 2)", "fading(x)",
            "md5(array_agg(x){}::text)"]


@dataclass
class Query:
    view: str
    expected: str  # It may read the view, to learn in which order that has taken tied rows.


def _frame(rng, units, key):
    unit = rng.choice(units)
    offsets = RANGE_OFFSETS.get(key, []) if unit == "RANGE" else ["0", "1", "2", "5"]
    before = [f"{rng.choice(offsets)} PRECEDING"] if offsets else []
    after = [f"{rng.choice(offsets)} FOLLOWING"] if offsets else []
    bounds = ["UNBOUNDED PRECEDING", *before, "CURRENT ROW", *after, "UNBOUNDED FOLLOWING"]
    start = rng.randrange(len(bounds) - 1)
    end = rng.choice(bounds[max(start, 1):])
    if offsets and end[0] != "C" and end[0] != "U":
        end = f"{rng.choice(offsets)} {end.split()[-1]}"
    exclusion = rng.choice(["CURRENT ROW", "GROUP", "TIES"]) if rng.random() < 0.1 else "NO OTHERS"
    return f" {unit} BETWEEN {bounds[start]} AND {end} EXCLUDE {exclusion}"


def _call(rng, function, window):
    if function in COMMUTATIVE and rng.random() < 0.2:
        function += " FILTER (WHERE note < 50)"
    return function.format(f" OVER ({window})") if "{}" in function else f"{function} OVER ({window})"


def _window(rng):
    partition = rng.choice(["", "PARTITION BY g", "PARTITION BY g", "PARTITION BY h", "PARTITION BY g, h"])
    keys = rng.sample(["k", "k", "at", "at", "s", "r", "g"], rng.choice([1, 1, 1, 2]))
    order = ", ".join(key + rng.choice(["", " DESC", " NULLS FIRST", " DESC NULLS LAST"]) for key in keys)
    return partition, f"{partition} ORDER BY {order}", keys[0] if len(keys) == 1 else None


def _ignoring_ties(rng, partition, window, key):
    if rng.random() < 0.3:
        return _call(rng, rng.choice(RANKS), window)
    if rng.random() < 0.15:
        return _call(rng, rng.choice(COMMUTATIVE + ["max(x)", "min(at)"] * 8), partition)
    frame = _frame(rng, ["RANGE", "RANGE", "GROUPS"], key) if rng.random() < 0.75 else ""
    return _call(rng, rng.choice(COMMUTATIVE), window + frame)


def _by_rows(rng, window):
    """A call whose value follows from the order of the rows alone. It leaves <tie> for a last sort key."""
    if rng.random() < 0.3:
        return _call(rng, rng.choice(SHIFTS), window + "<tie>")
    frame = _frame(rng, ["ROWS"], None).replace("GROUP", "NO OTHERS").replace("TIES", "CURRENT ROW")
    return _call(rng, rng.choice(rng.choice([COMMUTATIVE, OF_FRAME])), window + "<tie>" + frame)


def _select(calls, source="t"):
    return "SELECT id, note, " + ", ".join(f"{call} AS w{i}" for i, call in enumerate(calls)) + " FROM " + source


def random_query(rng):
    partition, window, key = _window(rng)
    count = rng.choice([1, 1, 2, 3])
    style = rng.choice(["peers", "peers", "unique", "unique", "tied", "top"])
    if style == "tied":
        calls = [f"row_number() OVER ({window}<tie>)", *(_by_rows(rng, window) for _ in range(count))]
        return Query(_select(calls).replace("<tie>", ""),
                     _select(calls, "t JOIN (SELECT id, w0 AS place FROM v) v USING (id)").replace("<tie>", ", place"))
    if style == "top":
        ranking = rng.choice([f"row_number() OVER ({window}<tie>)", f"rank() OVER ({window})",
                              f"dense_rank() OVER ({window})"])
        others = [rng.choice([_by_rows(rng, window), _ignoring_ties(rng, partition, window, key)])
                  for _ in range(count - 1)]
        condition = rng.choice(["w0 = 1", "w0 <= 3", "4 > w0", "w0 IN (1, 3)", "w0 BETWEEN 2 AND 4", "w0 < 1",
                                "w0 = 2 OR w0 = 5", "w0 <= 2 OR note < 9", "w0 > 2"])
        query = f"SELECT * FROM ({_select([ranking, *others])}) ranked WHERE {condition}"
    else:
        calls = []
        for _ in range(count):
            by_rows = style == "unique" and rng.random() < 0.8
            calls.append(_by_rows(rng, window) if by_rows else _ignoring_ties(rng, partition, window, key))
            if rng.random() < 0.2:
                partition, window, key = _window(rng)
        query = _select(calls)
    query = query.replace("<tie>", ", id")
    return Query(query, query)
