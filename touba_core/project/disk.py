"""Reads files: a cached view of the disk, and open buffers on top of it.

The cached view shows each path as it was when it was first looked at.
"""

from __future__ import annotations

import os
import re
import stat
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from touba_core.base.cooperative import Steps, checkpoint
from touba_core.base.light_dataclasses import light_dataclass
from touba_core.base.paths import MAY_IGNORE_CASE, as_stored, differ_only_in_case
from touba_core.project.tree_cache import TreeCache
from touba_core.syntax.limits import MAX_CHARACTERS
from touba_core.syntax.source_file import BYTE_ORDER_MARK, PlainFile, SourceFile, parse, parsing

# A stray file in a home folder must not start a search of the whole disk.
MAX_FOLDERS = 5000
# An editor keeps the checked form of every source that a search finds, at about 30 times its size.
MAX_SOURCES = 10_000
MAX_SOURCE_BYTES = 10_000_000
# A folder that holds this file is a Python environment, and is not searched.
VENV_MARKER = "pyvenv.cfg"

# The resolution of a file system's timestamps, in nanoseconds. Some have only one or two seconds.
_TICK, _COARSE_TICK = 20_000_000, 2_000_000_000

_MODULE_LINE = re.compile(r"^module[ \t]+([\w.]+)", re.MULTILINE)


class Unreadable(NamedTuple):
    path: Path
    reason: str

    def __str__(self) -> str:
        return f"{self.path}: {self.reason}"


class _Stamp(NamedTuple):
    mode: int
    inode: int
    size: int
    modified: int
    changed: int


def _stamp(path: Path) -> _Stamp | None:
    try:
        found = os.stat(path)
    except (OSError, ValueError):
        return None
    return _Stamp(found.st_mode, found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns)


def _is_recent(stamp: _Stamp | None) -> bool:
    """Whether another change now could leave the same stamp."""
    if stamp is None:
        return False
    # On Windows, `st_ctime` is when the file was made.
    changed = stamp.modified if sys.platform == "win32" else stamp.changed
    return abs(time.time_ns() - changed) < (_TICK if changed % 10**9 else _COARSE_TICK)


def _reason(error: OSError) -> str:
    return (error.strerror or str(error)).lower()


def real_path(path: Path) -> Path:
    """The one spelling of a path: with no symbolic links, and in the case that its folders list.

    Unlike `Path.resolve`, it does not raise on a link that loops.
    """
    real = os.path.realpath(path)
    return Path(as_stored(real) if MAY_IGNORE_CASE else real)


def is_json(path: Path) -> bool:
    return path.suffix == ".json"


def is_handler_code(path: Path) -> bool:
    return path.suffix in (".py", ".js", ".mjs", ".mts")


def file_of(path: Path, text: str, previous: SourceFile | None = None) -> SourceFile:
    return PlainFile(text) if is_json(path) or is_handler_code(path) else parse(text, previous)


def is_searched(name: str) -> bool:
    """Whether a search for a project's files includes a file or folder of this name."""
    return not name.startswith(".") and name != "node_modules"


def _is_relevant(child: os.DirEntry[str]) -> bool:
    is_ours = child.name.lower().endswith((".tb", ".json")) or child.name == VENV_MARKER
    return is_searched(child.name) and (is_ours or child.is_dir(follow_symlinks=False))


class DiskEntry:
    """The cached state of one path. It is stamped before anything is read, so a later change always shows."""

    # Set by a failed attempt to read or to search something that is there.
    fault: Unreadable | None = None

    def __init__(self, path: Path, trees: TreeCache | None = None) -> None:
        self.path, self._trees = path, trees
        self.stamp = _stamp(path)
        self._is_stamp_recent = _is_recent(self.stamp)

    def has_changed(self) -> bool:
        # A checkout changes a folder many times within one tick, so then only the content can tell.
        if not self._is_stamp_recent and _stamp(self.path) == self.stamp:
            return False
        now = DiskEntry(self.path)
        if not self._may_be_same(now) or now._as_read_by(self) != self._as_read_by(self):
            return True
        self.stamp, self._is_stamp_recent = now.stamp, now._is_stamp_recent
        return False

    def _may_be_same(self, now: DiskEntry) -> bool:
        """Whether the stamps allow equal content. A folder may gain a file that searches ignore."""
        if self.stamp and now.stamp and "_searched" in vars(self) and not self.fault:
            return (now.stamp.mode, now.stamp.inode) == (self.stamp.mode, self.stamp.inode)
        return now.stamp == self.stamp

    @property
    def is_file(self) -> bool:
        return self.stamp is not None and stat.S_ISREG(self.stamp.mode)

    @cached_property
    def real(self) -> Path:
        return real_path(self.path)

    @cached_property
    def text(self) -> str | Unreadable:
        if self.stamp is not None and not self.is_file:
            return self._record_fault("it is not a regular file")
        try:
            return self._read()
        except UnicodeDecodeError:
            return self._record_fault("it is not UTF-8 text; save it again as UTF-8")
        except (FileNotFoundError, NotADirectoryError) as error:
            return Unreadable(self.path, _reason(error))
        except OSError as error:
            return self._record_fault(_reason(error))

    def _read(self) -> str:
        if self.stamp and self.stamp.size <= MAX_CHARACTERS:
            # Asking for the limit, as below, would allocate that much for every file.
            with open(self.path, "rb", buffering=0) as raw:
                if len(content := raw.read(self.stamp.size + 1)) == self.stamp.size:
                    return content.decode().removeprefix(BYTE_ORDER_MARK)
        with open(self.path, encoding="utf-8-sig", newline="") as file:
            # One character past the limit is enough for the parser to refuse it.
            return file.read(MAX_CHARACTERS + 1)

    def _record_fault(self, reason: str) -> Unreadable:
        self.fault = Unreadable(self.path, reason)
        return self.fault

    @cached_property
    def source(self) -> SourceFile | Unreadable:
        return self._kept(file_of(self.path, self.text)) if isinstance(self.text, str) else self.text

    def parsing(self) -> Steps[None]:
        if "source" not in vars(self) and not is_json(self.path) and isinstance(self.text, str):
            # A request may have asked for it between two steps.
            vars(self).setdefault("source", self._kept((yield from parsing(self.text))))

    def _kept(self, file: SourceFile) -> SourceFile:
        kept = self._trees.evictable(file) if self._trees else file
        if isinstance(self.text, str):
            # It would otherwise join its chunks into a second copy.
            kept.text = self.text
        return kept

    @cached_property
    def module_name(self) -> str | None:
        """The name on the `module` line, found cheaply to tell whether the file is worth parsing."""
        found = _MODULE_LINE.search(self.text) if isinstance(self.text, str) else None
        return found and found[1]

    @cached_property
    def names(self) -> list[str]:
        """The sorted names in this folder."""
        try:
            return sorted(os.listdir(self.path))
        except OSError:
            return []

    @cached_property
    def children(self) -> list[os.DirEntry[str]]:
        """The entries of this folder that a search includes. A Python environment has none."""
        return [] if VENV_MARKER in self._searched else list(self._searched.values())

    @cached_property
    def _searched(self) -> dict[str, os.DirEntry[str]]:
        try:
            with os.scandir(self.path) as listing:
                return {child.name: child for child in listing if _is_relevant(child)}
        except (FileNotFoundError, NotADirectoryError):
            pass
        except OSError as error:
            self._record_fault(_reason(error))
        return {}

    def _as_read_by(self, other: DiskEntry) -> list[object]:
        """The parts of this entry that `other` has cached, for comparing the two."""
        parts: list[object] = [getattr(self, name) for name in ("text", "names") if name in vars(other)]
        if "_searched" in vars(other):
            parts.append({name: one.is_dir(follow_symlinks=False) for name, one in self._searched.items()})
        return parts


class Disk:
    """The entries that were looked at. With `trees`, their sources keep only as many trees as that allows."""

    def __init__(self, entries: dict[Path, DiskEntry] | None = None, trees: TreeCache | None = None) -> None:
        self._entries, self._trees = entries or {}, trees
        self._walks: dict[tuple[Path, str], tuple[list[Path], str | None]] = {}
        self._sources: dict[Path, set[Path]] = {}
        self._by_module: dict[Path, dict[str | None, list[Path]]] = {}

    def __len__(self) -> int:
        return len(self._entries)

    def __getitem__(self, path: Path) -> DiskEntry:
        entry = self._entries.get(path)
        if entry is None:
            entry = self._entries[path] = DiskEntry(path, self._trees)
        return entry

    def walk(self, root: Path, suffix: str) -> tuple[list[Path], bool]:
        """The real paths with a suffix under a folder, nearest first, and whether the list is complete."""
        if (root, suffix) not in self._walks:
            found: list[Path] = []
            self._walks[root, suffix] = found, self._search(root, suffix, found)
        found, excess = self._walks[root, suffix]
        return found, excess is None

    def sources_in(self, folder: Path) -> set[Path]:
        """The real paths of the `.tb` files directly in a folder."""
        if folder not in self._sources:
            names = (name for name in self[folder].names if name.endswith(".tb"))
            self._sources[folder] = {self[folder / name].real for name in names}
        return self._sources[folder]

    def sources_by_module(self, folder: Path) -> dict[str | None, list[Path]]:
        if folder not in self._by_module:
            found = self._by_module[folder] = {}
            for path in self.sources_in(folder):
                found.setdefault(self[path].module_name, []).append(path)
        return self._by_module[folder]

    def has_walked(self, root: Path) -> bool:
        """Whether the search for a folder's sources has been done."""
        return (root, ".tb") in self._walks

    def excess(self, root: Path) -> str | None:
        """The limit that cut short the search for a folder's sources, such as "5,000 folders"."""
        self.walk(root, ".tb")
        return self._walks[root, ".tb"][1]

    def _search(self, root: Path, suffix: str, found: list[Path]) -> str | None:
        folders, size = [root], 0
        for folder in islice(folders, MAX_FOLDERS):
            for child in self[folder].children:
                checkpoint()
                if child.is_dir(follow_symlinks=False):
                    folders.append(folder / child.name)
                elif child.name.endswith(suffix):
                    entry = self[folder / child.name]
                    # No more than that is read of one file.
                    size += min(entry.stamp.size, MAX_CHARACTERS) if entry.stamp else 0
                    if suffix == ".tb" and len(found) == MAX_SOURCES:
                        return f"{MAX_SOURCES:,} sources"
                    if suffix == ".tb" and size > MAX_SOURCE_BYTES:
                        return f"{MAX_SOURCE_BYTES // 10**6} MB of sources"
                    found.append(entry.real)
        return f"{MAX_FOLDERS:,} folders" if len(folders) > MAX_FOLDERS else None

    def source_bytes(self) -> int:
        """The size of the sources that have been looked at."""
        return sum(
            one.stamp.size for path, one in self._entries.items() if one.stamp and path.suffix == ".tb"
        )

    def faults(self) -> Iterator[Unreadable]:
        """The paths that exist but could not be read, among those that were tried."""
        return (entry.fault for entry in self._entries.values() if entry.fault)

    def changed_paths(self) -> list[Path]:
        """The paths that have changed since they were looked at, including those that were missing."""
        changed = []
        for path, entry in self._entries.copy().items():
            checkpoint()
            if entry.has_changed():
                changed.append(path)
        return [*changed, *self._respelt_under(set(changed))] if MAY_IGNORE_CASE and changed else changed

    def _respelt_under(self, changed: set[Path]) -> Iterator[Path]:
        """The paths that a rename has given another case. They still open, so only their folder shows it."""
        for path, entry in self._entries.copy().items():
            checkpoint()
            is_suspect = (
                "real" in vars(entry) and path not in changed and not changed.isdisjoint(path.parents)
            )
            if is_suspect and differ_only_in_case(entry.real, real_path(path)):
                yield path

    def read_but_dropped_by(self, later: Disk) -> list[Path]:
        """The files whose text was read here, and which a later view has forgotten or looked at again."""
        entries = self._entries.items() if later is not self else ()
        return [path for path, one in entries if "text" in vars(one) and later._entries.get(path) is not one]

    def without(self, paths: Iterable[Path]) -> Disk:
        stale = set(paths)
        return Disk({path: entry for path, entry in self._entries.items() if path not in stale}, self._trees)


@light_dataclass(frozen=True)
class Files:
    """The files as the author sees them: an open buffer hides the file on disk.

    A file is identified by its real path. A buffer that has no file has a relative path.
    """

    buffers: Mapping[Path, SourceFile]
    disk: Disk
    # The files that a trial change, such as a rename, would remove.
    removed: frozenset[Path] = frozenset()

    def find(self, candidate: Path) -> Path | None:
        """The real path, if there is a file or a buffer there."""
        entry = self.disk[candidate]
        is_there = entry.stamp is not None or entry.real in self.buffers
        return entry.real if is_there and entry.real not in self.removed else None

    def exists(self, path: Path) -> bool:
        return self.find(path) is not None

    def is_respelling(self, old: Path, new: Path) -> bool:
        """Whether a move changes only the case of a path, on a file system that ignores case."""
        return differ_only_in_case(old, new) and self.find(new) == old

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
        """The sources directly in a folder that may declare a module. None is parsed."""
        linked = (path for path in self.buffers if not is_json(path) and path in self.disk.sources_in(folder))
        return self._with_buffers([*self.disk.sources_by_module(folder).get(module, ()), *linked], folder)

    def sources_in(self, folder: Path) -> list[Path]:
        """The `.tb` files and buffers directly in a folder."""
        return self._with_buffers(self.disk.sources_in(folder), folder)

    def _with_buffers(self, on_disk: Iterable[Path], folder: Path) -> list[Path]:
        buffers = (path for path in self.buffers if path.parent == folder and not is_json(path))
        return sorted({*on_disk, *buffers} - self.removed)
