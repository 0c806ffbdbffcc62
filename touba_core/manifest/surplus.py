"""The rights that a manifest gives and nothing in the program needs."""

from __future__ import annotations

from collections.abc import Container, Iterator

from touba_core.base.codes import Hint
from touba_core.manifest.needs import Needs, ToolNeeds, name_of
from touba_core.manifest.plain import members_at, string_at, strings_at, value_at
from touba_core.manifest.problems import JsonPath, Problem


def surplus_rights(manifest: object, needs: Needs) -> Iterator[Problem]:
    """It passes over the tools and agents that `needs` lacks."""
    for ref in members_at(manifest, "bindings"):
        if tool := needs.tools.get(ref):
            yield from _of_binding(manifest, ref, tool)
    for ref in members_at(manifest, "agent_secret_scopes"):
        if ref in needs.agents:
            message = f"`{name_of(ref)}` reaches no tool that needs this secret."
            for path in _beyond(manifest, ("agent_secret_scopes", ref), needs.agents[ref]):
                yield Problem(Hint.UnusedSecretScope, path, message, ref=ref)


def _of_binding(manifest: object, ref: str, tool: ToolNeeds) -> Iterator[Problem]:
    name, at = name_of(ref), ("bindings", ref)
    for path in _beyond(manifest, (*at, "grants"), tool.grants):
        yield Problem(Hint.UnusedGrant, path, f"`{name}` does not require this grant.", ref=ref)
    for path in _beyond(manifest, (*at, "secrets"), tool.secrets):
        yield Problem(Hint.UnusedSecret, path, f"`{name}` does not declare this secret.", ref=ref)
    memories = value_at(manifest, *at, "memories")
    entries = memories if isinstance(memories, list) else []
    granted = [(string_at(entry, "ref"), string_at(entry, "access")) for entry in entries]
    # One access in place of the other is one mistake, and the lack has its warning.
    lacking = {memory for memory, _ in set(tool.memories).difference(granted)}
    for index, (memory, access) in enumerate(granted):
        if memory in lacking or (memory, access) in tool.memories:
            continue
        if memory and access in ("read", "write"):
            message = f"`{name}` does not {access} this memory."
            yield Problem(Hint.UnusedMemoryGrant, (*at, "memories", index, "ref"), message, ref=ref)


def _beyond(manifest: object, at: JsonPath, needed: Container[str]) -> list[JsonPath]:
    return [path for path, given in strings_at(manifest, *at) if given not in needed]
