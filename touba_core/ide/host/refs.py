"""Resolves a qualified ref in a JSON file to the source that declares it."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from touba_core.base.spans import Ref
from touba_core.ide.scenarios.scenario_files import scenario_file
from touba_core.project.discovery import project_sources
from touba_core.project.module import Item, Module
from touba_core.project.snapshot import Snapshot
from touba_core.runner.json_files import program_of


def sources_of(snapshot: Snapshot, json_path: Path) -> list[Path]:
    """The sources that a JSON file may refer to, the nearest first."""
    paths = project_sources(snapshot, json_path).paths
    one_in_each_folder = {path.parent: path for path in paths}
    by_folder = {folder: nearness(snapshot, json_path, path) for folder, path in one_in_each_folder.items()}
    return sorted(paths, key=lambda path: by_folder[path.parent], reverse=True)


def nearness(snapshot: Snapshot, json_path: Path, source: Path) -> tuple[bool, int]:
    """A sort key for how near a source is to a JSON file: the same project first, then shared folders."""
    is_same = snapshot.layout(source).project_root == snapshot.layout(json_path).project_root
    return is_same, len(set(json_path.parents).intersection(source.parents))


def modules_named(snapshot: Snapshot, json_path: Path, name: str) -> Iterator[Module]:
    """The modules of this name. Two entry files may share one, but a scenario says which it means."""
    scenario = scenario_file(snapshot, json_path)
    if scenario and (program := program_of(snapshot, scenario)) and name in program.modules:
        yield snapshot.program(program.modules[name].path).entry
        return
    files = snapshot.files
    for path in sources_of(snapshot, json_path):
        if path in files.buffers or files.disk[path].module_name == name:
            outline = snapshot.outline(path)
            if outline and outline.module == name:
                yield snapshot.program(path).entry


def declaration_of(snapshot: Snapshot, json_path: Path, ref: Ref) -> Item | None:
    items = (module.declaration(ref.name) for module in modules_named(snapshot, json_path, ref.module))
    return next((item for item in items if item and item.symbol and item.symbol.ref == ref), None)
