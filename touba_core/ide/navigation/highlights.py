"""The other places in a file that name what the cursor is on. An editor asks at every move."""

from __future__ import annotations

from touba_core.base.places import FileOffset
from touba_core.ide.host.files import host_file
from touba_core.ide.navigation.cursor import pointed_at
from touba_core.ide.navigation.host_names import occurrences_in_json
from touba_core.ide.navigation.occurrences import occurrences_in_item, occurrences_in_module
from touba_core.ide.navigation.target import Occurrence
from touba_core.project.snapshot import Snapshot
from touba_core.semantics.facts import Term
from touba_core.semantics.types import Type


def highlights(snapshot: Snapshot, at: FileOffset) -> list[Occurrence]:
    pointed = pointed_at(snapshot, at)
    if pointed is None:
        return []
    if file := host_file(snapshot, at.path):
        return occurrences_in_json(snapshot, file, pointed.target)
    module = snapshot.program(at.path).entry
    # Every `Text` of a file would be thousands of ranges that tell nothing.
    if isinstance(pointed.target.meaning, Type | Term) and (item := module.item_at(at.offset)):
        return occurrences_in_item(item, pointed.target)
    return occurrences_in_module(module, pointed.target)
