import os
import subprocess
from pathlib import Path

import pytest

pytest.register_assert_rewrite("operations.database", "deferred.database")
from deferred.database import fresh_database  # noqa: E402
from operations.database import SHOP  # noqa: E402
from support.cluster import Cluster  # noqa: E402

CHECKOUT = Path(__file__).parents[2]
SETTINGS = {
    "autovacuum": "off", "jit": "off",
    "pg_stat_statements.track": "all", "pg_stat_statements.track_planning": "on",
    "auto_explain.log_min_duration": 0, "auto_explain.log_analyze": "on", "auto_explain.log_verbose": "on",
    "auto_explain.log_nested_statements": "on",
    "pgaudit.log": "all", "pgaudit.log_relation": "on", "pgaudit.log_rows": "on",
}


@pytest.fixture(scope="package", params=["ivm's hooks first", "ivm's hooks last"])
def cluster(request):
    """Loads the test module, pg_stat_statements, auto_explain and, if the installation has it, pgaudit."""
    own = Cluster(SETTINGS)
    subprocess.run(["make", "-s", "neighbour", f"DIR={own.directory}"], cwd=CHECKOUT, check=True,
                   env={name: value for name, value in os.environ.items() if not name.startswith("MAKE")})
    libraries = ["pg_stat_statements", "auto_explain", str(own.directory / "ivm_neighbour.so")]
    if Path(own.run("pg_config", "--pkglibdir").stdout.strip(), "pgaudit.so").exists():
        libraries.append("pgaudit")
    # The hooks of the library that loads last run first.
    if request.param.endswith("last"):
        libraries.insert(0, "ivm")
    own.configure({"shared_preload_libraries": ",".join(libraries)})
    with own:
        own.run("psql", "-Xc", "CREATE EXTENSION ivm", database="template1")
        yield own


@pytest.fixture
def db(cluster):
    """Has the tables customer and sale."""
    logged = len(cluster.log())
    with fresh_database(cluster) as own:
        own.execute(SHOP)
        yield own
    assert "ivm_neighbour:" not in cluster.log()[logged:]
