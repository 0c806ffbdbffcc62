"""A worker process that serves the methods of a class."""

import asyncio
import json

import pytest

from touba_core.runner.hosting.child import Child, WorkerDiedError, WorkerError


def test_a_worker_keeps_its_state_survives_a_fault_and_ends_when_it_is_left():
    async def scene():
        child = Child("builtins:list")
        # The runtime is the one to refuse such a value, so it must get there.
        await child.call("append", json.loads("[" * 700 + "]" * 700))
        with pytest.raises(WorkerError, match="IndexError"):
            await child.call("pop", 5)
        assert await child.call("__len__") == 1
        child.detach()
        with pytest.raises(WorkerDiedError):
            await child.call("__len__")

    asyncio.run(scene())
