"""The diagnostics of a project's files that are not open."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from touba_core.base.steps import Steps
from touba_core.ide.diagnostics import closed_file_diagnostics, diagnostics
from touba_core.ide.host.files import host_files
from touba_core.manifest.kinds import CHECKED
from touba_core.project.discovery import files_under, project_root
from touba_core.project.disk import Unreadable, is_json
from touba_core.project.program import Report
from touba_core.project.snapshot import Snapshot

_SURVEYED = CHECKED | {"scenario", "package"}


class Survey(NamedTuple):
    reports: list[Report]
    # All that they rest on, which is equal for as long as they hold. None if that may be any file.
    grounds: object


def surveyed_roots(snapshot: Snapshot, folders: list[Path]) -> list[Path]:
    """These folders, and the projects of open files."""
    projects = (snapshot.layout(path).project_root for path in snapshot.files.buffers)
    return list(dict.fromkeys([*folders, *filter(None, projects)]))


def surveyed_files(snapshot: Snapshot, folders: list[Path]) -> Iterator[Path]:
    """The sources under those roots, then their projects' JSON files."""
    sources = files_under(snapshot, surveyed_roots(snapshot, folders)).paths
    yield from sources
    one_in_each_folder = {source.parent: source for source in sources}.values()
    for source in {project_root(snapshot, source): source for source in one_in_each_folder}.values():
        yield from (found.path for found in host_files(snapshot, source) if found.kind in _SURVEYED)


def surveying(snapshot: Snapshot, path: Path, last: Survey | None) -> Steps[Survey | None]:
    """None for a file that cannot be read, since it has no text to show a diagnostic in."""
    yield from snapshot.files.parsing(path)
    if isinstance(snapshot.files.source(path), Unreadable):
        return None
    if is_json(path):
        return Survey(diagnostics(snapshot, path), None)
    program = yield from snapshot.settling(path)
    # A qualified caller is looked for among files that are not in the program.
    looks_outside = program.entry.scope.outline.agents_with_qualified_callers
    grounds = None if looks_outside else (program.entry, program.links)
    # A report may point into another file, where an edit moves it.
    if last is None or last.reports or grounds is None or last.grounds != grounds:
        last = Survey(closed_file_diagnostics(snapshot, path), grounds)
    snapshot.release(path)
    return last
