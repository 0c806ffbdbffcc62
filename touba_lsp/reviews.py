"""Keeps a review of each open source's authority, and renews it once typing pauses.

Reviews are computed in a child process, so typing never waits for one.
"""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Set
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple, cast
from weakref import WeakKeyDictionary

from touba_core.base.refs import Ref
from touba_core.ide.authority.inputs import (
    MAX_AUTOMATIC_LINES,
    PackedInput,
    ReviewInput,
    ReviewSummary,
    line_count,
    packed,
    review_input,
    search_key,
    with_callers,
)
from touba_core.ide.graphs.drawing import Drawing, DrawingLocator, Notice
from touba_core.project.disk import is_json
from touba_core.project.program import Program, Report
from touba_core.project.snapshot import Snapshot
from touba_core.syntax.source_file import SourceFile
from touba_lsp.connection import Connection
from touba_lsp.diagnostics.scheduling import Diagnostics
from touba_lsp.documents import Document, View
from touba_lsp.helpers import Helpers
from touba_lsp.settings import EditorSettings

if TYPE_CHECKING:
    from touba_core.ide.authority.review import AuthorityReport

_PAUSE_SECONDS = 0.4
# A review usually follows an edit sooner than this, and lenses would flicker if they showed that wait.
_OVERDUE_SECONDS = 2.0
_NOTHING = ReviewSummary({}, [], {}, [])
_TOO_LARGE = "Authority is shown only on request, since the program is very large"
_FAILED = "Authority could not be computed"

# A review is `stale` while the program has errors, and `pending` from any other change until its renewal.
Freshness = Literal["current", "pending", "stale"]


class LastReview(NamedTuple):
    """A document's latest review, and what it was computed from."""

    input: ReviewInput
    summary: ReviewSummary
    # The ref that was asked for, and the state of the files that its comparison has read.
    git_state: object


class RemoteReviewer:
    """The methods of the `Reviewer` in the reviewing process."""

    def __init__(self, helpers: Helpers, snapshot: Callable[[], Snapshot]) -> None:
        self._ask, self._snapshot = helpers.review, snapshot

    async def summary(self, packed: PackedInput, against: str, open_files: Set[Path]) -> ReviewSummary | None:
        return cast(
            "ReviewSummary | None",
            await self._ask("summary", packed, against, open_files, self._texts(against)),
        )

    async def report(self, packed: PackedInput, against: str, subject: str | None) -> AuthorityReport | None:
        return cast(
            "AuthorityReport | None",
            await self._ask("report", packed, against, subject, self._texts(against)),
        )

    async def routed(self, packed: PackedInput, drawing: Drawing, centre: Ref | None) -> Drawing | None:
        return cast("Drawing | None", await self._ask("routed", packed, drawing, centre))

    def _texts(self, against: str) -> dict[Path, str]:
        return {path: file.text for path, file in _unsaved(self._snapshot(), against).items()}


class Reviews:
    """The latest review of each open source, and the timer that renews them."""

    def __init__(
        self, connection: Connection, diagnostics: Diagnostics, settings: EditorSettings, helpers: Helpers
    ) -> None:
        self._connection, self._diagnostics, self._settings = connection, diagnostics, settings
        self._helpers = helpers
        self.reviewer = RemoteReviewer(helpers, lambda: connection.documents.snapshot)
        self._known: WeakKeyDictionary[Document, LastReview] = WeakKeyDictionary()
        self._routed: WeakKeyDictionary[Program, dict[Ref | None, tuple[ReviewInput, Drawing]]] = (
            WeakKeyDictionary()
        )
        # When something first changed since each review was last known to be current.
        self._outdated_since: WeakKeyDictionary[Document, float] = WeakKeyDictionary()
        self._shown_in_lenses: WeakKeyDictionary[Document, Freshness] = WeakKeyDictionary()
        self._timer: asyncio.TimerHandle | None = None
        self._renewal: asyncio.Task[None] | None = None
        self._is_due = False

    def of(self, view: View) -> LastReview | None:
        """Returns the latest review of a document, which may be older than its text."""
        document = self._connection.documents.find(view.uri)
        return self._known.get(document) if document else None

    def freshness(self, view: View, grace_seconds: float = 0) -> Freshness:
        """Says how fresh the latest review is. For `grace_seconds`, a pending one counts as current."""
        program = view.snapshot.program(view.path)
        # Asking a draft for all its errors would check all its imports at once.
        if program.errors if view.snapshot.is_settled(view.path) else program.entry.errors:
            return "stale"
        document = self._connection.documents.find(view.uri)
        since = self._outdated_since.get(document) if document else None
        return "current" if since is None or time.monotonic() - since < grace_seconds else "pending"

    def freshness_for_lenses(self, view: View) -> Freshness:
        """Returns the freshness to show in lenses, and has them refreshed once it changes."""
        freshness = self.freshness(view, _OVERDUE_SECONDS)
        if document := self._connection.documents.find(view.uri):
            self._shown_in_lenses[document] = freshness
        return freshness

    def warnings(self, view: View) -> list[Report]:
        """Turns the latest review's findings in this file into diagnostics on the current text."""
        last, program = self.of(view), view.snapshot.program(view.path)
        if not (last and last.summary.findings) or program.errors:
            return []
        places = DrawingLocator(last.input.program, program)
        spans = ((one, places.carried(one.place.owner, one.place.head)) for one in last.summary.findings)
        return [one.report()._replace(span=span) for one, span in spans if span and span.path == view.path]

    def input_for(
        self, view: View, about: str | None = None, max_lines: int | None = None
    ) -> ReviewInput | None:
        """Gathers a review's input from the program as it last compiled. None if it never has.

        The search for callers in other files begins with those of `about`, a ref or a secret's handle.
        """
        program = view.documents.last_good(view)
        if program is None:
            return None
        given, last = review_input(view.snapshot, program), self.of(view)
        if last and view.snapshot.program(view.path).errors:
            # Its errors are also those of its importers, whose routes would all drop out of a new search.
            return replace(given, related=last.input.related, gaps=last.input.gaps)
        focus = about and search_key(about)
        return with_callers(view.snapshot, given, view.documents.folders, focus=focus, max_lines=max_lines)

    async def routed(self, view: View, given: ReviewInput, ref: Ref | None, drawing: Drawing) -> Drawing:
        """Marks the open and guarded routes on the map, or on the neighbourhood of `ref`."""
        made = self._routed.setdefault(given.program, {})
        # While the program has errors its manifest may still change.
        if ref in made and made[ref][0] == given:
            return made[ref][1]
        routed = await self.reviewer.routed(packed(view.snapshot, given), drawing, ref)
        if routed is None:
            return drawing._replace(notices=(Notice("incomplete", f"{_FAILED}, so no route is marked."),))
        made[ref] = given, routed
        return routed

    def renew_after_pause(self) -> None:
        for document in self._connection.documents:
            if document not in self._outdated_since and not is_json(document.path):
                self._outdated_since[document] = time.monotonic()
                asyncio.get_running_loop().call_later(
                    _OVERDUE_SECONDS + 0.01, self._refresh_outdated_lenses, document
                )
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
        with self._helpers.reviewing():
            await self._renew_while_due()

    async def _renew_while_due(self) -> None:
        while self._is_due and not self._connection.protocol.is_shut_down:
            # A review reads whole programs and their importers, which must not be parsed all at once.
            await self._diagnostics.sweep.finished.wait()
            self._is_due, timer = False, self._timer
            must_look_again = False
            for document in [one for one in self._connection.documents if not is_json(one.path)]:
                if self._timer is not timer:
                    # Typing has begun again.
                    break
                try:
                    must_look_again |= await self._renew(document)
                except Exception as error:
                    self._connection.report_server_error(error, None)
                else:
                    view = self._connection.view_if_open(document)
                    if view and self._timer is timer and self.freshness(view) != "stale":
                        self._outdated_since.pop(document, None)
                self._refresh_outdated_lenses(document)
                await asyncio.sleep(0)
            if must_look_again and self._timer is timer:
                self._schedule()

    def _refresh_outdated_lenses(self, document: Document) -> None:
        view, shown = self._connection.view_if_open(document), self._shown_in_lenses.get(document)
        if view and shown and shown != self.freshness(view, _OVERDUE_SECONDS):
            del self._shown_in_lenses[document]
            self._connection.refresh_lenses()

    async def _renew(self, document: Document) -> bool:
        """Renews a document's review, and returns whether the repository must be read again."""
        connection = self._connection
        view = connection.view_if_open(document)
        if not (view and (given := self.input_for(view, max_lines=MAX_AUTOMATIC_LINES))):
            return False
        if line_count(given) > MAX_AUTOMATIC_LINES:
            self._keep(document, _unreviewed(given, _TOO_LARGE))
            return False
        last, against = self.of(view), self._settings.against
        git_state = _git_state(view.snapshot, against, last.summary if last else _NOTHING)
        if last and (last.input, last.git_state) == (given, git_state):
            return False
        open_files = {one.path for one in connection.documents}
        try:
            now = await self.reviewer.summary(packed(view.snapshot, given), against, open_files)
        except Exception as error:
            connection.report_server_error(error, None)
            now = None
        if now is None:
            # The previous review is of another text, and must not be shown as current.
            self._keep(document, _unreviewed(given, _FAILED))
            return False
        self._keep(document, LastReview(given, now, git_state))
        # The first read of a repository finds the files to watch, which may change before the watch starts.
        return _git_state(connection.documents.snapshot, against, now) != git_state

    def _keep(self, document: Document, reviewed: LastReview) -> None:
        if self._connection.protocol.is_shut_down:
            return
        last, self._known[document] = self._known.get(document), reviewed
        before = last.summary if last else _NOTHING
        if reviewed.summary.findings != before.findings:
            self._diagnostics.reviewed(document)
        if reviewed.summary.lenses != before.lenses:
            self._shown_in_lenses.pop(document, None)
            self._connection.refresh_lenses()


def _unreviewed(given: ReviewInput, reason: str) -> LastReview:
    return LastReview(
        given, _NOTHING._replace(lenses={"": ((reason, False),)}, unavailable=f"{reason}."), None
    )


def _unsaved(snapshot: Snapshot, against: str) -> dict[Path, SourceFile]:
    """The buffers that differ from their files. A comparison covers the whole project, so any may count."""
    files = snapshot.files
    buffers = files.buffers.items() if against else ()
    return {path: file for path, file in buffers if path.is_absolute() and file.text != files.disk[path].text}


def _git_state(snapshot: Snapshot, against: str, summary: ReviewSummary) -> object:
    """Stamps the compared files. Reading them through the snapshot also starts watching them."""
    stamps = [snapshot.files.disk[path].stamp for path in summary.git_files]
    return against, stamps, _unsaved(snapshot, against) if summary.git_files else None
