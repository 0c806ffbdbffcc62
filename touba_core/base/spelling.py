"""Finds the name that the author probably meant."""

from __future__ import annotations

from collections.abc import Iterable

# Edit distance is quadratic in the length of a name, and nobody types a longer one by hand.
_MAX_NAME_LENGTH = 200


def nearest(name: str, candidates: Iterable[str]) -> str | None:
    """The candidate within a few typos of `name`, or else the shortest that starts with `name`."""
    # Imported here because a valid program never needs it, and start-up time counts.
    from rapidfuzz import process
    from rapidfuzz.distance import OSA

    if len(name) > _MAX_NAME_LENGTH:
        return None
    others = [candidate for candidate in candidates if candidate != name]
    max_typos = min(len(name) // 3, 3)
    if match := process.extractOne(
        name, others, scorer=OSA.distance, processor=str.lower, score_cutoff=max_typos
    ):
        return match[0]
    longer = (other for other in others if len(name) >= 4 and other.startswith(name))
    return min(longer, key=len, default=None)


def did_you_mean(suggestion: str | None) -> str | None:
    return None if suggestion is None else f"Did you mean `{suggestion}`?"
