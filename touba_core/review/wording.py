"""The phrases about authority that the terminal, Markdown reports, hovers and lenses share."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from touba_core.authority.analysis import Analysis, Holdings
from touba_core.authority.findings import Finding, named, quoted
from touba_core.authority.worst_case import Bound
from touba_core.base.diagnostic import counted, shortened
from touba_core.base.refs import ref_kind
from touba_core.runtime.budgets import EffectiveLimit

_MAX_LISTED = 12
_SET_BY = {"air": "the program", "manifest": "the manifest", "host_policy": "the flags"}


def listed(phrases: Iterable[str]) -> str:
    shown = list(phrases)
    more = f" and {len(shown) - _MAX_LISTED:,} more" if len(shown) > _MAX_LISTED else ""
    return ", ".join(shown[:_MAX_LISTED]) + more


def titled(ref: str) -> str:
    """Names a finding's subject with its kind, as in "skill `Pay`" or "the manifest"."""
    return f"{kind} {named(ref)}" if (kind := ref_kind(ref)) else f"the {ref}"


def verdict(is_guarded: bool) -> str:
    return "behind an approval" if is_guarded else "with no approval"


def needs(held: Holdings) -> dict[str, str]:
    """Lists capabilities, secrets and memories, by their headings."""
    groups = {
        "Capabilities": listed(map(quoted, held.capabilities)),
        "Secrets": listed(map(quoted, held.secrets)),
        "Memories": listed(f"{named(memory)} {access}" for memory, access in held.accesses),
    }
    return {title: words for title, words in groups.items() if words}


def worst_case(name: str, bound: Bound) -> str:
    noun = name.removesuffix("s").replace("_", " ")
    if bound.maximum is None:
        return f"No bound on {noun}s"
    return f"At most {counted(bound.maximum, noun)}" + (
        f", capped by {budget(bound.capped_by)}" if bound.capped_by else ""
    )


def budget(limit: EffectiveLimit) -> str:
    return f"`{limit.kind}` in {_SET_BY[limit.source]}"


def assumptions(analysis: Analysis) -> str:
    options = analysis.options
    return (
        f"Worst cases assume {counted(options.max_loop_iterations, 'iteration')} per loop, "
        f"{counted(options.max_agent_steps, 'step')} per agent "
        f"and {counted(options.max_provider_retries + 1, 'attempt')} per provider request."
    )


def abridged(text: str, max_length: int) -> str:
    """Shortens text to one line. It cuts between words, since part of a number reads as another number."""
    if len(text) > max_length:
        words, space, _ = text[: max_length + 1].rpartition(" ")
        text = (words if space else text[:max_length].rstrip("0123456789.,")) + "…"
    return shortened(text, len(text))


def tally(changes: Sequence[Finding]) -> str:
    gains = sum(change.is_gain for change in changes)
    counts = ((gains, "gain"), (len(changes) - gains, "loss"))
    return ", ".join(counted(number, noun) for number, noun in counts if number)
