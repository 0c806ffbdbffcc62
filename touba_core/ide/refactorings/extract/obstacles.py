"""The reasons for which statements would behave differently in a declaration of their own."""

from __future__ import annotations

from collections.abc import Iterator

from touba_core.base.refs import ref_kind
from touba_core.base.spans import Span
from touba_core.ide.edits import may_edit
from touba_core.ide.quick_fixes.site import holds, visible_locals
from touba_core.ide.refactorings.control_flow import first_call, is_terminal
from touba_core.ide.refactorings.extract.selection import Selection, callee
from touba_core.ide.refactorings.passed_by_name import (
    CallByName,
    read_too_soon,
    shares_scope,
    unset_parameters,
)
from touba_core.ide.refactorings.recursion import leads_back
from touba_core.project.layout import PROJECT_FILE
from touba_core.review.entries import ProjectEntries
from touba_core.semantics.facts import Local
from touba_core.syntax import tree
from touba_core.syntax.grammar.expressions import UNREADABLE_NAMES


def obstacles(s: Selection) -> Iterator[str]:
    yield from _early_give(s)
    yield from _failure_handler(s)
    for call in s.calls_by_name:
        yield from _passed_by_name(s, call)
    yield from read_too_soon(unset_parameters(s.site), s.inputs)
    yield from _recursion(s)
    yield from _agents_of_packages(s)
    yield from _only_strategy(s)


def _early_give(s: Selection) -> Iterator[str]:
    gives = [node for node in s.nodes if isinstance(node, tree.Give)]
    if gives and not is_terminal(s.statements):
        yield (
            f"The `give` on line {s.site.line_number(gives[0].start) + 1} leaves `{s.owner.ref.name}` early, "
            "and would then leave only the new declaration. "
            "Leave it out, or select up to where every path has ended."
        )


def _failure_handler(s: Selection) -> Iterator[str]:
    """An `on failure` guards the first call in the source, and the new call must not become that."""
    assert isinstance(s.site.item.node, tree.Callable)
    handler, guarded = s.site.item.node.first(tree.OnFailure), first_call(s.site.item.node)
    if handler is None or (guarded and guarded.start < s.span.start):
        return
    clause = f"`on failure {handler.family.text}`"
    target = guarded and callee(s.site, guarded)
    if not (guarded and target):
        yield f"{clause} guards no call now, and would start to take the failures of the new call."
    elif holds(s.span, guarded):
        yield (
            f"{clause} guards only the call of `{target.ref.name}`. It would guard the new call instead, "
            "and so take failures that it does not take now."
        )
    else:
        yield (
            f"{clause} guards the first call, which is that of `{target.ref.name}`. "
            "The new call would come first, and the handler would guard it instead."
        )


def _passed_by_name(s: Selection, passing: CallByName) -> Iterator[str]:
    """A visible local becomes a parameter or a result of the same name. No other can cross the new call."""
    call, target, names, loops = passing
    is_inside, name = holds(s.span, call), target.ref.name
    if is_inside and shares_scope(target) and s.owner.parameters:
        yield (
            f"`{name}` has no `takes`, so it is passed `{s.owner.parameters[0].name}` by name, as an input "
            f"of the run. From another strategy it would not be. Give `{name}` a `takes` first."
        )
    unseen = set(names) - visible_locals(s.site, Span(call.start, call.start)).keys()
    parameters = {parameter.name for parameter in s.owner.parameters}
    lost = sorted(unseen & parameters) if is_inside else []
    # A run keeps the locals of blocks that have ended, those of a loop's earlier passes too.
    for token, local in s.facts.meanings.items():
        if not (isinstance(local, Local) and local.name is token and local.origin != "comprehension"):
            continue
        if token.text not in unseen:
            continue
        shared = [loop for loop in loops if holds(loop, token)]
        if is_inside and holds(s.span, token):
            is_cut_off = any(not holds(s.span, loop) for loop in shared)
        else:
            is_cut_off = is_inside != holds(s.span, token) and bool(token.start < call.start or shared)
        lost += [token.text] if is_cut_off else []
    for local_name in lost[:1]:
        why = "cannot be written as an argument" if local_name in UNREADABLE_NAMES else "is in another block"
        yield f"`{name}` is passed `{local_name}` by name, and would lose it, since that local {why}."


def _recursion(s: Selection) -> Iterator[str]:
    owner = s.owner.ref
    if leads_back(s.site.program, [target.ref for target in s.callees], owner):
        yield (
            f"These statements lead back to `{owner.name}`. Each round would take one more of the 64 levels "
            "to which calls may nest, so a deep recursion that works now would fail."
        )


def _agents_of_packages(s: Selection) -> Iterator[str]:
    program = s.site.program
    for agent in (target.ref for target in s.callees if target.ref.kind == "agent"):
        item = program.declaration(agent)
        if item and not may_edit(program, item.path):
            yield f"`{agent.name}` is in an installed package, so no `callable_by` can be added to it."


def inferred_entries(s: Selection) -> list[str]:
    """The project's strategies, if a new one would join them as an entry because the project names none."""
    root = s.site.program.layout.project_root
    if root is None or all(target.ref.kind != "agent" for target in s.callees):
        return []
    project = ProjectEntries(s.site.snapshot, root)
    return [] if project.declared else [one.ref for one in project.entries if ref_kind(one.ref) == "strategy"]


def _only_strategy(s: Selection) -> Iterator[str]:
    if inferred_entries(s) == [str(s.owner.ref)]:
        yield (
            f"A run of the project starts at `{s.owner.ref.name}` because it is the only strategy, and there "
            f"would be two. Name it as the `entry` in `{PROJECT_FILE}` first."
        )
