"""Writes a file so that a reader, a crash or a full disk finds the old content or the new, never a part."""

from __future__ import annotations

import os
import shutil
import tempfile
from pathlib import Path

from touba_core.project.disk import real_path


def replace_file(path: Path, content: bytes) -> None:
    target = real_path(path)
    if not target.parent.exists():
        target.parent.mkdir(parents=True)
    # A temporary folder, unlike a temporary file, lets the new file get the user's usual permissions.
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".touba-") as folder:
        draft = Path(folder, "draft")
        draft.write_bytes(content)
        if target.exists():
            shutil.copymode(target, draft)
        os.replace(draft, target)
