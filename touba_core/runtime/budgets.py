"""The budgets in force for a run, and its clock. All of a run's calls and branches share them."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from touba_core.runtime.errors import Authority, RunError
from touba_core.runtime.values import Object

CODES = {
    "max_run_ms": Authority.RunTimeBudgetExceeded,
    "max_steps": Authority.StepBudgetExceeded,
    "max_tool_calls": Authority.ToolCallBudgetExceeded,
    "max_agent_invocations": Authority.AgentInvocationBudgetExceeded,
    "max_provider_calls": Authority.AgentDecisionProviderBudgetExceeded,
}
_SET_BY = {
    "air": "the program",
    "manifest": "the manifest",
    "host_policy": "the run's options",
    "checkpoint": "an earlier part of this run",
}


class EffectiveLimit(NamedTuple):
    """The effective value of one budget, with its source and the value that each source asked for."""

    kind: str
    value: int
    source: str
    candidates: list[Object]

    @property
    def facts(self) -> Object:
        return {"budget_kind": self.kind, "limit_value": self.value, "authority_source": self.source}

    def error(self, consumed: int) -> RunError:
        return RunError(
            CODES[self.kind],
            f"The run has used up `{self.kind}`, which {_SET_BY[self.source]} set to {self.value}.",
            budget_kind=self.kind,
            budget_limit_value=self.value,
            budget_consumed_value=consumed,
            budget_authority_source=self.source,
        )


def effective_limits(by_source: Mapping[str, Mapping[str, int | None]]) -> dict[str, EffectiveLimit]:
    """Picks the limit for each budget: the lowest, and of two equal ones the earlier source."""
    limits = {}
    for kind in CODES:
        values = {
            source: value for source, given in by_source.items() if (value := given.get(kind)) is not None
        }
        if values:
            source = min(values, key=values.__getitem__)
            candidates = [{"authority_source": name, "value": value} for name, value in values.items()]
            limits[kind] = EffectiveLimit(kind, values[source], source, candidates)
    return limits


class Clock:
    """Measures a run's active time. A replay, a wait for a person and a stop in a debugger do not count."""

    def __init__(self, earlier_ms: float) -> None:
        self._earlier_ms = earlier_ms
        self._counted = 0.0
        self._since: float | None = None
        self._holds = 0

    def start(self) -> None:
        if self._since is None and not self._holds:
            self._since = time.monotonic()

    @property
    def segment_ms(self) -> float:
        return self._counted + (0 if self._since is None else (time.monotonic() - self._since) * 1000)

    @property
    def total_ms(self) -> float:
        return self._earlier_ms + self.segment_ms

    @contextmanager
    def held(self) -> Iterator[None]:
        """Stops the clock during the block."""
        self._counted, self._since = self.segment_ms, None
        self._holds += 1
        try:
            yield
        finally:
            self._holds -= 1
            self.start()
