"""The server's end of the process that reviews programs."""

from __future__ import annotations

import asyncio
import pickle
import socket
import sys
from collections.abc import Set
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, Popen
from typing import TYPE_CHECKING, cast

from touba_core.base.spans import Ref
from touba_core.ide.authority.subject import Packed
from touba_core.ide.authority.summary import Digest
from touba_core.ide.graphs.drawing import Drawing

if TYPE_CHECKING:
    from touba_core.ide.authority.review import Report


class RemoteReviewer:
    """As `Reviewer`. The process starts at the first question, and again if it has died."""

    def __init__(self) -> None:
        self._turn = asyncio.Lock()
        self._link: tuple[Popen[bytes], asyncio.StreamReader, asyncio.StreamWriter] | None = None

    async def digest(self, packed: Packed, against: str, open_files: Set[Path]) -> Digest | None:
        return cast("Digest | None", await self._ask("digest", packed, against, open_files))

    async def report(self, packed: Packed, against: str, subject: str | None) -> Report | None:
        return cast("Report | None", await self._ask("report", packed, against, subject))

    async def routed(self, packed: Packed, drawing: Drawing, centre: Ref | None) -> Drawing | None:
        return cast("Drawing | None", await self._ask("routed", packed, drawing, centre))

    async def _ask(self, method: str, *arguments: object) -> object:
        # If a cancelled question left its answer unread, the next one would get it.
        answer = pickle.loads(await asyncio.shield(self._exchange(pickle.dumps((method, arguments)))))
        if isinstance(answer, Exception):
            raise answer
        return answer

    async def _exchange(self, question: bytes) -> bytes:
        async with self._turn:
            # A process that has died since the last question gets one successor.
            if self._link:
                with suppress(EOFError, OSError):
                    return await self._once(question)
            return await self._once(question)

    async def _once(self, question: bytes) -> bytes:
        _, answers, questions = self._link = self._link or await _started()
        try:
            questions.write(question)
            return await answers.readexactly(int(await answers.readuntil()))
        except (EOFError, OSError):
            self._end()
            raise

    def _end(self) -> None:
        if self._link:
            (process, _, questions), self._link = self._link, None
            questions.close()
            process.kill()
            process.wait()


async def _started() -> tuple[Popen[bytes], asyncio.StreamReader, asyncio.StreamWriter]:
    ours, theirs = socket.socketpair()
    with theirs:
        command = (sys.executable, "-P", "-m", "touba_lsp.authority.worker", str(theirs.fileno()))
        process = Popen(command, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL, pass_fds=[theirs.fileno()])
    return process, *await asyncio.open_connection(sock=ours)
