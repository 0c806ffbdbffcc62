"""Paths, lines and columns, in the form that the client has asked for."""

from __future__ import annotations

from pathlib import Path

from touba_core.base.printable import is_plain
from touba_core.debug.source_map import DebugError, Spot
from touba_core.project.disk import real_path
from touba_core.runtime.values import Object
from touba_lsp.columns import Columns
from touba_lsp.dap.wire import optional
from touba_lsp.documents import path_of


class Places:
    def __init__(self, client: Object) -> None:
        self.first_line = int(optional(client, "linesStartAt1", bool, True))
        self._first_column = int(optional(client, "columnsStartAt1", bool, True))
        self._uses_uris = optional(client, "pathFormat", str, "path") == "uri"
        self._columns = Columns()
        # By its real path, each folder or file as the client names it, which may be through a link.
        self._spellings: dict[Path, Path] = {}

    def path(self, written: str, folder: str = "") -> Path:
        if not is_plain(written) or not is_plain(folder):
            raise DebugError("A path cannot hold a control character.")
        spelt = (path_of(written) if written.startswith("file:") else Path(folder, written)).absolute()
        self._spellings |= {real_path(one): one for one in (spelt, *spelt.parents) if ".." not in one.parts}
        return real_path(spelt)

    def of(self, spot: Spot) -> Object:
        path, start, _ = spot.span
        at = self._columns.position(spot.module.file, start)
        known = next((one for one in (path, *path.parents) if one in self._spellings), path)
        spelt = self._spellings.get(known, known) / path.relative_to(known)
        source = {"name": spelt.name, "path": spelt.as_uri() if self._uses_uris else str(spelt)}
        return {
            "source": source,
            "line": spot.edits.present_line(at.line) + self.first_line,
            "column": at.character + self._first_column,
        }
