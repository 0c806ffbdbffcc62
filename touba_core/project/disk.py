"""The file system as it was when each path was first looked at."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Iterable
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from touba_core.base.steps import Steps
from touba_core.syntax.limits import MAX_CHARACTERS
from touba_core.syntax.source_file import PlainFile, SourceFile, parse, parsing

# A file that lies loose in a home folder must not start a search of the whole disk.
MOST_FOLDERS = 5000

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


class Entry:
    """One path. Its stamp is taken before anything is read, so a later change always shows."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.stamp = _stamp(path)

    @property
    def is_file(self) -> bool:
        return self.stamp is not None and stat.S_ISREG(self.stamp.mode)

    @cached_property
    def real(self) -> Path:
        return real_path(self.path)

    @cached_property
    def text(self) -> str | Unreadable:
        if self.stamp is not None and not self.is_file:
            return Unreadable(self.path, "it is not a regular file")
        try:
            with open(self.path, encoding="utf-8-sig", newline="") as file:
                # One character past the limit is enough for the parser to refuse it.
                return file.read(MAX_CHARACTERS + 1)
        except UnicodeDecodeError:
            return Unreadable(self.path, "it is not UTF-8 text; save it again as UTF-8")
        except OSError as error:
            return Unreadable(self.path, (error.strerror or str(error)).lower())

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
        try:
            with os.scandir(self.path) as listing:
                found = [child for child in listing if is_searched(child.name)]
        except OSError:
            return []
        return [] if any(child.name == "pyvenv.cfg" for child in found) else found


class Disk:
    def __init__(self, entries: dict[Path, Entry] | None = None) -> None:
        self._entries = entries or {}
        self._walks: dict[tuple[Path, str], tuple[list[Path], bool]] = {}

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
            folders = [root]
            for folder in islice(folders, MOST_FOLDERS):
                for child in self[folder].children:
                    if child.is_dir(follow_symlinks=False):
                        folders.append(folder / child.name)
                    elif child.name.endswith(suffix):
                        found.append(self[folder / child.name].real)
            self._walks[root, suffix] = found, len(folders) <= MOST_FOLDERS
        return self._walks[root, suffix]

    def changed_paths(self) -> list[Path]:
        """Those that differ now, among all that were looked at, found or not."""
        return [path for path, entry in self._entries.items() if _stamp(path) != entry.stamp]

    def without(self, paths: Iterable[Path]) -> Disk:
        stale = set(paths)
        return Disk({path: entry for path, entry in self._entries.items() if path not in stale})
