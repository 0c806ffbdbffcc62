"""The content of a hover or of an item's documentation, rendered as Markdown or as plain text."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from touba_core.base.printable import visible

# An underscore inside a word, and a dash or a dot inside a line, mean nothing in Markdown.
_MARKUP = re.compile(r"[\\`*\[\]<>&~|$]|(?<![^\W_])_|_(?![^\W_])|^[-+#=:]|(?<=\d)[.)](?=\s|$)")
_BACKTICKS = re.compile("`+")
_MAX_PROSE_LENGTH = 2000
_MAX_LINE_LENGTH = 200
_MAX_LINES = 40


@dataclass(frozen=True)
class Card:
    # Lines of Touba.
    code: Sequence[str] = ()
    # The author's own words, which are never read as markup.
    prose: Sequence[str] = ()
    # Our words, in Markdown. Any text of the author's in them goes through `literal`.
    summary: str | None = None
    facts: Sequence[str] = ()
    ref: str | None = None

    def markdown(self) -> str:
        code = self._code()
        fence = _fence(code, shortest=3)
        prose = ["  \n".join(_MARKUP.sub(r"\\\g<0>", line) for line in lines) for lines in self._prose()]
        return self._joined(code and f"{fence}touba\n{code}\n{fence}", prose, self.ref and literal(self.ref))

    def plain(self) -> str:
        return self._joined(self._code(), ["\n".join(lines) for lines in self._prose()], self.ref)

    def _joined(self, code: str, prose: list[str], ref: str | None) -> str:
        facts = "\n".join(f"- {fact}" for fact in self.facts)
        return "\n\n".join(filter(None, [code, *prose, self.summary, facts, ref]))

    def _code(self) -> str:
        lines = [visible(_cut(line, _MAX_LINE_LENGTH).replace("\t", " ")) for line in self.code[:_MAX_LINES]]
        if len(self.code) > _MAX_LINES:
            lines.append(f"    # and {len(self.code) - _MAX_LINES} more")
        return "\n".join(lines)

    def _prose(self) -> list[list[str]]:
        paragraphs = (
            part for text in self.prose for part in re.split(r"\n\s*\n", _cut(text, _MAX_PROSE_LENGTH))
        )
        return [
            [visible(line.strip().replace("\t", " ")) for line in part.split("\n")] for part in paragraphs
        ]


def literal(text: str) -> str:
    """The text as a Markdown code span, shortened and with control characters made visible."""
    shown = visible(_cut(text, _MAX_LINE_LENGTH))
    fence = _fence(shown, shortest=1)
    padding = " " if len(fence) > 1 else ""
    return f"{fence}{padding}{shown}{padding}{fence}"


def inline(text: str) -> str:
    """Escapes an untrusted sentence for Markdown, keeping only its code spans."""
    parts = re.split(
        r"(?<!`)`([^`]+)`(?!`)", visible(_cut(text, _MAX_PROSE_LENGTH).replace("\n", " ")).strip()
    )
    return "".join(literal(part) if n % 2 else _MARKUP.sub(r"\\\g<0>", part) for n, part in enumerate(parts))


def code_block(text: str, language: str) -> str:
    shown = "\n".join(visible(line.replace("\t", " ")) for line in text.split("\n"))
    fence = _fence(shown, shortest=3)
    return f"{fence}{language}\n{shown}\n{fence}"


def _fence(content: str, *, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in _BACKTICKS.findall(content))])


def _cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}…"
