"""Writes a file so that a reader, a crash or a full disk finds the old content or the new, never a part."""

from __future__ import annotations

import errno
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from touba_core.project.disk import real_path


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
