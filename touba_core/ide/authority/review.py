"""What an editor shows when it is asked about a program, a declaration or a secret."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from touba_core.authority.analysis import Analysis, subjects_of
from touba_core.authority.call_graph import Call
from touba_core.authority.changes import MANIFEST, Change, changes, manifest_changes, named, quoted
from touba_core.authority.json_report import assumptions, changes_json, entry_json
from touba_core.compiler.linker import compile_program
from touba_core.ide.authority import outline, wording
from touba_core.ide.authority.baseline import Baseline, parsed_manifest
from touba_core.ide.authority.outline import MOST_ROUTES, Outline, Row
from touba_core.ide.authority.subject import Gaps, Subject
from touba_core.ide.authority.summary import Fact, Lenses, Route, Sources
from touba_core.project.disk import real_path
from touba_core.project.git import GitError, Repository, Revision, possible_repositories
from touba_core.project.snapshot import Snapshot

# MERGED: One file's authority for an editor.


_LONGEST_LENS = 70
_LONGEST_REF = 40
_OLD_AND_NEW = re.compile(r" from \S+ to \S+$")


class Way(NamedTuple):
    """A declaration that reaches a tool, and the review of a program that has both."""

    review: Review
    ref: str
    tool: str
    is_guarded: bool


@dataclass
class Comparison:
    ref: str
    # None if the two sides cannot be compared. The notes then say why.
    changes: list[Change] | None = None
    notes: list[str] = field(default_factory=list)
    baseline: Baseline | None = None
    # The files of the repository that change when the ref may have.
    signs: list[Path] = field(default_factory=list)
    # Why only the programs were compared, though there is a manifest.
    manifest_left_out: str | None = None
    # False outside git, where nobody expects a comparison with the default ref.
    is_expected: bool = True


class Review:
    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        found = None if subject.manifest_text is None else parsed_manifest(subject.manifest_text)
        self._manifest_fault = found if isinstance(found, str) else None
        self.analysis = Analysis(compile_program(subject.program), None if isinstance(found, str) else found)
        self.sources = Sources(subject.program)
        self.outline = Outline(self.analysis, self.sources)
        self.related: list[Review] = []

    def among(self, related: list[Review], gaps: Gaps) -> Review:
        """The same review, with those of the other programs that reach its tools."""
        wider = copy(self)
        wider.subject = replace(self.subject, related=tuple(one.subject for one in related), gaps=gaps)
        wider.related = related
        return wider

    def ways_to(self, subject: str) -> list[Way]:
        """To a tool, a memory or a secret. First come the open ones, and of those the longest."""
        found: dict[tuple[str, str], Way] = {}
        for review in (*reversed(self.related), self):
            reach = review.analysis.reach
            for tool in review.analysis.tools_behind(subject):
                for ref in reversed(reach.sources_of(tool)):
                    way = Way(review, ref, tool, reach.is_guarded(ref, tool))
                    # Two files may declare one ref, and then an open route must not be hidden.
                    if not way.is_guarded or found.get((ref, tool), way).is_guarded:
                        found[ref, tool] = way
        return sorted(found.values(), key=lambda way: way.is_guarded)

    @property
    def notes(self) -> list[str]:
        manifest = self.subject.manifest
        if manifest is None:
            about = "The project has no manifest, so approvals on bindings and its limits are not counted."
        elif self._manifest_fault:
            about = f"The manifest {quoted(manifest.name)} is left out: {self._manifest_fault}"
        else:
            about = f"The manifest {quoted(manifest.name)} is counted."
        return [about, wording.assumed(self.analysis)]

    @property
    def manifest_warning(self) -> str | None:
        return self.notes[0] if self._manifest_fault else None

    def compared(self, ref: str, like: Snapshot, earlier: Comparison | None) -> Comparison:
        comparison, path = Comparison(ref), self.subject.program.entry.path
        comparison.signs = possible_repositories(path)
        comparison.is_expected = ref != "HEAD" or any(map(os.path.lexists, comparison.signs))
        try:
            if not path.is_absolute():
                raise GitError("The buffer is no file, so git has no earlier version of it.")
            repository, baseline = Repository(path), earlier.baseline if earlier else None
            comparison.signs = repository.signs()
            revision = Revision(repository, ref)
            if baseline is None or (baseline.revision.commit, baseline.revision.ref) != (
                revision.commit,
                ref,
            ):
                baseline = Baseline(revision, like, self.analysis.options)
            comparison.baseline = baseline
            comparison.changes = list(self._changes(baseline, path, comparison))
        except GitError as error:
            comparison.notes = [str(error)]
        return comparison

    def _changes(self, baseline: Baseline, path: Path, comparison: Comparison) -> Iterator[Change]:
        now, subject, notes = self.analysis, self.subject, comparison.notes
        if not baseline.revision.follows(path):
            raise GitError(f"git does not follow {quoted(path.name)}.")
        used = [source for source, _ in subject.sources]
        baseline.refuse_redirected(subject.root, [*used, real_path(subject.manifest or path)])
        comparison.manifest_left_out = self.manifest_warning or baseline.untracked_manifest(subject.manifest)
        # While it is half typed, it must not seem to have lost all its approvals.
        manifest, note = None, self.notes[0]
        if not self._manifest_fault:
            manifest, said = baseline.manifest(subject.root, subject.manifest, now.manifest)
            note = said or ""
        notes += filter(None, [note])
        old = baseline.analysis(path, manifest) if path in baseline.revision.blobs else None
        if old is None:
            notes.append(baseline.absence(path))
        yield from changes(old, now)
        # A manifest also speaks of the project's other programs.
        known = {MANIFEST, *now.calls.kinds, *(old.calls.kinds if old else ())}
        yield from (one for one in manifest_changes(manifest, now.manifest) if one.subject in known)

    def lenses(self, comparison: Comparison | None) -> dict[str, Lenses]:
        changed: dict[str, list[Change]] = {}
        since = f"Since {wording.abridged(comparison.ref, _LONGEST_REF)}" if comparison else ""
        broken = "The manifest has errors, and is not counted" if self._manifest_fault else ""
        titles = {"": (broken, _overview(since, comparison) if comparison else "")}
        for change in (comparison and comparison.changes) or ():
            changed.setdefault(change.subject, []).append(change)
        for ref in self.analysis.calls.kinds:
            module, _, name = ref.partition(":")[2].partition("/")
            if module == self.subject.program.entry.name:
                titles[name] = self._summary(ref), _briefly(since, changed.get(ref, []))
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
            return f"Reaches {wording.counted(len(held.agents), 'agent')}, no tool" if held.agents else ""
        most = analysis.measures["tool_calls"].bound(ref).most
        calls = "no bound on calls" if most is None else f"at most {wording.counted(most, 'call')}"
        return f"Reaches {_coverage([reach.is_guarded(ref, tool) for tool in held.tools], 'tool')} · {calls}"

    def _callers(self, tool: str) -> str:
        verdicts, gaps = [way.is_guarded for way in self.ways_to(tool)], self.subject.gaps
        found = _coverage(verdicts, "declaration")
        if not gaps.concern(tool):
            return f"Reached from {found}" if verdicts else ""
        files = (
            "some files" if gaps.has_unlisted_files else wording.counted(gaps.of(tool).count_files(), "file")
        )
        if not verdicts:
            return f"Callers unknown: {files} not searched"
        return f"Incomplete, {files} not searched: reached from {found}"


def _overview(since: str, comparison: Comparison) -> str:
    """The lens on the module line. Having none means that all was compared and nothing has changed."""
    if comparison.changes is None:
        return f"{since}: authority cannot be compared" if comparison.is_expected else ""
    parts = [f"{wording.tally(comparison.changes)} of authority"] if comparison.changes else []
    if comparison.manifest_left_out:
        parts.append("the manifest is not compared")
    return f"{since}: {' · '.join(parts)}" if parts else ""


def _coverage(verdicts: list[bool], noun: str) -> str:
    still_open, count = verdicts.count(False), wording.counted(len(verdicts), noun)
    if 0 < still_open < len(verdicts):
        return f"{count}, {still_open:,} with no approval"
    return f"{count} {wording.verdict(not still_open)}"


def _briefly(since: str, found: list[Change]) -> str:
    if not found:
        return ""
    first = max(found, key=lambda change: change.is_gain)
    more = f" (and {len(found) - 1:,} more)" if len(found) > 1 else ""
    text = first.text.replace("`", "")
    # The old and the new value are the news, so the words before them give way.
    values = match[0] if (match := _OLD_AND_NEW.search(text[-_LONGEST_LENS:])) else ""
    words = wording.abridged(text.removesuffix(values), _LONGEST_LENS)
    return f"{since}: {words}{wording.abridged(values, _LONGEST_LENS)}{more}"


# MERGED: What hover says of authority.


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


# MERGED: What an editor shows when it is asked about a program, a declaration or a secret.


class Report(NamedTuple):
    title: str
    sections: list[Row]
    notes: list[str]
    # As `touba authority --json` has them.
    facts: dict[str, object]
    # Those of the notes that say what is missing from the report.
    warnings: list[str]


def report_on(review: Review, comparison: Comparison | None, subject: str | None) -> Report:
    """With a comparison, it is of the changes."""
    if comparison:
        return _of_changes(review, comparison, subject)
    analysis = review.analysis
    entries = [ref for ref in analysis.entries if subject in (None, ref)]
    facts: dict[str, object] = {
        "assumes": assumptions(analysis.options),
        "entries": [entry_json(analysis, ref) for ref in analysis.starts if subject in (None, ref)],
    }
    if subject and not entries:
        return _of_ways(review, subject, facts)
    sections = [review.outline.entry(ref) for ref in entries if not ref.startswith("function:")]
    title = f"Authority of {wording.titled(subject or analysis.document.module.id)}"
    return Report(title, sections, review.notes, facts, _present(review.manifest_warning))


def _of_ways(review: Review, subject: str, facts: dict[str, object]) -> Report:
    by_tool: dict[str, list[Way]] = {}
    for way in review.ways_to(subject):
        by_tool.setdefault(way.tool, []).append(way)
    sections = []
    for tool, ways in by_tool.items():
        rows = [way.review.outline.way(way.ref, tool) for way in ways[:MOST_ROUTES]]
        if others := ways[MOST_ROUTES:]:
            more = f"{len(others):,} more, {sum(not way.is_guarded for way in others):,} with no approval"
            rows.append(Row(more, wording.listed(named(way.ref) for way in others)))
        sections.append(
            Row(f"Who reaches {named(tool)}", place=ways[0].review.sources.place(tool), rows=rows)
        )
    notes = [] if sections else [f"No route to {named(subject)} was found."]
    missing = wording.left_out(review.subject.gaps, [subject])
    title = f"Routes to {named(subject)}{' (incomplete)' if missing else ''}"
    notes += _present(missing, review.notes[0])
    return Report(title, sections, notes, facts, _present(missing, review.manifest_warning))


def _of_changes(review: Review, comparison: Comparison, subject: str | None) -> Report:
    if comparison.changes is None:
        title = f"Authority cannot be compared with {quoted(comparison.ref)}"
        unknown: dict[str, object] = {"against": comparison.ref, "widened": None, "changes": []}
        return Report(title, [], comparison.notes, unknown, comparison.notes)
    found = [change for change in comparison.changes if subject in (None, change.subject)]
    rows = list(map(review.outline.change, found))
    title = outline.comparison_title(rows, comparison.ref) + (f", in {named(subject)}" if subject else "")
    if comparison.manifest_left_out:
        title += " (the manifest is not compared)"
    sections, facts = outline.comparison_sections(rows), changes_json(comparison.ref, found)
    return Report(title, sections, comparison.notes, facts, _present(comparison.manifest_left_out))


def _present(*notes: str | None) -> list[str]:
    return [note for note in notes if note]
