-- Golden plans. A change to optimize/ or plan/ shows here as a change to the steps, their indexes or their locks.
-- If a stored step, its indexes or its number changes, existing views are rebuilt: see docs/formats.md.
\i sql/include/begin.sql
\pset format unaligned
\pset tuples_only on

CREATE TABLE shop (id int PRIMARY KEY, region text, city_id int, tags text[]);
CREATE TABLE city (id int PRIMARY KEY, name varchar(40));
CREATE TABLE sale (id int PRIMARY KEY, shop_id int, amount numeric, note text);
CREATE TABLE link (source int, target int);

-- The name of a backing table has a hash of the view's name, which depends on the byte order.
CREATE FUNCTION explained(query text, heading text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  result text;
BEGIN
  EXECUTE 'CREATE MATERIALIZED VIEW v USING incremental AS ' || query;
  SELECT own INTO result FROM string_to_table(ivm.explain('v', verbose => true), E'\n\n') own WHERE own ^@ heading;
  DROP MATERIALIZED VIEW v;
  RETURN regexp_replace(result, 'ivm\.v_[0-9a-f]+_ivm', 'backing_', 'g') || E'\n';
END $$;
CREATE FUNCTION plan(query text) RETURNS text LANGUAGE sql RETURN explained(query, 'Plan');
CREATE FUNCTION queries(query text) RETURNS text LANGUAGE sql RETURN explained(query, 'Delta queries');

-- Filters and joins store nothing. Inputs that share no equality lock each other out as a whole.
SELECT plan($$SELECT id, amount * 2 AS twice FROM sale WHERE amount > 0 AND (note LIKE 'a%' OR note IS NULL)$$);
SELECT plan($$SELECT name, amount FROM sale JOIN shop ON shop.id = shop_id JOIN city ON city.id = city_id$$);
SELECT plan($$SELECT a.id FROM sale a JOIN sale b ON a.amount < b.amount$$);
SELECT plan($$SELECT sale.id FROM sale JOIN city ON lower(note) = name$$);
SELECT plan($$SELECT id, tag FROM shop, unnest(tags) tag$$);
SELECT plan($$SELECT region, amount FROM shop LEFT JOIN sale ON shop_id = shop.id$$);
SELECT plan($$SELECT region, name FROM shop FULL JOIN city ON city.id = city_id$$);

-- Aggregates: by accumulators, with extremes, and by recomputing.
SELECT plan($$SELECT shop_id, count(*), avg(amount) FROM sale GROUP BY shop_id HAVING count(*) > 1$$);
SELECT plan($$SELECT shop_id, max(amount) FROM sale GROUP BY shop_id$$);
SELECT plan($$SELECT shop_id, string_agg(note, ',' ORDER BY id) FROM sale GROUP BY shop_id$$);
SELECT plan($$SELECT shop_id, count(DISTINCT note) FROM sale GROUP BY shop_id$$);
SELECT plan($$SELECT shop_id, sum(amount) FROM sale GROUP BY ROLLUP (shop_id)$$);
SELECT plan($$SELECT id FROM shop EXCEPT ALL SELECT shop_id FROM sale$$);

-- Windows and first rows.
SELECT plan($$SELECT id, rank() OVER (PARTITION BY shop_id ORDER BY amount DESC) FROM sale$$);
SELECT plan($$SELECT id, sum(amount) OVER (ORDER BY id) FROM sale$$);
SELECT plan($$SELECT * FROM (SELECT id, rank() OVER (PARTITION BY shop_id ORDER BY amount) FROM sale) r WHERE rank <= 3$$);
SELECT plan($$SELECT id FROM sale ORDER BY amount DESC LIMIT 10 OFFSET 5$$);
SELECT plan($$SELECT DISTINCT ON (shop_id) id FROM sale ORDER BY shop_id, amount DESC$$);

-- Steps that are stored only to carry an index. A long value is indexed by its hash, or apart from the short ones.
SELECT plan($$SELECT region, max(amount) FROM sale JOIN shop ON shop.id = shop_id GROUP BY region$$);
SELECT plan($$SELECT region FROM shop JOIN (SELECT source FROM link UNION ALL SELECT target FROM link) u ON source = id$$);
SELECT plan($$SELECT id FROM sale ORDER BY upper(note) LIMIT 3$$);

-- Subqueries become joins: by lifting their equalities into keys, or else over the distinct outer values.
SELECT plan($$SELECT id FROM shop WHERE EXISTS (SELECT FROM sale WHERE shop_id = shop.id)$$);
SELECT plan($$SELECT id FROM shop WHERE NOT EXISTS (SELECT FROM sale WHERE shop_id = shop.id)$$);
SELECT plan($$SELECT id FROM shop WHERE id NOT IN (SELECT shop_id FROM sale)$$);
SELECT plan($$SELECT id, (SELECT name FROM city WHERE city.id = city_id) FROM shop$$);
SELECT plan($$SELECT id FROM sale WHERE amount > (SELECT avg(amount) FROM sale)$$);
SELECT plan($$SELECT id, (SELECT count(*) FROM sale WHERE shop_id < shop.id) FROM shop$$);
SELECT plan($$SELECT shop.id, amount FROM shop,
  LATERAL (SELECT amount FROM sale WHERE shop_id = shop.id ORDER BY amount DESC LIMIT 2) best$$);

-- Recursion: by deleting and rederiving, by counting, and from scratch.
SELECT plan($$WITH RECURSIVE r AS (TABLE link UNION SELECT r.source, link.target FROM r JOIN link ON link.source = r.target)
  TABLE r$$);
SELECT plan($$WITH RECURSIVE r (node, depth) AS (SELECT 1, 0 UNION ALL SELECT target, depth + 1 FROM r JOIN link ON source = node)
  TABLE r$$);
SELECT plan($$WITH RECURSIVE r (node) AS (SELECT 1 UNION (SELECT target FROM r JOIN link ON source = node ORDER BY 1 LIMIT 1))
  TABLE r$$);

-- The delta queries of the main rules.
SELECT queries($$SELECT region, amount FROM shop JOIN sale ON shop_id = shop.id$$);
SELECT queries($$SELECT region, amount FROM shop LEFT JOIN sale ON shop_id = shop.id$$);
SELECT queries($$SELECT shop_id, max(amount) FROM sale GROUP BY shop_id$$);
SELECT queries($$SELECT id, avg(amount) OVER (PARTITION BY shop_id ORDER BY id ROWS 9 PRECEDING) FROM sale$$);
SELECT queries($$SELECT id FROM sale ORDER BY upper(note) LIMIT 3$$);

\i sql/include/end.sql
