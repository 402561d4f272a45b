"""What the docs say about the source is still true of it: its files, its names, its folders and its hooks."""

import re

import pytest

from docs.pages import ROOT, all_pages, blocks, run_page
from docs.test_pages import prose

FOLDERS = re.search(r"layers=\(([^)]*)\)", (ROOT / "scripts/lib/layers.sh").read_text())[1].split()
TOP_FOLDERS = ["src", "test", "sql", "expected", "scripts", "mk", "bench", ".ci"]
MANUAL = [page for page in all_pages() if re.search("CONTRIBUTING|architecture|formats|internals/", page)]
SOURCE = "".join(path.read_text() for path in sorted(ROOT.glob("src/*/*.?pp")))
# Names of the server's that the manual mentions, and the source does not.
SERVER_NAMES = {"ExecProcNode", "PG_CONFIG", "bool_and", "float8_var_samp", "max_locks_per_transaction",
                "max_prepared_transactions", "pg_attribute", "pg_dump", "pg_locks", "pg_read_all_data", "pg_regress",
                "pg_seclabel", "standard_", "string_agg", "to_tsvector"}


def code_spans(page):
    return re.findall(r"`([^`\n]+)`", prose(ROOT / page))


def is_path(span):
    if not re.fullmatch(r"[\w.-]+/[\w./-]*", span):
        return False
    return span.endswith((".hpp", ".cpp")) or span.split("/")[0] in FOLDERS + TOP_FOLDERS


@pytest.mark.parametrize("page", all_pages())
def test_cited_paths_exist(page):
    """A path is relative to the repository or to src/."""
    paths = filter(is_path, code_spans(page))
    assert [path for path in paths if not (ROOT / path).exists() and not (ROOT / "src" / path).exists()] == []


@pytest.mark.parametrize("page", MANUAL)
def test_cited_names_exist(page):
    """Checks the spans that look like C++ names: `pg::call`, `has_inverse`, `kIntent`, `LockSet`."""
    names = [span for span in code_spans(page) if re.fullmatch(r"[\w:]+", span) and re.search("::|_|[a-z][A-Z]", span)]
    words = set(re.findall(r"\w+", SOURCE)) | SERVER_NAMES
    assert [name for name in names if not words.issuperset(name.split("::"))] == []


def test_the_table_of_folders_is_in_include_order():
    assert re.findall(r"^\| `(\w+)/` \|", (ROOT / "docs/architecture.md").read_text(), re.MULTILINE) == FOLDERS


def test_every_hook_is_listed_for_the_next_port():
    hooks = set(re.findall(r"std::exchange\((\w+_hook),", SOURCE))
    assert "planner_hook" in hooks
    assert hooks - set(code_spans("docs/internals/server-internals.md")) == set()


def test_walkthrough(db):
    run_page(db, "docs/internals/walkthrough.md")


@pytest.mark.parametrize("write, waits_for", [
    ("UPDATE shop SET region = 'east' WHERE id = 1", "advisory"),
    ("INSERT INTO sale VALUES (5, 2, 1)", "transactionid"),
    ("INSERT INTO shop VALUES (4, 'east'); INSERT INTO sale VALUES (5, 4, 1)", None)])
def test_who_waits_in_the_walkthrough(db, write, waits_for):
    examples = blocks("docs/internals/walkthrough.md", "sql")
    db.execute(examples[0])
    db.execute(next(sql for sql in examples if sql.startswith("BEGIN")) + "PREPARE TRANSACTION 'example'")
    writer = db.session()
    try:
        if waits_for:
            commit = db.start_blocked(writer, write)
            assert db.value("SELECT locktype FROM pg_locks WHERE pid = %s AND NOT granted", [writer.pid]) == waits_for
        else:
            writer.execute(write)
    finally:
        db.execute("COMMIT PREPARED 'example'")
    if waits_for:
        commit.result()
    db.check()
