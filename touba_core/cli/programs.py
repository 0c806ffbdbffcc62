"""The AIR of a file that is either source or AIR already."""

from __future__ import annotations

from pathlib import Path

from touba_core.cli.inputs import readable_program
from touba_core.cli.json_text import InputError, read_text
from touba_core.project.disk import real_path
from touba_core.project.program import Report
from touba_core.project.snapshot import Snapshot, UnreadableError


class CompileError(Exception):
    def __init__(self, path: Path, snapshot: Snapshot, errors: list[Report]) -> None:
        super().__init__(f"{path} has {len(errors)} error{'' if len(errors) == 1 else 's'}.")
        self.snapshot = snapshot
        self.errors = errors

    def show(self) -> None:
        # Imported here because a program that compiles should not pay for loading rich.
        from touba_core.cli import terminal

        terminal.show(self.snapshot, self.errors)


def is_source(path: Path) -> bool:
    return path.suffix.lower() == ".tb"


def air_of(snapshot: Snapshot, path: Path) -> str:
    if not is_source(path):
        return read_text(path)
    try:
        program = readable_program(snapshot, real_path(path))
    except UnreadableError as error:
        raise InputError(str(error)) from error
    if program.errors:
        raise CompileError(path, snapshot, program.errors)
    # Imported here because AIR needs no compiler.
    from touba_core.compiler.linker import program_text

    return program_text(program)
