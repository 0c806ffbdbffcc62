"""Finds the authority that a manifest gains and loses between two versions."""

from __future__ import annotations

import shlex
from collections.abc import Iterator

from touba_core.air.digest import compact
from touba_core.authority.changes import change, limit_changes, member_changes, tool_approval_changes
from touba_core.authority.findings import Finding, named, quoted
from touba_core.authority.guards import own_guard
from touba_core.manifest.model import Activation, Binding, Handler, Manifest, PayloadRule, Sandbox

# The subject of a change to the manifest as a whole.
MANIFEST = "manifest"
_IN_MANIFEST = " in the manifest"


def manifest_changes(old: Manifest | None, new: Manifest | None) -> Iterator[Finding]:
    """Compares two versions of a manifest. A version that is None grants nothing."""
    before, after = (side or Manifest(manifest_version="touba-manifest-v1") for side in (old, new))
    for tool in after.bindings | before.bindings:
        yield from _binding(tool, before.bindings.get(tool), after.bindings.get(tool))
    for agent in after.agent_secret_scopes | before.agent_secret_scopes:
        was, now = (side.agent_secret_scopes.get(agent, ()) for side in (before, after))
        yield from member_changes("secret", agent, was, now, "has access to the secret")
    for trigger in after.triggers | before.triggers:
        yield from _activation(trigger, before.triggers.get(trigger), after.triggers.get(trigger))
    if old and new:
        yield from limit_changes(MANIFEST, dict(old.run_limits or ()), dict(new.run_limits or ()))


def _binding(tool: str, old: Binding | None, new: Binding | None) -> Iterator[Finding]:
    yield from _grants(tool, old, new)
    if not (old and new):
        text = f"is now bound to {_command(new.handler)}" if new else "is no longer bound to a handler"
        yield change(new is not None, "binding", tool, text)
        return
    if old.handler != new.handler:
        text = f"has a different handler: {_command(new.handler)} instead of {_command(old.handler)}"
        yield change(True, "handler", tool, text)
    if old.configuration != new.configuration:
        yield change(True, "handler", tool, "gives its handler a different `configuration`")
    if old.effect_contract != new.effect_contract:
        # Either the handler has begun to write, or duplicate writes are now prevented differently.
        contract = quoted(compact(new.effect_contract.model_dump(exclude_none=True)))
        yield change(True, "binding", tool, f"has a different `effect_contract`: {contract}")
    yield from _sandbox(tool, old.sandbox or Sandbox(), new.sandbox or Sandbox())
    yield from tool_approval_changes(tool, own_guard(old), own_guard(new), _IN_MANIFEST)
    was, now = (
        {"timeout_ms": one.timeout_ms, "max_payload_bytes": one.max_payload_bytes} for one in (old, new)
    )
    yield from limit_changes(tool, was, now, _IN_MANIFEST)
    old_rules, new_rules = _rules(old), _rules(new)
    for place in new_rules | old_rules:
        yield from _constraint(tool, place, old_rules.get(place), new_rules.get(place))


def _grants(tool: str, old: Binding | None, new: Binding | None) -> Iterator[Finding]:
    verb = "has a grant for"
    yield from member_changes("grant", tool, old.grants if old else (), new.grants if new else (), verb)
    yield from member_changes(
        "secret", tool, old.secrets if old else (), new.secrets if new else (), f"{verb} the secret"
    )
    was, now = ([(one.access, one.ref) for one in side.memories] if side else [] for side in (old, new))
    yield from member_changes(
        "memory", tool, was, now, verb, lambda one: f"`{one[0]}` access to {named(one[1])}"
    )


def _command(handler: Handler) -> str:
    folder = "" if handler.cwd is None else f" in {quoted(handler.cwd)}"
    return quoted(shlex.join([handler.command, *handler.args])) + folder


def _sandbox(tool: str, old: Sandbox, new: Sandbox) -> Iterator[Finding]:
    if old.required != new.required:
        yield change(
            old.required, "binding", tool, f"{'no longer' if old.required else 'now'} requires a sandbox"
        )
    for key in ("code_paths", "read_paths", "write_paths"):
        was, now = (getattr(side, key) for side in (old, new))
        yield from member_changes("grant", tool, was, now, f"lists in its sandbox's `{key}` the path")
    if old.local_sockets != new.local_sockets:
        yield change(bool(new.local_sockets), "grant", tool, "has different `local_sockets` in its sandbox")


def _rules(binding: Binding) -> dict[tuple[str, str], PayloadRule]:
    sides = binding.payload_constraints or ()
    return {(side, path): rule for side, rules in sides for path, rule in rules.items()}


def _constraint(
    tool: str, place: tuple[str, str], old: PayloadRule | None, new: PayloadRule | None
) -> Iterator[Finding]:
    where = f"{place[0]} {quoted(place[1])}"
    for key in PayloadRule.model_fields:
        # `non_empty: false` demands nothing.
        before, after = (
            None if (value := getattr(rule, key, None)) is False else value for rule in (old, new)
        )
        if before is None or after is None:
            is_looser, is_same = after is None, before is after
        elif key == "allowed_values":
            was, now = (set(map(compact, values)) for values in (before, after))
            is_looser, is_same = not now <= was, now == was
        else:
            is_looser, is_same = after < before if key.startswith("min") else after > before, before == after
        if not is_same:
            first, last = ("none" if value is None else quoted(compact(value)) for value in (before, after))
            text = f"has a {'looser' if is_looser else 'tighter'} constraint on the {where}"
            yield change(is_looser, "constraint", tool, f"{text}: `{key}` goes from {first} to {last}")


def _activation(trigger: str, old: Activation | None, new: Activation | None) -> Iterator[Finding]:
    was_enabled, is_enabled = (bool(side and side.enabled) for side in (old, new))
    if was_enabled != is_enabled:
        yield change(is_enabled, "trigger", trigger, f"is {'now' if is_enabled else 'no longer'} enabled")
    elif old and new and is_enabled:
        was, now = (
            dict(side.limits or ()) | {"max_bytes": side.payload.max_bytes if side.payload else None}
            for side in (old, new)
        )
        yield from limit_changes(trigger, was, now, _IN_MANIFEST)
        if old.source != new.source:
            yield change(True, "trigger", trigger, "has a different `source` in the manifest")
        if old.payload and new.payload:
            types = old.payload.content_types, new.payload.content_types
            yield from member_changes("trigger", trigger, *types, "accepts the content type")
        before, after = (side.payload.map.items() if side.payload else () for side in (old, new))
        yield from member_changes("trigger", trigger, before, after, "takes", _request_part)


def _request_part(mapped: tuple[str, str]) -> str:
    return f"{quoted(mapped[0])} from {quoted(mapped[1])} of a request"
