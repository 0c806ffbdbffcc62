"""Starts a run's decision provider and approval host: a module of the user's, or a language model."""

from __future__ import annotations

import asyncio
import importlib
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from urllib.parse import urlsplit

from touba_core.base.installation import extra_command
from touba_core.runtime.errors import Admission
from touba_core.runtime.plugins.loader import Export, Fault, Plugin, PluginContract, loaded, refusal
from touba_core.runtime.protocols import ApprovalHost, DecisionProvider, are_initial_modes
from touba_core.runtime.tracebacks.reporting import Tracebacks
from touba_core.runtime.values import Object


@asynccontextmanager
async def started_model(choice: str, server: str | None) -> AsyncIterator[tuple[DecisionProvider, str]]:
    """Yields the provider, and the host and port of its server. `server` is the one that the run had before.

    `choice` is `provider:name`. The name may hold colons of its own.
    """
    provider, _, name = choice.partition(":")
    if not (provider.strip() and name.strip()):
        raise refusal("A model is chosen as `provider:name`, such as `openai:gpt-6.1-terra`.")
    try:
        # The import takes seconds, in which an editor must go on answering.
        await asyncio.to_thread(importlib.import_module, "pydantic_ai.direct")
    except ImportError:
        command = extra_command("models")
        raise refusal(f"Models need the extra `models`. Install it with `{command}`.") from None
    from touba_core.runtime.plugins.model_client import ModelProvider, check_key_and_name, chosen_model

    async with await asyncio.to_thread(chosen_model, provider, name) as model:
        # The address comes from the environment, and a shell that lacks it would reach the vendor instead.
        found = urlsplit(model.base_url or "").netloc.rpartition("@")[2]
        if server not in (None, found):
            raise refusal(
                f"This run's model is at `{server}`, and the environment would send its data to `{found}`. "
                "Set the base URL as it was, or name the model again to move the run."
            )
        await check_key_and_name(model)
        yield ModelProvider(model, provider), found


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
async def started_approval_host(
    path: Path, tracebacks: Tracebacks | None = None
) -> AsyncIterator[ApprovalHost]:
    async with loaded(path, _APPROVAL_HOST, tracebacks or Tracebacks()) as module:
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
async def started_provider(
    path: Path, tracebacks: Tracebacks | None = None
) -> AsyncIterator[DecisionProvider]:
    async with loaded(path, _PROVIDER, tracebacks or Tracebacks()) as module:
        provider = _ModuleProvider(module)
        if not are_initial_modes(provider.initial_modes):
            problem = "must give its initial modes as `summary` or `capabilities`, by the ref of an agent"
            raise module.refusal(Fault.CONFIGURATION, problem, _INVALID_METADATA)
        yield provider
