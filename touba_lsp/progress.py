"""Shows the client how far some long work has come. Short work shows nothing."""

from __future__ import annotations

import time
from concurrent.futures import Future
from itertools import count

from lsprotocol import types

from touba_lsp.connection import Connection

_SHOWN_AFTER_SECONDS = 0.3
_BETWEEN_REPORTS_SECONDS = 0.1

_tokens = (f"touba-progress-{number}" for number in count())


class Progress:
    def __init__(self, connection: Connection, title: str) -> None:
        self._connection = connection
        self._title = title
        # The token, and the client's answer, which must come before the token is used.
        self._asked: tuple[str, Future[None]] | None = None
        self._has_begun = False
        self._reported_at = 0.0
        self._percentage = 0

    def report(self, started: float, message: str, share: float = 0) -> None:
        now, connection = time.monotonic(), self._connection
        if now < max(started + _SHOWN_AFTER_SECONDS, self._reported_at + _BETWEEN_REPORTS_SECONDS):
            return
        # Work that starts again must not send the bar back.
        self._percentage = percentage = max(self._percentage, int(share * 100))
        self._reported_at = now
        if self._asked is None:
            if connection.client_offers("window.work_done_progress"):
                token = next(_tokens)
                params = types.WorkDoneProgressCreateParams(token)
                self._asked = token, connection.window_work_done_progress_create(params)
        elif self._has_begun:
            self._send(types.WorkDoneProgressReport(message=message, percentage=percentage))
        elif (answer := self._asked[1]).done() and not answer.cancelled() and not answer.exception():
            self._has_begun = True
            self._send(types.WorkDoneProgressBegin(self._title, message=message, percentage=percentage))

    def end(self) -> None:
        """A token that was never begun is kept for the next work."""
        self._percentage = 0
        if self._has_begun:
            self._send(types.WorkDoneProgressEnd())
            self._asked, self._has_begun = None, False

    def _send(self, value: object) -> None:
        assert self._asked is not None
        self._connection.progress(types.ProgressParams(self._asked[0], value))
