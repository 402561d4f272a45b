"""Maintenance commands, which an administrator runs while others write.

Plain PostgreSQL never deadlocks on them. A transaction takes strong locks on one table or view only, a parent before
its partitions, and writers reach partitions only through their parent. Two commands on one relation could deadlock, as
REINDEX CONCURRENTLY does with whatever waits for its table, so two administrators never share a relation: one has the
tables, and the other the views and all that ivm stores for them.

That also avoids the deadlock that is inherent, between two transactions that each hold an exclusive lock on one side of
a join. A view that another reads can be such a side, so only a lone administrator refreshes it.
"""

from .case import Transaction
from .datatypes import INT
from .steps import GENERATED
from .tree import node

PLAIN_COMMANDS = {"VACUUM": "VACUUM (ANALYZE, FREEZE) %s", "VACUUM FULL": "VACUUM FULL %s",
                  "REINDEX CONCURRENTLY": "REINDEX TABLE CONCURRENTLY %s"}
VIEWS = "relkind = 'm' AND relnamespace = current_schema::regnamespace"
BACKING_TABLES = "relkind <> 't' AND relam = (SELECT oid FROM pg_am WHERE amname = 'ivm_part')"
LOG = "relkind IN ('r', 'm') AND relnamespace = to_regnamespace('ivm') AND relname IN ('log', 'positions')"
COMMANDS = (*PLAIN_COMMANDS, "REINDEX SCHEMA CONCURRENTLY", "CREATE INDEX CONCURRENTLY", "GRANT", "REFRESH",
            "ivm.refresh", "LOCK", "TRUNCATE", "new partition", "ATTACH", "DETACH", "DETACH CONCURRENTLY",
            "DETACH and ATTACH", "DROP partition", "TRUNCATE partition")
CHECK_INDEXES = node(
    "SELECT bt_index_check(indexrelid, heapallindexed => true) FROM pg_index JOIN pg_class c ON c.oid = indexrelid "
    "WHERE relkind = 'i' AND relam = (SELECT oid FROM pg_am WHERE amname = 'btree') AND indrelid IN (SELECT oid "
    f"FROM pg_class WHERE relnamespace = current_schema::regnamespace OR {BACKING_TABLES} OR {LOG})",
    construct="amcheck")


def _for_each(template, condition):
    return f"SELECT format('{template}', oid::regclass) FROM pg_class WHERE {condition}{GENERATED}"


class Administrator:
    """`views` pairs each view with its relation. Either they or the `tables` may be left to another administrator.

    It must not sleep if the case is `timed`: the sleep would last as much longer as the clock is set back.
    """

    def __init__(self, rng, recipe, number, tables, views, *, timed):
        self.timed = timed
        self.rng, self.recipe, self.number, self.tables = rng, recipe, number, tables
        self.views = views if recipe.has("stored views") else []
        self.alone = bool(tables and views)

    def transaction(self):
        """One command. If it can, it runs in a transaction block, which ends with the writers' or after them."""
        commands = [*self._on_tables(), *self._on_views(), *self._on_the_schema()]
        commands = [each for each in commands if self.recipe.has(each[1])]
        if not commands:
            return Transaction(self.number, None, (), None)
        [(_, name, target, in_block, make)] = self.rng.choices(commands, [each[0] for each in commands])
        name = f"{name} of {target}" if target else name
        command = node(make(), construct=name)
        if not in_block:
            return Transaction(self.number, None, (command,), None, name)
        # The writers do not wait for a session that sleeps.
        pause = [node("SELECT pg_sleep(0.3)")] if self.rng.random() < 0.5 and not self.timed else []
        return Transaction(self.number, "BEGIN", (command, *pause), "COMMIT", name)

    # These yield a weight, a name, a kind of target, whether it can run in a block, and a function that makes it.

    def _on_relation(self, name, leaf, target):
        """REINDEX of a partitioned table locks all its partitions, which deadlocks with writers in plain PostgreSQL."""
        for command, template in PLAIN_COMMANDS.items():
            yield 1, command, target, False, lambda sql=template % (leaf if "REINDEX" in command else name): sql

    def _grant(self, relation):
        return self.rng.choice([f"GRANT SELECT ON {relation} TO PUBLIC", f"REVOKE ALL ON {relation} FROM PUBLIC"])

    def _on_tables(self):
        if not self.tables:
            return
        partitioned = [each for each in self.tables if each.partitions]
        table = self.rng.choice(self.tables + partitioned * 2)
        partitions = table.partitions
        leaf = partitions.some_leaf() if partitions else table.name
        yield from self._on_relation(table.name, leaf, "a table")
        yield 1, "GRANT", "a table", True, lambda: self._grant(table.name)
        yield 1, "CREATE INDEX CONCURRENTLY", "a table", False, lambda: f"CREATE INDEX CONCURRENTLY ON {leaf} (i1)"
        yield 0.7, "LOCK", "a table", True, lambda: f"LOCK {leaf}"
        yield 0.5, "TRUNCATE", "a table", True, lambda: f"TRUNCATE {table.name}"
        if partitions:
            yield from ((2, name, None, True, make) for name, make in partitions.changes(commits=True).items())
            yield 1 * bool(partitions.spares), "DETACH CONCURRENTLY", None, False, partitions.detach_concurrently

    def _on_views(self):
        if not self.views:
            return
        view, relation = self.rng.choice(self.views)
        yield from self._on_relation(view.name, view.name, "a view")
        yield 2, "GRANT", "the views", True, lambda: _for_each(self._grant("%s"), VIEWS)
        for column in [each.text for each in relation.columns if each.type is INT][:1]:
            yield (2, "CREATE INDEX CONCURRENTLY", "a view", False,
                   lambda: f"CREATE INDEX CONCURRENTLY ON {view.name} ({column})")
        if self.alone or not any(view.name in other.views_read for other, _ in self.views):
            yield 3, "REFRESH", None, True, lambda: f"REFRESH MATERIALIZED VIEW {view.name}"
        if deferred := [each.name for each, _ in self.views if each.deferred]:
            yield 2, "ivm.refresh", None, True, lambda: f"SELECT ivm.refresh('{self.rng.choice(deferred)}')"
        for target, condition, weight in (("backing tables", BACKING_TABLES, 1), ("the log", LOG, 0.5)):
            for command, template in PLAIN_COMMANDS.items():
                some = f"{condition} ORDER BY md5(relname || '{self.rng.randrange(100)}') LIMIT 3"
                statements = _for_each(template, some)
                yield weight * (3 if "REINDEX" in command else 1), command, target, False, lambda sql=statements: sql

    def _on_the_schema(self):
        if self.alone:
            yield (2, "REINDEX SCHEMA CONCURRENTLY", None, False,
                   lambda: f"SELECT 'REINDEX SCHEMA CONCURRENTLY ' || current_schema{GENERATED}")
            grant = "SELECT format('GRANT SELECT ON ALL TABLES IN SCHEMA %I TO PUBLIC', current_schema)"
            yield 1, "GRANT", "the schema", True, lambda: grant + GENERATED
