"""Approval policies, on a tool or on a node."""

from __future__ import annotations

import re

from touba_core.air.loader.errors import AirError, Contract
from touba_core.air.model import ApprovalPolicy, Node
from touba_core.base.diagnostic import listing

POLICY_CODES = {"approval_policy": Contract.InvalidHumanApprovalPolicy}

LONGEST_TIMEOUT_MS = 30 * 24 * 60 * 60 * 1000
_LONGEST_NAME_BYTES = 128
_DISTINCT_FROM = ("initiator", "previous", "initiator_and_previous")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def check_policy(policy: ApprovalPolicy, path: str) -> None:
    for key, value in policy:
        # A `null` is not read as "absent", since that would silently lift a restriction.
        if key in policy.model_fields_set and (rule := _broken_rule(key, value)):
            raise AirError(Contract.InvalidHumanApprovalPolicy, f"{path}.{key}", f"`{key}` must {rule}.")
    if policy.timeout_ms is not None and policy.timeout_ms_ref is not None:
        message = "A policy has `timeout_ms` or `timeout_ms_ref`, not both."
        raise AirError(Contract.InvalidHumanApprovalPolicy, path, message)


def _broken_rule(key: str, value: str | int | None) -> str | None:
    if isinstance(value, int):
        return None if 1 <= value <= LONGEST_TIMEOUT_MS else f"be from 1 to {LONGEST_TIMEOUT_MS}"
    if not value:
        return "have a value"
    if key == "distinct_from":
        return None if value in _DISTINCT_FROM else f"be {listing(_DISTINCT_FROM, 'or')}"
    if key == "timeout_ms_ref":
        return None
    if _CONTROL.search(value) or value != value.strip():
        return "hold no control character, and neither start nor end with a blank"
    return f"be {_LONGEST_NAME_BYTES} bytes at most" if len(value.encode()) > _LONGEST_NAME_BYTES else None


def check_node_policy(node: Node, path: str) -> None:
    if "approval_policy" not in node.model_fields_set:
        return
    at = f"{path}.approval_policy"
    if node.kind != "human_approval":
        message = f"Only an approval has a policy, and this is a `{node.kind}` node."
        raise AirError(Contract.InvalidHumanApprovalPolicy, at, message)
    if node.approval_policy is None or not node.approval_policy.model_fields_set:
        raise AirError(
            Contract.InvalidHumanApprovalPolicy, at, "On a node, an empty policy must be left out."
        )
    check_policy(node.approval_policy, at)
