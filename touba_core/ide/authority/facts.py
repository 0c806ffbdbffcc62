"""What hover says of authority."""

from __future__ import annotations

from collections.abc import Iterator

from touba_core.authority.analysis import subjects_of
from touba_core.authority.calls import Call
from touba_core.authority.differences import named
from touba_core.ide.authority import wording
from touba_core.ide.authority.digest import Fact, Route
from touba_core.ide.authority.review import Review

_MOST_ROUTES = 6
_MOST_CALLS = 6


def authority_facts(review: Review) -> Iterator[tuple[str, list[Fact]]]:
    """Of each entry, tool, memory and secret."""
    for ref in review.analysis.entries:
        yield ref, list(_of_entry(review, ref))
    tools = (tool for one in (review, *review.related) for tool in one.analysis.tools.values())
    memories = (memory.id for memory in review.analysis.document.definitions.memories)
    for subject in {*memories, *(subject for tool in tools for subject in subjects_of(tool))}:
        yield subject, list(_ways_to(review, subject))


def _of_entry(review: Review, ref: str) -> Iterator[Fact]:
    analysis, reach, held = review.analysis, review.analysis.reach, review.analysis.holdings(ref)
    tools = sorted(held.tools, key=lambda tool: reach.is_guarded(ref, tool))
    for tool in tools[:_MOST_ROUTES]:
        verdict = wording.verdict(reach.is_guarded(ref, tool))
        yield Fact(f"Reaches {named(tool)} {verdict}: ", _chain(review, reach.route(ref, tool)))
    yield from _others("Also reaches", [(tool, reach.is_guarded(ref, tool)) for tool in tools[_MOST_ROUTES:]])
    for agent in held.agents[:_MOST_ROUTES]:
        yield Fact(f"Reaches the agent {named(agent)}: ", _chain(review, reach.route(ref, agent)))
    if others := held.agents[_MOST_ROUTES:]:
        yield Fact(f"Also reaches the agents {wording.listed(map(named, others))}")
    yield from (Fact(f"{title} in reach: {words}") for title, words in wording.needs(held).items())
    for name, bound in analysis.worst_case(ref).items():
        if bound.most != 0 or bound.held_by:
            route = _chain(review, analysis.measures[name].heaviest(ref))
            yield Fact(wording.worst(name, bound) + ", most from " * bool(route), route)


def _ways_to(review: Review, subject: str) -> Iterator[Fact]:
    ways = review.ways_to(subject)
    if missing := wording.left_out(review.subject.gaps, [subject]):
        yield Fact(missing)
    for holder, ref, tool, is_guarded in ways[:_MOST_ROUTES]:
        route = _chain(holder, holder.analysis.reach.route(ref, tool))
        yield Fact(f"Reached {wording.verdict(is_guarded)}: ", route)
    yield from _others("Also reached from", [(way.ref, way.is_guarded) for way in ways[_MOST_ROUTES:]])


def _others(words: str, verdicts: list[tuple[str, bool]]) -> Iterator[Fact]:
    for is_guarded in (False, True):
        if refs := dict.fromkeys(ref for ref, its in verdicts if its is is_guarded):
            yield Fact(f"{words} {wording.listed(map(named, refs))} {wording.verdict(is_guarded)}")


def _chain(review: Review, route: list[Call]) -> Route:
    if not route:
        return ()
    place, last = review.sources.place, route[-1].target
    names = [(named(call.caller), place(call.caller, call.where)) for call in route[:_MOST_CALLS]]
    return (*names, *[("…", None)] * (len(route) > _MOST_CALLS), (named(last), place(last)))
