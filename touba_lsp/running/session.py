"""One command's hold on a run: its segments, its cancellation and its reply."""

from __future__ import annotations

import asyncio
import json
import logging
from collections.abc import Callable, Coroutine
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lsprotocol import types
from pygls.exceptions import JsonRpcInvalidParams

from touba_core.ide.running.entries import CannotRunError
from touba_core.ide.running.summary import Summary, result_text, stored_summary, summary_of
from touba_core.ide.running.wording import as_message, noun, writes_text
from touba_core.manifest.json_values import string_at
from touba_core.manifest.requirements import name_of
from touba_core.runtime.outcome import is_rehearsal
from touba_core.runtime.state.store import Listed, Store
from touba_core.runtime.trace import now
from touba_lsp.documents import View
from touba_lsp.protocol import Serialised
from touba_lsp.running.child import Child
from touba_lsp.running.marks import are_current, texts_of
from touba_lsp.running.plans import Options, Plan
from touba_lsp.running.replies import Locator
from touba_lsp.running.runs import Start

if TYPE_CHECKING:
    from touba_lsp.server import ToubaServer

_log = logging.getLogger(__name__)

_NOTIFICATIONS = {"event": ("touba/runEvent", "event"), "message": ("touba/runMessage", "text")}
# These refuse a command, and say nothing of the program.
_STAGES_OF_THE_COMMAND = ("arguments", "checkpoint")
_AFTER_DEATH = {
    True: "Resume it: no finished call is repeated.",
    False: "If it ran out of memory, let it build smaller values. Then run it again.",
}


class Session:
    def __init__(
        self, server: ToubaServer, view: View, root: Path, run_id: str, *, is_interactive: bool
    ) -> None:
        self.server, self.root, self.run_id, self.is_interactive = server, root, run_id, is_interactive
        self._view = view
        self.plan: Plan | None = None
        # Of the last segment.
        self.summary: Summary | None = None
        self.result = "null"
        self.cancelled = asyncio.Event()
        # It waits for the author, so another command may take the run over.
        self.is_idle = False
        self.on_message: Callable[[str], None] | None = None
        self.on_notice: Callable[[str], None] | None = None
        # The last retry failed before it called anything, so the run is as it was.
        self.is_retry_refused = False
        self._child: Child | None = None
        self._task: asyncio.Task[None] | None = None
        self._request: asyncio.Future[Serialised] = asyncio.Future()
        # Those of `touba.cancel`, which get their answer only when all is over.
        self._cancellers: list[asyncio.Future[Serialised]] = []

    @property
    def source(self) -> Path:
        return self._view.path

    @property
    def view(self) -> View:
        """As the files are now."""
        return self.server.documents.view(self._view.uri) or self._view

    @property
    def noun(self) -> str:
        return noun(is_rehearsal=is_rehearsal(self.run_id))

    @property
    def is_running(self) -> bool:
        return self._child is not None

    def tell(self, text: str, kind: types.MessageType = types.MessageType.Info) -> None:
        self.server.window_show_message(types.ShowMessageParams(kind, as_message(text)))

    def launch(self, work: Coroutine[Any, Any, None]) -> asyncio.Future[Serialised]:
        """Returns the request's answer. To cancel that cancels the run."""
        self.server.runs.sessions.append(self)
        self._task = asyncio.create_task(work)
        self._task.add_done_callback(self._finished)
        self._request.add_done_callback(
            lambda request: self._request_cancel() if request.cancelled() else None
        )
        return self._request

    def answer_now(self) -> None:
        """With the run as it stands. The session may go on without a request."""
        if not self._request.done():
            self._request.set_result(self._reply())

    def cancel(self) -> asyncio.Future[Serialised]:
        self._request_cancel()
        self._cancellers.append(asyncio.Future())
        return self._cancellers[-1]

    def _request_cancel(self) -> None:
        # A shutdown cancels every request.
        if not self.server.runs.is_leaving:
            self.cancelled.set()
            if self._child:
                self._child.cancel()

    def leave(self) -> None:
        """Lets go of the run, which stays as it is."""
        if self._child:
            self._child.leave()
            self._child.kill_orphans()
        elif self._task:
            self._task.cancel()

    def leave_if_overtaken(self) -> None:
        """Stops asking about a wait that another process has answered, or whose run it has ended."""
        if not (self.is_idle and self.plan and self.summary and self.summary.waits):
            return
        listed = self.listed()
        if listed and self.summary.waits[0]["id"] in (wait.id for wait in listed.waits):
            return
        self.is_idle, self.result = False, "null"
        self.summary = stored_summary(listed) if listed else None
        how = "has gone on" if listed and not listed.is_finished else "has ended"
        self.tell(
            f"The {self.noun} {self.run_id} of {name_of(self.plan.entry)} {how} in another process, "
            f"so its question here is void. {writes_text(listed.writes if listed else [])}".strip()
        )
        self.leave()

    def _finished(self, task: asyncio.Task[None]) -> None:
        self.server.runs.sessions.remove(self)
        waiting = [future for future in (self._request, *self._cancellers) if not future.done()]
        error = None if task.cancelled() else task.exception()
        if self.server.runs.is_leaving:
            return
        try:
            if error:
                raise error
            replies = [self._reply()] * len(waiting) if waiting else []
        except Exception as fault:
            self._fail(fault, waiting)
        else:
            for future, reply in zip(waiting, replies, strict=True):
                future.set_result(reply)

    def _fail(self, fault: Exception, waiting: list[asyncio.Future[Serialised]]) -> None:
        is_explained = isinstance(fault, CannotRunError)
        for future in waiting:
            future.set_exception(JsonRpcInvalidParams(as_message(str(fault))) if is_explained else fault)
        if not waiting:
            self.tell(str(fault) if is_explained else "Internal error. See the log.", types.MessageType.Error)
            if not is_explained:
                _log.error("Internal error", exc_info=fault)

    async def start(self, plan: Plan, inputs: object, event: object) -> Summary:
        self.plan = plan
        if self.cancelled.is_set():
            return await self.end()
        if self.server.diagnostics.marks.put(self.source, None):
            self.server.diagnostics.recheck_all()
        self.server.runs.keep_air(self.root, self.run_id, plan.air)
        began = now()
        job = {"air": plan.air.text, "entry": plan.entry, "inputs": inputs, "event": event}
        summary = await self._segment("start", job | {"origin": str(self.source), "options": plan.options})
        if summary.may_keep_inputs:
            failure = summary.failure["code"] if summary.failure else None
            start = Start(self.source, plan.air, plan.entry, event or inputs, plan.options, failure, began)
            self.server.runs.keep_start(self.root, self.run_id, start)
        return summary

    async def resume(self, answers: dict[str, Any], changes: Options | None = None) -> Summary:
        if self.cancelled.is_set():
            return await self.end()
        return await self._segment("resume", {"answers": answers, "options": changes or {}})

    async def retry(self, outcomes: dict[str, Any], changes: Options, generation: int | None) -> Summary:
        """With a `generation`, the outcomes are refused if the run has gone on since then."""
        if self.cancelled.is_set():
            return await self.end()
        before = self.listed()
        summary = await self._segment(
            "retry", {"outcomes": outcomes, "options": changes, "generation": generation}
        )
        self.is_retry_refused = bool(summary.refused_at or self.listed() == before)
        return summary

    def look_again(self) -> None:
        """Takes the manifest as it is now."""
        assert self.plan is not None
        self.server.watch.look()
        self.plan = replace(self.plan, snapshot=self.view.snapshot)

    async def end(self) -> Summary:
        """Cancels a run that no process of ours is running."""
        if self.listed():
            await self._execute("cancel", {})
        else:
            await self._make_up_an_ending(None, None)
        return self._settled(was_listed=True)

    async def _segment(self, kind: str, job: dict[str, Any]) -> Summary:
        assert self.plan is not None
        await self._execute(kind, job | {"texts": self.plan.texts})
        assert self.summary is not None
        # A manifest that no longer loads, say, leaves the run as it was.
        is_turned_away = kind == "resume" and self.summary.refused_at not in (None, "checkpoint")
        if is_turned_away and (listed := self.listed()) and not listed.is_finished:
            self.summary = self.summary._replace(waits=stored_summary(listed).waits, is_resumable=True)
        # It was killed, or it paused just before the cancellation reached it.
        if self.cancelled.is_set() and self.summary.is_resumable:
            return await self.end()
        return self._settled(was_listed=kind != "start")

    async def _execute(self, kind: str, job: dict[str, Any]) -> None:
        runs = self.server.runs
        self._child = child = Child(self._stream)
        if self.is_interactive:
            runs.refresh_lenses()
        try:
            await child.run(job | {"do": kind, "root": str(self.root), "run_id": self.run_id})
        except OSError as error:
            raise CannotRunError(f"No process can be started for the run: {error.strerror}.") from error
        finally:
            self._child = None
            runs.listing(self.root).look()
        if runs.is_leaving:
            raise asyncio.CancelledError
        if "result" in child.frames:
            self.summary = Summary(**json.loads(child.frames["summary"]))
            self.result = child.frames.pop("result").decode()
        else:
            is_cancelled = self.cancelled.is_set() and kind != "cancel"
            await self._make_up_an_ending(child, None if is_cancelled else child.death)

    async def _make_up_an_ending(self, child: Child | None, cause: str | None) -> None:
        # Imported here because it is seldom needed, and brings pydantic.
        from touba_core.ide.running.lost import lost_outcome

        assert self.plan is not None
        plan, listed, last = self.plan, self.listed(), child and child.frames.get("event")
        index, events = json.loads(last)["sequence_index"] + 1 if last else 0, list[object]()
        outcome = await self.server.runs.aside(
            lambda: lost_outcome(self.run_id, plan.air, plan.entry, index, cause, events.append)
        )
        is_resumable = listed is not None and not listed.is_finished
        # Its journal will be closed by a segment that has these events itself.
        for event in () if is_resumable and cause is None else events:
            self._stream("event", json.dumps(event).encode())
        summary = summary_of(outcome)
        self.result, self.summary = (
            result_text(outcome),
            summary._replace(
                failure=summary.failure and summary.failure | {"remedy": _AFTER_DEATH[is_resumable]},
                waits=stored_summary(listed).waits if listed and is_resumable else [],
                is_resumable=is_resumable,
                unknown_writes=listed.unknown_writes if listed else [],
                writes=listed.writes if listed else [],
                can_retry=listed is not None and listed.can_retry,
            ),
        )

    def listed(self) -> Listed | None:
        return Store(self.root).find(self.run_id)

    def _stream(self, kind: str, body: bytes) -> None:
        if kind in _NOTIFICATIONS and not self.server.runs.is_leaving:
            method, key = _NOTIFICATIONS[kind]
            params = f'{{"runId":"{self.run_id}","{key}":{body.decode()}}}'
            self.server.protocol.notify_serialised(method, Serialised(params))
            if kind == "message" and self.on_message:
                self.on_message(json.loads(body))
            elif self.on_notice and (notice := _notice_in(body)):
                self.on_notice(notice)

    def _settled(self, *, was_listed: bool) -> Summary:
        runs, plan, summary = self.server.runs, self.plan, self.summary
        assert plan is not None
        assert summary is not None
        if (summary.is_resumable or summary.can_retry) and plan.sources:
            runs.beginnings[self.root, self.run_id] = plan.air, plan.sources
        elif not summary.refused_at:
            runs.beginnings.pop((self.root, self.run_id), None)
        if summary.refused_at not in _STAGES_OF_THE_COMMAND:
            self._mark(plan, summary)
        if self.is_interactive or was_listed or summary.is_resumable:
            runs.refresh_lenses()
        return summary

    def _mark(self, plan: Plan, summary: Summary) -> None:
        self.server.watch.look()
        failure, view, mark = summary.failure, self.view, None
        # A resume that was turned away for its answers has no statement to blame.
        if failure and plan.sources and (failure["air_ref"] or not summary.is_resumable):
            texts = {**plan.sources, **texts_of(plan.snapshot, plan.watched_paths)}
            if are_current(view.snapshot, texts):
                mark = Locator(view, plan.air, plan.entry).mark(failure, self.noun, texts)
        self.server.runs.marked[self.source] = (self.root, self.run_id) if summary.can_retry else None
        if self.server.diagnostics.marks.put(self.source, mark):
            self.server.diagnostics.marked(mark.path if mark else self.source)

    def _reply(self) -> Serialised:
        plan, summary = self.plan, self.summary
        reply: dict[str, Any] = {"runId": self.run_id, "rehearsal": is_rehearsal(self.run_id), "waits": []}
        if plan:
            reply |= {"entry": plan.entry, **plan.named_options}
        result = self.result
        if plan and summary:
            locator = Locator(self.view, plan.air, plan.entry)
            reply |= {
                "waits": list(map(locator.wait, summary.waits)),
                "failure": summary.failure and locator.failure(summary.failure),
                "resumable": summary.is_resumable,
                "unknownWrites": summary.unknown_writes,
                "writes": summary.writes,
                "canRetry": summary.can_retry,
                "retryRefused": self.is_retry_refused,
                "abridged": summary.is_abridged,
                "mayKeepInputs": summary.may_keep_inputs,
            }
            if not summary.failure and any(wait["kind"] in ("tool", "decision") for wait in summary.waits):
                result = "null"
        return Serialised(f'{json.dumps(reply)[:-1]}, "outcome": {result}}}')


def _notice_in(event: bytes) -> str | None:
    """What an event has to tell the author, such as why a model is asked again. Few events have anything."""
    return string_at(json.loads(event), "payload", "notice") if b'"notice"' in event else None
