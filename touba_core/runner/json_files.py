"""One of Touba's JSON files as text, and the places in it that its problems point to.

The language server imports this at start-up, so it loads no pydantic, AIR or runtime module.
"""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from touba_core.base.paths import portable_path
from touba_core.base.printable import is_plain
from touba_core.base.spans import FileSpan
from touba_core.manifest.file_kinds import JsonKind
from touba_core.manifest.json_places import problem_span
from touba_core.manifest.json_tree import JsonNode, parse_json
from touba_core.manifest.json_values import Problem
from touba_core.project.host_files import path_from
from touba_core.project.program import Program, Related, Report
from touba_core.project.snapshot import Snapshot


class HostFile(NamedTuple):
    path: Path
    kind: JsonKind
    text: str

    @property
    def root(self) -> JsonNode | None:
        return parse_json(self.text)

    def string_at(self, *keys: str) -> str | None:
        found = self.root and self.root.get(*keys)
        return found.string if found else None

    def path_at(self, key: str) -> Path | None:
        """Resolves the path under a key, which is relative to the file's own folder."""
        written = self.string_at(key)
        if not written or not is_plain(written) or not self.path.is_absolute():
            return None
        return path_from(self.path.parent, written)


def file_report(file: HostFile, problem: Problem, related: tuple[Related, ...] = ()) -> Report:
    if repeat := problem.repeat:
        first = FileSpan(file.path, repeat.first_start, repeat.first_end)
        related = (*related, Related(first, "The key is first given here."))
    return Report(span_of(file, problem), problem.code, problem.message, problem.help, related)


def span_of(file: HostFile, problem: Problem) -> FileSpan:
    return FileSpan(file.path, *problem_span(file.text, problem))


def program_of(snapshot: Snapshot, file: HostFile) -> Program | None:
    """Finds the program that a scenario names, even while its JSON is half typed."""
    path = file.path_at("program")
    source = snapshot.files.find(path) if path and path.suffix == ".tb" else None
    return snapshot.program(source) if source and snapshot.outline(source) else None


def relative(path: Path, scenario: Path) -> str:
    """Writes a path as a scenario names it: relative to the scenario's folder."""
    return portable_path(path, scenario.parent)
