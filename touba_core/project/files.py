"""The sources as the author sees them: an open buffer wins over the disk."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from touba_core.base.steps import Steps
from touba_core.project.disk import Disk, Unreadable, is_json
from touba_core.syntax.source_file import BYTE_ORDER_MARK, SourceFile


@dataclass(frozen=True)
class Files:
    """A file is known by its real path. A buffer that is no file has a relative one."""

    buffers: Mapping[Path, SourceFile]
    disk: Disk
    # Files that a change which is being tried out would take away.
    removed: frozenset[Path] = frozenset()

    def find(self, candidate: Path) -> Path | None:
        """The real path, if there is a file or a buffer there."""
        entry = self.disk[candidate]
        is_there = entry.stamp is not None or entry.real in self.buffers
        return entry.real if is_there and entry.real not in self.removed else None

    def exists(self, path: Path) -> bool:
        return self.find(path) is not None

    def source(self, path: Path) -> SourceFile | Unreadable:
        if path in self.removed:
            return Unreadable(path, "no such file or directory")
        return self.buffers.get(path) or self.disk[path].source

    def parsing(self, path: Path) -> Steps[None]:
        """Does the work of `source` a declaration at a time."""
        if path not in self.buffers and path not in self.removed:
            yield from self.disk[path].parsing()

    def text(self, path: Path) -> str | Unreadable:
        buffer = self.buffers.get(self.disk[path].real)
        return buffer.text.removeprefix(BYTE_ORDER_MARK) if buffer else self.disk[path].text

    def sources_that_may_be(self, module: str, folder: Path) -> list[Path]:
        """Among those directly in a folder, without parsing any."""
        buffers = (path for path in self.buffers if path.parent == folder and not is_json(path))
        on_disk = self.disk.sources_by_module(folder).get(module, ())
        linked = (path for path in self.buffers if not is_json(path) and path in self.disk.sources_in(folder))
        return sorted({*on_disk, *buffers, *linked} - self.removed)

    def sources_in(self, folder: Path) -> list[Path]:
        """The `.tb` files and buffers directly in a folder."""
        on_disk = self.disk.sources_in(folder)
        return sorted(
            {*on_disk, *(path for path in self.buffers if path.parent == folder and not is_json(path))}
            - self.removed
        )
