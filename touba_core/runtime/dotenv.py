"""Reads a dotenv file by the language's rules.

No library has these rules. python-dotenv decodes more escapes, also in single quotes, and lets a value span
lines, so it would give a handler another secret than the reference toolchain does.
"""

from __future__ import annotations

import re

_ASSIGNMENT = re.compile(r"""\s*(?:export\s+)?(?P<key>[^\s=#'"]+)\s*=(?P<value>.*)""")
_QUOTED = re.compile(r"""(?:"(?P<double>(?:[^"\\]|\\.)*+)"|'(?P<single>[^']*+)')(?:\s+#.*)?""")
_COMMENT = re.compile(r"\s#")
_ESCAPE = re.compile(r"\\(.)")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", '"': '"', "\\": "\\"}


class DotenvError(Exception):
    """The message is a clause that names the line, and never quotes it."""


def parse_dotenv(text: str) -> dict[str, str]:
    """Of two lines for one key the last holds, as in a shell."""
    values = {}
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        assignment = _ASSIGNMENT.fullmatch(line)
        if assignment is None:
            raise DotenvError(f"has no `KEY=value` on line {number}")
        if "\0" in line:
            raise DotenvError(f"has a NUL character on line {number}, which no variable can hold")
        values[assignment["key"]] = _value(assignment["value"], number)
    return values


def _value(written: str, number: int) -> str:
    stripped = written.strip()
    if not stripped.startswith(("'", '"')):
        return _COMMENT.split(written, maxsplit=1)[0].strip()
    quoted = _QUOTED.fullmatch(stripped)
    if quoted is None:
        if _QUOTED.fullmatch(stripped.replace("#", " #")):
            advice = "Put a space before the comment"
        elif stripped.startswith("'") and stripped.count("'") > 1:
            advice = "A value in single quotes cannot hold one, even after a backslash: use double quotes"
        else:
            advice = 'Keep it on one line. In double quotes, a line break is `\\n` and a quote is `\\"`'
        raise DotenvError(
            f"has a quote on line {number} that does not close at the end of the value. {advice}"
        )
    if quoted["single"] is not None:
        return quoted["single"]
    return _ESCAPE.sub(lambda found: _ESCAPES.get(found[1], found[0]), quoted["double"])
