"""Runs the requests that may take long in short steps, between which other messages are handled."""

from __future__ import annotations

import asyncio
import sys
from collections.abc import Callable
from contextlib import closing
from importlib import import_module
from typing import TypeVar

from touba_core.base.cooperative import in_steps
from touba_lsp import gc_tuning

T = TypeVar("T")


async def between_messages(work: Callable[[], T]) -> T:
    """Runs a function that has checkpoints. Cancelling the awaiting task ends it at the next one."""
    with closing(in_steps(work)) as steps:
        while True:
            try:
                next(steps)
            except StopIteration as end:
                result: T = end.value
                return result
            gc_tuning.freeze_survivors()
            await asyncio.sleep(0)


async def load(module: str) -> None:
    """Imports a module in another thread, since an import has no steps, and that of AIR takes 0.2 s."""
    if module not in sys.modules:
        await asyncio.to_thread(import_module, module)


class LongRequests:
    """Runs one long request at a time, while the sweep waits.

    A rename checks a changed copy of the project, and the two versions would evict each other from the cache.
    """

    def __init__(self) -> None:
        self._turn = asyncio.Lock()

    @property
    def is_busy(self) -> bool:
        return self._turn.locked()

    async def run(self, work: Callable[[], T]) -> T:
        async with self._turn:
            return await between_messages(work)
