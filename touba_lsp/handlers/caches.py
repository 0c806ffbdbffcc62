"""Caches that keep a document's results from one request to the next."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Generic, TypeVar
from weakref import WeakKeyDictionary

from touba_core.syntax.chunk import Chunk
from touba_core.syntax.source_file import SourceFile
from touba_lsp.documents import Document, View

V = TypeVar("V")

# A quote inside a JSON string is escaped, so this never matches in an author's text.
_LINE_NUMBER = re.compile(r'(?<="line":)\d+')


class _Movable:
    """JSON whose line numbers can all be moved by the same amount."""

    __slots__ = ("_around", "_below", "line", "text")

    def __init__(self, text: str, line: int) -> None:
        self.text, self.line = text, line
        self._below = [int(number) - line for number in _LINE_NUMBER.findall(text)]
        # Joining is much faster than formatting, but works only if all the line numbers are equal.
        self._around: str | list[str] = (
            _LINE_NUMBER.sub("%d", text.replace("%", "%%")) if any(self._below) else _LINE_NUMBER.split(text)
        )

    def moved(self, line: int) -> str:
        around, self.line = self._around, line
        self.text = (
            around % tuple([line + n for n in self._below])
            if isinstance(around, str)
            else str(line).join(around)
        )
        return self.text


class ItemsAsJson:
    """A JSON array whose elements are cached for each item of a file, and renumbered when the item moves."""

    def __init__(self) -> None:
        self._known: dict[Chunk, _Movable] = {}
        self._settings: object = None

    def elements(
        self, file: SourceFile, write: Callable[[Chunk, int], str], settings: object = None
    ) -> list[str]:
        """Returns the elements. `write` takes a chunk and its offset, and may also depend on `settings`."""
        before = self._known if settings == self._settings else {}
        known, elements = {}, []
        for chunk, offset, line in zip(file.chunks, file.offsets, file.first_lines, strict=False):
            if chunk.item is None:
                continue
            if line == 0:
                # A byte order mark may shift its columns.
                text = write(chunk, offset)
            else:
                kept = known[chunk] = before.get(chunk) or _Movable(write(chunk, offset), line)
                text = kept.text if kept.line == line else kept.moved(line)
            if text:
                elements.append(text)
        self._known, self._settings = known, settings
        return elements


class PerDocument(Generic[V]):
    """A value that is kept until its document closes. A file that is not open gets a new one each time."""

    def __init__(self, create: Callable[[], V]) -> None:
        self._create = create
        self._values: WeakKeyDictionary[Document, V] = WeakKeyDictionary()

    def of(self, view: View) -> V:
        document = view.documents.find(view.uri)
        if document is None:
            return self._create()
        if document not in self._values:
            self._values[document] = self._create()
        return self._values[document]
