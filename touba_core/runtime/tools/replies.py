"""Reads what a handler answers."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import Field, ValidationError

from touba_core.base.strict_json import RepeatedKeyError
from touba_core.manifest.fields import Closed
from touba_core.runtime.codes import Handler
from touba_core.runtime.endings import RunError
from touba_core.runtime.secrets import Secrets
from touba_core.runtime.values import Object, Value, read_json

_LONGEST_ERROR = 2000


class Receipt(Closed):
    effect_id: str
    request_digest: str
    outcome: Literal["applied", "not_applied", "unknown"]
    receipt_ref: Annotated[str, Field(max_length=512)] | None = None
    receipt_digest: Annotated[str, Field(pattern=r"^sha256:[0-9a-f]{64}$")] | None = None


def parsed(output: bytes, secrets: Secrets) -> Value:
    try:
        return read_json(output.decode())
    except RepeatedKeyError as error:
        message = f"The handler's output is ambiguous: {error.repeats[0].complaint(secrets.redacted)}."
        raise RunError(Handler.ToolHandlerInvalidJson, message) from None
    except ValueError:
        message = "The handler's output is not one JSON value. A stray print is enough to spoil it."
        raise RunError(Handler.ToolHandlerInvalidJson, message) from None


def as_reply(answer: Value) -> Object:
    if (
        not isinstance(answer, dict)
        or not isinstance(answer.get("ok"), bool)
        or (answer["ok"] and "value" not in answer)
    ):
        message = 'A reply is `{"ok": true, "value": …}` or `{"ok": false, "error": …}`.'
        raise RunError(Handler.ToolHandlerInvalidResponse, message)
    return answer


def reported_error(reply: Object, secrets: Secrets) -> RunError:
    error = reply["error"] if isinstance(reply.get("error"), dict) else {}

    def text(key: str, default: str) -> str:
        found = error.get(key)
        return secrets.redacted(found)[:_LONGEST_ERROR] if isinstance(found, str) and found else default

    code = text("code", "ToolHandlerError")
    message = f"The handler reported `{code}`: {text('message', code)}"
    return RunError(Handler.ToolHandlerReportedError, message, handler_error_code=code)


def receipt_in(reply: Object, effect: Object) -> Receipt | None:
    """None unless it is well formed, and for this very write."""
    known = {"ok", "effect_receipt", *(("value", "memory_metadata") if reply["ok"] else ("error",))}
    try:
        receipt = Receipt.model_validate(reply.get("effect_receipt"))
    except ValidationError:
        return None
    is_ours = (receipt.effect_id, receipt.request_digest) == (effect["effect_id"], effect["request_digest"])
    return receipt if is_ours and reply.keys() <= known else None
