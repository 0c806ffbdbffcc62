"""The AIR of one declaration, for an editor's preview."""

from __future__ import annotations

from functools import cache

from pydantic import SerializeAsAny

from touba_core.air import model as air
from touba_core.air.digest import render
from touba_core.compiler.checked_item import source_root
from touba_core.compiler.lower_declarations import ModuleLowering
from touba_core.project.program import Program


class _Excerpt(air.Part):
    definition: SerializeAsAny[air.Definition]
    graph: air.Graph | None = air.unless_absent()


def declaration_text(program: Program, name: str) -> str:
    """One declaration of the entry module, exactly as it stands in the whole document."""
    lowered = ModuleLowering(program.entry, source_root(program)).declaration(name)
    return render(_Excerpt(definition=lowered.definition, graph=lowered.graph))


@cache
def build_models() -> None:
    """Builds all AIR models now. Pydantic would build each at its first use, which is not thread-safe."""
    for model in (*vars(air).values(), _Excerpt):
        if isinstance(model, type) and issubclass(model, air.Part):
            model.model_rebuild()
