"""Counts work in rows, which does not depend on how fast or how busy the machine is."""


def rows_touched(session):
    """The rows and index entries that have been read and written so far, outside the system catalogs."""
    session.execute("SELECT pg_stat_force_next_flush()")
    return session.value("""SELECT sum(pg_stat_get_tuples_returned(oid) + pg_stat_get_tuples_inserted(oid) +
                                       pg_stat_get_tuples_updated(oid) + pg_stat_get_tuples_deleted(oid))::bigint
                            FROM pg_class WHERE oid >= 16384""")
