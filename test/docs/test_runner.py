"""The runner of examples notices a page that is wrong."""

import pytest

from docs.pages import matches, run_page

ONE = " a\n---\n 1\n(1 row)\n"


@pytest.fixture
def page(tmp_path, monkeypatch):
    monkeypatch.delenv("ACCEPT", raising=False)
    return tmp_path / "page.md"


def example(sql, output):
    return f"```sql\n{sql}\n```\n\n```text\n{output}```\n"


@pytest.mark.parametrize("shown, real, expected", [
    ("a  b\n", "a b\n", False),
    ("a\n", "a\nb\n", False),
    ("a ... d\n", "a b c d\n", True),
    ("a ... d\n", "a b\nc d\n", False),
    ("a\n...\nd\n", "a\nb\nc\nd\n", True),
    ("a\n...\nd\n", "a\nb\n", False),
    ("-----\n 1.5 ms | 2\n", "-------\n 12.25 ms | 2\n", True),
    (" 00:00:00.0012 | 2\n", " 00:00:00.000345 | 3\n", False),
])
def test_wildcards(shown, real, expected):
    assert matches(shown, real) == expected


def test_wrong_output_fails(db, page):
    page.write_text(example("SELECT 2 AS a;", ONE))
    with pytest.raises(AssertionError, match="page.md:1: the output differs"):
        run_page(db, page)


def test_accepting_rewrites_the_output(db, page, monkeypatch):
    monkeypatch.setenv("ACCEPT", "1")
    page.write_text(example("SELECT 1 AS a;", "") + example("SELECT 1 AS a;", "(... row)\n"))
    run_page(db, page)
    assert page.read_text() == example("SELECT 1 AS a;", ONE) + example("SELECT 1 AS a;", ONE.replace("(1", "(..."))


def test_accepting_keeps_lines_left_out(db, page, monkeypatch):
    monkeypatch.setenv("ACCEPT", "1")
    sql = "SELECT generate_series(1, 6) \\g (format=unaligned tuples_only)"
    page.write_text(example(sql, "0\n2\n...\n5\n...\n"))
    run_page(db, page)
    assert page.read_text() == example(sql, "1\n2\n...\n5\n...\n")


@pytest.mark.parametrize("text", ["```sql\nSELECT 1 / 0;\n```\n", example("SELECT 1 / 0;", ONE)],
                         ids=["no output shown", "other output shown"])
def test_a_new_error_is_never_accepted(db, page, monkeypatch, text):
    monkeypatch.setenv("ACCEPT", "1")
    page.write_text(text)
    with pytest.raises(AssertionError, match="the example fails"):
        run_page(db, page)
