"""Collations that only a server with ICU has."""

import pytest


def define_folded(db):
    if not db.execute("SELECT FROM pg_collation WHERE collprovider = 'i' AND collname = 'und-x-icu'"):
        pytest.skip("not applicable: this server was built without ICU")
    db.execute("CREATE COLLATION folded (provider = icu, locale = 'und-u-ks-level2', deterministic = false)")


def test_a_collate_clause_wins_over_a_columns_collation_until_it_leaves_its_subquery(db):
    define_folded(db)
    db.execute("CREATE TABLE word (id int, plain text, folded text COLLATE folded)")
    db.create("implicit", """
        SELECT id, own IS DISTINCT FROM folded AS differ, own = folded AS same, c <= folded COLLATE folded AS within,
               length(c || folded)
        FROM (SELECT id, plain COLLATE "default" AS own, plain COLLATE "C" AS c, folded FROM word) w""")
    db.create("explicit", """
        SELECT id, max(plain COLLATE "C") >= max(folded) AS by_c,
               max(plain COLLATE "default") IS DISTINCT FROM max(folded) AS differ
        FROM word GROUP BY id""")
    db.execute("INSERT INTO word VALUES (1, 'Bob', 'bob'), (2, 'bob', 'Bob')")
    assert db.execute("SELECT * FROM implicit JOIN explicit USING (id) ORDER BY id") == [
        (1, False, True, True, 6, False, True), (2, False, True, True, 6, True, True)]


def test_a_filter_for_a_text_finds_its_other_spellings(db):
    define_folded(db)
    db.execute("CREATE TABLE word (folded text COLLATE folded)")
    db.create("v", "SELECT folded FROM word WHERE folded = 'bob'")
    db.execute("INSERT INTO word VALUES ('BOB'), ('Ann')")
    assert db.execute("TABLE v") == [("BOB",)]


def test_pattern_operators_compare_rows_by_their_bytes(db):
    define_folded(db)
    db.execute("CREATE TABLE word (folded text COLLATE folded, place text)")
    db.create("pairs", "SELECT a.folded FROM word a JOIN word b ON (a.folded, a.place) ~<~ (b.folded, b.place)")
    db.execute("INSERT INTO word VALUES ('a', '1'), ('A', '2')")
    assert db.execute("TABLE pairs") == [("A",)]
