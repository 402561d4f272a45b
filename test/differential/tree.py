"""SQL text as a tree that knows how it may be simplified, so that the shrinker needs to know no SQL.

A simplification need not be valid: the server rejects those. But a valid one must keep the query deterministic,
so whatever determinism rests on (a tie-breaker, a recursion's bound) is built without a `sort` and not droppable.
"""

import re
from dataclasses import dataclass, replace
from functools import cached_property


@dataclass(frozen=True, eq=False)
class Node:
    """Text and child nodes. A node that occurs twice in a tree is always simplified in both places."""

    parts: tuple
    construct: str = None  # The name under which it is counted.
    sort: object = None  # Any descendant of the same sort may take its place.
    fallback: str = None  # So may this text.
    separator: str = ""
    keep: int = None  # Parts may be dropped, down to this many.
    column: object = None  # It defines, fills or orders by this column, and is dropped with it.

    @cached_property
    def sql(self):
        return self.separator.join(map(str, self.parts))

    def __str__(self):
        return self.sql


def node(*parts, **properties):
    return Node(tuple(part for part in parts if part), **properties)


def optional(*parts, construct=None):
    return node(*parts, construct=construct, fallback="")


def listing(items, separator=", ", keep=None):
    return Node(tuple(items), separator=separator, keep=keep)


def fill(template, provide, **properties):
    """Replace each {name} in a template by provide(name). Numbered ones, as in {int1}, are provided only once."""
    parts = re.split(r"\{([a-z]+\d?)\}", template)
    numbered = {}
    for position in range(1, len(parts), 2):
        name = parts[position]
        if name[-1].isdigit():
            if name not in numbered:
                numbered[name] = provide(name[:-1])
            parts[position] = numbered[name]
        else:
            parts[position] = provide(name)
    return node(*parts, **properties)


def walk(root):
    """Every node of a tree once, breadth first."""
    nodes, seen = [root], {root}
    for parent in nodes:
        for part in parent.parts:
            if isinstance(part, Node) and part not in seen:
                seen.add(part)
                nodes.append(part)
    return nodes


def constructs(root):
    return {each.construct for each in walk(root) if each.construct}


def substitute(root, replacements):
    """A copy of a tree with some nodes replaced; a replacement of None drops the node."""
    done = dict(replacements)

    def visit(part):
        if isinstance(part, str):
            return part
        if part not in done:
            parts = tuple(new for new in map(visit, part.parts) if new is not None)
            done[part] = part if parts == part.parts else replace(part, parts=parts)
        return done[part]

    return visit(root)


def without_column(root, column):
    return substitute(root, {each: None for each in walk(root) if each.column == column})


def simplifications(target):
    """The simpler nodes that may replace a node, shortest first."""
    candidates = []
    if target.sort is not None:
        candidates += [each for each in walk(target) if each.sort == target.sort]
    if target.keep is not None and len(target.parts) > target.keep:
        candidates += [replace(target, parts=target.parts[:i] + target.parts[i + 1:]) for i in range(len(target.parts))]
    shorter = {each.sql: each for each in candidates if len(each.sql) < len(target.sql)}
    if target.fallback not in (None, target.sql) and len(target.fallback) <= len(target.sql):
        shorter[target.fallback] = node(target.fallback)
    return sorted(shorter.values(), key=lambda each: len(each.sql))
