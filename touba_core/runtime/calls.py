"""Runs call and fallback nodes, and routes a failed call to its `on failure` handler."""

from __future__ import annotations

from touba_core.air import model as air
from touba_core.runtime.agents.selection import authorize
from touba_core.runtime.errors import Authority, RunError
from touba_core.runtime.frame import Frame, Invocation
from touba_core.runtime.program import CallableDefinition
from touba_core.runtime.values import Object, Value, without_none


async def run_call(frame: Frame, node: air.CallNode) -> air.EdgeRole:
    target = allowed_target(frame, node, Authority.CompositionCapabilityNotAllowed)
    await frame.check_budgets(target.id)
    arguments = [frame.value(handle) for handle in node.arguments]
    facts = {"agent_ref": frame.agent_ref, **without_none(argument_count=len(arguments) or None)}
    started, writes = _emit_started(frame, target, facts), frame.branch.writes
    try:
        await _complete(frame, node, Invocation(target, arguments, frame.branch, frame, started))
    except RunError as error:
        return await handle_failure(frame, node, error, has_written=frame.branch.writes > writes)
    return "next"


async def run_fallback(frame: Frame, node: air.FallbackNode) -> None:
    target = allowed_target(frame, node, Authority.CompositionCapabilityNotAllowed)
    started = _emit_started(frame, target, {})
    await frame.check_budgets(target.id, step=False)
    await _complete(frame, node, Invocation(target, [], frame.branch, frame, started))


def allowed_target(frame: Frame, node: air.CallingNode, refusal: Authority) -> CallableDefinition:
    """The callee, if the caller may use it. What the target is decides that, and not the node's kind."""
    owner, ref = frame.definition, node.target_ref
    uses = owner.uses if isinstance(owner, air.Skill | air.Strategy) else []
    if frame.run.program.kind_of(ref) != "function" and ref not in uses:
        message = f"`{owner.name}` has no `uses` line for `{ref}`."
        raise RunError(refusal, message, selected_ref=ref, allowed_refs=uses)
    return frame.run.program.target(ref)


def _emit_started(frame: Frame, target: CallableDefinition, facts: Object) -> str | None:
    if isinstance(target, air.Function) and not frame.traces("call_started"):
        return None
    return frame.emit_here("call_started", {"target_ref": target.id, **frame.caller_facts, **facts})


async def _complete(frame: Frame, node: air.CallingNode, call: Invocation) -> None:
    was_replayed = not frame.branch.is_live
    if isinstance(call.target, air.Agent):
        authorize(frame, call.target)
    result: Value = await frame.invoke(call)
    frame.bind(node.result_binding, result)
    if call.call_event_id or was_replayed:
        link = without_none(call_started_event_id=call.call_event_id) or {"resumed_from_checkpoint": True}
        facts = without_none(
            target_ref=call.target.id, **frame.caller_facts, result_binding=node.result_binding
        )
        frame.emit_here("call_completed", facts | link)
        frame.announce_scope()


async def handle_failure(
    frame: Frame, node: air.CallingNode, error: RunError, *, has_written: bool
) -> air.EdgeRole:
    """Returns the edge to the node's failure handler if that catches the error, and raises it otherwise."""
    assert frame.graph is not None
    path = frame.graph.failure_paths.get(node.id)
    # Continuing after a write that was made, or may have been, could make it twice.
    is_caught = path and path.failure_family == error.family and error.may_be_handled and not has_written
    mode = path.mode if path and is_caught else "unhandled_family"
    declared = {"failure_path_ref": path.id, "declared_failure_family": path.failure_family} if path else {}
    await frame.failed(error)
    frame.emit_failure(error, mode, node, target_ref=node.target_ref, **frame.caller_facts, **declared)
    if not (path and is_caught):
        raise error
    if error.code is Authority.LoopIterationLimitExceeded:
        frame.run.progress.count("caught_loop_limits")
    frame.announce_scope()
    if mode == "stop":
        return "failure"
    selected = {"failure_path_ref": path.id, "target_node_id": path.target_node_id}
    frame.emit("fallback_selected", selected, frame.air_ref())
    return "fallback"
