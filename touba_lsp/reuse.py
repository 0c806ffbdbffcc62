"""Keeps what was worked out for one request on a document until the next."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterable
from typing import Generic, TypeVar
from weakref import WeakKeyDictionary

from touba_lsp.documents import Document, View

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

# A quote inside a JSON string is escaped, so this never matches in an author's text.
_LINE_NUMBER = re.compile(r'(?<="line":)\d+')


class Movable:
    """JSON whose line numbers can all be moved by the same amount."""

    def __init__(self, text: str, line: int) -> None:
        self._text, self._line = text, line
        self._template = _LINE_NUMBER.sub("%d", text.replace("%", "%%"))
        self._lines = [int(number) - line for number in _LINE_NUMBER.findall(text)]

    def at(self, line: int) -> str:
        if line != self._line:
            self._text, self._line = self._template % tuple([line + n for n in self._lines]), line
        return self._text


class PerDocument(Generic[V]):
    """A value that goes when its document is closed. A file that is not open gets a new one each time."""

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


def renew(known: dict[K, V], keys: Iterable[K], compute: Callable[[K], V]) -> None:
    """Makes `known` hold just these keys, and computes only those that are new."""
    wanted = set(keys)
    for key in known.keys() - wanted:
        del known[key]
    for key in wanted - known.keys():
        known[key] = compute(key)
