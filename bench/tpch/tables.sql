-- TPC-H's tables, with its sizes and roughly its distributions. The text is not dbgen's. A few rows are planted, so
-- that the most selective queries return something even at scale 0.01.

CREATE TABLE region (r_regionkey int, r_name char(25) NOT NULL, r_comment varchar(152) NOT NULL);
CREATE TABLE nation (n_nationkey int, n_name char(25) NOT NULL, n_regionkey int NOT NULL,
    n_comment varchar(152) NOT NULL);
CREATE TABLE supplier (s_suppkey int, s_name char(25) NOT NULL, s_address varchar(40) NOT NULL,
    s_nationkey int NOT NULL, s_phone char(15) NOT NULL, s_acctbal numeric(15, 2) NOT NULL,
    s_comment varchar(101) NOT NULL);
CREATE TABLE customer (c_custkey int, c_name varchar(25) NOT NULL, c_address varchar(40) NOT NULL,
    c_nationkey int NOT NULL, c_phone char(15) NOT NULL, c_acctbal numeric(15, 2) NOT NULL,
    c_mktsegment char(10) NOT NULL, c_comment varchar(117) NOT NULL);
CREATE TABLE part (p_partkey int, p_name varchar(55) NOT NULL, p_mfgr char(25) NOT NULL, p_brand char(10) NOT NULL,
    p_type varchar(25) NOT NULL, p_size int NOT NULL, p_container char(10) NOT NULL,
    p_retailprice numeric(15, 2) NOT NULL, p_comment varchar(23) NOT NULL);
CREATE TABLE partsupp (ps_partkey int, ps_suppkey int, ps_availqty int NOT NULL,
    ps_supplycost numeric(15, 2) NOT NULL, ps_comment varchar(199) NOT NULL);
CREATE TABLE orders (o_orderkey int, o_custkey int NOT NULL, o_orderstatus char(1) NOT NULL,
    o_totalprice numeric(15, 2) NOT NULL, o_orderdate date NOT NULL, o_orderpriority char(15) NOT NULL,
    o_clerk char(15) NOT NULL, o_shippriority int NOT NULL, o_comment varchar(79) NOT NULL);
CREATE TABLE lineitem (l_orderkey int, l_partkey int NOT NULL, l_suppkey int NOT NULL, l_linenumber int,
    l_quantity numeric(15, 2) NOT NULL, l_extendedprice numeric(15, 2) NOT NULL, l_discount numeric(15, 2) NOT NULL,
    l_tax numeric(15, 2) NOT NULL, l_returnflag char(1) NOT NULL, l_linestatus char(1) NOT NULL,
    l_shipdate date NOT NULL, l_commitdate date NOT NULL, l_receiptdate date NOT NULL,
    l_shipinstruct char(25) NOT NULL, l_shipmode char(10) NOT NULL, l_comment varchar(44) NOT NULL);

-- Orders beyond the loaded ones, for the benchmark to insert.
CREATE TABLE new_orders (LIKE orders);
CREATE TABLE new_lineitem (LIKE lineitem);

CREATE FUNCTION filler(key bigint, length int) RETURNS text LANGUAGE sql IMMUTABLE
RETURN left(repeat(to_hex(draw(key, 0, 268435456, 2000000000)) || ' ', length / 9 + 1), length);
CREATE FUNCTION phone(key bigint, nation int) RETURNS text LANGUAGE sql STABLE
RETURN format('%s-%s-%s-%s', nation + 10, draw(key, 1, 100, 999), draw(key, 2, 100, 999), draw(key, 3, 1000, 9999));
CREATE FUNCTION price(part int) RETURNS numeric LANGUAGE sql IMMUTABLE
RETURN (90000 + part / 10 % 20001 + 100 * (part % 1000)) * 0.01;
CREATE FUNCTION supplier_of(part int, choice int) RETURNS int LANGUAGE sql IMMUTABLE
RETURN 1 + (draw(part, 4, 0, :suppliers - 1) + choice * draw(part, 5, 1, :suppliers / 4)) % :suppliers;
CREATE FUNCTION order_date(key int) RETURNS date LANGUAGE sql IMMUTABLE
RETURN date '1992-01-01' + draw(key, 6, 0, 2405);
-- One word in 92 is "green", and one "forest".
CREATE FUNCTION colour(key int, stream int) RETURNS text LANGUAGE sql IMMUTABLE
RETURN CASE draw(key, stream, 1, 92) WHEN 1 THEN 'green' WHEN 2 THEN 'forest'
    ELSE 'hue' || draw(key, stream, 1, 92)::text END;

INSERT INTO region SELECT n - 1, name, filler(n, 70)
FROM unnest('{AFRICA,AMERICA,ASIA,EUROPE,MIDDLE EAST}'::text[]) WITH ORDINALITY AS r(name, n);

INSERT INTO nation SELECT n - 1, name, region, filler(n, 70)
FROM unnest('{ALGERIA,ARGENTINA,BRAZIL,CANADA,EGYPT,ETHIOPIA,FRANCE,GERMANY,INDIA,INDONESIA,IRAN,IRAQ,JAPAN,JORDAN,
              KENYA,MOROCCO,MOZAMBIQUE,PERU,CHINA,ROMANIA,SAUDI ARABIA,VIETNAM,RUSSIA,UNITED KINGDOM,
              UNITED STATES}'::text[],
            '{0,1,1,1,4,0,3,3,2,2,4,4,2,4,0,0,0,1,2,3,4,2,3,3,1}'::int[]) WITH ORDINALITY AS n(name, region, n);

INSERT INTO supplier
SELECT k, 'Supplier#' || to_char(k, 'FM000000000'), filler(k, 25), k % 25, phone(k, k % 25),
    draw(k, 10, -99999, 999999) * 0.01, CASE WHEN k % 2000 = 7 THEN 'Customer made Complaints' ELSE filler(k, 62) END
FROM generate_series(1, :suppliers) k;

INSERT INTO customer
SELECT k, 'Customer#' || to_char(k, 'FM000000000'), filler(k, 25), nation, phone(k, nation),
    draw(k, 20, -99999, 999999) * 0.01, pick(k, 21, '{AUTOMOBILE,BUILDING,FURNITURE,MACHINERY,HOUSEHOLD}'),
    filler(k, 72)
FROM generate_series(1, :customers) k, draw(k, 22, 0, 24) nation;

-- Planted: one part in 500 is what queries 17 and 19 look for.
INSERT INTO part
SELECT k, concat_ws(' ', colour(k, 30), colour(k, 31), colour(k, 32), colour(k, 33), colour(k, 34)),
    'Manufacturer#' || brand / 10, 'Brand#' || brand,
    concat_ws(' ', pick(k, 35, '{STANDARD,SMALL,MEDIUM,LARGE,ECONOMY,PROMO}'),
        pick(k, 36, '{ANODIZED,BURNISHED,PLATED,POLISHED,BRUSHED}'), pick(k, 37, '{TIN,NICKEL,BRASS,STEEL,COPPER}')),
    draw(k, 38, 1, CASE WHEN planted THEN 10 ELSE 50 END),
    CASE WHEN planted THEN 'MED BOX'
        ELSE pick(k, 39, '{SM,LG,MED,JUMBO,WRAP}') || ' ' || pick(k, 40, '{CASE,BOX,BAG,JAR,PKG,PACK,CAN,DRUM}') END,
    price(k), filler(k, 14)
FROM generate_series(1, :parts) k, LATERAL (SELECT k % 500 = 1) p(planted),
    LATERAL (SELECT CASE WHEN planted THEN 23 ELSE 10 * draw(k, 41, 1, 5) + draw(k, 42, 1, 5) END) b(brand);

INSERT INTO partsupp
SELECT k, supplier_of(k, choice), draw(4 * k + choice, 50, 1, 9999), draw(4 * k + choice, 51, 100, 100000) * 0.01,
    filler(k, 124)
FROM generate_series(1, :parts) k, generate_series(0, 3) choice ORDER BY k;

-- Planted: one order in 10,000 is large enough for query 18, and a planted part on a first line ships as query 19 asks.
INSERT INTO lineitem
SELECT k, part, supplier_of(part, draw(id, 60, 0, 3)), line, quantity, quantity * price(part),
    draw(id, 61, 0, 10) * 0.01, draw(id, 62, 0, 8) * 0.01,
    CASE WHEN received <= '1995-06-17' THEN pick(id, 63, '{R,A}') ELSE 'N' END,
    CASE WHEN shipped > '1995-06-17' THEN 'O' ELSE 'F' END, shipped, order_date(k) + draw(id, 64, 30, 90), received,
    CASE WHEN planted THEN 'DELIVER IN PERSON'
        ELSE pick(id, 65, '{DELIVER IN PERSON,COLLECT COD,NONE,TAKE BACK RETURN}') END,
    CASE WHEN planted THEN 'AIR' ELSE pick(id, 66, '{REG AIR,AIR,RAIL,SHIP,TRUCK,MAIL,FOB}') END, filler(id, 26)
FROM generate_series(1, :orders + :new_orders) k, LATERAL (SELECT k % 10000 = 50) o(large),
    generate_series(1, CASE WHEN large THEN 7 ELSE draw(k, 67, 1, 7) END) line,
    LATERAL (SELECT 8::bigint * k + line) i(id),
    LATERAL (SELECT draw(id, 68, 1, :parts), draw(id, 69, CASE WHEN large THEN 44 ELSE 1 END, 50),
        order_date(k) + draw(id, 70, 1, 121)) l(part, quantity, shipped),
    LATERAL (SELECT shipped + draw(id, 71, 1, 30), part % 500 = 1 AND line = 1) r(received, planted);

-- Every third customer has no orders.
INSERT INTO orders
SELECT k, (3 * draw(k, 80, 1, :customers / 3 * 2) - 1) / 2, status, total, order_date(k),
    pick(k, 81, '{1-URGENT,2-HIGH,3-MEDIUM,4-NOT SPECIFIED,5-LOW}'),
    'Clerk#' || to_char(draw(k, 82, 1, 1000), 'FM000000000'), 0,
    CASE WHEN draw(k, 83, 1, 100) = 1 THEN 'special packing requests' ELSE filler(k, 48) END
FROM (SELECT l_orderkey, CASE WHEN min(l_linestatus) = max(l_linestatus) THEN min(l_linestatus) ELSE 'P' END,
          sum(l_extendedprice * (1 + l_tax) * (1 - l_discount))
      FROM lineitem GROUP BY l_orderkey ORDER BY l_orderkey) o(k, status, total);

WITH moved AS (DELETE FROM orders WHERE o_orderkey > :orders RETURNING *) INSERT INTO new_orders TABLE moved;
WITH moved AS (DELETE FROM lineitem WHERE l_orderkey > :orders RETURNING *) INSERT INTO new_lineitem TABLE moved;
CREATE INDEX ON new_orders (o_orderkey);
CREATE INDEX ON new_lineitem (l_orderkey);

ALTER TABLE region ADD PRIMARY KEY (r_regionkey);
ALTER TABLE nation ADD PRIMARY KEY (n_nationkey);
ALTER TABLE supplier ADD PRIMARY KEY (s_suppkey);
ALTER TABLE customer ADD PRIMARY KEY (c_custkey);
ALTER TABLE part ADD PRIMARY KEY (p_partkey);
ALTER TABLE partsupp ADD PRIMARY KEY (ps_partkey, ps_suppkey);
ALTER TABLE orders ADD PRIMARY KEY (o_orderkey);
ALTER TABLE lineitem ADD PRIMARY KEY (l_orderkey, l_linenumber);

-- Each foreign key that does not lead a primary key. REFRESH needs them too, for the correlated subqueries.
CREATE INDEX ON nation (n_regionkey);
CREATE INDEX ON supplier (s_nationkey);
CREATE INDEX ON customer (c_nationkey);
CREATE INDEX ON partsupp (ps_suppkey);
CREATE INDEX ON orders (o_custkey);
CREATE INDEX ON lineitem (l_partkey, l_suppkey);
CREATE INDEX ON lineitem (l_suppkey);

-- For query 15.
CREATE VIEW revenue (supplier_no, total_revenue) AS
SELECT l_suppkey, sum(l_extendedprice * (1 - l_discount)) FROM lineitem
WHERE l_shipdate >= date '1996-01-01' AND l_shipdate < date '1996-01-01' + interval '3' month
GROUP BY l_suppkey;
