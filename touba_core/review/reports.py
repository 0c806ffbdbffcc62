"""Reports on authority: as nested rows for a terminal or an editor's list, as Markdown, and as JSON."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import islice
from typing import Any, Literal, NamedTuple

from touba_core.authority.analysis import Analysis
from touba_core.authority.call_graph import CallSite
from touba_core.authority.changes import demands_in
from touba_core.authority.findings import ChangeCode, Finding, named, quoted
from touba_core.authority.guards import ApprovalSite
from touba_core.base.codes import Code
from touba_core.base.diagnostic import counted
from touba_core.base.refs import name_of
from touba_core.review import wording
from touba_core.review.markdown import inline
from touba_core.review.places import PlaceFinder, SourcePlace, Sources
from touba_core.runtime.options import Options

Tone = Literal["plain", "open", "guarded", "agent", "bound", "step", "approval", "gain", "loss"]

MAX_ROUTES = 25
# A longer route is shown without its middle.
_MAX_CALLS = 8
_MAX_TURNS = 3
_MAX_APPROVALS = 3
_TONES: dict[Code, Tone] = {ChangeCode.AuthorityGained: "gain", ChangeCode.AuthorityLost: "loss"}
_TURNS = {
    "true": "when true",
    "false": "when false",
    "rejected": "when it is rejected",
    "expired": "when it expires",
    "fallback": "when it fails",
}


class Row(NamedTuple):
    """One line of a report, with the lines nested under it."""

    # `text` and `note` are Markdown. Their only markup is the code spans around an author's text.
    text: str
    note: str = ""
    tone: Tone = "plain"
    place: SourcePlace | None = None
    rows: Sequence[Row] = ()


class RowBuilder:
    """Builds the rows of one program's report."""

    def __init__(self, analysis: Analysis, program: Sources) -> None:
        self._analysis, self.places = analysis, PlaceFinder(program)
        self._steps: dict[tuple[CallSite, Tone], list[Row]] = {}
        self._needs = cache(lambda tool: ", ".join(wording.needs(analysis.holdings(tool)).values()))

    def entry(self, ref: str) -> Row:
        """Shows what an entry can reach, open routes first, and its worst case."""
        analysis, held = self._analysis, self._analysis.holdings(ref)
        tools = sorted(held.tools, key=lambda tool: analysis.reach.is_guarded(ref, tool))
        rows = [self._to_tool(ref, tool, named(tool), tool) for tool in tools[:MAX_ROUTES]]
        if others := tools[MAX_ROUTES:]:
            still_open = sum(not analysis.reach.is_guarded(ref, tool) for tool in others)
            more = f"{counted(len(others), 'more tool')}, {still_open:,} with no approval"
            rows.append(Row(more, wording.listed(map(named, others))))
        for agent in held.agents[:MAX_ROUTES]:
            steps = self._along(analysis.reach.route(ref, agent))
            rows.append(Row(wording.titled(agent), "", "agent", self.places.place(agent), steps))
        if others := held.agents[MAX_ROUTES:]:
            rows.append(Row(counted(len(others), "more agent"), wording.listed(map(named, others))))
        rows += (Row(f"{title}: {words}") for title, words in wording.needs(held).items())
        for name, bound in analysis.worst_case(ref).items():
            if bound.maximum != 0 or bound.capped_by:
                steps = self._along(analysis.measures[name].heaviest(ref))
                text = wording.worst_case(name, bound)
                rows.append(Row(f"{text}, largest share from" if steps else text, "", "bound", None, steps))
        rows = rows or [Row("It reaches no tool and no agent.")]
        return Row(wording.titled(ref), place=self.places.place(ref), rows=rows)

    def caller(self, ref: str, tool: str) -> Row:
        """Shows the route from `ref` to a tool, for a list of that tool's callers."""
        return self._to_tool(ref, tool, wording.titled(ref), ref)

    def finding(self, finding: Finding) -> Row:
        """Shows a finding at its place in the source, with the route that explains it."""
        subject, target = finding.subject, finding.target
        steps = self._route(subject, target) if target else ()
        return finding_row(finding)._replace(place=self.places.place(subject, finding.source_ref), rows=steps)

    def _to_tool(self, ref: str, tool: str, name: str, shown: str) -> Row:
        is_guarded = self._analysis.reach.is_guarded(ref, tool)
        return Row(
            f"{name}, {wording.verdict(is_guarded)}",
            self._needs(tool) if shown == tool else "",
            "guarded" if is_guarded else "open",
            self.places.place(shown),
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

    def _along(self, route: list[CallSite], tone: Tone = "plain") -> list[Row]:
        if len(route) > _MAX_CALLS:
            half = _MAX_CALLS // 2
            gap = Row(f"… {counted(len(route) - _MAX_CALLS, 'more call')}", tone="step")
            return [*self._along(route[:half], tone), gap, *self._along(route[-half:], tone)]
        for call in route:
            if (call, tone) not in self._steps:
                self._steps[call, tone] = [*self._leading_to(call, tone), self._step(call)]
        return [row for call in route for row in self._steps[call, tone]]

    def _leading_to(self, call: CallSite, tone: Tone) -> Iterator[Row]:
        """Shows the approvals before a call, or the branches that lead to it with no approval."""
        coverage = self._analysis.coverage
        if tone == "guarded" and coverage.before[call].approvals:
            yield from map(self._approval, islice(coverage.approvals_before(call), _MAX_APPROVALS))
        elif tone == "open":
            for node, role in coverage.open_turns(call)[-_MAX_TURNS:]:
                place = self.places.place(call.caller, node.source_ref)
                yield Row(quoted(place and place.code), _TURNS[role], "step", place)

    def _step(self, call: CallSite) -> Row:
        place = self.places.place(call.caller, call.where)
        code = f"runs {name_of(call.target)}" if call.how == "runs" else place and place.code
        return Row(quoted(code), f"in {named(call.caller)}", "step", place)

    def _approval(self, approval: ApprovalSite) -> Row:
        is_on_tool = approval.owner in self._analysis.tools
        place = self.places.place(approval.owner, None if is_on_tool else approval.where)
        text = "approval of each call" if is_on_tool else quoted(place and place.code)
        return Row(text, ", ".join(demands_in(approval.guard)), "approval", place)


def finding_row(finding: Finding) -> Row:
    """Shows a finding without a place, as is needed when its program has been deleted."""
    return Row(f"{wording.titled(finding.subject)} {finding.text}", tone=_TONES.get(finding.code, "plain"))


def markdown(
    title: str, sections: Iterable[Row], notes: Iterable[str], locate: Callable[[SourcePlace], str]
) -> str:
    """Writes a report for an editor or a pull request. `locate` words each place, perhaps as a link."""
    blocks = [f"## {title}", *(f"> {inline(note)}" for note in notes)]
    for section in sections:
        blocks += f"### {section.text}", "\n".join(_items(section.rows, "", locate))
    return "\n\n".join(blocks) + "\n"


def _items(rows: Iterable[Row], indent: str, locate: Callable[[SourcePlace], str]) -> Iterator[str]:
    for row in rows:
        text = f"**{row.text}**" if row.tone == "open" else row.text
        where = row.place and locate(row.place)
        yield f"{indent}- {' · '.join(filter(None, [text, row.note, where]))}"
        yield from _items(row.rows, f"{indent}  ", locate)


def assumptions_json(options: Options) -> dict[str, int]:
    return {
        "max_loop_iterations": options.max_loop_iterations,
        "max_agent_steps": options.max_agent_steps,
        "provider_retries": options.max_provider_retries,
    }


def entry_json(analysis: Analysis, ref: str) -> dict[str, Any]:
    held, reach = analysis.holdings(ref), analysis.reach
    tools = [
        {"ref": tool, "path": reach.path(ref, tool), "guarded": reach.is_guarded(ref, tool)}
        for tool in held.tools
    ]
    if ref in analysis.tools:
        tools = [{"ref": ref, "path": [ref], "guarded": bool(analysis.coverage.of_tool[ref].approvals)}]
    return {
        "ref": ref,
        "tools": tools,
        "agents": held.agents,
        "capabilities": held.capabilities,
        "secrets": held.secrets,
        "memories": sorted({memory for memory, _ in held.accesses}),
        "worst_case": {name: bound.maximum for name, bound in analysis.worst_case(ref).items()},
    }
