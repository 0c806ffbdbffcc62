"""The drawings of a program that has no errors, each made once."""

from __future__ import annotations

from weakref import WeakKeyDictionary

from touba_core.base.places import Ref
from touba_core.ide.graphs.drawing import KINDS_WITH_A_BODY, MAPPED_KINDS, Drawing
from touba_core.ide.graphs.places import declared
from touba_core.project.program import Program

_drawings: WeakKeyDictionary[Program, dict[Ref | None, Drawing]] = WeakKeyDictionary()


def is_drawable(ref: Ref) -> bool:
    return ref.kind in KINDS_WITH_A_BODY or ref.kind in MAPPED_KINDS


def drawable_refs(program: Program) -> list[Ref]:
    """In the order of their modules and lines."""
    items = (item for module in program.modules.values() for item in module.items())
    return [item.symbol.ref for item in items if item.symbol and is_drawable(item.symbol.ref)]


def drawing_of(program: Program, ref: Ref | None) -> Drawing | None:
    """With no ref it is the map. None for a type, a constant, or what the program does not declare."""
    if ref and not (is_drawable(ref) and declared(program, ref)):
        return None
    made = _drawings.setdefault(program, {})
    if ref not in made:
        made[ref] = _draw(program, ref)
    return made[ref]


def _draw(program: Program, ref: Ref | None) -> Drawing:
    # Imported here to keep pydantic out of the server's start-up.
    from touba_core.ide.graphs.declarations import Declarations
    from touba_core.ide.graphs.flow import flow_of
    from touba_core.ide.graphs.program_map import map_of, neighbourhood_of

    declarations = Declarations(program)
    if ref is None:
        return map_of(declarations)
    return (flow_of if ref.kind in KINDS_WITH_A_BODY else neighbourhood_of)(declarations, ref)
