"""Reads a decision. Whatever a provider or a host sends is untrusted."""

from __future__ import annotations

from typing import Any, NamedTuple

from touba_core.runtime.agents.state import Mode
from touba_core.runtime.codes import Provider
from touba_core.runtime.endings import RunError
from touba_core.runtime.program import Program
from touba_core.runtime.values import Object, Value, without_none

SELECT = "select_capability"
OTHER_ACTIONS = ("answer_directly", "request_capabilities", "request_human_review", "cannot_complete")
_ONLY_IN: dict[str, Mode] = {"request_human_review": "capabilities", "cannot_complete": "finalization"}


class Decision(NamedTuple):
    action: str
    source: str
    reason: str | None = None
    target_ref: str | None = None
    arguments: Value = None
    # The answer, or what a reviewer is shown.
    content: Value = None

    def facts(self, program: Program) -> Object:
        """For the trace, which holds neither a reason nor a ref that a model made up."""
        is_known = self.target_ref in program.callables
        return without_none(
            action=None if self.action == SELECT else self.action,
            selected_ref=self.target_ref if is_known else None,
            selected_ref_unresolved=(self.action == SELECT and not is_known) or None,
            decision_source=self.source,
            arguments_present=self.arguments is not None or None,
            reason_present=self.has_reason,
        )

    @property
    def has_reason(self) -> bool | None:
        return bool(self.reason) or None


def _violation(complaint: str) -> RunError:
    return RunError(Provider.AgentDecisionProviderSchemaViolation, f"The decision is not valid: {complaint}.")


def _first(answer: Object, *keys: str) -> Any:
    return next((answer[key] for key in keys if answer.get(key) is not None), None)


def provider_decision(answer: Value, mode: Mode) -> Decision:
    if not isinstance(answer, dict):
        raise _violation("it is not an object")
    if any(not isinstance(answer.get(key, ""), str) for key in ("reason", "source")):
        raise _violation("`reason` and `source` must be strings")
    action = answer["action"] if answer.get("action") in OTHER_ACTIONS else SELECT
    if _ONLY_IN.get(action, mode) != mode:
        raise _violation(f"`{action}` is allowed only in the mode `{_ONLY_IN[action]}`")
    decision = Decision(action, "decision_provider", answer.get("reason"))
    if action == "answer_directly":
        if answer.keys().isdisjoint({"result", "direct_answer"}):
            raise _violation("`answer_directly` needs a `result`")
        return decision._replace(content=_first(answer, "result", "direct_answer"))
    if action == "request_human_review":
        if not isinstance(prompt := _first(answer, "review_prompt", "prompt", "context"), str | dict | None):
            raise _violation("`review_prompt` must be a string or an object")
        return decision._replace(content=prompt)
    if action == "cannot_complete" and not (decision.reason or "").strip():
        raise _violation("`cannot_complete` needs a `reason`")
    if action != SELECT:
        return decision
    if (
        not isinstance(target := _first(answer, "target_ref", "capability_ref", "use_ref"), str)
        or not target.strip()
    ):
        raise _violation("it has neither a known `action` nor a `target_ref`")
    return decision._replace(target_ref=target, arguments=answer.get("arguments"))


def host_decision(given: Value) -> Decision | None:
    """None if it is neither a ref nor `{target_ref, arguments?, reason?, source?}`."""
    answer = {"target_ref": given} if isinstance(given, str) else given
    if not isinstance(answer, dict) or "target_ref" not in answer:
        return None
    if any(not isinstance(answer.get(key, ""), str) for key in ("target_ref", "reason", "source")):
        return None
    source = answer.get("source") or "host_decision"
    return Decision(SELECT, source, answer.get("reason"), answer["target_ref"], answer.get("arguments"))
