"""Touba's types, and when one is assignable to another."""

from __future__ import annotations

from typing import NamedTuple

from touba_core.base.refs import Ref


class Type(NamedTuple):
    """A named type inside any number of `List` and `Optional`, outermost first.

    It is flat so that comparing types never recurses, however deep a program nests them.
    """

    name: str
    # None for a built-in type.
    module: str | None = None
    wrappers: tuple[str, ...] = ()

    def __str__(self) -> str:
        return " of ".join((*self.wrappers, self.name))

    @property
    def qualified(self) -> str:
        return " of ".join((*self.wrappers, f"{self.module}.{self.name}" if self.module else self.name))

    @property
    def innermost(self) -> Ref | None:
        """The declaration under all the wrappers."""
        return None if self.module is None else Ref("type", self.module, self.name)

    @property
    def declaration(self) -> Ref | None:
        """The record or enum that this type is."""
        name, module, wrappers = self
        return None if wrappers or module is None else Ref("type", module, name)

    def wrapped(self, wrapper: str) -> Type:
        return self if self is UNKNOWN else Type(self.name, self.module, (wrapper, *self.wrappers))

    def unwrapped(self, wrapper: str) -> Type | None:
        if self is UNKNOWN:
            return self
        return Type(self.name, self.module, self.wrappers[1:]) if self.wrappers[:1] == (wrapper,) else None

    def fits(self, target: Type) -> bool:
        return self == target or self is UNKNOWN or target is UNKNOWN or (self, target) == (INT, FLOAT)


# The type of something whose error is already reported. It fits everything, so no more errors follow.
UNKNOWN = Type("?")

TEXT = Type("Text")
BOOLEAN = Type("Boolean")
INT = Type("Int")
FLOAT = Type("Float")
DATE = Type("Date")
APPROVAL = Type("Approval")

BUILTINS = {builtin.name: builtin for builtin in (TEXT, BOOLEAN, INT, FLOAT, DATE, APPROVAL)}
NUMBERS = (INT, FLOAT)
SCALAR_TYPES = {"string": TEXT, "int": INT, "float": FLOAT, "bool": BOOLEAN}

APPROVAL_FIELDS = {
    "decision": TEXT,
    "request_id": TEXT,
    "run_id": TEXT,
    "accepted_at": TEXT,
    "subject_ref": TEXT.wrapped("Optional"),
    "comment": TEXT.wrapped("Optional"),
    "attested_roles": TEXT.wrapped("List"),
}
