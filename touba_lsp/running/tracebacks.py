"""A traceback in the forms that LSP has for it. None of them is a log message or a file, which are stored."""

from __future__ import annotations

import os
from pathlib import Path

from lsprotocol import types

from touba_core.project.host_files import display_path
from touba_core.runner.hosting.summary import traceback_advice
from touba_core.runner.types import Object, Place, Traceback
from touba_lsp.documents import View
from touba_lsp.protocol import location_json


def _headline(traceback: Traceback, root: Path) -> str:
    return traceback.headline(lambda path: display_path(path, root))


def _location(view: View, place: Place) -> types.Location:
    start = types.Position(place.line - 1, 0)
    return types.Location(view.uri_of(Path(place.path)), types.Range(start, start))


def traceback_json(traceback: Traceback, view: View, root: Path) -> Object:
    """The `traceback` of a `touba/runTraceback` notification."""

    def location(place: Place | None) -> object:
        return location_json(_location(view, place)) if place else None

    def shortened(text: str) -> str:
        """A view is narrow, and the link knows the whole path."""
        folder = f"{root}{os.sep}"
        return text.replace(f"{root.as_uri()}/", "").replace(f'"{folder}', '"').replace(f"({folder}", "(")

    return {
        "headline": _headline(traceback, root),
        "toolRef": traceback.tool_ref,
        "location": location(traceback.raised.place if traceback.raised else None),
        "lines": [
            {"text": shortened(text) if place else text, "location": location(place)}
            for text, place in traceback.lines
        ],
        "withheld": traceback.withheld,
    }


def traceback_text(traceback: Traceback, root: Path) -> list[str]:
    """The lines for a message or a diagnostic."""
    rest = [traceback_advice(traceback)] if traceback.withheld else [line.text for line in traceback.lines]
    return [f"{_headline(traceback, root)}.", *rest]


def traceback_links(traceback: Traceback, view: View) -> list[types.DiagnosticRelatedInformation]:
    """Links to where the exception was raised, and then to its other frames."""
    links = {line.place: line.text.strip() for line in traceback.lines if line.place}
    if traceback.raised and (place := traceback.raised.place):
        links.pop(place, None)
        links = {place: "The exception was raised here.", **links}
    return [types.DiagnosticRelatedInformation(_location(view, one), text) for one, text in links.items()]
