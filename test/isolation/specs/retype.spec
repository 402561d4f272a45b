# A change of type waits for the writers beneath the views that it redefines, and deadlocks with none of them.

setup
{
  CREATE TABLE a (id int, x int);
  CREATE TABLE b (id int, y int);
  CREATE TABLE c (id int, z int);
  INSERT INTO a VALUES (1, 1);
  INSERT INTO b VALUES (1, 10);
  INSERT INTO c VALUES (1, 100);
  CREATE INCREMENTAL VIEW low AS SELECT id, x, y FROM a JOIN b USING (id);
  CREATE INCREMENTAL VIEW high AS SELECT max(x) AS x, sum(y + z) FROM low JOIN c USING (id);
}
teardown { DROP TABLE a, b, c CASCADE; }

session writer
setup { BEGIN; }
step write_a { INSERT INTO a VALUES (1, 2); }
step write_b { INSERT INTO b VALUES (1, 20); }
step write_c { INSERT INTO c VALUES (1, 200); }
step writer_commit { COMMIT; }

session migration
setup { BEGIN; }
step retype { ALTER TABLE a ALTER x TYPE numeric USING x + 0.5; }
step relabel { ALTER TABLE a ALTER x TYPE oid; }
step migration_commit { COMMIT; }
step migration_rollback { ROLLBACK; }
step read { TABLE high; }

session reader
step reader_begin { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM c; }
step read_view { TABLE high; }
step read_query { SELECT max(x) AS x, sum(y + z) FROM a JOIN b USING (id) JOIN c USING (id); }
step reader_commit { COMMIT; }

# The command holds nothing while it waits, so the writer can go on to the altered table, and maintain the views.
permutation write_b retype write_a writer_commit migration_commit read
permutation write_c retype write_a writer_commit migration_commit read

# A writer that comes later maintains the views under whichever type remains.
permutation retype write_c migration_commit write_a writer_commit read
permutation retype write_c migration_rollback write_a writer_commit read

# So can a reader of the view go on to the table.
permutation reader_begin read_view retype read_query reader_commit migration_commit writer_commit read

# A rewritten table is empty for an older snapshot, and the view agrees with that.
permutation reader_begin retype migration_commit read_view read_query reader_commit writer_commit

# A table that is not rewritten keeps its rows for that snapshot, and so does the rebuilt view.
permutation reader_begin relabel migration_commit read_view reader_commit writer_commit
