"""One change of authority, and the comparisons that the program and the manifest share."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Literal, NamedTuple, TypeVar

from touba_core.authority.guards import COMPUTED, NO_DEADLINE, Guard
from touba_core.base.diagnostic import shortened

T = TypeVar("T")
Kind = Literal[
    "tool", "agent", "capability", "secret", "memory", "caller", "approval", "limit", "trigger",
    "binding", "grant", "constraint", "handler",
]  # fmt: skip
_LONGEST_QUOTE = 400


class Change(NamedTuple):
    is_gain: bool
    kind: Kind
    # The ref of a declaration or of a module, or `manifest`.
    subject: str
    # It follows the subject's name. All that an author wrote stands in backticks, and holds none.
    text: str
    # The tool or agent to which the subject now has a route that explains it.
    target: str | None = None


def quoted(text: object) -> str:
    return f"`{shortened(str(text), _LONGEST_QUOTE).replace('`', chr(0x2CB)) or ' '}`"


def named(ref: str) -> str:
    return quoted(ref.rpartition("/")[2] if "/" in ref else ref.removeprefix("module:"))


def members(
    kind: Kind,
    subject: str,
    old: Iterable[T],
    new: Iterable[T],
    verb: str,
    phrase: Callable[[T], str] = quoted,
) -> Iterator[Change]:
    """Members are compared before they are worded, since two may have the same phrase."""
    before, after = set(old), set(new)
    for is_gain, when, found in ((True, "now", after - before), (False, "no longer", before - after)):
        yield from (
            Change(is_gain, kind, subject, f"{when} {verb} {one}") for one in sorted(map(phrase, found))
        )


def ceilings(
    subject: str, old: Mapping[str, int | None], new: Mapping[str, int | None], where: str = ""
) -> Iterator[Change]:
    """One that is missing or None allows anything."""
    for key in {**old, **new}:
        before, after = old.get(key), new.get(key)
        if before == after:
            continue
        if before is None:
            yield Change(False, "limit", subject, f"now has `{key}`{where}, of {after:,}")
        elif after is None:
            yield Change(True, "limit", subject, f"no longer has `{key}`{where}, which was {before:,}")
        else:
            verb = "raises" if after > before else "lowers"
            yield Change(
                after > before, "limit", subject, f"{verb} `{key}`{where} from {before:,} to {after:,}"
            )


def demands_in(guard: Guard) -> list[str]:
    words = [
        f"{key} {quoted(value)}"
        for key, value in sorted(guard.demands, key=lambda one: (one[0] != "role", one))
    ]
    timeout = (
        "a computed timeout" if guard.timeout_ms == COMPUTED else f"a timeout of {guard.timeout_ms:,} ms"
    )
    return words if guard.timeout_ms == NO_DEADLINE else [*words, timeout]


def lacking(strict: Guard, other: Guard) -> str:
    """What `strict` has that `other` does not."""
    timeout = strict.timeout_ms if strict.timeout_ms < other.timeout_ms else NO_DEADLINE
    words = demands_in(Guard(demands=strict.demands - other.demands, timeout_ms=timeout))
    return ", ".join([f"{strict.approvals} approvals"] * (strict.approvals > other.approvals) + words)


def own_approval(tool: str, old: Guard, new: Guard, where: str = "") -> Iterator[Change]:
    """Of the approval that each call of a tool needs."""
    if old.approvals != new.approvals:
        when = "no longer" if old.approvals else "now"
        yield Change(bool(old.approvals), "approval", tool, f"{when} needs an approval of each call{where}")
    elif not new.covers(old):
        yield Change(True, "approval", tool, f"has a weaker approval{where}, without {lacking(old, new)}")
    elif not old.covers(new):
        yield Change(False, "approval", tool, f"has a stricter approval{where}, with {lacking(new, old)}")
