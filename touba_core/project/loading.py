"""Follows imports from an entry file to find the modules of its program."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from touba_core.base.codes import Error
from touba_core.base.diagnostic import listing
from touba_core.base.spelling import did_you_mean, nearest
from touba_core.project.disk import Unreadable
from touba_core.project.files import Files
from touba_core.project.layout import Layout
from touba_core.semantics.header import Absence
from touba_core.semantics.outline import Outline
from touba_core.semantics.remedies import UnknownModule
from touba_core.syntax.source_file import SourceFile


@dataclass(eq=False)
class Load:
    layout: Layout
    # By name, in the order of loading, so the entry is first.
    modules: dict[str, Outline] = field(default_factory=dict)
    # Files whose module name was taken by an earlier one.
    duplicates: list[Outline] = field(default_factory=list)
    absences: dict[str, Absence] = field(default_factory=dict)
    unreadable: list[Unreadable] = field(default_factory=list)
    # For each file, the module that the entry imports and that first led to it.
    reached_through: dict[Path, str] = field(default_factory=dict)


class Loader:
    def __init__(
        self, layout: Layout, files: Files, outline_of: Callable[[Path, SourceFile], Outline]
    ) -> None:
        self._load = Load(layout)
        self._files = files
        self._outline_of = outline_of
        self._seen: dict[Path, Outline | Unreadable] = {}
        self._queue: deque[Outline] = deque()

    def load(self, entry: Path, module_sources: Iterable[Path]) -> Load:
        load = self._load
        for path in (entry, *module_sources):
            self._add(path, path.stem)
        searched: set[str] = set()
        while self._queue:
            importer = self._queue.popleft()
            wanted = [line.module.text for line in importer.imports.values() if line.module.is_complete]
            is_entry = importer.path == entry
            for name in [*wanted, *load.layout.preloaded] if is_entry else wanted:
                if name not in load.modules and name not in searched:
                    searched.add(name)
                    self._search(name, name if is_entry else load.reached_through.get(importer.path, ""))
        load.absences = {name: self._absence(name) for name in searched if name not in load.modules}
        return load

    def _search(self, name: str, reached_through: str) -> None:
        for path in self._hits(name):
            self._load.reached_through.setdefault(path, reached_through)
            self._add(path, name)

    def _hits(self, name: str) -> list[Path]:
        return [path for path in map(self._files.find, self._load.layout.candidates(name)) if path]

    def _add(self, path: Path, name_if_unnamed: str) -> None:
        if path in self._seen:
            return
        source = self._files.source(path)
        if isinstance(source, Unreadable):
            self._seen[path] = source
            self._load.unreadable.append(source)
            return
        outline = self._seen[path] = self._outline_of(path, source)
        # A file with no usable `module` line has an error of its own. Its importers need no second one.
        if self._load.modules.setdefault(outline.module or name_if_unnamed, outline) is outline:
            self._queue.append(outline)
        else:
            self._load.duplicates.append(outline)

    def _absence(self, name: str) -> Absence:
        message = f"There is no module `{name}`."
        for path in self._hits(name):
            found = self._seen[path]
            if isinstance(found, Unreadable):
                return Absence(
                    Error.SourceUnreadable, f"`{self._shown(path)}` cannot be read: {found.reason}."
                )
            help = f"`{self._shown(path)}` exists, but its `module` line says `{found.module}`."
            return Absence(Error.ImportModuleNotFound, message, help)
        paths = self._load.layout.candidates(name)
        places = [self._shown(path) for path in paths]
        help = (
            f"It would be the file {listing(places, 'or')}." if places else "Save this buffer in a project."
        )
        meant = self._nearest_module(name)
        remedy = UnknownModule(meant, paths[0] if paths else None)
        return Absence(Error.ImportModuleNotFound, message, did_you_mean(meant) or help, remedy)

    def _shown(self, path: Path) -> str:
        layout = self._load.layout
        base = layout.project_root or layout.roots[-1].parent
        return (path.relative_to(base) if path.is_relative_to(base) else path).as_posix()

    def _nearest_module(self, name: str) -> str | None:
        """Corrects the name part by part, so that only the folders on its way are listed."""
        *folders, last = name.split(".")
        for root in self._load.layout.roots:
            folder, parts = root, []
            for wanted, suffix in [*((part, "") for part in folders), (last, ".tb")]:
                names = [n.removesuffix(suffix) for n in self._files.disk[folder].names if n.endswith(suffix)]
                part = wanted if wanted in names else nearest(wanted, filter(str.isidentifier, names))
                if part is None:
                    break
                parts.append(part)
                folder /= part
            else:
                if ".".join(parts) != name:
                    return ".".join(parts)
        return None
