"""The differential test: random views must equal their queries after random transactions.

    generate ─▶ Case ─▶ runner (or concurrency) ─▶ Failure ─▶ shrink ─▶ SQL script

`python3 -m differential --help`, run in test/, lists the options. `campaign` is the outer loop. The grammar is in
`queries`, `sources`, `expressions`, `aggregates` and `recursion`. To add a construct, add a rule there with a name and
a level: it is then counted and shrunk like the others. `schema` and `partitions` make the tables, and `writes`,
`settings`, `reads` and `maintenance` the transactions. `trial` is one connection, and `server_log` finds the failures
that no connection sees.

Every rule must keep two promises. Its result is the only one that PostgreSQL may give (see `datatypes`), and
evaluating it never raises.
"""
