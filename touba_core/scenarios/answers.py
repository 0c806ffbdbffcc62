"""Turns a scenario's reply into the answer that a rehearsal takes."""

from __future__ import annotations

from touba_core.runtime.codes import BY_NAME, Business
from touba_core.runtime.endings import Halted, RunError
from touba_core.runtime.secrets import Secrets
from touba_core.runtime.tools.replies import reported_error
from touba_core.runtime.values import Object, Value, without_none
from touba_core.scenarios.requests import Request

LISTING: Object = {"action": "request_capabilities"}

_SIGNED = ("decision", "comment", "subject_ref", "roles", "excluded_signers")


class FailureAfterWrite(RunError):
    """The tool's write may have been made."""


def answer_of(request: Request, reply: Object) -> Value:
    """It raises the ending of a reply that gives none."""
    if "halted" in reply:
        raise Halted
    if "failure" in reply or "error" in reply:
        raise _failure(request, reply)
    match request.section:
        case "tools":
            return {"ok": True, "value": reply["value"]}
        case "approvals":
            return {key: reply[key] for key in _SIGNED if key in reply}
        case "questions":
            return reply["answer"]
    return decision_of(reply)


def decision_of(reply: Object) -> Object:
    if "call" in reply:
        return without_none(target_ref=reply["call"], arguments=reply.get("arguments"))
    if "answer" in reply:
        return {"action": "answer_directly", "result": reply["answer"]}
    if "review" in reply:
        return {"action": "request_human_review", "review_prompt": reply["review"]}
    return {"action": "cannot_complete", "reason": reply["give_up"]} if "give_up" in reply else LISTING


def _failure(request: Request, reply: Object) -> RunError:
    error = (
        reported_error(reply, Secrets())
        if "error" in reply
        else RunError(BY_NAME[reply["failure"]], "A reply of the scenario asks for this failure.")
    )
    # Only a handler that replies can say that it made no write.
    is_unsure = request.is_write and "failure" in reply and error.code != Business.EffectNotApplied
    if reply.get("may_have_written", is_unsure):
        return FailureAfterWrite(error.code, error.message, **error.details)
    return error
