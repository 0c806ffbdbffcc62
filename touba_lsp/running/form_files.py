"""The files through which any editor can take inputs and answers, and show a report."""

from __future__ import annotations

import asyncio
import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from lsprotocol import types

from touba_core.project.atomic_writes import replace_private_file
from touba_core.project.disk import real_path
from touba_core.project.host_files import display_path
from touba_core.runner.errors import CannotRunError
from touba_core.runner.hosting.host import file_versions
from touba_core.runner.hosting.listing import stamp_of
from touba_lsp.diagnostics.delivery import RUN_SOURCE, RuntimeDiagnostic
from touba_lsp.diagnostics.scheduling import Diagnostics
from touba_lsp.documents import Documents

if TYPE_CHECKING:
    from touba_core.runner.forms import Mistake

FOLDER = ".touba/state/editor"

_POLL_SECONDS = 0.2
_MAX_ANSWERS = 20
_MAX_STEM = 120


def file_for(root: Path, stem: str, suffix: str) -> Path:
    safe = re.sub(r"[^A-Za-z0-9_.-]", ".", stem)[-_MAX_STEM:]
    return real_path(root / FOLDER) / f"{safe}{suffix}"


def write_private(path: Path, text: str) -> None:
    """Writes a file that only the user can read. A link that a checkout has put there is never followed."""
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        for target, content in ((path.parent / ".gitignore", "*\n"), (path, text)):
            replace_private_file(target, content.encode(errors="backslashreplace"), syncs=False)
    except OSError as error:
        raise CannotRunError(f"`{FOLDER}` cannot be written: {error.strerror}.") from error


def prune_answers(folder: Path) -> None:
    """Removes old answer files. The latest stay, since an editor complains when an open file goes."""
    with suppress(OSError):
        for path in sorted(folder.glob("*.answer.json"), key=os.path.getmtime)[:-_MAX_ANSWERS]:
            path.unlink()


def _as_json(value: object) -> str:
    """Writes indented JSON, with an escape for each character that could hide or reorder its neighbours."""
    text = json.dumps(value, indent=2, ensure_ascii=False)
    escaped = re.sub(r"[^\n -~]", lambda c: c[0] if c[0].isprintable() else json.dumps(c[0])[1:-1], text)
    return f"{escaped}\n"


class FormFile:
    """A JSON file that a run waits for the user to fill in."""

    def __init__(self, documents: Documents, root: Path, stem: str, suffix: str, title: str) -> None:
        self._documents, self.path = documents, file_for(root, stem, suffix)
        self.name = display_path(self.path, root)
        # The title of the button, the lens and the code action that send it.
        self.title = title
        self.submitted = asyncio.Event()
        self._stamp = stamp_of(self.path)

    @property
    def is_open(self) -> bool:
        return self.path in self._documents.snapshot.files.buffers

    def text(self) -> str:
        """Reads the buffer, or else the file. The text is empty if there is neither."""
        self._stamp = stamp_of(self.path)
        if buffer := self._documents.snapshot.files.buffers.get(self.path):
            return buffer.text
        try:
            return "" if self.path.is_symlink() else self.path.read_bytes().decode()
        except (OSError, ValueError):
            return ""

    def write(self, value: object) -> None:
        write_private(self.path, _as_json(value))
        self._stamp = stamp_of(self.path)

    async def saved(self) -> None:
        """Waits for the next save. It polls the disk, since an editor reports only files attached to us."""
        while stamp_of(self.path) in (self._stamp, None):
            await asyncio.sleep(_POLL_SECONDS)
        # The editor may still be writing, or have its last keystrokes to send.
        await asyncio.sleep(_POLL_SECONDS)

    def publish(self, diagnostics: Diagnostics, mistake: Mistake | None) -> None:
        """Shows a mistake as a diagnostic if the file is open, or clears the last one."""
        found = None
        if mistake and self.is_open:
            snapshot = self._documents.snapshot
            at = self._documents.columns.range(snapshot.source(self.path), mistake.start, mistake.end)
            diagnostic = types.Diagnostic(
                at, mistake.message, types.DiagnosticSeverity.Error, source=RUN_SOURCE
            )
            found = RuntimeDiagnostic(self.path, diagnostic, file_versions(snapshot, [self.path]))
        if diagnostics.runtime.put(self.path, found):
            diagnostics.runtime_changed(self.path)
