"""The `touba-tool-handler-v1` protocol: the request that an executor gets, and the reply that it gives."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from touba_core.base.diagnostic import shortened, with_article
from touba_core.base.strict_json import RepeatedKeyError
from touba_core.runtime.errors import Handler, RunError
from touba_core.runtime.frame import Frame
from touba_core.runtime.outcome import Write, WriteState
from touba_core.runtime.secrets import Secrets
from touba_core.runtime.validation import allowed_keys, first_violation
from touba_core.runtime.value_types import TEXT, closed
from touba_core.runtime.values import Object, Value, compact, read_json, without_none

if TYPE_CHECKING:
    from touba_core.manifest.model import Binding
    from touba_core.runtime.tools.authorization import Authorization


def request_line(
    frame: Frame,
    authorization: Authorization,
    binding: Binding,
    call_id: str,
    resources: list[Object],
    effect: Object | None,
) -> bytes:
    """Builds the request for a call, and refuses a binding that this runtime cannot honour."""
    if "PYTHONDONTWRITEBYTECODE" in authorization.handles:
        message = "A secret cannot be named `PYTHONDONTWRITEBYTECODE`."
        raise RunError(Handler.ToolHandlerEnvironmentInvalid, message)
    if binding.sandbox and binding.sandbox.required:
        message = "The binding has `sandbox.required`, and touba-lsp cannot confine a process."
        raise RunError(Handler.HandlerSandboxUnsupportedPlatform, message)
    if binding.effect_contract.compensation:
        message = "The binding has a `compensation`, and touba-lsp cannot undo a write."
        raise RunError(Handler.EffectCompensationUnsupported, message)
    request = without_none(
        protocol="touba-tool-handler-v1",
        operation="invoke",
        tool_ref=frame.ref,
        execution_context={
            "run_id": frame.run.id,
            "caller_ref": frame.caller_ref,
            "agent_ref": frame.agent_ref,
            "agent_invocation_id": frame.agent and frame.agent_invocation_id,
        },
        call_id=call_id,
        arguments=frame.values,
        grants=binding.grants,
        memory_accesses=authorization.access_objects,
        resource_bindings=resources,
        secret_handles=authorization.handles,
        limits={"timeout_ms": binding.timeout_ms, "max_payload_bytes": binding.max_payload_bytes},
        configuration=binding.configuration and binding.configuration.values,
        effect=effect,
    )
    if effect and effect["attempt_index"] > 1 and binding.effect_contract.retry_mode != "idempotency_key":
        from touba_core.manifest.mcp.binding import SAFE_TO_RESEND, names_bridge

        # Other handlers may refuse a key that the protocol lacks.
        request |= {SAFE_TO_RESEND: True} if names_bridge(binding.handler.args) else {}
    line = f"{compact(request)}\n".encode(errors="backslashreplace")
    if len(line) > binding.max_payload_bytes:
        message = (
            f"The request has {len(line)} bytes, and `max_payload_bytes` is {binding.max_payload_bytes}."
        )
        raise RunError(Handler.ToolHandlerPayloadTooLarge, message)
    return line


_MAX_ERROR_LENGTH = 2000

_ENVELOPE: Object = {"type": "object", "required": ["ok"], "properties": {"ok": {"type": "boolean"}}}
_RECEIPT_OPTIONS: Object = {"receipt_ref": {**TEXT, "maxLength": 512}, "receipt_digest": TEXT}
_RECEIPT: Object = closed(
    {
        "effect_id": TEXT,
        "request_digest": TEXT,
        "outcome": {"type": "string", "enum": ["applied", "not_applied", "unknown"]},
    },
    _RECEIPT_OPTIONS,
)


class Receipt(NamedTuple):
    """A handler's statement of what became of an external write."""

    outcome: WriteState
    # As the journal keeps it. None if it cannot be trusted, and then `fault` says why.
    written: Object | None
    fault: str | None = None


def parsed(output: bytes, secrets: Secrets) -> Value:
    if not output.strip():
        message = "The handler ended with status 0 and wrote no reply. Check that it does not exit early."
        raise RunError(Handler.ToolHandlerInvalidJson, message)
    try:
        return read_json(output.decode())
    except RepeatedKeyError as error:
        message = f"The handler's output is ambiguous: {error.repeats[0].complaint(secrets.redacted)}."
        raise RunError(Handler.ToolHandlerInvalidJson, message) from None
    except ValueError:
        message = "The handler's output is not one JSON value. Check that it prints nothing else."
        raise RunError(Handler.ToolHandlerInvalidJson, message) from None


def _misshapen(value: Value, schema: Object, redacted: Callable[[str], str] = str) -> str | None:
    """Says which field breaks the schema and how. It gives the kind of a value, and never the value."""
    if (found := first_violation(value, schema, ("reply",))) is None:
        return None
    complaint = found.complaint
    if found.keyword == "additionalProperties":
        # A key is data too, so it is redacted before it is cut short.
        complaint = f"{allowed_keys(found.schema)}, and has `{shortened(redacted(min(found.unknown)))}`"
    elif found.keyword == "type" and found.kind != found.schema["type"]:
        complaint += f", and is {'null' if found.kind == 'null' else with_article(found.kind)}"
    return f"`{found.place}` {complaint}."


def as_reply(answer: Value) -> Object:
    is_success = isinstance(answer, dict) and answer.get("ok") is True
    schema = _ENVELOPE | {"required": ["value"], "properties": {"value": {}}} if is_success else _ENVELOPE
    if fault := _misshapen(answer, schema):
        forms = '`{"ok": true, "value": …}` or `{"ok": false, "error": …}`'
        raise RunError(Handler.ToolHandlerInvalidResponse, f"{fault} A handler's reply is {forms}.")
    assert isinstance(answer, dict)
    return answer


def reported_error(reply: Object, secrets: Secrets, receipt_fault: str | None = None) -> RunError:
    error = reply["error"] if isinstance(reply.get("error"), dict) else {}

    def text(key: str, default: str) -> str:
        found = error.get(key)
        return secrets.redacted(found)[:_MAX_ERROR_LENGTH] if isinstance(found, str) and found else default

    code = text("code", "ToolHandlerError")
    message = f"The handler reported `{code}`: {text('message', code)}"
    if receipt_fault:
        message += f" ({receipt_fault})"
    return RunError(Handler.ToolHandlerReportedError, message, handler_error_code=code)


def receipt_for(effect: Object | None, outcome: str) -> Object:
    """The part of a reply that states what became of the request's `effect`. It is empty for a read."""
    named = effect and {key: effect[key] for key in ("effect_id", "request_digest")}
    return without_none(effect_receipt=named and named | {"outcome": outcome})


def receipt_in(reply: Object, write: Write, secrets: Secrets) -> Receipt:
    """Reads a reply's receipt. Unless it is well formed and for this very write, the outcome is unknown."""
    if isinstance(written := reply.get("effect_receipt"), dict):
        absent = [key for key in _RECEIPT_OPTIONS if written.get(key, "") is None]
        reply = reply | {"effect_receipt": {key: written[key] for key in written if key not in absent}}
    if fault := _receipt_fault(reply, write, secrets):
        return Receipt("unknown", None, f"The receipt of the external write is not valid: {fault}")
    written = reply["effect_receipt"]
    return Receipt(
        written["outcome"], {key: written[key] for key in _RECEIPT["properties"] if key in written}
    )


def _receipt_fault(reply: Object, write: Write, secrets: Secrets) -> str | None:
    others: Object = {key: {} for key in (("value", "memory_metadata") if reply["ok"] else ("error",))}
    schema = closed({"ok": {}, "effect_receipt": _RECEIPT}, others)
    if fault := _misshapen(reply, schema, secrets.redacted):
        return fault
    receipt = reply["effect_receipt"]
    for key, sent in (("effect_id", write.effect_id), ("request_digest", write.request_digest)):
        if receipt[key] != sent:
            return f"`reply.effect_receipt.{key}` must be a copy of the request's `effect.{key}`."
    if "receipt_digest" in receipt and not re.fullmatch("sha256:[0-9a-f]{64}", receipt["receipt_digest"]):
        return "`reply.effect_receipt.receipt_digest` must be `sha256:` and 64 lowercase hexadecimal digits."
    return None
