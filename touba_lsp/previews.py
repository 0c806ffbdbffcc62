"""The `touba.previewAir` command, and the files through which any editor can show its result."""

from __future__ import annotations

import hashlib
import os
import shutil
import tempfile
from concurrent.futures import Future
from pathlib import Path

from lsprotocol import types
from pygls.exceptions import JsonRpcInvalidParams

from touba_core.base.refs import name_of, without_kind
from touba_core.ide.air_preview import Preview, preview_air, preview_target_at
from touba_core.project.atomic_writes import replace_file
from touba_lsp.connection import Connection
from touba_lsp.documents import View
from touba_lsp.protocol import position_of

COMMAND = "touba.previewAir"
KIND = "source.previewAir"
_USAGE = f"{COMMAND} takes one object: {{uri, position?: {{line, character}}, show?: boolean}}."
_MAX_FILE_STEM = 100


def command(title: str, uri: str, position: types.Position | None) -> types.Command:
    where = {"position": {"line": position.line, "character": position.character}} if position else {}
    return types.Command(title, COMMAND, arguments=[{"uri": uri, **where, "show": True}])


class Previews:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._folder: Path | None = None

    def execute(self, arguments: tuple[object, ...]) -> dict[str, object]:
        uri, position, show = _parsed(arguments)
        view = view_for(self._connection, uri)
        offset = view.at(position).offset if position else None
        preview = preview_air(view.snapshot.program(view.path), view.documents.last_good(view), offset)
        if show:
            self._show(view, preview)
        return preview._asdict()

    def _show(self, view: View, preview: Preview) -> None:
        if preview.text is None:
            self._notify(f"There is no AIR for {preview.ref} until the program's errors are fixed.")
            return
        try:
            path = self._file_for(view.path, preview.ref)
            replace_file(path, preview.text.encode())
        except OSError as error:
            self._notify(f"The AIR preview cannot be written to a temporary file: {error.strerror}.")
            return
        if preview.stale:
            self._notify("The program has errors, so this is the AIR from when it last compiled.")

        def name_the_file(answer: Future[types.ShowDocumentResult] | None = None) -> None:
            if answer is None or not (
                answer.cancelled() or (not answer.exception() and answer.result().success)
            ):
                self._notify(f"The AIR is in {path}", types.MessageType.Info)

        if self._connection.client_supports("window.show_document.support"):
            params = types.ShowDocumentParams(path.as_uri(), take_focus=True)
            self._connection.window_show_document(params).add_done_callback(name_the_file)
        else:
            name_the_file()

    def _file_for(self, source: Path, ref: str) -> Path:
        """Returns a stable path for a preview, so that a second one reuses the editor's tab."""
        self._folder = self._folder or Path(tempfile.mkdtemp(prefix="touba-air-"))
        key = hashlib.sha256(os.fsencode(source) + ref.encode(errors="replace")).hexdigest()[:8]
        stem = name_of(without_kind(ref))
        return self._folder / key / f"{stem[:_MAX_FILE_STEM]}.air.json"

    def _notify(self, message: str, kind: types.MessageType = types.MessageType.Warning) -> None:
        self._connection.show_message(kind, message)

    def remove_files(self) -> None:
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)


def view_for(connection: Connection, uri: str) -> View:
    connection.watch.refresh()
    view = connection.view(uri)
    if view is None:
        raise JsonRpcInvalidParams(f"{uri} is not open, and cannot be read as a UTF-8 text file.")
    return view


def position_from(value: object, usage: str) -> types.Position | None:
    position = position_of(value)
    if position is None and value is not None:
        raise JsonRpcInvalidParams(usage)
    return position


def _parsed(arguments: tuple[object, ...]) -> tuple[str, types.Position | None, bool]:
    match arguments:
        case [{"uri": str(uri), **others}] if isinstance(others.get("show"), bool | None):
            return uri, position_from(others.get("position"), _USAGE), bool(others.get("show"))
    raise JsonRpcInvalidParams(_USAGE)


def preview_command(view: View, at: types.Position) -> types.Command | None:
    """Returns the preview command for the declaration or the `module` line at this position."""
    target = preview_target_at(view.snapshot, *view.at(at))
    if target is None:
        return None
    title = f"Preview AIR of {target.declaration.name if target.declaration else 'the program'}"
    return command(title, view.uri, view.range(target.span).start if target.declaration else None)
