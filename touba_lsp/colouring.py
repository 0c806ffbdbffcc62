"""The semantic tokens of one document, and what the client has of them."""

from __future__ import annotations

from itertools import count

from touba_core.base.spans import Ref
from touba_core.ide.semantic_tokens import chunk_tokens, enums_of
from touba_core.project.module import Module
from touba_core.semantics.facts import Facts
from touba_core.syntax.chunk import Chunk
from touba_core.syntax.source_file import BYTE_ORDER_MARK
from touba_lsp import token_data
from touba_lsp.documents import View
from touba_lsp.token_data import Codes, Encoded, Piece

# A chunk, its facts, and whether it follows a byte order mark.
_Key = tuple[Chunk, Facts | None, bool]

# Across documents, so that an id from before a file was closed and opened again matches nothing.
_result_ids = map(str, count())


class Colouring:
    def __init__(self) -> None:
        self._known: dict[_Key, Encoded | None] = {}
        self._enums: set[Ref] = set()
        self._result_id: str | None = None
        self._sent: list[Piece] = []

    def full(self, view: View, codes: Codes, previous_id: str | None = None) -> str:
        """As edits if the client still has the result of that id."""
        pieces = self._pieces(view, codes)
        if previous_id is not None and previous_id == self._result_id:
            content = f'"edits":{token_data.edits(self._sent, pieces)}'
        else:
            content = f'"data":{token_data.data(pieces)}'
        self._result_id, self._sent = next(_result_ids), pieces
        return f'{{"resultId":"{self._result_id}",{content}}}'

    def between(self, view: View, codes: Codes, start: int, end: int) -> str:
        """Whole chunks, as LSP allows."""
        file = view.snapshot.source(view.path)
        wanted = range(file.index_at(start), file.index_at(max(end - 1, start)) + 1)
        return f'{{"data":{token_data.data(self._pieces(view, codes, wanted))}}}'

    def _pieces(self, view: View, codes: Codes, wanted: range | None = None) -> list[Piece]:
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
                known[key] = token_data.encode(chunk, tokens, codes, columns, margin) if tokens else None
            if encoded := known[key]:
                line = first_lines[index]
                pieces.append(Piece(line + encoded.first_line - last_line, encoded.json, encoded.size))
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
    if chunks[0].text == BYTE_ORDER_MARK and len(chunks) > 1:
        keys[1] = keys[1][0], keys[1][1], True
    return keys
