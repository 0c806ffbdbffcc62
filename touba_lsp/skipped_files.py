"""Warns the user of files that are not checked because they are unreadable or beyond a size limit."""

from __future__ import annotations

import asyncio
from pathlib import Path

from lsprotocol import types

from touba_core.base.printable import visible
from touba_core.ide.diagnostics import workspace_roots
from touba_core.manifest.file_kinds import has_touba_name
from touba_core.project.disk import Unreadable, is_json
from touba_lsp.server import ToubaServer

_POLL_SECONDS = 0.5
_MAX_LISTED = 5


class SkippedFiles:
    """Reports each problem once, and again only if it was fixed and has come back."""

    def __init__(self, server: ToubaServer) -> None:
        self._server = server
        self._unreadable: set[Unreadable] = set()
        self._too_large: set[Path] = set()

    def watch(self, loop: asyncio.AbstractEventLoop) -> None:
        loop.call_later(_POLL_SECONDS, self.watch, loop)
        server = self._server
        if server.protocol.is_shut_down:
            return
        roots = workspace_roots(server.documents.snapshot, server.documents.folders)
        has_swept = server.diagnostics.sweep.finished.is_set()
        # Asking sooner would walk the folders in one step.
        disk = server.documents.snapshot.files.disk
        if has_swept or all(map(disk.has_walked, roots)):
            self._warn_of_limits(roots)
        # Only then has every file been tried.
        if has_swept:
            self._warn_of_unreadable(roots)

    def _warn_of_limits(self, roots: list[Path]) -> None:
        disk = self._server.documents.snapshot.files.disk
        excesses = {root: excess for root in roots if (excess := disk.excess(root))}
        for root in sorted(excesses.keys() - self._too_large):
            self._warn(
                f"{root} has more than {excesses[root]}, the most that Touba searches. The rest is checked"
                " only where it is opened or imported, and searches miss it. Open a smaller folder."
            )
        self._too_large = set(excesses)

    def _warn_of_unreadable(self, roots: list[Path]) -> None:
        files = self._server.documents.snapshot.files
        # Other JSON is read only to find out what kind it is.
        faults = {
            fault
            for fault in files.disk.faults()
            if (not is_json(fault.path) or has_touba_name(fault.path.name))
            and any(map(fault.path.is_relative_to, roots))
        }
        # An open file is checked as the editor has read it.
        faults -= {fault for fault in faults - self._unreadable if fault.path in files.buffers}
        new, self._unreadable = sorted(faults - self._unreadable), faults
        if new:
            named = " ".join(f"{fault}." for fault in new[:_MAX_LISTED])
            more = f" And {len(new) - _MAX_LISTED:,} more." if len(new) > _MAX_LISTED else ""
            self._warn(f"Touba has not checked what it cannot read. {named}{more}")

    def _warn(self, text: str) -> None:
        self._server.show_message(types.MessageType.Warning, visible(text))
