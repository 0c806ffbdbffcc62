"""Values as the author would write them, and their parts."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from touba_core.air.loader.type_refs import DATE, FLOAT, LIST, OPTIONAL, written
from touba_core.base.printable import visible
from touba_core.runtime.secrets import Secrets
from touba_core.runtime.typecheck import Types, is_optional
from touba_core.runtime.values import Value, compact

LONGEST_PREVIEW, LONGEST_TEXT = 200, 100_000
# In place of a type, for our own words about the run.
PROSE = "prose"


class Variable(NamedTuple):
    name: str
    value: Value
    # Empty if it is not known.
    type_ref: str = ""
    # What gives it, if the author can write that.
    expression: str | None = None

    @property
    def type_name(self) -> str:
        return "" if self.type_ref in ("", PROSE) else written(self.type_ref)

    @property
    def opened(self) -> Variable:
        """An optional unfolds into the parts of what it holds."""
        if self.type_ref.startswith(OPTIONAL) and is_optional(self.value):
            return Variable(self.name, self.value.get("value"), self.type_ref.removeprefix(OPTIONAL)).opened
        return self


class Printer:
    """All that is shown of a value passes through here, so this is where secrets are taken out."""

    def __init__(self, types: Types, secrets: Secrets) -> None:
        self._types = types
        self._secrets = secrets

    def text(self, variable: Variable, longest: int = LONGEST_PREVIEW) -> str:
        """It stops early, since a value with shared parts can be endless when it is written out."""
        pieces, size = [], 0
        for piece in self._pieces(variable, longest):
            pieces.append(piece)
            if (size := size + len(piece)) > longest:
                return visible("".join(pieces)[:longest]) + "…"
        return visible("".join(pieces))

    def parts(self, variable: Variable, start: int = 0, count: int | None = None) -> Iterator[Variable]:
        _, value, type_ref, expression = variable.opened
        end = None if count is None else start + count
        if isinstance(value, list):
            element = type_ref.removeprefix(LIST) if type_ref.startswith(LIST) else ""
            for index in range(len(value))[start:end]:
                part = value[index]
                # A list that we make up holds variables, which have their own types.
                yield part if isinstance(part, Variable) else Variable(f"[{index}]", part, element)
        elif isinstance(value, dict):
            declared = self._types.get(type_ref)
            fields = {field.name: field.type_ref for field in declared.fields} if declared else {}
            for name in [name for name in fields | value if name in value][start:end]:
                if isinstance(part := value[name], Variable):
                    yield part
                else:
                    path = f"{expression}.{name}" if expression and name in fields else None
                    yield Variable(visible(self._secrets.redacted(name)), part, fields.get(name, ""), path)

    def _pieces(self, variable: Variable, longest: int) -> Iterator[str]:
        _, value, type_ref, _ = variable
        declared = self._types.get(type_ref)
        if type_ref.startswith(OPTIONAL) and is_optional(value):
            inner = type_ref.removeprefix(OPTIONAL)
            if value["present"]:
                yield "some("
                yield from self._pieces(Variable("", value["value"], inner), longest)
                yield ")"
            else:
                yield f"none({written(inner)})"
        elif isinstance(value, list):
            yield "["
            for index, part in enumerate(self.parts(variable)):
                yield ", " if index else ""
                yield from self._pieces(part, longest)
            yield "]"
        elif isinstance(value, dict):
            yield f"record {declared.name} {{" if declared else "{"
            for index, part in enumerate(self.parts(variable)):
                yield f"{',' if index else ''} {part.name} as "
                yield from self._pieces(part, longest)
            yield " }"
        elif isinstance(value, str):
            text = self._secrets.redacted(value)[: longest + 1]
            if declared and declared.variants:
                yield f"{declared.name}.{text}"
            else:
                yield (
                    text
                    if type_ref == PROSE
                    else f"date({compact(text)})"
                    if type_ref == DATE
                    else compact(text)
                )
        elif value is None:
            yield "nothing"
        else:
            yield self._secrets.redacted(compact(value)) + ".0" * (type_ref == FLOAT and type(value) is int)
