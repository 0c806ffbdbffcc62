"""Pairs the events of two versions of a program, and makes each pair share its reply.

Any pairing is sound if it is one to one, pairs only equal requests, and decides about an event of the old run
from what that run has done so far. A better one only proves more. An old approval with no partner may be
refused, so a write that it guarded and the new version still makes is left without a partner too.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache

from touba_core.air.loader.type_syntax import BUILTINS, FLOAT, INT
from touba_core.authority.findings import named
from touba_core.authority.renames import renamed_members
from touba_core.verification import terms
from touba_core.verification.events import (
    EXPIRED,
    REFUSED,
    Event,
    Fault,
    Interruption,
    Loop,
    Request,
    Test,
    ever,
    flattened,
    requests_in,
)
from touba_core.verification.logic import Logic, NotEncodableError
from touba_core.verification.results import Statement
from touba_core.verification.signers import still_shows
from touba_core.verification.terms import (
    Formula,
    Substitution,
    all_of,
    any_of,
    choice,
    implies,
    negated,
    substituted,
)
from touba_core.verification.values import List, Optional, Record, Scalar, Value, equal, member_in

# What comparing two events counts for in the size of an encoding.
_PAIR_SIZE = 8
_DIFF_STEPS_PER_UNIT = 100


def paired_names(old: Sequence[str], new: Sequence[str]) -> dict[str, str]:
    """The old name of each new one that has any."""
    renames = {now: was for was, now in renamed_members(old, new).items()}
    return {name: name for name in new if name in old} | renames


def aligned(logic: Logic, new: Value, old: Value, *, is_whole: bool) -> tuple[Value, Value] | None:
    """Both values in the old one's shape and names. Unless `is_whole`, a field that one lacks is left out."""
    match new, old:
        case Scalar(), Scalar():
            if new.members and old.members:
                names = paired_names(old.members, new.members)
                return replace(old, term=member_in(new, old.members, list(map(names.get, new.members)))), old
            are_deep = not (new.members or old.members or new.type in BUILTINS or old.type in BUILTINS)
            are_numbers = (
                new.is_number and old.is_number and (is_whole or (new.type, old.type) != (FLOAT, INT))
            )
            is_alike = are_deep or are_numbers or (new.type == old.type and new.type in BUILTINS)
            return (replace(old, term=new.term), old) if is_alike else None
        case Record(), Record():
            names = paired_names(list(old.fields), list(new.fields))
            if is_whole and not len(names) == len(old.fields) == len(new.fields):
                return None
            fields = {}
            for name, was in names.items():
                if (pair := aligned(logic, new.fields[name], old.fields[was], is_whole=is_whole)) is None:
                    return None
                fields[was] = pair
            first, second = (
                Record(old.type, {name: pair[side] for name, pair in fields.items()}) for side in (0, 1)
            )
            return first, second
        case Optional(), Optional():
            inner = aligned(logic, new.value, old.value, is_whole=is_whole)
            return inner and (Optional(old.type, new.is_present, inner[0]), replace(old, value=inner[1]))
        case List(), List():
            index, item = new.opened(logic)
            inner = aligned(logic, item, old.at(index.variable), is_whole=is_whole)
            old_index = old.index._replace(variable=index.variable)
            return inner and (List(old.type, index, inner[0]), List(old.type, old_index, inner[1]))
    return None


def is_same_value(logic: Logic, new: Value, old: Value) -> Formula:
    pair = aligned(logic, new, old, is_whole=True)
    return pair is not None and equal(logic, *pair)


def shows_as_much(logic: Logic, new: Request, old: Request) -> Formula:
    return still_shows(logic, new.arguments, old.arguments, is_same_value)


def _diff(
    olds: Sequence[frozenset[Hashable]], news: Sequence[frozenset[Hashable]]
) -> Iterator[tuple[int, int]]:
    """Pairs positions in order, so that the pairs have as many kinds in common as they can."""
    best = [[0] * (len(news) + 1) for _ in range(len(olds) + 1)]
    for row in reversed(range(len(olds))):
        for column in reversed(range(len(news))):
            paired = len(olds[row] & news[column]) + best[row + 1][column + 1]
            best[row][column] = max(paired, best[row + 1][column], best[row][column + 1])
    row = column = 0
    while best[row][column]:
        if (common := len(olds[row] & news[column])) and best[row][column] == common + best[row + 1][
            column + 1
        ]:
            yield row, column
            row, column = row + 1, column + 1
        elif best[row][column] == best[row + 1][column]:
            row += 1
        else:
            column += 1


class Matching:
    """The pairing of two executions' events.

    `is_thorough` tries every pair, and not just those that a diff of the two lists gives.
    """

    def __init__(
        self, logic: Logic, renamed: Mapping[str, str], is_write: Callable[[str], bool], *, is_thorough: bool
    ) -> None:
        self._logic, self._renamed, self._is_write, self._is_thorough = logic, renamed, is_write, is_thorough
        # The keys that both versions have. Such events already share their unknowns, and can have no other
        # partner.
        self._twins: set[Hashable] = set()
        self._partners: dict[Event, list[Formula]] = defaultdict(list)
        # Each pair of requests with its condition, both in terms of the old version's indices.
        self.pairs: list[tuple[Request, Request, Formula]] = []
        # When a branch of a new group goes on although the old one's ended the group, and so held back
        # others.
        self.overruns: list[tuple[Loop, Formula]] = []

    def has_partner(self, event: Event) -> Formula:
        return any_of(*self._partners[event])

    def new_ref(self, old: Request) -> str:
        return self._renamed.get(old.ref, old.ref)

    def writes_in(self, events: Sequence[Event], *, is_old: bool = False) -> list[Request]:
        calls = requests_in(events, "tool")
        return [call for call in calls if self._is_write(self.new_ref(call) if is_old else call.ref)]

    def match(self, old: list[Event], new: list[Event]) -> None:
        old_keys, new_keys = ({event.key for event in flattened(side)} for side in (old, new))
        self._twins = (old_keys & new_keys) - {None}
        self._match_bodies(old, new, True, [])
        self._check_order_of_signers(old)
        if self._logic.bound is None:
            self._check_repeated_questions(old, new)
        logic, new_writes = self._logic, self.writes_in(new)
        # What only the old version does is taken to go well where the new one cannot be blamed for it. A
        # twin's unknowns are the new version's too, so nothing may be assumed of them.
        for event in flattened(old):
            if isinstance(event, Interruption) and event.key not in self._twins:
                with logic.inside(event.scope):
                    logic.assume(any_of(self.has_partner(event), negated(event.strikes)), is_flow=True)
        for write in (one for one in self.writes_in(old, is_old=True) if one.key not in self._twins):
            with logic.inside(write.scope):
                logic.assume(any_of(self.has_partner(write), write.outcome == 0), is_flow=True)
                if (approval := write.own_approval) and approval.key not in self._twins:
                    calls = (one for one in new_writes if one.ref == self.new_ref(write))
                    is_kept = any_of(*(ever(logic, one, self._is_same_call(one, write)) for one in calls))
                    logic.assume(
                        any_of(self.has_partner(approval), is_kept, approval.outcome == 0), is_flow=True
                    )

    def _check_order_of_signers(self, old: list[Event]) -> None:
        """Twins share a decision even if the diff leaves them out, and then their order is not checked."""
        approvals = list(requests_in(old, "approval"))
        relies_on_order = any(one.needs_new_signer and one.key not in self._twins for one in approvals)
        if relies_on_order and any(one.key in self._twins and not self._partners[one] for one in approvals):
            raise NotEncodableError("its approvals are in another order")

    def _check_repeated_questions(self, old: list[Event], new: list[Event]) -> None:
        """Refuses to pair the visits of one `ask` with several statements.

        An answer that is given by ref stands for every visit, so the old version may rely on getting the
        same text again where the new one gets another.
        """
        visits: dict[Statement, list[Request]] = defaultdict(list)
        for visit in requests_in(old, "question"):
            visits[visit.statement].append(visit)
        twins = {one.key: one.statement for one in requests_in(new, "question") if one.key in self._twins}
        for same in visits.values():
            successors = {twins[visit.key] for visit in same if visit.key in twins}
            successors |= {
                one.statement for one, was, pair in self.pairs if was in same and pair is not False
            }
            if len(successors) > 1 and (same[1:] or same[0].scope):
                raise NotEncodableError("an `ask` that a run can reach again has become several")

    def _is_same_call(self, new: Request, old: Request) -> Formula:
        return all_of(new.happens, is_same_value(self._logic, new.arguments, old.arguments))

    def _kinds(self, event: Event, *, is_old: bool) -> frozenset[Hashable]:
        """What an event is, or what a loop has in it. Only events with a kind in common can be paired."""
        if event.key in self._twins:
            return frozenset({event.key})
        if isinstance(event, Loop):
            inner = (self._kinds(one, is_old=is_old) for one in event.body if event.kind != "recursion")
            return frozenset(("loop", kind) for kinds in inner for kind in kinds)
        if isinstance(event, Request):
            is_for_a_person = event.kind in ("approval", "question")
            return frozenset(
                {(event.kind, "" if is_for_a_person else self.new_ref(event) if is_old else event.ref)}
            )
        return frozenset({event.family} if isinstance(event, Interruption) else ())

    def _candidates(self, old: list[Event], new: list[Event]) -> Iterator[tuple[Event, list[int]]]:
        """Each old event, with the positions of the new ones that it may be paired with."""
        olds, news = (
            [self._kinds(one, is_old=is_old) for one in side] for side, is_old in ((old, True), (new, False))
        )
        if self._is_thorough:
            for event, kinds in zip(old, olds, strict=True):
                yield event, [position for position, others in enumerate(news) if kinds & others]
            return
        self._logic.grow(len(olds) * len(news) // _DIFF_STEPS_PER_UNIT)
        yield from ((old[position], [new_position]) for position, new_position in _diff(olds, news))

    def _match_bodies(self, old: list[Event], new: list[Event], within: Formula, pairs: Substitution) -> None:
        """Pairs the events of two bodies.

        `pairs` gives the old index for that of each new loop around them.
        """
        logic, back = self._logic, [(old_index, new_index) for new_index, old_index in pairs]
        old, new = ([one for one in side if not isinstance(one, Test | Fault)] for side in (old, new))
        is_placed: list[Formula] = [False] * len(new)
        does_write = [self._does_write(event, pairs) for event in new]
        # For each new event, whether it makes a write that still has no partner.
        is_waiting = list(does_write)
        approving = [position for position, event in enumerate(new) if any(requests_in([event], "approval"))]
        at = cache(lambda request: request.at(pairs) if pairs else request)
        for event, positions in self._candidates(old, new):
            needs_order = any(one.needs_new_signer for one in requests_in([event], "approval"))
            found: dict[int, Formula] = {}
            for position in positions:
                logic.grow(_PAIR_SIZE)
                other = new[position]
                other = at(other) if isinstance(other, Request) else other
                if (fits := self._fits(other, event, pairs)) is False:
                    continue
                blockers = [is_placed[position], *found.values()]
                if does_write[position] is not False:
                    blockers += is_waiting[:position]
                # Its signer must still come after those whom they had to differ from.
                if needs_order:
                    blockers += (is_placed[later] for later in approving if later > position)
                happens = substituted(new[position].happens, pairs)
                found[position] = is_pair = all_of(
                    within, event.happens, happens, fits, negated(any_of(*blockers))
                )
                self._partners[event].append(is_pair)
                self._partners[new[position]].append(substituted(is_pair, back))
                self._share(other, event, is_pair, pairs)
            for position, is_pair in found.items():
                is_placed[position] = any_of(is_placed[position], is_pair)
                is_waiting[position] = all_of(is_waiting[position], negated(is_pair))

    def _does_write(self, event: Event, pairs: Substitution) -> Formula:
        depth, writes = len(event.scope), self.writes_in([event])
        return substituted(any_of(*(ever(self._logic, one, one.happens, depth) for one in writes)), pairs)

    def _fits(self, new: Event, old: Event, pairs: Substitution) -> Formula:
        logic = self._logic
        if isinstance(new, Loop) and isinstance(old, Loop):
            is_as_ordered = new.is_ordered or not old.is_ordered
            is_harmless = is_as_ordered or not (self.writes_in([new]) or any(requests_in([new], "approval")))
            return is_harmless and terms.equal(substituted(new.index.length, pairs), old.index.length)
        if not (isinstance(new, Request) and isinstance(old, Request)):
            return True
        if new.kind != "approval":
            is_alike = (new.target is None) == (old.target is None)
            return is_alike and is_same_value(logic, new.arguments, old.arguments)
        return new.policy.covers(old.policy) and all_of(
            new.timeout_ms <= old.timeout_ms, shows_as_much(logic, new, old)
        )

    def _share(self, new: Event, old: Event, is_pair: Formula, pairs: Substitution) -> None:
        logic = self._logic
        if isinstance(new, Loop) and isinstance(old, Loop):
            inner = [*pairs, (new.index.variable, old.index.variable)]
            self._match_bodies(old.body, new.body, is_pair, inner)
            if not old.is_ordered and self.writes_in([new]):
                goes_on = substituted(all_of(new.begins, new.completes), inner)
                self.overruns.append((new, all_of(is_pair, goes_on, negated(old.completes))))
            return
        shared: Formula = True
        if isinstance(new, Interruption) and isinstance(old, Interruption):
            shared = substituted(new.strikes, pairs) == old.strikes
        elif isinstance(new, Request) and isinstance(old, Request):
            self.pairs.append((new, old, is_pair))
            shared = self._same_reply(new, old)
        with logic.inside(old.scope):
            logic.assume(implies(is_pair, shared), is_flow=True)

    def _same_reply(self, new: Request, old: Request) -> Formula:
        """The old version gets the new one's reply, and fails if its own types or constraints refuse that."""
        if (ends_alike := terms.equal(new.outcome, old.outcome)) is True:
            # They are twins, whose replies have the same type and the same unknowns.
            return True
        if (pair := aligned(self._logic, new.reply, old.reply, is_whole=False)) is None:
            # These are the arguments for two different capabilities, or for one whose parameters have
            # changed.
            if new.target:
                return any_of(new.outcome == 0, ends_alike)
            raise NotEncodableError(f"the reply of {named(new.ref)} has another type")
        is_shared = all_of(ends_alike, equal(self._logic, *pair))
        if new.kind == "approval":
            # What expires or is refused under a stricter policy could have been decided in any way before.
            expires = all_of(new.timeout_ms < old.timeout_ms, new.outcome == EXPIRED)
            return any_of(is_shared, expires, new.policy != old.policy and new.outcome == REFUSED)
        return choice(new.outcome == 0, choice(old.accepts(pair[0]), is_shared, old.outcome != 0), ends_alike)
