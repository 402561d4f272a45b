"""The tables and the views that the cases share."""

AGGREGATE = "SELECT grp, count(*) AS n, sum(val) AS total FROM fact GROUP BY grp"
JOIN_AGGREGATE = """SELECT region, count(*) AS n, sum(val) AS total
    FROM fact JOIN dim ON dim.id = fact.grp GROUP BY region"""
JOIN = "SELECT fact.id, grp, val, label FROM fact JOIN dim ON dim.id = fact.grp"
MIN_MAX = "SELECT grp, min(val) AS low, max(val) AS high FROM fact GROUP BY grp"

ROWS_PER_GROUP = 100


def tables(rows: int, seed: int) -> str:
    """No view reads fact.unread, and only the primary keys have indexes."""
    groups = rows // ROWS_PER_GROUP
    return f"""
        CREATE TABLE dim (id int PRIMARY KEY, region int NOT NULL, label text NOT NULL);
        INSERT INTO dim SELECT i, i % 100, 'label ' || i FROM generate_series(0, {groups} - 1) i;
        CREATE TABLE fact (id int, grp int NOT NULL, val int NOT NULL, unread int NOT NULL DEFAULT 0)
            WITH (fillfactor = 90);
        INSERT INTO fact SELECT i, i % {groups}, hashint4extended(i, {seed}) & 1048575
            FROM generate_series(0, {rows} - 1) i;
        ALTER TABLE fact ADD PRIMARY KEY (id);"""
