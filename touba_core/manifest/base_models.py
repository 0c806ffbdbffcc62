"""The base models, validators and limits that all host files share with the options of a run."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    GetJsonSchemaHandler,
    ValidationInfo,
    field_validator,
)
from pydantic_core import CoreSchema

from touba_core.base.codes import HostError

# The context in which a file is validated. Code that builds a model may pass None for a key that it lacks.
FROM_FILE = object()

_PATTERN_PART = re.compile(r"\\.|\[(?:\\.|[^]\\])*]|\.")


class Open(BaseModel):
    """The base of models that allow unknown keys."""

    model_config = ConfigDict(strict=True, frozen=True, defer_build=True, hide_input_in_errors=True)


class Closed(Open):
    """The base of models that refuse unknown keys."""

    model_config = ConfigDict(extra="forbid")
    nullable: ClassVar[tuple[str, ...]] = ()

    @field_validator("*", mode="before")
    @classmethod
    def _is_not_null(cls, value: object, info: ValidationInfo) -> object:
        """Refuses `null`. Read as absent, it would silently lift a limit, a bound or an approval."""
        if value is None and info.context is FROM_FILE and (name := info.field_name):
            field = cls.model_fields[name]
            if not (field.is_required() or field.annotation is Any or name in cls.nullable):
                raise RuleError(f"`{name}` must not be `null`. Give it a value, or leave the key out.")
        return value


class RuleError(ValueError):
    """A validation error, as a whole sentence. `below` is the path from the validated value to the error."""

    def __init__(
        self, message: str, *below: str | int, code: HostError | None = None, is_on_key: bool = False
    ) -> None:
        super().__init__(message)
        self.below = below
        self.code = code
        self.is_on_key = is_on_key


def portable(pattern: str) -> str:
    """Rewrites a pattern for JSON Schema, which has no flags, and whose engines differ on whitespace."""
    spellings = {".": r"[\s\S]", r"\S": r"[^ \t\r\n]"}
    return _PATTERN_PART.sub(lambda part: spellings.get(part[0], part[0]), pattern)


@dataclass(frozen=True)
class _Matching(AfterValidator):
    pattern: str

    def __get_pydantic_json_schema__(self, core: CoreSchema, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        return handler(core) | {"pattern": f"^(?:{portable(self.pattern)})$"}


def matching(pattern: str, message: str, code: HostError | None = None) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text, re.DOTALL):
            raise RuleError(message, code=code)
        return text

    return _Matching(check, pattern)


def ref_to(kind: str) -> AfterValidator:
    # Whether the rest names anything is for the comparison with the program to say.
    return matching(rf"{kind}:.+", f"This must be a ref of the form `{kind}:module/Name`.")


def refuse_repeats(values: Iterable[Hashable], key: str, code: HostError | None = None) -> None:
    seen = set()
    for index, value in enumerate(values):
        if value in seen:
            raise RuleError(f"This is already in `{key}`.", key, index, code=code)
        seen.add(value)


def refuse_crossed_bounds(model: BaseModel, lower: str, upper: str) -> None:
    low, high = getattr(model, lower), getattr(model, upper)
    if low is not None and high is not None and low > high:
        raise RuleError(f"`{lower}` must not be above `{upper}`.", lower)


NonBlank = Annotated[str, matching(r"\s*\S.*", "This must not be blank.")]
Positive = Annotated[int, Field(ge=1)]
Count = Annotated[int, Field(ge=0)]
Finite = Annotated[float, Field(allow_inf_nan=False)]
Handle = Annotated[
    str,
    matching(
        r"[A-Z][A-Z0-9_]*",
        "A handle is the name of a secret, in capitals, digits and `_`. The value never goes in this file.",
    ),
]


class RunLimits(Closed):
    max_run_ms: Positive | None = None
    max_steps: Positive | None = None
    max_tool_calls: Count | None = None
    max_agent_invocations: Count | None = None
    max_provider_calls: Count | None = None
