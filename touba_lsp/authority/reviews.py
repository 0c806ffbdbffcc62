"""Keeps a review of each open source, and renews it once typing pauses."""

from __future__ import annotations

import asyncio
import time
from dataclasses import replace
from typing import TYPE_CHECKING, Literal, NamedTuple
from weakref import WeakKeyDictionary

from touba_core.base.spans import Ref
from touba_core.ide.authority.subject import Subject, line_count, packed, search_key, subject_of, with_callers
from touba_core.ide.authority.summary import Digest
from touba_core.ide.graphs.drawing import Drawing, Notice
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
# A review usually follows an edit sooner than this, and lenses would flicker if they told of that wait.
_OVERDUE_SECONDS = 2.0
_NOTHING = Digest({}, [], {}, [])
_TOO_LARGE = "Authority is shown only on request, since the program is so large"
_FAILED = "Authority could not be worked out"

# A review is `stale` while the program has errors, and `pending` from any other change until its renewal.
Freshness = Literal["current", "pending", "stale"]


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
        self._routed: WeakKeyDictionary[Program, dict[Ref | None, tuple[Subject, Drawing]]] = (
            WeakKeyDictionary()
        )
        # When something first changed since each review was last known to be current.
        self._outdated_since: WeakKeyDictionary[Document, float] = WeakKeyDictionary()
        self._told_in_lenses: WeakKeyDictionary[Document, Freshness] = WeakKeyDictionary()
        self._timer: asyncio.TimerHandle | None = None
        self._renewal: asyncio.Task[None] | None = None
        self._is_due = False

    def of(self, view: View) -> Reviewed | None:
        """The last one, which may be older than the text."""
        document = self._server.documents.find(view.uri)
        return self._known.get(document) if document else None

    def freshness(self, view: View, patience: float = 0) -> Freshness:
        """A review that has been pending for fewer seconds than `patience` counts as current."""
        program = view.snapshot.program(view.path)
        # Asking a draft for all its errors would check all its imports at once.
        if program.errors if view.snapshot.is_settled(view.path) else program.entry.errors:
            return "stale"
        document = self._server.documents.find(view.uri)
        since = self._outdated_since.get(document) if document else None
        return "current" if since is None or time.monotonic() - since < patience else "pending"

    def freshness_for_lenses(self, view: View) -> Freshness:
        """The client is told to ask for the lenses again once this answer no longer holds."""
        freshness = self.freshness(view, _OVERDUE_SECONDS)
        if document := self._server.documents.find(view.uri):
            self._told_in_lenses[document] = freshness
        return freshness

    def warnings(self, view: View) -> list[Report]:
        reviewed, program = self.of(view), view.snapshot.program(view.path)
        if reviewed is None or program.errors:
            return []
        found = (one.warning(program) for one in reviewed.digest.unaffordable)
        return [report for report in found if report and report.span.path == view.path]

    def subject(self, view: View, about: str | None = None, most_lines: int | None = None) -> Subject | None:
        """The program as it last compiled, or None if it never has.

        The search for callers in other files begins with those of `about`, a ref or a secret's handle.
        """
        program = self._server.previews.last_good(view)
        if program is None:
            return None
        subject, last = subject_of(view.snapshot, program), self.of(view)
        if last and view.snapshot.program(view.path).errors:
            # Its errors are also those of its importers, whose routes would all drop out of a new search.
            return replace(subject, related=last.subject.related, gaps=last.subject.gaps)
        focus = about and search_key(about)
        return with_callers(
            view.snapshot, subject, view.documents.folders, focus=focus, most_lines=most_lines
        )

    async def routed(self, view: View, subject: Subject, ref: Ref | None, drawing: Drawing) -> Drawing:
        """The map, or the neighbourhood of `ref`, with its open and guarded routes."""
        made = self._routed.setdefault(subject.program, {})
        # While the program has errors its manifest may still change.
        if ref in made and made[ref][0] == subject:
            return made[ref][1]
        routed = await self.reviewer.routed(packed(view.snapshot, subject), drawing, ref)
        if routed is None:
            return drawing._replace(notices=(Notice("incomplete", f"{_FAILED}, so no route is marked."),))
        made[ref] = subject, routed
        return routed

    def renew_after_pause(self) -> None:
        for document in self._server.documents:
            if document not in self._outdated_since and not is_json(document.path):
                self._outdated_since[document] = time.monotonic()
                asyncio.get_running_loop().call_later(_OVERDUE_SECONDS + 0.01, self._retell, document)
        self._schedule()

    def _schedule(self) -> None:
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
            must_look_again = False
            for document in [one for one in self._server.documents if not is_json(one.path)]:
                if self._timer is not timer:
                    # Typing has begun again.
                    break
                try:
                    must_look_again |= await self._renew(document)
                except Exception as error:
                    self._server.report_server_error(error, None)
                else:
                    view = self._view(document)
                    if view and self._timer is timer and self.freshness(view) != "stale":
                        self._outdated_since.pop(document, None)
                self._retell(document)
                await asyncio.sleep(0)
            if must_look_again and self._timer is timer:
                self._schedule()

    def _view(self, document: Document) -> View | None:
        server = self._server
        is_open = server.documents.find(document.uri) is document and not server.protocol.is_shut_down
        return server.view(document.uri) if is_open else None

    def _retell(self, document: Document) -> None:
        view, told = self._view(document), self._told_in_lenses.get(document)
        if view and told and told != self.freshness(view, _OVERDUE_SECONDS):
            del self._told_in_lenses[document]
            self._server.refresh_lenses()

    async def _renew(self, document: Document) -> bool:
        """Returns whether the repository must be looked at again."""
        server, view = self._server, self._view(document)
        if not (view and (subject := self.subject(view, most_lines=_MOST_LINES_UNASKED))):
            return False
        if line_count(subject) > _MOST_LINES_UNASKED:
            self._keep(document, _unreviewed(subject, _TOO_LARGE))
            return False
        last, against = self.of(view), server.settings.against
        git_state = _git_state(view.snapshot, against, last.digest if last else _NOTHING)
        if last and (last.subject, last.git_state) == (subject, git_state):
            return False
        open_files = {one.path for one in server.documents}
        try:
            now = await self.reviewer.digest(packed(view.snapshot, subject), against, open_files)
        except Exception as error:
            server.report_server_error(error, None)
            now = None
        if now is None:
            # The last review is of another text, and must not pass for this one's.
            self._keep(document, _unreviewed(subject, _FAILED))
            return False
        self._keep(document, Reviewed(subject, now, git_state))
        # The first look at a repository finds the files to watch, and it may have moved on before they are.
        return _git_state(server.documents.snapshot, against, now) != git_state

    def _keep(self, document: Document, reviewed: Reviewed) -> None:
        if self._server.protocol.is_shut_down:
            return
        last, self._known[document] = self._known.get(document), reviewed
        before = last.digest if last else _NOTHING
        if reviewed.digest.unaffordable != before.unaffordable:
            self._server.diagnostics.reviewed(document)
        if reviewed.digest.lenses != before.lenses:
            self._told_in_lenses.pop(document, None)
            self._server.refresh_lenses()


def _unreviewed(subject: Subject, excuse: str) -> Reviewed:
    return Reviewed(subject, _NOTHING._replace(lenses={"": ((excuse, False),)}, excuse=f"{excuse}."), None)


def _git_state(snapshot: Snapshot, against: str, digest: Digest) -> object:
    """Looking at a file through the snapshot also has it watched."""
    return against, [snapshot.files.disk[sign].stamp for sign in digest.signs]
