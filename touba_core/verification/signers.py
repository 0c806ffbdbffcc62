"""Who has approved a call, and what they were shown. docs/reference/proofs.md has the definitions."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import assert_never

from touba_core.verification.events import Event, Loop, Request, requests_in, shared_depth
from touba_core.verification.logic import Logic, Scope
from touba_core.verification.terms import Formula, all_of, any_of, implies, negated, substituted
from touba_core.verification.values import List, Optional, Record, Scalar, Value, equal

Equality = Callable[[Logic, Value, Value], Formula]


def shows(logic: Logic, context: Value, value: Value, is_same: Equality = equal) -> Formula:
    """Whether a value equals the context, or a field, an item or a template's hole in it."""
    found = [is_same(logic, context, value)]
    match context:
        case Scalar():
            found += (all_of(when, shows(logic, hole, value, is_same)) for when, hole in context.holes)
        case Record():
            found += (shows(logic, field, value, is_same) for field in context.fields.values())
        case Optional():
            found.append(all_of(context.is_present, shows(logic, context.value, value, is_same)))
        case List():
            index, item = context.opened(logic)
            in_item = shows(logic, item, value, is_same)
            # The first item is named, or the solver would not look at a field that all items share.
            in_first = substituted(all_of(index.is_in_range, in_item), [(index.variable, 0)])
            found += [in_first, logic.exists([index], in_item)]
        case _:
            assert_never(context)
    return any_of(*found)


def in_some_scalar(logic: Logic, value: Value, test: Callable[[Scalar], Formula]) -> Formula:
    """Whether a test holds of some number, text or other scalar inside a value."""
    match value:
        case Scalar():
            return test(value)
        case Record():
            return any_of(*(in_some_scalar(logic, field, test) for field in value.fields.values()))
        case Optional():
            return all_of(value.is_present, in_some_scalar(logic, value.value, test))
        case List():
            index, item = value.opened(logic)
            return logic.exists([index], in_some_scalar(logic, item, test))
        case _:
            assert_never(value)


def shows_an_argument(logic: Logic, context: Value, call: Request) -> Formula:
    """Whether a context shows some part of a call's arguments that is not constant."""
    return in_some_scalar(
        logic, call.arguments, lambda one: all_of(one.origin.variable, shows(logic, context, one))
    )


@dataclass(frozen=True)
class Signer:
    """An approval that comes before a call. Its formulas may have the indices of loops that have ended."""

    approval: Request
    # It was granted, and has not been superseded.
    counts: Formula
    # A write that it was about has been made, so the next approval supersedes it.
    has_served: Formula = False

    def _ended_loops(self, call: Request) -> Scope:
        return self.approval.scope[shared_depth(self.approval, call) :]

    def has_signed(self, logic: Logic, call: Request) -> Formula:
        return logic.exists(self._ended_loops(call), self.counts)

    def has_seen(self, logic: Logic, call: Request, value: Value) -> Formula:
        """Whether it counts for the call, and showed the value."""
        is_shown = shows(logic, self.approval.arguments, value)
        return logic.exists(self._ended_loops(call), all_of(self.counts, is_shown))

    def has_missed(self, logic: Logic, call: Request, value: Value) -> Formula:
        """Whether it counts for the call, and did not show the value."""
        ended = self._ended_loops(call)
        # Where one loop approves items and a later one calls for them, each call needs just its own item's.
        if ended and len(call.scope) > shared_depth(self.approval, call):
            return all_of(self.has_signed(logic, call), negated(self.has_seen(logic, call, value)))
        return logic.exists(ended, all_of(self.counts, negated(shows(logic, self.approval.arguments, value))))


def signers_of_calls(
    logic: Logic, events: list[Event], tool: str, is_write: Callable[[str], bool]
) -> Iterator[tuple[Request, list[Signer]]]:
    """Each call of a tool, with the approvals that may count for it."""

    @cache
    def is_about(approval: Request, call: Request) -> Formula:
        return call.ref == tool or (is_write(call.ref) and shows_an_argument(logic, approval.arguments, call))

    return _SignerWalk(logic, tool, is_about).walk(events, [])


class _SignerWalk:
    """Follows the signers through a run's events.

    As closures, these methods would form a cycle, which would keep the solver's 17 MB after its last use.
    """

    def __init__(self, logic: Logic, tool: str, is_about: Callable[[Request, Request], Formula]) -> None:
        self._logic, self._tool, self._is_about = logic, tool, is_about

    def _with_new(self, signers: list[Signer], approval: Request) -> list[Signer]:
        is_granted = approval.succeeds
        older = (
            replace(one, counts=all_of(one.counts, negated(all_of(one.has_served, is_granted))))
            for one in signers
        )
        return [*older, Signer(approval, is_granted)]

    def walk(self, body: list[Event], signers: list[Signer]) -> Iterator[tuple[Request, list[Signer]]]:
        """Updates `signers` in place."""
        for event in body:
            if isinstance(event, Loop):
                inner = self._on_entering(event, signers)
                yield from self.walk(event.body, inner)
                signers[:] = [*map(self._after(event), signers, inner), *inner[len(signers) :]]
            elif isinstance(event, Request) and event.kind == "approval" and not event.is_for_one_call:
                signers[:] = self._with_new(signers, event)
            elif isinstance(event, Request) and event.kind == "tool":
                if event.ref == self._tool:
                    yield (
                        event,
                        self._with_new(signers, event.own_approval) if event.own_approval else list(signers),
                    )
                signers[:] = [
                    replace(
                        one,
                        has_served=any_of(
                            one.has_served, all_of(event.happens, self._is_about(one.approval, event))
                        ),
                    )
                    for one in signers
                ]

    def _on_entering(self, loop: Loop, signers: list[Signer]) -> list[Signer]:
        """The signers as the earlier iterations of a loop have left them."""
        if not (signers and loop.is_ordered and any(requests_in(loop.body, "approval"))):
            return list(signers)
        earlier = self._logic.index(loop.index.variable, loop.index.most)
        pairs, entering = [(loop.index.variable, earlier.variable)], list(signers)
        # One round finds who has served, and the next whom a later iteration has then superseded.
        for _ in range(2):
            within = list(entering)
            deque(self.walk(loop.body, within), maxlen=0)
            entering = [
                Signer(
                    before.approval,
                    all_of(before.counts, self._logic.for_all([earlier], substituted(left.counts, pairs))),
                    any_of(
                        before.has_served, self._logic.exists([earlier], substituted(left.has_served, pairs))
                    ),
                )
                for before, left in zip(signers, within, strict=False)
            ]
        return entering

    def _after(self, loop: Loop) -> Callable[[Signer, Signer], Signer]:
        def updated(before: Signer, within: Signer) -> Signer:
            counts, has_served = before.counts, before.has_served
            if within.counts is not counts:
                counts = all_of(counts, self._logic.for_all([loop.index], within.counts))
            if within.has_served is not has_served:
                has_served = any_of(has_served, self._logic.exists([loop.index], within.has_served))
            return Signer(before.approval, counts, has_served)

        return updated


def is_missed(logic: Logic, signer: Signer, call: Request, value: Value) -> Formula:
    """Whether a signer missed a value that a rule names. An optional is shown if what it holds is."""
    missed = signer.has_missed(logic, call, value)
    if isinstance(value, Optional):
        return all_of(missed, value.is_present, is_missed(logic, signer, call, value.value))
    return missed


def still_shows(logic: Logic, new: Value, old: Value, is_same: Equality) -> Formula:
    """Whether a context shows every value that another did. The words of a template are not values."""
    match old:
        case Scalar():
            holes = (implies(when, still_shows(logic, new, hole, is_same)) for when, hole in old.holes)
            in_parts = all_of(any_of(*(when for when, _ in old.holes)), *holes)
        case Record():
            in_parts = all_of(*(still_shows(logic, new, field, is_same) for field in old.fields.values()))
        case Optional():
            in_parts = all_of(old.is_present, still_shows(logic, new, old.value, is_same))
        case List():
            index, item = old.opened(logic)
            in_parts = logic.for_all([index], still_shows(logic, new, item, is_same))
        case _:
            assert_never(old)
    return any_of(shows(logic, new, old, is_same), in_parts)
