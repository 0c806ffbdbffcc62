"""Lowers the statements that take `with` and `into` lines. Each is one node, whose id is returned."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from touba_core.air import model as air
from touba_core.base.places import Ref
from touba_core.compiler.graph import GraphBuilder
from touba_core.compiler.source import local_handle, values_by_name, written_out
from touba_core.semantics.policy import is_literal_timeout
from touba_core.semantics.vocabulary import POLICY_ARGUMENTS
from touba_core.syntax import tree

_CALL_KINDS: dict[str, air.NodeKind] = {
    "function": "call_function",
    "tool": "call_tool",
    "skill": "call_skill",
    "strategy": "call_strategy",
    "agent": "call_agent",
}
_APPROVAL_MODES = {"approve": "required_approval", "review": "agent_review"}


def call(g: GraphBuilder, statement: tree.Call, loc: air.SourceRef) -> str:
    target = g.source.ref(statement.keyword)
    return g.node(
        _CALL_KINDS[target.kind],
        loc,
        target_ref=str(target),
        arguments=_arguments(g, statement, target) if statement.clauses else [],
        result_binding=_result(statement),
    )


def parallel(g: GraphBuilder, statement: tree.Parallel, loc: air.SourceRef) -> str:
    target = g.source.ref(statement.target)
    (each,) = statement.every(tree.Each)
    collection = g.expressions.lower(each.collection)
    bounds = {
        bound.keyword.text: int(written_out(bound.value)) for bound in statement.every(tree.ParallelBound)
    }
    return g.node(
        "parallel_call",
        loc,
        target_ref=str(target),
        arguments=_arguments(g, statement, target),
        result_binding=_result(statement),
        collection_ref=collection,
        item_binding=local_handle(each.item.text),
        **bounds,
    )


def interaction(g: GraphBuilder, statement: tree.Interaction, loc: air.SourceRef) -> str:
    (text,) = statement.every(tree.With)
    return g.node(
        "user_interaction",
        loc,
        interaction_ref=f"interaction:{g.id}:{g.next_node_id}",
        interaction_mode=statement.keyword.text,
        arguments=[g.expressions.lower(text.value)],
        result_binding=_result(statement),
    )


def approval(g: GraphBuilder, statement: tree.Approval, loc: air.SourceRef) -> str:
    values = values_by_name(statement)
    context = g.expressions.lower(values.pop("context"))
    has_policy = bool(values)
    is_computed = "timeout_ms" in values and not is_literal_timeout(values["timeout_ms"])
    timeout = g.expressions.lower(values.pop("timeout_ms")) if is_computed else None
    return g.node(
        "human_approval",
        loc,
        approval_ref=f"approval:{g.id}:{g.next_node_id}",
        approval_mode=_APPROVAL_MODES[statement.mode.text],
        approval_policy=policy(values, timeout) if has_policy else None,
        context_refs=[context],
        result_binding=_result(statement),
    )


def policy(
    literals: Mapping[str, tree.Expression], computed_timeout: str | None = None
) -> air.ApprovalPolicy:
    keys: dict[str, Any] = {
        name: written_out(literals[name]) for name in POLICY_ARGUMENTS if name in literals
    }
    if "timeout_ms" in keys:
        keys["timeout_ms"] = int(keys["timeout_ms"])
    return air.ApprovalPolicy(timeout_ms_ref=computed_timeout, **keys)


def _arguments(g: GraphBuilder, statement: tree.Invocation, target: Ref) -> list[str]:
    """Arguments carry no names in AIR, so they follow the callee's `takes`."""
    values = values_by_name(statement)
    return [g.expressions.lower(values[parameter.name]) for parameter in g.source.symbol(target).parameters]


def _result(statement: tree.Invocation) -> str | None:
    into = statement.first(tree.Into)
    return into.name.text if into else None
