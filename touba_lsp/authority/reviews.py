"""Keeps a review of each open source, and renews it once typing pauses."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakKeyDictionary

from touba_core.base.places import Ref
from touba_core.ide.authority.digest import Digest
from touba_core.ide.authority.subject import Subject, line_count, packed, subject_of, with_importers
from touba_core.ide.graphs.drawing import Drawing
from touba_core.project.disk import is_json
from touba_core.project.program import Program, Report
from touba_core.project.snapshot import Snapshot
from touba_lsp.authority.child import RemoteReviewer
from touba_lsp.documents import Document, View

if TYPE_CHECKING:
    from touba_lsp.server import ToubaServer

_PAUSE_SECONDS = 0.4
# The reviewing process holds a second copy of the program, at about 2 MB for each 1,000 lines.
_MOST_LINES_UNASKED = 30_000
_NOTHING = Digest({}, [], {}, [])


class Reviewed(NamedTuple):
    subject: Subject
    digest: Digest
    # The ref that was asked for, and the stamps of the repository's files when it was read.
    git_state: object


class Reviews:
    def __init__(self, server: ToubaServer) -> None:
        self._server = server
        self.reviewer = RemoteReviewer()
        self._known: WeakKeyDictionary[Document, Reviewed] = WeakKeyDictionary()
        self._routed: WeakKeyDictionary[Program, dict[object, Drawing]] = WeakKeyDictionary()
        self._timer: asyncio.TimerHandle | None = None
        self._renewal: asyncio.Task[None] | None = None
        self._is_due = False

    def of(self, view: View) -> Reviewed | None:
        """The last one, which may be older than the text."""
        document = self._server.documents.find(view.uri)
        return self._known.get(document) if document else None

    def warnings(self, view: View) -> list[Report]:
        reviewed, program = self.of(view), view.snapshot.program(view.path)
        if reviewed is None or program.errors:
            return []
        found = (one.warning(program) for one in reviewed.digest.unaffordable)
        return [report for report in found if report and report.span.path == view.path]

    def subject(self, view: View) -> Subject | None:
        """The program as it last compiled. None if it never has."""
        program = self._server.previews.last_good(view)
        return _subject(view, program) if program else None

    async def routed(self, view: View, program: Program, ref: Ref | None, drawing: Drawing) -> Drawing:
        """The map, or the neighbourhood of `ref`, with its open and guarded routes."""
        made = self._routed.setdefault(program, {})
        # The manifest may change while the program has errors.
        if (key := (ref, subject_of(view.snapshot, program).manifest_text)) not in made:
            subject = packed(view.snapshot, _subject(view, program))
            made[key] = await self.reviewer.routed(subject, drawing) or drawing
        return made[key]

    def renew_after_pause(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._is_due = False
        self._timer = asyncio.get_running_loop().call_later(_PAUSE_SECONDS, self._start)

    def _start(self) -> None:
        self._is_due = True
        if self._renewal is None or self._renewal.done():
            self._renewal = asyncio.create_task(self._renew_all())

    async def _renew_all(self) -> None:
        while self._is_due and not self._server.protocol.is_shut_down:
            # A review reads whole programs and their importers, which must not be parsed all at once.
            await self._server.diagnostics.sweep.finished.wait()
            self._is_due, timer = False, self._timer
            for document in [one for one in self._server.documents if not is_json(one.path)]:
                if self._timer is not timer:
                    # Typing has begun again.
                    break
                try:
                    await self._renew(document)
                except Exception as error:
                    self._server.report_server_error(error, None)
                await asyncio.sleep(0)

    async def _renew(self, document: Document) -> None:
        server = self._server
        view = server.view(document.uri) if server.documents.find(document.uri) is document else None
        if not (view and (subject := self.subject(view))):
            return
        if line_count(subject) > _MOST_LINES_UNASKED:
            if self._known.pop(document, None):
                server.diagnostics.reviewed(document)
                server.runs.refresh_lenses()
            return
        last, against = self.of(view), server.runs.settings.against
        before = last.digest if last else _NOTHING
        git_state = _git_state(view.snapshot, against, before)
        if last and (last.subject, last.git_state) == (subject, git_state):
            return
        open_files = {one.path for one in server.documents}
        now = await self.reviewer.digest(packed(view.snapshot, subject), against, open_files)
        if now is None or server.protocol.is_shut_down:
            return
        self._known[document] = Reviewed(subject, now, git_state)
        # The first look at a repository finds the files to watch, and it may have moved on before they are.
        if _git_state(server.documents.snapshot, against, now) != git_state:
            self.renew_after_pause()
        if now.unaffordable != before.unaffordable:
            server.diagnostics.reviewed(document)
        if now.lenses != before.lenses:
            server.runs.refresh_lenses()


def _subject(view: View, program: Program) -> Subject:
    """Only the workspace's folders are searched, since a loose file may lie in a huge one."""
    subject = subject_of(view.snapshot, program)
    is_in_workspace = any(map(view.path.is_relative_to, view.documents.folders))
    return with_importers(view.snapshot, subject) if is_in_workspace else subject


def _git_state(snapshot: Snapshot, against: str, digest: Digest) -> object:
    """Looking at a file through the snapshot also has it watched."""
    return against, [snapshot.files.disk[sign].stamp for sign in digest.signs]
