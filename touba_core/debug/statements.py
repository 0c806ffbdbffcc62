"""The statements of a declaration as a debugger sees them: where it can stop, and what is visible there."""

from __future__ import annotations

from collections.abc import Iterator

from touba_core.project.module import Item
from touba_core.semantics.facts import Local
from touba_core.syntax import tree
from touba_core.syntax.tokens import Token

# A `case` is left out. AIR tests one after the other, but the author means the one that is taken.
_STOPS = (
    *(tree.Bind, tree.Invocation, tree.Arm, tree.Match, tree.For, tree.While),
    *(tree.Give, tree.Stop, tree.Fallback),
)


def statements_of(declaration: tree.Callable) -> list[tree.Node]:
    """In the order of the text."""
    bodies = (clause for clause in declaration.clauses if isinstance(clause, tree.Do | tree.OnFailure))
    found = (node for body in bodies for node in tree.descendants(body) if isinstance(node, _STOPS))
    return sorted(found, key=lambda node: node.start)


def statement_for_line(statements: list[tree.Node], start: int, end: int) -> tree.Node | None:
    """The one that the line is a part of, or else the next."""
    for statement in statements:
        if statement.start >= start or (statement.start <= end and start < head_end(statement)):
            return statement
    return None


def head_end(statement: tree.Node) -> int:
    """Where it ends, without the blocks inside it."""
    match statement:
        case tree.Arm(condition=last) | tree.While(condition=last):
            return last.end
        case tree.Match(subject=last) | tree.For(collection=last):
            return last.end
        case tree.Approval() if outcomes := statement.every(tree.Outcome):
            before = (clause.end for clause in statement.clauses if clause.end <= outcomes[0].start)
            return max(before, default=statement.head.end)
    return statement.end


def visible_locals(item: Item, statement: tree.Node | None) -> dict[str, Local]:
    """A frame keeps the values of blocks that have ended, so only the text can tell."""
    declaration, facts = item.node, item.facts
    assert isinstance(declaration, tree.Callable)
    if facts is None or facts.symbol is None:
        return {}
    taken = zip(declaration.parameters, facts.symbol.parameters, strict=False)
    visible = {written.name.text: Local(written.name, known.type, "takes") for written, known in taken}
    for name in _declared_before(declaration, statement.start) if statement else ():
        if isinstance(local := facts.meanings.get(name), Local):
            visible[name.text] = local
    return visible


def _declared_before(holder: tree.Node, offset: int) -> Iterator[Token]:
    if isinstance(holder, tree.For):
        yield holder.item
    elif isinstance(holder, tree.Arm) and holder.present:
        yield holder.present
    for child in holder.children():
        if child.end <= offset:
            yield from _left_behind(child)
        elif child.start < offset:
            yield from _declared_before(child, offset)


def _left_behind(node: tree.Node) -> Iterator[Token]:
    if isinstance(node, tree.Bind | tree.Into):
        yield node.name
    elif isinstance(node, tree.Invocation):
        yield from (into.name for into in node.every(tree.Into))
