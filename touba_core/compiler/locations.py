"""The `source_ref`s of AIR."""

from __future__ import annotations

import os
import re
from pathlib import Path

from touba_core.air.model import SourceRef
from touba_core.project.byte_spans import ByteIndex
from touba_core.project.layout import nearest_src
from touba_core.project.module import Module
from touba_core.project.program import Program

_UP_TO_CODE = re.compile(r"(?:[ \t\r\n]++|#[^\n]*+)*+")


def source_root(program: Program) -> Path:
    """The folder that `source_id`s count from."""
    paths = [module.path for module in program.modules.values() if module.path.is_absolute()]
    if not paths:
        return Path()
    src = nearest_src(paths[0].parent)
    root = src.parent if src else paths[0].parent
    for path in paths:
        while not path.is_relative_to(root) and root != root.parent:
            root = root.parent
    return root


class Locator:
    def __init__(self, module: Module, root: Path) -> None:
        path = module.path.relative_to(root) if module.path.is_relative_to(root) else module.path
        # JSON cannot hold a file name that is not Unicode.
        self._source_id = os.fsencode(path.as_posix()).decode(errors="replace")
        self._text = module.file.text
        self._index = ByteIndex(module.file)

    def source_ref(self, start: int, end: int) -> SourceRef:
        """A construct with a block reaches to the next line of code. Only such a one spans lines."""
        if self._text.find("\n", start, end) >= 0 and (gap := _UP_TO_CODE.match(self._text, end)):
            end = gap.end()
        return SourceRef(source_id=self._source_id, **self._index.span(start, end)._asdict())
