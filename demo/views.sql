CREATE INCREMENTAL VIEW branch_totals AS
  SELECT bid, count(*) AS accounts, sum(abalance) AS balance, avg(abalance) AS mean_balance
  FROM pgbench_accounts
  GROUP BY bid;

CREATE INCREMENTAL VIEW overdrawn_accounts AS
  SELECT a.aid, a.abalance, b.bid
  FROM pgbench_accounts a JOIN pgbench_branches b USING (bid)
  WHERE a.abalance < 0;

CREATE INCREMENTAL VIEW teller_activity AS
  SELECT tid, count(*) AS transactions, sum(delta) AS net, min(delta) AS smallest, max(delta) AS largest
  FROM pgbench_history
  GROUP BY tid;
