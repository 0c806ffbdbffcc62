"""The sources as the author sees them: an open buffer wins over the disk."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from touba_core.project.disk import Disk, Unreadable
from touba_core.syntax.source_file import SourceFile


@dataclass(frozen=True)
class Files:
    """A file is known by its real path. A buffer that is no file has a relative one."""

    buffers: Mapping[Path, SourceFile]
    disk: Disk

    def find(self, candidate: Path) -> Path | None:
        """The real path, if there is a file or a buffer there."""
        entry = self.disk[candidate]
        return entry.real if entry.stamp is not None or entry.real in self.buffers else None

    def source(self, path: Path) -> SourceFile | Unreadable:
        return self.buffers.get(path) or self.disk[path].source

    def sources_in(self, folder: Path) -> list[Path]:
        """The `.tb` files and buffers directly in a folder."""
        on_disk = (self.disk[folder / name].real for name in self.disk[folder].names if name.endswith(".tb"))
        return sorted({*on_disk, *(path for path in self.buffers if path.parent == folder)})
