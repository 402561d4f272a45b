# A DELETE that has waited for a row deletes its latest version, if that still qualifies. The view must lose that version.

setup
{
  CREATE TABLE job (id int, cost int);
  INSERT INTO job VALUES (1, 1), (2, 2), (3, 3), (4, 4);
  CREATE INCREMENTAL VIEW jobs AS TABLE job;
}
teardown { DROP TABLE job CASCADE; }

session other
setup { BEGIN; }
step raise_twice { UPDATE job SET cost = cost + 10 WHERE id = 2; UPDATE job SET cost = cost + 10 WHERE id = 2; }
step disqualify { UPDATE job SET cost = 100 WHERE id = 2; }
step remove { DELETE FROM job WHERE id = 2; }
step commit { COMMIT; }
step roll_back { ROLLBACK; }

session own
step delete { DELETE FROM job WHERE cost < 50 AND id < 4; }
step show { TABLE jobs ORDER BY id; SELECT rebuilds FROM ivm.views WHERE view = 'jobs'::regclass; }

permutation raise_twice delete commit show
permutation raise_twice delete roll_back show
permutation disqualify delete commit show
permutation remove delete commit show
