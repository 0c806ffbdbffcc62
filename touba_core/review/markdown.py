"""Puts an author's text into Markdown so that none of it is read as markup."""

from __future__ import annotations

import re

from touba_core.base.printable import visible

# An underscore inside a word, and a dash or a dot inside a line, mean nothing in Markdown.
_MARKUP = re.compile(r"[\\`*\[\]<>&~|$]|(?<![^\W_])_|_(?![^\W_])|^[-+#=:]|(?<=\d)[.)](?=\s|$)")
_BACKTICKS = re.compile("`+")
MAX_PROSE_LENGTH = 2000
MAX_LINE_LENGTH = 200


def escaped(line: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", line)


def literal(text: str) -> str:
    """The text as a Markdown code span, shortened and with control characters made visible."""
    shown = visible(cut(text, MAX_LINE_LENGTH))
    fence = _fence(shown, shortest=1)
    padding = " " if len(fence) > 1 else ""
    return f"{fence}{padding}{shown}{padding}{fence}"


def inline(text: str) -> str:
    """Escapes an untrusted sentence for Markdown, keeping only its code spans."""
    line = visible(cut(text, MAX_PROSE_LENGTH).replace("\n", " ")).strip()
    parts = re.split(r"(?<!`)`([^`]+)`(?!`)", line)
    return "".join(literal(part) if n % 2 else escaped(part) for n, part in enumerate(parts))


def code_block(text: str, language: str) -> str:
    shown = "\n".join(visible(line.replace("\t", " ")) for line in text.split("\n"))
    fence = _fence(shown, shortest=3)
    return f"{fence}{language}\n{shown}\n{fence}"


def cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}…"


def _fence(content: str, *, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in _BACKTICKS.findall(content))])
