"""An approval host that is a module of the user's."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from touba_core.runtime.codes import Admission
from touba_core.runtime.hosts import ApprovalHost
from touba_core.runtime.modules.faults import Fault
from touba_core.runtime.modules.loading import Contract, Export, Module, loaded
from touba_core.runtime.values import Object

_CONTRACT = Contract(
    "approval host",
    Admission.HumanApprovalAuthorityUnavailable,
    "human_authority",
    {
        "attest": Export(
            ["attest_human_approval"], ["attestHumanApproval"], is_function=True, is_required=True
        ),
        "resolve_initiator": Export(["resolve_initiator"], ["resolveInitiator"], is_function=True),
        "initiator": Export(["initiator_ref"], ["initiatorRef"]),
    },
)


class _ModuleApprovalHost:
    def __init__(self, module: Module) -> None:
        self._module = module

    async def initiator(self, facts: Object | None) -> object:
        if facts is not None and "resolve_initiator" in self._module.functions:
            return await self._module.call("resolve_initiator", facts)
        return self._module.values.get("initiator")

    async def attest(self, question: Object) -> object:
        return await self._module.call("attest", question)


@asynccontextmanager
async def started_approval_host(path: Path) -> AsyncIterator[ApprovalHost]:
    async with loaded(path, _CONTRACT) as module:
        if "initiator" in module.values and "resolve_initiator" in module.functions:
            raise module.refusal(Fault.CONFIGURATION, "must name the initiator or resolve one, not both")
        if not isinstance(module.values.get("initiator", ""), str):
            raise module.refusal(Fault.CONFIGURATION, "must name the initiator with a string")
        yield _ModuleApprovalHost(module)
