"""Extracts a literal to a constant."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from touba_core.base.diagnostic import shortened
from touba_core.base.spans import Member, Span
from touba_core.ide.edits import Change, Edit, after_line, insertion, joined
from touba_core.ide.quick_fixes.site import EditSite, first_comment_above, holds
from touba_core.ide.quick_fixes.trial import Importer
from touba_core.ide.refactorings.extract.names import capitalized, declaration_name
from touba_core.ide.refactorings.finishing import declared_at, finished
from touba_core.ide.refactorings.offers import has_errors
from touba_core.ide.refactorings.refactoring import Refactoring, Result
from touba_core.semantics import literals
from touba_core.semantics.literals import Literal
from touba_core.semantics.permissions import is_literal_timeout
from touba_core.semantics.types import BOOLEAN
from touba_core.syntax import tree

# Two of these are seldom equal for a reason.
_COMMONPLACE = ("", " ", "0", "1", "0.0", "1.0")


class _Occurrence(NamedTuple):
    node: tree.Expression
    parent: tree.Node
    value: Literal


def to_constant(site: EditSite, at: Span, folders: Sequence[Path]) -> Iterator[Refactoring]:
    if not any(_value(site, node) for node in site.nodes_around(at)) or has_errors(site.item):
        return
    found = list(_occurrences(site))
    chosen = next((one for one in found if holds(one.node, at)), None)
    if chosen is None or Importer(site).type(chosen.value.type) is None:
        return
    shown = shortened(site.text(chosen.node), 30)
    build = partial(_extracted, site, chosen, folders)
    yield Refactoring(f"Extract `{shown}` to a constant", "refactor.extract", partial(build, [chosen]))
    equal = [one for one in found if one.value == chosen.value]
    of_type, text = chosen.value
    if equal[1:] and text not in _COMMONPLACE and of_type != BOOLEAN and not of_type.module:
        assert site.item.ref
        title = f"Extract all {len(equal)} uses of `{shown}` in `{site.item.ref.name}` to a constant"
        yield Refactoring(title, "refactor.extract", partial(build, equal))


def takes_only_literal(parent: tree.Node, child: tree.Node) -> bool:
    """Whether the child is a clause whose literal must stay in place.

    An approval's `timeout_ms` may be computed, but then a reviewer cannot read the deadline, and a run
    refuses it inside `parallel`.
    """
    if isinstance(parent, tree.Approval) and isinstance(child, tree.With):
        name = child.name.text
        return is_literal_timeout(child.value) if name == "timeout_ms" else name != "context"
    return isinstance(child, tree.ParallelBound)


def _value(site: EditSite, node: tree.Node) -> Literal | None:
    """The value of a node that a constant can hold."""
    if isinstance(node, tree.FieldAccess) and isinstance(node.base, tree.Name) and site.item.facts:
        member, enum = site.item.facts.meanings.get(node.name), site.named(node.base.token.text)
        return (
            Literal(site.type_of(node), member.name)
            if isinstance(member, Member) and enum and enum.is_enum
            else None
        )
    return literals.literal(node) if isinstance(node, tree.Scalar | tree.BuiltinForm) else None


def _occurrences(site: EditSite) -> Iterator[_Occurrence]:
    """The literals that a constant may replace: those of a body, and a trigger's arguments."""
    clauses = site.item.node.children()
    pending: list[tree.Node] = [node for node in clauses if isinstance(node, tree.Do | tree.With)]
    while pending:
        parent = pending.pop()
        for child in parent.children():
            if takes_only_literal(parent, child):
                continue
            if not (isinstance(child, tree.Expression) and (value := _value(site, child))):
                pending.append(child)
            elif not isinstance(parent, tree.Template):
                yield _Occurrence(child, parent, value)


def _extracted(
    site: EditSite, chosen: _Occurrence, folders: Sequence[Path], replaced: Sequence[_Occurrence]
) -> Result:
    parent = chosen.parent
    stem = capitalized(parent.name.text) if isinstance(parent, tree.With | tree.Setting | tree.Bind) else None
    name = declaration_name(Importer(site), stem or "NewConstant")
    line = f"define {name} as {chosen.value.type} = {site.text(chosen.node)}"
    edits = [_definition(site, line), *(site.replace(one.node, name) for one in replaced)]
    change = finished(site.snapshot, Change(joined(edits)), folders)
    return Result(change, declared_at(site.snapshot, change, site.item.path, name))


def _definition(site: EditSite, line: str) -> Edit:
    """Adds the line under the last constant before the declaration, or else above the declaration."""
    earlier = (item for item in site.program.entry.items() if item.offset < site.item.offset)
    if constants := [item for item in earlier if isinstance(item.node, tree.Constant)]:
        return after_line(site.snapshot, constants[-1], constants[-1].node.end, line)
    start, _ = site.file.line(first_comment_above(site.file, site.line_number(site.item.node.start)))
    return insertion(site.snapshot, site.item.path, start, f"{line}\n\n")
