"""Adapts a user's module to the `ApprovalHost` and `DecisionProvider` protocols."""

from __future__ import annotations

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path

from touba_core.runtime.errors import Admission
from touba_core.runtime.plugins.loader import Export, Fault, Plugin, PluginContract, loaded
from touba_core.runtime.protocols import ApprovalHost, DecisionProvider, are_initial_modes
from touba_core.runtime.values import Object

_APPROVAL_HOST = PluginContract(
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
    def __init__(self, module: Plugin) -> None:
        self._module = module

    async def initiator(self, facts: Object | None) -> object:
        if facts is not None and "resolve_initiator" in self._module.functions:
            return await self._module.call("resolve_initiator", facts)
        return self._module.values.get("initiator")

    async def attest(self, question: Object) -> object:
        return await self._module.call("attest", question)


@asynccontextmanager
async def started_approval_host(path: Path) -> AsyncIterator[ApprovalHost]:
    async with loaded(path, _APPROVAL_HOST) as module:
        if "initiator" in module.values and "resolve_initiator" in module.functions:
            raise module.refusal(Fault.CONFIGURATION, "must name the initiator or resolve one, not both")
        if not isinstance(module.values.get("initiator", ""), str):
            raise module.refusal(Fault.CONFIGURATION, "must name the initiator with a string")
        yield _ModuleApprovalHost(module)


_INVALID_METADATA = Admission.InvalidAgentDecisionProvider
_PROVIDER = PluginContract(
    "provider",
    Admission.DecisionProviderInvalid,
    "provider",
    {
        "decide": Export(
            ["decide_agent_capability", "decide"],
            ["decideAgentCapability", "decide", "default"],
            is_function=True,
            is_required=True,
        ),
        "metadata": Export(
            ["provider_metadata"],
            ["provider_metadata", "providerMetadata", "decide.metadata"],
            refusal=_INVALID_METADATA,
        ),
        "initial_modes": Export(
            ["initial_modes"], ["initialModes", "decide.initialModes"], refusal=_INVALID_METADATA
        ),
    },
)


class _ModuleProvider:
    def __init__(self, module: Plugin) -> None:
        self._module = module
        self.is_python_module = module.is_python
        # Admission checks it, with the metadata that the host gives.
        self.metadata: Mapping[str, str] | None = module.values.get("metadata")
        self.initial_modes: Mapping[str, str] = module.values.get("initial_modes", {})

    async def decide(self, request: Object, schema: Object) -> object:
        return await self._module.call("decide", request)


@asynccontextmanager
async def started_provider(path: Path) -> AsyncIterator[DecisionProvider]:
    async with loaded(path, _PROVIDER) as module:
        provider = _ModuleProvider(module)
        if not are_initial_modes(provider.initial_modes):
            problem = "must give its initial modes as `summary` or `capabilities`, by the ref of an agent"
            raise module.refusal(Fault.CONFIGURATION, problem, _INVALID_METADATA)
        yield provider
