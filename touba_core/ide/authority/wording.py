"""The phrases that the terminal, Markdown, hover and lenses share."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from touba_core.authority.analysis import Analysis, Holdings
from touba_core.authority.changes import Change, named, quoted
from touba_core.authority.worst_case import Bound, Shortfall
from touba_core.base.diagnostic import shortened
from touba_core.ide.authority.subject import Gaps
from touba_core.ide.authority.summary import Unaffordable
from touba_core.runtime.budgets import Limit

_MOST_LISTED = 12
_SET_BY = {"air": "the program", "manifest": "the manifest", "host_policy": "the flags"}
_UNITS = {"max_steps": "step", "max_tool_calls": "tool call", "max_agent_invocations": "agent invocation"}


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith('s') else 's'}"


def listed(phrases: Iterable[str]) -> str:
    shown = list(phrases)
    more = f" and {len(shown) - _MOST_LISTED:,} more" if len(shown) > _MOST_LISTED else ""
    return ", ".join(shown[:_MOST_LISTED]) + more


def titled(ref: str) -> str:
    return f"{ref.partition(':')[0]} {named(ref)}" if ":" in ref else f"the {ref}"


def verdict(is_guarded: bool) -> str:
    return "behind an approval" if is_guarded else "with no approval"


def needs(held: Holdings) -> dict[str, str]:
    groups = {
        "Capabilities": listed(map(quoted, held.capabilities)),
        "Secrets": listed(map(quoted, held.secrets)),
        "Memories": listed(f"{named(memory)} {access}" for memory, access in held.accesses),
    }
    return {title: words for title, words in groups.items() if words}


def worst(name: str, bound: Bound) -> str:
    noun = name.removesuffix("s").replace("_", " ")
    if bound.most is None:
        return f"No bound on {noun}s"
    return f"At most {counted(bound.most, noun)}" + (
        f", by {_budget(bound.held_by)}" if bound.held_by else ""
    )


def _budget(limit: Limit) -> str:
    return f"`{limit.kind}` in {_SET_BY[limit.source]}"


def assumed(analysis: Analysis) -> str:
    options = analysis.options
    return (
        f"Worst cases assume {counted(options.max_loop_iterations, 'pass')} of a loop, "
        f"{counted(options.max_agent_steps, 'step')} of an agent "
        f"and {counted(options.most_provider_retries + 1, 'attempt')} at each request to the provider."
    )


def left_out(gaps: Gaps, subjects: Iterable[str]) -> str | None:
    """What the search for the callers of these refs or secrets did not cover. None if it covered all."""
    found = [gaps.of(subject) for subject in subjects]
    broken = dict.fromkeys(name for one in found for name in one.with_errors)
    over_the_limit = max((one.over_the_limit for one in found), default=0)
    parts = []
    if broken:
        parts.append(f"{counted(len(broken), 'importing file')} with errors ({listed(map(quoted, broken))})")
    if over_the_limit:
        parts.append(f"{counted(over_the_limit, 'importing file')} past the editor's limit")
    if found and gaps.has_unlisted_files:
        parts.append("the files that a search of this project could not list")
    return f"There may be other callers: this leaves out {' and '.join(parts)}." if parts else None


def abridged(text: str, most: int) -> str:
    """The text on one line, cut between words if it is too long, since half a number is another number."""
    if len(text) > most:
        words, space, _ = text[: most + 1].rpartition(" ")
        text = (words if space else text[:most].rstrip("0123456789.,")) + "…"
    return shortened(text, len(text))


def tally(changes: Sequence[Change]) -> str:
    gains = sum(change.is_gain for change in changes)
    counts = ((gains, "gain"), (len(changes) - gains, "loss"))
    return ", ".join(counted(number, noun) for number, noun in counts if number)


def unaffordable(shortfall: Shortfall) -> Unaffordable:
    ref, limit, needed = shortfall
    return Unaffordable(
        ref,
        f"{named(ref)} can never give a result: its cheapest route takes "
        f"{counted(needed, _UNITS[limit.kind])}, and {_budget(limit)} allows {limit.value:,}.",
    )
