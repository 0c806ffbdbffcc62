"""What one connection knows of runs. It imports the runtime only for a project that has had one."""

from __future__ import annotations

import asyncio
import os
import shutil
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from touba_core.ide.running.roots import root_above
from touba_lsp.documents import View
from touba_lsp.protocol import Serialised
from touba_lsp.running.listing import Listing, OpenRun
from touba_lsp.running.marks import Texts
from touba_lsp.running.settings import Settings

if TYPE_CHECKING:
    from touba_core.ide.running.compiled import Air
    from touba_lsp.running.session import Session
    from touba_lsp.running.sheets import Sheet
    from touba_lsp.server import ToubaServer

T = TypeVar("T")

_MOST_KEPT_AIRS = 8


class Start(NamedTuple):
    """How a run began. One that leaves no journal can be saved as a scenario only from this."""

    source: Path
    air: Air
    entry: str
    # The inputs, or the event.
    given: object
    options: dict[str, Any]
    failure: str | None
    started_at: str


class Runs:
    def __init__(self, server: ToubaServer) -> None:
        self._server = server
        self.settings = Settings()
        self.sessions: list[Session] = []
        # The files that wait to be filled in.
        self.sheets: dict[Path, Sheet] = {}
        # For each unfinished run that began here, by its root and id: its AIR, and the sources as they were.
        self.beginnings: dict[tuple[Path, str], tuple[Air, Texts]] = {}
        # Of the runs that last began here. One that leaves no journal has its AIR nowhere else.
        self.latest_air: dict[tuple[Path, str], Air] = {}
        # Only of runs whose inputs hold no secret's value.
        self.starts: dict[tuple[Path, str], Start] = {}
        # By its source, the run whose failure is marked there, if a retry elsewhere could undo that failure.
        self.marked: dict[Path, tuple[Path, str] | None] = {}
        self.has_shown_lenses = False
        self.is_leaving = False
        # What the last look for missing secrets rested on, and its messages.
        self.secrets_check: tuple[object, asyncio.Task[list[str]]] | None = None
        self._listings: dict[Path, Listing] = {}
        self._scratch: Path | None = None
        self._thread = ThreadPoolExecutor(1)

    async def aside(self, work: Callable[[], T]) -> T:
        """For what takes long, such as compiling, and touches nothing that a request changes."""
        return await asyncio.get_running_loop().run_in_executor(self._thread, work)

    def keep_air(self, root: Path, run_id: str, air: Air) -> None:
        self.latest_air = dict([*self.latest_air.items(), ((root, run_id), air)][-_MOST_KEPT_AIRS:])

    def keep_start(self, root: Path, run_id: str, start: Start) -> None:
        self.starts = dict([*self.starts.items(), ((root, run_id), start)][-_MOST_KEPT_AIRS:])

    def known_root(self, view: View) -> Path | None:
        if view.path.is_absolute():
            # A client may name the project by its folder.
            file = view.path / "any.tb" if os.path.isdir(view.path) else view.path
            return root_above(file, view.snapshot.files.exists)
        return next(iter(view.documents.folders), self._scratch)

    def root(self, view: View) -> Path:
        """A buffer that is no file, in an editor with no folder, keeps its runs until the server ends."""
        if root := self.known_root(view):
            return root
        self._scratch = Path(tempfile.mkdtemp(prefix="touba-runs-")).resolve()
        return self._scratch

    def listing(self, root: Path) -> Listing:
        """From the first call on, the project is followed."""
        if root not in self._listings:
            self._listings[root] = Listing(root, lambda runs: self._changed(root, runs))
        return self._listings[root]

    def _changed(self, root: Path, open_runs: list[OpenRun]) -> None:
        if self.is_leaving:
            return
        self._server.protocol.notify_serialised("touba/runsChanged", Serialised("{}"))
        self.refresh_lenses()
        for session in self.sessions:
            if session.root == root:
                session.leave_if_overtaken()
        failed = {(root, run.listed.run_id) for run in open_runs if run.listed.can_retry}
        for source, run in list(self.marked.items()):
            if run and run[0] == root and run not in failed:
                del self.marked[source]
                if self._server.diagnostics.marks.put(source, None):
                    self._server.diagnostics.recheck_all()

    def is_running_here(self, root: Path, run_id: str) -> bool:
        return any(session.is_running for session in self.sessions_of(root, run_id))

    def sessions_of(self, root: Path, run_id: str) -> list[Session]:
        return [session for session in self.sessions if (session.root, session.run_id) == (root, run_id)]

    def refresh_lenses(self) -> None:
        is_wanted = self.has_shown_lenses and not self.is_leaving
        if is_wanted and self._server.client_offers("workspace.code_lens.refresh_support"):
            self._server.workspace_code_lens_refresh(None)

    def leave(self) -> None:
        """The server is ending. That cancels no run: each is left to be resumed."""
        self.is_leaving = True
        for session in self.sessions:
            session.leave()
        if self._scratch:
            shutil.rmtree(self._scratch, ignore_errors=True)
