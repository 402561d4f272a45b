"""The pages run on the server and in the databases that the tests of operations use."""

from operations.conftest import cluster, db, new_database, other, shop  # noqa: F401
