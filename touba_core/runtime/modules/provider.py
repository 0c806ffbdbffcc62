"""A decision provider that is a module of the user's."""

from __future__ import annotations

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path

from touba_core.runtime.codes import Admission
from touba_core.runtime.hosts import DecisionProvider
from touba_core.runtime.modules.faults import Fault
from touba_core.runtime.modules.loading import Contract, Export, Module, loaded
from touba_core.runtime.values import Object

_BADLY_DESCRIBED = Admission.InvalidAgentDecisionProvider
_CONTRACT = Contract(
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
            refusal=_BADLY_DESCRIBED,
        ),
        "initial_modes": Export(
            ["initial_modes"], ["initialModes", "decide.initialModes"], refusal=_BADLY_DESCRIBED
        ),
    },
)


class _ModuleProvider:
    def __init__(self, module: Module) -> None:
        self._module = module
        self.is_python_module = module.is_python
        # Admission checks it, with the metadata that the host gives.
        self.metadata: Mapping[str, str] | None = module.values.get("metadata")
        self.initial_modes: Mapping[str, str] = module.values.get("initial_modes", {})

    async def decide(self, request: Object, schema: Object) -> object:
        return await self._module.call("decide", request)


def _are_modes(modes: object) -> bool:
    return isinstance(modes, dict) and all(
        ref.startswith("agent:") and mode in ("summary", "capabilities") for ref, mode in modes.items()
    )


@asynccontextmanager
async def started_provider(path: Path) -> AsyncIterator[DecisionProvider]:
    async with loaded(path, _CONTRACT) as module:
        provider = _ModuleProvider(module)
        if not _are_modes(provider.initial_modes):
            complaint = "must give its initial modes as `summary` or `capabilities`, by the ref of an agent"
            raise module.refusal(Fault.CONFIGURATION, complaint, _BADLY_DESCRIBED)
        yield provider
