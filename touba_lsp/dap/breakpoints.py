"""The breakpoints that the client has set, before the launch or after it."""

from __future__ import annotations

from itertools import count
from pathlib import Path

from touba_core.debug.breakpoints import Breakpoint, Wanted
from touba_core.debug.source_map import DebugError, Sources
from touba_core.project.snapshot import UnreadableError
from touba_core.project.workspace import Workspace
from touba_core.runtime.values import Object
from touba_lsp.dap.places import Places
from touba_lsp.dap.wire import optional, required


class Breakpoints:
    def __init__(self, places: Places) -> None:
        self._places = places
        self._ids = count(1)
        self._wanted: dict[Path, list[Wanted]] = {}
        # Each as it stands, or else why it cannot.
        self._placed: dict[Wanted, Breakpoint | str] = {}
        self._launched: Sources | None = None

    @property
    def verified(self) -> list[Breakpoint]:
        return [one for one in self._placed.values() if isinstance(one, Breakpoint)]

    def replace(self, arguments: Object) -> list[Object]:
        """Those of one file. One that is set again keeps its id, and so its count of hits."""
        path = self._places.path(optional(required(arguments, "source", dict), "path", str, ""))
        lines = [{"line": line} for line in optional(arguments, "lines", list, [])]
        asked = [self._read(path, one) for one in optional(arguments, "breakpoints", list, lines)]
        earlier = {one._replace(id=0): one for one in self._wanted.get(path, ())}
        self._placed = {one: placed for one, placed in self._placed.items() if one.path != path}
        self._wanted[path] = [earlier.pop(one, one._replace(id=next(self._ids))) for one in asked]
        self._place(path)
        return list(map(self._told, self._wanted[path]))

    def bind(self, launched: Sources) -> list[Object]:
        """Places all in the program that runs. It returns those that have changed."""
        before = {one: self._told(one) for one in self._placed}
        self._launched = launched
        for path in self._wanted:
            self._place(path)
        return [told for one in before if (told := self._told(one)) != before[one]]

    def _read(self, path: Path, given: object) -> Wanted:
        texts = (optional(given, key, str, "") for key in ("condition", "hitCondition", "logMessage"))
        return Wanted(0, path, max(required(given, "line", int) - self._places.first_line, 0), *texts)

    def _place(self, path: Path) -> None:
        try:
            sources = self._launched or Sources(Workspace().snapshot.program(path))
        except UnreadableError as error:
            self._placed |= dict.fromkeys(self._wanted[path], str(error))
            return
        for wanted in self._wanted[path]:
            try:
                self._placed[wanted] = Breakpoint(wanted, sources)
            except DebugError as error:
                self._placed[wanted] = str(error)

    def _told(self, wanted: Wanted) -> Object:
        placed = self._placed[wanted]
        if isinstance(placed, str):
            line = wanted.line + self._places.first_line
            return {"id": wanted.id, "verified": False, "message": placed, "reason": "failed", "line": line}
        place = self._places.of(placed.spot)
        # With a column, an editor would draw it inside the line.
        return {"id": wanted.id, "verified": True, "source": place["source"], "line": place["line"]}
