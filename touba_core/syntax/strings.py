"""The value of a string literal, or of a run of text in a template."""

from __future__ import annotations

import json
import re
from typing import NamedTuple

from touba_core.base.diagnostic import shortened

_CLOSED = re.compile(r'"(?:[^"\\]++|\\.)*+"')
_VALID_START = re.compile(
    r"""(?:
        [^\\\x00-\x1f\ud800-\udfff]++
      | \\["\\/bfnrt]
      | \\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}
      | \\u(?![dD][89a-fA-F])[0-9a-fA-F]{4}
    )*+""",
    re.VERBOSE,
)
_UNICODE_ESCAPE = re.compile(r"\\u[0-9a-fA-F]{4}")

# Unicode's White_Space. `str.strip` would also take U+001C to U+001F, which are not in it.
_WHITESPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(
    map(chr, range(0x2000, 0x200B))
)


class Flaw(NamedTuple):
    offset: int
    length: int
    message: str
    help: str | None = None
    # How to write these characters so that they stand for themselves.
    escaped: str | None = None


def is_closed(literal: str) -> bool:
    return _CLOSED.fullmatch(literal) is not None


def first_flaw(content: str) -> Flaw | None:
    valid = _VALID_START.match(content)
    offset = valid.end() if valid else 0
    if offset == len(content):
        return None
    if content[offset] != "\\":
        escape = json.dumps(content[offset])[1:-1]
        return Flaw(
            offset, 1, "Text cannot hold this character as it is.", f"Write it as `{escape}`.", escape
        )
    if half := _UNICODE_ESCAPE.match(content, offset):
        return Flaw(offset, 6, f"`{half.group()}` is half of a surrogate pair, without its other half.")
    if content.startswith("\\u", offset):
        return Flaw(offset, 2, "`\\u` needs four hexadecimal digits.")
    escape = content[offset : offset + 2]
    message, help = f"`{shortened(escape)}` is not an escape.", "Write a backslash as `\\\\`."
    return Flaw(offset, len(escape), message, help, f"\\{escape}" if escape.isprintable() else None)


def decode(content: str) -> str:
    """The text that flawless content stands for."""
    return str(json.loads(f'"{content}"')) if "\\" in content else content


def trimmed(text: str) -> str:
    return text.strip(_WHITESPACE)


def has_whitespace(text: str) -> bool:
    return any(character in _WHITESPACE for character in text)
