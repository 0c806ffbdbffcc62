"""Breakpoints, with their conditions, hit counts and messages."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from touba_core.air.loader.type_syntax import BOOLEAN, type_as_source
from touba_core.debug.evaluation import CompiledExpression, compile_expression
from touba_core.debug.source_map import DebugError, SourceMap

_HIT_RULE = re.compile(r"\s*(==?|>=?|<=?|%)?\s*0*([1-9][0-9]{0,17})\s*")
_COMPARISONS: dict[str, Callable[[int, int], bool]] = {
    ">": operator.gt,
    ">=": operator.ge,
    "<": operator.lt,
    "<=": operator.le,
    "%": lambda hits, every: hits % every == 0,
}
# One level of braces may stand inside a hole, for a `record` or a `copy`.
_HOLE = re.compile(r"\{((?:[^{}]|\{[^{}]*\})*)\}")


class BreakpointRequest(NamedTuple):
    """A breakpoint as the author has set it. The line counts from 0."""

    id: int
    path: Path
    line: int
    condition: str = ""
    hit_rule: str = ""
    message: str = ""


class Breakpoint:
    """A breakpoint resolved to a statement. Creating one raises `DebugError` if it cannot be set."""

    def __init__(self, wanted: BreakpointRequest, sources: SourceMap) -> None:
        self.id = wanted.id
        self.spot = spot = sources.on_line(wanted.path, wanted.line)

        def expression(text: str) -> CompiledExpression:
            if sources.program.errors:
                raise DebugError("The program has errors.")
            return compile_expression(text, sources.program, spot.module, spot.locals)

        self.condition = expression(wanted.condition) if wanted.condition.strip() else None
        if self.condition and self.condition.type_ref != BOOLEAN:
            raise DebugError(
                f"A condition is a `Boolean`, and this is `{type_as_source(self.condition.type_ref)}`."
            )
        self._hit_rule = _HIT_RULE.fullmatch(wanted.hit_rule)
        if wanted.hit_rule.strip() and not self._hit_rule:
            raise DebugError("A hit count is written as `3`, `>= 3`, `< 3` or `% 3`.")
        # A breakpoint with a message is a log point, and never stops.
        pieces = _HOLE.split(wanted.message) if wanted.message else []
        self.message = [expression(piece) if index % 2 else piece for index, piece in enumerate(pieces)]

    def is_due(self, hits: int) -> bool:
        rule = self._hit_rule
        return rule is None or _COMPARISONS.get(rule[1], operator.eq)(hits, int(rule[2]))
