"""Walks a graph from node to node."""

from __future__ import annotations

from touba_core.air import model as air
from touba_core.runtime import calls
from touba_core.runtime.endings import RunError, Stopped
from touba_core.runtime.expressions import loop_limit_error
from touba_core.runtime.frame import Frame
from touba_core.runtime.operators import boolean
from touba_core.runtime.parallel import run_group
from touba_core.runtime.paying import pay
from touba_core.runtime.people.approvals import run_approval
from touba_core.runtime.people.questions import run_interaction
from touba_core.runtime.program import Graph
from touba_core.runtime.values import NOTHING, Value, without_none


async def run_graph(frame: Frame, graph: Graph) -> Value:
    frame.announce_scope()
    passes: dict[str, int] = {}
    node: air.Node | None = graph.entry
    on_visit, stepper = frame.run.controls.on_visit, frame.run.controls.stepper
    while node is not None:
        frame.node = node
        if stepper:
            await stepper.reached(frame)
        if on_visit:
            on_visit(node.id, None)
        try:
            role = await _visit(frame, node, passes)
        except RunError as error:
            raise await frame.failed(error) from None
        if on_visit and role:
            on_visit(node.id, role)
        node = graph.after(node, role) if role else None
    frame.exit_scope("success")
    return frame.result


async def _visit(frame: Frame, node: air.Node, passes: dict[str, int]) -> air.EdgeRole | None:
    """Returns the role of the edge to take, or None to end the graph."""
    if node.kind.startswith("call_"):
        return await calls.run_call(frame, node)
    await pay(frame)
    match node.kind:
        case "bind":
            _bind(frame, node)
        case "branch":
            return _traced(frame, "branch_evaluated", _holds(frame, node), ("true", "false"))
        case "loop":
            return _loop(frame, node, passes)
        case "give":
            frame.result = frame.value(node.arguments[0]) if node.arguments else NOTHING
            return None
        case "stop":
            frame.exit_scope("stopped")
            raise Stopped("explicit_stop")
        case "fallback":
            await calls.run_fallback(frame, node)
        case "user_interaction":
            await run_interaction(frame, node)
        case "human_approval":
            return await run_approval(frame, node)
        case "parallel_call":
            return await run_group(frame, node)
    return "next"


def _bind(frame: Frame, node: air.Node) -> None:
    frame.bind(node.result_binding, frame.value(node.arguments[0]))
    if frame.traces("binding_created"):
        # A literal's handle is its text.
        handle = frame.run.host.secrets.redacted(node.arguments[0])
        frame.emit_here(
            "binding_created", {"binding": node.result_binding, "value_ref": handle, **frame.parties}
        )


def _holds(frame: Frame, node: air.Node) -> bool:
    return boolean(frame.value(node.condition_ref or ""))


def _loop(frame: Frame, node: air.Node, passes: dict[str, int]) -> air.EdgeRole:
    index, most = passes.pop(node.id, 0), frame.run.options.max_loop_iterations
    if len(node.arguments) == 2:
        items = frame.evaluator.items(node.arguments[0], frame.values)
        if goes_on := index < len(items):
            frame.name(node.arguments[1].removeprefix("value:"), items[index])
    else:
        goes_on = _holds(frame, node)
    if goes_on:
        if index >= most:
            raise loop_limit_error(most)
        passes[node.id] = index + 1
    return _traced(frame, "loop_evaluated", goes_on, ("loop_next", "loop_exit"), index)


def _traced(
    frame: Frame, kind: str, holds: bool, roles: tuple[air.EdgeRole, air.EdgeRole], index: int | None = None
) -> air.EdgeRole:
    role = roles[0] if holds else roles[1]
    if frame.node and frame.traces(kind):
        condition = frame.node.condition_ref
        facts = without_none(
            condition_result=holds, selected_edge_role=role, condition_ref=condition, iteration_index=index
        )
        frame.emit_here(kind, facts)
    return role
