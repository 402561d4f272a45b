"""Functions in LANGUAGE sql, which ivm inlines, and calls of them. Their bodies come from the same grammar as views.

A function with no label is volatile, so it takes a new snapshot where its caller keeps an old one. Only the views
under test call those, and only when there is one writer.
"""

from dataclasses import dataclass, replace

from . import expressions, queries
from .datatypes import BOOL, INT, column_names, literal
from .scope import Column
from .tree import listing, node, optional

COUNT = 6
KINDS = ["expression", "expression", "aggregate", "first row", "lookup", "set", "set"]


@dataclass(frozen=True)
class Function:
    name: str
    kind: str  # One of KINDS.
    parameters: tuple  # Of columns, whose texts are the parameters' names.
    default: str  # That of the last parameter, if it has one.
    results: tuple  # Types. Only a set may have several.
    volatile: bool

    @property
    def reads_tables(self):
        return self.kind != "expression"


def declare(scope, name, volatile):
    kind = scope.rng.choice(KINDS)
    usual = [INT, *(each for each in scope.generator.palette if each.canonical)]
    types = [INT, *scope.rng.choices(usual, k=scope.rng.randint(0, 2))]
    parameters = tuple(Column(f"arg{i}", each, object()) for i, each in enumerate(types))
    results = (scope.rng.choice([*usual, INT, BOOL]),)
    if kind == "set" and scope.chance(0.6):
        results = (INT, *results)
    return Function(name, kind, parameters, literal(scope.rng, types[-1]) if scope.chance(0.3) else None, results,
                    volatile)


def definition(scope, function):
    """CREATE OR REPLACE FUNCTION, with a new body each time."""
    parameters = ", ".join(f"{each.text} {each.type.sql}" for each in function.parameters)
    default = function.default and f" DEFAULT {function.default}"
    returns = ("SETOF " if function.kind == "set" else "") + function.results[0].sql
    if len(function.results) > 1:
        columns = zip(column_names(function.results), function.results)
        returns = f"TABLE ({', '.join(f'{name} {each.sql}' for name, each in columns)})"
    before, after = scope.rng.choice([(" AS $body$", "$body$"), (" BEGIN ATOMIC ", "; END")])
    return node(f"CREATE OR REPLACE FUNCTION {function.name}({parameters}", default, f") RETURNS {returns}",
                " LANGUAGE sql" + " STABLE" * (not function.volatile),
                optional(" STRICT") if scope.chance(0.3) else None,
                before, _body(scope, function), after, construct="CREATE OR REPLACE FUNCTION")


def _body(scope, function):
    arguments = [replace(each, text=f"${number}") if scope.chance(0.3) else each
                 for number, each in enumerate(function.parameters, 1)]
    datatype, inner = function.results[0], replace(scope, outer=(tuple(arguments),))
    if function.kind == "expression":
        return node("SELECT ", expressions.expression(replace(scope.seeing(arguments), depth=0), datatype, 3))
    if function.kind == "set":
        return queries.query(inner, list(function.results)).text
    if function.kind == "aggregate":
        return queries.single_row(inner, datatype)
    if function.kind == "lookup" and scope.generator.keyed_tables:
        table = scope.rng.choice(scope.generator.keyed_tables)
        value = expressions.expression(replace(inner.seeing(table.columns), depth=0), datatype)
        return node("SELECT ", value, " FROM ", table.text, f" WHERE id = {arguments[0].text}")
    return queries.ordered(inner, [datatype]).text


def _call(scope, function):
    parameters = function.parameters[:-1] if function.default and scope.chance(0.6) else function.parameters
    named = scope.chance(0.15)
    arguments = [node(f"{each.text} => " if named else None, expressions.expression(scope, each.type, size))
                 for each in parameters for size in [int(scope.chance(0.2))]]
    return node(f"{function.name}(", listing(reversed(arguments) if named else arguments), ")",
                construct=f"SQL function: {function.kind}")


def _pick(scope, wanted):
    """One of the wanted functions that the scope can afford. To read tables costs as much as a subquery."""
    candidates = [each for each in scope.generator.functions
                  if wanted(each) and (scope.can_nest or not each.reads_tables)]
    function = scope.rng.choice(candidates) if candidates else None
    if function and function.reads_tables:
        scope.generator.budget -= 1
    return function


def scalar_call(scope, datatype):
    """A call that returns one value of the type, or None."""
    function = _pick(scope, lambda each: each.kind != "set" and each.results == (datatype,))
    return function and _call(scope, function)


def set_call(scope, datatype=None):
    """The result types and the text of a call that returns a set, or None. With a type, it has only that column."""
    function = _pick(scope, lambda each: each.kind == "set" and (datatype is None or each.results == (datatype,)))
    return function and (function.results, _call(scope, function))
