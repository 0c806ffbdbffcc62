"""Types in a body in the middle of a file."""

from __future__ import annotations

import time
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.client import Client
from benchmarks.programs import EDITED_LINE, LINE_IN_SKILL


class Work(NamedTuple):
    name: str
    # The line that is replaced, and what replaces it. `{}` is a number that never repeats.
    line: str
    typed: str
    # What is asked after the edit, and at which column. Without it, the diagnostics are awaited.
    method: str | None = None
    column: int = 0
    # A text that a right answer holds.
    proof: str = ""


WORKS = [
    Work("diagnostics", EDITED_LINE, EDITED_LINE + "{}"),
    Work("hover", EDITED_LINE, EDITED_LINE + "{}", "textDocument/hover", 14, "base as Int"),
    Work(
        "completion of a value", EDITED_LINE, "        give b + {}", "textDocument/completion", 14, "'base'"
    ),
    Work(
        "completion of a call", LINE_IN_SKILL, "        C # {}", "textDocument/completion", 9, "uses Charge0"
    ),
]


class Typist:
    """Every edit has new text, and every second one adds a line."""

    def __init__(self, client: Client, path: Path, work: Work) -> None:
        self._client, self._uri, self._work, self._version = client, path.as_uri(), work, 1
        text = path.read_text()
        lines = text.split("\n")
        self._line = lines.index(work.line, len(lines) // 2)
        self._length = len(work.line)
        item = {"uri": self._uri, "languageId": "touba", "version": 1, "text": text}
        client.notify("textDocument/didOpen", {"textDocument": item})
        self._answer: Any = client.diagnostics(self._version)

    def keystroke(self) -> float:
        """Milliseconds from sending the edit until the answer arrives."""
        work, added = self._work, self._version % 2
        text = f"        # note {self._version}\n" * added + work.typed.format(self._version)
        started_at = time.perf_counter()
        self._replace_line(text)
        self._line += added
        if work.method:
            position = {"line": self._line, "character": work.column}
            params = {"textDocument": {"uri": self._uri}, "position": position}
            self._answer = self._client.request(work.method, params)
        else:
            self._answer = self._client.diagnostics(self._version)
        return (time.perf_counter() - started_at) * 1000

    def answered_rightly(self) -> bool:
        """Shows that the times are those of a server that did the work."""
        if self._work.method:
            return self._work.proof in str(self._answer)
        self._replace_line("        give nothing")
        return self._answer == [] and bool(self._client.diagnostics(self._version))

    def _replace_line(self, text: str) -> None:
        self._version += 1
        start, end = ({"line": self._line, "character": column} for column in (0, self._length))
        self._length = len(text.rpartition("\n")[2])
        document = {"uri": self._uri, "version": self._version}
        changes = [{"range": {"start": start, "end": end}, "text": text}]
        self._client.notify("textDocument/didChange", {"textDocument": document, "contentChanges": changes})
