"""Says in the author's terms why the new version of a program makes a write that the old one did not."""

from __future__ import annotations

from collections.abc import Mapping

from touba_core.authority.findings import ChangeKind, named, quoted
from touba_core.base.diagnostic import listing, times
from touba_core.verification.events import EXPIRED, Fault, Request
from touba_core.verification.examples import Example, Step, StepKey
from touba_core.verification.execution import Execution
from touba_core.verification.matching import Matching, aligned, is_same_value
from touba_core.verification.prover import written
from touba_core.verification.replay import Replay
from touba_core.verification.signers import still_shows
from touba_core.verification.terms import all_of
from touba_core.verification.values import equal, fields_in

_DISTINCT_FROM = {"initiator": "whoever started the run,", "previous": "someone who has approved before,"}
_ENDINGS = ("was rejected", "has expired", "was cancelled", "has failed")
_REORDERED = "now has its approvals in another order, so that one person can give both,"


def _role(role: str) -> str:
    return role if role.isascii() and role.isidentifier() and not role.startswith("_") else quoted(role)


class Difference:
    """The two runs of a witness. `step` is the new run's first write that the old one does not make."""

    def __init__(
        self,
        matching: Matching,
        requests: Mapping[StepKey, Request],
        example: Example,
        old: Execution,
        new: Replay,
        step: Step,
    ) -> None:
        self._matching, self._example, self._logic = matching, example, old.logic
        old_steps = example.steps(old)
        self._faults = [one.event for one in old_steps if isinstance(one.event, Fault)]
        self._old, self._new = (
            [requests[one.key] for one in steps if one.key in requests] for steps in (old_steps, new.steps)
        )
        # What `text` has found: the argument whose value it gives, and what the change is about.
        self.named_path: str | None = None
        self.kind: ChangeKind = "write"
        self._write = requests[step.key]
        self._earlier = self._new[: self._new.index(self._write)]

    def _is_paired(self, request: Request) -> bool:
        return self._example.holds(self._matching.has_partner(request))

    def text(self, *, is_admitted: bool) -> str:
        """What follows the tool's name."""
        example, write = self._example, self._write
        if not is_admitted:
            return "is now called for inputs that the old version refused,"
        previous = self._earlier[-1] if self._earlier else None
        if previous and previous.target == write.ref and not self._is_paired(previous):
            return f"can now be called by the model of {named(previous.ref)}"
        for new, old, is_pair in self._matching.pairs:
            if new.kind == "approval" and example.holds(all_of(is_pair, new.outcome != old.outcome)):
                self.kind, is_expired = "approval", example.integer(new.outcome) == EXPIRED
                cause = "a shorter timeout has expired" if is_expired else "a stricter approval has failed"
                return f"is now called once {cause},"
        if failed := [request for request in self._old if example.integer(request.outcome)]:
            return self._after_failure(failed[-1])
        if self._faults:
            return f"is now called where the old version failed, since it {self._faults[-1].problem},"
        if whom := self._asked_differently():
            return f"can now be called in other runs, since {whom} is asked something else,"
        before = [one for one in self._old if one.kind == "tool" and self._matching.new_ref(one) == write.ref]
        now = sum(one.kind == "tool" and one.ref == write.ref for one in self._new)
        if before and now > len(before):
            return f"is now called {times(now)}, not {times(len(before))},"
        if unpaired := [one for one in before if not self._is_paired(one)]:
            # An argument may differ only because it holds the id of an approval that is gone.
            for old in self._old[: self._old.index(unpaired[0])]:
                spare = (one for one in self._earlier if one.kind == "approval" and not self._is_paired(one))
                is_lost = old.kind == "approval" and not self._is_paired(old)
                if is_lost and not any(one.policy.covers(old.policy) for one in spare):
                    self.kind = "approval"
                    return self._weaker_approval(old)
            return self._other_arguments(unpaired)
        skipped = (one for one in self._old if one.kind in ("tool", "choice") and not self._is_paired(one))
        if (asked := next(skipped, None)) and asked not in self._matching.writes_in([asked], is_old=True):
            return f"is now called without the same call of {named(asked.ref)}, whose reply could prevent it,"
        return "is now called where it was not,"

    def _asked_differently(self) -> str | None:
        """Whom both versions consult before the write, but not about the same thing."""
        kinds = {(one.kind, self._matching.new_ref(one)) for one in self._old if not self._is_paired(one)}
        for new in self._earlier:
            is_consulted = new.kind in ("decision", "question") or (
                new.kind == "tool" and not self._matching.writes_in([new])
            )
            if is_consulted and not self._is_paired(new) and (new.kind, new.ref) in kinds:
                return "a person" if new.kind == "question" else named(new.ref)
        return None

    def _after_failure(self, old: Request) -> str:
        example = self._example
        partners = (
            new for new, one, is_pair in self._matching.pairs if one is old and example.holds(is_pair)
        )
        partner, what = next(partners, None), "its question" if old.kind == "question" else named(old.ref)
        if old.kind == "approval":
            self.kind = "approval"
            if partner is None:
                return self._weaker_approval(old)
            outcome = _ENDINGS[example.integer(old.outcome) - 1]
            is_before = partner in self._earlier
            return (
                f"is now called although its approval {outcome},"
                if is_before
                else "is now called before its approval"
            )
        if partner is None:
            return f"is now called without the same call of {what}, whose failure prevented it,"
        if not example.integer(partner.outcome):
            return f"is now called after a reply of {what} that the old version refused,"
        is_before = partner in self._earlier
        return (
            f"is now called although {what} has failed,"
            if is_before
            else f"is now called before {what}, whose failure prevented it,"
        )

    def _weaker_approval(self, old: Request) -> str:
        example = self._example
        granted = [one for one in self._earlier if one.kind == "approval" and example.holds(one.succeeds)]
        spare = (one for one in granted if not self._is_paired(one) and old.role in (None, one.role))
        if (new := next(spare, None)) is None:
            is_as_many = len(granted) >= sum(one.kind == "approval" for one in self._old)
            if old.needs_new_signer and is_as_many and any(one.policy.covers(old.policy) for one in granted):
                return _REORDERED
            if old.role and all(one.role != old.role for one in granted):
                return f"now needs no {_role(old.role)}" + ("" if granted else " and no other signer")
            return "now needs one approval fewer" if granted else "now needs no approval"
        for key, value in sorted(old.policy.demands - new.policy.demands):
            if key == "distinct_from":
                return f"can now be approved by {_DISTINCT_FROM[value]}"
            return f"can now be approved by someone whom {quoted(value)} excludes,"
        if example.integer(new.timeout_ms) > example.integer(old.timeout_ms):
            return f"can now be approved after more than {example.integer(old.timeout_ms):,} ms"
        hidden = [
            (path, value)
            for path, value in fields_in(old.arguments)
            if not example.holds(still_shows(self._logic, new.arguments, value, is_same_value))
        ]
        if not hidden:
            return _REORDERED
        # A context that is one value has no name, but the argument that equals it does.
        arguments = fields_in(self._write.arguments)
        equals = (
            path for path, one in arguments if example.holds(is_same_value(self._logic, one, hidden[0][1]))
        )
        paths = [path for path, _ in hidden if path] or list(equals)
        what = listing(paths) if paths else written(example, hidden[0][1])
        return f"now has an approval that no longer shows {what}"

    def _other_arguments(self, calls: list[Request]) -> str:
        logic, example, new = self._logic, self._example, self._write.arguments
        if any(example.holds(is_same_value(logic, new, one.arguments)) for one in calls):
            return "is now called after a write that used to follow it,"
        if pair := aligned(logic, new, calls[0].arguments, is_whole=True):
            news = (value for _, value in fields_in(pair[0]))
            for now, (path, was) in zip(news, fields_in(pair[1]), strict=True):
                if not example.holds(equal(logic, now, was)):
                    own = dict(fields_in(new)).get(path, now)
                    self.named_path = path
                    values = f"{written(example, own)} instead of {written(example, was)}"
                    return f"now gets {values} for {quoted(path)}"
        return "now takes other arguments"
