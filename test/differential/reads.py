"""Queries that embed a view, for a transaction that has written its tables."""

from dataclasses import replace

from . import aggregates, expressions, queries, sources
from .datatypes import INT, ROUNDED, literal
from .steps import FORMS, STORED_CLAUSES, Read
from .tree import node


class Reads:
    """`subjects` are the views, as relations. `new_scope` gives a scope for a query that reads one.

    `indexed` has the column on which a view has an index, by the view's name.
    """

    def __init__(self, rng, recipe, subjects, new_scope, indexed):
        self.indexed = indexed
        self.rng, self.recipe, self.subjects, self.new_scope = rng, recipe, subjects, new_scope

    def some(self, write=None):
        """A read. If it uses a cursor, `write` is made between opening and fetching."""
        view = self.rng.choice(self.subjects)
        shape = self.rng.choice([_as_it_is, _whole_rows, _any_query, _any_query, _joined, _lateral, _in_subquery])
        form = self.rng.choice(["plain", "plain", *FORMS])
        if (key := self.indexed.get(view.text.sql)) and self.rng.random() < 0.6:
            query = _by_index(self.new_scope(view), view, key)
        else:
            query = shape(self.new_scope(view), self._disguised(view))
        parts = (query, write) if write and "cursor" in form else (query,)
        return Read(parts, construct=f"read: {form}", view=view.text.sql, form=form)

    def _disguised(self, view):
        """The view, or a subquery with its columns."""
        name, choice = view.text.sql, self.rng.random()
        if choice < 0.3:
            other = self.rng.choice([name, name, f"(SELECT * FROM {name} WHERE false) nothing"])
            kept = self.rng.choice(["= 1", "= 2", "= 2", "> 2", "= (SELECT 2)"])
            text = node(f"(SELECT * FROM (SELECT 1 AS branch, * FROM {name} UNION ALL SELECT 2, * FROM {other}) "
                        f"branches WHERE branch {kept})", construct="read: pruned UNION ALL", fallback=name)
        elif choice < 0.42 and self.recipe.has("stored views"):
            clause = self.rng.choice(list(STORED_CLAUSES))
            text = node(f"(SELECT * FROM {name}{clause})", fallback=name,
                        construct="read: TABLESAMPLE" if "SAMPLE" in clause else "read: system columns")
        else:
            return view
        return replace(view, text=text)


def _types(scope, view):
    return [column.type for column in scope.rng.choices(view.columns, k=scope.rng.randint(1, 3))]


def _as_it_is(scope, view):
    source = sources.aliased(scope, view)
    where = node(" WHERE ", expressions.predicate(scope.seeing(source.columns, view.size)), fallback="")
    return node("SELECT * FROM ", source.text, where, construct="read: filter")


def _by_index(scope, view, key):
    name, value, column = view.text.sql, literal(scope.rng, key.type, 0), key.text
    shapes = {
        "point": f"SELECT * FROM {name} WHERE {column} " + scope.rng.choice([f"= {value}", f"= {value}", "IS NULL"]),
        "range": f"SELECT * FROM {name} WHERE {column} {scope.rng.choice(['<', '>='])} {value}",
        "first rows": f"SELECT {column} FROM {name}{scope.rng.choice(['', f' WHERE {column} > {value}'])} "
                      f"ORDER BY {column}{aggregates.direction(scope)} LIMIT {scope.rng.randint(1, 4)}",
        "extremes": f"SELECT min({column}), max({column}) FROM {name}",
        "self join": f"SELECT one.* FROM {name} one JOIN (SELECT DISTINCT {column} FROM {name}) other USING ({column})",
    }
    shape = scope.rng.choice(list(shapes))
    return node(shapes[shape], construct=f"read by index: {shape}")


def _whole_rows(scope, view):
    exact = all(column.type is not ROUNDED for column in view.columns)
    targets = ["whole IS NULL, whole.*", "count(whole)"] + ["whole::text", "to_jsonb(whole)"] * exact
    return node(f"SELECT {scope.rng.choice(targets)} FROM ", view.text, " whole", construct="read: whole rows")


def _any_query(scope, view):
    return node(queries.query(scope, _types(scope, view), first=view).text, construct="read: any query")


def _beside_a_table(scope):
    """A table in FROM, the target that shows its row, and the scope of that query."""
    table = sources.aliased(scope, scope.rng.choice(scope.generator.tables))
    key = next(column for column in table.columns if column.type is INT)
    return table, node("SELECT ", key.text, " AS outer_key"), scope.seeing(table.columns, table.size)


def _joined(scope, view):
    table, select, scope = _beside_a_table(scope)
    inner = sources.aliased(scope, view)
    condition = expressions.link(scope, table.columns, inner.columns, ["="]) or "true"
    targets = "".join(f", {column.text}" for column in inner.columns[:len(view.columns)])
    kind = scope.rng.choice(["JOIN", "LEFT JOIN", "RIGHT JOIN"])
    return node(select, targets, " FROM ", table.text, f" {kind} ", inner.text, " ON ", condition,
                construct="read: join")


def _lateral(scope, view):
    table, select, scope = _beside_a_table(scope)
    inner = queries.query(scope.nested(), _types(scope, view), first=view)
    return node(select, ", beside.* FROM ", table.text, " LEFT JOIN LATERAL (", inner.text, ") beside ON true",
                construct="read: LATERAL")


def _in_subquery(scope, view):
    table, select, scope = _beside_a_table(scope)
    test = scope.rng.choice(["EXISTS", "NOT EXISTS", "1 IN", "1 NOT IN"])
    inner = queries.query(scope.nested(), [INT], first=view)
    return node(select, " FROM ", table.text, f" WHERE {test} (", inner.text, ")", construct="read: subquery")
