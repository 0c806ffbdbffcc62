"""Replaces and deletes files, which Windows refuses to do while any program has the file open.

A virus scanner, a search indexer or our own server may open a file at any moment, but seldom for long.
"""

from __future__ import annotations

import os
import stat
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# ERROR_ACCESS_DENIED, which a rename onto an open file gives, and ERROR_SHARING_VIOLATION.
_IN_USE = (5, 32)
_PAUSES_SECONDS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.3)
_DRAFT_PREFIX = ".touba-"


def may_be_in_use(error: OSError) -> bool:
    """Whether this is how Windows refuses to change a file that is open. Never true elsewhere."""
    return getattr(error, "winerror", None) in _IN_USE


def replace(draft: Path | str, target: Path) -> None:
    _with_retries(lambda: os.replace(draft, target))


def delete(path: Path) -> None:
    """Deletes a file if it exists."""
    _with_retries(lambda: path.unlink(missing_ok=True))


def _with_retries(change: Callable[[], None]) -> None:
    for pause in _PAUSES_SECONDS:
        try:
            return change()
        except OSError as error:
            if not may_be_in_use(error):
                raise
        time.sleep(pause)
    return change()


@contextmanager
def draft_beside(target: Path) -> Iterator[Path]:
    """A free path for a file that will replace `target`, where it gets the user's usual permissions."""
    if sys.platform == "win32":
        # A temporary folder admits only its owner, and a file would take that access list with it.
        draft = target.with_name(_DRAFT_PREFIX + os.urandom(8).hex())
        try:
            yield draft
        finally:
            with suppress(OSError):
                # A read-only file cannot be deleted.
                draft.chmod(stat.S_IWRITE)
                delete(draft)
    else:
        # Imported here because it loads three compression libraries, which most commands do not need.
        import tempfile

        # A temporary file would have the mode 0600.
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=_DRAFT_PREFIX) as folder:
            yield Path(folder, "draft")
