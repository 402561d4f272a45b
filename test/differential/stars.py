"""Aggregates over facts and their dimensions, for partial aggregates and for updates that a join does not show.

No table has a key, and join keys repeat, dangle and are NULL. Sums of floats use only multiples of 1/4, which the
server adds exactly in any order.
"""

WORDS = ["'a'", "'A'", "'b'", "NULL"]
SMALL = ["0", "1", "1", "2", "2", "3", "NULL"]
AMOUNTS = ["1.0", "1.00", "2.5", "-3.125", "7", "NULL"]
TABLES = {
    "sale": {"shop int": SMALL, "item bigint": SMALL, "code text": WORDS, "qty int": SMALL + ["-4"],
             "big bigint": ["9000000000000000000", "-1", "NULL"], "amount numeric": AMOUNTS * 4 + ["'NaN'"],
             "weight float8": ["0.25", "-1.5", "0", "1024", "NULL"] * 3 + ["'Infinity'"],
             "ratio real": ["0.5", "-2", "NULL"], "took interval": ["'1 day'", "'24 hours'", "'1 mon'", "NULL"],
             "day date": ["'2025-01-01'", "'2025-01-20'", "'2025-02-01'", "NULL"]},
    "shop": {"id int": SMALL, "region int": SMALL, "name text": WORDS, "size int": SMALL, "rate numeric": AMOUNTS,
             "area float8": ["0.5", "3", "NULL"]},
    "item": {"id int": SMALL, "kind text": WORDS, "price int": SMALL},
    "region": {"id int": SMALL, "title text": WORDS},
}
SHOP_LINKS = ["s.id = f.shop"] * 5 + ["s.name = f.code", "s.name = lower(f.code)", "s.id = f.shop + 1",
                                      "s.id = f.shop AND s.size = f.qty", "s.rate = f.amount"]
FURTHER = ["s.size > 0", "f.qty > 0", "s.size <> f.qty", "s.name LIKE 'a%'"]
KEYS = {
    "f": ["f.qty", "f.code", "f.shop", "date_trunc('month', f.day)", "coalesce(f.qty, 9)", "f.qty > 1", "f.qty / 2"],
    "s": ["s.region", "s.name", "s.id", "s.size > 1", "upper(s.name)", "s.size + f.qty", "s.size / 2"],
    "i": ["i.kind", "i.price > 1"],
    "r": ["r.title"],
}
AGGREGATES = {
    "f": ["count(*)", "count(f.qty)", "sum(f.qty)", "sum(f.big)", "sum(f.amount)", "sum(f.weight)", "sum(f.ratio)",
          "avg(f.qty)", "avg(f.amount)", "avg(f.ratio)", "sum(f.took)", "min(f.qty)", "max(f.code)", "max(f.day)",
          "bool_and(f.qty > 0)", "bit_or(f.qty)", "bit_xor(f.qty)", "sum(coalesce(f.qty, 5))", "sum(f.qty * f.amount)",
          "count(*) FILTER (WHERE f.qty IS NULL)", "sum(f.weight) FILTER (WHERE f.qty > 1)", "var_pop(f.qty)",
          "count(DISTINCT f.code)", "max(coalesce(f.qty, 7))", "sum(f.qty * f.qty)"],
    "s": ["sum(s.size)", "sum(s.rate)", "sum(s.area)", "count(s.name)", "max(s.size)", "sum(s.size * f.qty)",
          "count(*) FILTER (WHERE s.size > 1)", "sum(f.amount) FILTER (WHERE s.size > 1)", "bool_or(s.size = 2)",
          "min(f.qty) FILTER (WHERE s.name = 'a')", "avg(f.weight) FILTER (WHERE s.size < f.qty)",
          "sum(10 / f.qty) FILTER (WHERE f.qty <> 0 AND s.size > 0)"],
    "i": ["sum(i.price * f.qty)", "min(i.kind)"],
    "r": ["count(r.title)"],
}
CONDITIONS = {
    "f": ["f.qty <> 2", "f.day IS NULL", "f.shop IN (SELECT id FROM region WHERE title = 'a')"],
    "s": ["s.size > 1", "s.id IS NULL", "s.size >= f.qty", "NOT EXISTS (SELECT FROM item WHERE id = s.size)"],
    "i": ["i.price < 3"],
    "r": ["r.title <> 'b'"],
}


def _row(rng, table):
    return "(" + ", ".join(rng.choice(values) for values in TABLES[table].values()) + ")"


def setup(rng):
    for table, columns in TABLES.items():
        yield f"CREATE TABLE {table} ({', '.join(columns)})"
        yield f"INSERT INTO {table} VALUES {', '.join(_row(rng, table) for _ in range(25 if table == 'sale' else 5))}"


def _joins(rng):
    """A FROM clause, and the aliases in it."""
    def join():
        return rng.choice(["JOIN", "JOIN", "JOIN", "LEFT JOIN", "LEFT JOIN", "RIGHT JOIN"])

    link = rng.choice(SHOP_LINKS) + (f" AND {rng.choice(FURTHER)}" if rng.random() < 0.2 else "")
    facts = rng.choice(["sale"] * 4 + ["(SELECT * FROM sale WHERE qty IS DISTINCT FROM 3)"])
    text, aliases = f"{facts} f {join()} shop s ON {link}", "fs"
    for alias, rest in rng.sample([("i", "item i ON i.id = f.item"), ("r", "region r ON r.id = s.region")], 2):
        if rng.random() < 0.4:
            text, aliases = f"{text} {join()} {rest}", aliases + alias
    return text, aliases


def query(rng):
    joins, aliases = _joins(rng)

    def some(choices, counts):
        return rng.sample([each for alias in aliases for each in choices[alias]], rng.choice(counts))

    keys, conditions = some(KEYS, [0, 1, 1, 2, 2]), some(CONDITIONS, [0, 0, 1])
    body = f"FROM {joins}" + "".join(f" WHERE {each}" for each in conditions)
    grouped = not keys or rng.random() < 0.8
    outputs = keys + (some(AGGREGATES, [1, 2, 4]) if grouped else [])
    select = ", ".join(f"{each} AS c{i}" for i, each in enumerate(outputs))
    if not grouped:
        return f"SELECT {rng.choice(['', 'DISTINCT '])}{select} {body}"
    grouping = ", ".join(keys)
    if keys and not conditions and rng.random() < 0.1:
        grouping = f"ROLLUP ({grouping})"
    return f"SELECT {select} {body}" + (f" GROUP BY {grouping}" if keys else "")


def write(rng):
    table = rng.choice(["sale", "shop", *TABLES])
    columns = [(column.split()[0], values) for column, values in TABLES[table].items()]
    rows = f"ctid IN (SELECT ctid FROM {table} ORDER BY random() LIMIT {rng.choice([1, 1, 2, 12])})"
    name, values = rng.choice(columns)
    return rng.choice([f"INSERT INTO {table} VALUES {_row(rng, table)}, {_row(rng, table)}",
                       f"DELETE FROM {table} WHERE {rows.replace('LIMIT 12', 'LIMIT 1')}",
                       *[f"UPDATE {table} SET {name} = {rng.choice(values)} WHERE {rows}"] * 3])
