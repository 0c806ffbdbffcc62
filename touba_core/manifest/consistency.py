"""Compares a manifest with the program, the secrets profile and the handler files.

It reads plain JSON and skips whatever has the wrong shape, so that one error hides no other.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from touba_core.base.codes import Hint, HostWarn
from touba_core.base.diagnostic import listing
from touba_core.base.printable import is_plain
from touba_core.base.refs import name_of, ref_kind
from touba_core.base.spelling import did_you_mean, nearest
from touba_core.manifest.file_kinds import SCRIPT, JsonKind
from touba_core.manifest.json_values import JsonPath, Problem, members_at, string_at, strings_at, value_at
from touba_core.manifest.requirements import Needs, ToolNeeds, TriggerNeeds


def unused_permissions(manifest: object, needs: Needs) -> Iterator[Problem]:
    """Yields the permissions that the program does not need. Unknown tools and agents are skipped."""
    for ref in members_at(manifest, "bindings"):
        if tool := needs.tools.get(ref):
            yield from _unused_in_binding(manifest, ref, tool)
    for ref in members_at(manifest, "agent_secret_scopes"):
        if ref in needs.agents:
            message = f"`{name_of(ref)}` reaches no tool that needs this secret."
            for path in _unneeded(manifest, ("agent_secret_scopes", ref), needs.agents[ref]):
                yield Problem(Hint.UnusedSecretScope, path, message, ref=ref)


def _unused_in_binding(manifest: object, ref: str, tool: ToolNeeds) -> Iterator[Problem]:
    name, at = name_of(ref), ("bindings", ref)
    for path in _unneeded(manifest, (*at, "grants"), tool.grants):
        yield Problem(Hint.UnusedGrant, path, f"`{name}` does not require this grant.", ref=ref)
    for path in _unneeded(manifest, (*at, "secrets"), tool.secrets):
        yield Problem(Hint.UnusedSecret, path, f"`{name}` does not declare this secret.", ref=ref)
    memories = value_at(manifest, *at, "memories")
    entries = memories if isinstance(memories, list) else []
    granted = [(string_at(entry, "ref"), string_at(entry, "access")) for entry in entries]
    # One access in place of the other is one mistake, and the missing one has its own warning.
    lacking = {memory for memory, _ in set(tool.memories).difference(granted)}
    for index, (memory, access) in enumerate(granted):
        if memory in lacking or (memory, access) in tool.memories:
            continue
        if memory and access in ("read", "write"):
            message = f"`{name}` does not {access} this memory."
            yield Problem(Hint.UnusedMemoryGrant, (*at, "memories", index, "ref"), message, ref=ref)


def _unneeded(manifest: object, at: JsonPath, needed: Container[str]) -> list[JsonPath]:
    return [path for path, given in strings_at(manifest, *at) if given not in needed]


def instant(written: object) -> datetime | None:
    """Parses an ISO timestamp. One with no time zone is taken as UTC."""
    try:
        found = datetime.fromisoformat(written.upper()) if isinstance(written, str) else None
    except ValueError:
        return None
    return found and found.replace(tzinfo=found.tzinfo or UTC)


def unresolved_handles(
    manifest: object, needs: Needs, profile: object, profile_path: Path, now: datetime
) -> Iterator[Problem]:
    """Yields the needed secret handles that the profile lacks, revokes or has expired. No value is read.

    `profile` is None if there is no such file.
    """
    records, profile_name = members_at(profile, "secrets"), profile_path.name
    for ref, tool in needs.tools.items():
        for path, handle in strings_at(manifest, "bindings", ref, "secrets"):
            if handle not in tool.secrets:
                continue
            expiry = instant(value_at(records, handle, "expires_at"))
            if profile is None:
                code, state = HostWarn.SecretNotResolved, f"needs a secrets profile, such as `{profile_name}`"
            elif handle not in records:
                code, state = HostWarn.SecretNotResolved, f"is not in `{profile_name}`"
            elif value_at(records, handle, "status") == "revoked":
                code, state = HostWarn.SecretHandleRevoked, f"is revoked in `{profile_name}`"
            elif expiry and expiry <= now:
                code, state = HostWarn.SecretHandleExpired, f"has expired in `{profile_name}`"
            else:
                continue
            yield Problem(code, path, f"`{handle}` {state}.", ref=ref, wanted=(profile_path, handle))


_UNKNOWN_REF = "This ref names nothing in the program."


def dangling_refs(kind: JsonKind, value: object, may_exist: Callable[[str], bool]) -> Iterator[Problem]:
    """Yields the refs to entries and resources that name nothing."""
    for code, path in _entry_paths(kind, value):
        if (ref := string_at(value, *path)) and not may_exist(ref):
            yield Problem(code, path, _UNKNOWN_REF)
    if kind == "resources":
        resources = members_at(value, "resources")
        for ref in resources:
            if not may_exist(ref):
                path = ("resources", ref)
                yield Problem(HostWarn.ResourceBindingUnknownResource, path, _UNKNOWN_REF, is_on_key=True)
        for path, ref in strings_at(value, "required_resources"):
            if ref not in resources:
                yield Problem(HostWarn.ResourceBindingMissing, path, "`resources` has no entry for this.")


def _entry_paths(kind: JsonKind, value: object) -> Iterator[tuple[HostWarn, JsonPath]]:
    if kind == "project":
        yield HostWarn.ProjectEntryMissing, ("entry",)
        yield from ((HostWarn.ProjectEntryMissing, path) for path, _ in strings_at(value, "entrypoints"))
    elif kind in ("manifest", "fragment"):
        for ref in members_at(value, "bindings"):
            yield HostWarn.EntryNotFound, ("bindings", ref, "effect_contract", "compensation", "entry_ref")
    elif kind == "run_plan":
        yield HostWarn.EntryNotFound, ("entry_ref",)
        entries = value_at(value, "entries")
        for index in range(len(entries) if isinstance(entries, list) else 0):
            yield HostWarn.EntryNotFound, ("entries", index, "entry_ref")


_INTERPRETER = re.compile(r"(python[\d.]*|py|uv|node|deno|bun|tsx|sh|bash|ruby|perl|php|lua)(\.exe)?")
# After one of these, the code is not in a file, and the remaining arguments are its own.
_NO_SCRIPT = ("-m", "-c", "-e", "--eval")
# With one of these, the command changes its folder before it looks for the script.
_CHANGES_FOLDER = ("--directory", "--cwd")


class HandlerFile(NamedTuple):
    written_at: JsonPath
    # Where it may be, the likeliest place first.
    places: list[Path]
    # Another command, such as `docker`, may look for the file somewhere else.
    is_certain: bool


def handler_file(manifest: object, ref: str, folders: Sequence[Path]) -> HandlerFile | None:
    """Finds the file that a binding's command runs, without starting anything.

    `folders` are the manifest's own, and then those from which a run may be started.
    """
    at = ("bindings", ref, "handler")
    command, cwd = string_at(manifest, *at, "command") or "", string_at(manifest, *at, "cwd")
    bases = list(folders) if cwd is None else [folders[0] / cwd]

    def found(written_at: JsonPath, name: str, is_certain: bool) -> HandlerFile | None:
        places = [Path(os.path.normpath(base / name)) for base in bases]
        return HandlerFile(written_at, places, is_certain) if is_plain(f"{cwd}{name}") else None

    # A Windows path takes both kinds of slash.
    is_interpreter = bool(_INTERPRETER.fullmatch(PureWindowsPath(command).name))
    if "/" in command and not is_interpreter and (SCRIPT.fullmatch(command) or not os.path.isabs(command)):
        return found((*at, "command"), command, is_certain=True)
    keeps_folder = True
    for path, argument in strings_at(manifest, *at, "args"):
        if argument in _NO_SCRIPT:
            break
        keeps_folder = keeps_folder and not argument.startswith(_CHANGES_FOLDER)
        if SCRIPT.fullmatch(argument):
            return found(path, argument, is_interpreter and keeps_folder and "://" not in argument)
    return None


def missing_handlers(
    manifest: object, folders: Sequence[Path], is_file: Callable[[Path], bool]
) -> Iterator[Problem]:
    for ref in members_at(manifest, "bindings"):
        file = handler_file(manifest, ref, folders)
        if file and file.is_certain and not any(map(is_file, file.places)):
            has_cwd = string_at(manifest, "bindings", ref, "handler", "cwd") is not None
            yield Problem(
                HostWarn.HandlerStubMissing,
                file.written_at,
                "This handler file does not exist.",
                "The path is relative to `cwd`, which is relative to the manifest's folder."
                if has_cwd
                else "With no `cwd`, the path is relative to the folder in which a run is started.",
                ref=ref,
                wanted=file.places[0],
            )


def unmet_needs(manifest: object, needs: Needs) -> Iterator[Problem]:
    """Yields what the program needs and the manifest does not grant."""
    if not isinstance(manifest, dict):
        return
    bindings = manifest.get("bindings", {})
    for ref, tool in needs.tools.items() if isinstance(bindings, dict) else ():
        if ref not in bindings:
            message = f"`{ref}` has no binding, so a call to it fails."
            help = "`touba bind` writes one, with its grants and a stub of its handler."
            yield Problem(HostWarn.ManifestBindingMissing, ("bindings", ref), message, help, ref=ref)
        elif isinstance(bindings[ref], dict):
            yield from _unmet_in_binding(bindings[ref], ref, tool)
    scopes = manifest.get("agent_secret_scopes", {})
    for ref, handles in needs.agents.items() if isinstance(scopes, dict) else ():
        for handle in _missing(scopes.get(ref, []), handles):
            message = (
                f"`{name_of(ref)}` can reach `{name_of(handles[handle])}`, which needs the secret "
                f"`{handle}`, and the agent's scope lacks it."
            )
            at = ("agent_secret_scopes", ref)
            yield Problem(HostWarn.SecretNotGrantedToAgent, at, message, None, True, ref=ref, wanted=handle)
    for path, name, maximum in _limits_exceeded(manifest, ("run_limits",), needs.run_limits):
        message = f"The program's `{name}` is {maximum}. A manifest may lower it, and never raise it."
        yield Problem(HostWarn.BudgetExceeded, path, message, "Every run fails at its start.", wanted=maximum)
    for ref, trigger in needs.triggers.items():
        yield from _unmet_in_activation(manifest, ref, trigger)


def _missing(given: object, wanted: Iterable[str]) -> list[str]:
    return [item for item in wanted if item not in given] if isinstance(given, list) else []


def _unmet_in_binding(binding: dict[str, object], ref: str, tool: ToolNeeds) -> Iterator[Problem]:
    def not_granted(code: HostWarn, key: str, wanted: object, what: str) -> Problem:
        message = f"`{name_of(ref)}` {what}, which its binding does not grant."
        return Problem(code, ("bindings", ref, key), message, is_on_key=True, ref=ref, wanted=wanted)

    for grant in _missing(binding.get("grants"), tool.grants):
        yield not_granted(HostWarn.ManifestGrantMissing, "grants", grant, f"requires `{grant}`")
    for handle in _missing(binding.get("secrets", []), tool.secrets):
        yield not_granted(HostWarn.ManifestSecretMissing, "secrets", handle, f"needs the secret `{handle}`")
    if isinstance(memories := binding.get("memories", []), list):
        granted = {(string_at(entry, "ref"), string_at(entry, "access")) for entry in memories}
        for memory, access in tool.memories:
            if (memory, access) not in granted:
                wanted = {"ref": memory, "access": access}
                yield not_granted(
                    HostWarn.MemoryNotGrantedToBinding, "memories", wanted, f"{access}s `{memory}`"
                )
    yield from _constraint_paths(binding, ref, tool.parameters)


def _constraint_paths(binding: object, ref: str, parameters: tuple[str, ...] | None) -> Iterator[Problem]:
    for side in ("input", "output"):
        for path in members_at(binding, "payload_constraints", side):
            first = path.partition(".")[0]
            if path.startswith("$."):
                # It is an easy mistake, since the paths in a trigger's map do start that way.
                reason, help = "names no field", "Leave out the `$.`."
            elif side == "input" and parameters is not None and first not in (*parameters, "$"):
                reason = f"starts at no parameter of `{name_of(ref)}`"
                help = _parameters_help(first, parameters)
            else:
                continue
            at = ("bindings", ref, "payload_constraints", side, path)
            message = f"This path {reason}, so every call breaks the rule."
            yield Problem(HostWarn.ToolPayloadConstraintViolation, at, message, help, is_on_key=True, ref=ref)


def _parameters_help(written: str, parameters: tuple[str, ...]) -> str:
    return did_you_mean(nearest(written, parameters)) or f"It takes {listing(parameters) or 'nothing'}."


def _limits_exceeded(
    manifest: object, at: JsonPath, limits: Mapping[str, int]
) -> Iterator[tuple[JsonPath, str, int]]:
    for name, maximum in limits.items():
        value = value_at(manifest, *at, name)
        if type(value) is int and value > maximum:
            yield (*at, name), name, maximum


def _unmet_in_activation(manifest: object, ref: str, trigger: TriggerNeeds) -> Iterator[Problem]:
    at, help = ("triggers", ref), "Every event is refused."
    kind, written = trigger.source_kind, string_at(manifest, *at, "source", "kind")
    if {kind, written} == {"schedule", "request"}:
        message = f"`{name_of(ref)}` is a `{kind}` trigger."
        path = (*at, "source", "kind")
        yield Problem(HostWarn.TriggerSourceMismatch, path, message, help, ref=ref, wanted=kind)
    for limit, name, maximum in _limits_exceeded(manifest, (*at, "limits"), trigger.limits):
        message = (
            f"The `{name}` of `{name_of(ref)}` is {maximum}. A manifest may lower it, and never raise it."
        )
        yield Problem(HostWarn.TriggerLimitExceeded, limit, message, help, ref=ref, wanted=maximum)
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
    """Yields the entries that name nothing in the program. `may_exist` is for refs that errors hide."""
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
            if ref_kind(ref) == kind and ref not in known and not may_exist(ref):
                near = free.get(name_of(ref)) or free.get(nearest(name_of(ref), free) or "")
                message = f"The program has no such {kind}."
                yield Problem(code, (key, ref), message, did_you_mean(near), is_on_key=True, wanted=near)
