"""Dataclasses that are quick to define, for the modules that every command imports.

`dataclass` compiles up to six methods for each class as it is defined, which was a seventh of a short run's
time. A light one shares all of them but `__init__`, which is compiled when it is first called.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import MISSING, dataclass, field, fields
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
            cls.__init__ = init = _compiled_init(cls)
            init(self, *values, **named)

        cls.__init__ = first_init
        if repr and "__repr__" not in vars(cls):
            cls.__repr__ = _repr
        if eq:
            cls.__eq__, cls.__hash__ = _eq, _hash if frozen else None
        finished: type[T] = cls
        return finished

    return decorate


def _compiled_init(cls: type[Any]) -> Callable[..., None]:
    names: dict[str, Any] = {"_MISSING": MISSING}
    positional, lines = ["self"], []
    keyword_only: list[str] = []
    for one in fields(cls):
        parameter = value = name = one.name
        if one.default_factory is not MISSING:
            names[f"_new_{name}"], parameter = one.default_factory, f"{name}=_MISSING"
            value = f"_new_{name}() if {name} is _MISSING else {name}" if one.init else f"_new_{name}()"
        elif one.default is not MISSING:
            names[f"_default_{name}"], parameter = one.default, f"{name}=_default_{name}"
            value = name if one.init else f"_default_{name}"
        elif not one.init:
            continue
        if one.init:
            (keyword_only if one.kw_only else positional).append(parameter)
        lines.append(f"self.{name} = {value}")
    if hasattr(cls, "__post_init__"):
        lines.append("self.__post_init__()")
    parameters = [*positional, "*", *keyword_only] if keyword_only else positional
    exec(f"def __init__({', '.join(parameters)}): {'; '.join(lines) or 'pass'}", names)
    init: Callable[..., None] = names["__init__"]
    init.__qualname__ = f"{cls.__qualname__}.__init__"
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
