"""A compiled program, and what can be told from it before a run: its entries, and what each one reaches.

The language server imports this at start-up, so the compiler and the runtime are loaded on first use.
"""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from touba_core.base.refs import Ref, ref_kind
from touba_core.project.program import Program
from touba_core.project.snapshot import Snapshot
from touba_core.runner.errors import CannotRunError

if TYPE_CHECKING:
    from touba_core.runtime.program import Program as RuntimeProgram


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
            return wanted if wanted in self.loaded.triggers else find_entry(self.loaded, wanted)
        except AdmissionError as error:
            raise CannotRunError(error.message) from None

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
