"""The JSON of `touba authority`."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from touba_core.authority.analysis import Analysis
from touba_core.authority.changes import Change
from touba_core.runtime.options import Options


def assumptions(options: Options) -> dict[str, int]:
    return {
        "max_loop_iterations": options.max_loop_iterations,
        "max_agent_steps": options.max_agent_steps,
        "provider_retries": options.most_provider_retries,
    }


def entry_json(analysis: Analysis, ref: str) -> dict[str, Any]:
    held, reach = analysis.holdings(ref), analysis.reach
    tools = [
        {"ref": tool, "path": reach.path(ref, tool), "guarded": reach.is_guarded(ref, tool)}
        for tool in held.tools
    ]
    if ref in analysis.tools:
        tools = [{"ref": ref, "path": [ref], "guarded": bool(analysis.coverage.of_tool[ref].approvals)}]
    return {
        "ref": ref,
        "tools": tools,
        "agents": held.agents,
        "capabilities": held.capabilities,
        "secrets": held.secrets,
        "memories": sorted({memory for memory, _ in held.accesses}),
        "worst_case": {name: bound.most for name, bound in analysis.worst_case(ref).items()},
    }


def changes_json(ref: str, changes: Collection[Change]) -> dict[str, object]:
    return {
        "against": ref,
        "widened": any(one.is_gain for one in changes),
        "changes": [
            {"gain": one.is_gain, "kind": one.kind, "ref": one.subject, "text": one.text} for one in changes
        ],
    }
