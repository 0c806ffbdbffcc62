"""The approval that a tool's call needs, from the program and the manifest together."""

from __future__ import annotations

from touba_core.air import model as air
from touba_core.manifest.model import Binding
from touba_core.runtime.codes import Authority
from touba_core.runtime.endings import RunError
from touba_core.runtime.people.approvals import stricter
from touba_core.runtime.values import Object


def merged_policy(tool: air.Tool, binding: Binding | None) -> Object | None:
    """None if neither asks for approval. Of two rules, the stricter holds."""
    stated = (tool.approval_policy, binding and binding.approval_policy)
    policies = [policy.model_dump(exclude_none=True) for policy in stated if policy is not None]
    if len(policies) < 2:
        return policies[0] if policies else None
    first, second = policies
    merged, reverse = stricter(first, second), stricter(second, first)
    if key := next((key for key in merged if merged[key] != reverse[key]), None):
        message = f"The program and the manifest give `{tool.name}` two different values for `{key}`."
        raise RunError(Authority.ToolApprovalPolicyConflict, message)
    return merged
