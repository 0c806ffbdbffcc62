"""The author's own expressions. The language's expressions call nothing, so none can touch the run."""

from __future__ import annotations

import time
from collections.abc import Mapping
from copy import copy
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from touba_core.air import model as air
from touba_core.base.codes import Error
from touba_core.base.diagnostic import Diagnostic
from touba_core.base.places import Ref
from touba_core.compiler.expressions import Expressions
from touba_core.compiler.locations import Locator
from touba_core.compiler.modules import ModuleLowering
from touba_core.compiler.source import Source, type_ref
from touba_core.debug.errors import DebugError
from touba_core.project.module import Item, Module
from touba_core.project.program import Program
from touba_core.runtime import program as running
from touba_core.runtime.endings import RunError
from touba_core.runtime.expressions import Evaluator
from touba_core.runtime.typecheck import Types
from touba_core.runtime.values import MOST_ELEMENTS, Object, Value
from touba_core.semantics.body.expressions import Typer
from touba_core.semantics.body.locals import Locals
from touba_core.semantics.context import Context
from touba_core.semantics.facts import Local
from touba_core.semantics.lookups import Environment
from touba_core.syntax import tree
from touba_core.syntax.chunk import LINE_BREAK, parse_chunk

_HOLDER = "function Evaluated\n    gives Text\n    do\n        give {}\n"
_MOST_SECONDS = 2


class Expression(NamedTuple):
    type_ref: str
    graph: running.Graph

    def value(self, program: running.Program, scope: Object) -> Value:
        deadline = time.monotonic() + _MOST_SECONDS

        def poll() -> None:
            if time.monotonic() > deadline:
                raise DebugError(f"The expression was given up after {_MOST_SECONDS} seconds.")

        try:
            return Evaluator(program, self.graph, MOST_ELEMENTS, poll).value(
                self.graph.entry.arguments[0], scope
            )
        except RunError as error:
            raise DebugError(error.message) from None


def compiled(text: str, program: Program, module: Module, visible: Mapping[str, Local]) -> Expression:
    if LINE_BREAK.search(text := text.strip()):
        raise DebugError("An expression is one line.")
    chunk = parse_chunk(_HOLDER.format(text))
    _refuse_errors(chunk.diagnostics)
    given = (
        (node for node in tree.descendants(chunk.item) if isinstance(node, tree.Give)) if chunk.item else ()
    )
    value = next((give.value for give in given), None)
    if value is None or chunk.item is None:
        raise DebugError("Write an expression, such as the name of a local.")
    scopes = {name: one.scope for name, one in program.modules.items()}
    context = Context(chunk, Environment(module.scope, scopes.get))
    locals_ = Locals(context, Ref("function", module.name, "Evaluated"))
    locals_.visible.update(visible)
    found = Typer(context, locals_).check(value)
    _refuse_errors(context.facts.diagnostics)
    source = Source(Item(module.path, 0, chunk, chunk.item, context.facts), _locator(module))
    lowering = Expressions(source, "evaluated")
    node = air.Node(id="give", kind="give", arguments=[lowering.lower(value)])
    graph = air.Graph(
        id="evaluated",
        owner_ref="debugger",
        entry_node_id=node.id,
        nodes=[node],
        edges=[],
        expressions=lowering.entries,
    )
    return Expression(type_ref(found), running.Graph(graph))


@lru_cache(maxsize=8)
def _locator(module: Module) -> Locator:
    return Locator(module, Path())


def _refuse_errors(diagnostics: list[Diagnostic]) -> None:
    for found in diagnostics:
        if isinstance(found.code, Error):
            raise DebugError(f"{found.message} {found.help or ''}".strip())


def with_all_data(linked: running.Program, program: Program) -> running.Program:
    """AIR has only the types and constants that the program uses, and an expression may name any."""
    data: list[air.Definition] = []
    for module in program.modules.values():
        lowering = ModuleLowering(module, Path())
        for name, (_, declared) in module.scope.outline.declarations.items():
            if isinstance(declared, tree.Constant | tree.Enum | tree.RecordType):
                data.append(lowering.declaration(name).definition)
    widened = copy(linked)
    widened.types = Types(one for one in data if isinstance(one, air.TypeDefinition))
    widened.constants = {one.id: one for one in data if isinstance(one, air.Constant)}
    return widened
