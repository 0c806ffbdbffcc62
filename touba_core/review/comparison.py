"""What has changed in authority since a git ref."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

from touba_core.authority.analysis import Analysis
from touba_core.authority.changes import changes, manifest_changes
from touba_core.authority.findings import Finding
from touba_core.base.refs import module_of
from touba_core.compiler.linker import compile_program
from touba_core.manifest import json_values
from touba_core.manifest.file_kinds import MANIFEST_FILE
from touba_core.manifest.model import Manifest
from touba_core.project.disk import real_path
from touba_core.project.git import GitError, Repository, Revision
from touba_core.project.host_files import PLAN_FILE, build_folder, find_host_file, host_root, path_from
from touba_core.project.program import Program
from touba_core.project.snapshot import Snapshot
from touba_core.review import reports
from touba_core.review.baseline import Baseline, parsed_manifest
from touba_core.review.places import SourcePlace
from touba_core.review.reports import Row, RowBuilder
from touba_core.runtime.options import Options


class Change(NamedTuple):
    """One difference between the two versions."""

    finding: Finding
    # The finding in words, with its explanation nested under it.
    row: Row
    # The file that it is about, and a line in it, counted from 1. The file may have been deleted.
    path: Path
    line: int


@dataclass
class Comparison:
    """The changes since a git ref."""

    ref: str
    changes: list[Change] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def has_widened(self) -> bool:
        return any(change.finding.is_gain for change in self.changes)

    def markdown(self, locate: Callable[[SourcePlace], str]) -> str:
        rows = [change.row for change in self.changes]
        title = reports.comparison_title(rows, self.ref)
        return reports.markdown(title, reports.comparison_sections(rows), self.notes, locate)

    def as_json(self) -> dict[str, object]:
        return reports.changes_json(self.ref, [one.finding for one in self.changes]) | {"notes": self.notes}


class _Analysed(NamedTuple):
    program: Program
    analysis: Analysis
    root: Path
    manifest: Path | None
    # The manifest at the root, if a built or planned one takes precedence. It is compared too.
    shadowed_manifest: tuple[Path, Manifest] | None
    # The imported modules that are reported as programs of their own.
    reported_elsewhere: set[str]


def _add(
    compared: Comparison, found: Iterable[Finding], program: _Analysed | Path, *notes: str | None
) -> None:
    known = {change.finding for change in compared.changes}
    for finding in (one for one in dict.fromkeys(found) if one not in known):
        if isinstance(program, Path):
            compared.changes.append(Change(finding, reports.finding_row(finding), program, 1))
            continue
        row = RowBuilder(program.analysis, program.program).finding(finding)
        place = (row.place.path, row.place.line) if row.place else (program.program.entry.path, 1)
        compared.changes.append(Change(finding, row, *place))
    compared.notes += [note for note in notes if note and note not in compared.notes]


def _analyse(
    snapshot: Snapshot, files: Sequence[Path], manifest: Path | None, options: Options
) -> list[_Analysed]:
    @cache
    def read(path: Path) -> Manifest:
        if isinstance(found := parsed_manifest(snapshot.files.text(real_path(path))), str):
            raise GitError(f"{path}: {found}")
        return found

    def usual(root: Path) -> Path | None:
        plan = snapshot.files.text(build_folder(root) / PLAN_FILE)
        if isinstance(plan, str) and (name := json_values.string_at(json_values.parse(plan), "manifest")):
            return path_from(build_folder(root), name)
        return find_host_file(root, MANIFEST_FILE, snapshot.files.exists)

    asked_for, found = set(files), []
    for file in files:
        program, root = snapshot.program(file), host_root(snapshot, file)
        path = manifest or usual(root)
        analysis = Analysis(compile_program(program), read(path) if path else None, options)
        others = {name for name, module in program.modules.items() if module.path in asked_for}
        at_root = root / MANIFEST_FILE
        is_shadowed = manifest is None and path not in (None, at_root) and at_root.is_file()
        shadowed = (at_root, read(at_root)) if is_shadowed else None
        found.append(_Analysed(program, analysis, root, path, shadowed, others - {program.entry.name}))
    return found


def compare(
    snapshot: Snapshot,
    ref: str,
    paths: Sequence[Path],
    files: Sequence[Path],
    manifest: Path | None,
    options: Options,
) -> Comparison:
    """Compares the sources under `paths`, which are `files`, with a git ref. They must have no errors."""
    programs = _analyse(snapshot, files, manifest, options)
    compared, baselines = Comparison(ref), dict[Path, tuple[Baseline, list[Path]]]()
    for place in map(real_path, paths):
        revision = Revision(Repository(place), ref)
        baselines.setdefault(revision.root, (Baseline(revision, snapshot, options), []))[1].append(place)
    left = {one.program.entry.path: one for one in programs}
    # The innermost repository first, since one may lie inside another.
    for root, (baseline, places) in sorted(baselines.items(), reverse=True):
        own = [left.pop(path) for path in list(left) if path.is_relative_to(root)]
        earlier = [path for place in places for path in baseline.revision.sources_under(place)]
        _compare_within(compared, baseline, own, list(dict.fromkeys(earlier)))
    if left:
        raise GitError(f"{next(iter(left))} lies outside the git repository.")
    return compared


def _compare_within(
    compared: Comparison, baseline: Baseline, programs: list[_Analysed], earlier: list[Path]
) -> None:
    """Compares the programs of one repository. `earlier` lists their sources at the baseline."""
    used = [module.path for one in programs for module in one.program.modules.values()]
    used += (real_path(one.manifest) for one in programs if one.manifest)
    baseline.refuse_redirected(baseline.revision.root, used)
    present = {one.program.entry.path for one in programs}
    gone = {path: baseline.module_of(path) for path in earlier if path not in present}
    for one in programs:
        path, now = one.program.entry.path, one.analysis
        manifest, note = baseline.manifest(one.root, one.manifest, now.manifest)
        # A file that has moved still declares its module.
        moved = (old for old, module in gone.items() if module == one.program.entry.name)
        source = path if path in baseline.revision.blobs else next(moved, None)
        gone.pop(source or path, None)
        old = baseline.analysis(source, manifest) if source else None
        _add(
            compared,
            changes(old, now, one.reported_elsewhere),
            one,
            note,
            None if old else baseline.new_file_note(path),
        )
        _add(compared, manifest_changes(manifest, now.manifest), one)
        if shadowed := one.shadowed_manifest:
            earlier_one, _ = baseline.manifest(one.root, *shadowed)
            _add(compared, manifest_changes(earlier_one, shadowed[1]), one)
    for path, module in gone.items():
        try:
            old = baseline.analysis(path, None)
        except GitError:
            # What did not compile had no authority to lose.
            continue
        own = (change for change in changes(old, None) if module_of(change.subject) == module)
        _add(compared, own, path)
