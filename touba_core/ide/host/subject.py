"""One JSON file, together with the sources that it speaks of."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path

from touba_core.base.codes import Error
from touba_core.base.places import Ref
from touba_core.ide.host.analysis import analysis_of
from touba_core.ide.host.files import HostFile, own_files
from touba_core.ide.host.needs import needs_in
from touba_core.ide.host.programs import all_entries, covered_folder, named_path, plans_of, refs_in
from touba_core.manifest.kinds import profile_file
from touba_core.manifest.needs import Needs
from touba_core.project.discovery import project_root
from touba_core.project.disk import is_searched
from touba_core.project.module import Item, Module
from touba_core.project.program import Program
from touba_core.project.snapshot import Snapshot
from touba_core.semantics.outline import Outline


def _is_sound(item: Item) -> bool:
    found = [*item.chunk.diagnostics, *(item.facts.diagnostics if item.facts else ())]
    return not any(isinstance(diagnostic.code, Error) for diagnostic in found)


class Subject:
    def __init__(self, snapshot: Snapshot, file: HostFile, only: Path | None = None) -> None:
        """With `only`, its needs are those of that one source's program, and no other is checked."""
        self.snapshot = snapshot
        self.file = file
        self.root = project_root(snapshot, file.path) or file.path.parent
        self._only = only
        self._analysis = analysis_of(snapshot)
        self.sources = self._analysis.sources_around(snapshot, file.path)

    @cached_property
    def entries(self) -> list[Outline]:
        return [entry for entry in all_entries(self.snapshot, self.file, self.sources) if entry.module]

    @property
    def unchecked_entries(self) -> list[Path]:
        return [entry.path for entry in self.entries if entry.path not in self._analysis.programs]

    def program(self, entry: Path) -> Program:
        return self._analysis.program(self.snapshot, entry)

    @cached_property
    def programs(self) -> list[Program]:
        paths = [self._only] if self._only else [entry.path for entry in self.entries]
        return [self.program(path) for path in paths]

    @cached_property
    def modules(self) -> dict[Outline, Module]:
        """Those of all its programs, each once."""
        found: dict[Outline, Module] = {}
        for program in self.programs:
            for module in program.modules.values():
                found.setdefault(module.scope.outline, module)
        return found

    @cached_property
    def needs(self) -> Needs:
        if self._only:
            return needs_in(self.programs)
        src = covered_folder(self.snapshot, self.file)
        covered = (module for module in self.modules.values() if src and src in module.path.parents)
        declared = [
            module.declaration(name) for module in covered for name in module.scope.outline.declarations
        ]
        return needs_in(self.programs, filter(None, [*declared, *map(self.declaration, refs_in(self.file))]))

    @cached_property
    def sure_needs(self) -> Needs:
        """Of the tools and agents that the file names, those whose needs no error can have cut short."""
        sure = Needs()
        whole: dict[Path, Needs] = {}
        for ref in refs_in(self.file):
            key = str(ref)
            if key in self.needs.tools and (item := self.declaration(ref)) and _is_sound(item):
                sure.tools[key] = self.needs.tools[key]
            elif key in self.needs.agents and (item := self.declaration(ref)):
                # Its own module's program links all that it uses, which another's may not.
                if item.path not in whole:
                    program = self.program(item.path)
                    whole[item.path] = Needs() if program.errors else needs_in([program])
                if key in whole[item.path].agents:
                    sure.agents[key] = whole[item.path].agents[key]
        return sure

    @property
    def name(self) -> str:
        path = self.file.path
        return (path.relative_to(self.root) if path.is_relative_to(self.root) else path).as_posix()

    def speaks_of(self, source: Path) -> bool:
        return any(outline.path == source for outline in self.sources.loaded_by(*self.entries))

    def declaration(self, ref: Ref) -> Item | None:
        outline = self.sources.declaring(ref)
        if outline is None:
            return None
        return (self.modules.get(outline) or self.program(outline.path).entry).declaration(ref.name)

    def may_exist(self, written: str) -> bool:
        """It does if it is declared, if an error may hide it, or if there are no sources to go by."""
        if not self.sources.own:
            return True
        ref = Ref.parse(written)
        if ref is None:
            return False
        # A file whose `module` line is being typed may be any module.
        nameless = self.sources.by_module.get("", ())
        return (
            self.sources.declaring(ref) is not None
            or any(home.may_declare(ref.name) for home in self.sources.by_module.get(ref.module, ()))
            or any(ref.name in home.declarations for home in nameless)
            or ref.module in self._absent_modules
        )

    @cached_property
    def _absent_modules(self) -> set[str]:
        return {name for program in self.programs for name in program.load.absences}

    def may_write(self, path: Path) -> bool:
        """The path comes from a JSON file, so it may lead anywhere, also through a link."""
        disk = self.snapshot.files.disk
        real = disk[path].real
        return (
            real.is_relative_to(self.root)
            and all(map(is_searched, real.relative_to(self.root).parts))
            and not any(disk[folder].is_file for folder in real.parents)
        )

    @property
    def handler_folders(self) -> list[Path]:
        """Its own, and then the other from which people start a run."""
        return list(dict.fromkeys([self.file.path.parent, self.root]))

    @cached_property
    def profiles(self) -> list[Path]:
        """The secrets profiles that go with a manifest. If there is none, where the usual one would be."""
        named = (
            named_path(self.snapshot, plan, "secrets_profile") for plan in plans_of(self.snapshot, self.file)
        )
        if planned := list(dict.fromkeys(filter(None, named))):
            return planned
        folder = self.file.path.parent
        if folder.parent == self.root / ".touba/build":
            return [self.root / profile_file(folder.name)]
        found = [other.path for other in own_files(self.snapshot, self.file.path, "secrets")]
        for place in self.handler_folders:
            if near := [path for path in found if path.parent == place]:
                return near
        return found or [self.root / profile_file("dev")]
