import pytest

pytest.register_assert_rewrite("operations.database", "deferred.database")
from deferred.database import fresh_database, server  # noqa: E402
from operations.database import SHOP  # noqa: E402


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
