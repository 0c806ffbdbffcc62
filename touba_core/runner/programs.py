"""Compiling a program for a run, and what can be told from it beforehand: its entries and what each reaches.

The language server and `touba check` import this, so the compiler and the runtime are loaded on first use.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple
from weakref import WeakKeyDictionary

from touba_core.base.codes import Error, Warn
from touba_core.base.diagnostic import counted
from touba_core.base.refs import Ref, ref_kind
from touba_core.project.disk import real_path
from touba_core.project.program import Program, Report, ReportedWarnings, in_file_order
from touba_core.project.snapshot import Snapshot, UnreadableError
from touba_core.runner.errors import CannotRunError, InputError

if TYPE_CHECKING:
    from touba_core.runtime.program import LoadedProgram as RuntimeProgram

_MAX_NOTES = 10


def can_start(ref: Ref) -> bool:
    # An agent accepts only the callers that it names, and a front end is never one of them.
    return ref.kind in ("strategy", "skill", "function", "tool", "trigger")


class CompiledProgram:
    """A program's AIR, from the compiler, a file or a journal. Threads may share it."""

    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def loaded(self) -> RuntimeProgram:
        """The validated and indexed AIR. The first use is slow, and may raise `AdmissionError`."""
        from touba_core.runtime.admission import load_program

        return load_program(self.text)

    def entry(self, wanted: str | None) -> str:
        """Resolves a ref or a name as a run does, but finds triggers too. None means the default entry."""
        from touba_core.runtime.admission import find_entry
        from touba_core.runtime.errors import AdmissionError

        try:
            return find_entry(self.loaded, wanted, or_trigger=True)
        except AdmissionError as error:
            raise CannotRunError(error.message) from None

    @property
    def agents(self) -> list[str]:
        return [agent.id for agent in self.loaded.document.definitions.agents]

    def reached(self, entry: str, kind: str) -> list[str]:
        """Lists the refs of one kind, such as `tool`, that a run of the entry may call."""
        from touba_core.air.links import reached_from

        return sorted(ref for ref in reached_from(self.loaded.document, entry) if ref_kind(ref) == kind)


_compiled: WeakKeyDictionary[Program, CompiledProgram] = WeakKeyDictionary()


def compiled(program: Program) -> CompiledProgram:
    """Compiles a program once. Any thread may call it, after `errors` has shown that all of it is checked."""
    from touba_core.compiler.linker import program_text

    if program not in _compiled:
        _compiled[program] = CompiledProgram(program_text(program))
    return _compiled[program]


def refuse_errors(snapshot: Snapshot, program: Program) -> None:
    if errors := program.errors:
        path, start, _ = errors[0].span
        line = snapshot.source(path).line_at(start)[0] + 1
        count = "an error" if len(errors) == 1 else f"{len(errors)} errors"
        raise CannotRunError(
            f"The program has {count}, so it cannot run. {path.name}:{line}: {errors[0].message}"
        )


class Diagnostic(NamedTuple):
    """An error or a warning in a source. Lines and columns count from 1, and columns count characters."""

    severity: Literal["error", "warning"]
    code: str
    message: str
    help: str | None
    path: Path
    line: int
    column: int

    @classmethod
    def unreadable(cls, path: Path, message: str) -> Diagnostic:
        return cls("error", str(Error.SourceUnreadable), message, None, path, 1, 1)

    def __str__(self) -> str:
        return f"{self.path}:{self.line}:{self.column}: {self.severity}[{self.code}]: {self.message}"


class CompileError(Exception):
    """A program has errors, or one of its files cannot be read."""

    def __init__(
        self, message: str, diagnostics: list[Diagnostic], source: tuple[Snapshot, list[Report]] | None = None
    ) -> None:
        super().__init__(message)
        self.diagnostics = diagnostics
        # What a terminal needs to draw the errors. None if a file could not be read.
        self.source = source
        # A traceback shows notes, so that the errors are seen even if nothing catches this.
        for diagnostic in diagnostics[:_MAX_NOTES] if source else ():
            self.add_note(str(diagnostic))


def diagnostics_of(snapshot: Snapshot, reports: Iterable[Report]) -> list[Diagnostic]:
    found = []
    for report in in_file_order(reports):
        path, start, _ = report.span
        line, before = snapshot.source(path).line_at(start)
        severity: Literal["error", "warning"] = "error" if isinstance(report.code, Error) else "warning"
        found.append(
            Diagnostic(
                severity, str(report.code), report.message, report.help, path, line + 1, len(before) + 1
            )
        )
    return found


def is_source(path: Path) -> bool:
    return path.suffix.lower() == ".tb"


def readable_program(snapshot: Snapshot, entry: Path) -> Program:
    program = snapshot.program(entry)
    if program.unreadable:
        raise UnreadableError(str(program.unreadable[0]))
    return program


def warnings_of(snapshot: Snapshot, program: Program, told: ReportedWarnings | None = None) -> list[Report]:
    """Lists a program's warnings. Hints are left to editors, where they only fade code."""
    own = (report for report in snapshot.advice(program.entry.path) if isinstance(report.code, Warn))
    return [*own, *program.linked_warnings(told)]


def compile_file(snapshot: Snapshot, path: Path) -> CompiledProgram:
    """Compiles a source, or reads any other file as AIR. Raises `CompileError` or `InputError`."""
    from touba_core.runner.files import read_text

    if not is_source(path):
        return CompiledProgram(read_text(path))
    try:
        program = readable_program(snapshot, real_path(path))
    except UnreadableError as error:
        raise InputError(str(error)) from error
    if errors := program.errors:
        message = f"{path} has {counted(len(errors), 'error')}."
        raise CompileError(message, diagnostics_of(snapshot, errors), (snapshot, errors))
    return compiled(program)
