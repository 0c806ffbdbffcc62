"""The state that all the calls and branches of a run share."""

from __future__ import annotations

import asyncio
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import field
from functools import cached_property
from typing import TYPE_CHECKING

from touba_core.base.light_dataclasses import light_dataclass
from touba_core.runtime import cancellation
from touba_core.runtime.budgets import Clock, EffectiveLimit, effective_limits
from touba_core.runtime.concurrency import CallLimiter
from touba_core.runtime.errors import Authority, Cancelled, RunError
from touba_core.runtime.human.answers import Answers
from touba_core.runtime.options import Controls, Options
from touba_core.runtime.program import LoadedProgram
from touba_core.runtime.protocols import ApprovalHost, DecisionProvider, ToolExecutor
from touba_core.runtime.redaction import Redactor
from touba_core.runtime.secrets import Secrets
from touba_core.runtime.state.journal import JournalError
from touba_core.runtime.state.journal_lock import JournalLock
from touba_core.runtime.trace import Trace
from touba_core.runtime.tracebacks.reporting import Tracebacks
from touba_core.runtime.values import Object

if TYPE_CHECKING:
    from touba_core.manifest.model import Manifest
    from touba_core.manifest.project_files import ResourceBindings

_SLOW_READ_SECONDS = 0.01


@light_dataclass(eq=False, repr=False)
class Host:
    """The files, plug-ins and executors that a run's options and controls name, loaded."""

    secrets: Secrets
    manifest: Manifest | None = None
    resources: ResourceBindings | None = None
    provider: DecisionProvider | None = None
    approvals: ApprovalHost | None = None
    model_server: str | None = None
    # The providers of the agents that have their own model, by the agent's ref, and those models' servers.
    agent_providers: dict[str, DecisionProvider] = field(default_factory=dict)
    agent_model_servers: dict[str, str] = field(default_factory=dict)
    # By the tool's ref. A tool that has none runs as the process that its binding names.
    executors: dict[str, ToolExecutor] = field(default_factory=dict)
    tracebacks: Tracebacks = field(default_factory=Tracebacks)

    @cached_property
    def redactor(self) -> Redactor:
        return Redactor(self.secrets.values)

    def provider_for(self, agent_ref: str) -> DecisionProvider | None:
        return self.agent_providers.get(agent_ref, self.provider)


class Run:
    """One segment of a run in progress: its program, host, journal, trace, clock and limits."""

    def __init__(
        self,
        program: LoadedProgram,
        options: Options,
        controls: Controls,
        host: Host,
        journal_lock: JournalLock,
    ) -> None:
        self.program = program
        self.options = options
        self.controls = controls
        self.host = host
        self.journal_lock = journal_lock
        self.store = journal_lock.store
        self.journal = journal_lock.journal
        self.progress = progress = journal_lock.journal.progress
        self.id = self.journal.header.run_id
        self.trace = Trace(self.id, progress.next_event_index, controls.on_event, controls.max_events)
        self.clock = Clock(progress.elapsed_ms)
        self.limits = self._limits()
        self.answers = Answers(controls, progress.waits)
        self.limiter = CallLimiter(options.max_external_calls)
        self.live_branches = 0
        # The trigger's timeout, if a trigger started the run.
        self.timeout_ms: int | None = None
        self.cancel_event_id: str | None = None
        self._committed_events = 0

    def _limits(self) -> dict[str, EffectiveLimit]:
        manifest = self.host.manifest
        return effective_limits(
            {
                "air": self.program.budgets,
                "manifest": dict(manifest.run_limits or ()) if manifest else {},
                "host_policy": dict(self.options.limits),
                "checkpoint": self.progress.limits,
            }
        )

    def unique_id(self, *place: object) -> str:
        return str(uuid.uuid5(uuid.UUID(self.journal.header.seed), repr(place)))

    def commit(
        self, *, is_write: bool = False, is_needed: bool = False, closing: Object | None = None
    ) -> None:
        """Commits the journal. `closing` is the segment's last event, which is emitted once it is stored."""
        progress, to_come = self.progress, [closing] if closing else []
        progress.next_event_index = self.trace.next_index + len(to_come)
        self.journal.staged_events = [*self.trace.to_store(self._committed_events), *to_come]
        progress.elapsed_ms = self.clock.total_ms
        progress.limits = {kind: limit.value for kind, limit in self.limits.items()}
        self.journal_lock.commit(is_write=is_write, is_needed=is_needed)
        self._committed_events = len(self.trace.events)

    @contextmanager
    def committing_if_slow(self) -> Iterator[None]:
        """Commits during a read that is not over at once, so that the journal shows what the run waits for.

        A resume repeats an unfinished read in any case, so a quick one needs only the commit of its outcome.
        """

        def commit() -> None:
            # The commit of the outcome fails the run, if the disk is at fault.
            with suppress(RunError):
                self.commit()

        timer = asyncio.get_running_loop().call_later(_SLOW_READ_SECONDS, commit)
        try:
            yield
        finally:
            timer.cancel()

    def sync_soon(self) -> None:
        """Makes the last commit survive a power loss before the run calls anything, waits or ends.

        Each of those commits first, or lets the event loop turn. Not syncing at once lets a write's outcome
        share its sync with the next write's entry.
        """

        def sync() -> None:
            # It then stays due, so the next commit tries again, and fails the run if the disk is at fault.
            with suppress(JournalError):
                self.journal.sync()

        self.journal.is_sync_due = True
        asyncio.get_running_loop().call_soon(sync)

    def notice_cancellation(self, span: Callable[[], Object] = dict) -> None:
        """Raises if the run is cancelled. `span` places the events of a timeout that is noticed here."""
        request, timeout = self.controls.cancellation, self.options.run_timeout_ms
        if request.cause is None and timeout is not None and self.clock.segment_ms >= timeout:
            request.request(cancellation.TIMEOUT)
        if request.cause is not None:
            self.announce_cancellation(span)
            raise Cancelled

    def announce_cancellation(self, span: Callable[[], Object] = dict) -> None:
        cause = self.controls.cancellation.cause
        if cause is None or self.cancel_event_id:
            return
        facts: Object = {
            "authority_source": cause.authority_source,
            "reason": cause.event_reason,
            "scope": "runtime",
        }
        if cause is cancellation.KILL_SWITCH:
            self.trace.emit("kill_switch_enabled", facts | {"authority_source": "host"})
        elif cause is cancellation.TIMEOUT:
            facts |= span()
            times = {"timeout_ms": self.options.run_timeout_ms, "elapsed_ms": int(self.clock.segment_ms)}
            self.trace.emit("run_timeout_exceeded", facts | times)
        self.cancel_event_id = self.trace.emit("run_cancel_requested", facts)

    def check_trigger_timeout(self) -> None:
        if self.timeout_ms is not None and self.clock.total_ms > self.timeout_ms:
            message = f"The strategy has run longer than its trigger's `timeout_ms` of {self.timeout_ms}."
            raise RunError(Authority.TriggerLimitExceeded, message, provider_timeout_ms=self.timeout_ms)
