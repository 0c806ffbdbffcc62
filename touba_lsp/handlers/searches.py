"""Makes the handlers of the requests that search a whole project.

Each takes its snapshot at once, and answers from that while other messages are handled. A search is named
as `module:function`, and its module is imported at the first request.
"""

from __future__ import annotations

import asyncio
import pkgutil
from collections.abc import Callable
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from touba_core.base.cooperative import checkpoint, finished
from touba_core.project.disk import is_json
from touba_core.project.snapshot import Snapshot
from touba_lsp.documents import View
from touba_lsp.long_requests import load
from touba_lsp.protocol import Serialised
from touba_lsp.server import ToubaServer

_Handler = Callable[[ToubaServer, Any], asyncio.Task[Serialised] | None]


def in_file(name: str) -> _Handler:
    """Returns the handler of a search that starts in the request's document."""

    def handler(ls: ToubaServer, params: Any) -> asyncio.Task[Serialised] | None:
        view = ls.current_view(params.text_document)
        return asyncio.create_task(_answer(ls, name, view, params)) if view else None

    return handler


def of_item(name: str) -> _Handler:
    """Returns the handler of a search that starts at an item of the call hierarchy."""

    def handler(ls: ToubaServer, params: Any) -> asyncio.Task[Serialised] | None:
        view = ls.source_view(types.TextDocumentIdentifier(params.item.uri))
        return asyncio.create_task(_answer(ls, name, view, params)) if view else None

    return handler


def in_workspace(name: str) -> _Handler:
    """Returns the handler of a search that has no document, and gets the snapshot in place of a view."""

    def handler(ls: ToubaServer, params: Any) -> asyncio.Task[Serialised]:
        ls.watch.refresh_if_cheap()
        return asyncio.create_task(_answer(ls, name, ls.documents.snapshot, params))

    return handler


def for_edit(name: str) -> _Handler:
    """Returns the handler of a search whose answer edits files, and so fails if any changes meanwhile."""

    async def answer(ls: ToubaServer, asked: Snapshot, params: Any) -> Serialised:
        # An edit that was worked out from a stale copy of a closed file would garble it.
        await ls.watch.refresh_between_messages()
        _require_same_buffers(ls, asked)
        if (view := ls.view(params.text_document.uri)) is None:
            return Serialised("null")
        latest = ls.documents.snapshot
        result = await _answer(ls, name, view, params)
        await ls.watch.refresh_between_messages()
        _require_same_buffers(ls, asked)
        _require_same_disk(ls, latest)
        return result

    def handler(ls: ToubaServer, params: Any) -> asyncio.Task[Serialised]:
        return asyncio.create_task(answer(ls, ls.documents.snapshot, params))

    return handler


async def _answer(ls: ToubaServer, name: str, start: View | Snapshot, params: object) -> Serialised:
    qualified = f"{__package__}.{name}"
    await load(qualified.partition(":")[0])

    def search() -> Serialised:
        if isinstance(start, View):
            _settle(start.snapshot)
        return ls.protocol.serialised_in_steps(pkgutil.resolve_name(qualified)(ls, start, params))

    return await ls.long_requests.run(search)


def _settle(snapshot: Snapshot) -> None:
    """Checks the imports of the open sources in steps. A draft would read them all at once."""
    for path in snapshot.files.buffers:
        checkpoint()
        if not is_json(path):
            finished(snapshot.settling(path))


def _require_same_buffers(ls: ToubaServer, before: Snapshot) -> None:
    old, new = before.files, ls.documents.snapshot.files
    if any(old.text(path) != new.text(path) for path in {*old.buffers, *new.buffers}):
        raise _modified()


def _require_same_disk(ls: ToubaServer, before: Snapshot) -> None:
    old, new = before.files, ls.documents.snapshot.files
    if any(old.text(path) != new.text(path) for path in old.disk.read_but_dropped_by(new.disk)):
        raise _modified()


def _modified() -> JsonRpcException:
    message = "A file changed while the rename was being worked out. Nothing was renamed; try again."
    return JsonRpcException(message, types.LSPErrorCodes.ContentModified)
