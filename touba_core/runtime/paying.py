"""What comes before each node and each call: cancellation, the time, and the budgets."""

from __future__ import annotations

from typing import TYPE_CHECKING

from touba_core.runtime.endings import Cancelled, RunError
from touba_core.runtime.values import Object, without_none

if TYPE_CHECKING:
    from touba_core.runtime.frame import Frame

# By the kind of callee.
_PAID_FOR = {"tool": "max_tool_calls", "agent": "max_agent_invocations"}


async def pay(frame: Frame, target_ref: str | None = None, *, step: bool = True) -> None:
    def check() -> None:
        check_time(frame, target_ref)
        if kind := _PAID_FOR.get(frame.run.program.kind_of(target_ref)):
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
    if kind in _PAID_FOR.values():
        del facts["authority_source"]
        facts["tool_ref" if kind == "max_tool_calls" else "agent_ref"] = target_ref
        frame.emit_here("dispatch_refused_budget_exceeded", facts | {"runtime_error_code": error.code})
    return error
