"""A run command that is under way, and the replies, notifications and diagnostics that come of its run."""

from __future__ import annotations

import asyncio
import json
import logging
from collections.abc import Callable, Coroutine
from dataclasses import replace
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcInvalidParams

from touba_core.base.refs import name_of
from touba_core.ide.run_failures import FailureLocator, first_line
from touba_core.manifest.json_values import string_at
from touba_core.runner.errors import CannotRunError
from touba_core.runner.hosting.host import FileVersions, RunHost, are_current, file_versions
from touba_core.runner.hosting.plans import Plan, has_source
from touba_core.runner.hosting.segments import HostedRun
from touba_core.runner.hosting.summary import FailureSummary, Summary, stored_summary
from touba_core.runner.programs import CompiledProgram
from touba_core.runner.types import Exchange, Object, Traceback, Wait
from touba_core.runner.waits import chain_text, noun, writes_text
from touba_lsp.connection import Connection, as_message
from touba_lsp.conversions import FILE_START
from touba_lsp.diagnostics.delivery import RUN_SOURCE, RuntimeDiagnostic
from touba_lsp.diagnostics.scheduling import Diagnostics
from touba_lsp.documents import View
from touba_lsp.protocol import Serialised, location_json
from touba_lsp.running.form_files import FormFile
from touba_lsp.running.remedies import HostFiles, remedy_commands, retry_command
from touba_lsp.running.tracebacks import traceback_json, traceback_links, traceback_text

_log = logging.getLogger(__name__)

_NOTIFICATIONS = {"event": ("touba/runEvent", "event"), "message": ("touba/runMessage", "text")}
# A refusal at one of these stages is the command's fault, and says nothing of the program.
_COMMAND_STAGES = ("arguments", "checkpoint")
# How many tracebacks of one command pop up. The diagnostic has its own, however many came before it.
_MAX_TRACEBACK_MESSAGES = 5
_WAIT_KEYS = ("id", "kind", "ref", "prompt", "context", "schema", "sample", "deadline", "number")


class Session(HostedRun):
    """A run on behalf of one command. It goes on after the command's reply if it is interactive."""

    def __init__(
        self,
        connection: Connection,
        diagnostics: Diagnostics,
        host: RunHost,
        view: View,
        root: Path,
        run_id: str,
        *,
        is_interactive: bool,
    ) -> None:
        super().__init__(host, root, view.path, run_id)
        self._connection, self._diagnostics, self._view = connection, diagnostics, view
        self._is_interactive = is_interactive
        # It waits for the user, so another command may take the run over.
        self.is_idle = False
        # The file that it waits for the user to fill in.
        self.form_file: FormFile | None = None
        self.on_message: Callable[[str], None] | None = None
        # Those of the current segment.
        self._tracebacks: list[Traceback] = []
        self._traceback_count = 0
        self._task: asyncio.Task[None] | None = None
        self._request: asyncio.Future[Serialised] = asyncio.Future()
        # The `touba.cancel` requests, which are answered only when all is over.
        self._cancel_requests: list[asyncio.Future[Serialised]] = []

    @property
    def view(self) -> View:
        """A view of the source as it is now."""
        return self._connection.documents.view(self._view.uri) or self._view

    @property
    def noun(self) -> str:
        return noun(is_rehearsal=self.is_rehearsal)

    def tell(self, text: str, kind: types.MessageType = types.MessageType.Info) -> None:
        self._connection.show_message(kind, as_message(text))

    def launch(self, work: Coroutine[Any, Any, None], sessions: list[Session]) -> asyncio.Future[Serialised]:
        """Starts the work, and is in `sessions` while that lasts. Cancelling the reply cancels the run."""
        sessions.append(self)
        self._task = asyncio.create_task(work)
        self._task.add_done_callback(lambda task: self._finished(task, sessions))
        self._request.add_done_callback(
            lambda request: self.request_cancel() if request.cancelled() else None
        )
        return self._request

    def reply_now(self) -> None:
        """Answers the request with the run as it stands."""
        if not self._request.done():
            self._request.set_result(self._reply())

    def cancel(self) -> asyncio.Future[Serialised]:
        self.request_cancel()
        self._cancel_requests.append(asyncio.Future())
        return self._cancel_requests[-1]

    def leave(self) -> None:
        if self.is_running:
            super().leave()
        elif self._task:
            self._task.cancel()

    def leave_if_overtaken(self) -> None:
        """Stops asking about a wait that another process has answered, or whose run it has ended."""
        if not (self.is_idle and self.plan and self.summary and self.summary.waits):
            return
        listed = self.listed()
        if listed and self.summary.waits[0].id in (wait.id for wait in listed.waits):
            return
        self.is_idle, self.result = False, "null"
        self.summary = stored_summary(listed) if listed else None
        how = "has gone on" if listed and not listed.is_finished else "has ended"
        self.tell(
            f"The {self.noun} {self.run_id} of {name_of(self.plan.entry)} {how} in another process, "
            f"so its prompt here no longer applies. {writes_text(listed.writes if listed else [])}".strip()
        )
        self.leave()

    def refresh_plan(self) -> None:
        """Makes the plan read the manifest as it is now."""
        self._connection.watch.refresh()
        self.plan = replace(self.current_plan, snapshot=self.view.snapshot)

    async def start(self, inputs: object, event: object) -> Summary:
        if not self.cancelled.is_set() and self._diagnostics.runtime.put(self.source, None):
            self._diagnostics.recheck_all()
        return await super().start(inputs, event)

    def on_process_started(self) -> None:
        self._tracebacks = []
        if self._is_interactive:
            self._connection.refresh_lenses()

    def on_output(self, kind: str, body: str) -> None:
        method, key = _NOTIFICATIONS[kind]
        self._connection.protocol.notify_serialised(
            method, Serialised(f'{{"runId":"{self.run_id}","{key}":{body}}}')
        )
        if self.on_message is None:
            return
        if kind == "message":
            self.on_message(json.loads(body))
        # Few events have a notice, such as why a model is asked again, so most are never parsed.
        elif '"notice"' in body and (notice := string_at(json.loads(body), "payload", "notice")):
            self.tell(notice, types.MessageType.Warning)

    def on_traceback(self, traceback: Traceback) -> None:
        self._tracebacks.append(traceback)
        self._traceback_count += 1
        self._notify("touba/runTraceback", traceback=traceback_json(traceback, self.view, self.root))
        if self._is_interactive and self._traceback_count <= _MAX_TRACEBACK_MESSAGES:
            text = "\n".join(map(as_message, traceback_text(traceback, self.root)))
            self._connection.show_message(types.MessageType.Warning, text)

    def on_exchange(self, exchange: Exchange) -> None:
        self._notify("touba/runExchange", exchange=exchange_summary(exchange))

    def _notify(self, method: str, **facts: object) -> None:
        self._connection.protocol.notify_serialised(
            method, Serialised(json.dumps({"runId": self.run_id, **facts}))
        )

    def on_settled(self, plan: Plan, summary: Summary, *, was_listed: bool) -> None:
        if summary.refused_at not in _COMMAND_STAGES:
            self._publish_failure(plan, summary)
        if self._is_interactive or was_listed or summary.is_resumable:
            self._connection.refresh_lenses()

    def _publish_failure(self, plan: Plan, summary: Summary) -> None:
        self._connection.watch.refresh()
        failure, view, found = summary.failure, self.view, None
        # A resume that was refused for its answers has no statement to blame.
        if failure and plan.sources and (failure.air_ref or not summary.is_resumable):
            versions = {**plan.sources, **file_versions(plan.snapshot, plan.watched_paths)}
            if are_current(view.snapshot, versions):
                found = Locations(view, plan.air, plan.entry).diagnostic(failure, self.noun, versions)
        if found and (traceback := self._traceback_of(summary)):
            shown = found.diagnostic
            shown.message = "\n".join([shown.message, "", *traceback_text(traceback, self.root)])
            shown.related_information = [
                *traceback_links(traceback, view),
                *(shown.related_information or ()),
            ]
        if found and failure:
            files = HostFiles(plan.root, plan.options.manifest, plan.options.secrets)
            commands = remedy_commands(view, files, failure.code, failure.remedy, failure.chain)
            if summary.can_retry:
                found = found._replace(retryable_run=(self.root, self.run_id))
                commands.append(retry_command(view.uri, self.run_id))
            found = found._replace(commands=tuple(commands))
        if self._diagnostics.runtime.put(self.source, found):
            self._diagnostics.runtime_changed(found.path if found else self.source)

    def _traceback_of(self, summary: Summary) -> Traceback | None:
        """That of the crash that caused the failure. The run may have got past others."""
        # In a run that was refused, only a module that did not load can have crashed.
        number = (
            len(self._tracebacks)
            if summary.refused_at
            else summary.failure and summary.failure.traceback_number
        )
        return self._tracebacks[number - 1] if number else None

    def _finished(self, task: asyncio.Task[None], sessions: list[Session]) -> None:
        sessions.remove(self)
        waiting = [future for future in (self._request, *self._cancel_requests) if not future.done()]
        error = None if task.cancelled() else task.exception()
        if self.host.is_leaving:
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

    def _reply(self) -> Serialised:
        plan, summary = self.plan, self.summary
        reply: Object = {"runId": self.run_id, "rehearsal": self.is_rehearsal, "waits": []}
        if plan:
            reply |= {"entry": plan.entry, **named_options(plan)}
        result = self.result
        if plan and summary:
            reply |= Locations(self.view, plan.air, plan.entry).waits_and_failure(summary) | {
                "resumable": summary.is_resumable,
                "unknownWrites": [write.json for write in summary.unknown_writes],
                "writes": [write.json for write in summary.writes],
                "canRetry": summary.can_retry,
                "retryRefused": self.is_retry_refused,
                "abridged": summary.is_abridged,
                "mayKeepInputs": summary.may_keep_inputs,
            }
            if not summary.failure and any(wait.kind in ("tool", "decision") for wait in summary.waits):
                result = "null"
        return Serialised(f'{json.dumps(reply)[:-1]}, "outcome": {result}}}')


def exchange_summary(exchange: Exchange) -> Object:
    """What a row of a timeline shows of an exchange. It has neither the prompt nor the reply."""
    return {
        "eventId": exchange.event_id,
        "agent": exchange.agent_ref,
        "model": exchange.model,
        "durationMs": exchange.duration_ms,
        "inputTokens": exchange.input_tokens,
        "outputTokens": exchange.output_tokens,
        "problem": exchange.problem,
    }


def named_options(plan: Plan) -> dict[str, str | None]:
    """Returns a plan's files and model, by the keys of `touba.run`."""
    named = {key: getattr(plan.options, key) for key in ("manifest", "secrets", "provider", "model")}
    named["approvalHost"] = plan.options.approval_host
    return {key: one and str(one) for key, one in named.items()}


class Locations:
    """Gives a run's waits and its failure their locations in the text as it is now."""

    def __init__(self, view: View, air: CompiledProgram, entry: str) -> None:
        self._view, self._entry = view, entry
        is_readable = has_source(view.snapshot, view.path)
        self._locator = FailureLocator(view.snapshot, view.path, air) if is_readable else None

    def waits_and_failure(self, summary: Summary) -> Object:
        """Returns the `waits` and `failure` of a reply."""
        failure = summary.failure
        return {
            "waits": [self._located(wait, _WAIT_KEYS) for wait in summary.waits],
            "failure": failure and self._located(failure, ("code", "cause", "chain", "remedy")),
        }

    def _located(self, subject: Wait | FailureSummary, keys: tuple[str, ...]) -> Object:
        place = self._locator and self._locator.of(subject.air_ref, self._entry)
        found = self._view.location(place.span) if place else types.Location(self._view.uri, FILE_START)
        return {key: getattr(subject, key) for key in keys} | {
            "location": location_json(found),
            "isLocationStale": not place or place.is_stale,
            "nodeId": subject.air_ref and subject.air_ref.get("node_id"),
        }

    def label(self, failure: FailureSummary) -> str | None:
        """Names the place of a failure, as in `app.tb:12`."""
        place = self._locator and self._locator.of(failure.air_ref, self._entry)
        if not place or place.is_stale:
            return None
        return f"{place.span.path.name}:{self._view.range(place.span).start.line + 1}"

    def diagnostic(
        self, failure: FailureSummary, noun: str, versions: FileVersions
    ) -> RuntimeDiagnostic | None:
        if self._locator is None:
            return None
        view, chain = self._view, failure.chain
        span = first_line(view.snapshot, self._locator.of(failure.air_ref, self._entry).span)
        calls = [f"Calls: {chain_text(chain)}"] if len(chain) > 1 else []
        related = [
            types.DiagnosticRelatedInformation(view.location(name), f"`{name_of(ref)}` was under way.")
            for ref in dict.fromkeys(chain)
            if (name := self._locator.declaration(ref))
        ]
        diagnostic = types.Diagnostic(
            view.range(span),
            "\n".join([f"The last {noun} failed here. {failure.cause}", *calls, failure.remedy]),
            types.DiagnosticSeverity.Error,
            code=failure.code,
            source=RUN_SOURCE,
            related_information=related or None,
        )
        return RuntimeDiagnostic(span.path, diagnostic, versions)
