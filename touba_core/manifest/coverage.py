"""Compares a manifest with what a program needs.

It reads plain JSON and passes over whatever has the wrong shape, so one fault hides no other.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping

from touba_core.base.codes import HostWarn
from touba_core.base.diagnostic import listing
from touba_core.base.spelling import did_you_mean, nearest
from touba_core.manifest.needs import Needs, ToolNeeds, TriggerNeeds, name_of
from touba_core.manifest.plain import members_at, string_at, value_at
from touba_core.manifest.problems import JsonPath, Problem


def unmet_needs(manifest: object, needs: Needs) -> Iterator[Problem]:
    """What the program needs and the manifest does not give."""
    if not isinstance(manifest, dict):
        return
    bindings = manifest.get("bindings", {})
    for ref, tool in needs.tools.items() if isinstance(bindings, dict) else ():
        if ref not in bindings:
            message = f"`{ref}` has no binding, so a call to it fails."
            yield Problem(HostWarn.ManifestBindingMissing, ("bindings", ref), message, ref=ref)
        elif isinstance(bindings[ref], dict):
            yield from _binding(bindings[ref], ref, tool)
    scopes = manifest.get("agent_secret_scopes", {})
    for ref, handles in needs.agents.items() if isinstance(scopes, dict) else ():
        for handle in _lacking(scopes.get(ref, []), handles):
            message = (
                f"`{name_of(ref)}` can reach `{name_of(handles[handle])}`, which needs the secret "
                f"`{handle}`, and the agent's scope lacks it."
            )
            at = ("agent_secret_scopes", ref)
            yield Problem(HostWarn.SecretNotGrantedToAgent, at, message, None, True, ref=ref, wanted=handle)
    for path, name, most in _above(manifest, ("run_limits",), needs.run_limits):
        message = f"The program's `{name}` is {most}. A manifest may lower it, and never raise it."
        yield Problem(HostWarn.BudgetExceeded, path, message, "Every run fails at its start.", wanted=most)
    for ref, trigger in needs.triggers.items():
        yield from _activation(manifest, ref, trigger)


def _lacking(given: object, wanted: Iterable[str]) -> list[str]:
    return [item for item in wanted if item not in given] if isinstance(given, list) else []


def _binding(binding: dict[str, object], ref: str, tool: ToolNeeds) -> Iterator[Problem]:
    def lack(code: HostWarn, key: str, wanted: object, what: str) -> Problem:
        message = f"`{name_of(ref)}` {what}, which its binding does not grant."
        return Problem(code, ("bindings", ref, key), message, is_on_key=True, ref=ref, wanted=wanted)

    for grant in _lacking(binding.get("grants"), tool.grants):
        yield lack(HostWarn.ManifestGrantMissing, "grants", grant, f"requires `{grant}`")
    for handle in _lacking(binding.get("secrets", []), tool.secrets):
        yield lack(HostWarn.ManifestSecretMissing, "secrets", handle, f"needs the secret `{handle}`")
    if isinstance(memories := binding.get("memories", []), list):
        granted = {(string_at(entry, "ref"), string_at(entry, "access")) for entry in memories}
        for memory, access in tool.memories:
            if (memory, access) not in granted:
                wanted = {"ref": memory, "access": access}
                yield lack(HostWarn.MemoryNotGrantedToBinding, "memories", wanted, f"{access}s `{memory}`")
    yield from _constraint_paths(binding, ref, tool.parameters)


def _constraint_paths(binding: object, ref: str, parameters: tuple[str, ...] | None) -> Iterator[Problem]:
    for side in ("input", "output"):
        for path in members_at(binding, "payload_constraints", side):
            first = path.partition(".")[0]
            if path.startswith("$."):
                # A trigger's map does spell its paths so.
                fault, help = "names no field", "Leave out the `$.`."
            elif side == "input" and parameters is not None and first not in (*parameters, "$"):
                fault = f"starts at no parameter of `{name_of(ref)}`"
                help = _parameters_help(first, parameters)
            else:
                continue
            at = ("bindings", ref, "payload_constraints", side, path)
            message = f"This path {fault}, so every call breaks the rule."
            yield Problem(HostWarn.ToolPayloadConstraintViolation, at, message, help, is_on_key=True, ref=ref)


def _parameters_help(written: str, parameters: tuple[str, ...]) -> str:
    return did_you_mean(nearest(written, parameters)) or f"It takes {listing(parameters) or 'nothing'}."


def _above(manifest: object, at: JsonPath, limits: Mapping[str, int]) -> Iterator[tuple[JsonPath, str, int]]:
    for name, most in limits.items():
        value = value_at(manifest, *at, name)
        if type(value) is int and value > most:
            yield (*at, name), name, most


def _activation(manifest: object, ref: str, trigger: TriggerNeeds) -> Iterator[Problem]:
    at, help = ("triggers", ref), "Every event is refused."
    kind, written = trigger.source_kind, string_at(manifest, *at, "source", "kind")
    if {kind, written} == {"schedule", "request"}:
        message = f"`{name_of(ref)}` is a `{kind}` trigger."
        path = (*at, "source", "kind")
        yield Problem(HostWarn.TriggerSourceMismatch, path, message, help, ref=ref, wanted=kind)
    for limit, name, most in _above(manifest, (*at, "limits"), trigger.limits):
        message = f"The `{name}` of `{name_of(ref)}` is {most}. A manifest may lower it, and never raise it."
        yield Problem(HostWarn.TriggerLimitExceeded, limit, message, help, ref=ref, wanted=most)
    if isinstance(mapped := value_at(manifest, *at, "payload", "map"), dict):
        yield from _payload_map(mapped, ref, trigger)


def _payload_map(mapped: dict[str, object], ref: str, trigger: TriggerNeeds) -> Iterator[Problem]:
    if trigger.parameters is None:
        return
    at, code = ("triggers", ref, "payload", "map"), HostWarn.TriggerPayloadInvalid
    unknown = [name for name in mapped if name not in trigger.parameters]
    for name in unknown:
        message = f"The strategy that `{name_of(ref)}` runs has no such parameter."
        help = _parameters_help(name, trigger.parameters)
        yield Problem(code, (*at, name), message, help, is_on_key=True, ref=ref)
    # An unknown name is most likely the missing one, misspelt.
    for name, path in () if unknown else trigger.payload_map.items():
        if name not in mapped and name in trigger.parameters:
            message = (
                f"`{name_of(ref)}` takes `{name}` from `{path}` of the request, and this map leaves it out."
            )
            yield Problem(code, at, message, "Every event is refused.", ref=ref)


def obsolete_entries(
    manifest: object, needs: Needs, may_exist: Callable[[str], bool] = lambda ref: False
) -> Iterator[Problem]:
    """What the manifest speaks of and the program lacks. `may_exist` is for refs that an error may hide."""
    sections: list[tuple[str, str, Iterable[str], HostWarn]] = [
        ("bindings", "tool", needs.tools, HostWarn.ManifestBindingObsolete),
        ("agent_secret_scopes", "agent", needs.agents, HostWarn.ManifestScopeObsolete),
        ("triggers", "trigger", needs.triggers, HostWarn.TriggerUnknown),
    ]
    for key, kind, known, code in sections:
        entries = members_at(manifest, key)
        # Names are compared alone, since a long module in common would make any two refs look alike.
        free = {name_of(other): other for other in known if other not in entries}
        for ref in entries:
            if ref.startswith(f"{kind}:") and ref not in known and not may_exist(ref):
                near = free.get(name_of(ref)) or free.get(nearest(name_of(ref), free) or "")
                message = f"The program has no such {kind}."
                yield Problem(code, (key, ref), message, did_you_mean(near), is_on_key=True, wanted=near)
