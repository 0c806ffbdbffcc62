"""The content of a hover or of an item's documentation, rendered as Markdown or as plain text."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from touba_core.base.printable import visible
from touba_core.review.markdown import MAX_LINE_LENGTH, MAX_PROSE_LENGTH, code_block, cut, escaped, literal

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
        prose = ["  \n".join(map(escaped, lines)) for lines in self._prose()]
        return self._joined(code and code_block(code, "touba"), prose, self.ref and literal(self.ref))

    def plain(self) -> str:
        return self._joined(self._code(), ["\n".join(lines) for lines in self._prose()], self.ref)

    def _joined(self, code: str, prose: list[str], ref: str | None) -> str:
        facts = "\n".join(f"- {fact}" for fact in self.facts)
        return "\n\n".join(filter(None, [code, *prose, self.summary, facts, ref]))

    def _code(self) -> str:
        lines = [visible(cut(line, MAX_LINE_LENGTH).replace("\t", " ")) for line in self.code[:_MAX_LINES]]
        if len(self.code) > _MAX_LINES:
            lines.append(f"    # and {len(self.code) - _MAX_LINES} more")
        return "\n".join(lines)

    def _prose(self) -> list[list[str]]:
        paragraphs = (
            part for text in self.prose for part in re.split(r"\n\s*\n", cut(text, MAX_PROSE_LENGTH))
        )
        return [
            [visible(line.strip().replace("\t", " ")) for line in part.split("\n")] for part in paragraphs
        ]
