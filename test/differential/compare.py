"""Comparison of two results as bags of text rows. It owes nothing to the extension."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass

FLOAT_TYPES = (700, 701)
TOLERANCE = 1e-9
ROWS_SHOWN = 5


@dataclass(frozen=True)
class Result:
    columns: tuple  # Names and type OIDs.
    rows: Counter  # Of tuples of text or None.


def difference(view, query):
    """Words for how a view's result differs from its query's, or None if it does not."""
    if view.columns != query.columns:
        return f"the view's columns are {view.columns}, the query's {query.columns}"
    if view.rows == query.rows:
        return None
    floats = [oid in FLOAT_TYPES for _, oid in query.columns]
    unmatched, missing = defaultdict(list), []  # The view's rows, by their exact columns.
    for row in _sorted(view.rows - query.rows):
        unmatched[_exact_part(row, floats)].append(row)
    for row in _sorted(query.rows - view.rows):
        candidates = unmatched[_exact_part(row, floats)]
        if (match := next((other for other in candidates if all(map(_same, row, other, floats))), None)) is not None:
            candidates.remove(match)
        else:
            missing.append(row)
    extra = [row for rows in unmatched.values() for row in rows]
    return "\n".join(_describe("only in the view", extra) + _describe("only in the query", missing)) or None


def _sorted(rows):
    """In such an order that a row's match is usually the first candidate."""
    return sorted(rows.elements(), key=str)


def _exact_part(row, floats):
    return tuple(value for value, is_float in zip(row, floats) if not is_float)


def _same(a, b, is_float):
    if a == b or not is_float or None in (a, b):
        return a == b
    return math.isclose(float(a), float(b), rel_tol=TOLERANCE, abs_tol=TOLERANCE)


def _describe(label, rows):
    lines = [f"{label}: ({', '.join('NULL' if value is None else value[:60] for value in row)})"
             for row in rows[:ROWS_SHOWN]]
    return lines + ([f"{label}: {len(rows) - ROWS_SHOWN} more"] if len(rows) > ROWS_SHOWN else [])
