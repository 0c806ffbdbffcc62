"""All that checking one declaration may know about another.

A symbol holds no position and no prose, so it stays equal when its declaration moves or is reworded,
and whatever looked it up need not be checked again.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from touba_core.base.places import Ref
from touba_core.semantics.constraints import Constraints
from touba_core.semantics.literals import Literal
from touba_core.semantics.types import Type
from touba_core.syntax.parser import ANY_CLAUSE


class Parameter(NamedTuple):
    name: str
    type: Type


class Field(NamedTuple):
    type: Type
    constraints: Constraints = Constraints()
    has_default: bool = False
    # A default that is no literal is `[]` or `none(…)`, and the type tells which.
    default: Literal | None = None


class Access(NamedTuple):
    memory: Ref
    mode: str

    def __str__(self) -> str:
        return f"{self.memory.name} {self.mode}"


@dataclass(frozen=True, slots=True)
class Symbol:
    ref: Ref
    # The type of a constant, or what a callable gives.
    type: Type | None = None
    value: Literal | None = None
    parameters: tuple[Parameter, ...] = ()
    fields: Mapping[str, Field] = field(default_factory=dict)
    members: tuple[str, ...] | None = None
    # What a tool touches, or what a skill, strategy or agent may touch.
    accesses: tuple[Access, ...] = ()
    callers: frozenset[Ref] = frozenset()
    is_described: bool = False
    # The clauses that an error leaves in doubt. What seems to be missing from them may not be.
    doubts: frozenset[str] = frozenset()

    @property
    def is_enum(self) -> bool:
        return self.members is not None

    @property
    def noun(self) -> str:
        return "enum" if self.is_enum else self.ref.kind

    def is_unsure_of(self, clause: str) -> bool:
        return clause in self.doubts or ANY_CLAUSE in self.doubts
