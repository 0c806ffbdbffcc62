"""A value for a place that lacks one: a local if one suits, or else a placeholder."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from touba_core.ide.fixes.naming import Naming
from touba_core.semantics.constraints import Constraints
from touba_core.semantics.types import APPROVAL, BOOLEAN, DATE, FLOAT, INT, TEXT, Type

# A record may hold itself, or others that multiply, and a constraint may ask for any length.
_MOST_FIELDS = 60
_LONGEST_TEXT = 200
_NO_CONSTRAINTS = Constraints()


class Value(NamedTuple):
    text: str
    # Only the local of the same name is no guess.
    is_guess: bool


def value_for(
    naming: Naming,
    name: str,
    wanted: Type,
    visible: Mapping[str, Type],
    constraints: Constraints = _NO_CONSTRAINTS,
) -> Value | None:
    if name in visible and visible[name].fits(wanted):
        return Value(name, is_guess=False)
    # Any text or number would fit, and say nothing. The only `Order` in sight is likely the one.
    alike = [other for other, found in visible.items() if found == wanted]
    if (len(alike) == 1 and wanted.module) or (alike and wanted == APPROVAL):
        return Value(alike[-1], is_guess=True)
    text = placeholder(naming, wanted, constraints)
    return None if text is None else Value(text, is_guess=True)


def placeholder(naming: Naming, wanted: Type, constraints: Constraints = _NO_CONSTRAINTS) -> str | None:
    """None if no value of the type can be written here."""
    return _Placeholders(naming).of(wanted, constraints)


class _Placeholders:
    def __init__(self, naming: Naming) -> None:
        self._naming = naming
        self._fields_left = _MOST_FIELDS

    def of(self, wanted: Type, constraints: Constraints) -> str | None:
        if not wanted.wrappers:
            return self._declared(wanted) if wanted.module else scalar(wanted, constraints)
        if inner := wanted.unwrapped("Optional"):
            name = self._naming.type(inner)
            return name and f"none({name})"
        return "[]"

    def _declared(self, wanted: Type) -> str | None:
        symbol = wanted.declaration and self._naming.site.environment.symbol(wanted.declaration)
        if not (symbol and self._naming.bring(symbol.ref)):
            return None
        if symbol.members is not None:
            return f"{wanted.name}.{symbol.members[0]}" if symbol.members else None
        settings = []
        for name, field in symbol.fields.items():
            if not field.has_default:
                self._fields_left -= 1
                value = self.of(field.type, field.constraints) if self._fields_left >= 0 else None
                if value is None:
                    return None
                settings.append(f"{name} as {value}")
        return f"record {wanted.name} {braced(settings)}"


def braced(settings: list[str]) -> str:
    return f"{{ {', '.join(settings)} }}" if settings else "{}"


def scalar(wanted: Type, constraints: Constraints = _NO_CONSTRAINTS) -> str | None:
    if wanted == TEXT:
        length = max(constraints.length[0] if constraints.length else 0, constraints.digits_only)
        filler = "0" if constraints.digits_only else "?"
        return f'"{filler * length}"' if length <= _LONGEST_TEXT else None
    lowest = constraints.minimum or 0.0
    if wanted == INT:
        return str(int(lowest))
    if wanted == FLOAT:
        # Touba has no exponents.
        return f"{lowest:.{1 if lowest >= 1 else 330}f}" if "e" in repr(lowest) else repr(lowest)
    return {BOOLEAN: "false", DATE: 'date("1970-01-01")'}.get(wanted)
