"""Notices changes on the disk, whether or not the client reports them."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Iterable

from lsprotocol import types

from touba_core.project.disk import real_path
from touba_core.project.workspace import Workspace
from touba_lsp.documents import path_of

REGISTRATION = types.Registration(
    "touba-files",
    types.WORKSPACE_DID_CHANGE_WATCHED_FILES,
    types.DidChangeWatchedFilesRegistrationOptions(
        [types.FileSystemWatcher(f"**/{name}") for name in ("*.tb", "touba.*.json", "*.scenario.json")]
    ),
)

_SHORTEST_PAUSE_SECONDS = 0.5
# In a large project or on a slow disk, looking takes no more than this share of the time.
_BUSY_SHARE = 0.02
# So few paths can be looked at before every answer, which is then never stale.
_FEW_PATHS = 200


class DiskWatch:
    """It polls even for a client that watches: those miss renamed folders and files outside the window."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.on_change: Callable[[], None] = lambda: None

    def look(self, reported_uris: Iterable[str] = ()) -> None:
        reported = [real_path(path) for path in map(path_of, reported_uris) if path.is_absolute()]
        if self._workspace.refresh(reported):
            self.on_change()

    def look_if_cheap(self) -> None:
        if len(self._workspace.snapshot.files.disk) <= _FEW_PATHS:
            self.look()

    def poll(self) -> None:
        started = time.monotonic()
        try:
            self.look()
        finally:
            pause = max(_SHORTEST_PAUSE_SECONDS, (time.monotonic() - started) / _BUSY_SHARE)
            asyncio.get_running_loop().call_later(pause, self.poll)
