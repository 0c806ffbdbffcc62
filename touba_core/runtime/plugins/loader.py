"""Runs a user's Python or JavaScript module in a child process, finds its exports and calls them."""

from __future__ import annotations

import asyncio
import builtins
import itertools
import os
import sys
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from enum import Enum
from pathlib import Path
from typing import NamedTuple

from touba_core.base.processes import environment_python, tethered
from touba_core.base.processes.programs import which
from touba_core.base.strict_json import RepeatedKeyError
from touba_core.runtime.errors import Admission, AdmissionError, Provider, RunError
from touba_core.runtime.tracebacks.reporting import Crash, Tracebacks
from touba_core.runtime.values import Value, compact, read_json


def refusal(message: str) -> AdmissionError:
    """The error for a model that cannot be used."""
    return AdmissionError(Admission.DecisionProviderInvalid, "provider", message)


class Fault(Enum):
    """What can go wrong with a module. The values are the error codes for a Python module."""

    IMPORT = Provider.PythonHostImportFailed
    CONFIGURATION = Provider.PythonHostConfigurationInvalid
    CALLBACK = Provider.PythonHostCallbackFailed
    TIMEOUT = Provider.PythonHostTimeout
    PAYLOAD = Provider.PythonHostPayloadInvalid
    UNAVAILABLE = Provider.PythonHostUnavailable


class ModuleError(Exception):
    """A module's failure, in words that hold nothing which the module wrote."""

    def __init__(self, fault: Fault, message: str, crash: Crash | None = None) -> None:
        super().__init__(message)
        self.fault = fault
        self.message = message
        self.crash = crash


_ERROR_NAMES = ("Error", "RangeError", *(name for name in dir(builtins) if name.endswith(("Error", "Exit"))))


def raised(location: object) -> str:
    """Describes an exception, as in "raised `KeyError` on line 7". Only a built-in class is named."""
    facts = location if isinstance(location, dict) else {}
    name, line = facts.get("error"), facts.get("line")
    what = f"`{name}`" if name in _ERROR_NAMES else "an exception"
    return f"raised {what}" + (f" on line {line}" if isinstance(line, int) else "")


def _crash(facts: Value) -> Crash | None:
    """Reads what a child says of an exception. It sends the text only if it was asked to."""
    match facts:
        case {"type": str(name), "frames": list(frames), "text": str(text), "is_cut_off": bool(is_cut_off)}:
            places = tuple((str(file), int(line)) for file, line in frames)
            return Crash(text, None, is_cut_off, name, places)
    return None


_CHILDREN = Path(__file__).with_name("children")


def is_python(module: Path) -> bool:
    return module.suffix == ".py"


def command_for(module: Path) -> list[str]:
    if is_python(module):
        # With no bytecode, a run writes nothing beside the module, and never misses a quick edit.
        return [_python_for(module), "-B", str(_CHILDREN / "python_child.py")]
    if node := which("node"):
        return [node, str(_CHILDREN / "node_child.mjs")]
    raise ModuleError(Fault.UNAVAILABLE, "needs `node`, which is not on the PATH")


def _python_for(module: Path) -> str:
    if chosen := os.environ.get("TOUBA_HOST_PYTHON"):
        return chosen
    for folder in (*module.parents, Path.cwd(), *Path.cwd().parents):
        if os.path.isdir(folder / ".venv"):
            return str(environment_python(folder / ".venv"))
    return sys.executable


MAX_MESSAGE_BYTES = 8 * 1024 * 1024
# With room for the number and the verb.
MAX_LINE_BYTES = MAX_MESSAGE_BYTES + 64


class Channel:
    """Carries overlapping calls to a module's process.

    A message is one line: the number of its call, a verb, and JSON. The number stands outside the JSON so
    that an unreadable value fails only its own call. We send `load` (for each role, the names to look for),
    `read` (a role), `cancel`, or the role of a function with its argument. The child answers `returned`,
    `raised`, `not_json` or `too_large`.
    """

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._writer = writer
        self._numbers = itertools.count()
        self._replies: dict[int, asyncio.Future[tuple[bytes, bytes]]] = {}
        self._listening = asyncio.create_task(self._listen(reader))
        self._is_open = True

    async def call(self, verb: str, argument: Value) -> Value:
        if len(payload := compact(argument).encode()) > MAX_MESSAGE_BYTES:
            raise ModuleError(Fault.PAYLOAD, "cannot be sent a request of more than 8 MiB")
        number = next(self._numbers)
        reply = self._replies[number] = asyncio.get_running_loop().create_future()
        try:
            self._send(number, verb, payload)
            await asyncio.wait([reply, self._listening], return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:
            self._send(number, "cancel", b"null")
            raise
        finally:
            self._replies.pop(number, None)
        if not reply.done():
            raise ModuleError(Fault.UNAVAILABLE, "has lost its process")
        return _value(*reply.result())

    def hang_up(self) -> None:
        """Asks the child to leave."""
        self._is_open = False
        with suppress(OSError):
            self._writer.write_eof()

    def close(self) -> None:
        self._is_open = False
        self._writer.transport.abort()

    def _send(self, number: int, verb: str, payload: bytes) -> None:
        if self._is_open and not self._listening.done():
            self._writer.write(b"%d %b %b\n" % (number, verb.encode(), payload))

    async def _listen(self, reader: asyncio.StreamReader) -> None:
        # After a line that is too long or is no message, nothing more from the child can be trusted.
        with suppress(OSError, ValueError, EOFError, asyncio.LimitOverrunError):
            while True:
                number, verb, payload = (await reader.readuntil()).split(b" ", 2)
                if reply := self._replies.pop(int(number), None):
                    reply.set_result((verb, payload))


def _value(verb: bytes, payload: bytes) -> Value:
    if verb == b"too_large":
        raise ModuleError(Fault.PAYLOAD, "gave a value of more than 8 MiB")
    with suppress(ValueError):
        if verb == b"returned":
            try:
                return read_json(payload)
            except RepeatedKeyError:
                raise ModuleError(Fault.PAYLOAD, "gave a value in which a key is given twice") from None
        if verb == b"raised":
            facts = read_json(payload)
            raise ModuleError(Fault.CALLBACK, raised(facts), _crash(facts))
    raise ModuleError(Fault.PAYLOAD, "gave a value that is not plain JSON")


# How long a module has to run its exit hooks.
_GRACE_SECONDS = 0.5


@asynccontextmanager
async def module_process(module: Path, *, sends_tracebacks: bool) -> AsyncIterator[Channel]:
    """Starts a module's process. Neither it nor its children outlive the run, even if we are killed."""
    async with AsyncExitStack() as stack:
        command = command_for(module)
        arguments = [str(module), str(MAX_MESSAGE_BYTES), str(int(sends_tracebacks))]
        try:
            # What a module prints may hold a secret that we know nothing of, such as a model's key.
            ours, exited = await stack.enter_async_context(tethered(command, arguments))
        except OSError as error:
            raise ModuleError(
                Fault.UNAVAILABLE, f"cannot start with `{command[0]}`: {error.strerror}"
            ) from None
        channel = Channel(*await asyncio.open_connection(sock=ours, limit=MAX_LINE_BYTES))
        stack.callback(channel.close)
        try:
            yield channel
        finally:
            channel.hang_up()
            await asyncio.wait([exited], timeout=_GRACE_SECONDS)


LOAD_SECONDS: float = 30


class Export(NamedTuple):
    """An export of a module, with its possible names in each language. The first found counts."""

    python: list[str]
    javascript: list[str]
    is_function: bool = False
    is_required: bool = False
    # For a value that is not JSON, where that is not the contract's own code.
    refusal: Admission | None = None


class PluginContract(NamedTuple):
    """What one kind of module must export, and the error with which a run refuses it otherwise."""

    title: str
    refusal: Admission
    stage: str
    # By role.
    exports: Mapping[str, Export]


class Plugin:
    """A loaded module: the roles for which it exports functions, and the values of its other exports."""

    def __init__(self, path: Path, contract: PluginContract, tracebacks: Tracebacks) -> None:
        self._path = path
        self._contract = contract
        self._tracebacks = tracebacks
        self._channel: Channel
        self.is_python = is_python(path)
        self.functions: set[str] = set()
        self.values: dict[str, Value] = {}

    async def call(self, role: str, argument: Value) -> Value:
        try:
            return await self._channel.call(role, argument)
        except ModuleError as error:
            code = error.fault.value if self.is_python else _javascript_code(error.fault)
            failure = RunError(code, f"The {self._contract.title} {error.message}.")
            raise failure.with_traceback_number(self._report(error)) from None

    async def _send(self, verb: str, argument: Value) -> Value:
        try:
            return await self._channel.call(verb, argument)
        except ModuleError as error:
            self._report(error)
            raise

    def _report(self, error: ModuleError) -> int | None:
        return self._tracebacks.of_plugin(error.crash, self._contract.title) if error.crash else None

    def refusal(self, fault: Fault, problem: str, code: Admission | None = None) -> AdmissionError:
        contract, cause = self._contract, f" ({fault.value})" if self.is_python else ""
        message = f"The {contract.title} {self._path} {problem}{cause}."
        return AdmissionError(code or contract.refusal, contract.stage, message)

    async def load(self, stack: AsyncExitStack) -> None:
        if not os.path.isfile(self._path):
            raise self.refusal(Fault.IMPORT, "is not a file")
        try:
            starting = module_process(self._path, sends_tracebacks=self._tracebacks.shows_all)
            async with asyncio.timeout(LOAD_SECONDS):
                self._channel = await stack.enter_async_context(starting)
                await self._find_exports()
        except TimeoutError:
            raise self.refusal(Fault.TIMEOUT, f"did not load within {LOAD_SECONDS:g} seconds") from None
        except ModuleError as error:
            fault = Fault.IMPORT if error.fault is Fault.CALLBACK else error.fault
            raise self.refusal(fault, f"did not load: it {error.message}") from None

    async def _find_exports(self) -> None:
        exports = self._contract.exports
        names = {role: one.python if self.is_python else one.javascript for role, one in exports.items()}
        is_callable = await self._send("load", names)
        for role, export in exports.items():
            if role not in is_callable and not export.is_required:
                continue
            if not export.is_function:
                self.values[role] = await self._read(role, names[role][0], export.refusal)
            elif is_callable.get(role):
                self.functions.add(role)
            else:
                wanted = " or ".join(f"`{name}`" for name in names[role])
                raise self.refusal(Fault.CONFIGURATION, f"must export a function as {wanted}")

    async def _read(self, role: str, name: str, code: Admission | None) -> Value:
        try:
            return await self._send("read", role)
        except ModuleError as error:
            raise self.refusal(Fault.CONFIGURATION, f"{error.message} as `{name}`", code) from None


def _javascript_code(fault: Fault) -> Provider:
    if fault is Fault.PAYLOAD:
        return Provider.AgentDecisionProviderSchemaViolation
    return Provider.AgentDecisionProviderUnavailable


@asynccontextmanager
async def loaded(path: Path, contract: PluginContract, tracebacks: Tracebacks) -> AsyncIterator[Plugin]:
    module = Plugin(Path(os.path.abspath(path)), contract, tracebacks)
    async with AsyncExitStack() as stack:
        await module.load(stack)
        yield module
