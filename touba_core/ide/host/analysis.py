"""Keeps what is known of the sources from one snapshot to the next.

A manifest may speak of hundreds of programs. A snapshot would put each together again after any keystroke.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from touba_core.base.steps import finished
from touba_core.ide.host.programs import Sources
from touba_core.project.disk import Disk, is_json
from touba_core.project.layout import PACKAGE_FILE, PROJECT_FILE
from touba_core.project.program import Program
from touba_core.project.snapshot import Snapshot
from touba_core.syntax.source_file import SourceFile


@dataclass
class Analysis:
    # With the disk, these are all that the rest depends on.
    buffers: dict[Path, SourceFile]
    removed: frozenset[Path]
    programs: dict[Path, Program] = field(default_factory=dict)
    sources: dict[Path, Sources] = field(default_factory=dict)

    def program(self, snapshot: Snapshot, entry: Path) -> Program:
        if entry not in self.programs:
            self.programs[entry] = finished(snapshot.settling(entry))
        return self.programs[entry]

    def sources_around(self, snapshot: Snapshot, json_path: Path) -> Sources:
        # Those of a buffer that is no file depend on the workspace's folders too.
        if json_path not in self.sources or not json_path.is_absolute():
            self.sources[json_path] = Sources(snapshot, json_path)
        return self.sources[json_path]


# One at most. Its programs hold their disk, so a weak key would never go.
_latest: dict[Disk, Analysis] = {}


def analysis_of(snapshot: Snapshot) -> Analysis:
    files = snapshot.files
    buffers = {
        path: buffer
        for path, buffer in files.buffers.items()
        if not is_json(path) or path.name in (PROJECT_FILE, PACKAGE_FILE)
    }
    last, fresh = _latest.get(files.disk), Analysis(buffers, files.removed)
    if last and last.removed == files.removed and last.buffers.keys() == buffers.keys():
        edited = {path for path, buffer in buffers.items() if buffer is not last.buffers[path]}
        if not edited:
            return last
        if not any(map(is_json, edited)):
            fresh.programs = {
                entry: program for entry, program in last.programs.items() if not _reads(program, edited)
            }
    _latest.clear()
    _latest[files.disk] = fresh
    return fresh


def _reads(program: Program, edited: set[Path]) -> bool:
    # Each file that an import led to is listed there, also one that did not join the program.
    return program.entry.path in edited or not program.load.reached_through.keys().isdisjoint(edited)
