"""The client's breakpoints, and the form in which it wants paths, lines and columns."""

from __future__ import annotations

import os
from contextlib import suppress
from itertools import count
from pathlib import Path
from urllib.parse import unquote, urlparse

from touba_core.base.printable import is_plain
from touba_core.debug.breakpoints import Breakpoint, BreakpointRequest
from touba_core.debug.source_map import DebugError, SourceMap, Spot
from touba_core.project.disk import real_path
from touba_core.project.snapshot import UnreadableError
from touba_core.project.workspace import Workspace
from touba_core.runner.types import Object
from touba_lsp.dap.wire import optional, required

# The id of the breakpoint that `stopAt` sets, which the client does not know.
UNLISTED = 0


class ClientLocations:
    """Converts between our paths and offsets and the client's spelling of them."""

    def __init__(self, client: Object) -> None:
        self.first_line = int(optional(client, "linesStartAt1", bool, True))
        self._first_column = int(optional(client, "columnsStartAt1", bool, True))
        self._uses_uris = optional(client, "pathFormat", str, "path") == "uri"
        # By its real path, each folder or file as the client names it, which may be through a link.
        self._spellings: dict[Path, Path] = {}

    def path(self, written: str, folder: str = "") -> Path:
        if written.startswith("file:"):
            uri = urlparse(written)
            written = unquote(uri.path if uri.netloc in ("", "localhost") else f"//{uri.netloc}{uri.path}")
            # The path of `file:///c%3A/x` starts with a slash, which must not stay before a drive.
            if written.startswith("/") and os.path.splitdrive(written[1:])[0].endswith(":"):
                written = written[1:]
        if not is_plain(written) or not is_plain(folder):
            raise DebugError("A path cannot hold a control character.")
        spelt = Path(folder, written).absolute()
        self._spellings |= {real_path(one): one for one in (spelt, *spelt.parents) if ".." not in one.parts}
        return real_path(spelt)

    def of(self, spot: Spot) -> Object:
        path, start, _ = spot.span
        line, line_start = spot.module.file.line_start(start)
        # DAP counts columns in UTF-16 units.
        column = len(spot.module.file.text[line_start:start].encode("utf-16-le", "surrogatepass")) // 2
        return self.at(path, spot.edits.present_line(line), column)

    def at(self, path: Path, line: int, column: int = 0) -> Object:
        """The keys for a place in any file. The line and the column count from 0."""
        known = next((one for one in (path, *path.parents) if one in self._spellings), path)
        spelt = self._spellings.get(known, known) / path.relative_to(known)
        source = {"name": spelt.name, "path": spelt.as_uri() if self._uses_uris else str(spelt)}
        return {
            "source": source,
            "line": line + self.first_line,
            "column": column + self._first_column,
        }


class Breakpoints:
    """The breakpoints that the client has set, before the launch or after it."""

    def __init__(self, locations: ClientLocations) -> None:
        self._locations = locations
        self._ids = count(1)
        self._wanted: dict[Path, list[BreakpointRequest]] = {}
        # Each breakpoint as it is placed, or else why it cannot be.
        self._placed: dict[BreakpointRequest, Breakpoint | str] = {}
        self._launched: SourceMap | None = None
        self._unlisted: list[Breakpoint] = []

    @property
    def verified(self) -> list[Breakpoint]:
        return [*(one for one in self._placed.values() if isinstance(one, Breakpoint)), *self._unlisted]

    def stop_at(self, launch: Object, launched: SourceMap) -> Spot | None:
        """Sets the breakpoint of the launch key `stopAt`, and returns its place if that has a statement."""
        self._unlisted = []
        if given := optional(launch, "stopAt", dict, {}):
            path = self._locations.path(required(given, "path", str), optional(launch, "cwd", str, ""))
            wanted = BreakpointRequest(UNLISTED, path, max(required(given, "line", int) - 1, 0))
            with suppress(DebugError):
                self._unlisted = [Breakpoint(wanted, launched)]
        return self._unlisted[0].spot if self._unlisted else None

    def replace(self, arguments: Object) -> list[Object]:
        """Replaces one file's breakpoints. One that is set again keeps its id, and so its count of hits."""
        path = self._locations.path(optional(required(arguments, "source", dict), "path", str, ""))
        lines = [{"line": line} for line in optional(arguments, "lines", list, [])]
        asked = [self._read(path, one) for one in optional(arguments, "breakpoints", list, lines)]
        earlier = {one._replace(id=0): one for one in self._wanted.get(path, ())}
        self._placed = {one: placed for one, placed in self._placed.items() if one.path != path}
        self._wanted[path] = [earlier.pop(one, one._replace(id=next(self._ids))) for one in asked]
        self._place(path)
        return list(map(self._reply, self._wanted[path]))

    def bind(self, launched: SourceMap) -> list[Object]:
        """Places all breakpoints in the launched program, and returns those that have changed."""
        before = {one: self._reply(one) for one in self._placed}
        self._launched = launched
        for path in self._wanted:
            self._place(path)
        return [reply for one in before if (reply := self._reply(one)) != before[one]]

    def _read(self, path: Path, given: object) -> BreakpointRequest:
        texts = (optional(given, key, str, "") for key in ("condition", "hitCondition", "logMessage"))
        return BreakpointRequest(
            0, path, max(required(given, "line", int) - self._locations.first_line, 0), *texts
        )

    def _place(self, path: Path) -> None:
        try:
            sources = self._launched or SourceMap(Workspace().snapshot.program(path))
        except UnreadableError as error:
            self._placed |= dict.fromkeys(self._wanted[path], str(error))
            return
        for wanted in self._wanted[path]:
            try:
                self._placed[wanted] = Breakpoint(wanted, sources)
            except DebugError as error:
                self._placed[wanted] = str(error)

    def _reply(self, wanted: BreakpointRequest) -> Object:
        placed = self._placed[wanted]
        if isinstance(placed, str):
            line = wanted.line + self._locations.first_line
            return {"id": wanted.id, "verified": False, "message": placed, "reason": "failed", "line": line}
        place = self._locations.of(placed.spot)
        # With a column, an editor would draw it inside the line.
        return {"id": wanted.id, "verified": True, "source": place["source"], "line": place["line"]}
