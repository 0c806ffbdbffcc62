"""What the checker records about one top-level item. Every other feature reads this."""

from __future__ import annotations

from dataclasses import field
from typing import Literal, NamedTuple

from touba_core.base.diagnostic import Diagnostic
from touba_core.base.light_dataclasses import light_dataclass
from touba_core.base.refs import Ref
from touba_core.base.spans import Member, Site, Spanned
from touba_core.semantics.scope import Lookups
from touba_core.semantics.symbols import Symbol
from touba_core.semantics.types import Type
from touba_core.syntax import tree
from touba_core.syntax.tokens import Token

LocalOrigin = Literal["takes", "bind", "into", "for", "each", "present", "comprehension"]


@light_dataclass(slots=True, eq=False)
class Local:
    name: Token
    type: Type
    origin: LocalOrigin


@light_dataclass(frozen=True, slots=True)
class ModuleName:
    name: str


class Term(NamedTuple):
    """A word that the language or the host defines."""

    category: Literal[
        "capability",
        "secret",
        "run limit",
        "trigger limit",
        "approval argument",
        "interaction argument",
        "approval field",
        "memory access",
        "event",
        "payload",
    ]
    text: str


# A `Type` here is a built-in one; a declared type is a `Ref`. A parameter is a `Member` of its owner.
Meaning = Ref | Member | Local | Type | ModuleName | Term


class References(NamedTuple):
    """The declarations that one refers to, without positions. The link checks rerun only if this changes."""

    sites: tuple[Site, ...] = ()
    # An error may hide a call or a memory access, so what an agent reaches from here is not fully known.
    has_unknown_targets: bool = False


_NO_REFERENCES = References()


@light_dataclass(slots=True, eq=False)
class Probe:
    """A request to capture the visible locals and expected type at one expression.

    Keeping those for every expression would take too much memory.
    """

    expression: tree.Expression
    visible: list[Local] = field(default_factory=list)
    expected: Type | None = None


@light_dataclass(slots=True, eq=False)
class Facts:
    lookups: Lookups
    # The declaration's own symbol. For a repeated name, it differs from the one in the scope.
    symbol: Symbol | None = None
    diagnostics: list[Diagnostic] = field(default_factory=list)
    meanings: dict[Token | tree.DottedName, Meaning] = field(default_factory=dict)
    types: dict[tree.Expression, Type] = field(default_factory=dict)
    # Each `concat([], b)` whose `[]` takes its type from `b`. AIR numbers `b` first there.
    typed_from_the_right: tuple[tree.BuiltinForm, ...] = ()
    # By the name of its target, the locals that each bare call or fallback passes without naming them.
    implicit_args: dict[Token, list[Local]] = field(default_factory=dict)
    sites: dict[Site, Spanned] = field(default_factory=dict)
    references: References = _NO_REFERENCES
