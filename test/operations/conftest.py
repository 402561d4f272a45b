"""One server for all the tests that need no other, and a new database for each."""

import itertools
import os

import pytest

from operations.database import BY_REGION, SHOP, TRADE, Database
from support.cluster import Cluster

ROLES = "alice", "bob", "carol"
numbers = itertools.count()


@pytest.fixture(scope="session")
def cluster():
    # Autovacuum would disturb the counts of rows read.
    settings = {"autovacuum": "off", "jit": "off"}
    settings.update(setting.split("=", 1) for setting in os.environ.get("IVM_SETTINGS", "").split())
    with Cluster(settings) as own:
        own.run("psql", "-Xc", "CREATE EXTENSION ivm; GRANT CREATE ON SCHEMA public TO PUBLIC", database="template1")
        yield own


@pytest.fixture
def new_database(cluster):
    """Makes databases that have the extension, unless the template is template0. The roles are new too."""
    made = []

    def make(template="template1"):
        name = f"test{next(numbers)}"
        server.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        made.append(Database(cluster, name))
        return made[-1]

    with cluster.session() as server:
        for role in ROLES:
            server.execute(f"CREATE ROLE {role} LOGIN")
        logged = len(cluster.log())
        yield make
        for database in made:
            database.close()
            server.execute(f"DROP DATABASE {database.name} WITH (FORCE)")
        server.execute(f"DROP ROLE IF EXISTS {', '.join(ROLES)}")
    for sign in "leak", "was not closed", "still active", "you don't own a lock", "terminated by signal":
        assert sign not in cluster.log()[logged:]


@pytest.fixture
def db(new_database):
    return new_database()


@pytest.fixture
def shop(db):
    """Two tables, and the view v over both."""
    db.execute(SHOP)
    db.create("v", BY_REGION)
    return db


@pytest.fixture
def other(shop):
    """A second session, which has cached its plans."""
    session = shop.session()
    session.execute(TRADE)
    return session
