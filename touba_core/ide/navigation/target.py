"""The thing that a search is for, and the places where it is named."""

from __future__ import annotations

from pathlib import Path
from typing import Literal, NamedTuple

from touba_core.base.places import FileSpan, Member, Ref
from touba_core.project.module import Item
from touba_core.semantics.facts import Local, Meaning, ModuleName, Term
from touba_core.syntax import tree


class Target(NamedTuple):
    """Two files may declare one module, so a meaning alone does not tell which thing is meant."""

    meaning: Meaning
    # The file that declares it. A built-in has none, and nor has a ref that names nothing.
    home: Path | None = None
    # The declaration that it is, or is part of.
    item: Item | None = None
    # Nothing outside `item` can name it: it is a local, or belongs to a second declaration of one name.
    is_confined: bool = False

    @property
    def name(self) -> str:
        match meaning := self.meaning:
            case Local():
                return meaning.name.text
            case Term():
                return meaning.text
        return meaning.name

    @property
    def owner(self) -> Ref | None:
        meaning = self.meaning
        return meaning.owner if isinstance(meaning, Member) else meaning if isinstance(meaning, Ref) else None

    @property
    def module(self) -> str | None:
        return self.name if isinstance(self.meaning, ModuleName) else self.owner and self.owner.module

    @property
    def is_parameter(self) -> bool:
        return isinstance(self.meaning, Member) and self.meaning.owner.kind != "type"

    @property
    def is_enum_member(self) -> bool:
        return isinstance(self.meaning, Member) and not (self.is_parameter or self.is_field)

    @property
    def is_field(self) -> bool:
        node = self.item and self.item.node
        return isinstance(self.meaning, Member) and isinstance(node, tree.RecordType)


# "caller" is a qualified `callable_by` line, which needs no import.
Role = Literal["declaration", "use", "caller", "json", "comment", "string"]


class Occurrence(NamedTuple):
    # Of a qualified ref, only the part that is the target's name.
    span: FileSpan
    role: Role

    @property
    def is_prose(self) -> bool:
        return self.role in ("comment", "string")
