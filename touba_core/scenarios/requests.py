"""A rehearsal's wait, in the terms of a scenario. These hold no node id, so an edit does not change them."""

from __future__ import annotations

from typing import NamedTuple

from touba_core.base.places import REF_PATTERN
from touba_core.runtime.outcome import Wait
from touba_core.runtime.people.answers import occurrence_of
from touba_core.runtime.values import Object, without_none

SECTIONS = {"decision": "agents", "tool": "tools", "approval": "approvals", "question": "questions"}

# A group's name and an item's index, for each `parallel` around a place. Outside any, it is empty.
Route = tuple[str, ...]


class Request(NamedTuple):
    section: str
    # The tool, the agent, or the declaration that asks a person.
    ref: str
    # What a reply's `when` is compared with.
    facts: Object
    route: Route
    tick: int
    node_id: str | None
    # A model can ask for a review only once it has been shown its capabilities.
    has_seen_capabilities: bool
    # The manifest says that the tool makes an external write.
    is_write: bool

    @property
    def branch(self) -> list[int]:
        return [int(index) for index in self.route[1::2]]

    def runs_beside(self, other: Request) -> bool:
        """Whether the two are in different branches of one group."""
        steps = enumerate(zip(self.route, other.route, strict=False))
        return next((place % 2 == 1 for place, (mine, theirs) in steps if mine != theirs), False)


def route_of(branch_id: str) -> Route:
    """The id starts with that of the run."""
    return tuple(branch_id.split("/")[1:])


def request_of(wait: Wait) -> Request:
    owner, place = REF_PATTERN.search(wait.ref), occurrence_of(wait.id)
    assert owner is not None
    assert place is not None
    return Request(
        SECTIONS[wait.kind],
        owner.group(),
        _facts(wait, owner[1]),
        route_of(place.branch),
        place.tick,
        (wait.air_ref or {}).get("node_id"),
        wait.kind == "decision" and wait.context["mode"] != "summary",
        wait.kind == "tool" and wait.context["is_external_write"],
    )


def _facts(wait: Wait, owner_kind: str) -> Object:
    context = wait.context
    if wait.kind == "question":
        return {"prompt": wait.prompt}
    if wait.kind != "approval":
        return dict(context["arguments" if wait.kind == "tool" else "inputs"])
    if owner_kind in ("tool", "agent"):
        return {name.removeprefix("value:"): value for name, value in context["values"].items()}
    return without_none(context=next(iter(context["values"].values())), role=context["policy"].get("role"))
