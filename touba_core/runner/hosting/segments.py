"""Drives a run through its segments, each of which runs in a child process until a pause or the end."""

from __future__ import annotations

import asyncio
import json
from pathlib import Path
from typing import Any

from touba_core.base.run_ids import is_rehearsal
from touba_core.runner.errors import CannotRunError
from touba_core.runner.hosting.child import Child, WorkerError
from touba_core.runner.hosting.host import RecentStart, RunHost
from touba_core.runner.hosting.plans import Plan
from touba_core.runner.hosting.summary import SegmentSettings, Summary, segment_result
from touba_core.runtime.cancellation import HOST
from touba_core.runtime.errors import Business, RunError
from touba_core.runtime.outcome import Failure, Outcome, run_result
from touba_core.runtime.state.exchanges import Exchange
from touba_core.runtime.state.store import JournalSummary, Store
from touba_core.runtime.trace import Trace, now
from touba_core.runtime.tracebacks.reporting import Traceback
from touba_core.runtime.values import Object, without_none

_ADVICE_IF_RESUMABLE = "Resume it: no finished call is repeated."
_ADVICE_IF_LOST = "If it ran out of memory, let it build smaller values. Then run it again."


class HostedRun:
    """One run, as the process that hosts it sees it. A front end overrides the `on_` hooks."""

    def __init__(self, host: RunHost, root: Path, source: Path, run_id: str) -> None:
        self.host, self.root, self.source, self.run_id = host, root, source, run_id
        # It is set before the first segment.
        self.plan: Plan | None = None
        # The last segment's summary, and its `touba-run-result-v1` as JSON.
        self.summary: Summary | None = None
        self.result = "null"
        self.cancelled = asyncio.Event()
        # The last retry failed before it called anything, so the run is as it was.
        self.is_retry_refused = False
        self._child: Child | None = None
        self._last_event: str | None = None

    def on_process_started(self) -> None:
        """A hook that is called as a segment's process starts."""

    def on_output(self, kind: str, body: str) -> None:
        """A hook that gets each `event` of the trace and each `message` of `show`, as JSON."""

    def on_traceback(self, traceback: Traceback) -> None:
        """A hook that gets what failed code printed or raised. It must store none of it."""

    def on_exchange(self, exchange: Exchange) -> None:
        """A hook that gets each exchange with a model as it ends, without its prompt and its reply."""

    def on_settled(self, plan: Plan, summary: Summary, *, was_listed: bool) -> None:
        """A hook that is called when the run has paused or ended."""

    @property
    def is_running(self) -> bool:
        return self._child is not None

    @property
    def is_rehearsal(self) -> bool:
        return is_rehearsal(self.run_id)

    @property
    def current_plan(self) -> Plan:
        assert self.plan is not None
        return self.plan

    def listed(self) -> JournalSummary | None:
        return Store(self.root).find(self.run_id)

    def request_cancel(self) -> None:
        # A shutdown cancels every request, and must leave the runs to be resumed.
        if not self.host.is_leaving:
            self.cancelled.set()
            if self._child:
                self._child.cancel()

    def leave(self) -> None:
        """Detaches from the run's process, without cancelling the run."""
        if self._child:
            self._child.detach()
            self._child.kill_orphans()

    async def start(self, inputs: object, event: object) -> Summary:
        if self.cancelled.is_set():
            return await self.end()
        plan, key, began = self.current_plan, (self.root, self.run_id), now()
        self.host.remember_air(key, plan.air)
        asked = plan.air.text, plan.entry, inputs, event, self.source
        summary = await self._segment("start", asked, plan.options)
        if summary.may_keep_inputs:
            code = summary.failure.code if summary.failure else None
            start = RecentStart(self.source, plan.air, plan.entry, event or inputs, plan.options, code, began)
            self.host.remember_start(key, start)
        return summary

    async def resume(self, answers: dict[str, Any]) -> Summary:
        if self.cancelled.is_set():
            return await self.end()
        return await self._segment("resume", self.current_plan.changes, answers)

    async def retry(self, outcomes: dict[str, Any], generation: int | None) -> Summary:
        """Retries a failed run. With a `generation`, `outcomes` are refused if the run has gone on since."""
        if self.cancelled.is_set():
            return await self.end()
        before = self.listed()
        summary = await self._segment("retry", self.current_plan.changes, outcomes, generation)
        self.is_retry_refused = bool(summary.refused_at or self.listed() == before)
        return summary

    async def end(self) -> Summary:
        """Cancels a run that no child of ours is running."""
        self._last_event = None
        summary = await (self._execute("cancel") if self.listed() else self._synthesise_ending(None))
        return self._settle(summary, was_listed=True)

    async def _segment(self, job: str, *arguments: object) -> Summary:
        settings = SegmentSettings(self.current_plan.texts, self.host.settings.shows_tracebacks)
        summary = await self._execute(job, settings, *arguments)
        # A manifest that no longer loads, say, leaves the run as it was.
        is_refused = job == "resume" and summary.refused_at not in (None, "checkpoint")
        if is_refused and (listed := self.listed()) and not listed.is_finished:
            self.summary = summary = summary._replace(waits=listed.waits, is_resumable=True)
        # It was killed, or it paused just before the cancellation reached it.
        if self.cancelled.is_set() and summary.is_resumable:
            return await self.end()
        return self._settle(summary, was_listed=job != "start")

    async def _execute(self, job: str, *arguments: object) -> Summary:
        self._child, self._last_event = Child(f"{__package__}.jobs:{job}", self._receive), None
        self.on_process_started()
        try:
            reply = await self._child.run(self.root, self.run_id, *arguments)
        except WorkerError as error:
            reply = error
        except OSError as error:
            raise CannotRunError(f"No process can be started for the run: {error.strerror}.") from error
        finally:
            self._child = None
            self.host.listing(self.root).refresh()
        if self.host.is_leaving:
            raise asyncio.CancelledError
        if isinstance(reply, WorkerError):
            is_cancelled = self.cancelled.is_set() and job != "cancel"
            return await self._synthesise_ending(None if is_cancelled else str(reply))
        summary: Summary = reply.summary
        self.summary, self.result = summary, reply.result_json
        return summary

    def _receive(self, kind: str, body: Any) -> None:
        if kind == "event":
            self._last_event = body
        if self.host.is_leaving:
            return
        if kind == "traceback":
            self.on_traceback(body)
        elif kind == "exchange":
            self.on_exchange(body)
        else:
            self.on_output(kind, body)

    async def _synthesise_ending(self, cause: str | None) -> Summary:
        """Stands in for a process that gave no outcome. With no `cause` of failure, it was cancelled."""
        plan, listed, events = self.current_plan, self.listed(), list[Object]()
        index = json.loads(self._last_event)["sequence_index"] + 1 if self._last_event else 0
        trace = Trace(self.run_id, index, events.append)
        outcome = await self.host.in_thread(lambda: _ending(self.run_id, plan, trace, cause))
        is_resumable = listed is not None and not listed.is_finished
        # The segment that cancels a journalled run emits these events itself.
        for event in () if is_resumable and cause is None else events:
            self._receive("event", json.dumps(event))
        summary, self.result = segment_result(outcome)
        advice = _ADVICE_IF_RESUMABLE if is_resumable else _ADVICE_IF_LOST
        self.summary = summary._replace(
            failure=summary.failure and summary.failure._replace(remedy=advice),
            waits=listed.waits if listed and is_resumable else [],
            is_resumable=is_resumable,
            unknown_writes=listed.unknown_writes if listed else [],
            writes=listed.writes if listed else [],
            can_retry=listed is not None and listed.can_retry,
        )
        return self.summary

    def _settle(self, summary: Summary, *, was_listed: bool) -> Summary:
        plan, key = self.current_plan, (self.root, self.run_id)
        if (summary.is_resumable or summary.can_retry) and plan.sources:
            self.host.open_programs[key] = plan.air, plan.sources
        elif not summary.refused_at:
            self.host.open_programs.pop(key, None)
        self.on_settled(plan, summary, was_listed=was_listed)
        return summary


def _ending(run_id: str, plan: Plan, trace: Trace, cause: str | None) -> Outcome:
    """Builds the outcome of a segment that does nothing but fail with `cause`, or be cancelled."""
    trace.emit("run_started", without_none(entry_ref=plan.entry, rehearsal=is_rehearsal(run_id) or None))
    failure = None
    if cause is None:
        facts = {"authority_source": HOST.authority_source, "reason": HOST.event_reason}
        request = trace.emit("run_cancel_requested", facts | {"scope": "runtime"})
        trace.emit("run_cancelled", facts | {"cancel_event_id": request})
        status, reason = "cancelled", HOST.run_reason
    else:
        error = RunError(Business.RuntimeFailure, cause)
        trace.emit("failure_detected", error.payload("run", target_ref=plan.entry), message=cause)
        status, reason, failure = "failure", str(error.code), Failure(error.code, cause)
    trace.emit("run_completed", {"status": status, "reason": reason})
    program = plan.air.loaded
    document = trace.document(program.digest, program.document.module.id, plan.entry, "full")
    return Outcome(run_id, run_result(status, reason, None, [], document, []), failure=failure)
