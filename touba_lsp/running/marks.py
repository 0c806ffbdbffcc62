"""Diagnostics that come from a run and not from the checker. Each lasts until the next edit."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from lsprotocol import types

from touba_core.project.snapshot import Snapshot
from touba_core.syntax.source_file import SourceFile

SOURCE = "touba run"

Texts = Mapping[Path, SourceFile]


def texts_of(snapshot: Snapshot, paths: list[Path]) -> Texts:
    files = {path: snapshot.files.source(path) for path in paths}
    return {path: file for path, file in files.items() if isinstance(file, SourceFile)}


def are_current(snapshot: Snapshot, texts: Texts) -> bool:
    now = texts_of(snapshot, list(texts))
    return all(
        path in now and (now[path] is file or now[path].text == file.text) for path, file in texts.items()
    )


class Mark(NamedTuple):
    path: Path
    diagnostic: types.Diagnostic
    # The files that it rests on, as they were.
    texts: Texts


class Marks:
    def __init__(self) -> None:
        # By the file that was run or filled in.
        self._marks: dict[Path, Mark] = {}

    def put(self, owner: Path, mark: Mark | None) -> bool:
        """Returns whether anything has changed."""
        earlier = self._marks.pop(owner, None)
        if mark:
            self._marks[owner] = mark
        return bool(earlier or mark)

    def drop_outdated(self, snapshot: Snapshot) -> bool:
        """For good: an undo brings no mark back."""
        count = len(self._marks)
        self._marks = {
            owner: mark for owner, mark in self._marks.items() if are_current(snapshot, mark.texts)
        }
        return len(self._marks) < count

    def of(self, snapshot: Snapshot, path: Path) -> list[types.Diagnostic]:
        here = (mark for mark in self._marks.values() if mark.path == path)
        return [mark.diagnostic for mark in here if are_current(snapshot, mark.texts)]
