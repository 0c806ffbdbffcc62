"""What differs in paths on Windows and macOS: drives, and names that ignore case."""

from __future__ import annotations

import os
import sys
import time
import unicodedata
from functools import lru_cache
from pathlib import Path

# A volume may still tell case apart there, so this only says that it is worth looking.
MAY_IGNORE_CASE = sys.platform in ("darwin", "win32")
# A folder that has changed this lately may change again and keep its timestamp.
_RECENT_NANOSECONDS = 2_000_000_000


def relative_path(path: Path | str, start: Path | str = os.curdir) -> str:
    """As `os.path.relpath`, but a path on another drive, to which no relative one leads, is absolute."""
    try:
        return os.path.relpath(path, start)
    except ValueError:
        return os.path.abspath(path)


def portable_path(path: Path | str, start: Path | str) -> str:
    """A relative path with forward slashes, for a file that may be read on another system."""
    return Path(relative_path(path, start)).as_posix()


def differ_only_in_case(one: Path, other: Path) -> bool:
    return str(one) != str(other) and _folded(str(one)) == _folded(str(other))


def as_stored(path: str) -> str:
    """Spells each existing part of an absolute path as its folder lists it.

    macOS opens a name in any case and with accents composed or not, and its `realpath` keeps the spelling.
    """
    folder, name = os.path.split(path)
    if not name:
        return path
    folder = as_stored(folder)
    try:
        found = os.stat(folder)
        is_recent = abs(time.time_ns() - found.st_mtime_ns) < _RECENT_NANOSECONDS
        listing = _listing.__wrapped__ if is_recent else _listing
        stored = listing(folder, found.st_ino, found.st_mtime_ns).get(_folded(name), [name])
    except (OSError, ValueError):
        stored = [name]
    path = os.path.join(folder, name)
    # On a volume that tells case apart, a name that is not listed does not exist.
    return path if name in stored or not os.path.lexists(path) else os.path.join(folder, stored[0])


@lru_cache(maxsize=512)
def _listing(folder: str, _inode: int, _modified: int) -> dict[str, list[str]]:
    """A folder's names, by their folded form. The other arguments tell one version of it from the next."""
    names: dict[str, list[str]] = {}
    for name in os.listdir(folder):
        names.setdefault(_folded(name), []).append(name)
    return names


def _folded(name: str) -> str:
    return unicodedata.normalize("NFD", name).casefold()
