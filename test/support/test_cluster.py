"""The life cycle of a private server."""

import subprocess
from datetime import datetime, timedelta

import pytest

from support.clock import Clock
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


def test_the_clock_moves_both_ways_and_keeps_running():
    def assert_just_after(moment):
        first, second = (session.value("SELECT now()") for _ in range(2))
        assert datetime.fromisoformat(moment) < first < second <= clock.now()
        assert clock.now() - datetime.fromisoformat(moment) < timedelta(minutes=10)

    clock = Clock("2024-03-09 12:00")
    with Cluster(clock=clock) as cluster, cluster.session() as session:
        assert_just_after("2024-03-09 12:00+00:00")
        clock.step(weeks=1)
        assert_just_after("2024-03-16 12:00+00:00")
        clock.step(hours=-1)
        assert_just_after("2024-03-16 11:00+00:00")
        clock.set("2040-01-01 00:00-05:00")
        assert_just_after("2040-01-01 05:00+00:00")


# Prints the time as a handler of SIGALRM reads it, and fails if reading it there allocates memory.
TIMER_PROGRAM = """
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>
#include <unistd.h>
static volatile sig_atomic_t handling;
static struct timeval before, seen;
void *__libc_malloc(size_t);
void *malloc(size_t size) { if (handling) _exit(1); return __libc_malloc(size); }
static void handle(int number) { handling = 1; gettimeofday(&seen, NULL); handling = 0; }
int main(void) { gettimeofday(&before, NULL); signal(SIGALRM, handle); raise(SIGALRM); printf("%ld", seen.tv_sec); }
"""


def test_a_timer_handler_reads_the_clock_without_allocating(tmp_path):
    subprocess.run(["cc", "-xc", "-", "-o", tmp_path / "timer"], input=TIMER_PROGRAM, text=True, check=True)
    clock = Clock("2024-03-09 12:00")
    seen = int(subprocess.run([tmp_path / "timer"], env=clock.environment(), capture_output=True, check=True).stdout)
    assert clock.now().timestamp() - 600 < seen <= clock.now().timestamp()
