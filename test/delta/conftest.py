import pytest

from support.cluster import Cluster


@pytest.fixture(scope="package")
def cluster():
    with Cluster({"autovacuum": "off"}) as running:
        with running.session() as session:
            session.execute("CREATE EXTENSION ivm")
        yield running


@pytest.fixture
def session(cluster):
    """A session whose schema `public` is emptied afterwards."""
    with cluster.session() as own:
        yield own
    with cluster.session() as cleaner:
        cleaner.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
