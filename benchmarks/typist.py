"""Types in an open file, and asks what an editor would."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmarks.programs import Language
from benchmarks.servers import Running
from benchmarks.timing import require

_LINES_IN_SIGHT = 60


class Typist:
    """It replaces one line again and again. Every edit has new text, and every second one adds a line."""

    def __init__(self, running: Running, path: Path, language: Language, line: str | None = None) -> None:
        self.client, self.running, self._language = running.client, running, language
        self._uri, self._version = path.as_uri(), 1
        self._document = {"textDocument": {"uri": self._uri}}
        self._result_id: str | None = None
        text, self._text = path.read_text(), line or language.edited_line
        places = [number for number, one in enumerate(text.split("\n")) if one == self._text]
        self._line, self._length = places[len(places) // 2], len(self._text)
        item = {"uri": self._uri, "languageId": language.name, "version": 1, "text": text}
        self.client.notify("textDocument/didOpen", {"textDocument": item})
        self.first_diagnostics = self.diagnostics()
        self.adds_lines = True

    def type(self, template: str | None = None) -> None:
        """`{}` is a number that never repeats."""
        added = self._version % 2 * self.adds_lines
        indent = self._text[: len(self._text) - len(self._text.lstrip())]
        typed = (template or self._text + "{}").format(self._version)
        self._replace_line(f"{indent}# note {self._version}\n" * added + typed)
        self._line += added

    def diagnostics(self) -> list[Any]:
        return self.client.diagnostics(self._uri, self._version)

    def keystroke(self, template: str | None = None) -> list[Any]:
        self.type(template)
        return self.diagnostics()

    def ask(self, method: str, column: int) -> Any:
        return self.client.request(
            method, self._document | {"position": {"line": self._line, "character": column}}
        )

    def refactorings(self, start: tuple[int, int], end: tuple[int, int]) -> Any:
        """Each end of the selection is a line, counted from the edited one, and a column."""
        first, last = ({"line": self._line + line, "character": column} for line, column in (start, end))
        selection = {"start": first, "end": last}
        context = {"diagnostics": [], "triggerKind": 1, "only": ["refactor"]}
        return self.client.request(
            "textDocument/codeAction", self._document | {"range": selection, "context": context}
        )

    def keystroke_and_requests(self, more: Sequence[str] = ()) -> list[bytes]:
        """Tokens as a delta where the server offers that, and hints for the lines in sight."""
        self.keystroke()
        cursor = {"line": self._line, "character": self._length}
        top, bottom = (self._line + way * _LINES_IN_SIGHT // 2 for way in (-1, 1))
        in_sight = {"start": {"line": top, "character": 0}, "end": {"line": bottom, "character": 0}}
        is_delta = self._result_id is not None and self.running.has_token_deltas
        tokens = "semanticTokens/full/delta" if is_delta else "semanticTokens/full"
        requests: dict[str, dict[str, object]] = {
            tokens: {"previousResultId": self._result_id} if is_delta else {},
            "inlayHint": {"range": in_sight},
            "documentSymbol": {},
            "foldingRange": {},
            "codeAction": {
                "range": {"start": cursor, "end": cursor},
                "context": {"diagnostics": [], "triggerKind": 2},
            },
            **{method: {} for method in more},
        }
        replies = self.client.raw_replies(
            [(f"textDocument/{method}", self._document | params) for method, params in requests.items()]
        )
        for reply in replies:
            if b'"resultId"' in reply[:100]:
                self._result_id = json.loads(reply)["result"]["resultId"]
        return replies

    def check_that_errors_show(self) -> None:
        require(self.keystroke() == [], f"the {self._language.name} program has diagnostics")
        require(self.keystroke(self._language.wrong_line), f"a mistake in {self._language.name} went unseen")

    def _replace_line(self, text: str) -> None:
        self._version += 1
        start, end = ({"line": self._line, "character": column} for column in (0, self._length))
        self._length = len(text.rpartition("\n")[2])
        document = {"uri": self._uri, "version": self._version}
        changes = [{"range": {"start": start, "end": end}, "text": text}]
        self.client.notify("textDocument/didChange", {"textDocument": document, "contentChanges": changes})
