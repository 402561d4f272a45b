"""Deltas as Python sets of (sign, table, row), over tables so small that atoms often meet."""

import itertools

SCHEMA = "CREATE TABLE keyed (a int PRIMARY KEY, b int); CREATE TABLE loose (a int, b int)"
TABLES = ("keyed", "loose")
TUPLES = list(itertools.product(TABLES, itertools.product((1, 2, 10), (0, 1, None))))
OPPOSITE = {"+": "-", "-": "+"}


def random_delta(rng, most=5):
    return frozenset((rng.choice("+-"), *rng.choice(TUPLES)) for _ in range(rng.randint(0, most)))


def random_state(rng):
    return frozenset((table, row) for table, row in {
        (table, row[0] if table == "keyed" else row): (table, row) for table, row in rng.sample(TUPLES, 8)}.values())


def literal(value):
    return "NULL" if value is None else str(value)


def sql(delta):
    """An expression that builds the delta from typed rows."""
    atoms = [f"ivm.{'plus' if sign == '+' else 'minus'}(ROW({literal(a)}, {literal(b)})::{table})"
             for sign, table, (a, b) in sorted(delta, key=str)]
    return "(" + " & ".join(["'{}'::ivm.delta", *atoms]) + ")"


def evaluate(session, expression):
    return frozenset((sign, table, (a, b)) for sign, table, a, b in session.execute(" UNION ALL ".join(
        f"SELECT '{sign}', '{table}', * FROM ivm.{function}(NULL::{table}, {expression})"
        for table in TABLES for sign, function in (("+", "inserted"), ("-", "deleted")))))


def smash(a, b):
    return b | {(sign, table, row) for sign, table, row in a if (OPPOSITE[sign], table, row) not in b}


def invert(delta):
    return frozenset((OPPOSITE[sign], table, row) for sign, table, row in delta)


def has_unique_keys(tuples):
    keys = [row[0] for table, row in tuples if table == "keyed"]
    return len(keys) == len(set(keys))


def fragment(delta, wanted):
    return {(table, row) for sign, table, row in delta if sign == wanted}


def is_consistent(delta):
    return not delta & invert(delta) and has_unique_keys(fragment(delta, "+"))


def apply(state, delta):
    """The state afterwards, or None if the delta is failed or would break the primary key."""
    after = (state - fragment(delta, "-")) | fragment(delta, "+")
    return after if is_consistent(delta) and has_unique_keys(after) else None


def load(session, state):
    session.execute("DELETE FROM keyed; DELETE FROM loose;" + "".join(
        f"INSERT INTO {table} VALUES ({literal(a)}, {literal(b)});" for table, (a, b) in sorted(state, key=str)))


def read(session):
    rows = [(table, (a, b)) for table, a, b in session.execute(
        "SELECT 'keyed', * FROM keyed UNION ALL SELECT 'loose', * FROM loose")]
    assert len(rows) == len(set(rows))
    return frozenset(rows)
