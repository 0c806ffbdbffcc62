"""The diagnostics of a project's files that are not open."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from touba_core.ide.diagnostics import closed_file_diagnostics, diagnostics
from touba_core.ide.host.files import host_files
from touba_core.manifest.kinds import CHECKED
from touba_core.project.discovery import files_under, project_root
from touba_core.project.disk import Unreadable, is_json
from touba_core.project.layout import PACKAGE_FILE, PROJECT_FILE
from touba_core.project.program import Report
from touba_core.project.snapshot import Snapshot

_SURVEYED = CHECKED | {"scenario"}


class Survey(NamedTuple):
    reports: list[Report]
    # The only files in which an edit can change the reports. None if it may be any.
    reads: frozenset[Path] | None


def surveyed_files(snapshot: Snapshot, folders: list[Path]) -> Iterator[Path]:
    """The sources in these folders and in the projects of open files, then their projects' JSON files."""
    projects = (snapshot.layout(path).project_root for path in snapshot.files.buffers)
    sources = files_under(snapshot, [*folders, *filter(None, projects)]).paths
    yield from sources
    one_in_each_folder = {source.parent: source for source in sources}.values()
    for source in {project_root(snapshot, source): source for source in one_in_each_folder}.values():
        yield from (found.path for found in host_files(snapshot, source) if found.kind in _SURVEYED)


def survey(snapshot: Snapshot, path: Path) -> Survey | None:
    """None for a file that cannot be read, since it has no text to show a diagnostic in."""
    if isinstance(snapshot.files.source(path), Unreadable):
        return None
    if is_json(path):
        return Survey(diagnostics(snapshot, path), None)
    program = snapshot.program(path)
    reports, load = closed_file_diagnostics(snapshot, path), program.load
    snapshot.release(path)
    # A missing module or a qualified caller is looked for among files that are not in the program.
    if load.absences or program.entry.scope.outline.agents_with_qualified_callers:
        return Survey(reports, None)
    reads = {outline.path for outline in (*load.modules.values(), *load.duplicates)}
    reads.update(other for other in snapshot.files.buffers if other.name in (PROJECT_FILE, PACKAGE_FILE))
    return Survey(reports, frozenset(reads))
