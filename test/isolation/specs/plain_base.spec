# A view joins an ordinary materialized view to a table, and the former is refreshed.

setup
{
  CREATE TABLE catch (id int, boat int, kg int);
  CREATE TABLE boat (id int, port text);
  INSERT INTO catch VALUES (1, 1, 10);
  INSERT INTO boat VALUES (1, 'east');
  CREATE MATERIALIZED VIEW nightly AS TABLE catch;
  CREATE UNIQUE INDEX ON nightly (id);
  CREATE INCREMENTAL VIEW v AS SELECT port, sum(kg) FROM nightly JOIN boat ON boat.id = boat GROUP BY port;
  INSERT INTO catch VALUES (2, 1, 5);
}
teardown { DROP TABLE catch, boat CASCADE; }

session refresher
step begin { BEGIN; }
step refresh { REFRESH MATERIALIZED VIEW nightly; }
step refresh_concurrently { REFRESH MATERIALIZED VIEW CONCURRENTLY nightly; }
step to_incremental { ALTER MATERIALIZED VIEW nightly SET ACCESS METHOD incremental; }
step to_heap { ALTER MATERIALIZED VIEW nightly SET ACCESS METHOD heap; }
step commit { COMMIT; }

session other
step snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM boat; }
step read_view { TABLE v; }
step compare { SELECT (SELECT sum(sum) FROM v) AS view, (SELECT sum(kg) FROM nightly) AS base; }
step move { UPDATE boat SET port = 'west'; }
step finish { COMMIT; }

# CONCURRENTLY makes neither readers nor writers wait.
permutation begin refresh_concurrently compare move read_view commit read_view

# A plain refresh makes the writer's commit wait, but not a reader of the view.
permutation begin refresh read_view move commit read_view

# An old snapshot keeps its rows after CONCURRENTLY. A plain refresh and a rewrite show in it at once.
permutation snapshot refresh_concurrently compare finish compare
permutation snapshot read_view refresh compare finish compare
permutation to_incremental snapshot to_heap compare finish compare

# A writer with an old snapshot joins its change to the refreshed rows.
permutation snapshot refresh_concurrently move compare finish read_view
permutation snapshot refresh move compare finish read_view
