"""The report for a terminal."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from functools import cache

import click

from touba_core.base.printable import visible
from touba_core.cli.authority.programs import Examined
from touba_core.cli.console import is_terminal, near_path, write_output
from touba_core.ide.authority import wording
from touba_core.ide.authority.outline import Row
from touba_core.ide.authority.summary import Place

_COLOURS = {"open": "yellow", "guarded": "green", "approval": "green"}


def show(programs: list[Examined]) -> None:
    has_colour = (
        is_terminal(sys.stdout) and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    )
    shown_path = cache(lambda path: visible(near_path(path)))

    # Routes share most of their steps.
    @cache
    def line(text: str, note: str, tone: str, place: Place | None, depth: int) -> str:
        text, note = text.replace("`", ""), note.replace("`", "")
        where = f"{shown_path(place.path)}:{place.line}" if place else ""
        if has_colour:
            text = click.style(text, _COLOURS.get(tone), bold=depth == 0 or tone == "open")
            note, where = (part and click.style(part, dim=True) for part in (note, where))
        parts = (where, text, note) if depth > 1 else (text, note, where)
        return "  " * depth + "  ".join(filter(None, parts))

    def lines(row: Row, depth: int) -> Iterator[str]:
        yield line(row.text, row.note, row.tone, row.place, depth)
        for inner in row.rows:
            yield from lines(inner, depth + 1)

    # A function can reach nothing, and a tool only itself.
    entries = (
        one.outline.entry(ref)
        for one in programs
        for ref in one.entries
        if not ref.startswith(("function:", "tool:"))
    )
    blocks = list(dict.fromkeys("\n".join(lines(entry, 0)) for entry in entries)) or [
        "There is no trigger, strategy, skill or agent."
    ]
    notes = [wording.assumed(programs[0].analysis)]
    if programs[0].manifest is None:
        notes.append("With no --manifest, approvals on bindings and the manifest's limits are not counted.")
    write_output("\n\n".join([*blocks, "\n".join(notes)]) + "\n")
