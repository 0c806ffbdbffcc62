"""AIR as text, for a file or for a preview."""

from __future__ import annotations

from functools import cache

from pydantic import SerializeAsAny

from touba_core.air import model as air
from touba_core.air.canonical import render
from touba_core.compiler.linker import compile_program
from touba_core.compiler.locations import Locator, source_root
from touba_core.compiler.modules import ModuleLowering
from touba_core.project.module import Module
from touba_core.project.program import Program


class _Excerpt(air.Part):
    definition: SerializeAsAny[air.Definition]
    graph: air.Graph | None = air.unless_absent()


def program_text(program: Program) -> str:
    return render(compile_program(program))


def declaration_text(program: Program, name: str) -> str:
    """One declaration of the entry module, exactly as it stands in the whole document."""
    lowered = ModuleLowering(program.entry, source_root(program)).declaration(name)
    return render(_Excerpt(definition=lowered.definition, graph=lowered.graph))


def modules_by_source_id(program: Program) -> dict[str, Module]:
    root = source_root(program)
    return {Locator(module, root).source_ref(0, 0).source_id: module for module in program.modules.values()}


@cache
def build_models() -> None:
    """Pydantic builds each at its first use, which is not safe in two threads at once."""
    for model in (*vars(air).values(), _Excerpt):
        if isinstance(model, type) and issubclass(model, air.Part):
            model.model_rebuild()
