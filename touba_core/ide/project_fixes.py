"""Applies the editor's fix-all to many files, and updates generated code, for `touba check --fix`.

Nobody reviews these fixes one by one, so each is also tried against the rest of its project.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from touba_core.base.codes import Code, Hint, HostWarn
from touba_core.ide.diagnostics import checked_json_files, json_diagnostics
from touba_core.ide.edits import rewritten
from touba_core.ide.host.json_files import host_file, host_files_under
from touba_core.ide.quick_fixes.code_actions import FixedSource, with_safe_fixes
from touba_core.project.discovery import project_root
from touba_core.project.disk import FileChangedError, is_json, real_path, replace_file, rewrite_text
from touba_core.project.layout import PACKAGE_FILE, PROJECT_FILE
from touba_core.project.program import Program, Report
from touba_core.project.snapshot import Snapshot
from touba_core.project.workspace import Workspace
from touba_core.review.entries import ProjectEntries, root_of
from touba_core.runner.handler_code import outdated_files
from touba_core.syntax.source_file import SourceFile

# A fix may uncover work in another file. Real projects settle in two or three passes.
_MAX_PASSES = 100
# A run that names no entry starts at the first declaration of the first of these kinds that its program has.
_DEFAULT_ENTRY_KINDS = ("strategy", "skill", "function")
_KEPT = "Its unused imports were kept. Without them,"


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
            changes, needed = _harmless(snapshot, _fixed(snapshot, paths, keeps_unused_imports=False))
            if not changes:
                fixes.withheld |= needed
                break
        for path, fixed in changes.items():
            titles.setdefault(path, []).extend(fixed.titles)
        snapshot = _with(snapshot, changes)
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


def _with(snapshot: Snapshot, changes: Mapping[Path, FixedSource]) -> Snapshot:
    return snapshot.with_texts({path: fixed.file.text for path, fixed in changes.items()})


def _harmless(
    snapshot: Snapshot, removals: Mapping[Path, FixedSource]
) -> tuple[dict[Path, FixedSource], dict[Path, str]]:
    """Splits removals of unused imports into those that break nothing, and the reasons against the others.

    An unused import still loads its module, on which a run, an importer or a scenario may rely. Each try
    checks those again, so the files are tried by halves and not one by one.
    """
    without_any = _with(snapshot, removals)
    needed = {
        path: f"{_KEPT} a run of this file would start at another entry."
        for path in removals
        if _imported_entry(snapshot, path) != _imported_entry(without_any, path)
    }
    candidates = [path for path in removals if path not in needed]
    dependents = _dependents(snapshot, candidates)
    known = _problems(snapshot, dependents)
    accepted: dict[Path, FixedSource] = {}
    waiting = [candidates] if candidates else []
    while waiting:
        batch = waiting.pop()
        tried = accepted | {path: removals[path] for path in batch}
        added = [
            one for key, one in _problems(_with(snapshot, tried), dependents).items() if key not in known
        ]
        if not added:
            accepted = tried
        elif middle := len(batch) // 2:
            waiting += [batch[middle:], batch[:middle]]
        else:
            broken = f"`{added[0].span.path.name}` would have the problem `{added[0].code}`"
            needed[batch[0]] = f"{_KEPT} {broken}."
    return accepted, needed


def _imported_entry(snapshot: Snapshot, path: Path) -> str | None:
    """A source's default entry, if it comes from an import. Its own declarations come before those."""
    program = snapshot.program(path)
    snapshot.release(path)
    own = {ref.kind for ref in program.entry.scope.outline.refs}
    for kind in _DEFAULT_ENTRY_KINDS:
        if kind in own:
            break
        if linked := [str(ref) for ref in program.linked_refs if ref.kind == kind]:
            # Only the linker knows their order, and it takes no program that has errors.
            return " ".join(sorted(linked)) if program.errors else _first_linked(program)
    return None


def _first_linked(program: Program) -> str:
    # Imported here because few sources need it, and it loads pydantic.
    from touba_core.compiler.linker import compile_program

    declared = compile_program(program).definitions
    return (declared.strategies or declared.skills or declared.functions)[0].id


def _dependents(snapshot: Snapshot, sources: Iterable[Path]) -> list[Path]:
    """These sources, those that import them and their projects' JSON files, whether selected or not."""
    by_root: dict[Path, list[Path]] = {}
    for source in sources:
        by_root.setdefault(root_of(snapshot, source), []).append(source)
    found: set[Path] = set()
    for root, own in by_root.items():
        found |= ProjectEntries(snapshot, root).with_importers(own)
        found.update(checked_json_files(snapshot, root))
    return sorted(found)


def _problems(snapshot: Snapshot, paths: Iterable[Path]) -> dict[tuple[Path, Path, Code, str], Report]:
    """The files' problems, by keys that do not change when lines move."""
    found = {}
    for path in paths:
        reports = json_diagnostics(snapshot, path) if is_json(path) else snapshot.program(path).errors
        snapshot.release(path)
        for report in reports:
            # Generated code is brought up to date afterwards.
            if not (isinstance(report.code, Hint) or report.code is HostWarn.GeneratedCodeOutdated):
                found[path, report.span.path, report.code, report.message] = report
    return found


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
