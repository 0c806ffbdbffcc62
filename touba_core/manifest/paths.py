"""Paths as JSON files write them."""

from __future__ import annotations

from touba_core.base.printable import visible


def is_plain_path(written: str) -> bool:
    """Safe to look up and to show. `str.isprintable` would also refuse a no-break or an ideographic space."""
    return visible(written) == written
