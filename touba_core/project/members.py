"""Which of a library's modules belong to one program."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from touba_core.project.library import Library
from touba_core.project.module import Module


class Modules(Mapping[str, Module]):
    """In the order of loading. Imports are followed only as far as a question needs."""

    def __init__(self, library: Library, entry: str, loaded: Iterable[str] | None) -> None:
        self._library = library
        self._entry = entry
        # Set only when it is whole, since a thread that compiles may ask at the same time.
        self._names = dict.fromkeys(loaded) if loaded else None
        # Those from which imports lead to all the others.
        self.roots = [*(self._names or [entry]), *library.layout.preloaded]

    def __contains__(self, name: object) -> bool:
        return name in (self._names or self._walk())

    def __getitem__(self, name: str) -> Module:
        if name not in self:
            raise KeyError(name)
        return self._library.module(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names or list(self._walk()))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def _walk(self) -> Iterator[str]:
        library, entry = self._library, self._entry
        order, seen = [entry], {entry}
        yield entry
        for importer in order:
            outline = library.search(importer).outline
            assert outline is not None
            for name in [*outline.imported_modules, *(library.layout.preloaded if importer == entry else ())]:
                if name not in seen and library.search(name).outline:
                    seen.add(name)
                    order.append(name)
                    yield name
        self._names = dict.fromkeys(order)
