"""Tells the client when a change to one file has put the hints and colours of another out of date."""

from __future__ import annotations

from weakref import WeakKeyDictionary

from touba_core.ide.semantic_tokens import enums_of
from touba_core.project.program import Program
from touba_lsp.connection import Connection
from touba_lsp.documents import Document


class Refresh:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._last: WeakKeyDictionary[Document, Program] = WeakKeyDictionary()
        self._is_due = False

    def checked(self, document: Document, program: Program) -> None:
        last, self._last[document] = self._last.get(document), program
        # After an edit to the document itself, the client asks unprompted.
        if last and last.entry.file is program.entry.file and last.entry is not program.entry:
            self._is_due |= _meanings(last) != _meanings(program)

    def send_if_due(self) -> None:
        connection, is_due, self._is_due = self._connection, self._is_due, False
        if is_due and connection.client_offers("workspace.inlay_hint.refresh_support"):
            connection.workspace_inlay_hint_refresh(None)
        if is_due and connection.client_offers("workspace.semantic_tokens.refresh_support"):
            connection.workspace_semantic_tokens_refresh(None)


def _meanings(program: Program) -> object:
    """Facts compare by identity, and are made anew only when a lookup has another answer."""
    entry = program.entry
    return entry.declarations, entry.scope.names, enums_of(program)
