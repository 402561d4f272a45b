-- The text of ivm.explain apart from its plan, and the notices of a creation.
\i sql/include/begin.sql
\pset format unaligned
\pset tuples_only on

CREATE TABLE shop (id int PRIMARY KEY, region varchar(20));
CREATE TABLE sale (id int PRIMARY KEY, shop_id int, amount numeric, at timestamptz, note text);
CREATE TABLE link (source int, target int);
-- The name of a backing table has a hash of the view's name, which depends on the byte order.
CREATE FUNCTION explained(view regclass) RETURNS text LANGUAGE sql
RETURN regexp_replace(ivm.explain(view), '_[0-9a-f]{8}_ivm', '_HASH_ivm', 'g');
CREATE FUNCTION section(view regclass, heading text) RETURNS text LANGUAGE sql
RETURN (SELECT own FROM string_to_table(ivm.explain(view), E'\n\n') own WHERE own ^@ heading);
SET client_min_messages = notice;

-- The whole text, before and after its advice is followed.
CREATE INCREMENTAL VIEW by_region AS
SELECT region, sum(amount) AS total FROM sale JOIN shop ON shop.id = shop_id WHERE region <> 'test' GROUP BY region;
SELECT explained('by_region');
SELECT substring(ivm.explain('by_region') FROM 'CREATE INDEX[^;]*') \gexec
SELECT section('by_region', 'What'), section('by_region', 'Missing');
SELECT ivm.explain('by_region') = ivm.explain('by_region', verbose => false) AS same,
  ivm.explain('by_region', verbose => true) ^@ (ivm.explain('by_region') || E'\n\nDelta queries:') AS adds_queries;

-- A notice for each step that recomputes everything, and for each missing index.
CREATE INCREMENTAL VIEW ranks AS SELECT id, cume_dist() OVER (ORDER BY amount) FROM sale;
CREATE INCREMENTAL VIEW standing AS SELECT percent_rank(5) WITHIN GROUP (ORDER BY amount) FROM sale;
CREATE INCREMENTAL VIEW skipped AS SELECT id FROM sale ORDER BY id OFFSET 5;
CREATE INCREMENTAL VIEW only_link AS SELECT id, (SELECT target FROM link) FROM shop;
CREATE INCREMENTAL VIEW descent AS
WITH RECURSIVE r (node) AS (SELECT 1 UNION (SELECT target FROM r JOIN link ON source = node ORDER BY 1 LIMIT 1)) TABLE r;
CREATE INCREMENTAL VIEW largest AS SELECT max(amount) FROM sale;
CREATE INCREMENTAL VIEW largest_by_shop AS SELECT shop_id, max(amount) FROM sale GROUP BY shop_id;
CREATE INCREMENTAL VIEW latest AS SELECT id FROM sale ORDER BY at DESC NULLS LAST LIMIT 3;
CREATE INCREMENTAL VIEW hop AS SELECT x.source, y.target FROM link x JOIN link y ON x.target = y.source;
SELECT section(view, 'What') FROM unnest('{ranks, standing, only_link, largest, largest_by_shop, latest}'::regclass[]) view;

-- An index counts only if it can serve: not in another order, nor on another expression. A partial one may.
CREATE INDEX ON sale (at DESC);
SELECT section('latest', 'Missing');
CREATE INDEX ON sale (at NULLS FIRST);
SELECT section('latest', 'Missing');
CREATE INDEX ON sale (abs(id));
CREATE INCREMENTAL VIEW by_note AS SELECT sale.id FROM sale JOIN link ON length(note) = source WHERE target > 0;
CREATE INDEX ON sale (length(note));
CREATE INDEX ON link (source) WHERE target > 5;
SELECT section('by_note', 'What'), section('by_note', 'Missing');
CREATE INDEX ON link (source) WHERE target > 0;
SELECT section('by_note', 'What');

-- A view beneath is listed as a table. The writers of a deferred view only append to the log.
CREATE MATERIALIZED VIEW grand_total USING incremental_deferred AS SELECT sum(total) FROM by_region;
SELECT explained('grand_total');
DROP MATERIALIZED VIEW grand_total;

-- Views that are not being maintained, or need not be.
ALTER TABLE shop DISABLE TRIGGER ALL;
SELECT section('by_region', 'Incremental');
REFRESH MATERIALIZED VIEW by_region WITH NO DATA;
SELECT section('by_region', 'Incremental'), substring(ivm.explain('by_region', true) FROM 'Stored in[^\n]*');
ALTER TABLE shop ENABLE TRIGGER ALL;
CREATE INCREMENTAL VIEW constant AS SELECT 1 AS one;
SELECT ivm.explain('constant', verbose => true);

-- Names that need quotes, and two tables of one name.
CREATE SCHEMA "Other";
CREATE TABLE "Other".shop ("Shop Id" int PRIMARY KEY);
CREATE INCREMENTAL VIEW "Both Shops" AS SELECT id AS "The Id" FROM shop JOIN "Other".shop other ON "Shop Id" = id;
SELECT ivm.explain('"Both Shops"');
DROP SCHEMA "Other" CASCADE;

-- The time zone is shown, and gets a notice, only where the result depends on it.
SET TimeZone = 'Asia/Tokyo';
CREATE VIEW dated AS SELECT at::date AS day FROM sale;
CREATE INCREMENTAL VIEW days AS TABLE dated;
CREATE INCREMENTAL VIEW zoneless AS
SELECT at + interval '1 hour' AS later, extract(epoch FROM at), date_trunc('day', at, 'UTC'),
  (at AT TIME ZONE 'UTC')::date AS day, concat(id, note)
FROM sale;
SET IntervalStyle = iso_8601;
CREATE INCREMENTAL VIEW printed AS SELECT (id * interval '1 day')::text FROM sale;
SET IntervalStyle = postgres;
SET TimeZone = 'Europe/Paris';
SELECT section(view, 'Pinned') FROM unnest('{days, zoneless, printed}'::regclass[]) view;
-- REFRESH keeps it. A view that becomes incremental again takes the session's.
REFRESH MATERIALIZED VIEW days;
SELECT substring(section('days', 'Pinned') FROM 'TimeZone[^\n]*');
ALTER MATERIALIZED VIEW days SET ACCESS METHOD heap;
ALTER MATERIALIZED VIEW days SET ACCESS METHOD incremental;
SELECT substring(section('days', 'Pinned') FROM 'TimeZone[^\n]*');
-- A function of the user's may read any setting.
CREATE FUNCTION opaque(x int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN x; END';
CREATE INCREMENTAL VIEW called AS SELECT opaque(id) FROM sale;
SELECT regexp_matches(section('called', 'Pinned'), '(?:TimeZone|search_path|bytea_output) = [^\n]*', 'g');

SET client_min_messages = warning;
\i sql/include/end.sql
