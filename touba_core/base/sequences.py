"""Small functions on sequences."""

from __future__ import annotations

from collections.abc import Sequence


def common_prefix_length(one: Sequence[object], other: Sequence[object]) -> int:
    """The length of the common prefix of two sequences."""
    differences = (index for index, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))


def present(*texts: str | None) -> list[str]:
    """Lists the texts that are neither None nor empty."""
    return [text for text in texts if text]
