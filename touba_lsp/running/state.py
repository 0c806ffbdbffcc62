"""What one connection knows of runs. It imports the runtime only for a project that has had a run."""

from __future__ import annotations

import os
import shutil
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from touba_core.runner.hosting.host import HostSettings, RunHost
from touba_core.runner.hosting.listing import OpenRun
from touba_core.runner.setup import state_root
from touba_lsp.connection import Connection
from touba_lsp.diagnostics.scheduling import Diagnostics
from touba_lsp.documents import View
from touba_lsp.protocol import Serialised

if TYPE_CHECKING:
    from touba_lsp.running.session import Session


class ServerRuns(RunHost):
    """The server's run host, with the sessions of the commands that are under way."""

    def __init__(self, connection: Connection, diagnostics: Diagnostics, settings: HostSettings) -> None:
        super().__init__(settings)
        self._connection, self._diagnostics = connection, diagnostics
        self.sessions: list[Session] = []
        self._scratch: Path | None = None

    def known_root(self, view: View) -> Path | None:
        """Finds the folder that holds the journals of a document's runs, and creates none."""
        if view.path.is_absolute():
            # A client may name the project by its folder.
            return state_root(view.snapshot, view.path / "any.tb" if os.path.isdir(view.path) else view.path)
        return next(iter(view.documents.folders), self._scratch)

    def root(self, view: View) -> Path:
        """Finds the root of a document's runs. An untitled buffer in no workspace gets a temporary one."""
        if root := self.known_root(view):
            return root
        self._scratch = Path(tempfile.mkdtemp(prefix="touba-runs-")).resolve()
        return self._scratch

    def runs_changed(self, root: Path, open_runs: list[OpenRun]) -> None:
        if self.is_leaving:
            return
        self._connection.protocol.notify_serialised("touba/runsChanged", Serialised("{}"))
        self._connection.refresh_lenses()
        for session in self.sessions:
            if session.root == root:
                session.leave_if_overtaken()
        failed = {run.listed.run_id for run in open_runs if run.listed.can_retry}
        if self._diagnostics.runtime.drop_retried(root, failed):
            self._diagnostics.recheck_all()

    def sessions_of(self, root: Path, run_id: str) -> list[Session]:
        return [session for session in self.sessions if (session.root, session.run_id) == (root, run_id)]

    def is_running_here(self, root: Path, run_id: str) -> bool:
        return any(session.is_running for session in self.sessions_of(root, run_id))

    def waiting_for(self, path: Path) -> Session | None:
        """Finds the session that waits for a form file to be filled in."""
        return next((one for one in self.sessions if one.form_file and one.form_file.path == path), None)

    def leave(self) -> None:
        """Lets go of all runs as the server ends. None is cancelled: each is left to be resumed."""
        self.is_leaving = True
        for session in self.sessions:
            session.leave()
        if self._scratch:
            shutil.rmtree(self._scratch, ignore_errors=True)
