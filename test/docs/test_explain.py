"""docs/explain.md prints what it shows, and ivm.explain reads well on the queries of TPC-H."""

import re

from docs.pages import ROOT, run_page

GENERATED = re.compile(r"\b[cdkw]\d+\b|OPERATOR\(|pg_catalog|(?i:stratum)")


def test_the_page(db):
    run_page(db, "docs/explain.md")


def test_tpch_is_explained_briefly_and_in_its_own_names(db):
    tables = (ROOT / "bench/tpch/tables.sql").read_text()
    queries = re.findall(r"^-- Q(\d+).*?\n(.*?);", (ROOT / "bench/tpch/queries.sql").read_text(), re.M | re.S)
    assert len(queries) == 22
    db.execute("".join(re.findall(r"^(?:CREATE (?:TABLE|INDEX|VIEW)|ALTER TABLE).*?;", tables, re.M | re.S)))
    # Q22 compares each balance with the average, which is a moving threshold.
    db.execute("CREATE INDEX ON customer (c_acctbal)")
    # Q2 finds a part's cheapest supplier, and Q17 its small orders. Without statistics, ivm cannot tell that a part has
    # few of either.
    db.execute("CREATE INDEX ON partsupp (ps_partkey, ps_supplycost); CREATE INDEX ON lineitem (l_partkey, l_quantity)")
    for number, query in queries:
        db.create(f"q{number}", query.replace(":fraction", "0.0001"))
        text = db.value(f"SELECT ivm.explain('q{number}')")
        assert not GENERATED.search(text), text
        assert "Missing indexes: none" in text and "no index on" not in text, text
        assert len(text) < 12_000, text
