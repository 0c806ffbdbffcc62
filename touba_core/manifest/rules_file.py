"""The model of `touba.rules.json`: what must hold of every call of a tool."""

from __future__ import annotations

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from touba_core.base.diagnostic import listing
from touba_core.manifest.base_models import Closed, NonBlank, Positive, RuleError, matching, refuse_repeats
from touba_core.manifest.model import ToolRef

_PATH_KEYS = ("shown", "not_from_model")
_DEMANDS = ("never", "approvals", "role", *_PATH_KEYS, "max_calls")

RuleEntry = Annotated[
    str,
    matching(
        r"(strategy|skill|function|tool|trigger):.+",
        "An entry is the ref of a strategy, skill, function, tool or trigger, as in `strategy:module/Name`.",
    ),
]
ArgumentPath = Annotated[
    str,
    matching(
        r"[A-Za-z_][A-Za-z0-9_]*(\.[A-Za-z_][A-Za-z0-9_]*)*",
        "A path is a parameter's name and then field names, joined by dots, as in `payment.iban`.",
    ),
]
ArgumentPaths = Annotated[list[ArgumentPath], Field(min_length=1)]


class WrittenRule(Closed):
    """A rule as the file has it. Its refs, paths and `when` are not yet checked against the program."""

    name: NonBlank
    tool: ToolRef
    entry: RuleEntry | None = None
    when: NonBlank | None = None
    never: bool = False
    approvals: Positive | None = None
    role: NonBlank | None = None
    shown: ArgumentPaths | None = None
    not_from_model: ArgumentPaths | None = None
    max_calls: Annotated[int, Field(ge=0)] | None = None

    @property
    def needed_approvals(self) -> int:
        """How many people must have approved. A `role` alone asks for one."""
        return self.approvals or int(self.role is not None)

    @model_validator(mode="after")
    def _demands_something(self) -> Self:
        others = [key for key in _DEMANDS[1:] if getattr(self, key) is not None]
        if not (self.never or others):
            raise RuleError(f"This rule demands nothing. Add {listing(_DEMANDS, 'or')}.", "name")
        if self.never and others:
            message = f"`never` forbids the call, so `{others[0]}` would never apply. Remove one of them."
            raise RuleError(message, others[0], is_on_key=True)
        for key in _PATH_KEYS:
            refuse_repeats(getattr(self, key) or (), key)
        return self


class RulesFile(Closed):
    rules_version: Literal["touba-rules-v1"]
    rules: list[WrittenRule]

    @model_validator(mode="after")
    def _has_distinct_names(self) -> Self:
        seen = set()
        for index, rule in enumerate(self.rules):
            if rule.name in seen:
                raise RuleError("An earlier rule has this name.", "rules", index, "name")
            seen.add(rule.name)
        return self
