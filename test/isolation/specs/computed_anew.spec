# A step is computed anew only while no other commit is maintaining the view.
#
# The view "last" is maintained after the others, and stops the first writer's commit between "hold" and "release".

setup
{
  CREATE TABLE rate (currency int, factor int);
  CREATE TABLE sale (currency int, shop int, cents int);
  INSERT INTO rate VALUES (1, 2);
  INSERT INTO sale SELECT 1, 1, i FROM generate_series(1, 1000) i;
  ANALYZE rate, sale;
  CREATE INCREMENTAL VIEW v AS
  SELECT shop, sum(cents * factor) FROM sale LEFT JOIN rate USING (currency) GROUP BY shop;

  CREATE TABLE brake (key int);
  CREATE FUNCTION pause(key int) RETURNS text IMMUTABLE RETURN pg_advisory_xact_lock_shared(key)::text;
  CREATE INCREMENTAL VIEW last AS SELECT pause(key) FROM brake;
}
teardown { DROP TABLE rate, sale, brake CASCADE; DROP FUNCTION pause; }

session control
step hold { BEGIN; DO 'BEGIN PERFORM pg_advisory_xact_lock(1); END'; }
step release { COMMIT; }
step check { SELECT *, ivm.recomputed_steps('v'), (SELECT count(*) FROM ivm.verify('v')) AS wrong FROM v ORDER BY v; }

session seller
step sell_slowly { INSERT INTO sale VALUES (2, 2, 5); INSERT INTO brake VALUES (1); }
step sell { INSERT INTO sale VALUES (1, 2, 5); }

session banker
setup { SET ivm.rebuild_threshold = 0.05; }
step devalue { UPDATE rate SET factor = 3; }
step devalue_slowly { UPDATE rate SET factor = 3; INSERT INTO brake VALUES (1); }

# The view is busy, so the change is applied as any other.
permutation hold sell_slowly devalue release check

# The step is computed anew, and the next commit waits for that.
permutation hold devalue_slowly sell release check
