"""Evaluates the author's expressions at a stop, and prints values as they would be written in Touba.

An expression calls nothing, so evaluating one cannot affect the run.
"""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping
from copy import copy
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from touba_core.air import model as air
from touba_core.air.loader.type_syntax import DATE, FLOAT, type_as_source
from touba_core.base.printable import visible
from touba_core.base.refs import element_type, optional_type
from touba_core.compiler.checked_item import CheckedItem, SourceLocator, type_ref
from touba_core.compiler.lower_declarations import ModuleLowering
from touba_core.compiler.lower_expressions import ExpressionBuilder
from touba_core.debug.source_map import DebugError
from touba_core.project.module import Item, Module
from touba_core.project.program import Program
from touba_core.runtime import program as running
from touba_core.runtime.errors import RunError
from touba_core.runtime.evaluator import Evaluator
from touba_core.runtime.secrets import Secrets
from touba_core.runtime.validation import is_optional
from touba_core.runtime.value_types import Types
from touba_core.runtime.values import MAX_ELEMENTS, Object, Value, compact
from touba_core.semantics.body.lone_expression import LoneExpression, check_lone_expression
from touba_core.semantics.facts import Local
from touba_core.semantics.scope import Environment

_MAX_SECONDS = 2


class CompiledExpression(NamedTuple):
    type_ref: str
    handle: str
    graph: running.IndexedGraph

    def value(self, program: running.LoadedProgram, scope: Object) -> Value:
        deadline = time.monotonic() + _MAX_SECONDS

        def poll() -> None:
            if time.monotonic() > deadline:
                raise DebugError(f"The expression timed out after {_MAX_SECONDS} seconds.")

        try:
            return Evaluator(program, self.graph, MAX_ELEMENTS, poll).value(self.handle, scope)
        except RunError as error:
            raise DebugError(error.message) from None


def compile_expression(
    text: str, program: Program, module: Module, visible: Mapping[str, Local]
) -> CompiledExpression:
    scopes = {name: one.scope for name, one in program.modules.items()}
    checked = check_lone_expression(text.strip(), Environment(module.scope, scopes.get), visible)
    if checked.errors:
        raise DebugError(f"{checked.errors[0].message} {checked.errors[0].help or ''}".strip())
    return lower_expression(checked, module)


def lower_expression(checked: LoneExpression, module: Module) -> CompiledExpression:
    """Compiles an expression that has no errors."""
    chunk, value = checked.chunk, checked.value
    assert chunk.item is not None
    assert value is not None
    source = CheckedItem(Item(module.path, 0, chunk, checked.facts), _locator(module))
    lowering = ExpressionBuilder(source, "evaluated")
    handle, node = lowering.lower(value), air.GiveNode(id="give")
    graph = air.Graph(
        id="evaluated",
        owner_ref="debugger",
        entry_node_id=node.id,
        nodes=[node],
        edges=[],
        expressions=lowering.entries,
    )
    return CompiledExpression(type_ref(checked.type), handle, running.IndexedGraph(graph))


@lru_cache(maxsize=8)
def _locator(module: Module) -> SourceLocator:
    return SourceLocator(module, Path())


def with_all_data(linked: running.LoadedProgram, program: Program) -> running.LoadedProgram:
    """Adds the types and constants that linking left out, since the author's expression may name any."""
    data: list[air.Definition] = []
    for module in program.modules.values():
        lowering = ModuleLowering(module, Path())
        for name in module.scope.outline.names_of("constant", "type"):
            data.append(lowering.declaration(name).definition)
    widened = copy(linked)
    widened.types = Types(one for one in data if isinstance(one, air.TypeDefinition))
    widened.constants = {one.id: one for one in data if isinstance(one, air.Constant)}
    return widened


MAX_PREVIEW_LENGTH, LONGEST_TEXT = 200, 100_000
# A pseudo-type for the debugger's own descriptions, which are printed without quotes.
PROSE = "prose"


class Variable(NamedTuple):
    name: str
    value: Value
    # Empty if it is not known.
    type_ref: str = ""
    # An expression that evaluates to it, if there is one.
    expression: str | None = None

    @property
    def type_name(self) -> str:
        return "" if self.type_ref in ("", PROSE) else type_as_source(self.type_ref)

    @property
    def opened(self) -> Variable:
        """The variable without its optional wrappers, so that it expands to the parts of what it holds."""
        if (inner := optional_type(self.type_ref)) and is_optional(self.value):
            return Variable(self.name, self.value.get("value"), inner).opened
        return self


class Printer:
    """Prints values and lists their parts. Every value shown passes through here, so it redacts secrets."""

    def __init__(self, types: Types, secrets: Secrets) -> None:
        self._types = types
        self._secrets = secrets

    def text(self, variable: Variable, max_length: int = MAX_PREVIEW_LENGTH) -> str:
        """A value's text, built only up to the limit, since shared parts can make the whole enormous."""
        pieces, size = [], 0
        for piece in self._pieces(variable, max_length):
            pieces.append(piece)
            if (size := size + len(piece)) > max_length:
                return visible("".join(pieces)[:max_length]) + "…"
        return visible("".join(pieces))

    def parts(self, variable: Variable, start: int = 0, count: int | None = None) -> Iterator[Variable]:
        _, value, type_ref, expression = variable.opened
        end = None if count is None else start + count
        if isinstance(value, list):
            element = element_type(type_ref) or ""
            for index in range(len(value))[start:end]:
                part = value[index]
                # A list that the debugger builds holds variables, which have their own types.
                yield part if isinstance(part, Variable) else Variable(f"[{index}]", part, element)
        elif isinstance(value, dict):
            declared = self._types.get(type_ref)
            fields = {field.name: field.type_ref for field in declared.fields} if declared else {}
            for name in [name for name in fields | value if name in value][start:end]:
                if isinstance(part := value[name], Variable):
                    yield part
                else:
                    path = f"{expression}.{name}" if expression and name in fields else None
                    yield Variable(visible(self._secrets.redacted(name)), part, fields.get(name, ""), path)

    def _pieces(self, variable: Variable, max_length: int) -> Iterator[str]:
        _, value, type_ref, _ = variable
        declared = self._types.get(type_ref)
        if (inner := optional_type(type_ref)) and is_optional(value):
            if value["present"]:
                yield "some("
                yield from self._pieces(Variable("", value["value"], inner), max_length)
                yield ")"
            else:
                yield f"none({type_as_source(inner)})"
        elif isinstance(value, list):
            yield "["
            for index, part in enumerate(self.parts(variable)):
                yield ", " if index else ""
                yield from self._pieces(part, max_length)
            yield "]"
        elif isinstance(value, dict):
            yield f"record {declared.name} {{" if declared else "{"
            for index, part in enumerate(self.parts(variable)):
                yield f"{',' if index else ''} {part.name} as "
                yield from self._pieces(part, max_length)
            yield " }"
        elif isinstance(value, str):
            text = self._secrets.redacted(value)[: max_length + 1]
            if declared and declared.variants:
                yield f"{declared.name}.{text}"
            elif type_ref == DATE:
                yield f"date({compact(text)})"
            else:
                yield text if type_ref == PROSE else compact(text)
        elif value is None:
            yield "nothing"
        else:
            fraction = ".0" if type_ref == FLOAT and type(value) is int else ""
            yield self._secrets.redacted(compact(value)) + fraction
