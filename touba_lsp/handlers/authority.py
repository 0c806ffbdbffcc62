"""The command that tells of authority."""

from __future__ import annotations

import asyncio

from touba_lsp.authority import command
from touba_lsp.server import ToubaServer


def authority(ls: ToubaServer, *arguments: object) -> asyncio.Task[dict[str, object]]:
    """It takes its view of the buffers at once, and answers later."""
    return asyncio.create_task(command.answer(ls, command.parsed(ls, arguments)))
