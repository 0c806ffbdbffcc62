"""The diagnostics that an editor shows, for an open file and for the project's closed files."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from touba_core.base.codes import Code, Hint
from touba_core.base.cooperative import Steps
from touba_core.base.spans import FileSpan
from touba_core.ide.host.json_files import host_files_under, scenario_file
from touba_core.manifest.file_kinds import CHECKED
from touba_core.project.discovery import files_under, project_roots
from touba_core.project.disk import Unreadable, is_json
from touba_core.project.program import Program, Related, Report, in_file_order
from touba_core.project.snapshot import Snapshot

# Nobody reads more than this, and each one costs time on every keystroke.
MAX_SHOWN = 1000
_MAX_RELATED = 10

_CHECKED_WHEN_CLOSED = CHECKED | {"scenario", "package"}


def diagnostics(snapshot: Snapshot, path: Path) -> list[Report]:
    """The diagnostics of one file. A source is checked as the entry of its own program."""
    if is_json(path):
        return _capped(json_diagnostics(snapshot, path))
    program = snapshot.program(path)
    return _shown(program, program.errors, snapshot.advice(path))


def json_diagnostics(snapshot: Snapshot, path: Path) -> list[Report]:
    """All the diagnostics of a JSON file, for editors and for `touba check`."""
    # The checks of JSON are imported here, so that a source's first diagnostics do not wait for them.
    if scenario := scenario_file(snapshot, path):
        from touba_core.ide.host.scenarios import scenario_diagnostics

        return in_file_order(scenario_diagnostics(snapshot, scenario))
    from touba_core.ide.host.checks import host_diagnostics

    return in_file_order(host_diagnostics(snapshot, path))


def preparations(snapshot: Snapshot, path: Path) -> Iterator[Callable[[], object]]:
    """The slow part of a JSON file's check, in steps short enough that typing need not wait."""
    if is_json(path):
        from touba_core.ide.host import checks

        yield from checks.preparations(snapshot, path)


def draft_diagnostics(snapshot: Snapshot, path: Path) -> list[Report]:
    """The diagnostics that the file has by itself, without the errors of its imports or of linking."""
    return _capped(in_file_order(snapshot.program(path).own_reports()))


def closed_file_diagnostics(snapshot: Snapshot, path: Path) -> list[Report]:
    """A closed file's diagnostics, for the project-wide list, in which one mistake should appear once.

    It leaves out the errors that an imported file shows itself, and hints, which only fade code.
    """
    program = snapshot.program(path)
    errors = [*program.placed(program.entry, program.entry.errors), *program.link_errors]
    warnings = [report for report in snapshot.advice(path) if not isinstance(report.code, Hint)]
    return _shown(program, errors, warnings)


def _shown(program: Program, errors: list[Report], advice: list[Report]) -> list[Report]:
    errors, path = in_file_order(errors), program.entry.path
    own = [report for report in errors if report.span.path == path]
    foreign = [report for report in errors if report.span.path != path]
    return _capped([*_on_imports(program, foreign), *own, *in_file_order(advice)])


def _capped(found: list[Report]) -> list[Report]:
    if len(found) > MAX_SHOWN:
        last, hidden = found[MAX_SHOWN - 1], len(found) - MAX_SHOWN
        found[MAX_SHOWN - 1 :] = [last._replace(help=f"{hidden:,} more diagnostics are not shown.")]
    return found


def _on_imports(program: Program, foreign: list[Report]) -> Iterator[Report]:
    """Shows each error of another file on the import that leads there, since it stops this one compiling."""
    if not foreign:
        return
    entry = program.entry
    imports = {
        line.module.text: entry.item(ordinal).span(line.module)
        for ordinal, line in reversed(entry.scope.outline.imports.items())
    }
    groups: dict[tuple[FileSpan, Code], list[Report]] = {}
    for report in foreign:
        at = imports.get(program.load.reached_through.get(report.span.path, ""), entry.name_span)
        groups.setdefault((at, report.code), []).append(report)
    for (at, code), (first, *others) in groups.items():
        more = f" (and {len(others):,} more of this kind)" if others else ""
        related = [
            Related(first.span, first.message),
            *first.related,
            *(Related(other.span, other.message) for other in others[:_MAX_RELATED]),
        ]
        package = program.layout.package_of(first.span.path)
        of_package = f" of the package `{package.name}`" if package else ""
        message = f"In `{first.span.path.name}`{of_package}{more}: {first.message}"
        yield Report(at, code, message, first.help, tuple(related))


class ClosedFileCheck(NamedTuple):
    reports: list[Report]
    # What the reports depend on: they hold while it stays equal. None if they may depend on any file.
    inputs: object


def workspace_roots(snapshot: Snapshot, folders: list[Path]) -> list[Path]:
    """The folders whose closed files are checked: these, and the projects of open files."""
    projects = (snapshot.layout(path).project_root for path in snapshot.files.buffers)
    return list(dict.fromkeys([*folders, *filter(None, projects)]))


def workspace_files(snapshot: Snapshot, folders: list[Path]) -> Iterator[Path]:
    """The sources under the workspace's roots, and then their projects' JSON files."""
    sources = files_under(snapshot, workspace_roots(snapshot, folders)).paths
    yield from sources
    for root in project_roots(snapshot, sources):
        yield from checked_json_files(snapshot, root)


def checked_json_files(snapshot: Snapshot, folder: Path) -> list[Path]:
    """The JSON files under a project's root, or a folder of it, that are checked without being opened."""
    return [found.path for found in host_files_under(snapshot, folder) if found.kind in _CHECKED_WHEN_CLOSED]


def checking_closed_file(
    snapshot: Snapshot, path: Path, last: ClosedFileCheck | None
) -> Steps[ClosedFileCheck | None]:
    """Checks a closed file in steps. None if it cannot be read, since there is no text to mark."""
    yield from snapshot.files.parsing(path)
    if isinstance(snapshot.files.source(path), Unreadable):
        return None
    if is_json(path):
        return ClosedFileCheck(diagnostics(snapshot, path), None)
    program = yield from snapshot.settling(path)
    # A qualified caller is looked for among files that are not in the program.
    looks_outside = program.entry.scope.outline.agents_with_qualified_callers
    inputs = None if looks_outside else (program.entry, program.links)
    # A report may point into another file, where an edit moves it.
    if last is None or last.reports or inputs is None or last.inputs != inputs:
        last = ClosedFileCheck(closed_file_diagnostics(snapshot, path), inputs)
    snapshot.release(path)
    return last
