"""Compares the programs that a refactoring touches: their errors, run limits, entries and JSON files."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from touba_core.air.traversal import reachable
from touba_core.base.codes import Hint, HostError, HostWarn
from touba_core.base.refs import Ref, name_of, ref_kind
from touba_core.ide.diagnostics import json_diagnostics
from touba_core.ide.host.json_files import host_files, scenarios_around
from touba_core.ide.quick_fixes.needed_imports import default_entry, program_for_a_moment
from touba_core.ide.refactorings.draft import Draft
from touba_core.ide.refactorings.recursion import more_calls_fit
from touba_core.ide.rename.preconditions import path_in_project, place
from touba_core.manifest.file_kinds import USER_EDITED
from touba_core.project.discovery import project_sources
from touba_core.project.layout import PROJECT_FILE
from touba_core.project.program import Program, Report
from touba_core.project.snapshot import Snapshot
from touba_core.review.entries import ProjectEntries, run_limits
from touba_core.runner.json_files import HostFile
from touba_core.semantics.vocabulary import CALLABLE_KINDS


class ProgramComparison:
    """Each method yields the reasons against a draft, in sentences for the author."""

    def __init__(self, draft: Draft, gone: Ref | None, moved: Mapping[Ref, Ref]) -> None:
        self._draft = draft
        self._gone = gone
        self._moved = {str(old): str(new) for old, new in moved.items()}
        self._edited = draft.edited_sources

    def harms(self, files: Iterable[HostFile]) -> set[str]:
        """All that is wrong, down to new warnings in JSON files."""
        return {*self.errors(), *self.changed_runs(), *self.json_problems(files, with_warnings=True)}

    @cached_property
    def _importers(self) -> dict[str | None, list[Path]]:
        """The files that import each module."""
        before, found = self._draft.before, dict[str | None, list[Path]]()
        one_in_each_folder = {path.parent: path for path in self._edited}.values()
        paths = {path for start in one_in_each_folder for path in project_sources(before, start).paths}
        for outline in filter(None, map(before.outline, sorted(paths))):
            for name in outline.imported_modules:
                found.setdefault(name, []).append(outline.path)
        return found

    def _importers_of(self, path: Path) -> list[Path]:
        outline = self._draft.before.outline(path)
        return self._importers.get(outline.module, []) if outline else []

    def _programs(self) -> Iterator[tuple[Program, Program]]:
        """Each program with an edited file, before and after."""
        draft = self._draft
        for path in reachable(self._edited, self._importers_of):
            yield program_for_a_moment(draft.before, path), program_for_a_moment(draft.after, path)

    def errors(self) -> Iterator[str]:
        draft, known = self._draft, list[Report]()
        for before, after in self._programs():
            known += before.errors
            yield from self._new_errors(before.errors, after.errors)
        for path in filter(draft.is_created, draft.sources):
            yield from self._new_errors(known, draft.after.program(path).errors)

    def _new_errors(self, before: Iterable[Report], after: Iterable[Report]) -> Iterator[str]:
        known = Counter((error.code, error.message) for error in before)
        for error in after:
            known[error.code, error.message] -= 1
            if known[error.code, error.message] < 0:
                where = path_in_project(self._draft.after, error.span.path)
                yield f"This would cause an error in {where}: {error.message}"

    def changed_runs(self) -> Iterator[str]:
        for before, after in self._programs():
            where = path_in_project(self._draft.before, before.entry.path)
            # A program with nothing to call has no run.
            if all(any(ref.kind in CALLABLE_KINDS for ref in one.linked_refs) for one in (before, after)):
                yield from changed_limits(where, before, after)
            yield from self._changed_default_entry(where, before, after)
        roots = (self._draft.before.layout(path).project_root for path in self._edited)
        for root in dict.fromkeys(filter(None, roots)):
            yield from self._changed_project_entry(root)

    def longer_recursions(self, inlined: Ref, callers: Collection[Ref]) -> Iterator[str]:
        for before, _ in self._programs():
            if inlined in before.linked_refs:
                yield from more_calls_fit(before, inlined, callers)

    def _changed_default_entry(self, where: str, before: Program, after: Program) -> Iterator[str]:
        old = default_entry(before)
        # A program with errors cannot be run.
        if old is None or before.errors or after.errors:
            return
        new = default_entry(after)
        if new != self._moved.get(old, old) and self._matters(before, old, new):
            instead = f"start at `{name_of(new)}`" if new else "have nothing to start"
            yield f"A run of {where} that names no entry starts at `{name_of(old)}`, and would {instead}."

    def _matters(self, before: Program, old: str, new: str | None) -> bool:
        """Whether anyone may rely on a file's default entry, and would not expect it to change."""
        is_library = bool(self._importers_of(before.entry.path))
        if ref_kind(old) != "strategy":
            return not (is_library or old in self._moved or old == str(self._gone))
        if Ref.parse(old) not in before.entry.scope.outline.refs:
            return not is_library
        if old not in self._moved:
            return True
        # A file may lose its strategy to another module, but must not silently start a different one.
        root = before.layout.project_root
        names_its_entries = root and ProjectEntries(self._draft.before, root).declared
        return ref_kind(new or "") == "strategy" and not names_its_entries

    def _changed_project_entry(self, root: Path) -> Iterator[str]:
        before, after = self._draft.before, self._draft.after
        old, new = _project_entry(before, root), _project_entry(after, root)
        if old and new != self._moved.get(old, old):
            yield (
                f"A run of the project starts at `{name_of(old)}` only because nothing else could be meant, "
                f"and would no longer. Name it as the `entry` in `{PROJECT_FILE}` first."
            )

    def json_problems(self, files: Iterable[HostFile], *, with_warnings: bool = False) -> Iterator[str]:
        """The new problems of the files that were edited, or that name what a program no longer links."""
        draft = self._draft
        unlinked = {ref.name for old, new in self._programs() for ref in old.linked_refs - new.linked_refs}
        for file in files:
            if file.path not in draft.texts and not any(name in file.text for name in unlinked):
                continue
            reports = [
                one
                for one in json_diagnostics(draft.after, file.path)
                if _is_reason_to_refuse(one, with_warnings)
            ]
            # A message may hold a ref, which a move changes.
            known = (
                Counter(one.code for one in json_diagnostics(draft.before, file.path))
                if reports
                else Counter()
            )
            for report in reports:
                known[report.code] -= 1
                if known[report.code] < 0:
                    yield f"This would cause a problem at {place(draft.after, report.span)}: {report.message}"


def json_files_near(snapshot: Snapshot, source: Path, folders: Sequence[Path]) -> list[HostFile]:
    """The handwritten JSON files that may name what the sources in this one's folder declare."""
    found = (*host_files(snapshot, source), *scenarios_around(snapshot, source, folders))
    return [file for file in found if file.kind in USER_EDITED]


def _is_reason_to_refuse(report: Report, with_warnings: bool) -> bool:
    is_minor = isinstance(report.code, Hint) or report.code is HostWarn.GeneratedCodeOutdated
    return isinstance(report.code, HostError) or (with_warnings and not is_minor)


def changed_limits(what: str, before: Program, after: Program) -> Iterator[str]:
    old, new = run_limits(before), run_limits(after)
    for name in sorted(old.keys() | new.keys()):
        if old.get(name) != new.get(name):
            yield (
                f"The run limit `{name}` of {what} would change from {old.get(name, 'none')} to "
                f"{new.get(name, 'none')}. A module's `limits run` holds only in programs that link one of "
                "its functions, tools, skills, agents or strategies."
            )


def _project_entry(snapshot: Snapshot, root: Path) -> str | None:
    """The entry that a project's run starts at although the project file names none."""
    project = ProjectEntries(snapshot, root)
    if project.declared:
        return None
    # Imported here because it loads the runtime's errors, which few projects need.
    from touba_core.runner.project_runs import entry_candidates

    candidates = entry_candidates(project)
    return candidates[0] if len(candidates) == 1 else None
