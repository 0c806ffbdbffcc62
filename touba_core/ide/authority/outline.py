"""Rows as Markdown: a report for an editor, and a comment for a pull request."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Literal, NamedTuple

from touba_core.authority.analysis import Analysis
from touba_core.authority.call_graph import Call
from touba_core.authority.changes import Change, demands_in, named, quoted
from touba_core.authority.guards import Approval
from touba_core.ide.authority import wording
from touba_core.ide.authority.summary import Place, Sources
from touba_core.review.markdown import inline

# MERGED: Authority as nested rows, which a terminal, Markdown and a list in an editor all show.


Tone = Literal["plain", "open", "guarded", "agent", "bound", "step", "approval", "gain", "loss"]

MOST_ROUTES = 25
# Of a longer route, the middle is left out.
_MOST_CALLS = 8
_MOST_TURNS = 3
_MOST_APPROVALS = 3
_TURNS = {
    "true": "when it holds",
    "false": "when it does not hold",
    "rejected": "when it is rejected",
    "expired": "when it expires",
    "fallback": "when it fails",
}


class Row(NamedTuple):
    # Both are Markdown in which all that an author wrote stands in spans of code, and nothing else is markup.
    text: str
    note: str = ""
    tone: Tone = "plain"
    place: Place | None = None
    rows: Sequence[Row] = ()


class Outline:
    def __init__(self, analysis: Analysis, sources: Sources) -> None:
        self._analysis, self._sources = analysis, sources
        self._steps: dict[tuple[Call, Tone], list[Row]] = {}
        self._needs = {
            tool: ", ".join(wording.needs(analysis.holdings(tool)).values()) for tool in analysis.tools
        }

    def entry(self, ref: str) -> Row:
        """What it can reach, with open routes first."""
        analysis, held = self._analysis, self._analysis.holdings(ref)
        tools = sorted(held.tools, key=lambda tool: analysis.reach.is_guarded(ref, tool))
        rows = [self._to_tool(ref, tool, named(tool), tool) for tool in tools[:MOST_ROUTES]]
        if others := tools[MOST_ROUTES:]:
            still_open = sum(not analysis.reach.is_guarded(ref, tool) for tool in others)
            more = f"{wording.counted(len(others), 'more tool')}, {still_open:,} with no approval"
            rows.append(Row(more, wording.listed(map(named, others))))
        for agent in held.agents[:MOST_ROUTES]:
            steps = self._along(analysis.reach.route(ref, agent))
            rows.append(Row(wording.titled(agent), "", "agent", self._sources.place(agent), steps))
        if others := held.agents[MOST_ROUTES:]:
            rows.append(Row(wording.counted(len(others), "more agent"), wording.listed(map(named, others))))
        rows += (Row(f"{title}: {words}") for title, words in wording.needs(held).items())
        for name, bound in analysis.worst_case(ref).items():
            if bound.most != 0 or bound.held_by:
                steps = self._along(analysis.measures[name].heaviest(ref))
                rows.append(
                    Row(wording.worst(name, bound) + ", most from" * bool(steps), "", "bound", None, steps)
                )
        rows = rows or [Row("It reaches no tool and no agent.")]
        return Row(wording.titled(ref), place=self._sources.place(ref), rows=rows)

    def way(self, ref: str, tool: str) -> Row:
        """The same route as in `entry`, seen from the tool."""
        return self._to_tool(ref, tool, wording.titled(ref), ref)

    def change(self, change: Change) -> Row:
        subject, target = change.subject, change.target
        steps = self._route(subject, target) if target and change.is_gain else ()
        text = f"{wording.titled(subject)} {change.text}"
        return Row(text, "", "gain" if change.is_gain else "loss", self._sources.place(subject), steps)

    def _to_tool(self, ref: str, tool: str, name: str, shown: str) -> Row:
        is_guarded = self._analysis.reach.is_guarded(ref, tool)
        return Row(
            f"{name}, {wording.verdict(is_guarded)}",
            self._needs[tool] if shown == tool else "",
            "guarded" if is_guarded else "open",
            self._sources.place(shown),
            self._route(ref, tool),
        )

    def _route(self, ref: str, target: str) -> list[Row]:
        analysis = self._analysis
        route = analysis.reach.route(ref, target)
        if target not in analysis.tools:
            return self._along(route)
        if not analysis.reach.is_guarded(ref, target):
            return self._along(route, "open")
        own = analysis.coverage.approvals_in(analysis.coverage.of_tool[target])
        return [*self._along(route, "guarded"), *map(self._approval, own)]

    def _along(self, route: list[Call], tone: Tone = "plain") -> list[Row]:
        if len(route) > _MOST_CALLS:
            half = _MOST_CALLS // 2
            gap = Row(f"… {wording.counted(len(route) - _MOST_CALLS, 'more call')}", tone="step")
            return [*self._along(route[:half], tone), gap, *self._along(route[-half:], tone)]
        for call in route:
            if (call, tone) not in self._steps:
                self._steps[call, tone] = [*self._leading_to(call, tone), self._step(call)]
        return [row for call in route for row in self._steps[call, tone]]

    def _leading_to(self, call: Call, tone: Tone) -> Iterator[Row]:
        """The approvals before a call, or the turns that get to it without one."""
        coverage = self._analysis.coverage
        if tone == "guarded" and (guard := coverage.before[call]).approvals:
            yield from map(self._approval, islice(coverage.approvals_in(guard), _MOST_APPROVALS))
        elif tone == "open":
            for node, role in coverage.open_turns(call)[-_MOST_TURNS:]:
                place = self._sources.place(call.caller, node.source_ref)
                yield Row(quoted(place and place.code), _TURNS[role], "step", place)

    def _step(self, call: Call) -> Row:
        place = self._sources.place(call.caller, call.where)
        code = f"runs {call.target.rpartition('/')[2]}" if call.how == "runs" else place and place.code
        return Row(quoted(code), f"in {named(call.caller)}", "step", place)

    def _approval(self, approval: Approval) -> Row:
        is_on_tool = approval.owner in self._analysis.tools
        place = self._sources.place(approval.owner, None if is_on_tool else approval.where)
        text = "approval of each call" if is_on_tool else quoted(place and place.code)
        return Row(text, ", ".join(demands_in(approval.guard)), "approval", place)


# MERGED: Rows as Markdown: a report for an editor, and a comment for a pull request.


Locate = Callable[[Place], str]


def document(title: str, sections: Iterable[Row], notes: Iterable[str], locate: Locate) -> str:
    blocks = [f"## {title}", *(f"> {inline(note)}" for note in notes)]
    for section in sections:
        blocks += f"### {section.text}", "\n".join(_items(section.rows, "", locate))
    return "\n\n".join(blocks) + "\n"


def comparison_title(changes: Sequence[Row], ref: str) -> str:
    tones = {row.tone for row in changes}
    verb = "widened" if "gain" in tones else "narrowed" if tones else "is unchanged"
    return f"Authority {verb} since {quoted(ref)}"


def comparison_sections(changes: Sequence[Row]) -> list[Row]:
    titles = {"gain": "Gains", "loss": "Losses"}
    groups = {title: [row for row in changes if row.tone == tone] for tone, title in titles.items()}
    return [Row(title, rows=rows) for title, rows in groups.items() if rows]


def _items(rows: Iterable[Row], indent: str, locate: Locate) -> Iterator[str]:
    for row in rows:
        text = f"**{row.text}**" if row.tone == "open" else row.text
        where = row.place and locate(row.place)
        yield f"{indent}- {' · '.join(filter(None, [text, row.note, where]))}"
        yield from _items(row.rows, f"{indent}  ", locate)
