"""Recognises a version that only spreads the same steps differently over declarations, `bind`s and constants.

That is what extracting and inlining do. The two versions are walked side by side, and no arithmetic is
reasoned about, so this succeeds where the solver gives up on a hard program. It never says that two versions
differ: whatever it does not recognise goes to the solver.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from contextlib import suppress
from typing import NamedTuple

from touba_core.air import model as air
from touba_core.authority.analysis import Analysis
from touba_core.authority.shapes import Shapes, binding_terms
from touba_core.authority.symbolic_terms import CannotFollowError, Term, Terms
from touba_core.authority.unfolding import Detail, State, Unfolding
from touba_core.base.refs import ref_kind
from touba_core.runtime.interpreter import MAX_DEPTH
from touba_core.runtime.program import inputs_of, output_of

# Calls that are not unfolded add their depths, which must stay clear of the runtime's limit.
_MAX_DEPTH = MAX_DEPTH // 2


class _Callee(NamedTuple):
    """A declaration whose two versions must do the same for any arguments."""

    ref: str
    # Some caller's `on failure` may take its failures.
    is_guarded: bool
    depth: int
    is_entry: bool = False
    may_lack_inputs: bool = False


class _Place(NamedTuple):
    """Where one version is, with the terms that it has evaluated since both last did something."""

    state: State
    pending: tuple[Term, ...] = ()


def does_the_same(entry: str, old: Analysis, new: Analysis) -> bool:
    """Whether an entry surely makes the same requests in both versions, given the same inputs and replies.

    The old version must already use the new refs. As in the solver's proofs, steps are not counted.
    """
    for detail in Detail:
        with suppress(CannotFollowError, RecursionError):
            return _Comparison(old, new, detail).holds_for(entry)
    return False


class _Comparison:
    def __init__(self, old: Analysis, new: Analysis, detail: Detail) -> None:
        self._terms = Terms()
        self._manifests = old.manifest, new.manifest
        self._shapes = Shapes(old.document), Shapes(new.document)
        self._sides = Unfolding(old, self._terms, detail), Unfolding(new, self._terms, detail)
        self._callees: list[_Callee] = []
        self._listed: set[_Callee] = set()
        # The `ask`s of the two versions that have stood for each other.
        self._questions: set[tuple[Hashable, Hashable]] = set()

    def holds_for(self, entry: str) -> bool:
        old, new = (side.program for side in self._sides)
        was, now = (set(shapes.closure(entry)) for shapes in self._shapes)
        # A term does not hold the constraints of its type.
        declared = [ref for ref in was & now if ref_kind(ref) == "type"]
        if trigger := new.triggers.get(entry):
            declared += [
                entry,
                *(ref for ref in self._shapes[1].of(entry).refs if ref_kind(ref) == "constant"),
            ]
        if old.remembers_signers != new.remembers_signers or not self._are_unchanged(declared):
            return False
        self._callees.append(_Callee(trigger.target_ref if trigger else entry, False, 1, is_entry=True))
        # The list grows while it is read. A callee that is met again is taken to agree, as in an induction.
        return all(map(self._agrees, self._callees)) and self._are_questions_one_to_one()

    def _are_questions_one_to_one(self) -> bool:
        """Whether no `ask` is split or merged. A run asks each once, so copies could get other answers."""
        return all(len(set(side)) == len(self._questions) for side in zip(*self._questions, strict=True))

    def _are_unchanged(self, refs: Iterable[str]) -> bool:
        return all(self._shapes[0].of(ref) == self._shapes[1].of(ref) for ref in refs)

    def _is_unedited(self, ref: str) -> bool:
        old, new = self._shapes
        return old.closure(ref) == new.closure(ref) and old.fingerprint(ref) == new.fingerprint(ref)

    def _require(self, ref: str, is_guarded: bool, depth: int, may_lack_inputs: bool = False) -> None:
        is_recursive = all(ref in side.program.callables and side.is_recursive(ref) for side in self._sides)
        callee = _Callee(ref, is_guarded, 1 if is_recursive else depth, may_lack_inputs=may_lack_inputs)
        if callee not in self._listed:
            self._listed.add(callee)
            self._callees.append(callee)

    def _agrees(self, callee: _Callee) -> bool:
        ref = callee.ref
        old, new = (side.program.callables.get(ref) for side in self._sides)
        if old is None or new is None or callee.depth > _MAX_DEPTH:
            return False
        if isinstance(new, air.Tool):
            was, now = (binding_terms(manifest, ref) for manifest in self._manifests)
            return was == now and self._are_unchanged([ref])
        if isinstance(new, air.Agent):
            for choice in new.uses:
                self._require(choice, callee.is_guarded, callee.depth + 1)
            return self._are_unchanged([ref]) and all(
                self._sides[0].permits(ref, one) == self._sides[1].permits(ref, one) for one in new.uses
            )
        signatures = {(output_of(one), *((p.name, p.type_ref) for p in inputs_of(one))) for one in (old, new)}
        return len(signatures) == 1 and self._bodies_agree(callee)

    def _bodies_agree(self, callee: _Callee) -> bool:
        """Follows every path of both bodies at once. `safe` has the terms that both have got past."""
        starts = (side.start(callee.ref, may_lack_inputs=callee.may_lack_inputs) for side in self._sides)
        due = [(tuple(map(_Place, starts)), frozenset[Term]())]
        visited: dict[tuple[_Place, ...], frozenset[Term]] = {}
        while due:
            places, safe = due.pop()
            if places in visited and visited[places] <= safe:
                continue
            safe = visited[places] = safe & visited.get(places, safe)
            is_guarded = callee.is_guarded or self._sides[0].is_guarded(places[0].state)
            old, new = steps = [
                side.step(place.state, is_entry=callee.is_entry, is_guarded=is_guarded)
                for side, place in zip(self._sides, places, strict=True)
            ]
            depth = callee.depth + max(side.deepest for side in self._sides)
            if (old.action, old.type) != (new.action, new.type) or depth > _MAX_DEPTH:
                return False
            pending = [
                tuple(term for term in dict.fromkeys([*place.pending, *side.evaluated]) if term not in safe)
                for side, place in zip(self._sides, places, strict=True)
            ]
            if not new.is_branch:
                # Any failure ends the run, unless a handler takes it: then it matters which one comes first.
                if set(pending[0]) != set(pending[1]) or (is_guarded and pending[0] != pending[1]):
                    return False
                safe, pending = safe.union(pending[0]), [(), ()]
            if new.question:
                self._questions.add((old.question, new.question))
            if new.callee:
                # Terms rely on types. On a value of another one, even a comparison may fail.
                if (old.may_be_mistyped or new.may_be_mistyped) and not self._is_unedited(new.callee):
                    return False
                self._require(new.callee, is_guarded, depth, new.may_lack_inputs)
            # No path comes to one place of the old version twice, so the place can name the reply.
            reply = self._terms.of(new.type, "reply", self._sides[0].place)
            for states in zip(*(step.exits(reply) for step in steps), strict=True):
                due.append((tuple(map(_Place, states, pending)), safe))
        return True
