"""Compiles the `when` of a rule for the solver."""

from __future__ import annotations

from touba_core.air.loader import Loaded
from touba_core.compiler.linker import compile_program
from touba_core.debug.evaluation import lower_expression, with_all_data
from touba_core.project.program import Program
from touba_core.review.rule_checks import ToolScope
from touba_core.runtime.program import LoadedProgram
from touba_core.semantics.types import BOOLEAN
from touba_core.verification.results import Condition


class ConditionCompiler:
    """Compiles conditions, and each tool's program only once."""

    def __init__(self) -> None:
        # The programs of the rules' tools, with all the types and constants that a `when` may name.
        self._data: dict[Program, LoadedProgram] = {}

    def compile(self, tool: ToolScope, text: str) -> Condition | None:
        """The result is None if the condition or the tool's program has errors."""
        program, checked = tool.program, tool.expression(text)
        if program.errors or program.unreadable or checked.errors or checked.type != BOOLEAN:
            return None
        if program not in self._data:
            linked = LoadedProgram(Loaded(compile_program(program), digest=""))
            self._data[program] = with_all_data(linked, program)
        compiled = lower_expression(checked, program.modules[tool.tool.ref.module])
        return Condition(compiled.handle, compiled.graph, self._data[program])
