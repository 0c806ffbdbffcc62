"""The budgets in force for a run, and its clock. All of a run's calls and branches share them."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from touba_core.runtime.errors import Authority, Cancelled, RunError
from touba_core.runtime.values import Object, without_none

if TYPE_CHECKING:
    from touba_core.runtime.frame import Frame


CODES = {
    "max_run_ms": Authority.RunTimeBudgetExceeded,
    "max_steps": Authority.StepBudgetExceeded,
    "max_tool_calls": Authority.ToolCallBudgetExceeded,
    "max_agent_invocations": Authority.AgentInvocationBudgetExceeded,
    "max_provider_calls": Authority.AgentDecisionProviderBudgetExceeded,
}
_SET_BY = {
    "air": "the program",
    "manifest": "the manifest",
    "host_policy": "the run's options",
    "checkpoint": "an earlier part of this run",
}


class Limit(NamedTuple):
    """The effective value of one budget, with its source and the value that each source asked for."""

    kind: str
    value: int
    source: str
    candidates: list[Object]

    @property
    def facts(self) -> Object:
        return {"budget_kind": self.kind, "limit_value": self.value, "authority_source": self.source}

    def error(self, consumed: int) -> RunError:
        return RunError(
            CODES[self.kind],
            f"The run has used up `{self.kind}`, which {_SET_BY[self.source]} set to {self.value}.",
            budget_kind=self.kind,
            budget_limit_value=self.value,
            budget_consumed_value=consumed,
            budget_authority_source=self.source,
        )


def effective_limits(by_source: Mapping[str, Mapping[str, int | None]]) -> dict[str, Limit]:
    """Picks the limit for each budget: the lowest, and of two equal ones the earlier source."""
    limits = {}
    for kind in CODES:
        values = {
            source: value for source, given in by_source.items() if (value := given.get(kind)) is not None
        }
        if values:
            source = min(values, key=values.__getitem__)
            candidates = [{"authority_source": name, "value": value} for name, value in values.items()]
            limits[kind] = Limit(kind, values[source], source, candidates)
    return limits


class Clock:
    """Measures a run's active time. A replay, a wait for a person and a stop in a debugger do not count."""

    def __init__(self, earlier_ms: float) -> None:
        self._earlier_ms = earlier_ms
        self._counted = 0.0
        self._since: float | None = None
        self._holds = 0

    def start(self) -> None:
        if self._since is None and not self._holds:
            self._since = time.monotonic()

    @property
    def segment_ms(self) -> float:
        return self._counted + (0 if self._since is None else (time.monotonic() - self._since) * 1000)

    @property
    def total_ms(self) -> float:
        return self._earlier_ms + self.segment_ms

    @contextmanager
    def held(self) -> Iterator[None]:
        """Stops the clock during the block."""
        self._counted, self._since = self.segment_ms, None
        self._holds += 1
        try:
            yield
        finally:
            self._holds -= 1
            self.start()


# By the kind of callee.
_BUDGET_OF_CALL = {"tool": "max_tool_calls", "agent": "max_agent_invocations"}


async def pay(frame: Frame, target_ref: str | None = None, *, step: bool = True) -> None:
    def check() -> None:
        check_time(frame, target_ref)
        if kind := _BUDGET_OF_CALL.get(frame.run.program.kind_of(target_ref)):
            charge(frame, kind, target_ref=target_ref)
        if step:
            charge(frame, "max_steps")

    await frame.branch.checked(check)


def check_time(frame: Frame, target_ref: str | None = None) -> None:
    run = frame.run
    try:
        run.notice_cancellation()
    except Cancelled:
        if target_ref and (cause := run.controls.cancellation.cause):
            tool = target_ref if run.program.kind_of(target_ref) == "tool" else None
            facts = without_none(target_ref=target_ref, reason=cause.event_reason, tool_ref=tool)
            frame.emit_here("dispatch_refused_cancelled", facts | frame.behind)
        raise
    if frame.branch.is_live:
        limit = run.limits.get("max_run_ms")
        if limit and (elapsed := int(run.clock.total_ms)) >= limit.value:
            raise _exceeded(frame, "max_run_ms", elapsed, None)
        run.check_trigger_timeout()


def charge(frame: Frame, kind: str, *, target_ref: str | None = None, **facts: object) -> None:
    progress, limit = frame.run.progress, frame.run.limits.get(kind)
    if limit and (consumed := progress.counts.get(kind, 0)) >= limit.value:
        raise _exceeded(frame, kind, consumed, target_ref)
    consumed = progress.count(kind)
    if limit and (kind != "max_steps" or frame.traces("budget_consumed")):
        charged = without_none(consumed_value=consumed, target_ref=target_ref, **facts)
        frame.emit_here("budget_consumed", limit.facts | charged | frame.behind)


def _exceeded(frame: Frame, kind: str, consumed: int, target_ref: str | None) -> RunError:
    limit = frame.run.limits[kind]
    error = limit.error(consumed)
    facts: Object = limit.facts | without_none(consumed_value=consumed, target_ref=target_ref) | frame.behind
    frame.emit_here("budget_limit_exceeded", facts | {"reason": "budget_limit_exceeded"})
    if kind in _BUDGET_OF_CALL.values():
        del facts["authority_source"]
        facts["tool_ref" if kind == "max_tool_calls" else "agent_ref"] = target_ref
        frame.emit_here("dispatch_refused_budget_exceeded", facts | {"runtime_error_code": error.code})
    return error
