"""The source archive and the Debian package install outside the checkout, and run a view. They use the last commit.

They share one build, which compiles each file by itself, as a plain `make` does.
"""

import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.cluster import Cluster

ROOT = Path(__file__).parents[2]
META = json.loads((ROOT / "META.json").read_text())
SCRIPT = """CREATE EXTENSION ivm; CREATE TABLE t (x int);
            CREATE INCREMENTAL VIEW v AS SELECT sum(x) FROM t;
            INSERT INTO t VALUES (40), (2);
            TABLE v;"""

pytestmark = pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a git checkout")


def run(*command, cwd=ROOT):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("MAKE", "IVM_"))}
    environment.update(CXXFLAGS="-O0", UNIFIED="")
    return subprocess.run(command, cwd=cwd, env=environment, check=True, text=True, stdout=subprocess.PIPE).stdout


def assert_runs_a_view(stage):
    run("scripts/stage", "--no-install", stage)
    with Cluster(bindir=(stage / "bin").resolve()) as cluster:
        assert cluster.run("ivm-run", cluster.bindir / "psql", "-XAtq", input=SCRIPT).stdout == "42\n"


@pytest.fixture
def stage():
    # The server's user cannot enter pytest's own directories.
    with tempfile.TemporaryDirectory(prefix="ivm-stage-") as directory:
        os.chmod(directory, 0o755)
        yield Path(directory)


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    directory, name = tmp_path_factory.mktemp("dist"), f"ivm-{META['version']}"
    run("make", "dist")
    run("unzip", "-q", ROOT / "build" / f"{name}.zip", cwd=directory)
    return directory / name


def test_source_archive(unpacked, stage):
    version = re.search(r"default_version = '(.*)'", (unpacked / "ivm.control").read_text())[1]
    provided = json.loads((unpacked / "META.json").read_text())["provides"]["ivm"]
    assert provided["version"] == META["version"] and META["version"].startswith(version + ".")
    assert (unpacked / provided["file"]).exists()
    run("make", f"-j{os.cpu_count()}", cwd=unpacked)
    run("make", "install", f"DESTDIR={stage}/image", cwd=unpacked)
    assert_runs_a_view(stage)


def test_debian_package(unpacked, stage):
    bindir = run(os.environ.get("PG_CONFIG", "pg_config"), "--bindir")
    if not bindir.startswith("/usr/lib/postgresql/"):
        pytest.skip("not applicable: the server is not from a Debian package")
    run("make", "deb", cwd=unpacked)
    [package] = unpacked.glob("build/*.deb")
    assert re.match(r"postgresql-\d+, .*libstdc\+\+6", run("dpkg-deb", "--field", package, "Depends"))
    run("dpkg-deb", "--extract", package, stage / "image")
    assert_runs_a_view(stage)
