"""Opens the SQLite files whose commits must survive a power loss."""

from __future__ import annotations

import sqlite3
from pathlib import Path, PurePath


def connect(path: Path, *, timeout: float = 5) -> sqlite3.Connection:
    """Opens a file that exists. Any thread may use the connection, but only one at a time."""
    uri = sqlite_uri(path.absolute())
    database = sqlite3.connect(f"{uri}?mode=rw", timeout=timeout, uri=True, check_same_thread=False)
    # On macOS, a plain `fsync` leaves the data in the drive's cache. Other systems ignore these.
    database.execute("PRAGMA fullfsync = ON")
    database.execute("PRAGMA checkpoint_fullfsync = ON")
    return database


def sqlite_uri(path: PurePath) -> str:
    """A file's URI. SQLite refuses one with a host, so the server of a Windows share is part of the path."""
    rest = path.as_uri().removeprefix("file://")
    return f"file://{rest}" if rest.startswith("/") else f"file:////{rest}"
