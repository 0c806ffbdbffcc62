"""What the rules on statements share while one body is checked."""

from __future__ import annotations

from dataclasses import dataclass, field

from touba_core.base.places import Ref
from touba_core.semantics.body.expectation import Expected
from touba_core.semantics.body.expressions import Typer
from touba_core.semantics.body.locals import Locals
from touba_core.semantics.context import Context
from touba_core.semantics.facts import Local
from touba_core.semantics.symbols import Access, Symbol
from touba_core.semantics.types import Type
from touba_core.syntax import tree


@dataclass(slots=True)
class Body:
    c: Context
    declaration: tree.Callable
    owner: Symbol
    uses: set[Ref]
    # What a misspelt `uses` line was probably meant to list.
    misspelt_uses: set[Ref | None]
    result: Expected | None
    locals: Locals
    typer: Typer
    # What the body calls, and the memory accesses of those that are tools.
    called: set[Ref] = field(default_factory=set)
    accessed: set[Access] = field(default_factory=set)
    # The type of the value that each call, `bind` and `ask` leaves behind.
    produced: dict[tree.Statement, Type] = field(default_factory=dict)
    # A call whose target is not known may be the one that a `uses` or `memory` line is there for.
    has_unknown_call: bool = False
    # What is visible at the first call, which is all that a fallback can be given.
    locals_at_first_call: dict[str, Local] | None = None

    @property
    def is_function(self) -> bool:
        return self.owner.ref.kind == "function"
