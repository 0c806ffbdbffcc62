"""The files through which any editor can take inputs and answers, and show a report."""

from __future__ import annotations

import asyncio
import json
import os
import re
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from lsprotocol import types

from touba_core.ide.running.entries import CannotRunError
from touba_core.ide.running.filled import Mistake
from touba_core.ide.running.roots import shown
from touba_core.project.disk import real_path
from touba_lsp.running.marks import SOURCE, Mark, texts_of

if TYPE_CHECKING:
    from touba_lsp.running.session import Session

FOLDER = ".touba/state/editor"

_LOOK_EVERY_SECONDS = 0.2
_MOST_ANSWERS = 20
_LONGEST_STEM = 120


def file_for(root: Path, stem: str, suffix: str) -> Path:
    safe = re.sub(r"[^A-Za-z0-9_.-]", ".", stem)[-_LONGEST_STEM:]
    return real_path(root / FOLDER) / f"{safe}{suffix}"


def write_private(path: Path, text: str) -> None:
    """They hold the author's data. A link that a checkout has put there is replaced, and not followed."""
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        for target, content in ((path.parent / ".gitignore", "*\n"), (path, text)):
            descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".draft-")
            with open(descriptor, "w", encoding="utf-8", errors="backslashreplace") as file:
                file.write(content)
            os.replace(draft, target)
    except OSError as error:
        raise CannotRunError(f"`{FOLDER}` cannot be written: {error.strerror}.") from error


def prune_answers(folder: Path) -> None:
    """Not at once, since an editor complains when an open file goes."""
    with suppress(OSError):
        for path in sorted(folder.glob("*.answer.json"), key=os.path.getmtime)[:-_MOST_ANSWERS]:
            path.unlink()


def as_json(value: object) -> str:
    """A character that could hide or reorder what is around it is written as an escape."""
    text = json.dumps(value, indent=2, ensure_ascii=False)
    escaped = re.sub(r"[^\n -~]", lambda c: c[0] if c[0].isprintable() else json.dumps(c[0])[1:-1], text)
    return f"{escaped}\n"


class Sheet:
    """A file that a session waits for the author to fill in."""

    def __init__(self, session: Session, path: Path, title: str) -> None:
        self.session, self.path = session, path
        # Of the choice, the lens and the action that send it.
        self.title = title
        self.submitted = asyncio.Event()
        self._stamp = self._current_stamp()

    @property
    def name(self) -> str:
        return shown(self.path, self.session.root)

    @property
    def is_open(self) -> bool:
        return self.path in self.session.server.documents.snapshot.files.buffers

    def text(self) -> str:
        """Empty if there is none."""
        self._stamp = self._current_stamp()
        if buffer := self.session.server.documents.snapshot.files.buffers.get(self.path):
            return buffer.text
        try:
            return "" if self.path.is_symlink() else self.path.read_bytes().decode()
        except (OSError, ValueError):
            return ""

    def write(self, value: object) -> None:
        write_private(self.path, as_json(value))
        self._stamp = self._current_stamp()

    async def saved(self) -> None:
        """It looks at the disk, since an editor tells only of the files that it has attached."""
        while self._current_stamp() in (self._stamp, None):
            await asyncio.sleep(_LOOK_EVERY_SECONDS)
        # The editor may still be writing, or have its last keystrokes to send.
        await asyncio.sleep(_LOOK_EVERY_SECONDS)

    def _current_stamp(self) -> tuple[int, int] | None:
        try:
            found = self.path.stat()
        except OSError:
            return None
        return found.st_mtime_ns, found.st_size

    def mark(self, mistake: Mistake | None) -> None:
        server, mark = self.session.server, None
        if mistake and self.is_open:
            view = server.documents.view_of(self.path)
            at = view.documents.columns.range(view.snapshot.source(self.path), mistake.start, mistake.end)
            diagnostic = types.Diagnostic(at, mistake.message, types.DiagnosticSeverity.Error, source=SOURCE)
            mark = Mark(self.path, diagnostic, texts_of(view.snapshot, [self.path]))
        if server.diagnostics.marks.put(self.path, mark):
            server.diagnostics.marked(self.path)
