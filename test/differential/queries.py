"""Queries whose columns have the wanted types."""

from dataclasses import dataclass, replace

from . import aggregates, clock, expressions, recursion, sources
from .datatypes import INT, ROUNDED, column_names
from .scope import Column, Level, Relation
from .tree import constructs, listing, node, optional

SET_OPERATIONS = [(4, Level.CORE, "UNION ALL"), (2, Level.FULL, "UNION"), (1, Level.FULL, "INTERSECT"),
                  (1, Level.FULL, "INTERSECT ALL"), (2, Level.FULL, "EXCEPT"), (2, Level.FULL, "EXCEPT ALL")]
SHAPES = [(10, Level.CORE, "plain"), (7, Level.CORE, "grouped"), (2, Level.FULL, "window"),
          (0.5, Level.FULL, "grouped window"), (0.7, Level.FULL, "set-returning")]


@dataclass(frozen=True)
class QuerySort:
    """The sort of a query's node."""

    names: tuple


def query(scope, types, columns=None, first=None):
    """Any query. The arms of a set operation share their `columns`; `first` is a relation that it must read."""
    columns = columns or output_columns(types)
    if scope.can_nest and not first and scope.reads_clock(0.1):
        result = _with_parameters(scope, columns)
    elif scope.can_nest and not first and scope.chance(0.5 if scope.depth > 2 else 0.15, Level.RECURSIVE):
        result = recursion.recursive_query(scope, columns)
    elif scope.can_nest and not first and scope.chance(0.08):
        result = _with(scope, columns)
    elif scope.can_nest and scope.chance(0.16):
        result = _set_operation(scope, columns, first)
    elif ROUNDED not in types and scope.chance(0.14, Level.FULL):
        result = _top(scope, columns, first)
    else:
        distinct = all(each.canonical for each in types) and scope.chance(0.2)
        select = _Select(scope, columns, first)
        result = select.relation(None)
        # PostgreSQL 15 drops a grouping set's NULL under DISTINCT if WHERE fixes the key.
        if distinct and not {"ROLLUP", "CUBE", "GROUPING SETS"} & set(constructs(result.text)):
            result = select.relation(optional("DISTINCT ", construct="DISTINCT"))
    return replace(result, text=node(result.text, sort=QuerySort(tuple(column.text for column in columns))))


def output_columns(types):
    return [Column(name, each, object()) for name, each in zip(column_names(types), types)]


def ordered(scope, types):
    """A query that returns its rows in a total order."""
    select = _Select(scope, output_columns(types))
    return select.relation(suffix=select.total_order())


def single_row(scope, datatype):
    """The text of a query that returns at most one row."""
    columns = output_columns([datatype])
    if datatype is not ROUNDED and scope.chance(0.3):
        return node(ordered(scope, [datatype]).text, " LIMIT 1", construct="LIMIT")
    source, inner, where = rows(scope, [datatype])
    value = aggregates.aggregate(inner, datatype)
    value = value.text if value else node("CASE WHEN count(*) > 1 THEN ", datatype.values[-1], " END")
    return node("SELECT ", value, f" AS {columns[0].text} FROM ", source.text, where)


def rows(scope, wanted, first=None):
    """A FROM clause, its scope, and a WHERE clause that is usually correlated if it can be."""
    source = sources.from_clause(scope, wanted, first)
    inner = scope.seeing(source.columns, source.size)
    conditions = []
    for level, outer in enumerate(scope.outer[:2]):
        if scope.chance(0.6 if level else 0.75):
            condition = expressions.link(inner, source.columns, outer, ["="] * 14 + expressions.COMPARISONS)
            if condition:
                conditions.append(node(condition, construct="correlation over two levels" if level else "correlation"))
    if scope.chance(0.6 if scope.generator.timed or scope.bounds else 0.4):
        conditions.append(expressions.predicate(inner))
    where = optional(" WHERE ", listing(conditions, " AND ", keep=1), construct="WHERE") if conditions else None
    return source, inner, where


class _Select:
    """One SELECT, to which the caller may still add DISTINCT and ORDER BY."""

    def __init__(self, scope, columns, first=None):
        types = [column.type for column in columns]
        shape = scope.choose(SHAPES)
        source, scope, where = rows(scope, types, first)
        self.columns, self.size, self.clauses = columns, source.size, [" FROM ", source.text, where]
        outputs = [None] * len(types)
        if "grouped" in shape:
            scope, outputs, clause = aggregates.group(scope, types)
            self.clauses.append(clause)
            self.size = min(self.size, 8)
        if "window" in shape:
            scope, outputs, clause = aggregates.window(scope, types)
            self.clauses.append(clause)
        self.scope = scope
        self.values = [output.reference() if output and (shape != "grouped" or scope.chance(0.85))
                       else expressions.expression(scope, datatype, 2) for output, datatype in zip(outputs, types)]
        if shape == "set-returning" and (call := sources.set_returning_call(scope, types[-1])):
            self.values[-1] = node(call[1], construct="function in select list", sort=types[-1])
            self.size *= 2

    def total_order(self, leading=()):
        keys = [aggregates.tie_breaker(self.scope, column.text if column.type.canonical else value, column.type,
                                       column.origin) for column, value in zip(self.columns, self.values)]
        self.scope.rng.shuffle(keys)
        return node(" ORDER BY ", listing([*leading, *keys]))

    def some_key(self):
        """Something to sort or group by that need not be in the output."""
        candidates = [column for column in self.scope.columns if column.type.comparable]
        return node(self.scope.rng.choice(candidates).text if candidates else "0::int")

    def relation(self, prefix=None, suffix=None):
        targets = listing(node(value, f" AS {column.text}", column=column.origin)
                          for column, value in zip(self.columns, self.values))
        return Relation(node("SELECT ", prefix, targets, *self.clauses, suffix), self.columns, self.size)


def _limit(scope):
    count, offset = scope.rng.choice([1, 1, 2, 3, 5]), scope.rng.randint(1, 2)
    return node(optional(f" LIMIT {count}", construct="LIMIT") if scope.chance(0.85) else None,
                optional(f" OFFSET {offset}", construct="OFFSET") if scope.chance(0.3) else None)


def _top(scope, columns, first):
    select = _Select(scope, columns, first)
    key = select.some_key()
    leading = node(key, aggregates.direction(scope))
    form = scope.rng.choice(["LIMIT", "LIMIT", "LIMIT", "WITH TIES", "DISTINCT ON", "DISTINCT ON"])
    if form == "DISTINCT ON":
        return select.relation(optional("DISTINCT ON (", key, ") ", construct=form), select.total_order([leading]))
    if form == "WITH TIES":
        fetch = f" FETCH FIRST {scope.rng.randint(1, 3)} ROWS WITH TIES"
        return select.relation(suffix=optional(" ORDER BY ", leading, fetch, construct=form))
    order = select.total_order([leading] if scope.chance(0.4) else [])
    return select.relation(suffix=optional(order, _limit(scope), construct="ORDER BY"))


def _set_operation(scope, columns, first):
    types = [column.type for column in columns]
    canonical = all(each.canonical for each in types)
    operation = scope.choose(SET_OPERATIONS) if canonical else "UNION ALL"
    inner = scope.nested()
    left, right = query(inner, types, columns, first), query(inner, types, columns)
    text = node("(", left.text, f") {operation} (", right.text, ")", construct=operation)
    if canonical and scope.chance(0.1, Level.FULL):
        keys = listing(aggregates.tie_breaker(scope, each.text, each.type) for each in columns)
        text = node(text, optional(" ORDER BY ", keys, _limit(scope), construct="ORDER BY"))
    return Relation(text, columns, left.size + right.size if "UNION" in operation else left.size)


def _with(scope, columns):
    types = [column.type for column in columns]
    definition, name = query(scope.nested(), [INT, *types[:2]]), scope.name("c")
    cte = replace(definition, text=node(name), large=scope.generator.reads_large)
    hint = optional(scope.rng.choice(["", "", "MATERIALIZED ", "NOT MATERIALIZED "]))
    body = reader(scope, cte, columns)
    clause = optional(f"WITH {name} AS ", hint, "(", definition.text, ") ", construct="CTE")
    return replace(body, text=node(clause, body.text))


def _with_parameters(scope, columns):
    """A query that compares its rows with a CTE of values from the clock."""
    definition, name = clock.parameters(scope), scope.name("c")
    scope = replace(scope, bounds=(replace(definition, text=node(name)),))
    body = query(scope, [column.type for column in columns], columns, scope.rng.choice(scope.generator.tables))
    hint = optional(scope.rng.choice(["", "", "MATERIALIZED "]))
    return replace(body, text=node(optional(f"WITH {name} AS ", hint, "(", definition.text, ") "), body.text))


def reader(scope, cte, columns):
    """A query that reads a CTE, and has no WITH clause of its own."""
    ctes = scope.ctes if cte.large else (*scope.ctes, cte)
    return query(replace(scope, ctes=ctes), [column.type for column in columns], columns, cte)
