"""Makes the debug configurations in `.vscode/launch.json` follow a rename or a move."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from touba_core.base.printable import is_plain
from touba_core.base.refs import Ref
from touba_core.base.spans import FileSpan, Member
from touba_core.ide.edits import Change, Edit, applied
from touba_core.ide.quick_fixes.needed_imports import default_entry
from touba_core.manifest.json_tree import JsonNode, parse_json
from touba_core.project.discovery import project_roots
from touba_core.project.host_files import path_from
from touba_core.project.program import Program
from touba_core.project.snapshot import Snapshot
from touba_core.review.entries import run_limits
from touba_core.runner.json_files import relative
from touba_core.semantics.vocabulary import CALLABLE_KINDS
from touba_core.syntax.source_file import SourceFile

_WORKSPACE_FOLDER = "${workspaceFolder}"


class Launch(NamedTuple):
    """One of our debug configurations."""

    file: Path
    node: JsonNode
    # None if only the editor can tell, as with `${file}`.
    program: Path | None

    @property
    def entry(self) -> str:
        """A ref or a name. It is empty for the program's default entry."""
        return self.node.string_at("entry")

    def edit(self, key: str, value: str) -> Iterator[Edit]:
        if (old := self.node.get(key)) and old.string != value:
            yield Edit(FileSpan(self.file, old.start, old.end), json.dumps(value, ensure_ascii=False))

    def program_edit(self, path: Path) -> Iterator[Edit]:
        """Names another program, in the way that the present one is written."""
        if self.program and path != self.program:
            written, dot_vscode = self.node.string_at("program"), self.file.parent
            text = relative(path, dot_vscode)
            if Path(written).is_absolute():
                text = path.as_posix()
            elif written.startswith(_WORKSPACE_FOLDER) or self.node.get("cwd"):
                text = f"{_WORKSPACE_FOLDER}/{text}"
            yield from self.edit("program", text)


def launches(snapshot: Snapshot, sources: Iterable[Path], folders: Sequence[Path]) -> Iterator[Launch]:
    """The configurations of the workspace's folders, and of the projects of these sources."""
    for folder in dict.fromkeys([*folders, *project_roots(snapshot, sources)]):
        path = folder / ".vscode/launch.json"
        file = snapshot.files.source(path)
        root = parse_json(file.text) if isinstance(file, SourceFile) else None
        listed = root and root.get("configurations")
        for node in listed.elements if listed else ():
            if node.string_at("type") == "touba" and node.get("program"):
                yield Launch(path, node, _program_path(snapshot, folder, node))


def _program_path(snapshot: Snapshot, folder: Path, node: JsonNode) -> Path | None:
    cwd, program = (node.string_at(key).replace(_WORKSPACE_FOLDER, str(folder)) for key in ("cwd", "program"))
    if not (is_plain(cwd + program) and program.endswith(".tb")):
        return None
    path = snapshot.files.find(path_from(path_from(folder, cwd or "."), program))
    return path if path and snapshot.outline(path) else None


def _started(program: Program, entry: str) -> Ref | None:
    """What a run starts. Of several with one name, the entry module's wins, as it does in a run."""
    own = program.entry.scope.outline.refs
    refs = {ref for ref in (*own, *program.linked_refs) if ref.kind in (*CALLABLE_KINDS, "trigger")}
    wanted = entry or default_entry(program)
    named = [ref for ref in refs if wanted in (str(ref), ref.name)]
    named = [ref for ref in named if ref in own] or named
    return named[0] if len(named) == 1 else None


def _declared(snapshot: Snapshot, launch: Launch, homes: Iterable[Path]) -> Iterator[tuple[Path, Ref]]:
    """What a configuration starts, after the file that declares it. With no known program, any of `homes`."""
    if launch.program:
        program = snapshot.program(launch.program)
        if (ref := _started(program, launch.entry)) and (outline := program.outline(ref.module)):
            yield outline.path, ref
    elif ref := Ref.parse(launch.entry):
        yield from ((home, ref) for home in homes if home.is_relative_to(launch.file.parents[1]))


def launch_edits(
    snapshot: Snapshot,
    change: Change,
    new_refs: Mapping[Path, Mapping[Ref, Ref]],
    folders: Sequence[Path],
    destination: Path | None = None,
) -> Iterator[Edit]:
    """The edits of `entry` and `program` that must go with a change.

    `new_refs` has, for each declaring file, the new ref by the old. `destination` is where a move puts them.
    """
    found = list(launches(snapshot, new_refs, folders))
    after = applied(snapshot, change) if found else snapshot
    for launch in found:
        declared = _declared(snapshot, launch, new_refs)
        new = next((new_refs[home][ref] for home, ref in declared if ref in new_refs.get(home, ())), None)
        path = launch.program and change.moved.get(launch.program, launch.program)
        entry = launch.entry
        if new and entry:
            entry = str(new) if Ref.parse(entry) else new.name
        if new and path and launch.program and (entry or not launch.node.get("ask")):
            limits = run_limits(snapshot.program(launch.program))
            fitting = (
                (file, written)
                for file in filter(None, (path, destination))
                for written in (entry, entry and str(new))
                if _started(after.program(file), written) == new and run_limits(after.program(file)) == limits
            )
            path, entry = next(fitting, (path, entry))
        yield from launch.edit("entry", entry) if entry else ()
        yield from launch.program_edit(path) if path else ()


def input_edits(
    snapshot: Snapshot, home: Path, parameter: Member, name: str, folders: Sequence[Path]
) -> Iterator[Edit]:
    """Renames a parameter in the `inputs` of the configurations that start its declaration."""
    for launch in launches(snapshot, [home], folders):
        given = launch.node.get("inputs", parameter.name)
        if given and given.key and (home, parameter.owner) in _declared(snapshot, launch, [home]):
            yield Edit(FileSpan(launch.file, given.key.start, given.key.end), json.dumps(name))
