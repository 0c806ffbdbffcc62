"""Semantic tokens in LSP's encoding, where each token is placed relative to the one before it.

Only the very first number of a chunk then depends on the rest of the file, so its JSON can be kept.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple, get_args

from lsprotocol import types

from touba_core.base.sequences import common_start
from touba_core.base.spans import Span
from touba_core.ide.semantic_tokens import Modifier, Style, TokenType
from touba_core.syntax.chunk import Chunk
from touba_lsp.columns import Columns

LEGEND = types.SemanticTokensLegend(get_args(TokenType), get_args(Modifier))

_MORE_GENERAL = {
    **dict.fromkeys(("struct", "enum", "class"), "type"),
    **dict.fromkeys(("parameter", "property", "enumMember"), "variable"),
    "event": "function",
}


class Codes(dict[Style, str | None]):
    """The last two numbers of a token. None if the client knows neither its type nor a more general one."""

    def __init__(self, offered: types.SemanticTokensClientCapabilities | None) -> None:
        self._types = (offered and offered.token_types) or LEGEND.token_types
        self._modifiers = offered.token_modifiers if offered else LEGEND.token_modifiers

    def __missing__(self, style: Style) -> str | None:
        name = next((one for one in (style.type, _MORE_GENERAL.get(style.type)) if one in self._types), None)
        bits = sum(
            1 << LEGEND.token_modifiers.index(one) for one in style.modifiers if one in self._modifiers
        )
        code = self[style] = name and f"{LEGEND.token_types.index(name)},{bits}"
        return code


class Encoded(NamedTuple):
    """The tokens of one chunk."""

    first_line: int
    last_line: int
    # All of its numbers but the first, and how many it has with that one.
    json: str
    size: int


class Piece(NamedTuple):
    """A chunk's tokens at their place in a file."""

    lines_down: int
    json: str
    size: int


def encode(
    chunk: Chunk, tokens: list[tuple[Span, Style]], codes: Codes, columns: Columns, margin: int
) -> Encoded | None:
    """`margin` is the column at which the chunk starts, which a byte order mark moves."""
    text, starts, is_ascii = chunk.text, chunk.line_starts, chunk.text.isascii()
    found: list[str] = []
    first_line = last_line = last_start = 0
    for (start, end), style in tokens:
        if (code := codes[style]) is None:
            continue
        line = bisect_right(starts, start) - 1
        # To an editor a lone CR in a string or a comment ends the line, and a token must not cross one.
        if (line_break := text.find("\r", start, end)) >= 0:
            end = line_break
        if start == end:
            continue
        since = last_start if found and line == last_line else starts[line]
        right = start - since if is_ascii else columns.width(text[since:start])
        length = end - start if is_ascii else columns.width(text[start:end])
        if found:
            found.append(f"{line - last_line},{right},{length},{code}")
        else:
            first_line = line
            found.append(f"{right if line else right + margin},{length},{code}")
        last_line, last_start = line, start
    return Encoded(first_line, last_line, ",".join(found), 5 * len(found)) if found else None


def data(pieces: Sequence[Piece]) -> str:
    return f"[{','.join([f'{lines_down},{rest}' for lines_down, rest, _ in pieces])}]"


def edits(old: Sequence[Piece], new: Sequence[Piece]) -> str:
    """One edit, from the first chunk that differs to the last."""
    if old == new:
        return "[]"
    start = common_start(old, new)
    kept = common_start(old[start:][::-1], new[start:][::-1])
    before, deleted = (
        sum(piece.size for piece in part) for part in (old[:start], old[start : len(old) - kept])
    )
    return f'[{{"start":{before},"deleteCount":{deleted},"data":{data(new[start : len(new) - kept])}}}]'
