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


def closest(name: str, candidates: Iterable[str], count: int = 8) -> list[str]:
    """The candidates that resemble `name` or contain it, the most alike first. Case is ignored."""
    from rapidfuzz import fuzz

    wanted = name.lower()[:_MAX_NAME_LENGTH]
    scores = {other: fuzz.ratio(wanted, other.lower()) for other in candidates}
    alike = (
        other for other in scores if scores[other] >= 70 or (len(wanted) > 2 and wanted in other.lower())
    )
    return sorted(alike, key=lambda other: -scores[other])[:count]


def did_you_mean(suggestion: str | None) -> str | None:
    return None if suggestion is None else f"Did you mean `{suggestion}`?"
