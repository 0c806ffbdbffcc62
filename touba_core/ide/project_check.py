"""Checks files and whole projects for `touba check`, with the editor's own checks and safe fixes.

Sources that have no JSON files beside them load none of the other editor features.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from touba_core.base.codes import Hint, is_error
from touba_core.manifest.file_kinds import CHECKED, USER_EDITED, has_touba_name
from touba_core.project.discovery import files_under, project_roots
from touba_core.project.disk import Unreadable, is_json
from touba_core.project.host_files import build_folder
from touba_core.project.program import Report, ReportedWarnings, in_file_order
from touba_core.project.snapshot import Snapshot, UnreadableError
from touba_core.project.workspace import Workspace
from touba_core.runner.programs import readable_program, warnings_of

if TYPE_CHECKING:
    from touba_core.ide.project_fixes import Fixes


class Selection(NamedTuple):
    """What a command was asked to check, by real paths."""

    # Those that were named one by one.
    files: Sequence[Path]
    # Each named folder, with the sources under it.
    folders: Mapping[Path, Sequence[Path]]

    @property
    def sources_in_folders(self) -> list[Path]:
        return [source for sources in self.folders.values() for source in sources]

    def holds(self, path: Path) -> bool:
        return path in self.files or any(map(path.is_relative_to, self.folders))


@dataclass
class CheckResult:
    """The diagnostics of a selection. Hints are left to editors, where they only fade code."""

    # The files as they were checked, to which the reports' spans refer.
    snapshot: Snapshot
    checked: list[Path] = field(default_factory=list)
    errors: list[Report] = field(default_factory=list)
    warnings: list[Report] = field(default_factory=list)
    # Each file that could not be checked, with the cause.
    unreadable: list[str] = field(default_factory=list)
    # The folders that were too large to be searched whole for JSON files.
    partly_searched: list[Path] = field(default_factory=list)


def check_selection(
    snapshot: Snapshot, selection: Selection, *, warns_of_refused_files: bool = True
) -> CheckResult:
    """Checks each source as the entry of its own program, and each of Touba's JSON files against those.

    Without `warns_of_refused_files`, a source that was named by itself has no warnings while it has errors.
    """
    result = CheckResult(snapshot)
    json_files = [path for path in selection.files if _is_checked_json(snapshot, path)]
    in_folders = dict.fromkeys(selection.sources_in_folders)
    told = ReportedWarnings()
    for source in dict.fromkeys([*(path for path in selection.files if path not in json_files), *in_folders]):
        result.checked.append(source)
        # Reading a missing or unreadable file below gives the better reason.
        if is_json(source) and isinstance(snapshot.files.text(source), str):
            result.unreadable.append(f"{source}: {_why_not_checked(snapshot, source)}")
            continue
        try:
            program = readable_program(snapshot, source)
        except UnreadableError as error:
            result.unreadable.append(str(error))
        else:
            result.errors += program.errors
            if warns_of_refused_files or source in in_folders or not program.errors:
                result.warnings += warnings_of(snapshot, program, told)
        snapshot.release(source)
    for folder in _project_folders(snapshot, selection):
        json_files += _json_files_under(folder, result)
    for path in dict.fromkeys(json_files):
        _check_json(path, result)
    # Programs that share a module share its diagnostics.
    result.errors, result.warnings = in_file_order(result.errors), in_file_order(result.warnings)
    result.unreadable = list(dict.fromkeys(result.unreadable))
    return result


def fix_selection(workspace: Workspace, selection: Selection) -> Fixes:
    """Writes the safe fixes of the selected files. The workspace then shows the files as they have become."""
    from touba_core.ide.project_fixes import fix_files

    files = list(dict.fromkeys([*selection.files, *selection.sources_in_folders]))
    return fix_files(workspace, files, _project_folders(workspace.snapshot, selection), selection.holds)


def _project_folders(snapshot: Snapshot, selection: Selection) -> list[Path]:
    """The roots of the projects under the named folders. A folder that is part of one stands for itself."""

    def under(folder: Path, sources: Sequence[Path]) -> Iterator[Path]:
        for root in project_roots(snapshot, sources) or [folder]:
            yield root if root.is_relative_to(folder) else folder

    return list(dict.fromkeys(root for pair in selection.folders.items() for root in under(*pair)))


def _is_checked_json(snapshot: Snapshot, path: Path) -> bool:
    if not is_json(path):
        return False
    from touba_core.ide.host.json_files import host_file

    file = host_file(snapshot, path)
    return file is not None and file.kind in CHECKED | USER_EDITED


def _why_not_checked(snapshot: Snapshot, json_file: Path) -> str:
    from touba_core.ide.host.json_files import host_file

    if file := host_file(snapshot, json_file):
        what = "compiled AIR" if file.kind == "air" else "the trace of a run"
        return f"this is {what}, which is not checked. Name the program's `.tb` file."
    return (
        "this is not a JSON file that Touba checks. Those are recognised by a name such as "
        "`touba.manifest.json`, or by a key such as `manifest_version`."
    )


def _json_files_under(folder: Path, result: CheckResult) -> list[Path]:
    """Lists the JSON files to check, and records in the result what the search has had to leave out."""
    snapshot = result.snapshot
    found = files_under(snapshot, [folder], ".json")
    if not found.is_complete:
        result.partly_searched.append(folder)
    # The search gives a link that leads nowhere under its target's name, which may be any.
    paths = [*found.paths, *filter(is_json, (folder / name for name in snapshot.files.disk[folder].names))]
    # Other JSON is read only to find out what kind it is.
    texts = (snapshot.files.text(path) for path in paths if has_touba_name(path.name))
    result.unreadable += (str(text) for text in texts if isinstance(text, Unreadable))
    if not (found.paths or snapshot.files.exists(build_folder(folder).parent)):
        return []
    from touba_core.ide.diagnostics import checked_json_files

    return checked_json_files(snapshot, folder)


def _check_json(path: Path, result: CheckResult) -> None:
    from touba_core.ide.diagnostics import json_diagnostics

    result.checked.append(path)
    for report in json_diagnostics(result.snapshot, path):
        if not isinstance(report.code, Hint):
            (result.errors if is_error(report.code) else result.warnings).append(report)
