"""Identifies a code action that was offered without its edit, so that it can be found again once chosen."""

from __future__ import annotations

from collections.abc import Sequence
from hashlib import sha256
from typing import NamedTuple

from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcInvalidParams

from touba_core.base.spans import FileSpan
from touba_lsp.connection import as_message
from touba_lsp.documents import View
from touba_lsp.server import ToubaServer

COMMAND = "touba.applyAction"


class DeferredAction(NamedTuple):
    """It travels as the arguments of `touba.applyAction`, or as the `data` of `codeAction/resolve`."""

    view: View
    span: FileSpan
    kind: str
    fingerprint: str

    def arguments(self) -> list[object]:
        return [self.view.uri, self.span.start, self.span.end, self.kind, self.fingerprint]

    def command(self, title: str) -> types.Command:
        return types.Command(title, COMMAND, arguments=self.arguments())


def fingerprint_of(*parts: object) -> str:
    return sha256(ascii(parts).encode()).hexdigest()[:16]


def chosen_action(ls: ToubaServer, arguments: Sequence[object] | object, method: str) -> DeferredAction:
    """Parses what a client sends back, against the text as it is now."""
    match arguments:
        case [str(uri), int(start), int(end), str(kind), str(fingerprint)] if 0 <= start <= end:
            # An edit that was worked out from a stale copy of a closed file would garble it.
            ls.watch.refresh()
            view = ls.view(uri)
        case _:
            raise JsonRpcInvalidParams(f"{method} takes the arguments that its code action came with.")
    if view is None or end > view.snapshot.source(view.path).offsets[-1]:
        raise out_of_date(ls)
    return DeferredAction(view, FileSpan(view.path, start, end), kind, fingerprint)


def out_of_date(ls: ToubaServer) -> JsonRpcException:
    return shown(ls, JsonRpcInvalidParams("This action is out of date. Ask for the code actions again."))


def shown(ls: ToubaServer, error: JsonRpcException) -> JsonRpcException:
    """Returns the error, after showing it to a client that would only log it."""
    if is_helix(ls):
        ls.show_message(types.MessageType.Error, as_message(error.message))
    return error


def is_helix(ls: ToubaServer) -> bool:
    """Helix says that it supports disabled actions, but hides them, and shows no error of a chosen action."""
    return ls.client_name == "helix"
