"""The handler that calls one tool of an MCP server: `python -P -m touba_core.mcp_bridge RECORD TOOL SERVER`.

Manifests name this module, so its name and arguments are public. Our own runtime does not start it, but makes
the same call from its own process. Any other host starts it for each call, with no PATH and no HOME.
"""

from __future__ import annotations

import asyncio
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from touba_core.air.digest import digest
from touba_core.base.processes import on_termination
from touba_core.manifest.mcp.binding import BRIDGE_MODULE, SAFE_TO_RESEND
from touba_core.manifest.model import Binding
from touba_core.runtime.errors import Handler, RunError
from touba_core.runtime.mcp.executor import McpExecutor
from touba_core.runtime.protocols import NotStarted, ToolCall, UnusableResult
from touba_core.runtime.redaction import Redactor
from touba_core.runtime.secrets import Secrets
from touba_core.runtime.tools.handler_protocol import receipt_for
from touba_core.runtime.tools.process import kill_all_handlers
from touba_core.runtime.tracebacks.reporting import Crash
from touba_core.runtime.values import Object, compact, read_json

_USAGE = (
    "The MCP bridge is a tool's handler. It reads one `touba-tool-handler-v1` request from standard input."
)
_SHOWN_OUTPUT = 2000
_UNSENT_FOLDER = Path(".touba/state/mcp-unsent")


def main() -> int:
    try:
        request = read_json(line := b"" if sys.stdin.isatty() else sys.stdin.buffer.read())
        binding = _binding(request)
        # Taken out, so that a handle with a name such as `USER` reaches no server unasked.
        names = [handle for handle in request["secret_handles"] if handle in os.environ]
        values = {handle: os.environ.pop(handle) for handle in names}
    except (ValueError, LookupError, TypeError):
        reply = compact({"ok": False, "error": {"code": "InvalidHandlerRequest", "message": _USAGE}}).encode()
    else:
        on_termination(_leave)
        reply = asyncio.run(_reply(line, request, binding, values))
    sys.stdout.buffer.write(reply)
    return 0


def _binding(request: Object) -> Binding:
    """As much of the binding as the request and the command line tell."""
    effect = request.get("effect") if isinstance(request, dict) else None
    if (request["protocol"], request["operation"]) != ("touba-tool-handler-v1", "invoke"):
        raise ValueError
    if not (isinstance(request["tool_ref"], str) and isinstance(request["arguments"], dict)):
        raise ValueError
    receipt_for(effect, "unknown")
    arguments = ["-P", "-m", BRIDGE_MODULE, *sys.argv[1:]]
    return Binding.model_validate(
        {
            "handler": {"kind": "process", "command": "python", "args": arguments},
            "grants": [],
            "effect_contract": {"kind": "external_write", "retry_mode": "none"}
            if effect
            else {"kind": "none"},
            **request["limits"],
        }
    )


def _unsent_mark(effect: Object) -> Path:
    """The file that says that the last attempt at a write did not reach the server."""
    return _UNSENT_FOLDER / digest([effect["effect_id"], effect["request_digest"]]).partition(":")[2]


def _refuse_resend(request: Object, effect: Object) -> None:
    """Refuses a later attempt at a write, unless the earlier ones are known not to have been made.

    Under `idempotency_key` a host repeats a write of unknown outcome, trusting a key that no MCP server gets.
    The request does not say which mode its binding has, so the bridge keeps its own note of an unsent write.
    """
    mark = _unsent_mark(effect)
    try:
        mark.unlink()
    except OSError:
        if effect.get("attempt_index", 1) != 1 and request.get(SAFE_TO_RESEND) is not True:
            with suppress(OSError):
                mark.parent.mkdir(parents=True, exist_ok=True)
            message = (
                "The write was not sent again: an earlier attempt may have made it, and an MCP server gets "
                "no idempotency key to recognise it by. If you have made sure that it was not made, create "
                f"the empty file `{mark.absolute()}` and try again."
            )
            raise RunError(Handler.EffectOutcomeUnknown, message) from None


def _note_unsent(effect: Object) -> None:
    # Without the note the next attempt is refused, which is safe.
    with suppress(OSError):
        _UNSENT_FOLDER.mkdir(parents=True, exist_ok=True)
        _unsent_mark(effect).touch()


async def _reply(line: bytes, request: Object, binding: Binding, values: dict[str, str]) -> bytes:
    def show(printed: Crash) -> None:
        # Standard error counts against `max_payload_bytes` too.
        start = len(printed.text) - min(_SHOWN_OUTPUT, binding.max_payload_bytes // 8)
        print(Redactor(values.values()).redacted(printed.text, max(start, 0)), end="", file=sys.stderr)

    executor, effect = McpExecutor(None, None, Secrets.of(values)), request.get("effect")
    # The host keeps the journal, so there is nothing to record as a write starts.
    on_start = (lambda _: None) if effect else None
    try:
        if effect:
            _refuse_resend(request, effect)
        reply = await executor.execute(ToolCall(binding, line, values, on_start, show))
        return reply if isinstance(reply, bytes) else compact(reply).encode()
    except RunError as error:
        outcome = {NotStarted: "not_applied", UnusableResult: "applied"}.get(type(error), "unknown")
        if effect and outcome == "not_applied":
            _note_unsent(effect)
        reported = {"code": error.code, "message": error.message}
        return compact({"ok": False, "error": reported, **receipt_for(effect, outcome)}).encode(
            errors="replace"
        )
    finally:
        await executor.close()


def _leave(*_: object) -> NoReturn:
    """Ends the server with the bridge, since a host that ends a handler takes its call to be over."""
    kill_all_handlers()
    os._exit(1)


if __name__ == "__main__":
    sys.exit(main())
