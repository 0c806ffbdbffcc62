"""The facts of an AIR document."""

from __future__ import annotations

from touba_core.air import model as air
from touba_core.air.loader import Loaded
from touba_core.runtime.program import Program, inputs_of, output_of
from touba_core.runtime.values import Object


def air_facts(loaded: Loaded) -> Object:
    program, document = Program(loaded), loaded.document
    declared, graphs = document.definitions, document.execution_graphs
    approvals = _approvals(program)
    interactions = [
        {"ref": graph.interaction_ref(node), "mode": node.interaction_mode, "place": _place(node)}
        for graph, node in program.nodes()
        if node.kind == "user_interaction"
    ]
    owners: list[air.Skill | air.Strategy | air.Agent] = [
        *declared.skills,
        *declared.strategies,
        *declared.agents,
    ]
    return {
        "module": document.module.name,
        "digest": loaded.digest,
        "declarations": {kind: len(definitions) for kind, definitions in declared},
        "counts": {
            "graphs": len(graphs),
            "nodes": sum(len(graph.nodes) for graph in graphs),
            "expressions": sum(len(graph.expressions) for graph in graphs),
            "approvals": len(approvals),
            "interactions": len(interactions),
            "failure_paths": sum(len(graph.failure_paths) for graph in graphs),
        },
        "default_entry": program.default_entry,
        "budgets": {kind: limit.value for kind, limit in document.budgets.run.items()}
        if document.budgets
        else {},
        "imports": [one.target_ref for one in document.imports],
        "entries": [
            {
                "ref": ref,
                "takes": {one.name: one.type_ref for one in inputs_of(entry)},
                "gives": output_of(entry),
            }
            for ref, entry in program.callables.items()
            if not isinstance(entry, air.Agent)
        ],
        "requirements": [
            {
                "ref": tool.id,
                "grants": tool.required_capabilities,
                "secrets": tool.required_secrets,
                "memories": _accesses(tool.memory_accesses),
            }
            for tool in declared.tools
        ],
        "memory_scopes": [
            {"ref": owner.id, "memories": _accesses(owner.memory_scopes)}
            for owner in owners
            if owner.memory_scopes
        ],
        "agents": [
            {
                "ref": agent.id,
                "callable_by": [one.caller_ref for one in agent.callable_by],
                "uses": agent.uses,
            }
            for agent in declared.agents
        ],
        "approvals": approvals,
        "interactions": interactions,
        "triggers": [
            {
                "ref": trigger.id,
                "on": f"{trigger.event.kind} {trigger.event.value}",
                "runs": trigger.target_ref,
                "limits": trigger.limits.model_dump(exclude={"source_ref"}),
            }
            for trigger in declared.triggers
        ],
    }


def _approvals(program: Program) -> list[Object]:
    """By the refs that `--human-decisions` takes."""
    found: list[tuple[str, air.ApprovalNode | air.Tool]] = [
        (graph.approval_ref(node), node) for graph, node in program.nodes() if node.kind == "human_approval"
    ]
    found += (
        (f"approval:{tool.id}", tool) for tool in program.document.definitions.tools if tool.approval_policy
    )
    return [
        {
            "ref": ref,
            "policy": one.approval_policy.model_dump() if one.approval_policy else {},
            "place": _place(one),
        }
        for ref, one in found
    ]


def _accesses(accesses: list[air.MemoryAccess]) -> list[str]:
    return [f"{one.access} {one.memory_ref}" for one in accesses]


def _place(part: air.Node | air.Tool) -> str | None:
    at = part.source_ref
    return f"{at.source_id}:{at.start_line + 1}:{at.start_column + 1}" if at else None
