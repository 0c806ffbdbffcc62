"""Find references."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from touba_core.base.places import FileOffset, FileSpan
from touba_core.ide.navigation.cursor import pointed_at
from touba_core.ide.navigation.search import Search
from touba_core.project.snapshot import Snapshot


def references(
    snapshot: Snapshot, at: FileOffset, folders: Sequence[Path] = (), *, with_declaration: bool = True
) -> list[FileSpan]:
    pointed = pointed_at(snapshot, at)
    found = Search(snapshot, at.path, pointed.target, folders).occurrences if pointed else []
    return [span for span, role in found if with_declaration or role != "declaration"]
