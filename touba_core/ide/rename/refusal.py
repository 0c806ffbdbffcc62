"""Why a rename cannot be done."""

from __future__ import annotations

from pathlib import Path

from touba_core.base.places import FileSpan
from touba_core.project.discovery import project_root
from touba_core.project.snapshot import Snapshot


class RenameError(Exception):
    """The message is the reason, in sentences for the author."""


def shown(snapshot: Snapshot, path: Path) -> str:
    root = project_root(snapshot, path)
    return (path.relative_to(root) if root and path.is_relative_to(root) else path).as_posix()


def place(snapshot: Snapshot, span: FileSpan) -> str:
    """As in `src/shop/orders.tb:12`."""
    return f"{shown(snapshot, span.path)}:{snapshot.source(span.path).line_at(span.start)[0] + 1}"
