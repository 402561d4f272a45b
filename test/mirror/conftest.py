import pytest

pytest.register_assert_rewrite("operations.database", "deferred.database", "mirror.tables")
from deferred.conftest import cluster, db  # noqa: E402, F401


@pytest.fixture(params=["incremental", "incremental_deferred"])
def method(request):
    return request.param
