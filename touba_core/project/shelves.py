"""Hands a library on from one snapshot to the next."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Set
from pathlib import Path

from touba_core.project.cache import Cache
from touba_core.project.files import Files
from touba_core.project.layout import Layout
from touba_core.project.library import Library


class Shelves:
    def __init__(self) -> None:
        self.cache = Cache()
        # The entries whose imports were too many to check at once, and are not all checked yet.
        self.unsettled: set[Path] = set()
        self._shared: dict[Hashable, Library] = {}
        self._own: dict[Path, Library] = {}

    def shared(self, layout: Layout, files: Files) -> Library:
        last = self._shared.get(layout.key)
        library = self._shared[layout.key] = (
            _moved(last, files) if last else Library(layout, {}, files, self.cache)
        )
        return library

    def own(self, entry: Path, name: str, shared: Library) -> Library:
        """For an entry that a search for its name would not find, such as a `main.tb`."""
        last = self._own.get(entry)
        if last and (last.layout, last.given) == (shared.layout, {name: entry}):
            self._own[entry] = _moved(last, shared.files)
        else:
            self._own[entry] = shared.giving({name: entry})
        return self._own[entry]

    def release(self, entry: Path) -> None:
        self._own.pop(entry, None)

    def keep_only(self, entries: Set[Path], others: Set[Path], layouts: Iterable[Layout]) -> None:
        """Frees all but these files, and the libraries of these layouts in which one of them is."""
        self.unsettled &= entries
        wanted, keys = {*entries, *others}, {layout.key for layout in layouts}
        self._own = {key: one for key, one in self._own.items() if key in entries}
        self._shared = {
            key: one
            for key, one in self._shared.items()
            if key in keys and not wanted.isdisjoint(one.paths())
        }
        libraries = [*self._own.values(), *self._shared.values()]
        self.cache.keep_only(wanted.union(*(library.paths() for library in libraries)))


def _moved(library: Library, files: Files) -> Library:
    return library if library.files is files else library.successor(files)
