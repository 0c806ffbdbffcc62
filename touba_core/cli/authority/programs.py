"""From paths to analysed programs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from touba_core.authority.analysis import Analysis
from touba_core.cli.inputs import entries_in
from touba_core.compiler.linker import compile_program
from touba_core.ide.authority.baseline import PROFILE
from touba_core.ide.authority.outline import Outline
from touba_core.ide.authority.summary import Sources
from touba_core.ide.running.roots import host_file, root_above
from touba_core.manifest.file_kinds import MANIFEST_FILE
from touba_core.manifest.model import Manifest
from touba_core.project.disk import is_json
from touba_core.project.program import Program
from touba_core.project.snapshot import Snapshot
from touba_core.runner.errors import InputError
from touba_core.runner.files import as_model, read_json
from touba_core.runner.programs import readable_program
from touba_core.runtime.options import Options


@dataclass
class Examined:
    program: Program
    analysis: Analysis
    manifest: Path | None
    # That of the project's root, where the one that was built comes first. It is compared all the same.
    hidden_manifest: tuple[Path, Manifest] | None
    # The modules that it imports, and that are told of as programs of their own.
    told_elsewhere: set[str]

    @cached_property
    def entries(self) -> dict[str, Path]:
        """Each with the file that declares it."""
        modules = {ref: ref.partition(":")[2].partition("/")[0] for ref in self.analysis.starts}
        files = self.program.modules
        return {
            ref: files[module].path for ref, module in modules.items() if module not in self.told_elsewhere
        }

    @cached_property
    def outline(self) -> Outline:
        return Outline(self.analysis, Sources(self.program))


def examine(
    snapshot: Snapshot,
    paths: Sequence[Path],
    manifest: Path | None,
    options: Options,
    *,
    finds_manifest: bool,
) -> list[Examined]:
    """It exits if one has errors."""
    files = entries_in(paths)
    if json_file := next(filter(is_json, files), None):
        raise InputError(f"{json_file} is JSON. Name the `.tb` source, since routes lead into it.")
    programs = [readable_program(snapshot, file) for file in files]
    if errors := [error for program in programs for error in program.errors]:
        # Imported here because a program that compiles should not pay for loading rich.
        from touba_core.cli import diagnostics

        diagnostics.show(snapshot, errors)
        raise SystemExit(1)
    read = cache(lambda path: as_model(Manifest, read_json(path), path))
    asked_for, found = set(files), []
    for file, program in zip(files, programs, strict=True):
        path = manifest or (host_file(root_above(file), PROFILE, MANIFEST_FILE) if finds_manifest else None)
        analysis = Analysis(compile_program(program), read(path) if path else None, options)
        others = {name for name, module in program.modules.items() if module.path in asked_for}
        at_root = root_above(file) / MANIFEST_FILE
        is_hidden = manifest is None and path not in (None, at_root) and at_root.is_file()
        hidden = (at_root, read(at_root)) if is_hidden else None
        found.append(Examined(program, analysis, path, hidden, others - {program.entry.name}))
    return found
