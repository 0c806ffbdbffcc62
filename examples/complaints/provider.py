"""Decides for `Adviser` by fixed rules, where a model would use its judgment."""

from __future__ import annotations

from typing import Any

provider_metadata = {"provider_kind": "rules", "provider_name": "complaints-example"}
initial_modes = {"agent:shop.complaints/Adviser": "capabilities"}


def decide(request: dict[str, Any]) -> dict[str, Any]:
    inputs, observations = request["inputs"], request["observations"]
    if not observations:
        return {
            "action": "select_capability",
            "target_ref": "tool:shop.complaints/QuoteRefund",
            "arguments": {"order_id": inputs["order_id"]},
        }
    return {"action": "answer_directly", "result": refund_for(inputs["complaint"], observations[0]["value"])}


def refund_for(complaint: str, quote: dict[str, Any]) -> dict[str, Any]:
    if quote["cents"] == 0:
        return quote
    if "broken" in complaint.lower():
        return {"cents": quote["cents"], "reason": "The goods were broken."}
    if " late" in complaint.lower():
        return {"cents": quote["cents"] // 5, "reason": "The delivery was late."}
    return {"cents": 0, "reason": "The goods were neither broken nor late."}
