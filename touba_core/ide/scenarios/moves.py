"""Keeps the paths in scenarios right when files move."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from touba_core.base.spans import FileSpan
from touba_core.ide.edits import Edit
from touba_core.runner.json_files import HostFile, relative


def path_edits(scenarios: Iterable[HostFile], moves: Mapping[Path, Path]) -> Iterator[Edit]:
    """The edits that keep scenarios' paths right, to be made before files or folders move."""

    def moved(path: Path) -> Path:
        return next(
            (new / path.relative_to(old) for old, new in moves.items() if path.is_relative_to(old)), path
        )

    for file in scenarios:
        for key in ("program", "manifest"):
            node, named = file.root and file.root.get(key), file.path_at(key)
            if (
                node
                and named
                and (path := relative(moved(named), moved(file.path))) != relative(named, file.path)
            ):
                yield Edit(FileSpan(file.path, node.start, node.end), json.dumps(path, ensure_ascii=False))
