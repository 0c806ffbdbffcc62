"""Hands a library on from one snapshot to the next."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Set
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
        self._own: dict[tuple[Path, bool], Library] = {}

    def shared(self, layout: Layout, files: Files) -> Library:
        library = self._shared[layout.key] = self._after(self._shared.get(layout.key), layout, {}, files)
        return library

    def own(self, entry: Path, layout: Layout, given: Mapping[str, Path], files: Files) -> Library:
        """For a program with modules that a search would not find, such as an entry of any name."""
        key = entry, len(given) > 1
        library = self._own[key] = self._after(self._own.get(key), layout, given, files)
        return library

    def _after(
        self, last: Library | None, layout: Layout, given: Mapping[str, Path], files: Files
    ) -> Library:
        if last is None or (last.layout, last.given) != (layout, given):
            return Library(layout, given, files, self.cache)
        return last if last.files is files else last.successor(files)

    def release(self, entry: Path) -> None:
        for has_others in (False, True):
            self._own.pop((entry, has_others), None)

    def keep_only(self, entries: Set[Path], others: Set[Path], layouts: Iterable[Layout]) -> None:
        """Frees all but these files, and the libraries of these layouts in which one of them is."""
        self.unsettled &= entries
        wanted, keys = {*entries, *others}, {layout.key for layout in layouts}
        self._own = {key: one for key, one in self._own.items() if key[0] in entries}
        self._shared = {
            key: one
            for key, one in self._shared.items()
            if key in keys and not wanted.isdisjoint(one.paths())
        }
        libraries = [*self._own.values(), *self._shared.values()]
        self.cache.keep_only(wanted.union(*(library.paths() for library in libraries)))
