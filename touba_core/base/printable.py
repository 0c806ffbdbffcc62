"""Makes an author's text safe to show."""

from __future__ import annotations

import re

# Control characters, line separators, direction controls and halves of surrogate pairs.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufeff]")


def visible(text: str) -> str:
    """Spells out each character that would steer a terminal, or reorder or hide what is around it."""
    return _UNSAFE.sub(lambda found: f"<U+{ord(found.group()):04X}>", text)
