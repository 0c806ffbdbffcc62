"""Pairs the calls, approvals and interactions from before a refactoring with those from after it.

A declaration that is extracted or inlined is expanded at each of its calls, on both sides. Every other
declaration must then make the same steps in the same order, so no offsets need to be followed.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from touba_core.base.refs import Ref
from touba_core.base.spans import FileOffset, FileSpan
from touba_core.ide.name_links import links_at
from touba_core.ide.refactorings.clauses import Body, bodies, old_bodies
from touba_core.ide.refactorings.control_flow import guarded_call
from touba_core.ide.refactorings.draft import Draft
from touba_core.ide.refactorings.refactoring import RefactoringError
from touba_core.ide.rename.preconditions import place
from touba_core.syntax import tree
from touba_core.syntax.tokens import Token


class Step(NamedTuple):
    body: Body
    node: tree.Invocation | tree.Fallback
    # The `on failure` clauses that take its failures, the outermost first, each with its skill.
    handlers: tuple[tuple[Body, tree.OnFailure], ...] = ()

    @property
    def owner(self) -> Ref:
        assert self.body.item.ref
        return self.body.item.ref

    @property
    def span(self) -> FileSpan:
        return self.body.item.span(self.node)

    @property
    def start(self) -> FileOffset:
        return FileOffset(self.span.path, self.span.start)

    @property
    def section(self) -> str | None:
        """The key of a scenario that has the replies to it, if it waits for a person."""
        if isinstance(self.node, tree.Approval):
            return "approvals"
        return "questions" if isinstance(self.node, tree.Interaction) and self.name.text == "ask" else None

    @property
    def name(self) -> Token:
        """The name of what it calls, or else its keyword."""
        return self.node.target if isinstance(self.node, tree.Parallel | tree.Fallback) else self.node.keyword

    @property
    def callee(self) -> Ref | None:
        meaning = self.body.item.facts and self.body.item.facts.meanings.get(self.name)
        return meaning if isinstance(meaning, Ref) else None


class Pair(NamedTuple):
    old: Step
    new: Step


def paired_steps(draft: Draft, through: Ref | None, moved: Mapping[Ref, Ref]) -> list[Pair]:
    """The steps of the changed bodies. Raises `RefactoringError` if one of them would work differently."""
    after = bodies(draft.after, draft.sources)
    by_ref = {ref: body for (_, ref), body in after.items()}
    pairs: list[Pair] = []
    for (path, ref), old in old_bodies(draft).items():
        new = by_ref.get(moved[ref]) if ref in moved else after.get((path, ref))
        if new and (not old.is_same_as(new) or through in (ref, *old.callees)):
            expanded = None if ref == through else through
            olds, news = list(_steps(old, expanded)), list(_steps(new, expanded))
            _check_guarded_call(old, new, expanded)
            if [_action(step, moved) for step in olds] != [_action(step, {}) for step in news]:
                raise RefactoringError(f"`{ref.name}` would no longer make the same calls in the same order.")
            pairs += map(Pair, olds, news)
    for pair in pairs:
        _check_handlers(draft, pair)
        if change := _changed_passing(pair, moved):
            raise RefactoringError(f"At {place(draft.before, pair.old.span)}, {change}")
    return pairs


def check_passed_values(old: Body, new: Body, through: Ref) -> None:
    """Refuses a new version of one declaration if a call in it would get other values by name."""
    for pair in map(Pair, _steps(old, through), _steps(new, through)):
        if change := _changed_passing(pair, {}):
            raise RefactoringError(change)


def _own_steps(body: Body) -> list[Step]:
    assert isinstance(body.item.node, tree.Callable)
    nodes = tree.descendants(body.item.node)
    return [Step(body, node) for node in nodes if isinstance(node, tree.Invocation)]


def _guarded(body: Body) -> tuple[Step, tree.OnFailure] | None:
    """A skill's first call with the handler that guards it."""
    assert isinstance(body.item.node, tree.Callable)
    handler = body.item.node.first(tree.OnFailure)
    call = guarded_call(body.item.node)
    return (Step(body, call), handler) if handler and call else None


def _expansion(step: Step, through: Ref | None) -> Body | None:
    is_expanded = isinstance(step.node, tree.Call) and step.callee == through
    item = step.body.program.declared(through) if through and is_expanded else None
    return Body(step.body.program, item) if item else None


def _steps(
    body: Body, through: Ref | None, outer: tuple[tuple[Body, tree.OnFailure], ...] = ()
) -> Iterator[Step]:
    """A body's steps in source order, and then its fallbacks."""
    guarded = _guarded(body)
    for step in _own_steps(body):
        handlers = (*outer, (body, guarded[1])) if guarded and guarded[0].node is step.node else outer
        if inner := _expansion(step, through):
            yield from _steps(inner, None, handlers)
        else:
            yield step._replace(handlers=handlers)
    for line in guarded[1].steps if guarded else ():
        if isinstance(line, tree.Fallback):
            yield Step(body, line, outer)


def _action(step: Step, moved: Mapping[Ref, Ref]) -> tuple[type, Ref | str]:
    return type(step.node), moved.get(step.callee, step.callee) if step.callee else step.name.text


def _check_guarded_call(old: Body, new: Body, through: Ref | None) -> None:
    """Refuses to move computation, which can fail too, into or out of the call that a handler guards."""
    before, after = _guarded(old), _guarded(new)
    inner = [found for one in (before, after) if one and (found := _expansion(one[0], through))]
    if bool(before) != bool(after) or (len(inner) == 1 and not _only_forwards(inner[0])):
        assert old.item.ref
        was, would = (f"`{one[0].name.text}`" if one else "nothing" for one in (before, after))
        raise RefactoringError(
            f"The `on failure` of `{old.item.ref.name}` guards its first call. It would guard {would} "
            f"instead of {was}."
        )


def _only_forwards(body: Body) -> bool:
    """Whether a body is one call and a `give`, with no expression that can fail."""
    assert isinstance(body.item.node, tree.Callable)
    nodes = [node for block in body.item.node.every(tree.Do) for node in tree.descendants(block)]
    plain = tree.Do | tree.Give | tree.With | tree.Into | tree.Name | tree.Scalar | tree.FieldAccess
    return [type(node) for node in nodes if not isinstance(node, plain)] == [tree.Call]


def _check_handlers(draft: Draft, pair: Pair) -> None:
    old, new = ([_handling(handler) for _, handler in step.handlers] for step in pair)
    if old != new:
        is_lost = len(old) > len(new)
        skill, _ = (pair.old if is_lost else pair.new).handlers[-1]
        assert skill.item.ref
        raise RefactoringError(
            f"The `on failure` of `{skill.item.ref.name}` would {'no longer' if is_lost else 'start to'} "
            f"take the failures of `{pair.old.name.text}` at {place(draft.before, pair.old.span)}."
        )


def _handling(handler: tree.OnFailure) -> list[str]:
    steps = (line.target.text if isinstance(line, tree.Fallback) else "stop" for line in handler.steps)
    return [handler.family.text, *steps]


def _changed_passing(pair: Pair, moved: Mapping[Ref, Ref]) -> str | None:
    """How the values that the step passes by name would change, if they would."""
    old, new = _passed(pair.old, moved), _passed(pair.new, {})
    for key in sorted(old.keys() | new.keys()):
        callee, name = key
        if key not in new:
            change = f"is given `{name}` only because its parameter has the same name, and would lose it"
        elif key not in old:
            change = f"takes its arguments by name, so it would start to receive `{name}`"
        elif old[key] and new[key] and old[key] != new[key]:
            change = f"takes `{name}` by name, and would receive another value of that name"
        else:
            continue
        return f"`{callee.name}` {change}."
    return None


def _passed(step: Step, moved: Mapping[Ref, Ref]) -> dict[tuple[Ref, str], set[str]]:
    """The parameters that a step fills, each with the types of the values that may reach it by name."""
    found: dict[tuple[Ref, str], set[str]] = {}
    if (callee := step.callee) and isinstance(step.node, tree.Invocation):
        found = {(moved.get(callee, callee), line.name.text): set() for line in step.node.every(tree.With)}
    for link in links_at(*step.body, step.name):
        key = moved.get(link.callee, link.callee), link.parameter.name
        found.setdefault(key, set()).add(str(link.value.type))
    return found
