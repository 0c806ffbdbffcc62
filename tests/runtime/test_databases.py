"""How the SQLite files are opened."""

import sqlite3
from pathlib import PurePosixPath, PureWindowsPath

import pytest

from touba_core.runner.trace_store import store_trace
from touba_core.runtime.state import journal, ledgers
from touba_core.runtime.state.databases import sqlite_uri


@pytest.fixture
def settings(monkeypatch):
    """The two settings of each connection, as it closes."""
    seen, connect = [], sqlite3.connect

    class Observed(sqlite3.Connection):
        def close(self):
            names = ("fullfsync", "checkpoint_fullfsync")
            seen.append([self.execute(f"PRAGMA {name}").fetchone()[0] for name in names])
            super().close()

    monkeypatch.setattr(sqlite3, "connect", lambda *given, **more: connect(*given, **more, factory=Observed))
    return seen


def test_every_file_is_flushed_from_the_drives_cache_on_macos(tmp_path, settings):
    claim = ledgers.EventClaim("trigger:a/B", "event", "run", "seed")
    ledgers.accept_event(tmp_path / "ledger?é #.sqlite", claim, 1, lambda: None)
    store_trace(tmp_path / "traces.sqlite", {"run": {"run_id": "run"}})
    (tmp_path / "run.sqlite").touch()
    with pytest.raises(journal.JournalError, match="never began"):
        journal.Journal.open(tmp_path / "run.sqlite")
    assert settings == [[1, 1]] * 3


@pytest.mark.parametrize(
    ("path", "uri"),
    [
        (PurePosixPath("/a b/r.sqlite"), "file:///a%20b/r.sqlite"),
        (PureWindowsPath(r"C:\a b\r.sqlite"), "file:///C:/a%20b/r.sqlite"),
        (PureWindowsPath(r"\\server\share\r.sqlite"), "file:////server/share/r.sqlite"),
    ],
)
def test_a_uri_names_no_host(path, uri):
    assert sqlite_uri(path) == uri
