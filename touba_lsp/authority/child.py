"""The server's end of the process that reviews programs."""

from __future__ import annotations

import asyncio
from collections.abc import Set
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, cast

from touba_core.base.refs import Ref
from touba_core.ide.authority.subject import Packed
from touba_core.ide.authority.summary import Digest
from touba_core.ide.graphs.drawing import Drawing
from touba_core.runner.hosting.child import Child, WorkerDiedError

if TYPE_CHECKING:
    from touba_core.ide.authority.review import Report

_REVIEWER = "touba_core.ide.authority.reviewer:Reviewer"


class RemoteReviewer:
    """A `Reviewer` in a child process, which starts at the first call and again if it has died."""

    def __init__(self) -> None:
        self._turn = asyncio.Lock()
        self._child: Child | None = None

    async def digest(self, packed: Packed, against: str, open_files: Set[Path]) -> Digest | None:
        return cast("Digest | None", await self._ask("digest", packed, against, open_files))

    async def report(self, packed: Packed, against: str, subject: str | None) -> Report | None:
        return cast("Report | None", await self._ask("report", packed, against, subject))

    async def routed(self, packed: Packed, drawing: Drawing, centre: Ref | None) -> Drawing | None:
        return cast("Drawing | None", await self._ask("routed", packed, drawing, centre))

    async def _ask(self, *call: object) -> object:
        # If a cancelled call left its reply unread, the next one would get it.
        return await asyncio.shield(self._exchange(call))

    async def _exchange(self, call: tuple[object, ...]) -> object:
        async with self._turn:
            if self._child:
                with suppress(WorkerDiedError):
                    return await self._child.call(*call)
            self._child = Child(_REVIEWER)
            return await self._child.call(*call)
