"""Finds the projects that an editor verifies, and the files on which each one's results depend."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from touba_core.base.refs import Ref
from touba_core.ide.diagnostics import workspace_roots
from touba_core.ide.host.json_files import host_files
from touba_core.project.discovery import SETTINGS_FILE, files_under
from touba_core.project.disk import is_json
from touba_core.project.host_files import RULES_FILE
from touba_core.project.layout import PROJECT_FILE, nearest_src
from touba_core.project.snapshot import Snapshot
from touba_core.review.entries import ProjectEntries, root_of
from touba_core.runner.hosting.host import FileVersions, are_current, file_versions

# Verification never reads these, and runs write some of them.
_IRRELEVANT = ("scenario", "trace", "air", "secrets", "resources", "fragment")


class Request(NamedTuple):
    """A project as plain text, from which another process can verify it. Other files come from the disk."""

    root: Path
    unsaved: Mapping[Path, str]
    # In a folder that is no project, the sources to verify. None means all.
    sources: list[Path] | None


class ProjectInput(NamedTuple):
    """The files of a project at one moment."""

    root: Path
    files: FileVersions
    is_loose: bool

    @property
    def line_count(self) -> int:
        return sum(file.first_lines[-1] for path, file in self.files.items() if not is_json(path))

    def is_current(self, snapshot: Snapshot) -> bool:
        return are_current(snapshot, self.files)

    def request(self, snapshot: Snapshot) -> Request:
        unsaved = {path: file.text for path, file in self.files.items() if path in snapshot.files.buffers}
        sources = [path for path in self.files if not is_json(path)] if self.is_loose else None
        return Request(self.root, unsaved, sources)


def verifying_root(snapshot: Snapshot, path: Path) -> Path | None:
    """The project that verifies a source or a rules file. A buffer that has no file belongs to none."""
    is_verified = path.is_absolute() and (path.name == RULES_FILE or not is_json(path))
    return root_of(snapshot, path) if is_verified else None


def project_inputs(snapshot: Snapshot, folders: list[Path]) -> Iterator[ProjectInput]:
    """Yields the projects of the open files, and then the others whose closed files are checked."""
    surveyed = workspace_roots(snapshot, folders)
    closed = {path.parent: path for path in files_under(snapshot, surveyed).paths}
    sources: dict[Path, list[Path]] = {}
    for path in (*snapshot.files.buffers, *closed.values()):
        if root := verifying_root(snapshot, path):
            sources.setdefault(root, []).extend([] if is_json(path) else [path])
    for root, some in sources.items():
        is_marked = any(snapshot.files.exists(root / name) for name in (PROJECT_FILE, RULES_FILE))
        is_loose = not (is_marked or any(map(root.is_relative_to, surveyed)) or nearest_src(some[0].parent))
        paths = (_files_near if is_loose else _files_of)(snapshot, root, some)
        yield ProjectInput(root, file_versions(snapshot, paths), is_loose)


def _files_of(snapshot: Snapshot, root: Path, sources: list[Path]) -> Iterator[Path]:
    inside = sources[0] if sources else root / RULES_FILE
    layout = snapshot.layout(inside)
    folders = [*layout.roots, *(package.source_root for package in layout.packages)]
    yield from files_under(snapshot, [root, *(one for one in folders if not one.is_relative_to(root))]).paths
    yield from (file.path for file in host_files(snapshot, inside) if file.kind not in _IRRELEVANT)
    yield from _named_files(snapshot, root)


def _files_near(snapshot: Snapshot, root: Path, sources: list[Path]) -> Iterator[Path]:
    """Lists some programs' files. A folder that is no project may be a home folder, and is not searched."""
    for source in sources:
        yield from (module.path for module in snapshot.program(source).modules.values())
    yield from _named_files(snapshot, root)


def _named_files(snapshot: Snapshot, root: Path) -> Iterator[Path]:
    named = (root / name for name in (PROJECT_FILE, RULES_FILE, SETTINGS_FILE))
    paths = (*named, ProjectEntries(snapshot, root).manifest)
    return filter(None, (path and snapshot.files.find(path) for path in paths))


def tools_named_in(snapshot: Snapshot, source: Path) -> Iterator[str]:
    """The refs of the tools that a source declares or imports, which are those that it can show hovers of."""
    if outline := snapshot.outline(source):
        yield from (str(ref) for ref in outline.refs if ref.kind == "tool")
        for line in outline.imports.values():
            if line.kind.text == "tool":
                yield from (str(Ref("tool", line.module.text, name.text)) for name in line.names)
