"""The review of one file's authority, and the lenses, hovers and reports that are drawn from it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import replace
from typing import NamedTuple

from touba_core.authority.analysis import Analysis, subjects_of
from touba_core.authority.call_graph import CallSite
from touba_core.authority.findings import Finding, named, quoted
from touba_core.base.diagnostic import counted
from touba_core.base.refs import module_of, name_of, ref_kind
from touba_core.base.sequences import present
from touba_core.compiler.linker import LoweringCache, compile_program
from touba_core.ide.authority.inputs import HoverLine, Lenses, ReviewInput, Route, SearchGaps
from touba_core.ide.authority.since import Compared
from touba_core.review import wording
from touba_core.review.baseline import parsed_manifest
from touba_core.review.reports import MAX_ROUTES, Row, RowBuilder, assumptions_json, entry_json
from touba_core.review.settings import with_raised_limits

_MAX_LENS_LENGTH = 70
_MAX_REF_LENGTH = 40
_MAX_HOVER_ROUTES = 6
_MAX_HOVER_CALLS = 6
_OLD_AND_NEW = re.compile(r" from \S+ to \S+$")


class ToolRoute(NamedTuple):
    """A declaration that reaches a tool, and the review of a program that has both."""

    review: Review
    ref: str
    tool: str
    is_guarded: bool


class Review:
    """The analysis of one program under its manifest, with the reviews of programs that call into it."""

    def __init__(self, given: ReviewInput, lowered: LoweringCache | None = None) -> None:
        self.input = given
        found = None if given.manifest_text is None else parsed_manifest(given.manifest_text)
        self._manifest_error = found if isinstance(found, str) else None
        manifest, options = None if isinstance(found, str) else found, with_raised_limits(given.limits)
        self.analysis = Analysis(compile_program(given.program, lowered), manifest, options)
        self.rows = RowBuilder(self.analysis, given.program)
        self.related: list[Review] = []

    def with_related(self, related: list[Review], gaps: SearchGaps) -> Review:
        """Copies the review, adding those of the other programs that reach its tools."""
        wider = copy(self)
        wider.input = replace(self.input, related=tuple(one.input for one in related), gaps=gaps)
        wider.related = related
        return wider

    def routes_to(self, subject: str) -> list[ToolRoute]:
        """Lists the routes to a tool, a memory or a secret: open ones first, then longest first."""
        found: dict[tuple[str, str], ToolRoute] = {}
        for review in (*reversed(self.related), self):
            reach = review.analysis.reach
            for tool in review.analysis.tools_behind(subject):
                for ref in reversed(reach.sources_of(tool)):
                    route = ToolRoute(review, ref, tool, reach.is_guarded(ref, tool))
                    # Two files may declare one ref, and then an open route must not be hidden.
                    if not route.is_guarded or found.get((ref, tool), route).is_guarded:
                        found[ref, tool] = route
        return sorted(found.values(), key=lambda route: route.is_guarded)

    @property
    def notes(self) -> list[str]:
        manifest = self.input.manifest
        if manifest is None:
            about = "The project has no manifest, so a manifest's approvals and limits are not counted."
        elif self._manifest_error:
            about = f"The manifest {quoted(manifest.name)} is left out: {self._manifest_error}"
        else:
            about = f"The manifest {quoted(manifest.name)} is counted."
        return [about, wording.assumptions(self.analysis)]

    @property
    def manifest_warning(self) -> str | None:
        return self.notes[0] if self._manifest_error else None

    def gaps_note(self, subjects: Iterable[str]) -> str | None:
        """Says which files were not searched for callers of these refs or secrets, if any."""
        gaps = self.input.gaps
        found = [gaps.of(subject) for subject in subjects]
        broken = dict.fromkeys(name for one in found for name in one.with_errors)
        over_the_limit = max((one.over_the_limit for one in found), default=0)
        parts = []
        if broken:
            names = wording.listed(map(quoted, broken))
            parts.append(f"{counted(len(broken), 'importing file')} with errors ({names})")
        if over_the_limit:
            parts.append(f"{counted(over_the_limit, 'importing file')} past the editor's limit")
        if found and gaps.has_unlisted_files:
            parts.append("the files that a search of this project could not list")
        return f"There may be other callers: this leaves out {' and '.join(parts)}." if parts else None

    def lenses(self, compared: Compared | None) -> dict[str, Lenses]:
        since = f"Since {wording.abridged(compared.ref, _MAX_REF_LENGTH)}" if compared else ""
        broken = "The manifest has errors, and is not counted" if self._manifest_error else ""
        titles = {"": (broken, _overview(since, compared) if compared else "")}
        changes = compared.comparison.gains_and_losses if compared and compared.comparison else []
        for ref in self.analysis.calls.kinds:
            if module_of(ref) == self.input.program.entry.name:
                own = [change.finding for change in changes if change.concerns(ref)]
                titles[name_of(ref)] = self._summary(ref), _change_lens(since, ref, own)
        return {
            name: tuple((title, bool(index)) for index, title in enumerate(both) if title)
            for name, both in titles.items()
            if any(both)
        }

    def _summary(self, ref: str) -> str:
        analysis, reach = self.analysis, self.analysis.reach
        if ref in analysis.tools:
            return self._callers(ref)
        held = analysis.holdings(ref)
        if not held.tools:
            return f"Reaches {counted(len(held.agents), 'agent')}, no tool" if held.agents else ""
        most = analysis.measures["tool_calls"].bound(ref).maximum
        calls = "no bound on calls" if most is None else f"at most {counted(most, 'call')}"
        return f"Reaches {_coverage([reach.is_guarded(ref, tool) for tool in held.tools], 'tool')} · {calls}"

    def _callers(self, tool: str) -> str:
        verdicts, gaps = [route.is_guarded for route in self.routes_to(tool)], self.input.gaps
        found = _coverage(verdicts, "declaration")
        if not gaps.concern(tool):
            return f"Reached from {found}" if verdicts else ""
        files = "some files" if gaps.has_unlisted_files else counted(gaps.of(tool).count_files(), "file")
        if not verdicts:
            return f"Callers unknown: {files} not searched"
        return f"Incomplete, {files} not searched: reached from {found}"


def _overview(since: str, compared: Compared) -> str:
    """Titles the module line's lens. No lens means that all was compared, with no gain and no loss."""
    if compared.is_too_large:
        return f"{since}: changes are compared only on request, since the project is very large"
    if (comparison := compared.comparison) is None:
        return f"{since}: authority cannot be compared" if compared.is_expected else ""
    found = [change.finding for change in comparison.gains_and_losses]
    parts = [f"{wording.tally(found)} of authority"] if found else []
    if comparison.manifest_left_out:
        parts.append("the manifest is not compared")
    return f"{since}: {' · '.join(parts)}" if parts else ""


def _coverage(verdicts: list[bool], noun: str) -> str:
    still_open, count = verdicts.count(False), counted(len(verdicts), noun)
    if 0 < still_open < len(verdicts):
        return f"{count}, {still_open:,} with no approval"
    return f"{count} {wording.verdict(not still_open)}"


def _change_lens(since: str, ref: str, found: list[Finding]) -> str:
    if not found:
        return ""
    first = max(found, key=lambda change: change.is_gain)
    more = f" (and {len(found) - 1:,} more)" if len(found) > 1 else ""
    text = (first.text if first.subject == ref else first.message).replace("`", "")
    # The old and new values matter most, so the words before them are shortened instead.
    values = match[0] if (match := _OLD_AND_NEW.search(text[-_MAX_LENS_LENGTH:])) else ""
    words = wording.abridged(text.removesuffix(values), _MAX_LENS_LENGTH)
    return f"{since}: {words}{wording.abridged(values, _MAX_LENS_LENGTH)}{more}"


def hover_lines(review: Review) -> Iterator[tuple[str, list[HoverLine]]]:
    """Yields the hover lines of each entry, tool, memory and secret, by its ref or handle."""
    for ref in review.analysis.entries:
        yield ref, list(_entry_lines(review, ref))
    tools = (tool for one in (review, *review.related) for tool in one.analysis.tools.values())
    memories = (memory.id for memory in review.analysis.document.definitions.memories)
    for subject in {*memories, *(subject for tool in tools for subject in subjects_of(tool))}:
        yield subject, list(_routes_to(review, subject))


def _entry_lines(review: Review, ref: str) -> Iterator[HoverLine]:
    analysis, reach, held = review.analysis, review.analysis.reach, review.analysis.holdings(ref)
    tools = sorted(held.tools, key=lambda tool: reach.is_guarded(ref, tool))
    for tool in tools[:_MAX_HOVER_ROUTES]:
        verdict = wording.verdict(reach.is_guarded(ref, tool))
        yield HoverLine(f"Reaches {named(tool)} {verdict}: ", _chain(review, reach.route(ref, tool)))
    yield from _others(
        "Also reaches", [(tool, reach.is_guarded(ref, tool)) for tool in tools[_MAX_HOVER_ROUTES:]]
    )
    for agent in held.agents[:_MAX_HOVER_ROUTES]:
        yield HoverLine(f"Reaches the agent {named(agent)}: ", _chain(review, reach.route(ref, agent)))
    if others := held.agents[_MAX_HOVER_ROUTES:]:
        yield HoverLine(f"Also reaches the agents {wording.listed(map(named, others))}")
    yield from (HoverLine(f"{title} in reach: {words}") for title, words in wording.needs(held).items())
    for name, bound in analysis.worst_case(ref).items():
        if bound.maximum != 0 or bound.capped_by:
            route = _chain(review, analysis.measures[name].heaviest(ref))
            text = wording.worst_case(name, bound)
            yield HoverLine(f"{text}, largest share from " if route else text, route)


def _routes_to(review: Review, subject: str) -> Iterator[HoverLine]:
    routes = review.routes_to(subject)
    if missing := review.gaps_note([subject]):
        yield HoverLine(missing)
    for holder, ref, tool, is_guarded in routes[:_MAX_HOVER_ROUTES]:
        chain = _chain(holder, holder.analysis.reach.route(ref, tool))
        yield HoverLine(f"Reached {wording.verdict(is_guarded)}: ", chain)
    yield from _others(
        "Also reached from", [(route.ref, route.is_guarded) for route in routes[_MAX_HOVER_ROUTES:]]
    )


def _others(words: str, verdicts: list[tuple[str, bool]]) -> Iterator[HoverLine]:
    for is_guarded in (False, True):
        if refs := dict.fromkeys(ref for ref, its in verdicts if its is is_guarded):
            yield HoverLine(f"{words} {wording.listed(map(named, refs))} {wording.verdict(is_guarded)}")


def _chain(review: Review, route: list[CallSite]) -> Route:
    if not route:
        return ()
    place, last = review.rows.places.place, route[-1].target
    names = [(named(call.caller), place(call.caller, call.where)) for call in route[:_MAX_HOVER_CALLS]]
    if len(route) > _MAX_HOVER_CALLS:
        names.append(("…", None))
    return (*names, (named(last), place(last)))


class AuthorityReport(NamedTuple):
    """The answer to an editor's question about a program, a declaration or a secret."""

    title: str
    sections: list[Row]
    notes: list[str]
    # The keys of `touba authority --json`.
    facts: dict[str, object]
    # The notes that say what is missing from the report.
    warnings: list[str]


def report_on(review: Review, compared: Compared | None, subject: str | None) -> AuthorityReport:
    """Reports the changes if there is a comparison, and the current authority otherwise."""
    if compared:
        return _changes_report(compared, subject)
    analysis = review.analysis
    entries = [ref for ref in analysis.entries if subject in (None, ref)]
    facts: dict[str, object] = {
        "assumes": assumptions_json(analysis.options),
        "entries": [entry_json(analysis, ref) for ref in analysis.starts if subject in (None, ref)],
    }
    if subject and not entries:
        return _callers_report(review, subject, facts)
    sections = [review.rows.entry(ref) for ref in entries if ref_kind(ref) != "function"]
    title = f"Authority of {wording.titled(subject or analysis.document.module.id)}"
    return AuthorityReport(title, sections, review.notes, facts, present(review.manifest_warning))


def _callers_report(review: Review, subject: str, facts: dict[str, object]) -> AuthorityReport:
    by_tool: dict[str, list[ToolRoute]] = {}
    for route in review.routes_to(subject):
        by_tool.setdefault(route.tool, []).append(route)
    sections = []
    for tool, routes in by_tool.items():
        rows = [route.review.rows.caller(route.ref, tool) for route in routes[:MAX_ROUTES]]
        if others := routes[MAX_ROUTES:]:
            more = f"{len(others):,} more, {sum(not route.is_guarded for route in others):,} with no approval"
            rows.append(Row(more, wording.listed(named(route.ref) for route in others)))
        sections.append(
            Row(f"Who reaches {named(tool)}", place=routes[0].review.rows.places.place(tool), rows=rows)
        )
    notes = [] if sections else [f"No route to {named(subject)} was found."]
    missing = review.gaps_note([subject])
    title = f"Routes to {named(subject)}{' (incomplete)' if missing else ''}"
    notes += present(missing, review.notes[0])
    return AuthorityReport(title, sections, notes, facts, present(missing, review.manifest_warning))


def _changes_report(compared: Compared, subject: str | None) -> AuthorityReport:
    if (whole := compared.comparison) is None:
        title, notes = f"Authority cannot be compared with {quoted(compared.ref)}", present(compared.failure)
        return AuthorityReport(
            title, [], notes, {"against": compared.ref, "widened": None, "changes": []}, notes
        )
    part = replace(whole, changes=[one for one in whole.changes if subject is None or one.concerns(subject)])
    title = part.title + (f", in {named(subject)}" if subject else "")
    facts = {key: value for key, value in part.as_json().items() if key != "notes"}
    return AuthorityReport(title, part.sections, part.notes, facts, present(part.manifest_left_out))
