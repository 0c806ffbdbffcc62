"""Loads a module of the user's, and finds its exports."""

from __future__ import annotations

import asyncio
import os
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import NamedTuple

from touba_core.runtime.codes import Admission, Provider
from touba_core.runtime.endings import AdmissionError, RunError
from touba_core.runtime.modules.channel import Channel
from touba_core.runtime.modules.faults import Fault, ModuleError
from touba_core.runtime.modules.interpreters import is_python
from touba_core.runtime.modules.process import module_process
from touba_core.runtime.values import Value

LOAD_SECONDS: float = 30


class Export(NamedTuple):
    """The names that it may have in each language. The first that is there counts."""

    python: list[str]
    javascript: list[str]
    is_function: bool = False
    is_required: bool = False
    # For a value that is not JSON, where that is not the contract's own code.
    refusal: Admission | None = None


class Contract(NamedTuple):
    title: str
    refusal: Admission
    stage: str
    # By role.
    exports: Mapping[str, Export]


class Module:
    def __init__(self, path: Path, contract: Contract) -> None:
        self._path = path
        self._contract = contract
        self._channel: Channel
        self.is_python = is_python(path)
        self.functions: set[str] = set()
        self.values: dict[str, Value] = {}

    async def call(self, role: str, argument: Value) -> Value:
        try:
            return await self._channel.call(role, argument)
        except ModuleError as error:
            code = error.fault.value if self.is_python else _javascript_code(error.fault)
            raise RunError(code, f"The {self._contract.title} {error.message}.") from None

    def refusal(self, fault: Fault, complaint: str, code: Admission | None = None) -> AdmissionError:
        contract, cause = self._contract, f" ({fault.value})" if self.is_python else ""
        message = f"The {contract.title} {self._path} {complaint}{cause}."
        return AdmissionError(code or contract.refusal, contract.stage, message)

    async def load(self, stack: AsyncExitStack) -> None:
        if not os.path.isfile(self._path):
            raise self.refusal(Fault.IMPORT, "is not a file")
        try:
            self._channel = await stack.enter_async_context(module_process(self._path))
            async with asyncio.timeout(LOAD_SECONDS):
                await self._find_exports()
        except TimeoutError:
            raise self.refusal(Fault.TIMEOUT, f"did not load within {LOAD_SECONDS:g} seconds") from None
        except ModuleError as error:
            fault = Fault.IMPORT if error.fault is Fault.CALLBACK else error.fault
            raise self.refusal(fault, f"did not load: it {error.message}") from None

    async def _find_exports(self) -> None:
        exports = self._contract.exports
        names = {role: one.python if self.is_python else one.javascript for role, one in exports.items()}
        is_callable = await self._channel.call("load", names)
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
            return await self._channel.call("read", role)
        except ModuleError as error:
            raise self.refusal(Fault.CONFIGURATION, f"{error.message} as `{name}`", code) from None


def _javascript_code(fault: Fault) -> Provider:
    if fault is Fault.PAYLOAD:
        return Provider.AgentDecisionProviderSchemaViolation
    return Provider.AgentDecisionProviderUnavailable


@asynccontextmanager
async def loaded(path: Path, contract: Contract) -> AsyncIterator[Module]:
    module = Module(Path(os.path.abspath(path)), contract)
    async with AsyncExitStack() as stack:
        await module.load(stack)
        yield module
