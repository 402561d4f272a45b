# An UPDATE or a row lock that waited rechecks its row (EvalPlanQual), together with the view's row that it joined.
# When the view shows the transaction's own writes, that row is stored nowhere.

setup
{
  CREATE TABLE entry (account int, amount int);
  CREATE TABLE statement (account int, total bigint);
  INSERT INTO entry VALUES (1, 1), (2, 2);
  INSERT INTO statement VALUES (1, 0), (2, 0);
  CREATE INCREMENTAL VIEW balance AS SELECT account, sum(amount) FROM entry GROUP BY account;
}
teardown { DROP TABLE entry, statement CASCADE; }

session other
setup { BEGIN; }
step add_100 { UPDATE statement SET total = total + 100; }
step renumber { UPDATE statement SET account = 3 WHERE account = 1; }
step other_commit { COMMIT; }

session own
setup { BEGIN; }
step write { INSERT INTO entry VALUES (1, 10), (2, 20); }
step post { UPDATE statement s SET total = total + sum FROM balance b WHERE b.account = s.account; }
step lock { SELECT * FROM statement s JOIN balance USING (account) ORDER BY account FOR UPDATE OF s; }
step own_commit { COMMIT; TABLE statement ORDER BY account; }

permutation add_100 post other_commit own_commit
permutation add_100 write post other_commit own_commit
permutation add_100 write lock other_commit own_commit

# The row no longer joins.
permutation renumber write post other_commit own_commit
