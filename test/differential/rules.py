"""For each of the planner's rules, queries that it applies to. Their results do not depend on the order of ties."""

SETUP = """
    CREATE TABLE d (id int PRIMARY KEY, name text, k int, low int, high int, opens date, closes date, tags int[]);
    CREATE TABLE f (id serial PRIMARY KEY, d int, k int, at int, x int, day date);
    CREATE FUNCTION plus(int, int) RETURNS int IMMUTABLE STRICT RETURN $1 + $2;
    CREATE FUNCTION minus(int, int) RETURNS int IMMUTABLE STRICT RETURN $1 - $2;
    CREATE AGGREGATE total(int) (sfunc = plus, stype = int, msfunc = plus, minvfunc = minus, mstype = int);
    CREATE AGGREGATE largest(int) (sfunc = int4larger, stype = int, combinefunc = int4larger)"""

_PAIRS = "SELECT f.id, d.name FROM f {} JOIN d ON {}"
_RANKED = "SELECT * FROM (SELECT {} FROM f) r WHERE {}"
_STAR = "FROM f {} JOIN d ON d.id = f.d"
QUERIES = {
    "join_ranges": [
        _PAIRS.format("", "f.at BETWEEN d.low - 1 AND d.low + 1"),
        _PAIRS.format("LEFT", "f.at >= d.low AND f.at < d.high"),
        _PAIRS.format("LEFT", "f.k = d.k AND f.at >= d.low AND (f.at < d.high OR d.high IS NULL)"),
        _PAIRS.format("", "f.day <= d.closes AND (d.opens IS NULL OR d.opens < f.day)"),
        _PAIRS.format("", "f.k = d.k AND (f.day, f.day + 2) OVERLAPS (d.opens, d.closes)"),
        _PAIRS.format("LEFT", "NOT (f.at <= d.low OR f.at >= d.high)"),
        _PAIRS.format("LEFT", "f.k = d.k OR f.d = d.id"),
        _PAIRS.format("", "f.k IS NOT DISTINCT FROM d.k"),
        _PAIRS.format("", "f.x = ANY (d.tags)"),
        _PAIRS.format("LEFT", "(f.at, f.x) <= (d.low, d.high)"),
        "SELECT f.id, name FROM f JOIN f g ON g.x = f.x JOIN d ON d.k = g.k AND f.at BETWEEN low AND high"],
    "stored_join_keys": [
        _PAIRS.format("LEFT", "to_char(f.day, 'DD') = to_char(d.opens, 'DD')"),
        _PAIRS.format("LEFT", "f.k = d.k AND f.day::timestamptz::date BETWEEN opens AND closes")],
    "simpler_joins": [
        "SELECT id FROM f WHERE at = (SELECT max(at) FROM f g WHERE g.k = f.k)",
        "SELECT name, x FROM d JOIN f ON f.id = (SELECT id FROM f WHERE f.d = d.id ORDER BY at DESC, id LIMIT 1)",
        "SELECT d.name, f.x FROM d LEFT JOIN f ON f.d = d.id AND f.at > d.low WHERE f.id IS NULL",
        "SELECT d.name FROM d LEFT JOIN f ON f.k = d.k LEFT JOIN d e ON e.id = f.d WHERE e.id IS NULL",
        "SELECT name, n FROM d LEFT JOIN LATERAL (SELECT count(*) AS n FROM f WHERE f.k = d.k) c ON true",
        "SELECT id FROM f WHERE x * 2 <= (SELECT 1 + avg(at) FROM f g WHERE g.k = f.k)"],
    "keyed_thresholds": [
        f"SELECT f.id, name {_STAR.format('')} WHERE at > low",
        f"""SELECT f.id, at >= low AS late, x = high AS level {_STAR.format('')}
            WHERE d.k = 1 AND (day < opens OR x > 3)""",
        "SELECT id FROM f JOIN (SELECT k, avg(x) FROM f GROUP BY k) a USING (k) WHERE x >= avg",
        f"""SELECT name, count(*) FILTER (WHERE x < most), sum(at / nullif(high, 0)) {_STAR.format('')}
            JOIN (SELECT k, max(at) AS most FROM f GROUP BY k) m ON m.k = f.k WHERE at <> low GROUP BY name""",
        "SELECT id, x > avg(x) OVER (PARTITION BY k) AS above FROM f"],
    "as_of_joins": [
        "SELECT id, (SELECT max(low) FROM d WHERE d.k = f.k AND low <= at) FROM f",
        "SELECT f.id, name FROM f, LATERAL (SELECT name FROM d WHERE low > at ORDER BY low, id LIMIT 1) n",
        """SELECT id, (SELECT x FROM f g WHERE g.k = f.k AND (g.at, g.id) < (f.at, f.id)
                       ORDER BY g.at DESC, g.id DESC LIMIT 1) FROM f""",
        """SELECT f.id, n.* FROM f LEFT JOIN LATERAL (SELECT name, high FROM d WHERE (low, high, k) >= (at, x, f.k)
                                                      ORDER BY low, high, k, id LIMIT 1) n ON true""",
        """SELECT f.id, name FROM f, LATERAL (SELECT name FROM d WHERE low < at OR (low = at AND high > x)
                                              ORDER BY low DESC, high, id LIMIT 1) n""",
        "SELECT f.id, name FROM f JOIN d ON d.k = f.k AND low = (SELECT max(low) FROM d WHERE k = f.k AND low <= at)"],
    "first_match_joins": ["SELECT id, (SELECT x FROM f WHERE f.k = d.k AND at <> low ORDER BY x DESC LIMIT 1) FROM d"],
    "direct_semi_joins": ["SELECT id FROM d WHERE EXISTS (SELECT FROM f WHERE f.k = d.k AND at <> low)",
                          "SELECT id FROM f WHERE NOT EXISTS (SELECT FROM d WHERE at BETWEEN low AND high)"],
    "narrowed_subqueries": ["SELECT id, (SELECT sum(x) FROM f WHERE f.d = d.id) FROM d WHERE low < 4"],
    "keyed_null_matches": ["SELECT id, (k, at) NOT IN (SELECT k, low FROM d) AS absent FROM f"],
    "order_statistics": ["""SELECT k, percentile_cont(0.5) WITHIN GROUP (ORDER BY x),
                                   mode() WITHIN GROUP (ORDER BY at) FROM f GROUP BY k"""],
    "distinct_lists": ["SELECT k, array_agg(DISTINCT x), count(*) FROM f GROUP BY k"],
    "first_elements": ["SELECT k, (array_agg(x ORDER BY at DESC, x))[1:2] FROM f GROUP BY k"],
    "user_aggregates": ["SELECT k, total(x), largest(at) FROM f GROUP BY k"],
    "shown_groups": ["SELECT sum(x), k, count(*) AS n, count(at), sum(x * 0.5) AS half FROM f GROUP BY k",
                     "SELECT count(*), sum(x) FROM f",
                     "SELECT id, x, count(*) FROM f GROUP BY id"],
    "unseen_changes": [_PAIRS.format("", "f.k = d.k WHERE low > 2")],
    "partial_aggregates": [f"SELECT name, sum(x), max(at) {_STAR.format('LEFT')} GROUP BY name"],
    "late_columns": [
        f"SELECT f.id, name, low + high AS span {_STAR.format('')} ORDER BY at, f.id LIMIT 4",
        f"SELECT f.id, coalesce(name, '?'), low {_STAR.format('LEFT')} ORDER BY at DESC, f.id LIMIT 4",
        f"SELECT DISTINCT ON (d.id) name, upper(name), x {_STAR.format('RIGHT')} ORDER BY d.id, at, x",
        f"SELECT d.id, name, count(DISTINCT x), sum(at) {_STAR.format('RIGHT')} GROUP BY d.id",
        f"SELECT name, f.k, mode() WITHIN GROUP (ORDER BY x) {_STAR.format('LEFT')} GROUP BY d.id, name, f.k"],
    "window_ranges": [
        "SELECT id, sum(x) OVER w, rank() OVER w FROM f WINDOW w AS (PARTITION BY k ORDER BY at)",
        """SELECT f.k, row_number() OVER w, rank() OVER w, sum(x % 2) OVER (w ROWS UNBOUNDED PRECEDING)
           FROM f, d WINDOW w AS (PARTITION BY f.k ORDER BY x % 2 DESC)""",
        "SELECT id, lag(x) OVER w, avg(x) OVER (w ROWS 2 PRECEDING) FROM f WINDOW w AS (ORDER BY at DESC, id)",
        """SELECT id, percent_rank() OVER w, cume_dist() OVER w, ntile(3) OVER (PARTITION BY k ORDER BY at, id),
                  ntile(50) OVER (ORDER BY id) AS fine
           FROM f WINDOW w AS (PARTITION BY k ORDER BY at ROWS 1 PRECEDING)"""],
    "ranking_limits": [
        _RANKED.format("id, dense_rank() OVER (PARTITION BY k ORDER BY at) AS place", "place <= 2"),
        _RANKED.format("id, rank() OVER (PARTITION BY k ORDER BY at DESC)::int AS place", "place = 1"),
        _RANKED.format("""id, row_number() OVER (w ORDER BY at, id) AS place, count(*) OVER w AS n, max(x) OVER w,
                          sum(x) FILTER (WHERE x > 1) OVER w, lag(x) OVER (w ORDER BY id)""", "place <= 2")
        .replace("FROM f)", "FROM f WINDOW w AS (PARTITION BY k, d % 2))"),
        "SELECT id, rank() OVER (ORDER BY at DESC) FROM f ORDER BY at DESC, id LIMIT 3 OFFSET 1",
        "SELECT id, dense_rank() OVER (PARTITION BY k ORDER BY at) AS place FROM f ORDER BY place, id LIMIT 3",
        """SELECT DISTINCT k, first_value(x) OVER w, last_value(x) OVER w, count(*) OVER (PARTITION BY k) FROM f
           WINDOW w AS (PARTITION BY k ORDER BY at, x ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)"""],
    "capped_ranks": [
        "SELECT id, row_number() OVER (PARTITION BY k ORDER BY at DESC, id) = 1 AS is_latest FROM f",
        "SELECT k, at FROM (SELECT k, at, row_number() OVER (PARTITION BY k ORDER BY at) AS n FROM f) r WHERE 2 < n",
        """SELECT id, CASE WHEN place <= 3 THEN 'top' END AS band, level <> 2 AS other, before
           FROM (SELECT id, rank() OVER w AS place, dense_rank() OVER w AS level, sum(x) OVER w AS before FROM f
                 WINDOW w AS (ORDER BY at)) r""",
        """SELECT k, max(x) FILTER (WHERE n = 1), min(CASE WHEN n = 2 THEN x END), count(*)
           FROM (SELECT k, x, row_number() OVER (PARTITION BY k ORDER BY at, id) AS n FROM f) r GROUP BY k"""],
    "partition_groups": [
        _RANKED.format("id, at, max(at) OVER (PARTITION BY k) AS latest", "at = latest"),
        """SELECT id, lag FROM (SELECT id, count(*) OVER w AS n, lag(x) OVER (w ORDER BY id) FROM f
                                WINDOW w AS (PARTITION BY k, d)) r WHERE n > 1""",
        "SELECT id, x > avg(x) OVER w + stddev(x) OVER w AS far FROM f WINDOW w AS (PARTITION BY k)",
        "SELECT id, at <= sum(x) FILTER (WHERE x < 2) OVER () AS early FROM f"],
    "merged_limits": ["SELECT id FROM f CROSS JOIN generate_series(1, 4) ORDER BY k FETCH FIRST 9 ROWS WITH TIES",
                      "SELECT x FROM f ORDER BY at DESC, x LIMIT 5",
                      "SELECT id FROM f ORDER BY at NULLS FIRST FETCH FIRST 3 ROWS WITH TIES",
                      "SELECT DISTINCT ON (k) k, x FROM f ORDER BY k, at, x DESC"],
}


def _small(rng):
    return rng.choice(["NULL", *range(7)])


def _day(rng):
    return f"date '2020-01-01' + {_small(rng)}::int"


def _values(rng, table):
    if table == "f":
        return {"d": _small(rng), "k": rng.choice(["NULL", 1, 2]), "at": _small(rng), "x": _small(rng),
                "day": _day(rng)}
    return {"name": rng.choice(["NULL", "'a'", "'b'"]), "k": rng.choice(["NULL", 1, 2]), "low": _small(rng),
            "high": _small(rng), "opens": _day(rng), "closes": _day(rng),
            "tags": f"ARRAY[{_small(rng)}, {_small(rng)}]::int[]"}


def insert(rng, table):
    values = _values(rng, table) | ({"id": rng.randrange(7)} if table == "d" else {})
    row = ", ".join(map(str, values.values()))
    return f"INSERT INTO {table} ({', '.join(values)}) VALUES ({row}) ON CONFLICT DO NOTHING"


def write(rng):
    table = rng.choice("dff")
    rows = f"id % 7 = {rng.randrange(7)}" if table == "d" else f"id % 19 = {rng.randrange(19)}"
    column, value = rng.choice(sorted(_values(rng, table).items()))
    return rng.choice([insert(rng, table), insert(rng, table), f"DELETE FROM {table} WHERE {rows}",
                       *[f"UPDATE {table} SET {column} = {value} WHERE {rows}"] * 2])
