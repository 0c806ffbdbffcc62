"""The `touba-tool-handler-v1` protocol: the request that an executor gets, and the reply that it gives."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import Field, ValidationError

from touba_core.base.strict_json import RepeatedKeyError
from touba_core.manifest.model import Binding, Closed
from touba_core.runtime.errors import Handler, RunError
from touba_core.runtime.frame import Frame
from touba_core.runtime.outcome import Write
from touba_core.runtime.secrets import Secrets
from touba_core.runtime.tools.authorization import Authorization, as_objects
from touba_core.runtime.values import Object, Value, compact, read_json, without_none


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
        memory_accesses=as_objects(authorization.accesses),
        resource_bindings=resources,
        secret_handles=authorization.handles,
        limits={"timeout_ms": binding.timeout_ms, "max_payload_bytes": binding.max_payload_bytes},
        configuration=binding.configuration and binding.configuration.values,
        effect=effect,
    )
    line = f"{compact(request)}\n".encode(errors="backslashreplace")
    if len(line) > binding.max_payload_bytes:
        message = (
            f"The request has {len(line)} bytes, and `max_payload_bytes` is {binding.max_payload_bytes}."
        )
        raise RunError(Handler.ToolHandlerPayloadTooLarge, message)
    return line


_MAX_ERROR_LENGTH = 2000


class Receipt(Closed):
    """A handler's statement of what became of an external write."""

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
        message = "The handler's output is not one JSON value. Check that it prints nothing else."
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
        return secrets.redacted(found)[:_MAX_ERROR_LENGTH] if isinstance(found, str) and found else default

    code = text("code", "ToolHandlerError")
    message = f"The handler reported `{code}`: {text('message', code)}"
    return RunError(Handler.ToolHandlerReportedError, message, handler_error_code=code)


def receipt_in(reply: Object, write: Write) -> Receipt | None:
    """The reply's receipt, or None unless it is well formed and is for this very write."""
    known = {"ok", "effect_receipt", *(("value", "memory_metadata") if reply["ok"] else ("error",))}
    try:
        receipt = Receipt.model_validate(reply.get("effect_receipt"))
    except ValidationError:
        return None
    is_ours = (receipt.effect_id, receipt.request_digest) == (write.effect_id, write.request_digest)
    return receipt if is_ours and reply.keys() <= known else None
