"""Asks the author, with nothing but standard LSP."""

from __future__ import annotations

import asyncio
import uuid
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcMethodNotFound

from touba_core.ide.running.filled import Mistake, read_filled
from touba_core.ide.running.wording import as_message
from touba_core.manifest.json_values import members_at
from touba_core.runtime.outcome import is_rehearsal
from touba_lsp.running.session import Session
from touba_lsp.running.sheets import Sheet

_EDIT, _AGAIN, _ANYWAY, _SAVED = "Edit it first", "Try again", "Send it anyway", "saved"
_SECONDS_TO_LIST = 10
_NO_PROMPTS = "This editor cannot show prompts."


class Declined(Exception):
    """The author has cancelled the run."""


class Asker:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._server = session.server
        self._can_prompt = True

    def marked(self, text: str) -> str:
        return f"[Rehearsal] {text}" if is_rehearsal(self._session.run_id) else text

    async def choose(self, text: str, titles: list[str], *, warns: bool = False) -> str | None:
        """None if the prompt is dismissed."""
        choice = await self._first(self._prompt(text, titles, warns=warns))
        if not self._can_prompt:
            advice = "Use `touba run` or `touba resume` in a terminal."
            self._session.tell(f"{_NO_PROMPTS} {advice}", types.MessageType.Warning)
        return choice

    async def _prompt(self, text: str, titles: list[str], *, warns: bool) -> str | None:
        kind = types.MessageType.Warning if warns else types.MessageType.Info
        by_shown = {as_message(title): title for title in titles}
        actions = list(map(types.MessageActionItem, by_shown))
        params = types.ShowMessageRequestParams(kind, as_message(self.marked(text)), actions)
        try:
            chosen = await self._server.window_show_message_request_async(params)
        except JsonRpcException as error:
            self._can_prompt = error.code != JsonRpcMethodNotFound.CODE
            return None
        return by_shown.get(chosen.title) if chosen else None

    async def _first(self, *signals: Awaitable[str | None]) -> str | None:
        session = self._session
        tasks = list(map(asyncio.ensure_future, signals))
        cancelled = asyncio.ensure_future(session.cancelled.wait())
        session.is_idle = True
        try:
            await asyncio.wait([*tasks, cancelled], return_when=asyncio.FIRST_COMPLETED)
        finally:
            session.is_idle = False
            done = [task for task in tasks if task.done()]
            for task in (*tasks, cancelled):
                task.cancel()
        if session.cancelled.is_set():
            raise Declined
        return done[0].result()

    async def unsaved_uris(self) -> list[str] | None:
        """The files that the editor has edited and not saved, or None if it cannot tell us."""
        offered = members_at(self._server.capability("experimental"))
        if not offered.get("toubaUnsavedFiles"):
            return None
        with suppress(JsonRpcException, TimeoutError):
            asking = self._server.protocol.send_request_async("touba/unsavedFiles", {})
            uris = await asyncio.wait_for(asking, _SECONDS_TO_LIST)
            # Lua may encode an empty list as an object.
            return [uri for uri in uris if isinstance(uri, str)] if isinstance(uris, list) else []
        return None

    async def show(self, path: Path) -> bool:
        if not self._server.client_offers("window.show_document.support"):
            return False
        params = types.ShowDocumentParams(self._server.documents.uri_of(path), take_focus=True)
        with suppress(JsonRpcException):
            shown = await self._server.window_show_document_async(params)
            return bool(shown and shown.success)
        return False

    async def fill(
        self,
        sheet: Sheet,
        question: str,
        schema: dict[str, Any],
        key: str | None = None,
        *,
        is_lenient: bool = False,
        way_out: str | None = None,
    ) -> Any:
        """A prompt is modal in some editors, so the author can put it away, and a save brings it back.

        A save never sends the file by itself: an editor that saves as one types would send half an amount.
        """
        cancel = way_out or f"Cancel the {self._session.noun}"

        async def signal(event: Awaitable[object], word: str) -> str:
            await event
            return word

        with self._offered(sheet):
            await self._first(signal(self.show(sheet.path), ""))
            text, titles = question, [sheet.title, _EDIT]
            while True:
                prompt = self._prompt(text, [*titles, cancel], warns=text != question)
                choice = await self._first(prompt, signal(sheet.submitted.wait(), sheet.title))
                if choice in (None, _EDIT):
                    # An editor may block on its request, or give up on it after some seconds.
                    self._session.answer_now()
                    self._session.tell(self.marked(self._way_on(sheet)))
                    choice = await self._first(
                        signal(sheet.submitted.wait(), sheet.title), signal(sheet.saved(), _SAVED)
                    )
                if choice == cancel:
                    raise Declined
                sheet.submitted.clear()
                values, mistake = read_filled(written := sheet.text(), schema, key)
                sheet.mark(mistake)
                if values and (choice == _ANYWAY or (mistake is None and choice != _SAVED)):
                    return values[0]
                text, titles = question, [sheet.title, _EDIT]
                if mistake:
                    text = _complaint(sheet, written, mistake)
                    titles = [_EDIT, _AGAIN, *[_ANYWAY] * bool(is_lenient and values)]

    def _way_on(self, sheet: Sheet) -> str:
        if self._can_prompt:
            return f"Save {sheet.path.name} when it is ready."
        return f"{_NO_PROMPTS} Send {sheet.path} with its code action."

    @contextmanager
    def _offered(self, sheet: Sheet) -> Iterator[None]:
        runs = self._server.runs
        if earlier := runs.sheets.get(sheet.path):
            earlier.session.leave()
        runs.sheets[sheet.path] = sheet
        runs.refresh_lenses()
        try:
            yield
        finally:
            if runs.sheets.get(sheet.path) is sheet and not runs.is_leaving:
                del runs.sheets[sheet.path]
                sheet.mark(None)
                runs.refresh_lenses()

    @contextmanager
    def progress(self, title: str) -> Iterator[None]:
        """Its button cancels the run."""
        progress, token = self._server.work_done_progress, str(uuid.uuid4())

        async def begin() -> None:
            with suppress(JsonRpcException):
                await progress.create_async(token)
                progress.begin(token, types.WorkDoneProgressBegin(title, cancellable=True))
                progress.tokens[token].add_done_callback(lambda _: self._session.cancel())

        is_offered = self._server.client_offers("window.work_done_progress")
        beginning = asyncio.create_task(begin()) if is_offered else None
        try:
            yield
        finally:
            if beginning and not beginning.cancel() and progress.tokens.pop(token, None) is not None:
                progress.end(token, types.WorkDoneProgressEnd())


def _complaint(sheet: Sheet, text: str, mistake: Mistake) -> str:
    line = text.count("\n", 0, mistake.start) + 1
    return f"{sheet.path.name}, line {line}: {mistake.message}"
