from deferred.conftest import cluster, db  # noqa: F401
