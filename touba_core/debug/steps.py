"""Where a step ends."""

from __future__ import annotations

from typing import Literal, NamedTuple

from touba_core.debug.timeline import Thread, Timeline

Stride = Literal["in", "over", "out"]


class Step(NamedTuple):
    stride: Stride
    thread: Thread
    # That of the frame that it starts in.
    depth: int

    def ends_at(self, timeline: Timeline, moment: int) -> bool:
        if timeline.spots[moment] is None:
            return False
        owner, depth = timeline.owner(moment), timeline.depths[moment]
        if owner.number in self.thread.ancestors:
            return True
        if self.stride == "in":
            return owner is self.thread or self.thread.number in owner.ancestors
        return owner is self.thread and depth + (self.stride == "out") <= self.depth
