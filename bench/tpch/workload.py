"""The tables, the queries and the writes at one scale factor."""

import re

from ..scripts import script

SINGLE_ORDERS = 50


class Workload:
    def __init__(self, scale: float) -> None:
        self.scale = scale
        self.orders = round(1_500_000 * scale)
        self.batch = self.orders // 100

    def setup(self, seed: int, constraints: bool) -> str:
        return script("draw.sql", "tpch/tables.sql", *["tpch/constraints.sql"] * constraints, seed=seed,
                      suppliers=round(10_000 * self.scale), customers=round(150_000 * self.scale),
                      parts=round(200_000 * self.scale), orders=self.orders, new_orders=self.batch)

    def queries(self) -> dict[str, str]:
        text = script("tpch/queries.sql", fraction=f"{min(0.0001 / self.scale, 0.005):.10f}")
        return dict(re.findall(r"^-- Q(\d+):[^\n]*\n(.*?);$", text, re.MULTILINE | re.DOTALL))

    def insert(self, first: int, count: int) -> str:
        """Adds `count` of the new orders, which are numbered from 0, with their line items."""
        keys = self._keys(first, count)
        return (f"INSERT INTO orders SELECT * FROM new_orders WHERE o_orderkey {keys};"
                f"INSERT INTO lineitem SELECT * FROM new_lineitem WHERE l_orderkey {keys}")

    def delete(self, first: int, count: int) -> str:
        keys = self._keys(first, count)
        return f"DELETE FROM lineitem WHERE l_orderkey {keys}; DELETE FROM orders WHERE o_orderkey {keys}"

    def _keys(self, first: int, count: int) -> str:
        return f"BETWEEN {self.orders + first + 1} AND {self.orders + first + count}"
