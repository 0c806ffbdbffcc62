"""Whether the approvals between an entry and a tool have become weaker or stricter."""

from __future__ import annotations

from collections.abc import Iterator

from touba_core.authority.analysis import Analysis
from touba_core.authority.differences import Change, demands_in, lacking, named
from touba_core.authority.guards import Guard


def approval_changes(ref: str, tool: str, old: Analysis, new: Analysis) -> Iterator[Change]:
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
        text = f"has a weaker approval before {name}, without {lacking(before, after)}"
    elif lost := _unmatched(was, now, before, after):
        text = f"has lost or weakened an approval{_with(lost)} on a route to {name}"
    elif was and _open_calls(ref, tool, new) > _open_calls(ref, tool, old):
        text = f"has another open route to {name}"
    else:
        is_gain = False
        if after.approvals and not before.approvals:
            text = f"now has an approval on every route to {name}"
        elif not before.covers(after):
            text = f"has a stricter approval before {name}, with {lacking(after, before)}"
        elif added := _unmatched(now, was, after, before):
            text = f"has a new or stricter approval{_with(added)} on a route to {name}"
        else:
            return
    yield Change(is_gain, "approval", ref, text, tool)


def _is_unbound(tool: str, old: Analysis, new: Analysis) -> bool:
    """An approval goes with its binding, but then every call is refused."""
    return bool(
        old.manifest and new.manifest and tool in old.manifest.bindings and tool not in new.manifest.bindings
    )


def _unmatched(approvals: list[Guard], others: list[Guard], own: Guard, theirs: Guard) -> Guard | None:
    """An approval for which the other side has none as strict. Each of `others` stands in for one."""
    spare, unmatched = sorted(others, key=_strictness), []
    for approval in sorted(approvals, key=_strictness, reverse=True):
        if match := next((other for other in spare if other.covers(approval)), None):
            spare.remove(match)
        else:
            unmatched.append(approval)
    # Those of several arms may have become one that comes before them all.
    may_be_merged = not spare and theirs.most >= own.most
    return next((one for one in unmatched if not (may_be_merged and theirs.covers(one))), None)


def _strictness(guard: Guard) -> tuple[int, int]:
    return len(guard.demands), -guard.timeout_ms


def _open_calls(ref: str, tool: str, side: Analysis) -> int:
    return sum(side.reach.is_open(call, tool) for call in side.calls.made_by[ref])


def _with(approval: Guard) -> str:
    return f" ({', '.join(words)})" if (words := demands_in(approval)) else ""
