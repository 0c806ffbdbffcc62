"""Handles semantic tokens: full, delta and range requests.

LSP places each token relative to the one before it. So only the first number of a chunk depends on the rest
of the file, and the chunk's JSON can be cached.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from functools import cache
from itertools import count
from typing import NamedTuple

from lsprotocol import types

from touba_core.base.refs import Ref
from touba_core.base.sequences import common_prefix_length
from touba_core.base.spans import Span
from touba_core.ide.semantic_tokens import TokenStyle, chunk_tokens, enums_of
from touba_core.project.module import Module
from touba_core.semantics.facts import Facts
from touba_core.syntax.chunk import Chunk
from touba_core.syntax.source_file import BYTE_ORDER_MARK
from touba_lsp.columns import Columns
from touba_lsp.conversions import LEGEND
from touba_lsp.documents import View
from touba_lsp.handlers.caches import PerDocument
from touba_lsp.protocol import Serialised
from touba_lsp.server import ToubaServer

_MORE_GENERAL = {
    **dict.fromkeys(("struct", "enum", "class"), "type"),
    **dict.fromkeys(("parameter", "property", "enumMember"), "variable"),
    "event": "function",
}


class TokenCodes(dict[TokenStyle, str | None]):
    """Maps a style to a token's type and modifier numbers, or to None if the client has no such type."""

    def __init__(self, offered: types.SemanticTokensClientCapabilities | None) -> None:
        self._types = (offered and offered.token_types) or LEGEND.token_types
        self._modifiers = offered.token_modifiers if offered else LEGEND.token_modifiers

    def __missing__(self, style: TokenStyle) -> str | None:
        name = next((one for one in (style.type, _MORE_GENERAL.get(style.type)) if one in self._types), None)
        bits = sum(
            1 << LEGEND.token_modifiers.index(one) for one in style.modifiers if one in self._modifiers
        )
        code = self[style] = name and f"{LEGEND.token_types.index(name)},{bits}"
        return code


class EncodedChunk(NamedTuple):
    """The tokens of one chunk."""

    first_line: int
    last_line: int
    # The JSON of all its numbers but the first, and the count of all its numbers.
    json: str
    size: int


class PlacedChunk(NamedTuple):
    """A chunk's tokens at their place in a file."""

    lines_down: int
    json: str
    size: int


def encode(
    chunk: Chunk, tokens: list[tuple[Span, TokenStyle]], codes: TokenCodes, columns: Columns, margin: int
) -> EncodedChunk | None:
    """Encodes a chunk's tokens. `margin` is its starting column, which a byte order mark moves."""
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
    return EncodedChunk(first_line, last_line, ",".join(found), 5 * len(found)) if found else None


def data(pieces: Sequence[PlacedChunk]) -> str:
    return f"[{','.join([f'{lines_down},{rest}' for lines_down, rest, _ in pieces])}]"


def edits(old: Sequence[PlacedChunk], new: Sequence[PlacedChunk]) -> str:
    """Returns a single edit, from the first chunk that differs to the last."""
    if old == new:
        return "[]"
    start = common_prefix_length(old, new)
    kept = common_prefix_length(old[start:][::-1], new[start:][::-1])
    before, deleted = (
        sum(piece.size for piece in part) for part in (old[:start], old[start : len(old) - kept])
    )
    return f'[{{"start":{before},"deleteCount":{deleted},"data":{data(new[start : len(new) - kept])}}}]'


# A chunk, its facts, and whether it follows a byte order mark.
_Key = tuple[Chunk, Facts | None, bool]

# Ids are unique across documents, so that an id from before a file was reopened matches nothing.
_result_ids = map(str, count())


class DocumentTokens:
    """The semantic tokens of one document, and the last result sent to the client."""

    def __init__(self) -> None:
        self._known: dict[_Key, EncodedChunk | None] = {}
        self._enums: set[Ref] = set()
        self._result_id: str | None = None
        self._sent: list[PlacedChunk] = []

    def full(self, view: View, codes: TokenCodes, previous_id: str | None = None) -> str:
        """Returns all the tokens as JSON, or only the edits if `previous_id` names the last result."""
        pieces = self._pieces(view, codes)
        if previous_id is not None and previous_id == self._result_id:
            content = f'"edits":{edits(self._sent, pieces)}'
        else:
            content = f'"data":{data(pieces)}'
        self._result_id, self._sent = next(_result_ids), pieces
        return f'{{"resultId":"{self._result_id}",{content}}}'

    def between(self, view: View, codes: TokenCodes, start: int, end: int) -> str:
        """Returns the tokens of the whole chunks that overlap a range, as LSP allows."""
        file = view.snapshot.source(view.path)
        wanted = range(file.index_at(start), file.index_at(max(end - 1, start)) + 1)
        return f'{{"data":{data(self._pieces(view, codes, wanted))}}}'

    def _pieces(self, view: View, codes: TokenCodes, wanted: range | None = None) -> list[PlacedChunk]:
        program = view.snapshot.program(view.path)
        file, columns, known = program.entry.file, view.documents.columns, self._known
        keys = _keys(program.entry)
        self._forget_all_but(keys, enums_of(program))
        pieces, last_line, first_lines = [], 0, file.first_lines
        for index in range(len(keys)) if wanted is None else wanted:
            key = keys[index]
            if key not in known:
                chunk, facts, follows_mark = key
                margin = columns.width(BYTE_ORDER_MARK) if follows_mark else 0
                tokens = chunk_tokens(chunk, facts, self._enums)
                known[key] = encode(chunk, tokens, codes, columns, margin) if tokens else None
            if encoded := known[key]:
                line = first_lines[index]
                pieces.append(PlacedChunk(line + encoded.first_line - last_line, encoded.json, encoded.size))
                last_line = line + encoded.last_line
        return pieces

    def _forget_all_but(self, keys: list[_Key], enums: set[Ref]) -> None:
        stale = self._known.keys() - keys
        # Facts stay the same when a type that a declaration only names turns into an enum.
        for changed in enums ^ self._enums:
            stale.update(key for key in self._known if changed.name in key[0].text)
        for key in stale:
            del self._known[key]
        self._enums = enums


def _keys(module: Module) -> list[_Key]:
    chunks, checked = module.file.chunks, module.declarations
    keys: list[_Key] = [(chunk, checked.get(chunk), False) for chunk in chunks]
    for item in map(module.item, module.header):
        keys[module.file.index_at(item.offset)] = item.chunk, item.facts, False
    if module.file.start and len(chunks) > 1:
        keys[1] = keys[1][0], keys[1][1], True
    return keys


_tokens = PerDocument(DocumentTokens)


def full(ls: ToubaServer, view: View, params: types.SemanticTokensParams) -> Serialised:
    return Serialised(_tokens.of(view).full(view, _codes(ls)))


def delta(ls: ToubaServer, view: View, params: types.SemanticTokensDeltaParams) -> Serialised:
    return Serialised(_tokens.of(view).full(view, _codes(ls), params.previous_result_id))


def in_range(ls: ToubaServer, view: View, params: types.SemanticTokensRangeParams) -> Serialised:
    _, start, end = view.span(params.range)
    return Serialised(_tokens.of(view).between(view, _codes(ls), start, end))


@cache
def _codes(ls: ToubaServer) -> TokenCodes:
    return TokenCodes(ls.capability("text_document.semantic_tokens"))
