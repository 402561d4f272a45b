"""The steps of a transaction that are not simply one statement."""

import zlib
from dataclasses import dataclass
from datetime import datetime

from .tree import Node, node

READ = node("-- Compare the views with their queries.", construct="read inside a transaction")
GENERATED = r" \gexec"  # As in psql: the statement before it returns the statements to run.

# Ways to run a query: the statements before, the one that returns its rows, and those after.
FORMS = {
    "plain": ([], "{query}", []),
    "cursor": (["DECLARE found CURSOR FOR {query}", "{write}"], "FETCH ALL FROM found", ["CLOSE found"]),
    "backward cursor": (["DECLARE found SCROLL CURSOR FOR {query}", "MOVE FORWARD ALL IN found", "{write}"],
                        "FETCH BACKWARD ALL FROM found", ["CLOSE found"]),
    "prepared": (["PREPARE {name} AS {query}"], "EXECUTE {name}", []),
    "prepared with a parameter": (["PREPARE {name} (bool) AS SELECT * FROM ({query}) result WHERE $1"],
                                  "EXECUTE {name} (true)", []),
    "stable function": (["SELECT open_stably('found', $query${query}$query$)"], "FETCH ALL FROM found",
                        ["CLOSE found"]),
    "CREATE TABLE AS": (["CREATE TEMP TABLE found AS {query}"], "TABLE found", ["DROP TABLE found"]),
}
# Clauses that only a stored relation takes, and what they amount to.
STORED_CLAUSES = {" TABLESAMPLE SYSTEM (0)": " WHERE false", " TABLESAMPLE BERNOULLI (0)": " WHERE false",
                  " TABLESAMPLE BERNOULLI (100)": "", " WHERE xmin IS NOT NULL AND tableoid IS NOT NULL": ""}


@dataclass(frozen=True, eq=False)
class Move(Node):
    """Sets the server's clock, which then runs on. No statement can do that, so a script has a comment for it."""

    moment: datetime = None

    @classmethod
    def to(cls, moment, construct=None):
        return cls((f"-- Set the server's clock to {moment}.",), construct=construct, moment=moment)


@dataclass(frozen=True, eq=False)
class Read(Node):
    """A query that embeds a view, and perhaps a write that is made while the query's cursor is open."""

    view: str = None
    form: str = "plain"

    def reference(self, view_query):
        """The same query over the right rows: a CTE of the view's name hides the view."""
        query = str(self.parts[0])
        for clause, equivalent in STORED_CLAUSES.items():
            query = query.replace(clause, equivalent)
        return f"WITH {self.view} AS MATERIALIZED ({view_query}) SELECT * FROM ({query}) result"

    def statements(self, prepared):
        """As in FORMS. `prepared` has the connection's PREPARE statements so far, which are not repeated."""
        query, write = str(self.parts[0]), "".join(map(str, self.parts[1:]))
        values = {"query": query, "write": write, "name": f"read{zlib.crc32((self.form + query).encode())}"}
        before, fetch, after = FORMS[self.form]
        before = [sql for template in before if (sql := template.format(**values)) and sql not in prepared]
        prepared.update(sql for sql in before if sql.startswith("PREPARE"))
        return before, fetch.format(**values), after
