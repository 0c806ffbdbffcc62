"""From the `source_ref`s of a run to the files and lines that they mean."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from unicodedata import combining, east_asian_width

from touba_core.base.printable import visible
from touba_core.cli.json_text import InputError, read_text
from touba_core.cli.messages import near_path, say
from touba_core.cli.programs import is_source
from touba_core.runtime.values import Object

_LONGEST_LINE = 200


class Sources(NamedTuple):
    # The file that was run.
    origin: Path | None = None
    # A source that was changed after this time may no longer be the one that was compiled.
    compiled_at: float = 0

    def place(self, air_ref: Object | None) -> str | None:
        if not (ref := (air_ref or {}).get("source_ref")):
            return None
        file = self._file(ref["source_id"])
        name = near_path(file) if file else ref["source_id"]
        return f"{name}:{ref['start_line'] + 1}:{ref['start_column'] + 1}"

    def show_statement(self, air_ref: Object | None) -> None:
        if not (air_ref and (place := self.place(air_ref))):
            return
        ref = air_ref["source_ref"]
        number = f"{ref['start_line'] + 1:>2}"
        gutter = " " * len(number)
        say((f"{gutter}--> ", "margin"), place)
        if code := (line := visible(self._line(ref).rstrip()[:_LONGEST_LINE].replace("\t", "    "))).lstrip():
            width = sum(1 + (east_asian_width(char) in "WF") for char in code if not combining(char))
            say((f"{gutter} |", "margin"))
            say((f"{number} | ", "margin"), line)
            say((f"{gutter} | ", "margin"), " " * (len(line) - len(code)), ("^" * width, "bad"))

    def _file(self, source_id: str) -> Path | None:
        """Only a source, since AIR may name any file, such as one that holds secrets."""
        places = (folder / source_id for folder in (self.origin.parents if self.origin else ()))
        return next((path for path in places if is_source(path) and os.path.isfile(path)), None)

    def _line(self, ref: Object) -> str:
        with suppress(InputError, OSError, IndexError):
            if (file := self._file(ref["source_id"])) and file.stat().st_mtime <= self.compiled_at:
                return read_text(file).split("\n")[int(ref["start_line"])]
        return ""


def sources_of(origin: Path | None, started_at: float) -> Sources:
    with suppress(OSError):
        if origin and not is_source(origin):
            return Sources(origin, min(started_at, origin.stat().st_mtime))
    return Sources(origin, started_at)
