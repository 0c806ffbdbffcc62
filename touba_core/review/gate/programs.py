"""Compares the entries of two versions: their reach and limits, and through the solver their writes.

It fails closed: an entry passes only if it is the same up to names, reaches no write, or is proved harmless.
"""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from touba_core.air import model as air
from touba_core.authority import changes
from touba_core.authority.analysis import Analysis
from touba_core.authority.equivalence import does_the_same
from touba_core.authority.findings import ChangeCode, Finding
from touba_core.authority.manifest_changes import manifest_changes
from touba_core.authority.shapes import Shapes, binding_terms, with_renames
from touba_core.base.refs import module_of, ref_kind
from touba_core.manifest.model import Manifest
from touba_core.project.git import GitError
from touba_core.review import reports, wording
from touba_core.review.entries import Entry
from touba_core.review.gate.affected import Affected
from touba_core.review.gate.results import Change, ChangedLine, as_code, note_on
from touba_core.review.gate.statements import changed_lines, edited_declarations, line_rows, witness_row
from touba_core.review.gate.versions import Compiled, ManifestPair, Version, Versions
from touba_core.review.reports import Row, RowBuilder
from touba_core.runtime.options import Options
from touba_core.verification.results import Target, WriteChanges

_PROVED = "has changed. It is proved to make no new write, and to need no weaker approval"
_NO_WRITE = "has changed, and can reach no write"


class _Sources(NamedTuple):
    old: Path
    new: Path


class _Analyses:
    """Two versions of a program under one pair of manifests."""

    def __init__(self, programs: _Programs, pair: ManifestPair, versions: Versions, options: Options) -> None:
        self.pair, self.manifests = pair, versions.contents(pair)
        self._programs, self._options = programs, options
        # In the new version's refs, so that the two can be compared ref by ref.
        self.old = Analysis(programs.renamed, self.manifests.old_renamed, options)
        self.new = Analysis(programs.new.document, self.manifests.new, options)

    @cached_property
    def original(self) -> Analysis:
        document = self._programs.old.document
        is_same = document is self.old.document and self.manifests.old == self.manifests.old_renamed
        return self.old if is_same else Analysis(document, self.manifests.old, self._options)

    @cached_property
    def rows(self) -> RowBuilder:
        return RowBuilder(self.new, self._programs.new.program)

    @cached_property
    def widened_in_manifest(self) -> set[str]:
        found = manifest_changes(self.manifests.old_renamed, self.manifests.new)
        return {finding.subject for finding in found if finding.is_gain}


class _Programs:
    """The two versions of the program that runs some entries."""

    def __init__(self, old: Compiled, new: Compiled, versions: Versions) -> None:
        self.old, self.new = old, new
        self.renamed = with_renames(old.document, versions.renames)
        self.shapes = Shapes(self.renamed), Shapes(new.document)
        self.analyses: dict[ManifestPair, _Analyses] = {}


class _Compared(NamedTuple):
    """The changes of one entry."""

    entry: str
    # The declarations that it can call.
    reach: Collection[str]
    changes: list[Change]


class EntryComparison:
    """Compares a project's entries, and remembers the solver's answers."""

    def __init__(self, versions: Versions, options: Options) -> None:
        self._versions, self._options = versions, options
        self._affected = Affected(versions)
        self._verdicts: dict[tuple[str, _Sources, ManifestPair], WriteChanges] = {}
        # The declarations on which the compared entries depend.
        self.reached: set[str] = set()
        self.notes: dict[str, None] = {}

    def changes(self, files: Collection[Path]) -> list[Change]:
        """The changes of the entries whose programs include one of these files, in either version."""
        versions = self._versions
        sides, affected = (versions.old, versions.new), self._affected
        if affected.is_nothing and not (versions.changed_host_files or versions.untracked_sources):
            return []
        modules = {name for side in sides for name in side.modules_in(files)}
        concerned = versions.old.importers_of(modules) | versions.new.importers_of(modules)
        found: list[_Compared] = []
        grouped: dict[_Sources, list[str]] = {}
        for old, new in self._pairs():
            # Leaving the entries must not hide an edit, since a run can still be started there by name.
            successor = new or (old and self._still_declared(old))
            names = {module_of(entry.ref) for entry in (old, successor) if entry}
            # A host file may be what has made it an entry, and no path hides those.
            if not (old and new) and (names & concerned or versions.changed_host_files):
                found += self._added(new) if new else self._removed(old) if old else ()
            if old and successor and names & concerned and affected.includes(old, successor):
                grouped.setdefault(_Sources(old.source, successor.source), []).append(successor.ref)
        compared = {ref for refs in grouped.values() for ref in refs}
        for sources, refs in grouped.items():
            found += self._of_source(sources, refs, compared)
        return _without_repeats(found)

    def _pairs(self) -> Iterator[tuple[Entry | None, Entry | None]]:
        versions = self._versions
        left: dict[str, list[Entry]] = {}
        # With no history to compare with, all that such a source can do is a gain.
        for entry in (
            one for one in versions.old.project.entries if one.source not in versions.untracked_sources
        ):
            left.setdefault(versions.renames.get(entry.ref, entry.ref), []).append(entry)
        for new in versions.new.project.entries:
            candidates = left.get(new.ref, [])
            if not candidates and new.plan and not versions.baseline.tracks(new.plan):
                # The plan counts as unchanged, though it has been rebuilt since a rename.
                candidates = versions.old.project.named(versions.old_refs.get(new.ref, new.ref))
            # Several files may declare one module. A file that has moved is one that no longer declares it.
            homes = versions.new.project.declarations[new.ref]
            fitting = (one for one in candidates if one.source == new.source or one.source not in homes)
            old = max(fitting, key=lambda one: one.source == new.source, default=None)
            if old:
                candidates.remove(old)
            yield old, new
        yield from ((entry, None) for entries in left.values() for entry in entries)

    def _still_declared(self, old: Entry) -> Entry | None:
        """A former entry's declaration in the new version, unless another file's entry has that ref."""
        ref, project = self._versions.renames.get(old.ref, old.ref), self._versions.new.project
        others = (one for one in project.named(ref) if ref not in project.by_source.get(one.source, ()))
        return max(others, key=lambda one: one.source == old.source, default=None)

    def _alone(
        self, version: Version, entry: Entry, manifest: Manifest | None
    ) -> tuple[Compiled, Analysis] | None:
        runner = version.project.runner_of(entry.source, [entry.ref])
        if runner is None:
            return None
        compiled = version.compiled(runner)
        return compiled, Analysis(compiled.document, manifest, self._options)

    def _added(self, entry: Entry) -> Iterator[_Compared]:
        versions, ref = self._versions, entry.ref
        found = self._alone(versions.new, entry, versions.contents(versions.manifest_pairs[0]).new)
        if found is None:
            yield self._broken(ref, entry.source)
            return
        (program, document), analysis = found
        self.reached.update(Shapes(document).closure(ref))
        reach = changes.reach_in_words(ref, analysis)
        if (reach and not self._is_helper(entry, analysis)) or ref_kind(ref) == "trigger":
            text = "is a new entry" + (f", and reaches {wording.listed(reach)}" if reach else "")
            if ref in analysis.tools:
                is_open = not analysis.coverage.of_tool[ref].approvals
                text = f"is a new entry, so a run can call it{' with no approval' if is_open else ''}"
            finding = changes.change(True, "trigger" if ref_kind(ref) == "trigger" else "entry", ref, text)
            row = RowBuilder(analysis, program).finding(finding)
            yield _Compared(ref, (), [_change(finding, row, entry.source)])

    def _is_helper(self, entry: Entry, analysis: Analysis) -> bool:
        """Whether a new skill is an entry only because all skills are, and is there for others to call.

        Starting at it gains nothing if a run could already start at each tool that it reaches.
        """
        versions, ref = self._versions, entry.ref
        if ref_kind(ref) != "skill" or entry.plan or versions.new.project.declared:
            return False
        others = (calls for caller, calls in analysis.calls.calls_from.items() if caller != ref)
        earlier = {versions.renames.get(one.ref, one.ref) for one in versions.old.project.entries}
        # As an entry, a tool has no caller to hold its memory scopes, so it is always refused.
        earlier -= {name for name, tool in analysis.tools.items() if tool.memory_accesses}
        reached = changes.declarations_reached(ref, analysis)
        return any(call.target == ref for calls in others for call in calls) and earlier.issuperset(
            one for one in reached if ref_kind(one) in ("tool", "agent")
        )

    def _removed(self, entry: Entry) -> Iterator[_Compared]:
        versions, ref = self._versions, entry.ref
        # What did not compile had no authority to lose.
        found = self._alone(versions.old, entry, versions.contents(versions.manifest_pairs[0]).old)
        if found and (reach := changes.reach_in_words(ref, found[1])):
            finding = changes.change(
                False, "entry", ref, f"is no longer an entry. It reached {wording.listed(reach)}"
            )
            yield _Compared(ref, (), [_change(finding, reports.finding_row(finding), entry.source)])

    def _broken(self, ref: str, source: Path) -> _Compared:
        text = (
            f"does not compile, so it cannot be compared: {as_code(self._versions.new.first_error(source))}"
        )
        finding = changes.change(True, "entry", ref, text)
        return _Compared(ref, (), [_change(finding, reports.finding_row(finding), source)])

    def _of_source(
        self, sources: _Sources, refs: list[str], compared: Collection[str]
    ) -> Iterator[_Compared]:
        versions, baseline = self._versions, self._versions.baseline
        new = versions.new.project.runner_of(sources.new, refs)
        if new is None:
            yield self._broken(refs[0], sources.new)
            return
        old = versions.old.project.runner_of(sources.old, [versions.old_refs.get(ref, ref) for ref in refs])
        if old is None:
            raise GitError(
                f"{baseline.name(sources.old)} does not compile at {baseline.at}, so it cannot be compared. "
                + versions.old.first_error(sources.old)
            )
        programs = _Programs(versions.old.compiled(old), versions.new.compiled(new), versions)
        for ref in refs:
            closure = programs.shapes[1].closure(ref)
            self.reached.update(closure)
            for pair in self._manifests_for({*closure, *programs.shapes[0].closure(ref)}):
                if pair not in programs.analyses:
                    programs.analyses[pair] = _Analyses(programs, pair, versions, self._options)
                yield self._of_entry(ref, _Sources(old, new), programs, programs.analyses[pair], compared)

    def _manifests_for(self, refs: set[str]) -> list[ManifestPair]:
        """The pairs under which an entry can run: those that bind one of its tools, or else the default."""
        versions = self._versions
        binding = [
            pair
            for pair in versions.manifest_pairs
            if pair.is_used
            and any(side and not refs.isdisjoint(side.bindings) for side in versions.contents(pair)[1:])
        ]
        return binding or versions.manifest_pairs[:1]

    def _of_entry(
        self, entry: str, sources: _Sources, programs: _Programs, both: _Analyses, compared: Collection[str]
    ) -> _Compared:
        old, new = both.old, both.new
        reach = changes.declarations_reached(entry, new)
        tools = {
            ref for ref in (*reach, *changes.declarations_reached(entry, old)) if ref_kind(ref) == "tool"
        }
        found = list(changes.entry_changes(entry, old, new, self._versions.added))
        is_same = programs.shapes[0].fingerprint(entry) == programs.shapes[1].fingerprint(entry)
        rebound = {
            tool for tool in tools if binding_terms(old.manifest, tool) != binding_terms(new.manifest, tool)
        }
        edited = [] if is_same else edited_declarations(entry, *programs.shapes)
        # If the manifest or the trigger is all that differs, its own gain says enough.
        is_settled = (is_same and (not rebound or bool(rebound & both.widened_in_manifest))) or (
            edited == [entry] and any(one.is_gain and one.kind == "trigger" for one in found)
        )
        if not (is_settled or _only_starts(entry, programs, compared)):
            if any(side.may_write(tool) for side in (old, new) for tool in tools if tool in side.tools):
                # If only bindings differ, the manifest's own losses say what has become stricter.
                solved = (one for one in self._writes(entry, sources, both) if one.is_gain or not is_same)
                found = _merged(found, solved, old, new, entry)
            elif not is_same:
                found.append(note_on(entry, "code", _NO_WRITE))
        worst = changes.worst_case_change(entry, old, new)
        # A worst case is a consequence, so it is reported only if its cause is not.
        is_explained = is_same and old.budgets == new.budgets and _run_limits(old) != _run_limits(new)
        if worst and not is_explained and not any(one.code is worst.code for one in found):
            found.append(worst)
        if not all(one.code is ChangeCode.AuthorityNote for one in found):
            found = [one for one in found if one.code is not ChangeCode.AuthorityNote]
        lines = changed_lines(edited, programs.old.program, programs.new.program, self._versions.old_refs)
        return _Compared(entry, reach, list(self._shown(entry, found, both, edited, lines, sources.new)))

    def _writes(self, entry: str, sources: _Sources, both: _Analyses) -> list[Finding]:
        versions, key = self._versions, (entry, sources, both.pair)
        if key not in self._verdicts and does_the_same(entry, both.old, both.new):
            self._verdicts[key] = WriteChanges("harmless", [], [])
        if key not in self._verdicts:
            # Imported here so that a change which needs no solver does not load it.
            from touba_core.verification.comparison import compare

            old = Target(both.original, versions.old_refs.get(entry, entry), sources.old, both.pair.old_path)
            new = Target(both.new, entry, sources.new, both.pair.new_path)
            self._verdicts[key] = compare(old, new, versions.renames)
        verdict, found, notes = self._verdicts[key]
        self.notes |= dict.fromkeys(notes)
        if verdict == "harmless":
            return [*found, note_on(entry, "code", _PROVED)]
        if verdict == "widened":
            return found
        # A weaker approval is the likely cause, and says more than that the solver cannot decide.
        weaker = [one for one in changes.approval_changes(entry, both.old, both.new) if one.is_gain]
        return [weaker[0]._replace(help=found[0].message), *weaker[1:], *found[1:]] if weaker else found

    def _shown(
        self,
        entry: str,
        found: Sequence[Finding],
        both: _Analyses,
        edited: Sequence[str],
        lines: Iterable[ChangedLine],
        source: Path,
    ) -> Iterator[Change]:
        """Explains each finding. The changed lines go under the first gain that has a witness, or any."""
        first = max(
            found,
            key=lambda one: (one.is_gain, bool(one.witness), one.kind in ("write", "approval")),
            default=None,
        )
        baseline = self._versions.baseline
        for finding in found:
            row = both.rows.finding(
                finding if _has_route(finding, both.new) else finding._replace(target=None)
            )
            if finding.owner:
                row = row._replace(place=both.rows.places.place(finding.owner, finding.source_ref))
            shown = tuple(lines) if finding is first and finding.is_gain else ()
            witness = [witness_row(finding.witness)] if finding.witness else []
            rows = [*line_rows(shown, baseline.revision.root, baseline.at), *(witness or row.rows)]
            rows += [Row(finding.help, tone="step")] if finding.help else []
            about = frozenset([entry, finding.owner or entry, *(edited if finding is first else ())])
            yield _change(finding, row._replace(rows=rows), source)._replace(about=about, statements=shown)


def _change(finding: Finding, row: Row, source: Path) -> Change:
    return (
        Change(finding, row, row.place.path, row.place.line) if row.place else Change(finding, row, source, 1)
    )


def _has_route(finding: Finding, analysis: Analysis) -> bool:
    return finding.subject in analysis.calls.kinds and finding.target in analysis.reach.targets_of(
        finding.subject
    )


def _run_limits(side: Analysis) -> object:
    return side.manifest and side.manifest.run_limits


def _merged(
    static: list[Finding], solved: Iterable[Finding], old: Analysis, new: Analysis, entry: str
) -> list[Finding]:
    """Adds the solver's findings. That a tool is newly reached, or no longer, is said only once."""
    before, after = (changes.declarations_reached(entry, side) for side in (old, new))
    found = list(static)
    for finding in solved:
        index = next((at for at, one in enumerate(static) if one.target == finding.subject), None)
        if finding.is_gain and index is not None:
            found[index] = found[index]._replace(witness=found[index].witness or finding.witness)
        elif finding.is_gain or finding.subject in after or finding.subject not in before:
            found.append(finding)
    return found


def _only_starts(entry: str, programs: _Programs, compared: Collection[str]) -> bool:
    """Whether this is an unchanged trigger of another compared entry, whose verdict covers all its runs."""
    old, new = programs.shapes
    trigger = new.definitions[entry]
    if not (isinstance(trigger, air.Trigger) and trigger.target_ref in compared):
        return False
    constants = (ref for ref in new.of(entry).refs if ref_kind(ref) == "constant")
    return all(old.of(ref) == new.of(ref) for ref in (entry, *constants))


def _without_repeats(compared: list[_Compared]) -> list[Change]:
    """Reports each cause once. An entry does not repeat what is said of another entry that it calls."""
    kept: dict[Hashable, Change] = {}
    said: dict[Hashable, dict[str, Hashable]] = {}
    for entry, reach, found in sorted(compared, key=lambda one: len(one.reach)):
        for change in found:
            finding = change.finding
            key: Hashable = finding.code, finding.subject, finding.source_ref, finding.text
            words = finding.code, finding.text if finding.subject == entry else finding.source_ref or key
            callees = said.setdefault(words, {})
            key = next((callees[ref] for ref in callees if ref in reach and ref != entry), key)
            callees[entry] = key
            # Edits that the earlier report does not show may be another cause.
            if key in kept and set(change.statements) - set(kept[key].statements):
                key = key, entry
            earlier = kept.setdefault(key, change)
            kept[key] = earlier._replace(about=earlier.about | change.about)
    return list(kept.values())
