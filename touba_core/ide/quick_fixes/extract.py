"""Extracts an expression to a `bind` above its statement."""

from __future__ import annotations

from itertools import pairwise
from typing import assert_never

from touba_core.base.diagnostic import shortened
from touba_core.base.spans import FileSpan, Span
from touba_core.ide.edits import Action, Change, Edit, insertion, joined
from touba_core.ide.quick_fixes.site import (
    EditSite,
    first_comment_above,
    fresh_name,
    holds,
    item_at,
    stem_for,
)
from touba_core.ide.quick_fixes.trial import Importer, Trial
from touba_core.project.snapshot import Snapshot
from touba_core.semantics import literals
from touba_core.semantics.facts import Local
from touba_core.semantics.types import BOOLEAN, UNKNOWN
from touba_core.syntax import tree

# These fail on a zero divisor, or outside the range of their type.
_ARITHMETIC = ("+", "-", "*", "/", "//", "%")


def extract_to_bind(snapshot: Snapshot, selection: FileSpan) -> Action | None:
    """The action that extracts the smallest expression around the selection that is more than a name."""
    program = snapshot.program(selection.path)
    site = EditSite(snapshot, program, item_at(program, selection.start))
    at = _trimmed(site, selection)
    blocks, path = site.blocks_around(at), site.nodes_around(at)
    while path and not _is_worth_naming(site, path[-1]):
        path.pop()
    while path[1:] and isinstance(path[-2], tree.Group):
        path.pop()
    if not (blocks and path and isinstance(value := path[-1], tree.Expression)):
        return None
    block, index = blocks[-1]
    statement = block[index]
    inner = tree.without_parentheses(value)
    importer = Importer(site)
    written = importer.type(site.type_of(value))
    if written is None or not _can_move(site, path[path.index(statement) :], value):
        return None
    name = fresh_name(site, _stem(site, path[-2], inner))
    edits = [
        _above(site, statement, f"bind {name} as {written} = {site.text(inner)}"),
        site.replace(value, name),
    ]
    # Some places take only a literal, and some types hold only where the expression stands.
    if Trial(site, edits, importer.imported).added_errors:
        return None
    title = f"Extract `{shortened(site.text(inner), 30)}` to a `bind`"
    return Action(title, Change(joined([*importer.imports(), *edits])), "refactor.extract")


def _trimmed(site: EditSite, selection: FileSpan) -> Span:
    start, end = selection.start - site.item.offset, selection.end - site.item.offset
    text = site.text(Span(start, end))
    start += len(text) - len(text.lstrip())
    return Span(start, start + len(text.strip()))


def _is_worth_naming(site: EditSite, node: tree.Node) -> bool:
    """Whether the node is a typed expression other than a name. The `Enum` of `Enum.member` has no type."""
    if not isinstance(node, tree.Expression) or isinstance(tree.without_parentheses(node), tree.Name):
        return False
    return site.type_of(node) is not UNKNOWN


def _can_move(site: EditSite, path: list[tree.Node], value: tree.Expression) -> bool:
    """Whether the value means the same above its statement. `path` leads from the statement to it."""
    facts, statement = site.item.facts, path[0]
    if facts is None or any(
        holds(line, Span(value.start, value.start)) for line in site.item.chunk.damage.lines
    ):
        return False
    nodes = list(tree.descendants(value))
    for node in nodes:
        local = facts.meanings.get(node.token) if isinstance(node, tree.Name) else None
        if isinstance(local, Local) and holds(statement, local.name) and not holds(value, local.name):
            return False
    # Above its guard, `total / count` would fail where `count > 0 and total / count > 5` does not.
    is_guarded = any(_is_conditional(parent, child) for parent, child in pairwise(path))
    return not (is_guarded and any(_can_fail(node) for node in nodes if isinstance(node, tree.Expression)))


def _is_conditional(parent: tree.Node, child: tree.Node) -> bool:
    match parent:
        case tree.Binary():
            return parent.operator.text in ("and", "or") and child is parent.right
        case tree.Comprehension():
            return child is not parent.collection
        case tree.If():
            return child is not parent.arms[0]
    return isinstance(parent, tree.Parallel) and isinstance(child, tree.With)


def _can_fail(node: tree.Expression) -> bool:
    match node:
        case tree.Binary():
            return node.operator.text in _ARITHMETIC
        case tree.BuiltinForm():
            return node.keyword.text in ("date", "sum") and literals.literal(node) is None
        # A record checks its constraints, and a comprehension the host's limit on loops.
        case tree.Record() | tree.Copy() | tree.Comprehension():
            return True
        case tree.Scalar() | tree.Name() | tree.Template() | tree.Group() | tree.ListLiteral():
            return False
        case tree.NoneOf() | tree.FieldAccess() | tree.Not() | tree.ErrorNode():
            return False
        case _:
            assert_never(node)


def _stem(site: EditSite, parent: tree.Node, value: tree.Expression) -> str:
    if isinstance(parent, tree.With | tree.Setting):
        return parent.name.text
    if isinstance(value, tree.FieldAccess):
        return value.name.text
    found = site.type_of(value)
    return stem_for(found, "condition" if found == BOOLEAN else "value")


def _above(site: EditSite, statement: tree.Statement, line: str) -> Edit:
    """Inserts a line above the statement and above its comments."""
    indent = site.indent_at(statement.start)
    start, _ = site.file.line(first_comment_above(site.file, site.line_number(statement.start)))
    return insertion(site.snapshot, site.item.path, start, f"{indent}{line}\n")
