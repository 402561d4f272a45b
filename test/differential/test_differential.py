"""Quick seeded runs against the extension. For a long one: python3 -m differential --views 20000 --keep-going."""

import pytest

from differential.campaign import Campaign, Options
from differential.case import ENGINES
from differential.maintenance import BACKING_TABLES, LOG
from differential.scope import Level
from support.cluster import Cluster

# These run on the newest server version too.
MODES = [
    Options(seed=2, level=Level.FULL, views=200),
    Options(seed=101, level=Level.RECURSIVE, views=50, themes=1),
    Options(seed=3, level=Level.RECURSIVE, views=150),
    Options(seed=23, level=Level.RECURSIVE, views=25, large=1),
    Options(seed=4, level=Level.CORE, views=100, concurrent=True),
    Options(seed=6, level=Level.CORE, views=50, concurrent=True, hot=1),
    Options(seed=5, level=Level.RECURSIVE, views=100, concurrent=True),
    Options(seed=102, level=Level.RECURSIVE, views=12, concurrent=True, themes=1),
    Options(seed=21, level=Level.CORE, views=12, concurrent=True, large=1),
]
VARIANTS = [
    Options(seed=1, level=Level.CORE, views=200),
    Options(seed=7, level=Level.RECURSIVE, views=100, engine=ENGINES["deferred"]),
    Options(seed=8, level=Level.RECURSIVE, views=50, concurrent=True, engine=ENGINES["deferred"]),
]
# Each fast path on its own off, or on for changes of any size.
VARIANTS += [Options(seed=seed, views=125, settings={f"ivm.{name}": value}) for seed, (name, value) in enumerate([
    ("direct_evaluation", "off"), ("inline_capture", "off"), ("recursion_ranks", "off"), ("batch_rows", "0"),
    ("rebuild_threshold", "1e-9"), ("leaf_lookups", "off")], 10)]
VARIANTS += [Options(seed=20, views=125, settings={"ivm.batch_rows": "0", "ivm.keyed_joins": "off"})]
VARIANTS += [Options(seed=25, views=125, settings={"ivm.partial_fan_out": "0"})]
VARIANTS += [Options(seed=24, views=125, settings={"ivm.disabled_rules": "all"})]


def name_of(run):
    return "-".join([run.level.name.lower(), *["concurrent"] * run.concurrent, *["large"] * bool(run.large),
                     *["themes"] * bool(run.themes), *["hot"] * bool(run.hot),
                     *["deferred"] * bool(run.engine.catch_up), *run.settings])


def assert_clean(options):
    campaign = Campaign(options).run()
    if campaign.findings:
        # The script is long, and a log may keep only its end.
        pytest.fail(f"{campaign.findings[0].text}\n{campaign.summary()}", pytrace=False)
    assert campaign.totals["changed"] > options.views / 3, "too few views changed for the run to mean much"


@pytest.mark.parametrize("options", MODES, ids=name_of)
def test_views_equal_their_queries(options):
    assert_clean(options)


@pytest.mark.parametrize("options", VARIANTS, ids=name_of)
def test_so_they_do_when_maintained_in_other_ways(options):
    assert_clean(options)


def test_maintenance_commands_find_the_backing_tables_and_the_log():
    with Cluster() as cluster, cluster.session() as session:
        session.execute("""CREATE EXTENSION ivm; CREATE TABLE t (x int);
                           CREATE MATERIALIZED VIEW v USING incremental AS SELECT sum(x) FROM t""")
        counts = [session.value(f"SELECT count(*) FROM pg_class WHERE {each}") for each in (BACKING_TABLES, LOG)]
    assert counts == [1, 2]
