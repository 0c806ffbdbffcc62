"""Makes an author's text safe to show."""

from __future__ import annotations

import re

# Control characters, line separators, direction controls and marks, spaces of no width, and lone surrogates.
# None is printable, so most commands never have to compile this.
_UNSAFE = "[\x00-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060\u2066-\u2069\ud800-\udfff\ufeff]"


def is_plain(text: str) -> bool:
    """Whether text is safe to look up and show. Unlike `isprintable`, it allows no-break and wide spaces."""
    return text.isprintable() or not re.search(_UNSAFE, text)


def visible(text: str) -> str:
    """Escapes each character that would control a terminal, or reorder or hide the text around it."""
    if text.isprintable():
        return text
    return re.sub(_UNSAFE, lambda found: f"<U+{ord(found.group()):04X}>", text)
