"""What authority a program gains and loses between two versions."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from touba_core.air import model as air
from touba_core.authority.analysis import Analysis, Holdings
from touba_core.authority.approval_changes import approval_changes
from touba_core.authority.differences import Change, Kind, ceilings, members, named, own_approval, quoted
from touba_core.authority.guards import OPEN, Guard, guard_of
from touba_core.runtime.program import Composer

_NOTHING = Holdings([], [], [], [], [])


def changes(old: Analysis | None, new: Analysis | None, left_out: Collection[str] = ()) -> Iterator[Change]:
    """A side is None where the program does not exist. The modules `left_out` are compared elsewhere."""
    if old and new:
        yield from ceilings(new.document.module.id, old.budgets, new.budgets)
    for ref in {ref: None for side in (new, old) if side for ref in side.starts}:
        if ref.partition(":")[2].partition("/")[0] in left_out:
            continue
        before, after = (side if side and ref in side.calls.kinds else None for side in (old, new))
        if ref.startswith("tool:") and not (before and after):
            # A run can start at it, even if nothing calls it.
            yield Change(after is not None, "tool", ref, "is new" if after else "is gone")
        yield from _reach(ref, before, after)
        yield from _declared(ref, before, after)
        if before and after:
            yield from _limits(ref, before, after)


def _reach(ref: str, old: Analysis | None, new: Analysis | None) -> Iterator[Change]:
    before, after = (side.holdings(ref) if side else _NOTHING for side in (old, new))
    had, has = {*before.tools, *before.agents}, {*after.tools, *after.agents}
    for target in sorted(had ^ has):
        kind: Kind = "tool" if target.startswith("tool:") else "agent"
        if new and target in has:
            is_open = kind == "tool" and not new.reach.is_guarded(ref, target)
            text = f"now reaches the {kind} {named(target)}{', with no approval' * is_open}"
            yield Change(True, kind, ref, text, target)
        else:
            yield Change(False, kind, ref, f"no longer reaches the {kind} {named(target)}")
    if old and new:
        for tool in filter(had.__contains__, after.tools):
            yield from approval_changes(ref, tool, old, new)
    verb = "needs" if ref.startswith("tool:") else "reaches"
    yield from members("capability", ref, before.capabilities, after.capabilities, f"{verb} the capability")
    yield from members("secret", ref, before.secrets, after.secrets, f"{verb} the secret")
    for access in ("read", "write"):
        used, uses = ([one for one, how in side.accesses if how == access] for side in (before, after))
        yield from members("memory", ref, used, uses, f"{access}s the memory", named)


def _declared(ref: str, old: Analysis | None, new: Analysis | None) -> Iterator[Change]:
    before, after = (
        (side.calls.program.callables.get(ref) or side.calls.program.triggers[ref]) if side else None
        for side in (old, new)
    )
    yield from members("caller", ref, _callers(before), _callers(after), "accepts calls from")
    yield from members("memory", ref, _scopes(before), _scopes(after), "has the scope", _scope)
    yield from members("trigger", ref, _start(before), _start(after), "runs", _event)
    if isinstance(before, air.Tool) and isinstance(after, air.Tool):
        yield from own_approval(ref, _own_guard(before), _own_guard(after))
    elif isinstance(before, air.Trigger) and isinstance(after, air.Trigger):
        was, now = (one.limits.model_dump(exclude={"source_ref"}) for one in (before, after))
        yield from ceilings(ref, was, now)


def _callers(definition: air.Definition | None) -> list[str]:
    rules = definition.callable_by if isinstance(definition, air.Agent) else []
    return [rule.caller_ref for rule in rules]


def _scopes(definition: air.Definition | None) -> list[tuple[str, str]]:
    scopes = definition.memory_scopes if isinstance(definition, Composer) else []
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


def _limits(ref: str, old: Analysis, new: Analysis) -> Iterator[Change]:
    before, after = _groups(ref, old), _groups(ref, new)
    for target in filter(before.__contains__, after):
        yield from ceilings(ref, before[target], after[target], f" for {named(target)}")
    for (name, was), now in zip(old.worst_case(ref).items(), new.worst_case(ref).values(), strict=True):
        if was.most != now.most:
            is_gain = was.most is not None and (now.most is None or now.most > was.most)
            first, last = ("unbounded" if one.most is None else f"{one.most:,}" for one in (was, now))
            text = f"{'raises' if is_gain else 'lowers'} its worst case of {name.replace('_', ' ')}"
            yield Change(is_gain, "limit", ref, f"{text} from {first} to {last}")


def _groups(ref: str, side: Analysis) -> dict[str, dict[str, int]]:
    """The widest `parallel` over each target. A budget may hide a raise from the worst case."""
    found: dict[str, dict[str, int]] = {}
    for node in (statement.node for statement in side.calls.bodies.get(ref, ())):
        if node.kind == "parallel_call" and node.target_ref:
            limits = found.setdefault(node.target_ref, {})
            for key in ("max_items", "max_concurrency"):
                limits[key] = max(limits.get(key, 0), getattr(node, key))
    return found
