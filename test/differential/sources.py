"""FROM clauses: tables, views, subqueries, functions and the joins between them."""

from dataclasses import replace

from . import clock, expressions, functions, joins, queries, thresholds
from .datatypes import BOOL, INT, JSONB, LTREE, MOMENT, ROUNDED, ROW, TEXT, column_names, literal
from .scope import MAX_WORK, Column, Level, Relation
from .tree import listing, node

FROM_ITEM = "from item"
JOINS = [(10, Level.CORE, "JOIN"), (1, Level.CORE, "CROSS JOIN"), (6, Level.FULL, "LEFT JOIN"),
         (2, Level.FULL, "RIGHT JOIN"), (3, Level.FULL, "FULL JOIN")]
FUNCTIONS = [(INT, "generate_series(0, {int} % 3)"), (INT, "unnest(({array})[1:3])"),
             (TEXT, "string_to_table(left({text}, 3), NULL)"), (JSONB, "jsonb_path_query({jsonb}, '$[0 to 2]')")]


def from_clause(scope, wanted, first=None):
    """A join tree that starts with `first`, if given. Its subqueries try to supply the `wanted` types."""
    tree = aliased(scope, first) if first else _item(scope, wanted)
    joins = scope.rng.choices([0, 1, 2, 3], [9, 8, 3, 1])[0]
    for number in range(joins):
        if scope.generator.budget <= 0 or tree.size * scope.work * 3 > MAX_WORK:
            break
        scope.generator.budget -= 1
        tree = _join(scope, tree, wanted, number)
    if scope.compares_with_bound(0.2):
        tree = _join_with_bounds(scope, tree)
    return tree


def aliased(scope, relation, keyword=""):
    """A relation as an item of FROM, with qualified columns."""
    alias = scope.name("a")
    columns = [replace(column, text=f"{alias}.{column.text}") for column in relation.columns]
    if scope.chance(0.08, Level.FULL) and all(column.type is not ROUNDED for column in columns):
        forms = [(f"{alias}::text", TEXT), (f"({alias} IS NULL)", BOOL), (f"to_jsonb({alias})::text", TEXT)]
        text, datatype = scope.rng.choice(forms)
        columns.append(Column(node(text, construct="whole-row value"), datatype))
    if relation.text.sql == ROW.sql and scope.chance(0.3, Level.FULL):
        columns.append(Column(node(alias, construct="whole-row value"), ROW))
    first_table = scope.generator.tables[0].text
    text = node(keyword, relation.text, f" {alias}", sort=FROM_ITEM, fallback=f"{first_table} {alias}")
    return Relation(text, columns, relation.size)


def subquery(scope, types):
    inner = queries.query(scope.nested(), types)
    return replace(inner, text=node("(", inner.text, ")", construct="FROM subquery"))


def _item(scope, wanted):
    if scope.reads_clock(0.07):
        return aliased(scope, clock.calendar(scope))
    if scope.calls_function(0.1) and (call := functions.set_call(replace(scope, columns=()))):
        return _rows_of_call(scope, *call)
    if scope.can_nest and scope.chance(0.33):
        return aliased(scope, subquery(scope, _supply(scope, wanted)))
    if scope.chance(0.03, Level.FULL):
        return aliased(scope, _values(scope))
    named = [each for each in (*scope.ctes, *scope.generator.views)
             if each.size * scope.work < MAX_WORK / 4 and (scope.can_read_large or not each.large)]
    if named and scope.chance(0.4 if scope.ctes else 0.12):
        chosen = scope.rng.choice([each for each in named if each in scope.ctes] or named)
        scope.generator.reads_large |= chosen.large
        return aliased(scope, chosen)
    if scope.can_read_large and scope.chance(0.7):
        return aliased(scope, _key_join(scope) if scope.chance(0.35) else large_table(scope))
    return aliased(scope, scope.rng.choice(scope.generator.tables))


def large_table(scope):
    scope.generator.reads_large = True
    table = scope.rng.choice(scope.generator.large_tables)
    return replace(table, text=node(table.text, construct="large table"))


def _key_join(scope):
    """Two large tables, joined as items are to their orders. The key keeps the result as small as they are."""
    items, orders = large_table(scope), large_table(scope)
    kind = scope.choose([join for join in JOINS if join[2] != "CROSS JOIN"])
    columns = [replace(column, origin=object()) for column in orders.columns]
    targets = listing(node(f"{'item' if column.text in ('id', 'i1') else 'parent'}.{column.text}", column=column.origin)
                      for column in columns)
    text = node("(SELECT ", targets, " FROM ", items.text, f" item {kind} ", orders.text,
                " parent ON parent.id = item.i1)", construct="join of large tables")
    return Relation(text, columns, items.size)


def _supply(scope, wanted):
    """The types of a subquery: always an integer to join on."""
    types = [INT, *scope.rng.sample(wanted, min(len(wanted), 2)), *([scope.some_type()] if scope.chance(0.3) else [])]
    return types + [MOMENT] * scope.reads_clock(0.6)


def _values(scope):
    types = [INT, scope.rng.choice(scope.generator.palette)]
    rows = [node("(", ", ".join(literal(scope.rng, each) for each in types), ")") for _ in range(3)]
    names = column_names(types)
    text = node("(SELECT * FROM (VALUES ", listing(rows, keep=1), f") v ({', '.join(names)}))", construct="VALUES")
    return Relation(text, [Column(name, each, object()) for name, each in zip(names, types)], len(rows))


def set_returning_call(scope, datatype=None):
    """The type and the text of a function call that returns a few rows, or None if none has the type."""
    if scope.reads_clock(0.5) and (call := clock.series(scope, datatype)):
        return call
    if datatype and scope.calls_function(0.7) and (call := functions.set_call(scope, datatype)):
        return datatype, call[1]
    candidates = [(result, template) for result, template in FUNCTIONS
                  if datatype in (None, result) and expressions.usable(scope, template)]
    if not candidates:
        return None
    result, template = scope.rng.choice(candidates)
    return result, expressions.from_template(scope, template)


def _rows_of_call(scope, types, call):
    """A call of a SQL function as an item of FROM. The order of its rows is not fixed, so it has no ordinality."""
    alias, names = scope.name("a"), column_names(types)
    columns = [Column(f"{alias}.{name}", each, object()) for name, each in zip(names, types)]
    return Relation(node(call, f" {alias} ({', '.join(names)})"), columns, 8)


def _function(scope):
    if scope.calls_function(0.7) and (call := functions.set_call(scope)):
        return _rows_of_call(scope, *call)
    datatype, call = set_returning_call(scope)
    alias, [name] = scope.name("a"), column_names([datatype])
    columns = [Column(f"{alias}.{name}", datatype, object())]
    if scope.chance(0.3):
        columns.append(Column(f"{alias}.ordinal::int", INT))
        text = node(call, f" WITH ORDINALITY {alias} ({name}, ordinal)", construct="WITH ORDINALITY")
    else:
        text = node(call, f" {alias} ({name})")
    return Relation(node(text, construct="function in FROM"), columns, 2)


def _join(scope, left, wanted, number):
    kind = scope.choose(JOINS)
    if kind not in ("RIGHT JOIN", "FULL JOIN") and scope.chance(0.22, Level.FULL):
        return _lateral_join(scope, left, kind, wanted)
    costlier = scope.seeing((), max(1, left.size / 4))
    right = _item(costlier, wanted)
    if scope.generator.budget > 0 and left.size * right.size * scope.work < MAX_WORK / 2 and scope.chance(0.15):
        scope.generator.budget -= 1
        right = _join(costlier, right, wanted, 0)
        right = replace(right, text=node("(", right.text, ")", construct="nested join", sort=FROM_ITEM))
        number += 1
    columns, size = left.columns + right.columns, left.size * right.size
    if kind == "CROSS JOIN":
        condition = None
    elif number == 0 and all(_has_first_integer(side) for side in (left, right)) and scope.chance(0.1):
        alias = scope.name("u")
        condition, size = node(f" USING (i0) AS {alias}", construct="USING"), size / 4
        columns = columns + [Column(f"{alias}.i0", INT)]
    else:
        condition, selectivity = _condition(scope.seeing(columns, size), left, right, kind)
        size *= selectivity
    text = node(left.text, f" {kind} ", right.text, condition, construct=kind, sort=FROM_ITEM)
    if number > 0:
        text = node(text, construct="many-way join", sort=FROM_ITEM)
    if {column.origin for column in left.columns} & {column.origin for column in right.columns} - {None}:
        text = node(text, construct="self join", sort=FROM_ITEM)
    return Relation(text, columns, max(size, left.size))


def _join_with_bounds(scope, left):
    right = aliased(scope, scope.rng.choice(scope.bounds))
    kind = scope.rng.choice(["JOIN", "JOIN", "LEFT JOIN", "CROSS JOIN"])
    condition = None
    if kind != "CROSS JOIN":
        condition = node(" ON ", thresholds.join_condition(scope, left.columns, right.columns))
    text = node(left.text, f" {kind} ", right.text, condition, construct="threshold: join", sort=FROM_ITEM)
    return Relation(text, left.columns + right.columns, left.size)


def _has_first_integer(relation):
    return any(str(column.text).endswith(".i0") for column in relation.columns)


def _condition(scope, left, right, kind):
    """An ON clause and its selectivity. PostgreSQL runs a full join only on an equality or a constant."""
    equality = kind == "FULL JOIN" or scope.chance(0.72)
    operators = ["="] if equality else expressions.COMPARISONS[1:] + ["IS NOT DISTINCT FROM"] * 2
    sides = [[column for column in side.columns if column.origin] for side in (left, right)]
    first = expressions.link(scope, *sides, operators)
    if not equality and scope.chance(0.6):
        first = joins.condition(scope, *sides) or first
    if not first or scope.chance(0.04):
        return node(" ON ", scope.rng.choice(["true", "true", "false"]), construct="constant join condition"), 1
    # Before PostgreSQL 17 ltree cannot be hashed, and a full merge join takes no other condition.
    needs_merge = kind == "FULL JOIN" and all(any(column.type is LTREE for column in side) for side in sides)
    if not scope.chance(0.5 if scope.generator.timed else 0.3) or needs_merge:
        return node(" ON ", first, construct=None if equality else "theta join"), 0.25 if equality else 0.6
    second = expressions.link(scope, *sides, ["="]) if scope.chance(0.3) else expressions.predicate(scope)
    if scope.chance(0.25):
        second = joins.condition(scope, *sides) or second
    connective = " OR " if kind != "FULL JOIN" and scope.chance(0.3) else " AND "
    both = node("(", first, connective, second, ")", sort=BOOL, fallback="true", construct="compound join condition")
    return node(" ON ", both), 0.7 if connective == " OR " else 0.25


def _lateral_join(scope, left, kind, wanted):
    inner = scope.seeing(left.columns, left.size)
    if inner.can_nest and scope.chance(0.4 if scope.generator.timed or scope.generator.functions else 0.7):
        right = aliased(scope, subquery(inner, _supply(scope, wanted)), node("LATERAL ", construct="LATERAL"))
    else:
        right = _function(inner)
    columns, condition = left.columns + right.columns, None
    if kind != "CROSS JOIN":
        condition = node(" ON ", expressions.predicate(inner.seeing(columns)) if scope.chance(0.3) else "true")
    text = node(left.text, f" {kind} ", right.text, condition, construct=kind, sort=FROM_ITEM)
    return Relation(text, columns, left.size * max(1, right.size / 2))
