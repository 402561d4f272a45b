"""Quick seeded runs against the extension. For a long one: python3 -m differential --views 20000 --keep-going."""

import pytest

from differential.campaign import Campaign, Options
from differential.case import ENGINES
from differential.scope import Level

RUNS = [
    Options(seed=1, level=Level.CORE, views=300),
    Options(seed=2, level=Level.FULL, views=400),
    Options(seed=3, level=Level.RECURSIVE, views=200),
    Options(seed=4, level=Level.CORE, views=100, concurrent=True),
    Options(seed=5, level=Level.FULL, views=100, concurrent=True),
    Options(seed=6, level=Level.RECURSIVE, views=50, concurrent=True),
    Options(seed=7, level=Level.RECURSIVE, views=100, engine=ENGINES["deferred"]),
    Options(seed=8, level=Level.RECURSIVE, views=50, concurrent=True, engine=ENGINES["deferred"]),
]
# Each fast path on its own off, or on for changes of any size.
RUNS += [Options(seed=seed, views=150, settings={f"ivm.{name}": value}) for seed, (name, value) in enumerate([
    ("direct_evaluation", "off"), ("inline_capture", "off"), ("recursion_ranks", "off"), ("batch_rows", "0"),
    ("rebuild_threshold", "1e-9"), ("leaf_lookups", "off")], 10)]
RUNS += [Options(seed=20, views=150, settings={"ivm.batch_rows": "0", "ivm.keyed_joins": "off"})]


def name_of(run):
    return "-".join([run.level.name.lower(), *["concurrent"] * run.concurrent,
                     *["deferred"] * bool(run.engine.catch_up), *run.settings])


@pytest.mark.parametrize("options", RUNS, ids=name_of)
def test_views_equal_their_queries(options):
    campaign = Campaign(options).run()
    if campaign.findings:
        pytest.fail(campaign.findings[0].text, pytrace=False)
    assert campaign.totals["changed"] > options.views / 3, "too few views changed for the run to mean much"
