import pytest

pytest.register_assert_rewrite("operations.database")
from operations.conftest import cluster, db, new_database  # noqa: E402, F401
