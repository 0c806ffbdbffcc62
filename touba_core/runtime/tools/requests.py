"""What a handler is sent, and where it starts."""

from __future__ import annotations

from pathlib import Path

from touba_core.manifest.model import Binding
from touba_core.runtime.codes import Handler
from touba_core.runtime.endings import RunError
from touba_core.runtime.frame import Frame
from touba_core.runtime.options import Options
from touba_core.runtime.tools.rights import Rights, as_objects
from touba_core.runtime.values import Object, compact, without_none


def request_line(
    frame: Frame,
    rights: Rights,
    binding: Binding,
    call_id: str,
    resources: list[Object],
    effect: Object | None,
) -> bytes:
    """It raises if no process could be started for it."""
    if "PYTHONDONTWRITEBYTECODE" in rights.handles:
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
        memory_accesses=as_objects(rights.accesses),
        resource_bindings=resources,
        secret_handles=rights.handles,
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


def handler_folder(options: Options, binding: Binding) -> Path | None:
    cwd = binding.handler.cwd
    return options.manifest.parent / cwd if options.manifest and cwd is not None else options.folder
