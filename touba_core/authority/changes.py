"""Finds the reach, limits and approvals that an entry gains and loses between two versions."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import TypeVar

from touba_core.air import model as air
from touba_core.air.traversal import reachable
from touba_core.authority.analysis import Analysis
from touba_core.authority.findings import ChangeCode, ChangeKind, Finding, named, quoted
from touba_core.authority.guards import COMPUTED, NO_DEADLINE, Guard, own_guard
from touba_core.base.refs import module_of, ref_kind

T = TypeVar("T")
_REACHED_KINDS = ("tool", "agent")


def entry_changes(entry: str, old: Analysis, new: Analysis, added: Collection[str] = ()) -> Iterator[Finding]:
    """Compares what an entry reaches, and its limits. The old version must already use the new refs.

    `added` has the refs of the declarations that only the new version of the project has.
    """
    yield from limit_changes(new.document.module.id, old.budgets, new.budgets)
    before, after = (declarations_reached(entry, side) for side in (old, new))
    for target in sorted(one for one in before.keys() ^ after.keys() if ref_kind(one) in _REACHED_KINDS):
        kind: ChangeKind = "tool" if ref_kind(target) == "tool" else "agent"
        name = named(target)
        if any(one != target and named(one) == name for one in (*before, *after)):
            name += f" of {quoted(module_of(target))}"
        if target in after:
            text = f"now reaches the {kind} {name}{_terms(entry, target, new)}"
            yield change(True, kind, entry, text, target)
        else:
            yield change(False, kind, entry, f"no longer reaches the {kind} {name}")
    for ref, definition in after.items():
        if ref in before:
            yield from _declared(before[ref], definition, old, added)
    yield from _scope_changes(before, after, new)
    yield from _parallel_changes(before, after, old, new)


def declarations_reached(entry: str, side: Analysis) -> dict[str, air.Definition]:
    """An entry and all that it can call, by ref, nearest first."""
    program, before = side.calls.program, side.coverage.before
    refs = reachable([entry], lambda ref: (one.target for one in side.calls.calls_from[ref] if one in before))
    return {ref: program.callables.get(ref) or program.triggers[ref] for ref in refs}


def reach_in_words(entry: str, side: Analysis) -> list[str]:
    """Words each tool and agent that an entry reaches, itself included."""
    targets = (ref for ref in declarations_reached(entry, side) if ref_kind(ref) in _REACHED_KINDS)
    return [
        f"{named(ref)}{' with no approval' if _is_open(entry, ref, side) else ''}" for ref in sorted(targets)
    ]


def _is_open(entry: str, target: str, side: Analysis) -> bool:
    return target in side.tools and not _guard_before(entry, target, side).approvals


def _guard_before(entry: str, tool: str, side: Analysis) -> Guard:
    return side.coverage.of_tool[tool] if entry == tool else side.reach.guard(entry, tool)


def _terms(entry: str, target: str, side: Analysis) -> str:
    """Words what comes with a newly reached tool, so that its needs are not changes of their own."""
    if (tool := side.tools.get(target)) is None:
        return ""
    needs = [
        *(f"the capability {quoted(word)}" for word in tool.required_capabilities),
        *(f"the secret {quoted(handle)}" for handle in tool.required_secrets),
        *(f"{one.access} access to {named(one.memory_ref)}" for one in tool.memory_accesses),
    ]
    approval = ", with no approval" if _is_open(entry, target, side) else ""
    return approval + (f". That tool needs {', '.join(needs)}" if needs else "")


def _declared(
    old: air.Definition, new: air.Definition, old_side: Analysis, added: Collection[str]
) -> Iterator[Finding]:
    ref = new.id
    if isinstance(old, air.Tool) and isinstance(new, air.Tool):
        was, now = old.required_capabilities, new.required_capabilities
        yield from member_changes("capability", ref, was, now, "needs the capability")
        yield from member_changes(
            "secret", ref, old.required_secrets, new.required_secrets, "needs the secret"
        )
        yield from member_changes("memory", ref, _accesses(old), _accesses(new), "needs access", _scope)
    elif isinstance(old, air.Agent) and isinstance(new, air.Agent):
        # A caller that is extracted or inlined only hands over calls, which the entry's reach covers.
        was, now = (
            [
                caller
                for caller in _callers(agent)
                if caller not in added
                and not (caller in old_side.calls.kinds and ref in old_side.reach.targets_of(caller))
            ]
            for agent in (old, new)
        )
        yield from member_changes("caller", ref, was, now, "accepts calls from")
    elif isinstance(old, air.Trigger) and isinstance(new, air.Trigger):
        yield from _trigger(old, new)


def _trigger(old: air.Trigger, new: air.Trigger) -> Iterator[Finding]:
    if (before := _start(old)) != (after := _start(new)):
        yield change(True, "trigger", new.id, f"now runs {_event(after)}, instead of {_event(before)}")
    was, now = (one.limits.model_dump(exclude={"source_ref"}) for one in (old, new))
    yield from limit_changes(new.id, was, now)
    old_paths, new_paths = (one.payload.map if one.payload else {} for one in (old, new))
    for name, path in new_paths.items():
        if old_paths.get(name, path) != path:
            text = f"now takes {quoted(name)} from {quoted(path)} of a request, not {quoted(old_paths[name])}"
            yield change(True, "trigger", new.id, text)


def _scope_changes(
    old: Mapping[str, air.Definition], new: Mapping[str, air.Definition], new_side: Analysis
) -> Iterator[Finding]:
    """Compares the memory scopes in an entry's reach. One that only moves with its calls is no change."""
    had, has = ({scope for one in side.values() for scope in _scopes(one)} for side in (old, new))
    for ref, definition in new.items():
        if gained := set(_scopes(definition)) - set(_scopes(old.get(ref))):
            needed = {(access, memory) for memory, access in new_side.holdings(ref).accesses}
            gained -= had & needed if ref in old else had
            yield from member_changes("memory", ref, (), gained, "has a memory scope", _scope)
    for ref, definition in old.items():
        lost = set(_scopes(definition)) - has
        yield from member_changes("memory", ref, lost, (), "has a memory scope", _scope)


def _accesses(tool: air.Tool) -> list[tuple[str, str]]:
    return [(one.access, one.memory_ref) for one in tool.memory_accesses]


def _callers(agent: air.Agent) -> list[str]:
    return [rule.caller_ref for rule in agent.callable_by]


def _scopes(definition: air.Definition | None) -> list[tuple[str, str]]:
    scopes = definition.memory_scopes if isinstance(definition, air.Skill | air.Strategy | air.Agent) else []
    return [(scope.access, scope.memory_ref) for scope in scopes]


def _scope(scope: tuple[str, str]) -> str:
    return f"to {scope[0]} {named(scope[1])}"


def _start(trigger: air.Trigger) -> tuple[str, str, str]:
    return trigger.target_ref, trigger.event.kind, trigger.event.value


def _event(start: tuple[str, str, str]) -> str:
    target, kind, value = start
    return f"{named(target)} on the {kind} {quoted(value)}"


def worst_case_change(entry: str, old: Analysis, new: Analysis) -> Finding | None:
    """Compares an entry's worst cases. If some rise and some fall, it reports those that rise."""
    moves: dict[bool, list[str]] = {True: [], False: []}
    for (name, was), now in zip(old.worst_case(entry).items(), new.worst_case(entry).values(), strict=True):
        if was.maximum != now.maximum:
            is_gain = was.maximum is not None and (now.maximum is None or now.maximum > was.maximum)
            first, last = ("unbounded" if one.maximum is None else f"{one.maximum:,}" for one in (was, now))
            moves[is_gain].append(f"of {name.replace('_', ' ')} from {first} to {last}")
    is_gain = bool(moves[True])
    text = f"{'raises' if is_gain else 'lowers'} its worst case {', and '.join(moves[is_gain])}"
    return change(is_gain, "limit", entry, text) if moves[is_gain] else None


def _parallel_changes(
    old_refs: Collection[str], new_refs: Collection[str], old: Analysis, new: Analysis
) -> Iterator[Finding]:
    """Compares the limits of each `parallel`, since a budget can keep a raise out of the worst case."""
    anywhere = _groups(old_refs, old)
    for ref in new_refs:
        # The statement may have moved here from another declaration.
        before = anywhere | _groups([ref], old)
        for target, after in _groups([ref], new).items():
            yield from limit_changes(ref, before.get(target, after), after, f" for {named(target)}")


def _groups(refs: Iterable[str], side: Analysis) -> dict[str, dict[str, int]]:
    """The highest `parallel` limits for each target, in these declarations."""
    found: dict[str, dict[str, int]] = {}
    for node in (statement.node for ref in refs for statement in side.calls.bodies.get(ref, ())):
        if node.kind == "parallel_call":
            limits = found.setdefault(node.target_ref, {})
            for key in ("max_items", "max_concurrency"):
                limits[key] = max(limits.get(key, 0), getattr(node, key))
    return found


def approval_changes(entry: str, old: Analysis, new: Analysis) -> Iterator[Finding]:
    """Compares the approvals before each tool without evaluating conditions, for when the solver cannot."""
    before, after = (declarations_reached(entry, side) for side in (old, new))
    for tool in sorted(ref for ref in after if ref in before and ref in new.tools):
        own = list(tool_approval_changes(tool, own_guard(old.tools[tool]), own_guard(new.tools[tool])))
        yield from own
        if entry != tool and not any(one.is_gain for one in own):
            yield from _route_approvals(entry, tool, old, new)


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
    yield change(is_gain, "approval", ref, text, tool if is_gain else None)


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


def change(is_gain: bool, kind: ChangeKind, subject: str, text: str, target: str | None = None) -> Finding:
    code = ChangeCode.AuthorityGained if is_gain else ChangeCode.AuthorityLost
    return Finding(code, subject, text, target=target, kind=kind)


def member_changes(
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
            change(is_gain, kind, subject, f"{when} {verb} {one}") for one in sorted(map(phrase, found))
        )


def limit_changes(
    subject: str, old: Mapping[str, int | None], new: Mapping[str, int | None], where: str = ""
) -> Iterator[Finding]:
    """Compares limits by name. A limit that is missing or None allows anything."""
    for key in {**old, **new}:
        before, after = old.get(key), new.get(key)
        if before == after:
            continue
        if before is None:
            yield change(False, "limit", subject, f"now sets `{key}`{where} to {after:,}")
        elif after is None:
            yield change(True, "limit", subject, f"no longer has `{key}`{where}, which was {before:,}")
        else:
            verb = "raises" if after > before else "lowers"
            yield change(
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


def tool_approval_changes(tool: str, old: Guard, new: Guard, where: str = "") -> Iterator[Finding]:
    """Compares the approval that each call of a tool needs."""
    if old.approvals != new.approvals:
        when = "no longer" if old.approvals else "now"
        yield change(bool(old.approvals), "approval", tool, f"{when} needs an approval of each call{where}")
    elif not new.covers(old):
        yield change(
            True, "approval", tool, f"has a weaker approval{where}, without {_extra_demands(old, new)}"
        )
    elif not old.covers(new):
        yield change(
            False, "approval", tool, f"has a stricter approval{where}, with {_extra_demands(new, old)}"
        )
