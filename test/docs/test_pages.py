"""Every page's examples run and print what the page shows, and its links lead somewhere."""

import re
from pathlib import Path

import pytest

from docs.pages import FENCED, ROOT, all_pages, blocks, run_page

# Needs three servers. test/scaleout runs each of its blocks.
SCALE_OUT = "docs/scale-out.md"


def pages_without_a_test_of_their_own():
    tests = "".join(path.read_text() for path in Path(__file__).parent.glob("test_*.py"))
    taken = {SCALE_OUT, *re.findall(r'run_page\(\s*\w+,\s*"([^"]+)"', tests)}
    return [page for page in all_pages() if blocks(page, "sql") and page not in taken]


def prose(path):
    return FENCED.sub("", path.read_text())


def anchors(path):
    """The anchors that GitHub gives to the page's headings."""
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", prose(path), re.MULTILINE)}


@pytest.mark.parametrize("page", pages_without_a_test_of_their_own())
def test_examples(new_database, page):
    creates_extension = re.search("CREATE EXTENSION (IF NOT EXISTS )?ivm", "".join(blocks(page, "sql")))
    run_page(new_database("template0" if creates_extension else "template1"), page)


@pytest.mark.parametrize("page", all_pages())
def test_no_sql_block_is_hidden_from_the_runner(page):
    """The runner sees only a fence that starts its line and is marked `sql`."""
    fences = re.findall(r"^[ >]*(?:```|~~~) *\w*sql\b", (ROOT / page).read_text(), re.MULTILINE | re.IGNORECASE)
    assert len(fences) == len(blocks(page, "sql"))


@pytest.mark.parametrize("page", all_pages())
def test_links(page):
    path = ROOT / page
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(path))):
        name, _, anchor = link.partition("#")
        target = path.parent / name if name else path
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []
