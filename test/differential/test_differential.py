"""Quick seeded runs against the extension. For a long one: python3 -m differential --views 20000 --keep-going."""

import pytest

from differential.campaign import Campaign, Options
from differential.scope import Level

RUNS = [
    Options(seed=1, level=Level.CORE, views=300),
    Options(seed=2, level=Level.FULL, views=400),
    Options(seed=3, level=Level.RECURSIVE, views=200),
    Options(seed=4, level=Level.CORE, views=100, concurrent=True),
    Options(seed=5, level=Level.FULL, views=100, concurrent=True),
    Options(seed=6, level=Level.RECURSIVE, views=50, concurrent=True),
]


@pytest.mark.parametrize("options", RUNS, ids=lambda run: run.level.name.lower() + "-concurrent" * run.concurrent)
def test_views_equal_their_queries(options):
    campaign = Campaign(options).run()
    if campaign.findings:
        pytest.fail(campaign.findings[0].text, pytrace=False)
    assert campaign.totals["changed"] > options.views / 3, "too few views changed for the run to mean much"
