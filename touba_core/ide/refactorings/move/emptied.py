"""Decides whether the module that a move leaves with no declaration can be deleted."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from touba_core.ide.host.launch_file import launches
from touba_core.ide.navigation.occurrences import Target
from touba_core.ide.navigation.references import ReferenceSearch
from touba_core.ide.refactorings.move.plan import Plan
from touba_core.ide.rename.preconditions import path_in_project, place
from touba_core.manifest.file_kinds import USER_EDITED
from touba_core.project.snapshot import Snapshot
from touba_core.semantics.facts import ModuleName
from touba_core.syntax.source_file import BYTE_ORDER_MARK


def is_emptied(plan: Plan) -> bool:
    return set(plan.names) >= plan.origin.module.scope.outline.declarations.keys()


def reason_to_keep(plan: Plan, after: Snapshot, folders: Sequence[Path]) -> str | None:
    """Why the emptied module's file must stay, as the end of a sentence."""
    before, home, module = plan.origin.snapshot, plan.origin.module.path, plan.origin.ref.module
    if after.source(home).text.removeprefix(BYTE_ORDER_MARK).split() != ["module", module]:
        return "it still has comments, imports or `limits`"
    search = ReferenceSearch(after, home, Target(ModuleName(module), home), folders)
    for span, _ in search.occurrences:
        if span.path != home:
            return f"{place(after, span)} names it"
    users = [launch.file for launch in launches(after, [home], folders) if launch.program == home]
    users += (
        file.path
        for file in search.all_host_files
        if file.kind in USER_EDITED and (home.name in file.text or f'"{module}"' in file.text)
    )
    if users:
        return f"{path_in_project(after, users[0])} names it"
    # An editor's Undo brings a deleted file back as it was on the disk.
    saved, shown = before.files.disk[home].text, before.source(home).text
    if not isinstance(saved, str) or saved.lstrip(BYTE_ORDER_MARK) != shown.lstrip(BYTE_ORDER_MARK):
        return "it has unsaved changes"
    return None
