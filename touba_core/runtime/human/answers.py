"""The answers that the caller has given to this segment, and which wait each may reach."""

from __future__ import annotations

import asyncio
from typing import Any

from touba_core.base.refs import WaitId, WaitRef
from touba_core.runtime.options import Controls
from touba_core.runtime.outcome import Wait, wait_from_json
from touba_core.runtime.trace import now
from touba_core.runtime.values import Object

# The longest comment on a decision, in characters.
MAX_COMMENT = 4096


class Answers:
    """Hands each given answer to the one wait that it is for."""

    def __init__(self, controls: Controls, earlier: list[Object]) -> None:
        # The waits that the last segment left, and those that this one has found no answer to.
        self.earlier = [wait_from_json(wait) for wait in earlier]
        self.earlier_ids = {wait.id for wait in self.earlier}
        self.open: list[Wait] = []
        self._open_ids = {wait.ref: wait.id for wait in self.earlier}
        # A user input by ref answers its `ask` each time that it is reached. Any other answer is used once.
        self.standing = {key: text for key, text in controls.user_inputs.items() if not WaitId.parse(key)}
        by_id = {key: text for key, text in controls.user_inputs.items() if key not in self.standing}
        # The decisions that were given by number, under the ids of their waits.
        self.numbered = {
            wait.id: controls.numbered_decisions[wait.number]
            for wait in self.earlier
            if wait.number is not None and wait.number in controls.numbered_decisions
        }
        single = {**controls.human_decisions, **by_id, **controls.answers, **self.numbered}
        self._single = {self.target_of(key): answer for key, answer in single.items()}
        self._can_ask = controls.on_wait is not None
        self._unanswered = [wait for wait in self.earlier if not self._is_answered(wait)]
        # An earlier segment took an approval without learning who gave it.
        self.has_unknown_approver = False
        self.one_at_a_time = asyncio.Lock()

    def target_of(self, key: str) -> str:
        """Turns the ref of an open wait into its id, so that the answer cannot pass on to a later wait."""
        return self._open_ids.get(key, key)

    def take(self, wait: Wait) -> tuple[Any] | None:
        """Returns the answer to a wait, if there is one, and uses it up unless it is a standing one."""
        for key in (wait.id, wait.ref):
            if key in self._single:
                return (self._single.pop(key),)
        return (self.standing[wait.ref],) if wait.ref in self.standing else None

    def _is_answered(self, wait: Wait) -> bool:
        is_late = wait.deadline is not None and wait.deadline <= now()
        return self._can_ask or is_late or wait.id in self._single or wait.ref in self.standing

    @property
    def answers_nothing(self) -> bool:
        return bool(self.earlier) and len(self._unanswered) == len(self.earlier)

    def leave_a_wait_open(self, group_id: str) -> bool:
        return any(WaitRef.parse(wait.ref).branch.startswith(f"{group_id}/") for wait in self._unanswered)
