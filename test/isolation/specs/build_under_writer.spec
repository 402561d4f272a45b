# Building a view loses no row of a running writer, and counts none twice.

setup
{
  CREATE TABLE t (x int);
  INSERT INTO t VALUES (1);
  CREATE INCREMENTAL VIEW existing AS SELECT sum(x) FROM t;
  CREATE UNIQUE INDEX ON existing (sum);
}
teardown { DROP TABLE t CASCADE; }

session writer
setup { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM t; }
step write { INSERT INTO t VALUES (10); }
step writer_commit { COMMIT; }

session builder
setup { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM t; }
step create { CREATE INCREMENTAL VIEW created AS SELECT sum(x) FROM t; }
step refresh { REFRESH INCREMENTAL VIEW existing; }
step refresh_concurrently { REFRESH INCREMENTAL VIEW CONCURRENTLY existing; }
step builder_commit { COMMIT; }
step read_created { TABLE created; }
step read_existing { TABLE existing; }

# The builder waits, and then reads rows that its snapshot does not have.
permutation write create writer_commit builder_commit read_created
permutation write refresh writer_commit builder_commit read_existing

# A concurrent refresh does not wait. The writer's commit does, and then adds to the refreshed rows.
permutation write refresh_concurrently writer_commit builder_commit read_existing

# The writer waits, and then maintains a view that its snapshot does not have.
permutation create write builder_commit writer_commit read_created
permutation refresh write builder_commit writer_commit read_existing
