"""What a DBA does to a database that has incremental views."""

import pytest

pytest.register_assert_rewrite("operations.database")
