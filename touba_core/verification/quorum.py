"""The rule `approvals`: whether each call has enough approvals of its own, by people who are sure to differ.

A proof hands the approvals out greedily, latest first, which is enough to show that they suffice. A
witness is checked against every way of handing them out.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, islice

from touba_core.air.loader.type_syntax import TEXT
from touba_core.verification.events import Event, Loop, Request, ever, requests_in
from touba_core.verification.examples import Example, Step, StepKey
from touba_core.verification.logic import Index, Logic
from touba_core.verification.results import Rule
from touba_core.verification.signers import shows, shows_an_argument
from touba_core.verification.terms import (
    Formula,
    Substitution,
    Term,
    all_of,
    any_of,
    choice,
    implies,
    is_constant,
    negated,
    substituted,
)
from touba_core.verification.values import List, Optional, Record, Scalar, Value, equal, value_at

# The ways of handing out approvals that the check of a witness tries.
_MAX_TRIES = 20_000


def _lists_in(value: Value, when: Formula = True) -> Iterator[tuple[Formula, List]]:
    """The outermost lists that a context shows, each with the condition under which it does."""
    if isinstance(value, List):
        yield when, value
    elif isinstance(value, Record):
        for field in value.fields.values():
            yield from _lists_in(field, when)
    elif isinstance(value, Optional):
        yield from _lists_in(value.value, all_of(when, value.is_present))
    elif isinstance(value, Scalar):
        for condition, hole in value.holes:
            yield from _lists_in(hole, all_of(when, condition))


@dataclass(frozen=True)
class _Token:
    """An approval that a call may use up."""

    approval: Request
    is_free: Formula
    # What it may list a loop's items in. Inside such a loop, that is only the iteration's own item.
    contexts: tuple[tuple[Formula, Value], ...]
    # The items of the lists that its context writes out, and whether each can still be used by its own call.
    items: tuple[tuple[Formula, Value], ...] = ()
    # The loop, now ended, that gave one such token in each iteration.
    pool: Loop | None = None

    @classmethod
    def of(cls, approval: Request) -> _Token:
        lists = (pair for pair in _lists_in(approval.arguments) if is_constant(pair[1].length))
        items = (
            (all_of(approval.succeeds, when), one.at(place))
            for when, one in lists
            for place in range(one.length)
        )
        return cls(approval, approval.succeeds, ((True, approval.arguments),), tuple(items))

    def at(self, position: Term) -> _Token:
        """The token of one iteration of its pool."""
        if self.pool is None:
            return self
        pairs: Substitution = [(self.pool.index.variable, position)]
        contexts = tuple((substituted(when, pairs), value_at(one, pairs)) for when, one in self.contexts)
        return _Token(self.approval, substituted(self.is_free, pairs), contexts)

    def single(self) -> _Token:
        """Of a pool, the token of the iteration that left the loop, or else of the first."""
        pool = self.pool
        return self.at(choice(pool.last < pool.index.length, pool.last, 0)) if pool else self


class Quorum:
    """Finds when a call lacks the approvals that a rule demands.

    `applies` says when the rule is about a call.
    """

    def __init__(self, logic: Logic, rule: Rule, applies: Mapping[Request, Formula]) -> None:
        self._logic, self._rule, self._applies = logic, rule, applies

    def shortfalls(
        self, events: list[Event], tokens: list[_Token] | None = None
    ) -> Iterator[tuple[Request, Formula]]:
        """Each call, with the condition under which it has too few. It updates `tokens` in place."""
        tokens = [] if tokens is None else tokens
        for event in events:
            if isinstance(event, Loop):
                lent = [self._lent(token, event) for token in tokens]
                inner = list(lent)
                yield from self.shortfalls(event.body, inner)
                pooled = (replace(one.single(), pool=event) for one in inner[len(tokens) :])
                tokens[:] = [*map(self._returned, [event] * len(tokens), tokens, lent, inner), *pooled]
            elif not isinstance(event, Request):
                continue
            elif event.kind == "approval" and not event.is_for_one_call:
                tokens.append(_Token.of(event))
            elif event in self._applies:
                own = [_Token.of(event.own_approval)] if event.own_approval else []
                is_enough, left = self._taken(event, [*(token.single() for token in tokens), *own])
                tokens[:] = left[: len(tokens)]
                yield event, all_of(self._applies[event], negated(is_enough))

    def _taken(self, call: Request, tokens: list[_Token]) -> tuple[Formula, list[_Token]]:
        """Whether the tokens are enough for a call, and what is left of them."""
        needed, role = self._rule.approvals, self._rule.role
        # For each number, whether exactly that many have been taken.
        counts: list[Formula] = [self._applies[call], *[False] * needed]
        has_role: Formula = role is None
        left = []
        for token in reversed(tokens):
            listed = [
                all_of(is_free, shows_an_argument(self._logic, item, call)) for is_free, item in token.items
            ]
            gives_role = token.approval.role == role
            # Each signer but the earliest must have had to differ from those before.
            slots = [*(all_of(one, token.approval.needs_new_signer) for one in counts[: needed - 1])]
            slots.append(all_of(counts[needed - 1], any_of(has_role, gives_role)))
            is_taken = all_of(any_of(token.is_free, *listed), any_of(*slots))
            counts = [
                any_of(all_of(is_taken, fewer), all_of(negated(is_taken), same))
                for fewer, same in zip([False, *counts], counts, strict=False)
            ]
            has_role = any_of(has_role, all_of(is_taken, gives_role))
            items = []
            for place, (is_free, item) in enumerate(token.items):
                is_first = all_of(listed[place], negated(any_of(*listed[:place])))
                items.append(
                    (
                        all_of(
                            is_free, negated(all_of(is_taken, any_of(is_first, negated(any_of(*listed)))))
                        ),
                        item,
                    )
                )
            left.append(replace(token, is_free=all_of(token.is_free, negated(is_taken)), items=tuple(items)))
        return counts[needed], left[::-1]

    def _calls_in(self, loop: Loop) -> list[Request]:
        return [call for call in requests_in(loop.body, "tool") if call in self._applies]

    def _lent(self, token: _Token, loop: Loop) -> _Token:
        """The token as an iteration may use it: if it lists each item, or no earlier one has called."""
        logic, index, calls = self._logic, loop.index, self._calls_in(loop)
        if not calls:
            return token
        if token.pool:
            return token.at(index.variable)
        depth = len(loop.scope) + 1
        is_calling = any_of(*(ever(logic, call, self._applies[call], depth) for call in calls))
        earlier = logic.index(index.variable, index.most)
        is_first = negated(
            logic.exists([earlier], substituted(is_calling, [(index.variable, earlier.variable)]))
        )
        options: list[tuple[Formula, Value]] = []
        for when, context in token.contexts if loop.items else ():
            for is_shown, shown in _lists_in(context, when):
                for position, is_distinct in _positions(loop, shown):
                    item = shown.at(position)
                    is_there = all_of(
                        is_distinct, position >= 0, position < shown.length, self._names(item, loop)
                    )
                    options.append(
                        (all_of(is_shown, logic.for_all([index], implies(is_calling, is_there))), item)
                    )
        options += ((all_of(when, is_first), context) for when, context in token.contexts)
        # Only the first that applies is used, or an inner loop could count one item in two iterations.
        contexts, is_lent = list[tuple[Formula, Value]](), False
        for when, context in options:
            contexts.append((all_of(when, negated(is_lent)), context))
            is_lent = any_of(is_lent, when)
        return _Token(token.approval, all_of(token.is_free, is_lent), tuple(contexts))

    def _names(self, item: Value, loop: Loop) -> Formula:
        """Whether an item of a context shows the iteration's item, or an argument of each of its calls."""
        assert loop.items is not None
        logic, depth = self._logic, len(loop.scope) + 1
        each = (
            logic.for_all(
                call.scope[depth:], implies(self._applies[call], shows_an_argument(logic, item, call))
            )
            for call in self._calls_in(loop)
        )
        return any_of(shows(logic, item, loop.items.at(loop.index.variable)), all_of(*each))

    def _returned(self, loop: Loop, token: _Token, lent: _Token, left: _Token) -> _Token:
        """The token after a loop, in which an iteration may have used it."""
        if lent is token:
            return token
        is_used = self._logic.exists([loop.index], all_of(lent.is_free, negated(left.is_free)))
        return replace(token, is_free=all_of(token.is_free, negated(is_used)), items=())

    def one_signer(self, events: list[Event]) -> Iterator[Formula]:
        """Wishes for a witness: that one person gives each approval whose policy allows that."""
        logic, earlier = self._logic, list[Formula]()
        person = Optional("", True, Scalar(TEXT, logic.constant("person", "text")))
        for approval in requests_in(events, "approval") if self._rule.approvals > 1 else ():
            is_first = all_of(*map(negated, earlier), *(index.variable == 0 for index in approval.scope))
            is_theirs = implies(
                not approval.needs_new_signer or is_first, equal(logic, approval.signer, person)
            )
            yield logic.for_all(approval.scope, implies(approval.happens, is_theirs))
            earlier.append(ever(logic, approval, approval.succeeds))

    def is_short(self, example: Example, steps: Sequence[Step]) -> bool:
        """Whether no way of handing out the approvals in a run gives each call enough."""
        granted: list[Step] = []
        demands: list[tuple[Step, list[Step]]] = []
        for step in steps:
            if not isinstance(request := step.event, Request):
                continue
            if request.kind == "approval" and example.holds(request.succeeds, step.pairs):
                granted.append(step)
            elif request in self._applies and example.holds(self._applies[request], step.pairs):
                own = (request.own_approval, step.key[1])
                demands.append(
                    (step, [one for one in granted if not _request(one).is_for_one_call or one.key == own])
                )
        tries = list(islice(self._ways(example, demands, {}), _MAX_TRIES))
        return len(tries) < _MAX_TRIES and not any(tries)

    def _ways(
        self, example: Example, demands: list[tuple[Step, list[Step]]], used: dict[StepKey, frozenset[int]]
    ) -> Iterator[bool]:
        """Says of each way that it tries whether it works.

        `used` has each approval's items, or -1 for all.
        """
        if not demands:
            yield True
            return
        (call, earlier), *later = demands
        for group in combinations(earlier, self._rule.approvals):
            approvals = list(map(_request, group))
            uses = {one.key: self._use(example, one, call, used.get(one.key, frozenset())) for one in group}
            people = {example.json(value_at(_request(one).signer, one.pairs)).get("value") for one in group}
            are_distinct = len(people - {None}) == len(group) or all(
                one.needs_new_signer for one in approvals[1:]
            )
            is_quorum = are_distinct and self._rule.role in (None, *(one.role for one in approvals))
            if is_quorum and all(uses.values()):
                yield from self._ways(example, later, {**used, **uses})
            else:
                yield False

    def _use(self, example: Example, approval: Step, step: Step, used: frozenset[int]) -> frozenset[int]:
        """What has been used of an approval once a call has taken it. Empty if the call cannot."""
        logic, call = self._logic, _request(step).at(step.pairs)
        context = value_at(_request(approval).arguments, approval.pairs)
        for number, item in enumerate(() if -1 in used else _items_in(example, context)):
            is_named = any_of(
                shows_an_argument(logic, item, call), *(shows(logic, item, one) for one in step.items)
            )
            if number not in used and example.holds(is_named):
                return used | {number}
        return frozenset() if used else frozenset({-1})


def _request(step: Step) -> Request:
    assert isinstance(step.event, Request)
    return step.event


def _items_in(example: Example, context: Value) -> Iterator[Value]:
    """The items of the lists in a context. An item with lists of its own is followed by theirs."""
    for when, shown in _lists_in(context):
        for item in map(shown.at, range(example.integer(shown.length) if example.holds(when) else 0)):
            yield from (item, *_items_in(example, item))


def _positions(loop: Loop, shown: List) -> Iterator[tuple[Term, Formula]]:
    """Where a shown list may have each iteration's item, with what ensures that no two share a place."""
    assert loop.items is not None
    here: Index = loop.index
    own = [(loop.items.index.variable, here.variable)]
    for position in (here.variable, *(substituted(one, own) for one in loop.items.source_indices)):
        yield position, True
        if shown.position is not None:
            there = substituted(shown.position, [(shown.index.variable, position)])
            yield there, substituted(shown.source_indices[0], [(shown.index.variable, there)]) == position
