"""Views of the table hit, and a comparison that gives a view and its query the same now()."""

LAST_DAY = "SELECT page, count(*), min(at) FROM hit WHERE at BETWEEN now() - interval '1 day' AND now() GROUP BY page"
LAST_WEEK = "SELECT page, count(*) FROM hit WHERE day BETWEEN current_date - 7 AND current_date GROUP BY page"
QUERIES = {
    "last_day": LAST_DAY,
    "last_week": LAST_WEEK,
    "wall_clock": "SELECT id FROM hit WHERE local > now() - interval '3 hours' AND local <= localtimestamp",
    "calendar": """SELECT d::date, count(id) FROM generate_series(current_date - 3, current_date, '1 day') d
                   LEFT JOIN hit ON day = d::date AND at <= now() GROUP BY d""",
    "stamped": "SELECT page, now() AS as_of, count(*) FROM hit WHERE at <= now() GROUP BY page",
    "aged": "SELECT id, day, at, current_date - day AS days, now() - at AS age FROM hit WHERE id < 4",
    "busiest": "SELECT * FROM last_day ORDER BY min DESC LIMIT 2",
}


def differences(session, view):
    query = session.value("SELECT rtrim(pg_get_viewdef(%s::regclass), ';')", [view])
    return session.execute(f"""WITH found AS MATERIALIZED (TABLE {view}), wanted AS MATERIALIZED ({query})
        (TABLE found EXCEPT ALL TABLE wanted) UNION ALL (TABLE wanted EXCEPT ALL TABLE found)""")


def create_all(db):
    for name, query in QUERIES.items():
        db.create(name, query)


def check_all(session):
    for name in QUERIES:
        assert differences(session, name) == [], name
