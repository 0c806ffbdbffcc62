"""Dataclasses that are quick to define, for the modules that every command imports.

`dataclass` compiles up to six methods for each class as it is defined, which was a seventh of a short run's
time. A light one shares all of them but `__init__`, which `dataclass` writes when it is first called.
"""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field, fields
from typing import Any, TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(field_specifiers=(field,))
def light_dataclass(
    *, slots: bool = False, eq: bool = True, repr: bool = True, frozen: bool = False
) -> Callable[[type[T]], type[T]]:
    """Like `dataclass`, but only the type checker enforces `frozen`. So it is not for the public API."""

    def decorate(plain: type[T]) -> type[T]:
        # Without a docstring, `dataclass` would write one from the signature.
        plain.__doc__ = plain.__doc__ or plain.__name__
        cls: Any = dataclass(init=False, repr=False, eq=False, slots=slots)(plain)

        def first_init(self: T, /, *values: object, **named: object) -> None:
            cls.__init__ = init = _standard_init(cls, slots=slots)
            init(self, *values, **named)

        cls.__init__ = first_init
        if repr and "__repr__" not in vars(cls):
            cls.__repr__ = _repr
        if eq:
            cls.__eq__, cls.__hash__ = _eq, _hash if frozen else None
        finished: type[T] = cls
        return finished

    return decorate


def _standard_init(cls: type[Any], *, slots: bool) -> Callable[..., None]:
    """The `__init__` that `dataclass` writes for a twin of the class."""
    declared = cls.__dataclass_fields__
    namespace = {name: copy(one) for name, one in declared.items()}
    namespace["__annotations__"] = {name: one.type for name, one in declared.items()}
    for name in ("__module__", "__qualname__", "__doc__", "__post_init__"):
        if hasattr(cls, name):
            namespace[name] = getattr(cls, name)
    twin: type = dataclass(repr=False, eq=False, match_args=False, slots=slots)(
        type(cls.__name__, (), namespace)
    )
    init: Callable[..., None] = vars(twin)["__init__"]
    return init


def _compared(self: Any) -> list[object]:
    return [getattr(self, one.name) for one in fields(self) if one.compare]


def _eq(self: object, other: object) -> object:
    return _compared(self) == _compared(other) if type(other) is type(self) else NotImplemented


def _hash(self: object) -> int:
    return hash(tuple(_compared(self)))


def _repr(self: Any) -> str:
    shown = (f"{one.name}={getattr(self, one.name)!r}" for one in fields(self) if one.repr)
    return f"{type(self).__qualname__}({', '.join(shown)})"
