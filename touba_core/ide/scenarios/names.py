"""The parameters, fields and members of enums that stand in a scenario's values."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from touba_core.base.places import FileSpan, Member
from touba_core.ide.host.files import HostFile
from touba_core.ide.scenarios.files import program_of
from touba_core.ide.scenarios.slots import Part, slots
from touba_core.manifest import plain
from touba_core.project.snapshot import Snapshot


def members_in(snapshot: Snapshot, file: HostFile, word: str) -> Iterator[tuple[FileSpan, Member, Path]]:
    """Each place where `word` is one, with the file that declares it."""
    # Imported here to keep pydantic out of the server's start-up.
    from touba_core.ide.scenarios.values import Named, walk

    program, root = program_of(snapshot, file), file.root
    try:
        scenario = plain.parse(file.text)
    except plain.NotJsonError:
        return
    if not (program and root):
        return
    for path, slot in slots(program, scenario):
        for found in walk(program, plain.value_at(scenario, *path), Part(slot.shape), path, is_pattern=True):
            if isinstance(found, Named) and found.member.name == word:
                node = root.trail(found.path)[-1]
                string = (node.key if found.is_on_key else None) or node
                yield FileSpan(file.path, string.start + 1, string.end - 1), found.member, found.home
