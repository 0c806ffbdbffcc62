"""Keeps a review of each open source, and renews it in a thread once typing pauses."""

from __future__ import annotations

import asyncio
import importlib
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar
from weakref import WeakKeyDictionary

from touba_core.ide.authority.subject import Subject, subject_of, with_importers
from touba_core.project.disk import is_json
from touba_core.project.program import Program, Report
from touba_core.project.snapshot import Snapshot
from touba_lsp.authority.settings import AuthoritySettings
from touba_lsp.documents import Document, View

if TYPE_CHECKING:
    from touba_core.authority.cheapest import Shortfall
    from touba_core.ide.authority.review import Comparison, Review
    from touba_lsp.server import ToubaServer

T = TypeVar("T")
# Each is a title, and whether it tells of changes.
Lenses = tuple[tuple[str, bool], ...]

# The thread slows keystrokes while it works, so a program that takes long waits for a longer pause.
_SHORTEST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS, _PAUSE_PER_SECOND = 0.4, 4, 3
# Two threads that import at once can deadlock, so the main one does it, in steps with messages between them.
_IMPORTS = (
    "pydantic.main",
    "touba_core.air.model",
    "touba_core.manifest.shapes",
    "touba_core.compiler.rendering",
    "touba_core.runtime.program",
    "touba_core.runtime.invocation",
    "touba_core.ide.authority.review",
)


@dataclass(frozen=True)
class Reviewed:
    review: Review
    comparison: Comparison | None
    lenses: dict[str, Lenses]
    shortfalls: list[Shortfall]
    # The ref that was asked for, and the stamps of the repository's files when it was read.
    git_state: object
    # Of the processor, when the program was last analysed.
    seconds: float


class Reviews:
    def __init__(self, server: ToubaServer) -> None:
        self._server = server
        self.settings = AuthoritySettings(self.renew_after_pause)
        self._known: WeakKeyDictionary[Document, Reviewed] = WeakKeyDictionary()
        self._worker = ThreadPoolExecutor(max_workers=1, thread_name_prefix="authority")
        self._timer: asyncio.TimerHandle | None = None
        self._renewal: asyncio.Task[None] | None = None
        self._is_due = False

    def of(self, view: View) -> Reviewed | None:
        """The last one, which may be older than the text."""
        document = self._server.documents.find(view.uri)
        return self._known.get(document) if document else None

    def warnings(self, view: View) -> list[Report]:
        reviewed, program = self.of(view), view.snapshot.program(view.path)
        if not (reviewed and reviewed.shortfalls) or program.errors:
            return []
        # Imported here to keep pydantic out of the server's start-up.
        from touba_core.ide.authority.wording import budget_warning

        found = (budget_warning(program, shortfall) for shortfall in reviewed.shortfalls)
        return [report for report in found if report and report.span.path == view.path]

    def renew_after_pause(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._is_due = False
        slowest = max((one.seconds for one in self._known.values()), default=0)
        pause = min(max(_SHORTEST_PAUSE_SECONDS, _PAUSE_PER_SECOND * slowest), _LONGEST_PAUSE_SECONDS)
        self._timer = asyncio.get_running_loop().call_later(pause, self._start)

    async def current(self, view: View, against: str) -> Reviewed | None:
        """Of the program as it last compiled. None if it never has."""
        program = self._server.previews.last_good(view)
        if program is None:
            return None
        await _load()
        subject, last = _subject(view, program), self.of(view)
        return await self.in_thread(lambda: _reviewed(subject, view.snapshot, against, last, None))

    async def in_thread(self, work: Callable[[], T]) -> T:
        return await asyncio.wrap_future(self._worker.submit(work))

    def _start(self) -> None:
        self._is_due = True
        if self._renewal is None or self._renewal.done():
            self._renewal = asyncio.create_task(self._renew_all())

    async def _renew_all(self) -> None:
        while self._is_due and not self._server.protocol.is_shut_down:
            self._is_due, timer = False, self._timer
            for document in [one for one in self._server.documents if not is_json(one.path)]:
                if self._timer is not timer:
                    # Typing has begun again.
                    break
                try:
                    await self._renew(document)
                except Exception as error:
                    self._server.report_server_error(error, None)

    async def _renew(self, document: Document) -> None:
        await _load()
        server = self._server
        view = server.view(document.uri) if server.documents.find(document.uri) is document else None
        if not (view and (program := server.previews.last_good(view))):
            return
        subject, last, against = _subject(view, program), self.of(view), self.settings.against
        git_state = _git_state(view.snapshot, against, last)
        if last and (last.review.subject, last.git_state) == (subject, git_state):
            return
        now = await self.in_thread(lambda: _reviewed(subject, view.snapshot, against, last, git_state))
        self._known[document] = now
        # The first look at a repository finds the files to watch, and it may have moved on before they are.
        self._is_due |= _git_state(server.documents.snapshot, against, now) != git_state
        if server.protocol.is_shut_down:
            return
        if now.shortfalls != (last.shortfalls if last else []):
            server.diagnostics.reviewed(document)
        if now.lenses != (last.lenses if last else {}):
            server.runs.refresh_lenses()


async def _load() -> None:
    for name in _IMPORTS:
        if name not in sys.modules:
            importlib.import_module(name)
            await asyncio.sleep(0)
    sys.modules[_IMPORTS[-1]].build_all_models()


def _subject(view: View, program: Program) -> Subject:
    """Only the workspace's folders are searched, since a loose file may lie in a huge one."""
    subject = subject_of(view.snapshot, program)
    is_in_workspace = any(map(view.path.is_relative_to, view.documents.folders))
    return with_importers(view.snapshot, subject) if is_in_workspace else subject


def _git_state(snapshot: Snapshot, against: str, last: Reviewed | None) -> object:
    """Looking at a file through the snapshot also has it watched."""
    signs = last.comparison.signs if last and last.comparison else []
    return against, [snapshot.files.disk[sign].stamp for sign in signs]


def _reviewed(
    subject: Subject, like: Snapshot, against: str, last: Reviewed | None, git_state: object
) -> Reviewed:
    from touba_core.ide.authority.review import Review

    started = time.thread_time()
    review = last.review if last and last.review.subject == subject else Review(subject)
    comparison = review.compared(against, like, last.comparison if last else None) if against else None
    lenses, shortfalls = review.lenses(comparison), review.analysis.shortfalls
    seconds = last.seconds if last and review is last.review else time.thread_time() - started
    return Reviewed(review, comparison, lenses, shortfalls, git_state, seconds)
