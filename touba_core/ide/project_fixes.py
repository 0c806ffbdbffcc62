"""Applies the editor's fix-all to many files, and updates generated code, for `touba check --fix`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from touba_core.ide.edits import rewritten
from touba_core.ide.host.json_files import host_file, host_files_under
from touba_core.ide.quick_fixes.code_actions import FixedSource, with_safe_fixes
from touba_core.ide.quick_fixes.needed_imports import needed_imports
from touba_core.project.atomic_writes import FileChangedError, replace_file, rewrite_text
from touba_core.project.discovery import project_root
from touba_core.project.disk import is_json, real_path
from touba_core.project.layout import PACKAGE_FILE, PROJECT_FILE
from touba_core.project.snapshot import Snapshot
from touba_core.project.workspace import Workspace
from touba_core.runner.handler_code import outdated_files
from touba_core.syntax.source_file import SourceFile

# A fix may uncover work in another file. Real projects settle in two or three passes.
_MAX_PASSES = 100


@dataclass
class Fixes:
    """What became of each file that had a safe fix."""

    # The files that were written, each with the titles of its fixes.
    applied: dict[Path, list[str]] = field(default_factory=dict)
    # The files in which fixes were left out on purpose, each with a sentence that says why.
    withheld: dict[Path, str] = field(default_factory=dict)
    # The files that could not be written, each with a sentence that says why.
    failed: dict[Path, str] = field(default_factory=dict)


def fix_files(
    workspace: Workspace, files: Sequence[Path], folders: Sequence[Path], is_selected: Callable[[Path], bool]
) -> Fixes:
    """Fixes the sources among `files`, and then the generated code of their manifests and of `folders`."""
    fixes, before = Fixes(), workspace.snapshot
    editable = []
    for path in filter(lambda path: _is_parsed(before, path), files):
        if not (reason := _why_protected(before, path, is_selected)):
            editable.append(path)
        elif _fixed(before, [path], keeps_unused_imports=False):
            fixes.withheld[path] = reason
    after, titles = _settled(before, editable, fixes)
    for path, made in titles.items():
        _write(path, before.source(path).text, after.source(path).text, made, fixes)
    # Code is generated from what is on the disk, since a source may not have been written.
    workspace.refresh(titles)
    for root, manifests in _manifests_by_root(workspace.snapshot, files, folders).items():
        _regenerate(workspace.snapshot, root, manifests, fixes)
    workspace.refresh(fixes.applied.keys() - titles.keys())
    return fixes


def _manifests_by_root(
    snapshot: Snapshot, files: Sequence[Path], folders: Sequence[Path]
) -> dict[Path, list[Path]]:
    found: dict[Path, list[Path]] = {folder: [] for folder in folders}
    named = filter(None, (host_file(snapshot, path) for path in files))
    for file in [*named, *(file for folder in folders for file in host_files_under(snapshot, folder))]:
        if file.kind == "manifest" and (root := project_root(snapshot, file.path)):
            found.setdefault(root, []).append(file.path)
    return found


def _is_parsed(snapshot: Snapshot, path: Path) -> bool:
    source = snapshot.files.source(path)
    return isinstance(source, SourceFile) and not (source.is_refused or is_json(path))


def _why_protected(snapshot: Snapshot, path: Path, is_selected: Callable[[Path], bool]) -> str | None:
    if _is_installed(snapshot, path):
        return "It belongs to an installed package, so it was not fixed."
    if not is_selected(path):
        return (
            "A link leads to it from the folder that was checked, and it lies outside, so it was not fixed."
        )
    return None


def _is_installed(snapshot: Snapshot, path: Path) -> bool:
    """Whether this file is in a package that a project or a package around it uses."""
    exists = snapshot.files.exists
    packages = [folder for folder in path.parents if exists(folder / PACKAGE_FILE)]
    for user in (one for one in path.parents if one in packages or exists(one / PROJECT_FILE)):
        package_of = snapshot.layout(user / PROJECT_FILE).package_of
        # A broken project file lists no packages, so their usual place counts too.
        if package_of(path) or any(
            package_of(one / "src") or user / "packages" in one.parents for one in packages
        ):
            return True
    return snapshot.layout(path).package_of(path) is not None


def _settled(
    snapshot: Snapshot, paths: Sequence[Path], fixes: Fixes
) -> tuple[Snapshot, dict[Path, list[str]]]:
    """The project once no safe fix is left, and the titles of the fixes in each file. Nothing is written."""
    titles: dict[Path, list[str]] = {}
    for _ in range(_MAX_PASSES):
        # Repairs come first, and rightly bring to light what a broken line hid. Removals must bring nothing.
        changes = _fixed(snapshot, paths, keeps_unused_imports=True)
        if not changes:
            removals = _fixed(snapshot, paths, keeps_unused_imports=False)
            needed = needed_imports(snapshot, _texts(removals))
            if not (changes := {path: fixed for path, fixed in removals.items() if path not in needed}):
                for path, harm in needed.items():
                    fixes.withheld[path] = f"Its unused imports were kept. Without them, {harm}."
                break
        for path, fixed in changes.items():
            titles.setdefault(path, []).extend(fixed.titles)
        snapshot = snapshot.with_texts(_texts(changes))
    return snapshot, titles


def _fixed(
    snapshot: Snapshot, paths: Iterable[Path], *, keeps_unused_imports: bool
) -> dict[Path, FixedSource]:
    changes = {}
    for path in paths:
        fixed = with_safe_fixes(snapshot, path, keeps_unused_imports=keeps_unused_imports)
        if fixed.file.text != snapshot.source(path).text:
            changes[path] = fixed
        snapshot.release(path)
    return changes


def _texts(changes: Mapping[Path, FixedSource]) -> dict[Path, str]:
    return {path: fixed.file.text for path, fixed in changes.items()}


def _regenerate(snapshot: Snapshot, root: Path, manifests: Sequence[Path], fixes: Fixes) -> None:
    for written, text in outdated_files(snapshot, root, manifests).items():
        # A manifest or a link may lead anywhere.
        path = real_path(written)
        if reason := _why_protected(snapshot, path, lambda path: path.is_relative_to(root)):
            fixes.withheld[path] = reason
        elif snapshot.files.exists(path):
            old, new = snapshot.source(path).text, rewritten(snapshot, path, text).text
            _write(path, old, new, ["Update the generated code"], fixes)
        else:
            _write(path, None, text, ["Generate the missing file"], fixes)


def _write(path: Path, old: str | None, new: str, titles: list[str], fixes: Fixes) -> None:
    """Replaces a file's text, or creates the file if `old` is None, and records the outcome."""
    try:
        if old is None:
            replace_file(path, new.encode())
        else:
            rewrite_text(path, old, new)
    except FileChangedError:
        fixes.failed[path] = "It changed while it was being fixed, so it was left as it is. Try again."
    except OSError as error:
        fixes.failed[path] = f"It cannot be written: {error.strerror}."
    else:
        fixes.applied.setdefault(path, []).extend(titles)
