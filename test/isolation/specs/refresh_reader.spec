# A snapshot sees the same rows of a view before and after a refresh.

setup
{
  CREATE TABLE t (x int);
  INSERT INTO t VALUES (1);
  CREATE INCREMENTAL VIEW v AS SELECT sum(x) FROM t;
  CREATE UNIQUE INDEX ON v (sum);
}
teardown { DROP TABLE t CASCADE; }

session reader
step snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT sum(x) FROM t; }
step read { TABLE v; }
step add_100 { INSERT INTO t VALUES (100); }
step commit { COMMIT; }

session other
step add_10 { INSERT INTO t VALUES (10); }
step refresh { REFRESH INCREMENTAL VIEW v; }
step refresh_concurrently { REFRESH INCREMENTAL VIEW CONCURRENTLY v; }

permutation snapshot add_10 refresh read commit read
permutation snapshot read add_10 refresh_concurrently read commit read

# A writer with such a snapshot adds to the refreshed rows.
permutation snapshot add_10 refresh add_100 read commit read
