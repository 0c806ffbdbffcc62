"""Extracts an expression to a `bind` above its statement."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path

from touba_core.base.diagnostic import shortened
from touba_core.base.spans import FileOffset, Span
from touba_core.ide.edits import Change, Edit, applied, insertion, joined
from touba_core.ide.quick_fixes.site import EditSite, first_comment_above, holds, stem_for
from touba_core.ide.quick_fixes.trial import Importer, Trial
from touba_core.ide.refactorings.accepted import accepted_failure, own_expressions
from touba_core.ide.refactorings.control_flow import implicit_result_reason, last_value_is_result
from touba_core.ide.refactorings.extract.names import local_name
from touba_core.ide.refactorings.extract.selection import callee
from touba_core.ide.refactorings.extract.to_constant import takes_only_literal
from touba_core.ide.refactorings.failures import computed_timeout, failures, order_matters, reported_failures
from touba_core.ide.refactorings.finishing import finished
from touba_core.ide.refactorings.offers import has_errors
from touba_core.ide.refactorings.passed_by_name import UnsetParameters, read_too_soon, unset_parameters
from touba_core.ide.refactorings.refactoring import Refactoring, RefactoringError, Result, disabled
from touba_core.semantics.facts import Local
from touba_core.semantics.types import BOOLEAN, UNKNOWN
from touba_core.syntax import tree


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
    if reason := next(_obstacles(site, path, value, unset_parameters(site)), None):
        yield disabled(title, "refactor.extract", reason)
    else:
        build = partial(_extracted, site, path, value, folders)
        search = partial(_check_callers, site, path, value, folders)
        yield Refactoring(title, "refactor.extract", build, search=search)


def _check_callers(
    site: EditSite, nodes: list[tree.Node], value: tree.Expression, folders: Sequence[Path]
) -> None:
    """Looks for obstacles again if a caller in another module leaves a parameter unset."""
    unset = unset_parameters(site, folders)
    for reason in _obstacles(site, nodes, value, unset) if unset else ():
        raise RefactoringError(reason)


def _bound(
    site: EditSite, nodes: list[tree.Node], value: tree.Expression
) -> tuple[str, list[Edit], Importer]:
    """The name of the new `bind`, the edits within the declaration, and the import that its type needs."""
    inner, importer = tree.without_parentheses(value), Importer(site)
    name = local_name(site, _stem(site, nodes[-2], inner))
    line = f"bind {name} as {importer.type(site.type_of(value))} = {site.text(inner)}"
    return name, [*_with_accepted_failure(site, nodes, line), site.replace(value, name)], importer


def _extracted(
    site: EditSite, nodes: list[tree.Node], value: tree.Expression, folders: Sequence[Path]
) -> Result:
    _check_callers(site, nodes, value, folders)
    (name, edits, importer), path = _bound(site, nodes, value), site.item.path
    change = Change(joined([*importer.imports(), *edits]))
    # Unfinished code is neither formatted nor compared with what it did before.
    if not has_errors(site.item):
        change = finished(site.snapshot, change, folders)
    ref = site.item.ref
    after = applied(site.snapshot, change).program(path).entry.declared(ref) if ref else None
    binds = (node for node in (tree.descendants(after.node) if after else ()) if isinstance(node, tree.Bind))
    added = next((bind for bind in binds if bind.name.text == name), None)
    return Result(change, FileOffset(path, after.offset + added.name.start) if after and added else None)


def _is_worth_naming(site: EditSite, node: tree.Node) -> bool:
    """Whether the node is a typed expression other than a name. The `Enum` of `Enum.member` has no type."""
    if not isinstance(node, tree.Expression) or isinstance(tree.without_parentheses(node), tree.Name):
        return False
    return site.type_of(node) is not UNKNOWN


def _obstacles(
    site: EditSite, path: list[tree.Node], value: tree.Expression, unset: UnsetParameters
) -> Iterator[str]:
    """Why the value would not mean the same above its statement. `path` leads from the statement to it."""
    facts, statement = site.item.facts, path[0]
    assert facts
    for node in tree.descendants(value):
        local = facts.meanings.get(node.token) if isinstance(node, tree.Name) else None
        if isinstance(local, Local) and holds(statement, local.name) and not holds(value, local.name):
            yield f"It reads `{local.name.text}`, which does not exist above this statement."
    # Above its guard, `total / count` would fail where `count > 0 and total / count > 5` does not.
    yield from read_too_soon(unset, _guarded_names(path))
    ways = failures(value, facts, site.environment, unset)
    if ways and _is_guarded(path):
        yield "It can fail, and is now evaluated only sometimes. A `bind` would always evaluate it."
    if ways and (timeout := computed_timeout(statement)) and not holds(timeout, value):
        yield "`timeout_ms` is checked before it. If both failed, the run would now end with the other error."
    for earlier in (part for step in pairwise(path) for part in _evaluated_before(site, *step)):
        if order_matters(ways, failures(earlier, facts, site.environment, unset)):
            shown = earlier.value if isinstance(earlier, tree.With | tree.Setting) else earlier
            yield (
                f"`{shortened(site.text(shown), 30)}` is computed before it. If both failed, the run would "
                "now end with the other error. Extract that expression first."
            )
    if Importer(site).type(of_type := site.type_of(value)) is None:
        yield f"Its type, `{of_type.qualified}`, cannot be named in this module."
    if not has_errors(site.item) and last_value_is_result(site, statement, is_after=False):
        yield implicit_result_reason(site, "a new `bind`")
    # Some types hold only where the expression stands.
    _, edits, importer = _bound(site, path, value)
    for code in Trial(site, edits, importer.imported).added_errors:
        yield f"As a `bind`, this expression would cause the error `{code}`."


def _is_guarded(path: list[tree.Node]) -> bool:
    return any(_is_conditional(parent, child) for parent, child in pairwise(path))


def _guarded_names(path: list[tree.Node]) -> list[str]:
    """The names that the value reads, if its statement can run without evaluating it."""
    nodes = tree.descendants(path[-1]) if _is_guarded(path) else ()
    return [node.token.text for node in nodes if isinstance(node, tree.Name)]


def _is_conditional(parent: tree.Node, child: tree.Node) -> bool:
    match parent:
        case tree.Binary():
            return parent.operator.text in ("and", "or") and child is parent.right
        case tree.Comprehension():
            return child is not parent.collection
        case tree.If():
            return child is not parent.arms[0]
    return isinstance(parent, tree.Parallel) and isinstance(child, tree.With)


def _evaluated_before(site: EditSite, parent: tree.Node, child: tree.Node) -> list[tree.Node]:
    """The parts of a statement or an expression that a run computes before this one."""
    parts: list[tree.Node] = [
        part for part in parent.children() if isinstance(part, tree.Expression | tree.Setting | tree.With)
    ]
    # Arguments are computed in the order of the parameters, and fields in that of their names.
    if isinstance(parent, tree.Call) and (target := callee(site, parent)):
        places = {parameter.name: place for place, parameter in enumerate(target.parameters)}
        parts.sort(key=lambda part: places.get(part.name.text, 0) if isinstance(part, tree.With) else 0)
    elif isinstance(parent, tree.Record | tree.Copy):
        parts.sort(key=lambda part: part.name.text if isinstance(part, tree.Setting) else "")
    elif isinstance(parent, tree.Comprehension) or child is computed_timeout(parent):
        return []
    return parts[: parts.index(child)] if child in parts else []


def _stem(site: EditSite, parent: tree.Node, value: tree.Expression) -> str:
    if isinstance(parent, tree.With | tree.Setting):
        return parent.name.text
    if isinstance(value, tree.FieldAccess):
        return value.name.text
    found = site.type_of(value)
    return stem_for(found, "condition" if found == BOOLEAN else "value")


def _with_accepted_failure(site: EditSite, path: list[tree.Node], line: str) -> Iterator[Edit]:
    """Adds the `bind`, with the comment that accepts its failure. That also stays if the rest needs it."""
    facts, statement = site.item.facts, path[0]
    assert facts
    moved = reported_failures(path[-1:], facts, site.environment)
    accepted = accepted_failure(site.item.chunk, statement) if moved else None
    if accepted is None:
        yield _above(site, statement, line)
        return
    comment, text = site.text(accepted.span).replace("\r", "").rstrip(), site.item.chunk.text
    lines = (
        f"{line} {comment}" if accepted.ends_line else f"{comment}\n{site.indent_at(statement.start)}{line}"
    )
    yield _above(site, statement, lines)
    head = path[1] if isinstance(statement, tree.If) else statement
    if reported_failures(own_expressions(head), facts, site.environment) == moved:
        start, end = len(text[: accepted.span.start].rstrip(" ")), accepted.span.end
        yield site.replace(Span(start, end if accepted.ends_line else text.index("\n", end) + 1), "")


def _above(site: EditSite, statement: tree.Node, line: str) -> Edit:
    """Inserts a line above the statement and above its comments."""
    indent = site.indent_at(statement.start)
    start, _ = site.file.line(first_comment_above(site.file, site.line_number(statement.start)))
    return insertion(site.snapshot, site.item.path, start, f"{indent}{line}\n")
