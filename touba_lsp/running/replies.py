"""Waits and failures as the client gets them: with their places in the text as it is now."""

from __future__ import annotations

from typing import Any

from lsprotocol import types

from touba_core.ide.running.compiled import Air
from touba_core.ide.running.places import Places, first_line
from touba_core.ide.running.wording import chain_text
from touba_core.manifest.requirements import name_of
from touba_lsp.documents import View
from touba_lsp.edits import FILE_START
from touba_lsp.protocol import plain_location
from touba_lsp.running.marks import SOURCE, Mark, Texts
from touba_lsp.running.plans import has_source

_WAIT_KEYS = ("id", "kind", "ref", "prompt", "context", "schema", "sample", "deadline")


class Locator:
    def __init__(self, view: View, air: Air, entry: str) -> None:
        self._view, self._entry = view, entry
        self._places = Places(view.snapshot, view.path, air) if has_source(view) else None

    def wait(self, wait: dict[str, Any]) -> dict[str, Any]:
        return {key: wait[key] for key in _WAIT_KEYS} | self._where(wait["air_ref"])

    def failure(self, failure: dict[str, Any]) -> dict[str, Any]:
        told = {key: value for key, value in failure.items() if key != "air_ref"}
        return told | self._where(failure["air_ref"])

    def _where(self, air_ref: dict[str, Any] | None) -> dict[str, Any]:
        place = self._places and self._places.of(air_ref, self._entry)
        found = self._view.location(place.span) if place else types.Location(self._view.uri, FILE_START)
        return {
            "location": plain_location(found),
            "isLocationStale": not place or place.is_stale,
            "nodeId": air_ref and air_ref.get("node_id"),
        }

    def label(self, failure: dict[str, Any]) -> str | None:
        """As `app.tb:12`."""
        place = self._places and self._places.of(failure["air_ref"], self._entry)
        if not place or place.is_stale:
            return None
        return f"{place.span.path.name}:{self._view.range(place.span).start.line + 1}"

    def mark(self, failure: dict[str, Any], noun: str, texts: Texts) -> Mark | None:
        if self._places is None:
            return None
        view, chain = self._view, failure["chain"]
        span = first_line(view.snapshot, self._places.of(failure["air_ref"], self._entry).span)
        calls = [f"Calls: {chain_text(chain)}"] if len(chain) > 1 else []
        related = [
            types.DiagnosticRelatedInformation(view.location(name), f"`{name_of(ref)}` was under way.")
            for ref in dict.fromkeys(chain)
            if (name := self._places.declaration(ref))
        ]
        diagnostic = types.Diagnostic(
            view.range(span),
            "\n".join([f"The last {noun} failed here. {failure['cause']}", *calls, failure["remedy"]]),
            types.DiagnosticSeverity.Error,
            code=failure["code"],
            source=SOURCE,
            related_information=related or None,
        )
        return Mark(span.path, diagnostic, texts)
