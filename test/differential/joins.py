"""Join conditions without a plain equality, from which the planner derives other conditions or several branches."""

from .datatypes import ARRAY, BIGINT, DATE, FLOAT, INT, LOCAL, MOMENT, NUMERIC, STAMP, TEXT
from .tree import fill, node

BANDS = ["({a1} BETWEEN {b1} - {gap} AND {b1} + {gap})", "({a1} > {b1} + {gap})", "({a1} = {b1} + {gap})",
         "({a1} >= {b1} AND {a1} < {b2} + {gap})"]
DISTANCES = ["(abs({a1} - {b1}) <= {gap})", "({a1} - {b1} BETWEEN 0 AND {gap})", "({a1} - {b1} > {gap})"]
ANY_TYPE = ["({a1} BETWEEN {b1} AND {b2})", "({a1} <= {b2} AND {b1} < {a2})", "({a1} = {b1} OR {a2} = {b2})",
            "({a1} = {b1} OR {b1} IS NULL)", "({a1} = {b1} OR ({a1} IS NULL AND {b1} IS NULL))",
            "(({a1}, {a2}) IS NOT DISTINCT FROM ({b1}, {b2}))", "({a1} = ANY (ARRAY[{b1}, {b2}]))",
            "({b1} <= {a1} AND ({b2} IS NULL OR {a1} < {b2}))"]
INTERVALS = ["interval '1 hour'", "interval '1 day'", "interval '1 month'"]
# For each type, the gaps of its bands and the templates that only it can take.
SHAPES = {
    INT: (["1", "2", "0.5"], BANDS + DISTANCES + ["(int8range({b1}, {b1} + 2) @> {a1}::bigint)"]),
    BIGINT: ([], []),
    NUMERIC: (["1", "1.5"], BANDS + DISTANCES),
    FLOAT: (["0.2", "1"], BANDS + DISTANCES),
    DATE: (["1", "interval '1 month'"], BANDS),
    STAMP: (INTERVALS, BANDS + ["({a1}::date = {b1}::date)"]),
    MOMENT: (INTERVALS, BANDS),
    LOCAL: (INTERVALS, BANDS),
    TEXT: ([], ["(lower({a1}) = lower({b1}) OR {a2} = {b2})", "(concat({a1}, {a2}) = {b1})"]),
}


def condition(scope, left, right):
    """A condition between the two lists of columns, or None if they have no type in common."""
    rng = scope.rng
    sides = dict(zip("ab", rng.sample([left, right], 2)))

    def of_type(side, datatype):
        return [column for column in sides[side] if column.type is datatype]

    if of_type("a", INT) and of_type("b", ARRAY) and scope.chance(0.3):
        value, array = rng.choice(of_type("a", INT)), rng.choice(of_type("b", ARRAY))
        return node("(", value.reference(), " = ANY (", array.reference(), "))", construct="join on an array")
    types = [each for each in SHAPES if of_type("a", each) and of_type("b", each)]
    if not types:
        return None
    datatype = rng.choice(types)
    gaps, templates = SHAPES[datatype]
    return fill(rng.choice(templates + ANY_TYPE),
                lambda name: rng.choice(gaps) if name == "gap" else rng.choice(of_type(name, datatype)).reference(),
                construct="join without an equality")
