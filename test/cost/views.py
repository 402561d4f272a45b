"""Random views over the tables of bench/shapes/tables.py.

Every join gives a row only a few matches, and what a window or a group changes reaches the view's output. So whatever
else grows with the tables is a scan, or a group that is read again.
"""

from dataclasses import dataclass

KEYS = ["e.account = a.id", "e.mail = a.mail", "lower(e.mail) = lower(a.mail)", "e.code IS NOT DISTINCT FROM a.code",
        "to_char(e.stamp, 'YYYY-MM-DD HH24') = a.hour", "e.account = a.id AND e.at % 7 = a.tier"]
RESIDUALS = ["e.at > a.opens", "e.at >= a.opens AND e.at < a.closes", "e.amount <> a.tier", "e.amount + a.tier > 20",
             "(e.at < a.closes OR a.tier = 3)", "e.kind <> 'kind 1'"]
WITHOUT_KEY = ["e.at BETWEEN a.opens - 20 AND a.opens + 20", "a.opens BETWEEN e.at - 50 AND e.at",
               "e.at >= a.opens AND e.at < a.closes", "a.span @> e.at", "a.span && int4range(e.at, e.at + 20)",
               "e.id = ANY (a.entries)", "a.entries @> ARRAY[e.id]", "(e.account = a.id OR e.mail = a.mail)"]
FILTERS = ["amount > 10", "kind <> 'kind 2'", "id % 11 <> 0"]
AGGREGATES = ["count(*)", "sum(amount)", "avg(amount)", "max(at)", "min(stamp)", "max(label)", "count(DISTINCT kind)",
              "percentile_cont(0.5) WITHIN GROUP (ORDER BY at)", "percentile_disc(0.9) WITHIN GROUP (ORDER BY amount)",
              "mode() WITHIN GROUP (ORDER BY amount)", "(array_agg(amount ORDER BY at DESC, label))[1]",
              "string_agg(DISTINCT kind, ',' ORDER BY kind)", "sum(amount) FILTER (WHERE kind = 'kind 0')"]
WINDOWS = ["lag(amount) OVER (w)", "lead(label, 2) OVER (w)", "avg(amount) OVER (w ROWS 5 PRECEDING)",
           "max(amount) OVER (w GROUPS BETWEEN 1 PRECEDING AND 1 FOLLOWING)", "sum(amount) OVER (w)", "rank() OVER (w)",
           "row_number() OVER (w)", "dense_rank() OVER (w)", "first_value(amount) OVER (w)", "max(amount) OVER (w)"]
# These must read their group, and so must say so.
WHOLE_GROUPS = ["md5(string_agg(label, ',' ORDER BY at, label))"]
COLUMNS = "e.id, e.account, e.branch, e.at, e.stamp, e.amount, e.kind"


@dataclass(frozen=True)
class View:
    query: str
    reads_branch: bool = False


def _condition(rng):
    if rng.random() < 0.45:
        return rng.choice(WITHOUT_KEY)
    return " AND ".join([rng.choice(KEYS), *rng.sample(RESIDUALS, rng.randrange(3))])


def _as_of(rng):
    key = rng.choice(["", "a.tier = e.account % 7 AND "])
    comparison, direction = rng.choice([("<=", "DESC"), ("<", "DESC"), (">=", "ASC")])
    bound, order = rng.choice([
        (f"a.opens {comparison} e.at", f"a.opens {direction}"),
        (f"(a.opens, a.id) {comparison} (e.at, e.id)", f"a.opens {direction}, a.id {direction}")])
    first = f"SELECT a.name FROM account a WHERE {key}{bound} ORDER BY {order} LIMIT 1"
    return rng.choice([f"SELECT {COLUMNS}, a.name AS label FROM entry e LEFT JOIN LATERAL ({first}) a ON true",
                       f"SELECT {COLUMNS}, ({first}) AS label FROM entry e"])


def _source(rng):
    """A query for the entries, each with a label."""
    plain = f"SELECT {COLUMNS}, e.mail AS label FROM entry e"
    matches = f"FROM account a WHERE {_condition(rng)}"
    join = f"SELECT {COLUMNS}, a.name AS label FROM {{}} ON {_condition(rng)}"
    return rng.choice([
        plain, plain, plain, join.format("entry e JOIN account a"), join.format("entry e JOIN account a"),
        join.format("entry e LEFT JOIN account a"), join.format("account a LEFT JOIN entry e"),
        f"{plain} WHERE EXISTS (SELECT {matches})", f"{plain} WHERE NOT EXISTS (SELECT {matches}) OR e.amount > 50",
        f"SELECT {COLUMNS}, (SELECT max(a.name) {matches}) AS label FROM entry e",
        f"{plain} WHERE (e.account, e.at) NOT IN (SELECT id, opens FROM account)", _as_of(rng)])


def _grouped(rng, rows):
    calls = rng.sample(AGGREGATES, rng.randint(1, 3)) + WHOLE_GROUPS * (rng.random() < 0.1)
    outputs = ", ".join(f"{call} AS a{i}" for i, call in enumerate(calls))
    keys = rng.choice(["", "branch", "branch", "kind", "branch, kind", "account"])
    return f"SELECT {keys}, {outputs} FROM {rows} GROUP BY {keys}" if keys else f"SELECT {outputs} FROM {rows}"


def _windowed(rng, rows):
    outputs = ", ".join(f"{call} AS w{i}" for i, call in enumerate(rng.sample(WINDOWS, rng.randint(1, 2))))
    partition = rng.choice(["", "PARTITION BY branch", "PARTITION BY kind"])
    order = rng.choice(["at, id", "at DESC, id", "stamp, id"])
    return f"SELECT id, {outputs} FROM {rows} WINDOW w AS ({partition} ORDER BY {order})"


def _first_rows(rng, rows):
    key, order = rng.choice(["branch", "kind"]), rng.choice(["at DESC", "stamp", "stamp DESC, id"])
    ranking = f"{rng.choice(['row_number', 'rank', 'dense_rank'])}() OVER (PARTITION BY {key} ORDER BY {order})"
    return rng.choice([
        f"SELECT * FROM (SELECT id, label, {ranking} AS place FROM {rows}) r WHERE place <= {rng.choice([1, 3])}",
        f"SELECT DISTINCT ON ({key}) id, label FROM {rows} ORDER BY {key}, {order}"])


def _tested(rng, rows):
    """The rows that compare in some way with an aggregate of their key."""
    key = rng.choice(["branch", "kind"])
    call, test = rng.choice([("avg(at)", "at > bound"), ("max(at)", "at = bound"), ("count(*)", "bound > 1"),
                             ("avg(at)", "at > bound + 10 OR at < bound - 10")])
    return rng.choice([
        f"SELECT id FROM (SELECT id, at, {call} OVER (PARTITION BY {key}) AS bound FROM {rows}) w WHERE {test}",
        f"""WITH r AS (SELECT * FROM {rows}) SELECT id
            FROM r JOIN (SELECT {key}, {call} AS bound FROM r GROUP BY {key}) g USING ({key}) WHERE {test}"""])


def random_view(rng):
    if rng.random() < 0.08:
        keys = rng.choice(["b.region", "b.name, e.kind", "b.id, b.name", "b.region, e.kind"])
        calls = ", ".join(f"{call} AS a{i}" for i, call in enumerate(rng.sample(AGGREGATES[:5], 2)))
        return View(f"SELECT {keys}, {calls} FROM entry e {rng.choice(['', 'LEFT'])} JOIN branch b ON b.id = e.branch "
                    f"GROUP BY {keys}", reads_branch=True)
    rows = f"({_source(rng)}) s" + (f" WHERE {rng.choice(FILTERS)}" if rng.random() < 0.3 else "")
    shape = rng.choice([lambda *_: f"SELECT * FROM {rows}", _grouped, _windowed, _first_rows, _tested])
    return View(shape(rng, rows))
