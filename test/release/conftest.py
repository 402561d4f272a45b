"""Builds release 0.1 from the git history, fills a database with it, and restarts that server with today's library."""

import fcntl
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from deferred.database import Database, fresh_database
from release import stored
from support.cluster import Cluster, default_bindir

ROOT = Path(__file__).parents[2]
COMMIT = "9d0c3f0"


def git(*arguments):
    result = subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True)
    assert result.returncode == 0, f"this test needs commit {COMMIT} of the git history: {result.stderr.decode()}"
    return result.stdout


def stage_release(directory):
    """The sources and objects stay under build/, so only the first run compiles."""
    version = subprocess.check_output([default_bindir() / "pg_config", "--version"], text=True)
    source = ROOT / "build" / "release-0.1" / f"pg{version.split()[1].split('.')[0]}"
    source.parent.mkdir(parents=True, exist_ok=True)
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("MAKE", "IVM_"))}
    with open(source.with_suffix(".lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not source.exists():
            unpacked = tempfile.mkdtemp(dir=source.parent)
            subprocess.run(["tar", "-x", "-C", unpacked], input=git("archive", COMMIT), check=True)
            shutil.move(unpacked, source)
        subprocess.run(["make", "stage", f"DIR={directory}", "CXXFLAGS=-O0", "UNIFIED=1", "WERROR="],
                       cwd=source, env=environment, check=True)
    return (Path(directory) / "bin").resolve()


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    """The server, whose database "stored" is as 0.1 left it, with 0.1's dumps of it and what 0.1 read in it."""
    # The server's user cannot enter pytest's own directories.
    with tempfile.TemporaryDirectory(prefix="ivm-release-") as directory:
        os.chmod(directory, 0o755)
        with Cluster({"autovacuum": "off", "jit": "off"}, bindir=stage_release(directory)) as cluster:
            cluster.run("psql", "-Xc", "CREATE ROLE alice LOGIN")
            release = SimpleNamespace(cluster=cluster, dumps=tmp_path_factory.mktemp("dumps"))
            for name, fill in ("stored", stored.fill), ("faulty", stored.fill_with_faults):
                cluster.run("createdb", name)
                with Database(cluster, name) as db:
                    db.execute("CREATE EXTENSION ivm; GRANT CREATE ON SCHEMA public TO alice")
                    assert db.value("SELECT extversion FROM pg_extension WHERE extname = 'ivm'") == "0.1"
                    setattr(release, name, fill(db))
                    db.run("pg_dump", "-Fc", "--no-sync", "-f", release.dumps / name)
            cluster.stop()
            cluster.bindir = default_bindir()
            cluster.start()
            yield release


@pytest.fixture
def db(release):
    with fresh_database(release.cluster, "stored") as copy:
        yield copy


@pytest.fixture
def faulty(release):
    with fresh_database(release.cluster, "faulty") as copy:
        yield copy


@pytest.fixture
def empty(release):
    with fresh_database(release.cluster, "template0") as new:
        yield new
