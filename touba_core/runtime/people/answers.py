"""The answers that the host has brought to this segment."""

from __future__ import annotations

import asyncio
from typing import Any

from touba_core.runtime.options import Controls
from touba_core.runtime.outcome import Wait
from touba_core.runtime.trace import now
from touba_core.runtime.values import Object


class Answers:
    def __init__(self, controls: Controls, earlier: list[Object]) -> None:
        self._given: dict[str, Any] = {**controls.human_decisions, **controls.user_inputs, **controls.answers}
        self._can_ask = controls.on_wait is not None
        # Those that the last segment left, and those that this one has found no answer to.
        self.earlier = [Wait(**wait) for wait in earlier]
        self.earlier_ids = {wait.id for wait in self.earlier}
        self.open: list[Wait] = []
        self._unanswered = [wait for wait in self.earlier if not self._is_answered(wait)]
        # An `ask` that is reached again gets the same answer.
        self.remembered: dict[str, str] = {}
        self.one_at_a_time = asyncio.Lock()

    def take(self, wait: Wait) -> tuple[Any] | None:
        """An answer covers one occurrence."""
        key = next((key for key in (wait.id, wait.ref) if key in self._given), None)
        return None if key is None else (self._given.pop(key),)

    def _is_answered(self, wait: Wait) -> bool:
        is_late = wait.deadline is not None and wait.deadline <= now()
        return self._can_ask or is_late or wait.id in self._given or wait.ref in self._given

    @property
    def answer_nothing(self) -> bool:
        return bool(self.earlier) and len(self._unanswered) == len(self.earlier)

    def leave_a_wait_open(self, group_id: str) -> bool:
        return any(f":parallel:{group_id}/" in wait.ref for wait in self._unanswered)
