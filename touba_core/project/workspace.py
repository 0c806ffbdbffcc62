"""The project's only mutable state: the open buffers, and the cached view of the disk."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Set
from pathlib import Path

from touba_core.project.disk import Disk, Files, file_of
from touba_core.project.layout import LookupOptions
from touba_core.project.module_cache import ModuleCache
from touba_core.project.snapshot import Snapshot
from touba_core.project.tree_cache import TreeCache
from touba_core.syntax.source_file import SourceFile


class Workspace:
    """Produces a new snapshot after each change.

    With `defers`, an open file does not wait for all its imports to be checked: see `Snapshot.program`.
    With `trees`, the syntax trees of closed files are kept only in that cache.
    """

    def __init__(
        self, options: LookupOptions | None = None, *, defers: bool = False, trees: TreeCache | None = None
    ) -> None:
        self._trees = trees
        self._defers = defers
        self._options = options or LookupOptions()
        self._module_cache = ModuleCache()
        self._scratch_folder: Path | None = None
        self._advance(Files({}, Disk(trees=self._trees)))

    def _advance(self, files: Files) -> None:
        self.snapshot = Snapshot(
            files, self._options, self._scratch_folder, self._module_cache, defers=self._defers
        )

    def set_buffer(self, path: Path, file: SourceFile) -> None:
        files = self.snapshot.files
        self._advance(Files({**files.buffers, path: file}, files.disk))

    def close_buffer(self, path: Path) -> None:
        files = self.snapshot.files
        buffers = {other: file for other, file in files.buffers.items() if other != path}
        self._advance(Files(buffers, files.disk.without([path])))

    def set_texts(self, texts: Mapping[Path, str]) -> None:
        """Makes these the only buffers. The snapshot changes only if some text differs."""
        buffers = self.snapshot.files.buffers
        for path in buffers.keys() - texts.keys():
            self.close_buffer(path)
        for path, text in texts.items():
            if (last := buffers.get(path)) is None or last.text != text:
                self.set_buffer(path, file_of(path, text, last))

    def keep_only(self, project_files: Set[Path]) -> None:
        """Frees what neither these files nor the open buffers need."""
        buffers = self.snapshot.files.buffers
        self.snapshot.keep_only(project_files)
        # With a folder open, the disk's entries are how new files get noticed.
        if not buffers and self._scratch_folder is None:
            self._advance(Files({}, Disk(trees=self._trees)))

    def set_scratch_folder(self, folder: Path | None) -> None:
        """Sets the folder from which a buffer that has no file resolves its imports."""
        self._scratch_folder = folder
        self._advance(self.snapshot.files)

    def refresh(self, known_to_have_changed: Iterable[Path] = ()) -> bool:
        """Looks again at every path that was ever looked at. Returns whether anything may differ."""
        files = self.snapshot.files
        changed = [*files.disk.changed_paths(), *known_to_have_changed]
        if changed:
            self._advance(Files(files.buffers, files.disk.without(changed)))
        return bool(changed)
