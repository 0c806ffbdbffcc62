"""Which of a library's modules belong to one program."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from touba_core.project.library import Library
from touba_core.project.module import Module


class Modules(Mapping[str, Module]):
    """In the order of loading. Imports are followed only as far as a question needs."""

    def __init__(self, library: Library, entry: str, loaded: Iterable[str] | None) -> None:
        self._library = library
        self._order = list(loaded or [entry])
        self._found = set(self._order)
        self._followed = len(self._order) if loaded else 0
        # Those from which imports lead to all the others.
        self.roots = [*self._order, *library.layout.preloaded]

    def __contains__(self, name: object) -> bool:
        while name not in self._found and self._follow_next():
            pass
        return name in self._found

    def __getitem__(self, name: str) -> Module:
        if name not in self:
            raise KeyError(name)
        return self._library.module(name)

    def __iter__(self) -> Iterator[str]:
        index = 0
        while index < len(self._order) or self._follow_next():
            if index < len(self._order):
                yield self._order[index]
                index += 1

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def _follow_next(self) -> bool:
        if self._followed == len(self._order):
            return False
        library = self._library
        outline = library.search(self._order[self._followed]).outline
        assert outline is not None
        for name in [*outline.imported_modules, *([] if self._followed else library.layout.preloaded)]:
            if name not in self._found and library.search(name).outline:
                self._found.add(name)
                self._order.append(name)
        self._followed += 1
        return True
