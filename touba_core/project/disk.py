"""Writes a file so that a reader, a crash or a full disk finds the old content or the new, never a part."""

from __future__ import annotations

import errno
import os
import re
import shutil
import stat
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from touba_core.base.cooperative import Steps
from touba_core.syntax.limits import MAX_CHARACTERS
from touba_core.syntax.source_file import BYTE_ORDER_MARK, PlainFile, SourceFile, parse, parsing

# MERGED: The file system as it was when each path was first looked at.


# A file that lies loose in a home folder must not start a search of the whole disk.
MOST_FOLDERS = 5000
# An editor keeps the checked form of every source that a search finds, at about 80 times its size.
MOST_SOURCES = 10_000
MOST_SOURCE_BYTES = 10_000_000
# A folder that holds this file is a Python environment, and is not searched.
ENVIRONMENT_MARK = "pyvenv.cfg"

# In nanoseconds, how long a file system's clock may stand still. Some count only whole seconds, or two.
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
    return abs(time.time_ns() - stamp.changed) < (_TICK if stamp.changed % 10**9 else _COARSE_TICK)


def _reason(error: OSError) -> str:
    return (error.strerror or str(error)).lower()


def real_path(path: Path) -> Path:
    """Links resolved. Unlike `Path.resolve`, it does not raise on a link that loops."""
    return Path(os.path.realpath(path))


def is_json(path: Path) -> bool:
    return path.suffix == ".json"


def file_of(path: Path, text: str, previous: SourceFile | None = None) -> SourceFile:
    return PlainFile(text) if is_json(path) else parse(text, previous)


def is_searched(name: str) -> bool:
    """Whether a search for a project's files takes in a file or folder of this name."""
    return not name.startswith(".") and name != "node_modules"


def _may_matter(child: os.DirEntry[str]) -> bool:
    is_ours = child.name.lower().endswith((".tb", ".json")) or child.name == ENVIRONMENT_MARK
    return is_searched(child.name) and (is_ours or child.is_dir(follow_symlinks=False))


class Entry:
    """One path. Its stamp is taken before anything is read, so a later change always shows."""

    # Set by a failed attempt to read or to search something that is there.
    fault: Unreadable | None = None
    _is_stamp_recent = False

    def __init__(self, path: Path) -> None:
        self.path = path
        self.stamp = _stamp(path)
        self._is_stamp_recent = _is_recent(self.stamp)

    def has_changed(self) -> bool:
        # A checkout changes a folder many times within one tick, so then only the content can tell.
        if not self._is_stamp_recent and _stamp(self.path) == self.stamp:
            return False
        now = Entry(self.path)
        if not self._may_be_same(now) or now._as_read_by(self) != self._as_read_by(self):
            return True
        self.stamp, self._is_stamp_recent = now.stamp, now._is_stamp_recent
        return False

    def _may_be_same(self, now: Entry) -> bool:
        """A new file in a folder, such as a log, is no change if a search would pass over it."""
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
            return self._faulted("it is not a regular file")
        try:
            with open(self.path, encoding="utf-8-sig", newline="") as file:
                # One character past the limit is enough for the parser to refuse it.
                return file.read(MAX_CHARACTERS + 1)
        except UnicodeDecodeError:
            return self._faulted("it is not UTF-8 text; save it again as UTF-8")
        except (FileNotFoundError, NotADirectoryError) as error:
            return Unreadable(self.path, _reason(error))
        except OSError as error:
            return self._faulted(_reason(error))

    def _faulted(self, reason: str) -> Unreadable:
        self.fault = Unreadable(self.path, reason)
        return self.fault

    @cached_property
    def source(self) -> SourceFile | Unreadable:
        return file_of(self.path, self.text) if isinstance(self.text, str) else self.text

    def parsing(self) -> Steps[None]:
        if "source" not in vars(self) and not is_json(self.path) and isinstance(self.text, str):
            # A request may have asked for it between two steps.
            vars(self).setdefault("source", (yield from parsing(self.text)))

    @cached_property
    def module_name(self) -> str | None:
        """A quick look at the `module` line, to tell whether a file is worth parsing."""
        found = _MODULE_LINE.search(self.text) if isinstance(self.text, str) else None
        return found and found[1]

    @cached_property
    def names(self) -> list[str]:
        """What a folder holds."""
        try:
            return sorted(os.listdir(self.path))
        except OSError:
            return []

    @cached_property
    def children(self) -> list[os.DirEntry[str]]:
        """What a search takes in of this folder: nothing of a Python environment."""
        return [] if ENVIRONMENT_MARK in self._searched else list(self._searched.values())

    @cached_property
    def _searched(self) -> dict[str, os.DirEntry[str]]:
        try:
            with os.scandir(self.path) as listing:
                return {child.name: child for child in listing if _may_matter(child)}
        except (FileNotFoundError, NotADirectoryError):
            pass
        except OSError as error:
            self._faulted(_reason(error))
        return {}

    def _as_read_by(self, other: Entry) -> list[object]:
        """Those parts of this entry that the other has read of its own."""
        parts: list[object] = [getattr(self, name) for name in ("text", "names") if name in vars(other)]
        return (
            [*parts, {name: one.is_dir(follow_symlinks=False) for name, one in self._searched.items()}]
            if "_searched" in vars(other)
            else parts
        )


class Disk:
    def __init__(self, entries: dict[Path, Entry] | None = None) -> None:
        self._entries = entries or {}
        self._walks: dict[tuple[Path, str], tuple[list[Path], str | None]] = {}
        self._sources: dict[Path, set[Path]] = {}
        self._by_module: dict[Path, dict[str | None, list[Path]]] = {}

    def __len__(self) -> int:
        return len(self._entries)

    def __getitem__(self, path: Path) -> Entry:
        entry = self._entries.get(path)
        if entry is None:
            entry = self._entries[path] = Entry(path)
        return entry

    def walk(self, root: Path, suffix: str) -> tuple[list[Path], bool]:
        """The real paths of such files under a folder, nearest first, and whether that is all of them."""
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

    def excess(self, root: Path) -> str | None:
        """What a folder has too much of for all its sources to be found, such as "5,000 folders"."""
        self.walk(root, ".tb")
        return self._walks[root, ".tb"][1]

    def _search(self, root: Path, suffix: str, found: list[Path]) -> str | None:
        folders, size = [root], 0
        for folder in islice(folders, MOST_FOLDERS):
            for child in self[folder].children:
                if child.is_dir(follow_symlinks=False):
                    folders.append(folder / child.name)
                elif child.name.endswith(suffix):
                    entry = self[folder / child.name]
                    # No more than that is read of one file.
                    size += min(entry.stamp.size, MAX_CHARACTERS) if entry.stamp else 0
                    if suffix == ".tb" and len(found) == MOST_SOURCES:
                        return f"{MOST_SOURCES:,} sources"
                    if suffix == ".tb" and size > MOST_SOURCE_BYTES:
                        return f"{MOST_SOURCE_BYTES // 10**6} MB of sources"
                    found.append(entry.real)
        return f"{MOST_FOLDERS:,} folders" if len(folders) > MOST_FOLDERS else None

    def faults(self) -> Iterator[Unreadable]:
        """What is there and could not be read, among all that were tried."""
        return (entry.fault for entry in self._entries.values() if entry.fault)

    def changed_paths(self) -> list[Path]:
        """Those that differ now, among all that were looked at, found or not."""
        return [path for path, entry in self._entries.items() if entry.has_changed()]

    def without(self, paths: Iterable[Path]) -> Disk:
        stale = set(paths)
        return Disk({path: entry for path, entry in self._entries.items() if path not in stale})


# MERGED: The sources as the author sees them: an open buffer wins over the disk.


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


# MERGED: Writes a file so that a reader, a crash or a full disk finds the old content or the new, never a
# MERGED: part.


def replace_file(path: Path, content: bytes) -> None:
    target = real_path(path)
    if not target.parent.exists():
        target.parent.mkdir(parents=True)
    # A temporary folder, unlike a temporary file, lets the new file get the user's usual permissions.
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".touba-") as folder:
        draft = Path(folder, "draft")
        with open(draft, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            _copy_owner(target, draft)
            shutil.copymode(target, draft)
        os.replace(draft, target)


def _copy_owner(source: Path, target: Path) -> None:
    """Only root may give a file away, but then it must, or the author could no longer edit it."""
    found = source.stat()
    if hasattr(os, "chown"):
        for user, group in ((-1, found.st_gid), (found.st_uid, -1)):
            with suppress(OSError):
                os.chown(target, user, group)


def rewrite_file(path: Path, content: bytes) -> None:
    """For a file that the user wrote. It stays read-only if it is, and stays one file with its hard links."""
    if not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    if path.stat().st_nlink > 1:
        _overwrite(path, content)
    else:
        replace_file(path, content)


def _overwrite(path: Path, content: bytes) -> None:
    """A rename would part the file from its other names. Growing it first guards against a full disk."""
    size = path.stat().st_size
    try:
        with open(path, "ab") as file:
            file.write(content[size:])
    except OSError:
        os.truncate(path, size)
        raise
    with open(path, "r+b") as file:
        file.write(content)
        file.truncate()
