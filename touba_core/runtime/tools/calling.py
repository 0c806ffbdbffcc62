"""A call of a tool: its checks, its approval if it needs one, and its dispatch."""

from __future__ import annotations

from touba_core.air import model as air
from touba_core.runtime.branch import Operation
from touba_core.runtime.endings import Stopped
from touba_core.runtime.frame import Frame
from touba_core.runtime.paying import pay
from touba_core.runtime.people.approvals import Question, decided, node_question
from touba_core.runtime.program import Graph
from touba_core.runtime.tools.dispatch import Dispatch
from touba_core.runtime.values import Value


async def call_tool(frame: Frame, tool: air.Tool) -> Value:
    async def needs_approval(_: Operation) -> bool:
        return Dispatch(frame, tool).admit_to_approval()

    if not await frame.branch.recorded("admission", needs_approval):
        return await frame.branch.recorded("tool", Dispatch(frame, tool).perform)
    frame.graph = graph = _approval_graph(tool)
    frame.announce_scope()
    frame.node = graph.entry
    await pay(frame)
    permit = await decided(frame, lambda: _question(frame, tool, graph))
    if permit["decision"] != "approved":
        frame.exit_scope("stopped")
        raise Stopped(f"human_approval_{permit['decision']}")
    frame.node = graph.after(graph.entry, "next")
    await pay(frame)
    result = await frame.branch.recorded("tool", Dispatch(frame, tool, permit).perform)
    frame.exit_scope("success")
    return result


def _question(frame: Frame, tool: air.Tool, graph: Graph) -> Question:
    policy = Dispatch(frame, tool).policy() or {}
    question = node_question(frame, graph.entry, policy, f"`{tool.name}` needs approval for this call.")
    question.context["operation"] = {"tool_ref": tool.id, "arguments": frame.values, **frame.behind}
    return question


def _approval_graph(tool: air.Tool) -> Graph:
    name = f"graph:tool-approval:{tool.id}"
    approval = air.Node(
        id=f"{name}:approval",
        kind="human_approval",
        approval_ref=f"approval:{tool.id}",
        approval_mode="required_approval",
        context_refs=[f"value:{parameter.name}" for parameter in tool.signature.inputs],
        result_binding="@operation_approval",
    )
    dispatch = air.Node(id=f"{name}:dispatch", kind="call_tool", target_ref=tool.id)
    edge = air.Edge(from_node_id=approval.id, to_node_id=dispatch.id, role="next")
    return Graph(
        air.Graph(
            id=name, owner_ref=tool.id, entry_node_id=approval.id, nodes=[approval, dispatch], edges=[edge]
        )
    )
