# Reading a view is as serializable as reading its query.

setup
{
  CREATE TABLE absence (guard text);
  CREATE INCREMENTAL VIEW absent AS SELECT guard, count(*) FROM absence GROUP BY guard;
}
teardown { DROP TABLE absence CASCADE; }

session a
setup { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step a_look { SELECT count(*) FROM absent; }
step a_leave { INSERT INTO absence VALUES ('a'); }
step a_commit { COMMIT; }

session b
setup { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step b_look { SELECT count(*) FROM absent; }
step b_leave { INSERT INTO absence VALUES ('b'); }
step b_report_a { INSERT INTO absence VALUES ('a'); }
step b_commit { COMMIT; }
step check { TABLE absent ORDER BY guard; }

# Each guard leaves after seeing that nobody is absent. They write different rows of the view, and one must fail.
permutation a_look b_look a_leave b_leave a_commit b_commit check

# The same if one looks after writing, and so reads its own writes.
permutation a_look b_leave b_look a_leave a_commit b_commit check

# Writers that read nothing do not fail, even if they change the same row of the view.
permutation a_leave b_report_a a_commit b_commit check
