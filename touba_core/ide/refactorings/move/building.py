"""Works out a planned move across the project: its edits, and the checks that need a search."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from touba_core.base.refs import Ref
from touba_core.base.spans import FileSpan
from touba_core.ide.edits import Change, applied, replacement
from touba_core.ide.host.json_files import digest_edits, host_file
from touba_core.ide.host.launch_file import launch_edits
from touba_core.ide.navigation.occurrences import Target
from touba_core.ide.navigation.references import ReferenceSearch
from touba_core.ide.refactorings.draft import Draft
from touba_core.ide.refactorings.finishing import check_runs, finished
from touba_core.ide.refactorings.move import host_files
from touba_core.ide.refactorings.move.behaviour import captured_names, limits_of_moved_entries
from touba_core.ide.refactorings.move.emptied import is_emptied, reason_to_keep
from touba_core.ide.refactorings.move.notes import notes_on
from touba_core.ide.refactorings.move.plan import Plan, plan_move
from touba_core.ide.refactorings.move.sources import (
    Searches,
    caller_edits,
    qualifier_edits,
    with_declarations_moved,
)
from touba_core.ide.refactorings.move.stale_refs import check_everywhere
from touba_core.ide.refactorings.refactoring import RefactoringError, Result
from touba_core.ide.rename.preconditions import (
    RenameError,
    check_nothing_is_hidden,
    check_uses_are_ours,
    path_in_project,
)


def built(plan: Plan, folders: Sequence[Path]) -> Result:
    """The move's change, or `RefactoringError` if behaviour would differ."""
    before = plan.origin.snapshot
    searches = _searches(plan, folders)
    files = searches[plan.origin.ref].all_host_files
    draft = _moved(plan, searches, ())
    if lost := host_files.lost_rule_names(plan, draft.after, files):
        plan = _with_rule_names(plan, lost)
        searches = _searches(plan, folders)
        draft = _moved(plan, searches, lost)
    edited_files = filter(None, (host_file(draft.after, file.path) for file in files))
    draft = draft.edited(digest_edits(before, draft.after, edited_files))
    draft = draft.edited(host_files.program_edits(plan, draft.after, files))
    change = finished(before, draft.change(), folders, moved=plan.moved)
    draft = Draft.of(before, change)
    for reason in chain(captured_names(plan, draft), limits_of_moved_entries(plan, draft.after)):
        raise RefactoringError(reason)
    for name in host_files.lost_rule_names(plan, draft.after, files):
        raise RefactoringError(
            f"A rule on `{name.tool.name}` in {path_in_project(before, name.file)} names "
            f"`{name.meaning.name}`, which would no longer be in its scope."
        )
    home, notes = plan.origin.module.path, notes_on(plan, searches, draft)
    launched = launch_edits(before, change, {home: plan.moved}, folders, plan.destination.path)
    change = replace(change, edits=[*change.edits, *launched])
    if not is_emptied(plan):
        return Result(change, notes=notes)
    if kept := reason_to_keep(plan, applied(before, change), folders):
        shown = path_in_project(before, home)
        return Result(change, notes=[*notes, f"{shown} has no declaration left. It is kept because {kept}."])
    return Result(replace(change, emptied=[home]), notes=notes)


def check_runs_stay(plan: Plan) -> None:
    """Refuses a move that changes run limits or a default entry. It only tries the move in memory."""
    origin, home = plan.origin, plan.origin.module.path
    targets = {ref: Target(ref, home, origin.declaration(ref.name)) for ref in plan.moved}
    searches = {
        ref: ReferenceSearch(origin.snapshot, home, target, looks_outside=False)
        for ref, target in targets.items()
    }
    draft = _moved(plan, searches, ())
    # If a rule loses a name, `built` plans another move.
    if not host_files.lost_rule_names(plan, draft.after, searches[origin.ref].all_host_files):
        check_runs(draft, plan.moved)
        for reason in limits_of_moved_entries(plan, draft.after):
            raise RefactoringError(reason)


def _searches(plan: Plan, folders: Sequence[Path]) -> Searches:
    """The search for each declaration that moves, once it is certain that it finds all, and only ours."""
    origin, searches = plan.origin, {}
    snapshot, home = origin.snapshot, origin.module.path
    for old, new in plan.moved.items():
        target = Target(old, home, origin.declaration(old.name))
        search = searches[old] = ReferenceSearch(snapshot, home, target, folders)
        try:
            check_uses_are_ours(search)
            check_nothing_is_hidden(search)
        except RenameError as error:
            raise RefactoringError(str(error).replace("the rename", "the move")) from None
        check_everywhere(origin, new, search.all_host_files, folders)
    return searches


def _with_rule_names(plan: Plan, lost: Sequence[host_files.RuleName]) -> Plan:
    """Plans the move again, as if each tool of the module named what the rules on it do."""
    named: dict[str, list[Ref]] = {}
    for name in lost:
        if plan.origin.module.declared(name.tool) and name.tool.module == plan.origin.ref.module:
            named.setdefault(name.tool.name, []).append(name.meaning)
    return plan_move(replace(plan.origin, named_by_rules=named), plan.destination)


def _moved(plan: Plan, searches: Searches, lost: Sequence[host_files.RuleName]) -> Draft:
    """The project after the move. A tool of another module imports the `lost` names of the rules on it."""
    origin = plan.origin
    imports: dict[Path, list[Ref]] = {}
    for name in (name for name in lost if name.tool.module != origin.ref.module):
        if outline := origin.snapshot.find_outline(origin.program, name.tool.module):
            imports.setdefault(outline.path, []).append(plan.after(name.meaning))
    header = f"module {plan.destination.module}\n"
    home = FileSpan(origin.module.path, 0, 0)
    created = {plan.destination.path: replacement(origin.snapshot, home, header).text}
    edits = [*qualifier_edits(plan, searches), *caller_edits(plan, searches)]
    draft = Draft.of(origin.snapshot, Change(edits, created if plan.destination.is_new else {}))
    return with_declarations_moved(draft, plan, searches, imports)
