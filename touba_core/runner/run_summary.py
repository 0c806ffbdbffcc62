"""Builds the `touba-run-summary-v1` of a run: how it stands, and what it has used."""

from __future__ import annotations

from pathlib import Path

from touba_core.base.refs import ref_kind
from touba_core.manifest.json_values import string_at, value_at
from touba_core.runner.events import was_refused
from touba_core.runner.types import Authority, Object, Outcome
from touba_core.runtime.trace import now

_ENDED = {"success": "succeeded", "failure": "failed"}


def run_summary(outcome: Outcome, trace_file: Path | None) -> Object:
    trace = outcome.result["trace"]
    events, entry = trace["events"], trace["run"]["entry_ref"]
    is_triggered = entry is not None and ref_kind(entry) == "trigger"
    targets = (one["payload"].get("target_ref") for one in events if one["kind"].startswith("trigger_"))
    nodes = {node for event in events if (node := string_at(event, "air_ref", "node_id"))}
    ended_at = events[-1].get("observed_at") or now()
    failure, status = outcome.failure, _status(outcome)
    refusals = [failure] if failure and status == "refused" else []
    return {
        "schema_version": "touba-run-summary-v1",
        "run_id": outcome.run_id,
        "entrypoint_ref": next(filter(None, targets), None) if is_triggered else entry,
        "trigger_ref": entry if is_triggered else None,
        "status": status,
        "started_at": outcome.started_at or ended_at,
        "completed_at": None if outcome.waits else ended_at,
        "trace_ref": f"file:{trace_file}" if trace_file else f"trace:{outcome.run_id}",
        "approvals_pending": [
            {"approval_ref": wait.ref, "request_id": wait.context["request_id"]}
            for wait in outcome.waits
            if wait.kind == "approval"
        ],
        "refusals": [
            {"code": one.code, "message": one.message, "source_ref": value_at(one.air_ref, "source_ref")}
            for one in refusals
        ],
        "budgets": {
            "steps_used": max(outcome.counts.get("max_steps", 0), len(nodes)),
            "tool_calls_used": outcome.counts.get("max_tool_calls", 0),
            "provider_calls_used": outcome.counts.get("max_provider_calls", 0),
        },
    }


def _status(outcome: Outcome) -> str:
    if any(wait.kind == "approval" for wait in outcome.waits):
        return "approval_pending"
    if outcome.waits:
        return "paused"
    if outcome.status == "failure" and (was_refused(outcome) or outcome.reason in set(Authority)):
        return "refused"
    return _ENDED.get(outcome.status, outcome.status)
