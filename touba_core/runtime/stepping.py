"""What a debugger is told of a run. It may hold a branch in any of these, and none of them is a tick."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from touba_core.runtime.branch import Branch
    from touba_core.runtime.errors import RunError
    from touba_core.runtime.frame import Frame
    from touba_core.runtime.outcome import Wait


class Stepper(Protocol):
    async def reached(self, frame: Frame) -> None:
        """Before a node and a tool's call, and before and after an agent's decision. A replay does it too."""

    async def failed(self, frame: Frame, error: RunError) -> None:
        """Once in each frame that the error passes."""

    async def answer(self, frame: Frame, wait: Wait) -> object:
        """In place of `Controls.on_wait`."""

    async def branching(self, frame: Frame, enter: Callable[[int], Awaitable[object]]) -> None:
        """Before a group. A replay passes over a finished one, and can `enter` a branch by its index."""

    def branch_ended(self, branch: Branch) -> None: ...
