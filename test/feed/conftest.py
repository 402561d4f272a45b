import pytest

from deferred.database import fresh_database, server
from operations.database import SHOP


@pytest.fixture(scope="package")
def cluster():
    with server() as own:
        yield own


@pytest.fixture
def db(cluster):
    """Has the tables customer and sale."""
    with fresh_database(cluster) as own:
        own.execute(SHOP)
        yield own
