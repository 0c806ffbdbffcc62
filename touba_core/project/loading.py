"""Follows imports from an entry file to find all the files of its program, in the language's order."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from touba_core.project.disk import Unreadable
from touba_core.project.library import Library
from touba_core.semantics.outline import Outline


@dataclass(eq=False)
class Load:
    # By name, in the order of loading, so the entry is first.
    modules: dict[str, Outline] = field(default_factory=dict)
    # Files whose module name was taken by an earlier one.
    duplicates: list[Outline] = field(default_factory=list)
    # The modules that are imported and were not found.
    absences: set[str] = field(default_factory=set)
    unreadable: list[Unreadable] = field(default_factory=list)
    # For each file, the module that the entry imports and that first led to it.
    reached_through: dict[Path, str] = field(default_factory=dict)


def whole_load(library: Library, entry: Path, module_sources: Iterable[Path] = ()) -> tuple[Library, Load]:
    """With a library in which each name means the file that it does in this load."""
    load = Loader(library).load(entry, module_sources)
    unlike = {name: one.path for name, one in load.modules.items() if library.search(name).outline is not one}
    return library.giving(unlike) if unlike else library, load


class Loader:
    def __init__(self, library: Library) -> None:
        self._load = Load()
        self._library = library
        self._seen: set[Path] = set()
        self._queue: deque[Outline] = deque()

    def load(self, entry: Path, module_sources: Iterable[Path] = ()) -> Load:
        load, library = self._load, self._library
        for path in (entry, *module_sources):
            self._add(library.read(path), path.stem)
        searched: set[str] = set()
        while self._queue:
            importer = self._queue.popleft()
            wanted, is_entry = importer.imported_modules, importer.path == entry
            for name in [*wanted, *library.layout.preloaded] if is_entry else wanted:
                if name not in load.modules and name not in searched:
                    searched.add(name)
                    self._search(name, name if is_entry else load.reached_through.get(importer.path, ""))
        load.absences = searched - load.modules.keys()
        return load

    def _search(self, name: str, reached_through: str) -> None:
        for path, found in self._library.search(name).hits.items():
            self._load.reached_through.setdefault(path, reached_through)
            self._add(found, name)

    def _add(self, found: Outline | Unreadable, name_if_unnamed: str) -> None:
        if found.path in self._seen:
            return
        self._seen.add(found.path)
        if isinstance(found, Unreadable):
            self._load.unreadable.append(found)
        elif self._load.modules.setdefault(found.module or name_if_unnamed, found) is found:
            self._queue.append(found)
        else:
            self._load.duplicates.append(found)
