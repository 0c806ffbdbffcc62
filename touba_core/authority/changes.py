"""Finds the authority that a program or its manifest gains and loses between two versions."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import TypeVar

from touba_core.air import model as air
from touba_core.air.digest import compact
from touba_core.authority.analysis import Analysis, Holdings
from touba_core.authority.findings import ChangeCode, ChangeKind, Finding, named, quoted
from touba_core.authority.guards import COMPUTED, NO_DEADLINE, OPEN, Guard, guard_of
from touba_core.base.refs import module_of, ref_kind
from touba_core.manifest.model import Activation, Binding, Handler, Manifest, PayloadRule, Sandbox

T = TypeVar("T")
# The subject of a change to the manifest as a whole.
MANIFEST = "manifest"
_IN_MANIFEST = " in the manifest"
_NOTHING = Holdings([], [], [], [], [])


def changes(old: Analysis | None, new: Analysis | None, skipped: Collection[str] = ()) -> Iterator[Finding]:
    """Compares two versions of a program, except its `skipped` modules. None means that there is none."""
    if old and new:
        yield from _limit_changes(new.document.module.id, old.budgets, new.budgets)
    for ref in {ref: None for side in (new, old) if side for ref in side.starts}:
        if module_of(ref) in skipped:
            continue
        before, after = (side if side and ref in side.calls.kinds else None for side in (old, new))
        if ref_kind(ref) == "tool" and not (before and after):
            # A run can start at it, even if nothing calls it.
            yield _change(after is not None, "tool", ref, "is new" if after else "is gone")
        yield from _reach(ref, before, after)
        yield from _declared(ref, before, after)
        if before and after:
            yield from _limits(ref, before, after)


def _reach(ref: str, old: Analysis | None, new: Analysis | None) -> Iterator[Finding]:
    before, after = (side.holdings(ref) if side else _NOTHING for side in (old, new))
    had, has = {*before.tools, *before.agents}, {*after.tools, *after.agents}
    for target in sorted(had ^ has):
        kind: ChangeKind = "tool" if ref_kind(target) == "tool" else "agent"
        if new and target in has:
            is_open = kind == "tool" and not new.reach.is_guarded(ref, target)
            text = f"now reaches the {kind} {named(target)}"
            yield _change(True, kind, ref, f"{text}, with no approval" if is_open else text, target)
        else:
            yield _change(False, kind, ref, f"no longer reaches the {kind} {named(target)}")
    if old and new:
        for tool in filter(had.__contains__, after.tools):
            yield from _route_approvals(ref, tool, old, new)
    verb = "needs" if ref_kind(ref) == "tool" else "reaches"
    yield from _member_changes(
        "capability", ref, before.capabilities, after.capabilities, f"{verb} the capability"
    )
    yield from _member_changes("secret", ref, before.secrets, after.secrets, f"{verb} the secret")
    for access in ("read", "write"):
        used, uses = ([one for one, how in side.accesses if how == access] for side in (before, after))
        yield from _member_changes("memory", ref, used, uses, f"{access}s the memory", named)


def _declared(ref: str, old: Analysis | None, new: Analysis | None) -> Iterator[Finding]:
    before, after = (
        (side.calls.program.callables.get(ref) or side.calls.program.triggers[ref]) if side else None
        for side in (old, new)
    )
    yield from _member_changes("caller", ref, _callers(before), _callers(after), "accepts calls from")
    yield from _member_changes("memory", ref, _scopes(before), _scopes(after), "has a memory scope", _scope)
    yield from _member_changes("trigger", ref, _start(before), _start(after), "runs", _event)
    if isinstance(before, air.Tool) and isinstance(after, air.Tool):
        yield from _tool_approval(ref, _own_guard(before), _own_guard(after))
    elif isinstance(before, air.Trigger) and isinstance(after, air.Trigger):
        was, now = (one.limits.model_dump(exclude={"source_ref"}) for one in (before, after))
        yield from _limit_changes(ref, was, now)


def _callers(definition: air.Definition | None) -> list[str]:
    rules = definition.callable_by if isinstance(definition, air.Agent) else []
    return [rule.caller_ref for rule in rules]


def _scopes(definition: air.Definition | None) -> list[tuple[str, str]]:
    scopes = definition.memory_scopes if isinstance(definition, air.Skill | air.Strategy | air.Agent) else []
    return [(scope.access, scope.memory_ref) for scope in scopes]


def _scope(scope: tuple[str, str]) -> str:
    return f"to {scope[0]} {named(scope[1])}"


def _start(definition: air.Definition | None) -> list[tuple[str, str, str]]:
    if not isinstance(definition, air.Trigger):
        return []
    return [(definition.target_ref, definition.event.kind, definition.event.value)]


def _event(start: tuple[str, str, str]) -> str:
    target, kind, value = start
    return f"{named(target)} on the {kind} {quoted(value)}"


def _own_guard(tool: air.Tool) -> Guard:
    return OPEN if tool.approval_policy is None else guard_of(dict(tool.approval_policy))


def _limits(ref: str, old: Analysis, new: Analysis) -> Iterator[Finding]:
    before, after = _groups(ref, old), _groups(ref, new)
    for target in filter(before.__contains__, after):
        yield from _limit_changes(ref, before[target], after[target], f" for {named(target)}")
    for (name, was), now in zip(old.worst_case(ref).items(), new.worst_case(ref).values(), strict=True):
        if was.maximum != now.maximum:
            is_gain = was.maximum is not None and (now.maximum is None or now.maximum > was.maximum)
            first, last = ("unbounded" if one.maximum is None else f"{one.maximum:,}" for one in (was, now))
            text = f"{'raises' if is_gain else 'lowers'} its worst case of {name.replace('_', ' ')}"
            yield _change(is_gain, "limit", ref, f"{text} from {first} to {last}")


def _groups(ref: str, side: Analysis) -> dict[str, dict[str, int]]:
    """The highest `parallel` limits for each target. A budget can keep a raise out of the worst case."""
    found: dict[str, dict[str, int]] = {}
    for node in (statement.node for statement in side.calls.bodies.get(ref, ())):
        if node.kind == "parallel_call":
            limits = found.setdefault(node.target_ref, {})
            for key in ("max_items", "max_concurrency"):
                limits[key] = max(limits.get(key, 0), getattr(node, key))
    return found


def _route_approvals(ref: str, tool: str, old: Analysis, new: Analysis) -> Iterator[Finding]:
    """Compares the approvals on the routes from an entry to a tool."""
    before, after = old.reach.guard(ref, tool), new.reach.guard(ref, tool)
    if not (before.passed or after.passed) or _is_unbound(tool, old, new):
        return
    was, now = (
        [one.guard for one in side.coverage.approvals_in(guard)]
        for side, guard in ((old, before), (new, after))
    )
    name, is_gain = named(tool), True
    if before.approvals and not after.approvals:
        text = f"has lost its approval before {name}: a route is open"
    elif not after.covers(before):
        text = f"has a weaker approval before {name}, without {_extra_demands(before, after)}"
    elif lost := _unmatched(was, now, before, after):
        text = f"has lost or weakened an approval{_demands_suffix(lost)} on a route to {name}"
    elif was and _open_calls(ref, tool, new) > _open_calls(ref, tool, old):
        text = f"has another open route to {name}"
    else:
        is_gain = False
        if after.approvals and not before.approvals:
            text = f"now has an approval on every route to {name}"
        elif not before.covers(after):
            text = f"has a stricter approval before {name}, with {_extra_demands(after, before)}"
        elif added := _unmatched(now, was, after, before):
            text = f"has a new or stricter approval{_demands_suffix(added)} on a route to {name}"
        else:
            return
    yield _change(is_gain, "approval", ref, text, tool if is_gain else None)


def _is_unbound(tool: str, old: Analysis, new: Analysis) -> bool:
    """Whether a tool has lost its binding. Its approval goes too, but then every call is refused."""
    return bool(
        old.manifest and new.manifest and tool in old.manifest.bindings and tool not in new.manifest.bindings
    )


def _unmatched(approvals: list[Guard], others: list[Guard], own: Guard, theirs: Guard) -> Guard | None:
    """Finds an approval that none of `others` is as strict as. Each of `others` can match only one."""
    spare, unmatched = sorted(others, key=_strictness), []
    for approval in sorted(approvals, key=_strictness, reverse=True):
        if match := next((other for other in spare if other.covers(approval)), None):
            spare.remove(match)
        else:
            unmatched.append(approval)
    # The approvals in several branches may have been merged into one that comes before them all.
    may_be_merged = not spare and theirs.maximum >= own.maximum
    return next((one for one in unmatched if not (may_be_merged and theirs.covers(one))), None)


def _strictness(guard: Guard) -> tuple[int, int]:
    return len(guard.demands), -guard.timeout_ms


def _open_calls(ref: str, tool: str, side: Analysis) -> int:
    return sum(side.reach.is_open(call, tool) for call in side.calls.calls_from[ref])


def _demands_suffix(approval: Guard) -> str:
    return f" ({', '.join(words)})" if (words := demands_in(approval)) else ""


def manifest_changes(old: Manifest | None, new: Manifest | None) -> Iterator[Finding]:
    """Compares two versions of a manifest. A version that is None grants nothing."""
    before, after = (side or Manifest(manifest_version="touba-manifest-v1") for side in (old, new))
    for tool in after.bindings | before.bindings:
        yield from _binding(tool, before.bindings.get(tool), after.bindings.get(tool))
    for agent in after.agent_secret_scopes | before.agent_secret_scopes:
        was, now = (side.agent_secret_scopes.get(agent, ()) for side in (before, after))
        yield from _member_changes("secret", agent, was, now, "has access to the secret")
    for trigger in after.triggers | before.triggers:
        yield from _activation(trigger, before.triggers.get(trigger), after.triggers.get(trigger))
    if old and new:
        yield from _limit_changes(MANIFEST, dict(old.run_limits or ()), dict(new.run_limits or ()))


def _binding(tool: str, old: Binding | None, new: Binding | None) -> Iterator[Finding]:
    yield from _grants(tool, old, new)
    if not (old and new):
        text = f"is now bound to {_command(new.handler)}" if new else "is no longer bound to a handler"
        yield _change(new is not None, "binding", tool, text)
        return
    if old.handler != new.handler:
        text = f"has a different handler: {_command(new.handler)} instead of {_command(old.handler)}"
        yield _change(True, "handler", tool, text)
    if old.configuration != new.configuration:
        yield _change(True, "handler", tool, "gives its handler a different `configuration`")
    if old.effect_contract != new.effect_contract:
        # Either the handler has begun to write, or duplicate writes are now prevented differently.
        contract = quoted(compact(new.effect_contract.model_dump(exclude_none=True)))
        yield _change(True, "binding", tool, f"has a different `effect_contract`: {contract}")
    yield from _sandbox(tool, old.sandbox or Sandbox(), new.sandbox or Sandbox())
    yield from _tool_approval(tool, _guard(old), _guard(new), _IN_MANIFEST)
    was, now = (
        {"timeout_ms": one.timeout_ms, "max_payload_bytes": one.max_payload_bytes} for one in (old, new)
    )
    yield from _limit_changes(tool, was, now, _IN_MANIFEST)
    old_rules, new_rules = _rules(old), _rules(new)
    for place in new_rules | old_rules:
        yield from _constraint(tool, place, old_rules.get(place), new_rules.get(place))


def _grants(tool: str, old: Binding | None, new: Binding | None) -> Iterator[Finding]:
    verb = "has a grant for"
    yield from _member_changes("grant", tool, old.grants if old else (), new.grants if new else (), verb)
    yield from _member_changes(
        "secret", tool, old.secrets if old else (), new.secrets if new else (), f"{verb} the secret"
    )
    was, now = ([(one.access, one.ref) for one in side.memories] if side else [] for side in (old, new))
    yield from _member_changes(
        "memory", tool, was, now, verb, lambda one: f"`{one[0]}` access to {named(one[1])}"
    )


def _command(handler: Handler) -> str:
    folder = "" if handler.cwd is None else f" in {quoted(handler.cwd)}"
    return quoted(shlex.join([handler.command, *handler.args])) + folder


def _guard(binding: Binding) -> Guard:
    return OPEN if binding.approval_policy is None else guard_of(dict(binding.approval_policy))


def _sandbox(tool: str, old: Sandbox, new: Sandbox) -> Iterator[Finding]:
    if old.required != new.required:
        yield _change(
            old.required, "binding", tool, f"{'no longer' if old.required else 'now'} requires a sandbox"
        )
    for key in ("code_paths", "read_paths", "write_paths"):
        was, now = (getattr(side, key) for side in (old, new))
        yield from _member_changes("grant", tool, was, now, f"lists in its sandbox's `{key}` the path")
    if old.local_sockets != new.local_sockets:
        yield _change(bool(new.local_sockets), "grant", tool, "has different `local_sockets` in its sandbox")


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
            yield _change(is_looser, "constraint", tool, f"{text}: `{key}` goes from {first} to {last}")


def _activation(trigger: str, old: Activation | None, new: Activation | None) -> Iterator[Finding]:
    was_enabled, is_enabled = (bool(side and side.enabled) for side in (old, new))
    if was_enabled != is_enabled:
        yield _change(is_enabled, "trigger", trigger, f"is {'now' if is_enabled else 'no longer'} enabled")
    elif old and new and is_enabled:
        was, now = (
            dict(side.limits or ()) | {"max_bytes": side.payload.max_bytes if side.payload else None}
            for side in (old, new)
        )
        yield from _limit_changes(trigger, was, now, _IN_MANIFEST)
        before, after = (side.payload.map.items() if side.payload else () for side in (old, new))
        verb = "takes from a request"
        yield from _member_changes(
            "trigger", trigger, before, after, verb, lambda one: " from ".join(map(quoted, one))
        )


def _change(is_gain: bool, kind: ChangeKind, subject: str, text: str, target: str | None = None) -> Finding:
    code = ChangeCode.AuthorityGained if is_gain else ChangeCode.AuthorityLost
    return Finding(code, subject, text, target=target, kind=kind)


def _member_changes(
    kind: ChangeKind,
    subject: str,
    old: Iterable[T],
    new: Iterable[T],
    verb: str,
    phrase: Callable[[T], str] = quoted,
) -> Iterator[Finding]:
    """Compares two sets. Members are worded only afterwards, since two may have the same phrase."""
    before, after = set(old), set(new)
    for is_gain, when, found in ((True, "now", after - before), (False, "no longer", before - after)):
        yield from (
            _change(is_gain, kind, subject, f"{when} {verb} {one}") for one in sorted(map(phrase, found))
        )


def _limit_changes(
    subject: str, old: Mapping[str, int | None], new: Mapping[str, int | None], where: str = ""
) -> Iterator[Finding]:
    """Compares limits by name. A limit that is missing or None allows anything."""
    for key in {**old, **new}:
        before, after = old.get(key), new.get(key)
        if before == after:
            continue
        if before is None:
            yield _change(False, "limit", subject, f"now sets `{key}`{where} to {after:,}")
        elif after is None:
            yield _change(True, "limit", subject, f"no longer has `{key}`{where}, which was {before:,}")
        else:
            verb = "raises" if after > before else "lowers"
            yield _change(
                after > before, "limit", subject, f"{verb} `{key}`{where} from {before:,} to {after:,}"
            )


def demands_in(guard: Guard) -> list[str]:
    """Words what an approval requires: its role, who may not sign, and its timeout."""
    words = [
        f"{key} {quoted(value)}"
        for key, value in sorted(guard.demands, key=lambda one: (one[0] != "role", one))
    ]
    timeout = (
        "a computed timeout" if guard.timeout_ms == COMPUTED else f"a timeout of {guard.timeout_ms:,} ms"
    )
    return words if guard.timeout_ms == NO_DEADLINE else [*words, timeout]


def _extra_demands(strict: Guard, other: Guard) -> str:
    """Words what `strict` requires and `other` does not."""
    timeout = strict.timeout_ms if strict.timeout_ms < other.timeout_ms else NO_DEADLINE
    words = demands_in(Guard(demands=strict.demands - other.demands, timeout_ms=timeout))
    if strict.approvals > other.approvals:
        words.insert(0, f"{strict.approvals} approvals")
    return ", ".join(words)


def _tool_approval(tool: str, old: Guard, new: Guard, where: str = "") -> Iterator[Finding]:
    """Compares the approval that each call of a tool needs."""
    if old.approvals != new.approvals:
        when = "no longer" if old.approvals else "now"
        yield _change(bool(old.approvals), "approval", tool, f"{when} needs an approval of each call{where}")
    elif not new.covers(old):
        yield _change(
            True, "approval", tool, f"has a weaker approval{where}, without {_extra_demands(old, new)}"
        )
    elif not old.covers(new):
        yield _change(
            False, "approval", tool, f"has a stricter approval{where}, with {_extra_demands(new, old)}"
        )
