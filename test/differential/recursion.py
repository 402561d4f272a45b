"""Recursive queries. Any relation with the integer columns i0 and i1 serves as a graph's edges.

The recursive relation is (i0 start, i1 node reached, payload). It terminates on every graph: under UNION its
values come from a finite set, and under UNION ALL each form has a bound that shrinking cannot remove.
"""

from dataclasses import replace

from . import expressions, queries, sources
from .datatypes import ARRAY, BOOL, INT, TEXT
from .scope import MAX_LARGE_SCANS, Column, Relation
from .tree import fill, node, optional

# construct: (weight, first payload, next payload, bound), for a row {r}, an edge {e} and any integer {int}.
FORMS = {
    "recursive UNION": (5, "0", "0", ""),
    "recursive UNION with payload": (2, "0", "({r}.i2 + {int}) % 3", ""),
    "recursive UNION with depth": (1, "0", "{r}.i2 + 1", " AND {r}.i2 < 4"),
    "recursive UNION ALL with depth": (2, "0", "{r}.i2 + 1", " AND {r}.i2 < 2"),
    "recursive UNION ALL, acyclic": (2, "1", "{r}.i2 * {int} % 7", " AND {e}.i0 < {e}.i1"),
    "recursive UNION ALL with path": (1, "ARRAY[{e}.i1]", "{r}.r2 || {e}.i1",
                                      " AND {e}.i1 <> ALL ({r}.r2) AND cardinality({r}.r2) < 4"),
    "recursive UNION ALL with CYCLE": (1, "0", "0", ""),
}


def recursive_query(scope, columns):
    name, inner = scope.name("r"), scope.nested()
    form = scope.rng.choices(list(FORMS), [rule[0] for rule in FORMS.values()])[0]
    own = queries.output_columns([INT, INT, ARRAY if "path" in form else INT])
    operator = " UNION ALL " if "ALL" in form else " UNION "
    # A large graph is walked from one start only, and never along every path.
    large = "ALL" not in form and not scope.outer and scope.can_read_large and scope.chance(0.5)
    graph = sources.large_table(scope) if large else None
    # The queries below a recursion are evaluated for each of its rounds.
    inner = inner.seeing((), MAX_LARGE_SCANS + 1) if scope.generator.large_tables else inner
    definition = node(f"WITH RECURSIVE {name} ({', '.join(column.text for column in own)}) AS (",
                      _anchor(inner, form, graph), operator, _step(inner, form, name, own, graph), ")", construct=form)
    clauses, marks = _search_and_cycle(scope, form)
    body = queries.reader(scope, Relation(node(name), own + marks, 25, large), columns)
    clause = optional(definition, clauses, " ", construct="correlated recursion" if scope.outer else None)
    return replace(body, text=node(clause, body.text))


def _edges(scope, form, graph=None):
    """An alias, a FROM item and its columns. UNION ALL gets few edges, since it enumerates every path."""
    table = scope.generator.tables[0] if scope.chance(0.7) else scope.rng.choice(scope.generator.tables)
    if graph:
        table = graph
    elif "CYCLE" in form:
        table = replace(table, columns=[column for column in table.columns if column.text in ("i0", "i1")],
                        text=node("(SELECT DISTINCT i0 % 4 AS i0, i1 % 4 AS i1 FROM ", table.text, ")"))
    elif "ALL" not in form and scope.can_nest and scope.chance(0.3):
        table = sources.subquery(scope, [INT, INT])
        table = replace(table, text=node(table.text, construct="query below recursion"))
    alias = scope.name("e")
    columns = [replace(column, text=f"{alias}.{column.text}") for column in table.columns]
    return alias, node(table.text, f" {alias}"), columns


def _anchor(scope, form, graph):
    edge, item, columns = _edges(scope, form, graph)
    scope = scope.seeing(columns, 10)
    if scope.outer:
        condition = expressions.link(scope, columns, scope.outer[0], ["="])
    else:
        condition = f"{edge}.i0 <= {scope.rng.randint(0, 2)}" if scope.chance(0.6) else expressions.predicate(scope)
    start = f"{edge}.i0" if scope.chance(0.6) and not graph else "0"
    return node(f"SELECT {start}, {edge}.i1, ", fill(FORMS[form][1], lambda _: edge), " FROM ", item,
                optional(" WHERE ", condition) if condition else None)


def _step(scope, form, name, own, graph):
    _, _, payload, bound = FORMS[form]
    row = scope.name("a")
    edge, item, columns = _edges(scope, form, graph)
    inner = scope.seeing([replace(column, text=f"{row}.{column.text}") for column in own] + columns, 20)
    joins = [f"{name} {row} JOIN ", item, f" ON {edge}.i0 = {row}.i1"]
    if "ALL" not in form and scope.chance(0.2):
        other, item, _ = _edges(scope, form)
        kind = scope.rng.choice(["JOIN", "LEFT JOIN"])
        unmatched = f" WHERE {other}.i1 IS NULL" if kind == "LEFT JOIN" and scope.chance(0.5) else ""
        joins.append(optional(f" {kind} ", item, f" ON {other}.i1 = {edge}.i1", unmatched,
                              construct=f"{kind} inside recursion"))
    elif scope.chance(0.5):
        condition = expressions.predicate(inner)
        joins.append(optional(" WHERE ", condition,
                              construct="subquery inside recursion" if "SELECT" in condition.sql else None))

    def provide(placeholder):
        return {"r": row, "e": edge}.get(placeholder) or expressions.expression(inner, INT)

    joins.insert(3, fill(bound, provide))
    return node(f"SELECT {row}.i0, {edge}.i1, ", fill(payload, provide), " FROM ", *joins)


def _search_and_cycle(scope, form):
    """The SEARCH and CYCLE clauses, and the columns that they add."""
    clauses, marks = [], []
    if "ALL" in form and scope.chance(0.25):
        order = scope.rng.choice(["DEPTH", "BREADTH"])
        clauses.append(optional(f" SEARCH {order} FIRST BY i1 SET place", construct="SEARCH"))
        marks.append(Column("place::text", TEXT))
    if "CYCLE" in form:
        clauses.append(" CYCLE i1 SET looped USING trail")
        marks += [Column("looped", BOOL, object()), Column("trail::text", TEXT)]
    return node(*clauses), marks
