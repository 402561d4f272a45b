"""Gives sqlsmith's queries to a private server as view definitions, and writes to the tables of those it accepts.

A finding is a crash, an internal error, an error in generated SQL, or a view that differs from a query whose result
is determined.
"""

import argparse
import re
import subprocess
import sys
import time
from collections import Counter

import psycopg2

from support.cluster import Cluster

TABLES = """
CREATE TABLE item (id int PRIMARY KEY, kind int, name text, price numeric, seen timestamptz, tags text[], flag bool);
CREATE TABLE kind (id int, label varchar(9), weight float8, details jsonb, span int4range, total bigint);
CREATE TABLE event (item int, day date, size smallint, place point) PARTITION BY HASH (item);
CREATE TABLE even PARTITION OF event FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE odd PARTITION OF event FOR VALUES WITH (MODULUS 2, REMAINDER 1);
CREATE VIEW priced AS SELECT kind, count(*)::int AS items, max(price) AS top FROM item GROUP BY kind;
"""
ROWS = """
INSERT INTO item SELECT g, nullif(g % 3, 0), 'n' || g % 2, g * 1.5, to_timestamp(g), ARRAY['t' || g], g % 2 = 0
FROM generate_series({0}, {1}) g;
INSERT INTO kind SELECT g % 3, nullif('k' || g, 'k2'), g / 4.0, to_jsonb(g), int4range(g, 9), g
FROM generate_series({0}, {1}) g;
INSERT INTO event SELECT g, date '2000-01-01' + g, g % 2, point(g, 1) FROM generate_series({0}, {1}) g;
"""
WRITES = [ROWS.format(4, 4), "UPDATE item SET kind = 2, name = NULL WHERE id = 1",
          "DELETE FROM item WHERE id = 2; DELETE FROM kind WHERE id = 1; UPDATE event SET item = item + 1"]
# sqlsmith draws on every function, and one that is not immutable gets the whole query refused. It leaves out those
# with this prefix.
HIDE_FUNCTIONS = """
UPDATE pg_proc SET proname = 'ri_fkey_' || oid
WHERE provolatile <> 'i' AND proname NOT IN ('version', 'format')
"""
# The internal errors, and the faults that only generated SQL can have once the query itself has run.
SUSPECT_CLASSES = "XX", "42"


def queries(cluster, seed, count):
    text = subprocess.run(["sqlsmith", "--dry-run", "--exclude-catalog", f"--seed={seed}", f"--max-queries={count}",
                           f"--target={cluster.dsn('source')}"], check=True, capture_output=True, text=True).stdout
    for number, query in enumerate(text.split(";\n")):
        query = re.sub(r"tablesample \w+ \([\d.]+\)", "", query)
        if number % 2:
            query = re.sub(r"\(select (\w+) from (\S+) limit 1 offset \d+\)", r"(select \1 from \2 limit 0)", query)
            query = re.sub(r"limit [1-9]\d*", "", query)
        if re.match(r"\s*(select|WITH)", query):
            yield query


def try_query(session, query):
    """Returns the outcome, and for a finding what went wrong."""
    session.execute("DROP MATERIALIZED VIEW IF EXISTS v; TRUNCATE item, kind, event;" + ROWS.format(1, 3))
    try:
        session.execute(f"CREATE MATERIALIZED VIEW v AS {query}; DROP MATERIALIZED VIEW v")
    except psycopg2.Error as error:
        return ("invalid", None) if error.pgcode else ("finding", error)
    try:
        session.execute(f"CREATE MATERIALIZED VIEW v USING incremental AS {query}")
        for write in WRITES:
            session.execute(write)
            if not re.search(r"limit [1-9]| over ", query) and session.execute("SELECT ivm.verify('v')"):
                return "finding", f"wrong rows after {write}"
    except psycopg2.Error as error:
        if not error.pgcode or error.pgcode.startswith(SUSPECT_CLASSES):
            return "finding", error
        return "refused" if error.pgcode == "0A000" else f"failed with {error.pgcode}", None
    return "maintained", None


def connect(cluster):
    cluster.wait_until_ready()
    session = cluster.session(user="owner")
    session.execute("SET statement_timeout = '3s'; SET ivm.rebuild_threshold = 0; SET jit = off")
    return session


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=180)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    outcomes = Counter()
    with Cluster() as cluster:
        with cluster.session() as admin:
            admin.execute("CREATE DATABASE source")
            admin.execute("CREATE EXTENSION ivm; CREATE ROLE owner LOGIN; GRANT CREATE ON SCHEMA public TO owner")
        with cluster.session("source") as source:
            source.execute(TABLES + HIDE_FUNCTIONS)
        session = connect(cluster)
        session.execute(TABLES)
        deadline = time.monotonic() + options.seconds
        while time.monotonic() < deadline:
            for query in queries(cluster, options.seed, 200):
                outcome, problem = try_query(session, query)
                outcomes[outcome] += 1
                if problem:
                    print(f"-- Seed {options.seed}: {problem}\n{query};\n", flush=True)
                    session.close()
                    session = connect(cluster)
                if time.monotonic() > deadline:
                    break
            options.seed += 1
    print(", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common()))
    return 1 if outcomes["finding"] or not outcomes["maintained"] else 0


if __name__ == "__main__":
    sys.exit(main())
