"""What a run can do, as a tree in the order of the program.

Each event has the condition on which it happens.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

from touba_core.air import model as air
from touba_core.authority.guards import OPEN, Guard
from touba_core.verification.logic import Index, Logic, Scope
from touba_core.verification.results import Statement
from touba_core.verification.terms import Formula, Substitution, Term, all_of, equal, substituted
from touba_core.verification.values import List, Optional, Record, Value, value_at

# An agent's step is two requests: the `choice` of what to do, and the `decision` with its answer or
# arguments.
RequestKind = Literal["tool", "approval", "question", "choice", "decision"]
LoopKind = Literal["for", "while", "parallel", "agent", "recursion"]

# How each kind can end, the usual way first. A failure is named by its family, and no handler catches
# `fatal`.
OUTCOMES: dict[RequestKind, tuple[str, ...]] = {
    "tool": ("ok", "handler", "authority", "business", "fatal"),
    "approval": ("approved", "rejected", "expired", "cancelled", "authority"),
    "question": ("ok", "provider"),
    "choice": ("ok", "authority"),
    "decision": ("ok", "provider", "authority", "business"),
}
EXPIRED, REFUSED = map(OUTCOMES["approval"].index, ("expired", "authority"))


@dataclass(eq=False)
class Event:
    # It includes that each index in scope is in range.
    happens: Formula
    scope: Scope
    statement: Statement
    # An event of another version with the same key has the same unknowns, if keys are in use.
    key: Hashable | None = field(default=None, kw_only=True)


@dataclass(eq=False)
class Request(Event):
    """Something that a run asks of a tool, a person or a model."""

    kind: RequestKind
    # The tool, the agent, or the declaration that asks a person.
    ref: str
    # A tool's arguments, an agent's inputs, an approval's context, or a question's prompt.
    arguments: Value
    # A position in `OUTCOMES`.
    outcome: Term
    reply: Value
    # The name that the program gives the reply.
    name: str
    # Whether a value in the shape of the reply is one that the program accepts.
    accepts: Callable[[Value], Formula]
    # For a decision, the capability that was chosen. None if the agent answers.
    target: str | None = None
    # For an approval. The timeout is apart, since it may be computed.
    policy: Guard = OPEN
    timeout_ms: Term = 0
    # The approval is a tool's own, which is for one call of `ref`.
    is_for_one_call: bool = False
    own_approval: Request | None = None

    @property
    def succeeds(self) -> Formula:
        """Whether it happens, and is answered or approved."""
        return all_of(self.happens, equal(self.outcome, 0))

    @property
    def needs_new_signer(self) -> bool:
        return ("distinct_from", "previous") in self.policy.demands

    @property
    def signer(self) -> Optional:
        """The `subject_ref` of an approval."""
        assert isinstance(self.reply, Record)
        signer = self.reply.fields["subject_ref"]
        assert isinstance(signer, Optional)
        return signer

    @property
    def role(self) -> str | None:
        return dict(self.policy.demands).get("role")

    def at(self, pairs: Substitution) -> Request:
        """The request in one iteration of each loop around it."""
        return replace(
            self,
            happens=substituted(self.happens, pairs),
            scope=(),
            arguments=value_at(self.arguments, pairs),
            outcome=substituted(self.outcome, pairs),
            reply=value_at(self.reply, pairs),
            timeout_ms=substituted(self.timeout_ms, pairs),
        )


@dataclass(eq=False)
class Interruption(Event):
    """A point at which a failure that is not modelled may strike, such as a budget that runs out."""

    family: str
    strikes: Formula


@dataclass(eq=False)
class Fault(Event):
    """A failure that the program itself causes."""

    problem: str
    # It is a mistake that a finding should report, and no handler is there for it.
    is_mistake: bool
    is_routine_overflow: bool


@dataclass(eq=False)
class Test(Event):
    """The evaluation of an `if`, or of a case of a `match`."""

    node: air.BranchNode
    condition: Formula


@dataclass(eq=False)
class Loop(Event):
    """A body that a run may go through many times."""

    kind: LoopKind
    index: Index
    items: List | None = None
    body: list[Event] = field(default_factory=list)
    # Whether the iteration at `index` begins, and whether it then reaches its end.
    begins: Formula = True
    completes: Formula = True
    # An iteration that does not, and the first one if they are in order. Without one, it is the length.
    last: Term = 0

    @property
    def is_ordered(self) -> bool:
        return self.kind not in ("parallel", "recursion")


def flattened(events: Iterable[Event]) -> Iterator[Event]:
    """The events, with those of each loop's body after the loop."""
    for event in events:
        yield event
        if isinstance(event, Loop):
            yield from flattened(event.body)


def requests_in(events: Iterable[Event], kind: RequestKind | None = None) -> Iterator[Request]:
    return (one for one in flattened(events) if isinstance(one, Request) and kind in (None, one.kind))


def ever(logic: Logic, event: Event, formula: Formula, depth: int = 0) -> Formula:
    """Whether a formula holds in some iteration of the loops around an event, but for the outer `depth`."""
    return logic.exists(event.scope[depth:], formula)


def shared_depth(first: Event, second: Event) -> int:
    """How many loops lie around both events."""
    return sum(one is other for one, other in zip(first.scope, second.scope, strict=False))
