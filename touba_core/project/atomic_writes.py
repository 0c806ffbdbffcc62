"""Writes files so that no reader sees half of one, and no edit made in the meantime is lost."""

from __future__ import annotations

import codecs
import errno
import os
import stat
from contextlib import suppress
from pathlib import Path

from touba_core.base import file_changes
from touba_core.project.disk import real_path


class FileChangedError(OSError):
    """A file was not written, because someone else has changed it since it was read."""

    def __init__(self, path: Path) -> None:
        super().__init__(errno.EAGAIN, "It has changed since it was read", str(path))


def _require_content(path: Path, expected: bytes | None) -> None:
    if expected is not None and path.read_bytes() != expected:
        raise FileChangedError(path)


def replace_file(path: Path, content: bytes, expected: bytes | None = None) -> None:
    """Writes a file atomically: a reader, a crash or a full disk leaves the old content or the new.

    With `expected`, it raises `FileChangedError` unless the file still holds exactly that.
    """
    target = real_path(path)
    if not target.parent.exists():
        target.parent.mkdir(parents=True)
    with file_changes.draft_beside(target) as temporary:
        with open(temporary, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            _copy_owner(target, temporary)
            os.chmod(temporary, stat.S_IMODE(target.stat().st_mode))
        # As late as possible, since the flush above may take long.
        _require_content(target, expected)
        file_changes.replace(temporary, target)


def replace_private_file(path: Path, content: bytes, *, syncs: bool = True) -> None:
    """Atomically writes a file that only its owner can read at any moment, whatever file it replaces.

    A link at `path` is replaced, and not followed. Without `syncs`, a power cut may lose the content.
    """
    # Imported here because it loads three compression libraries, which most commands do not need.
    import tempfile

    # `mkstemp` gives the mode 0600 from the start, and the rename keeps it.
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".touba-")
    try:
        with open(descriptor, "wb") as file:
            file.write(content)
            if syncs:
                file.flush()
                os.fsync(file.fileno())
        file_changes.replace(draft, path)
    except BaseException:
        file_changes.delete(Path(draft))
        raise


def _copy_owner(source: Path, target: Path) -> None:
    """Copies the owner and group where allowed. Otherwise root would lock the author out of the file."""
    found = source.stat()
    if hasattr(os, "chown"):
        for user, group in ((-1, found.st_gid), (found.st_uid, -1)):
            with suppress(OSError):
                os.chown(target, user, group)


def rewrite_file(path: Path, content: bytes, expected: bytes | None = None) -> None:
    """Replaces a file that the user wrote. It refuses a read-only file, and keeps hard links."""
    if not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    if path.stat().st_nlink > 1:
        _require_content(path, expected)
        _overwrite(path, content)
    else:
        replace_file(path, content, expected)


def rewrite_text(path: Path, old: str, new: str) -> None:
    """Replaces the text that a snapshot has read from a file, and keeps the byte order mark that it dropped.

    It raises `FileChangedError` if the file no longer holds `old`, and otherwise as `rewrite_file` does.
    """
    with open(path, "rb") as file:
        mark = codecs.BOM_UTF8 if file.read(len(codecs.BOM_UTF8)) == codecs.BOM_UTF8 else b""
    rewrite_file(path, mark + new.encode(), mark + old.encode())


def _overwrite(path: Path, content: bytes) -> None:
    """Writes in place, since a rename breaks hard links. The file grows first, in case the disk is full."""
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
