"""How deep an expression is, counted as the language's limit counts it."""

from __future__ import annotations

from touba_core.syntax import tree

# The operands of these are not complete expressions, so they have no wrapper of their own.
_UNWRAPPED = (tree.Binary, tree.Not, tree.FieldAccess, tree.NoneOf)
_NOT_EXPRESSIONS = (tree.Setting, tree.Hole)


def height(expression: tree.Expression) -> int:
    """Levels from the wrapper of a complete expression down to its deepest token."""
    deepest = 0
    pending: list[tuple[tree.Node, int]] = [(expression, 2)]
    while pending:
        node, level = pending.pop()
        deepest = max(deepest, level)
        for child in node.children():
            is_direct = isinstance(node, _UNWRAPPED) or isinstance(child, _NOT_EXPRESSIONS)
            pending.append((child, level + (1 if is_direct else 2)))
    return deepest
