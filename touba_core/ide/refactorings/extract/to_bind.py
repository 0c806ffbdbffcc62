"""Extracts an expression to a `bind` above its statement."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import assert_never

from touba_core.base.diagnostic import shortened
from touba_core.base.spans import FileOffset, Span
from touba_core.ide.edits import Change, Edit, applied, insertion, joined
from touba_core.ide.quick_fixes.site import EditSite, first_comment_above, holds, stem_for
from touba_core.ide.quick_fixes.trial import Importer, Trial
from touba_core.ide.refactorings.extract.flow import implicit_result_reason, last_value_is_result
from touba_core.ide.refactorings.extract.names import local_name
from touba_core.ide.refactorings.extract.to_constant import takes_only_literal
from touba_core.ide.refactorings.finishing import finished
from touba_core.ide.refactorings.offers import has_errors
from touba_core.ide.refactorings.refactoring import Refactoring, RefactoringError, Result, disabled
from touba_core.semantics import literals
from touba_core.semantics.facts import Local
from touba_core.semantics.types import APPROVAL, BOOLEAN, UNKNOWN
from touba_core.syntax import tree

# These fail on a zero divisor, or outside the range of their type.
_ARITHMETIC = ("+", "-", "*", "/", "//", "%")


def to_bind(site: EditSite, at: Span, folders: Sequence[Path]) -> Iterator[Refactoring]:
    """Extracts the smallest expression around the selection that is more than a name."""
    blocks, path = site.blocks_around(at), site.nodes_around(at)
    while path and not _is_worth_naming(site, path[-1]):
        path.pop()
    while path[1:] and isinstance(path[-2], tree.Group):
        path.pop()
    if not (blocks and path and isinstance(value := path[-1], tree.Expression)):
        return
    block, index = blocks[-1]
    statement = block[index]
    path = path[path.index(statement) :]
    is_damaged = any(holds(line, Span(value.start, value.start)) for line in site.item.chunk.damage.lines)
    if is_damaged or any(takes_only_literal(parent, child) for parent, child in pairwise(path)):
        return
    title = f"Extract `{shortened(site.text(tree.without_parentheses(value)), 30)}` to a `bind`"
    if reason := next(_obstacles(site, path, value), None):
        yield disabled(title, "refactor.extract", reason)
    else:
        build = partial(_extracted, site, statement, path[-2], value, folders)
        yield Refactoring(title, "refactor.extract", build)


def _extracted(
    site: EditSite,
    statement: tree.Statement,
    parent: tree.Node,
    value: tree.Expression,
    folders: Sequence[Path],
) -> Result:
    inner, importer, path = tree.without_parentheses(value), Importer(site), site.item.path
    name = local_name(site, _stem(site, parent, inner))
    edits = [
        _above(site, statement, f"bind {name} as {importer.type(site.type_of(value))} = {site.text(inner)}"),
        site.replace(value, name),
    ]
    # Some types hold only where the expression stands.
    for code in Trial(site, edits, importer.imported).added_errors:
        raise RefactoringError(f"As a `bind`, this expression would cause the error `{code}`.")
    change = Change(joined([*importer.imports(), *edits]))
    # Unfinished code is neither formatted nor compared with what it did before.
    if not has_errors(site.item):
        change = finished(site.snapshot, change, folders)
    assert site.item.ref
    after = applied(site.snapshot, change).program(path).entry.declared(site.item.ref)
    binds = (node for node in (tree.descendants(after.node) if after else ()) if isinstance(node, tree.Bind))
    added = next((bind for bind in binds if bind.name.text == name), None)
    return Result(change, FileOffset(path, after.offset + added.name.start) if after and added else None)


def _is_worth_naming(site: EditSite, node: tree.Node) -> bool:
    """Whether the node is a typed expression other than a name. The `Enum` of `Enum.member` has no type."""
    if not isinstance(node, tree.Expression) or isinstance(tree.without_parentheses(node), tree.Name):
        return False
    return site.type_of(node) is not UNKNOWN


def _obstacles(site: EditSite, path: list[tree.Node], value: tree.Expression) -> Iterator[str]:
    """Why the value would not mean the same above its statement. `path` leads from the statement to it."""
    facts, statement = site.item.facts, path[0]
    assert facts
    nodes = list(tree.descendants(value))
    for node in nodes:
        local = facts.meanings.get(node.token) if isinstance(node, tree.Name) else None
        if isinstance(local, Local) and holds(statement, local.name) and not holds(value, local.name):
            yield f"It reads `{local.name.text}`, which does not exist above this statement."
    # Above its guard, `total / count` would fail where `count > 0 and total / count > 5` does not.
    is_guarded = any(_is_conditional(parent, child) for parent, child in pairwise(path))
    if is_guarded and any(_can_fail(site, node) for node in nodes if isinstance(node, tree.Expression)):
        yield "It can fail, and is now evaluated only sometimes. A `bind` would always evaluate it."
    if Importer(site).type(of_type := site.type_of(value)) is None:
        yield f"Its type, `{of_type.qualified}`, cannot be named in this module."
    if not has_errors(site.item) and last_value_is_result(site, statement, is_after=False):
        yield implicit_result_reason(site, "a new `bind`")


def _is_conditional(parent: tree.Node, child: tree.Node) -> bool:
    match parent:
        case tree.Binary():
            return parent.operator.text in ("and", "or") and child is parent.right
        case tree.Comprehension():
            return child is not parent.collection
        case tree.If():
            return child is not parent.arms[0]
    return isinstance(parent, tree.Parallel) and isinstance(child, tree.With)


def _can_fail(site: EditSite, node: tree.Expression) -> bool:
    match node:
        case tree.Binary() if node.operator.text in ("==", "!="):
            # The checker lets lists and records be compared, but a run does not.
            compared = site.type_of(node.left)
            declared = compared.declaration and site.environment.symbol(compared.declaration)
            return bool(compared.wrappers or compared == APPROVAL or (declared and not declared.is_enum))
        case tree.Binary():
            return node.operator.text in _ARITHMETIC
        case tree.BuiltinForm():
            return node.keyword.text in ("date", "sum", "sort") and literals.literal(node) is None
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
