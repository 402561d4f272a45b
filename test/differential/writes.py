"""Random transactions. None of them fails, and concurrent writers never touch one another's rows."""

from . import settings
from .case import Transaction
from .datatypes import INT
from .steps import READ
from .tree import listing, node, optional

ISOLATION_LEVELS = ["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"]
CONDITIONS = {"{column} = {value}": 24, "{column} < {value}": 2, "{column} IS NULL": 4, "i0 = i1": 2,
              "{column} > 4 OR i1 = {value}": 4, "true": 1}
LARGE_CONDITIONS = {**CONDITIONS, "id % 5 = {value}": 8, "id % 200 = {value}": 8, "id < 400": 8}
MAX_KEY = 20_000  # A large table gets no more batches once it has used this many keys.


class Writer:
    """One session's transactions, of which the share `oddness` has odd settings.

    `reads` makes queries that embed a view, if any are wanted. `refreshed` names the views that it may call
    ivm.refresh on. `extras` are the steps that may follow a write, each as a probability and a function that makes it.
    """

    def __init__(self, rng, recipe, tables, number, *, oddness, reads, refreshed, extras):
        self.extras = extras
        self.rng, self.recipe, self.tables, self.number = rng, recipe, tables, number
        self.oddness, self.reads, self.refreshed = oddness, reads, refreshed
        self.alone = tables[0].writers == 1
        self.large_tables = [table for table in tables if table.large]

    def transaction(self):
        if self.alone and self.rng.random() < 0.15:
            return Transaction(self.number, None, (self._write(),), None)
        isolation = self.rng.choice(ISOLATION_LEVELS)
        first, last = self._settings()
        if isolation == "SERIALIZABLE" and self.number > 0:
            # Serializable scans of one table conflict even on different rows. With only the first writer reading,
            # no transaction can be a pivot, so PostgreSQL has no reason of its own to fail one.
            steps = [self._insert(self.rng.choice(self.tables)) for _ in range(self.rng.randint(1, 2))]
        else:
            may_read = self.alone or isolation != "READ COMMITTED"
            steps = self._steps(may_read, self.reads if may_read and settings.INEXACT not in first else None)
            # Only one, since the transaction keeps that view's lock.
            if self.refreshed and self.recipe.has("ivm.refresh") and self.rng.random() < 0.2:
                refresh = node(f"SELECT ivm.refresh('{self.rng.choice(self.refreshed)}')", construct="ivm.refresh")
                steps.insert(self.rng.randint(1, len(steps)), refresh)
        end = "ROLLBACK" if self.rng.random() < 0.08 else "COMMIT"
        return Transaction(self.number, f"BEGIN ISOLATION LEVEL {isolation}", (*first, *steps, *last), end)

    def _settings(self):
        """The SET commands at the start of a transaction, and at its end."""
        first, last = [], []
        if self.rng.random() < (0.3 if self.large_tables else 0.12):
            first.append(node("SET LOCAL work_mem = '64kB'", construct="tiny work_mem"))
        if self.rng.random() < (0.06 if self.alone and not self.large_tables else 0.15):
            threshold = 0.05 if self.large_tables else 1e-9
            first.append(node(f"SET LOCAL ivm.rebuild_threshold = {threshold}", construct="low rebuild threshold"))
        if self.rng.random() < self.oddness:
            first += settings.at_start(self.rng)
            last += settings.at_commit(self.rng) if self.rng.random() < 0.3 else []
        return first, last

    def _steps(self, may_read, reads):
        steps, savepoints = [], []
        # A prepared read is planned before the first write, and runs again after each.
        standing = [read for read in ([reads.some(), reads.some()] if reads else []) if "prepared" in read.form]
        steps += standing
        for number in range(self.rng.choice([1, 1, 2, 3, 4, 6])):
            if self.rng.random() < 0.15:
                savepoints.append(f"s{number}")
                steps.append(node(f"SAVEPOINT s{number}"))
            steps.append(self._write())
            steps += [make() for probability, make in self.extras if self.rng.random() < probability] + standing
            if may_read and self.rng.random() < 0.06:
                steps.append(READ)
            for _ in range(self.rng.choice([0, 0, 1, 3]) if reads else 0):
                write = optional(self._simple_write(self.rng.choice(self.tables))) if self.alone else None
                steps.append(reads.some(write))
            if savepoints and self.rng.random() < 0.5:
                position = self.rng.randrange(len(savepoints))
                command = self.rng.choice(["ROLLBACK TO", "ROLLBACK TO", "RELEASE"])
                steps.append(node(f"{command} {savepoints[position]}", construct=f"{command} SAVEPOINT"))
                del savepoints[position:]
        return steps

    def _write(self):
        table = self.rng.choice([self.tables[0], *self.tables, *self.large_tables * 2])
        # In plain PostgreSQL, ON CONFLICT on a partitioned table can fail during REINDEX CONCURRENTLY.
        may_upsert = table.keyed and (self.alone or not table.partitions)
        rules = {self._insert: 20, self._update: 24, self._delete: 20, self._merge: 7, self._insert_select: 3,
                 self._writable_cte: 5, self._caught_error: 2, self._churn: 1, self._truncate: 2 * self.alone,
                 self._upsert: 12 * may_upsert, self._change_key: 3 * table.keyed,
                 self._change_partitions: 25 * bool(self.alone and table.partitions),
                 self._insert_batch: 25 * (table.large and table.next_key < MAX_KEY),
                 self._update_all: 15 * table.large}
        return self._weighted(rules)(table)

    def _simple_write(self, table):
        return self.rng.choice([self._delete, self._update, self._insert])(table)

    def _weighted(self, weights):
        return self.rng.choices(list(weights), list(weights.values()))[0]

    def _new_rows(self, table):
        return table.rows(self.rng, [(table.fresh_key(), self.number) for _ in range(self.rng.randint(1, 3))])

    def _colliding_rows(self, table):
        keys = sorted({table.key_of(self.rng, self.number) for _ in range(self.rng.randint(1, 3))})
        return table.rows(self.rng, [(key, self.number) for key in keys])

    def _where(self, table):
        column = self.rng.choice(table.columns[:2]).text
        condition = self._weighted(LARGE_CONDITIONS if table.large else CONDITIONS)
        condition = condition.format(column=column, value=self.rng.choice(table.integers))
        if self.alone:
            return optional(f" WHERE {condition}")
        narrower = optional(f" AND ({condition})") if self.rng.random() < 0.7 else None
        return node(f" WHERE writer = {self.number}", narrower)

    def _assignments(self, table, source=None):
        assignments = []
        for column in self.rng.sample(table.columns, self.rng.randint(1, 2)):
            values = [table.value(self.rng, column)] * 4 + [f"{table.name}.{column.text}"]
            if column.type is INT:
                modulus = table.size if table.large else len(table.integers)
                values += [f"({table.name}.{column.text} + 1) % {modulus}", f"{table.name}.i1"]
            if source:
                values += [f"{source}.{column.text}"] * 6
            assignments.append(f"{column.text} = {self.rng.choice(values)}")
        return listing(assignments, keep=1)

    def _insert(self, table):
        return node(f"INSERT INTO {table.name} ", self._new_rows(table), construct="INSERT")

    def _update(self, table):
        return node(f"UPDATE {table.name} SET ", self._assignments(table), self._where(table), construct="UPDATE")

    def _delete(self, table):
        return node(f"DELETE FROM {table.name}", self._where(table), construct="DELETE")

    def _insert_batch(self, table):
        count = self.rng.choice([100, 600, 2000])
        return node(f"INSERT INTO {table.name} ", table.many_rows(self.rng, table.fresh_key(count), count, self.number),
                    construct="INSERT of a batch")

    def _update_all(self, table):
        return node(f"UPDATE {table.name} SET i0 = (i0 + 1) % 50, i1 = (i1 + 1) % {table.size}",
                    "" if self.alone else f" WHERE writer = {self.number}", construct="UPDATE of every row")

    def _change_partitions(self, table):
        name, make = self.rng.choice(list(table.partitions.changes(commits=False).items()))
        return node(make(), construct=name)

    def _truncate(self, table):
        refill = optional("; ", self._insert(table)) if self.rng.random() < 0.7 else None
        return node(f"TRUNCATE {table.name}", refill, construct="TRUNCATE")

    def _change_key(self, table):
        old = table.key_of(self.rng, self.number)
        return node(f"UPDATE {table.name} SET id = {table.fresh_key()} WHERE id = {old}", construct="key UPDATE")

    def _upsert(self, table):
        action = node("UPDATE SET ", self._assignments(table, "excluded")) if self.rng.random() < 0.8 else "NOTHING"
        return node(f"INSERT INTO {table.name} ", self._colliding_rows(table), " ON CONFLICT (id) DO ", action,
                    construct="ON CONFLICT")

    def _merge(self, table):
        if table.keyed:
            rows, condition = self._colliding_rows(table), f"{table.name}.id = s.id"
        else:  # One source row, since a target row may be matched only once.
            rows, condition = table.rows(self.rng, [(table.fresh_key(), self.number)]), f"{table.name}.i0 = s.i0"
        actions = [f" WHEN MATCHED AND {table.name}.i1 < 2 THEN DELETE",
                   node(" WHEN MATCHED THEN UPDATE SET ", self._assignments(table, "s")),
                   node(" WHEN NOT MATCHED THEN INSERT VALUES (", table.names("s."), ")")]
        return node(f"MERGE INTO {table.name} USING (", rows, ") s (", table.names(), f") ON {condition}",
                    "" if self.alone else f" AND {table.name}.writer = {self.number}", listing(actions, "", keep=1),
                    construct="MERGE")

    def _copy_one(self, table, source):
        """Insert a row that takes its integers, swapped, from one row of `source`."""
        values = ["i1", "i0"] + [table.value(self.rng, column) for column in table.columns[2:]]
        return node(f"INSERT INTO {table.name} SELECT ", table.fields(table.fresh_key(), values, self.number),
                    f" FROM (SELECT * FROM {source} ORDER BY i0, i1 LIMIT 1) s")

    def _insert_select(self, table):
        return node(self._copy_one(table, self.rng.choice(self.tables).name), construct="INSERT SELECT")

    def _writable_cte(self, table):
        first = self._simple_write(table)
        return node("WITH changed AS (", node(first, sort="write"), " RETURNING *) ",
                    self._copy_one(self.rng.choice(self.tables), "changed"), construct="writable CTE", sort="write")

    def _caught_error(self, table):
        return node("DO $$BEGIN ", self._simple_write(table),
                    "; RAISE 'undo'; EXCEPTION WHEN raise_exception THEN END$$", construct="caught error")

    def _churn(self, table):
        """Insert more rows than a tiny work_mem holds, and delete them again."""
        values = ["-g"] + [table.value(self.rng, column) for column in table.columns[1:]]
        fields = table.fields(f"-g - {10_000 * self.number}", values, self.number)
        return node(f"INSERT INTO {table.name} SELECT ", fields, " FROM generate_series(1, 1500) g; ",
                    f"DELETE FROM {table.name} WHERE i0 < 0", "" if self.alone else f" AND writer = {self.number}",
                    construct="bulk insert and delete")
