"""The names of the run commands, and their handlers. A command's module is imported at its first use."""

from __future__ import annotations

import asyncio
import inspect
import pkgutil
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager

from pygls.exceptions import JsonRpcInvalidParams

from touba_core.runner.errors import CannotRunError
from touba_lsp.connection import as_message
from touba_lsp.server import ToubaServer

RUN, RESUME, RETRY, CANCEL = "touba.run", "touba.resume", "touba.retry", "touba.cancel"
SUBMIT, TEST, SAVE_SCENARIO = "touba.submit", "touba.test", "touba.saveScenario"
GENERATE_SCENARIOS, SAVE_ATTEMPT = "touba.generateScenarios", "touba.saveAttempt"
SAVE_TRACE, OPEN_HOST_FILE = "touba.saveTrace", "touba.openHostFile"
ACTION_KIND = "source.run"

# For each command, its handler and the keys that it requires besides `uri`.
_HANDLERS = {
    RUN: ("commands:run",),
    RESUME: ("commands:resume", "runId"),
    RETRY: ("commands:retry", "runId"),
    CANCEL: ("commands:cancel", "runId"),
    "touba.runs": ("commands:list_runs",),
    "touba.runState": ("commands:run_state", "runId"),
    "touba.runHistory": ("history:list_history",),
    "touba.runSteps": ("history:steps", "runId"),
    "touba.runTrace": ("history:trace", "runId"),
    SAVE_TRACE: ("history:save_trace", "runId"),
    OPEN_HOST_FILE: ("remedies:open_host_file",),
    "touba.runForm": ("commands:form",),
    SUBMIT: ("commands:submit",),
    "touba.entries": ("commands:entries",),
    "touba.runSetup": ("commands:setup", "runId"),
    "touba.checkValue": ("commands:check_value", "text", "schema"),
    "touba.runExchanges": ("exchanges:run_exchanges", "runId"),
    "touba.runPlaces": ("trace_navigation:places", "ids"),
    "touba.explainFailure": ("trace_navigation:explain_failure", "event"),
    "touba.labelEvents": ("trace_navigation:label_events", "events"),
    "touba.scenarios": ("scenarios:list_scenarios",),
    TEST: ("scenarios:test",),
    SAVE_SCENARIO: ("scenarios:save", "runId"),
    SAVE_ATTEMPT: ("scenarios:save_attempt", "attemptId"),
    GENERATE_SCENARIOS: ("scenarios:generate",),
}
_NEED_TRUST = (
    *(RUN, RESUME, RETRY, CANCEL, SUBMIT, TEST),
    *(SAVE_SCENARIO, SAVE_ATTEMPT, GENERATE_SCENARIOS, SAVE_TRACE, OPEN_HOST_FILE),
)


def _command(name: str, handler: str, *required: str) -> Callable[..., object]:
    def execute(ls: ToubaServer, *arguments: object) -> object:
        if name in _NEED_TRUST and not ls.settings.is_trusted:
            raise JsonRpcInvalidParams("Nothing runs in a workspace that is not trusted.")
        # Imported here to keep the runtime out of the server's start-up.
        from touba_lsp.run_arguments import parse_arguments

        with _as_invalid_params():
            asked = parse_arguments(name, arguments, *required)
            result = pkgutil.resolve_name(f"{__package__}.{handler}")(ls, asked)
        return asyncio.create_task(_awaited(result)) if inspect.iscoroutine(result) else result

    return execute


async def _awaited(work: Awaitable[object]) -> object:
    with _as_invalid_params():
        return await work


@contextmanager
def _as_invalid_params() -> Iterator[None]:
    try:
        yield
    except CannotRunError as error:
        raise JsonRpcInvalidParams(as_message(str(error))) from None


COMMANDS = {name: _command(name, *handler) for name, handler in _HANDLERS.items()}
