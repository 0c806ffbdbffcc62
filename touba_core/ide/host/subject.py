"""One JSON file, together with the sources that it speaks of."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path

from touba_core.base.places import Ref
from touba_core.ide.host.files import HostFile, own_files
from touba_core.ide.host.needs import needs_in
from touba_core.ide.host.programs import Sources, all_entries, covered_folder, named_path, plans_of, refs_in
from touba_core.manifest.kinds import profile_file
from touba_core.manifest.needs import Needs
from touba_core.project.discovery import project_root
from touba_core.project.disk import is_searched
from touba_core.project.module import Item
from touba_core.project.program import Program
from touba_core.project.snapshot import Snapshot


class Subject:
    def __init__(self, snapshot: Snapshot, file: HostFile) -> None:
        self.snapshot = snapshot
        self.file = file
        self.root = project_root(snapshot, file.path) or file.path.parent
        self.sources = Sources(snapshot, file.path)

    @cached_property
    def programs(self) -> list[Program]:
        entries = all_entries(self.snapshot, self.file, self.sources)
        return [self.snapshot.program(entry.path) for entry in entries if entry.module]

    @cached_property
    def needs(self) -> Needs:
        src = covered_folder(self.snapshot, self.file)
        modules = {module.path: module for program in self.programs for module in program.modules.values()}
        covered = (module for path, module in modules.items() if src and path.is_relative_to(src))
        declared = [
            module.declaration(name) for module in covered for name in module.scope.outline.declarations
        ]
        return needs_in(self.programs, filter(None, [*declared, *map(self.declaration, refs_in(self.file))]))

    @property
    def name(self) -> str:
        path = self.file.path
        return (path.relative_to(self.root) if path.is_relative_to(self.root) else path).as_posix()

    def speaks_of(self, source: Path) -> bool:
        return any(module.path == source for program in self.programs for module in program.modules.values())

    def declaration(self, ref: Ref) -> Item | None:
        outline = self.sources.declaring(ref)
        if outline is None:
            return None
        loaded = (program.modules.get(ref.module) for program in self.programs)
        module = next((module for module in loaded if module and module.path == outline.path), None)
        return (module or self.snapshot.program(outline.path).entry).declaration(ref.name)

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
            or any(ref.module in program.load.absences for program in self.programs)
        )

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
