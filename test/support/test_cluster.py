"""The life cycle of a private server."""

import pytest

from support.cluster import Cluster, ClusterError


def test_is_private_whatever_the_environment_says(monkeypatch):
    monkeypatch.setenv("PGOPTIONS", "-c work_mem=1MB")
    with Cluster({"work_mem": "7MB"}) as cluster, cluster.session() as session:
        assert session.value("SHOW listen_addresses") == ""
        assert session.value("SHOW work_mem") == "7MB"
        assert cluster.run("psql", "-XAtc", "SHOW work_mem").stdout == "7MB\n"
    assert not cluster.directory.exists()


def test_only_a_crash_leads_to_recovery():
    with Cluster() as cluster:
        cluster.run("psql", "-Xc", "CREATE TABLE t AS SELECT 42")
        cluster.restart()
        assert "automatic recovery" not in cluster.log()
        cluster.crash()
        cluster.start()
        assert "automatic recovery" in cluster.log()
        with Cluster(standby_of=cluster) as standby, standby.session() as session:
            assert session.execute("SELECT pg_is_in_recovery(), * FROM t") == [(True, 42)]


def test_a_failed_start_shows_the_log():
    with pytest.raises(ClusterError, match="no_such_setting"):
        Cluster({"no_such_setting": 1}).start()
