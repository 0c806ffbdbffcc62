"""Runs an application's own Python functions as tools and as the decision provider, in the run's process."""

from __future__ import annotations

import asyncio
import contextvars
import inspect
import json
import os
import threading
import traceback
import uuid
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from touba_core.air.model import Tool
from touba_core.runtime.errors import Admission, AdmissionError, Business, Handler, Provider, RunError
from touba_core.runtime.protocols import NotStarted, StillRunning, ToolCall, UnusableResult
from touba_core.runtime.tools.handler_protocol import receipt_for
from touba_core.runtime.tracebacks.reporting import Crash, Tracebacks
from touba_core.runtime.values import Object, compact, to_value

# How long a read's coroutine that was cancelled at its timeout has to clean up.
_GRACE_SECONDS = 0.2

# The calls of external writes that are under way. An event loop keeps only weak references to its tasks.
_running_writes: set[asyncio.Task[_Result]] = set()
# What releases the lock of each write that the end of its loop cancelled. Work that the coroutine had handed
# to a thread goes on until the loop has closed.
_cancelled_writes: dict[Callable[[], None], asyncio.AbstractEventLoop] = {}


@dataclass(frozen=True)
class ToolContext:
    """What a tool function may know about its call, apart from the arguments.

    A function gets it through a parameter that is annotated with this class, or that is named `context`.
    """

    run_id: str
    tool_ref: str
    # The same for every attempt at one external write, so it serves as an idempotency key. None for a read.
    effect_id: str | None
    # Counts the attempts at an external write, from 1.
    attempt: int
    # The values of the secrets that this tool requires, by handle.
    secrets: Mapping[str, str] = field(repr=False)
    # The `configuration.values` of the tool's binding, and the resource bindings of its memories.
    configuration: Mapping[str, Any]
    resource_bindings: list[Object]


class ToolError(Exception):
    """A failure that a tool function reports on purpose. Any other exception's text is never stored.

    Pass `not_applied=True` only when it is certain that the external write was not made.
    """

    def __init__(self, message: str, *, code: str = "ToolHandlerError", not_applied: bool = False) -> None:
        super().__init__(message)
        self.message = message
        self.code = code
        self.not_applied = not_applied


class FunctionExecutor:
    """The executor that calls a Python function in place of a tool's handler process.

    A thread cannot be killed, so a call may outlive its timeout and its run. Each external write therefore
    holds a file lock in `lock_folder` until the function ends, where a retry in any process can see it.
    """

    keeps_connections = False

    def __init__(self, tool: Tool, function: Callable[..., Any], lock_folder: Path) -> None:
        self._function = function
        self._lock_folder = lock_folder
        self._context_parameter = _context_parameter(tool, function)

    async def execute(self, call: ToolCall) -> bytes:
        # The function gets a copy, since the run's values must never change in place.
        request, timeout_ms = json.loads(call.request), call.binding.timeout_ms
        arguments, effect = request["arguments"], request.get("effect")
        if self._context_parameter:
            arguments[self._context_parameter] = ToolContext(
                request["execution_context"]["run_id"],
                request["tool_ref"],
                effect and effect["effect_id"],
                effect["attempt_index"] if effect else 1,
                call.secrets,
                request.get("configuration", {}),
                request["resource_bindings"],
            )
        unlock = self._lock(call.on_start) if call.on_start else None
        task = asyncio.ensure_future(_call(partial(self._function, **arguments), unlock))
        if unlock:
            _running_writes.add(task)
            task.add_done_callback(_running_writes.discard)
        try:
            is_done = (await asyncio.wait([task], timeout=timeout_ms / 1000))[0]
        finally:
            # Cancelling a write would not stop a thread that it awaits, and a retry could then repeat it.
            if not unlock:
                task.cancel()
        if not is_done:
            await asyncio.wait([task], timeout=_GRACE_SECONDS)
            message = f"The tool's function did not finish within its `timeout_ms` of {timeout_ms}."
            raise StillRunning(Handler.ToolHandlerTimeout, message, provider_timeout_ms=timeout_ms)
        value, error = (None, asyncio.CancelledError()) if task.cancelled() else task.result()
        if inspect.isgenerator(value) or inspect.isasyncgen(value):
            error = ToolError("The function is a generator, so its body did not run. Use `return`.")
        if error is None:
            return _success(value, effect, call.binding.max_payload_bytes)
        if not isinstance(error, ToolError):
            call.on_output(Crash.of(error, __file__))
            error = ToolError(f"The function {_raised(error)}.", code="UnhandledHandlerError")
        receipt = receipt_for(effect, "not_applied" if error.not_applied is True else "unknown")
        reported = {"code": str(error.code), "message": str(error.message)}
        return compact({"ok": False, "error": reported, **receipt}).encode(errors="replace")

    def _lock(self, on_start: Callable[[Object], None]) -> Callable[[], None]:
        """Takes and records the lock of one external write, and returns what releases it."""
        # It is slow to import, and only an external write needs it.
        from filelock import FileLock

        path = self._lock_folder / f"{uuid.uuid4()}.call"
        lock = FileLock(path, timeout=0, thread_local=False)

        def unlock() -> None:
            lock.release()
            with suppress(OSError):
                path.unlink()

        try:
            lock.acquire()
            on_start({"pid": os.getpid(), "lock": path.name})
        except OSError as error:
            message = f"The lock file of an external write cannot be made: {error.strerror}."
            raise NotStarted(Business.EffectJournalWriteFailed, message) from error
        except BaseException:
            unlock()
            raise
        return unlock


def release_writes_of_closed_loops() -> None:
    for unlock, loop in _cancelled_writes.copy().items():
        if loop.is_closed() and _cancelled_writes.pop(unlock, None) is not None:
            unlock()


def has_recorded(call: Object) -> bool:
    """Whether it was this executor that gave `call` to `on_start`."""
    return "lock" in call


def still_running(call: Object, journal: Path) -> str | None:
    """Says so if a write's function still holds its lock beside the journal, in this process or another."""
    from filelock import FileLock

    release_writes_of_closed_loops()
    if not (lock_file := journal.with_name(call["lock"])).exists():
        return None
    try:
        # Windows cannot delete an open file. There, releasing the lock deletes it.
        with FileLock(lock_file, timeout=0, thread_local=False), suppress(PermissionError):
            lock_file.unlink(missing_ok=True)
    except OSError:
        # The lock is held, or cannot be tested.
        return (
            f"The function of an earlier write is still running, in process {call['pid']}, so the outcome of "
            "that write is not known yet. Retry once the function has returned, or that process has ended."
        )
    return None


def _context_parameter(tool: Tool, function: Callable[..., Any]) -> str | None:
    """The name of the parameter that takes a `ToolContext`. Refuses a function that the tool cannot call.

    Found only at the call, the mismatch would leave a write's outcome unknown.
    """
    names = [parameter.name for parameter in tool.signature.inputs]
    try:
        signature = inspect.signature(function)
        context = next(
            (
                name
                for name, parameter in signature.parameters.items()
                if name not in names and (name == "context" or "ToolContext" in str(parameter.annotation))
            ),
            None,
        )
        signature.bind(**dict.fromkeys([*names, context] if context else names))
    except ValueError:
        # Some built-in callables have no signature to check.
        return None
    except TypeError as error:
        reason = error if callable(function) else "it is not callable"
        message = f"The function for `{tool.name}` must take `({', '.join(names)})` by keyword: {reason}."
        raise AdmissionError(Admission.ArgumentsInvalid, "arguments", message) from None
    return context


def _success(value: object, effect: Object | None, max_bytes: int) -> bytes:
    try:
        reply = compact({"ok": True, "value": to_value(value), **receipt_for(effect, "applied")}).encode()
    except ValueError as error:
        message = f"The result of the tool's function cannot be used: {error}."
        raise UnusableResult(Handler.ToolHandlerInvalidJson, message) from None
    if len(reply) > max_bytes:
        message = f"The tool's function returned more than its `max_payload_bytes` of {max_bytes}."
        raise UnusableResult(Handler.ToolHandlerOutputTooLarge, message)
    return reply


class FunctionProvider:
    """The decision provider that calls a Python function. It fails with the codes of a Python module.

    What a module would export as `provider_metadata` and `initial_modes` are attributes of the function.
    """

    is_python_module = True

    def __init__(self, decide: Callable[[Object], Any], tracebacks: Tracebacks | None = None) -> None:
        if not callable(decide):
            raise AdmissionError(
                Admission.DecisionProviderInvalid, "provider", "The provider is not callable."
            )
        self._decide = decide
        self._tracebacks = tracebacks or Tracebacks()
        self.metadata: Mapping[str, str] | None = getattr(decide, "provider_metadata", None)
        self.initial_modes: Mapping[str, str] = getattr(decide, "initial_modes", {})

    async def decide(self, request: Object, schema: Object) -> object:
        value, error = await _call(partial(self._decide, json.loads(compact(request))))
        if error is not None:
            number = self._tracebacks.of_plugin(Crash.of(error, __file__), "provider")
            failure = RunError(Provider.PythonHostCallbackFailed, f"The provider {_raised(error)}.")
            raise failure.with_traceback_number(number)
        try:
            return to_value(value)
        except ValueError as invalid:
            message = f"The provider's decision cannot be used: {invalid}."
            raise RunError(Provider.PythonHostPayloadInvalid, message) from None


# What a function returned, or else what it raised.
_Result = tuple[Any, BaseException | None]


async def _call(function: Callable[[], Any], on_end: Callable[[], None] | None = None) -> _Result:
    """Awaits a coroutine function, and runs any other in a thread.

    `on_end` is called once the function has really ended, which for a thread may be after a cancellation.
    """
    loop, woken = asyncio.get_running_loop(), asyncio.Event()
    called: Future[_Result] = Future()

    def run() -> None:
        try:
            called.set_result((function(), None))
        except BaseException as error:
            called.set_result((None, error))
        # The loop may have closed since.
        with suppress(RuntimeError):
            loop.call_soon_threadsafe(woken.set)

    try:
        if inspect.iscoroutinefunction(function):
            run()
        else:
            # A pool would queue calls behind those that hang, and the interpreter would wait for it at exit.
            threading.Thread(target=contextvars.copy_context().run, args=[run], daemon=True).start()
            await woken.wait()
        value, error = called.result()
        return (await value if inspect.isawaitable(value) else value), error
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        task = asyncio.current_task()
        if task and task.cancelling() and isinstance(error, asyncio.CancelledError):
            if on_end and called.done():
                _cancelled_writes[on_end], on_end = loop, None
            raise
        if not called.done():
            # No thread could be started.
            called.set_result((None, error))
        return None, error
    finally:
        if on_end:
            called.add_done_callback(lambda _: on_end())


def _raised(error: BaseException) -> str:
    """Names an exception and the place in the function where it arose. Its text may hold a secret."""
    places = [
        place for place in traceback.walk_tb(error.__traceback__) if place[0].f_globals is not globals()
    ]
    where = f" at {Path(places[0][0].f_code.co_filename).name}:{places[0][1]}" if places else ""
    return f"raised `{type(error).__name__}`{where}"
