"""What hover says of authority."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from touba_core.authority.calls import Call
from touba_core.authority.differences import named
from touba_core.ide.authority import wording
from touba_core.ide.authority.review import Review
from touba_core.ide.authority.sources import Place

# Makes a text lead to a place.
Link = Callable[[str, Place | None], str]

_MOST_ROUTES = 6
_MOST_CALLS = 6


def authority_facts(review: Review, subject: str, link: Link) -> list[str]:
    """Of a ref or of a secret's handle. Each name on a route leads to the statement that goes on from it."""
    is_entry = subject in review.analysis.calls.kinds and subject not in review.analysis.tools
    return list((_of_entry if is_entry else _ways_to)(review, subject, link))


def _of_entry(review: Review, ref: str, link: Link) -> Iterator[str]:
    analysis, reach, held = review.analysis, review.analysis.reach, review.analysis.holdings(ref)
    tools = sorted(held.tools, key=lambda tool: reach.is_guarded(ref, tool))
    for tool in tools[:_MOST_ROUTES]:
        route = _chain(review, reach.route(ref, tool), link)
        yield f"Reaches {named(tool)} {wording.verdict(reach.is_guarded(ref, tool))}: {route}"
    if others := tools[_MOST_ROUTES:]:
        yield f"Also reaches {wording.listed(map(named, others))}"
    for agent in held.agents[:_MOST_ROUTES]:
        yield f"Reaches the agent {named(agent)}: {_chain(review, reach.route(ref, agent), link)}"
    if others := held.agents[_MOST_ROUTES:]:
        yield f"Also reaches the agents {wording.listed(map(named, others))}"
    yield from (f"{title} in reach: {words}" for title, words in wording.needs(held).items())
    for name, bound in analysis.worst_case(ref).items():
        if bound.most != 0 or bound.held_by:
            route = _chain(review, analysis.measures[name].heaviest(ref), link)
            yield wording.worst(name, bound) + (route and f", most from {route}")


def _ways_to(review: Review, subject: str, link: Link) -> Iterator[str]:
    ways = review.ways_to(subject)
    for holder, ref, tool, is_guarded in ways[:_MOST_ROUTES]:
        route = _chain(holder, holder.analysis.reach.route(ref, tool), link)
        yield f"Reached {wording.verdict(is_guarded)}: {route}"
    if others := ways[_MOST_ROUTES:]:
        yield f"Also reached from {wording.listed(dict.fromkeys(named(way.ref) for way in others))}"
    if ways and review.subject.importers_left_out:
        yield wording.left_out(review.subject.importers_left_out)


def _chain(review: Review, route: list[Call], link: Link) -> str:
    if not route:
        return ""
    place, last = review.sources.place, route[-1].target
    names = [link(named(call.caller), place(call.caller, call.where)) for call in route[:_MOST_CALLS]]
    return " → ".join([*names, *["…"] * (len(route) > _MOST_CALLS), link(named(last), place(last))])
