"""A request to end a run. The run notices it before its next node, and lets running handlers finish."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import NamedTuple

# How often a waiting run checks for a cancellation.
POLL_SECONDS = 0.05


class Cause(NamedTuple):
    """Who or what cancelled a run."""

    authority_source: str
    # The `reason` in trace events, and the one in the run's result.
    event_reason: str
    run_reason: str
    # Nobody has decided against the run, so a retry may continue it.
    is_interruption: bool = False


HOST = Cause("host", "cancel_requested", "cancelled")
COMMAND_LINE = Cause("cli", "cancel_requested", "cancelled")
SIGNAL = COMMAND_LINE._replace(is_interruption=True)
TIMEOUT = Cause("timeout", "global_timeout_exceeded", "timeout", is_interruption=True)
KILL_SWITCH = Cause("kill_switch", "kill_switch_enabled", "kill_switch")


class Cancellation:
    """The flag that asks a run to end. Any thread or signal handler may set it."""

    def __init__(self, cause: Cause | None = None) -> None:
        self.cause = cause

    def request(self, cause: Cause = HOST) -> None:
        self.cause = self.cause or cause

    @asynccontextmanager
    async def cutting_short(self) -> AsyncIterator[None]:
        """Leaves the block as soon as there is a request."""

        async def watch() -> None:
            while self.cause is None:
                await asyncio.sleep(POLL_SECONDS)
            scope.reschedule(0)

        scope, watching = asyncio.timeout(None), asyncio.ensure_future(watch())
        try:
            async with scope:
                yield
        except TimeoutError:
            if not scope.expired():
                raise
        finally:
            watching.cancel()
