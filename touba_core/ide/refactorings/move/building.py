"""Works out a planned move across the project: its edits, the checks that need a search, and its notes."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import accumulate
from pathlib import Path

from touba_core.base.codes import HostError
from touba_core.base.diagnostic import listing
from touba_core.base.refs import Ref
from touba_core.base.spans import FileSpan
from touba_core.ide.diagnostics import json_diagnostics
from touba_core.ide.edits import Change, Edit, applied
from touba_core.ide.navigation.occurrences import Target, occurrences_in_json
from touba_core.ide.navigation.references import ReferenceSearch, text_of
from touba_core.ide.refactorings.move import host_files
from touba_core.ide.refactorings.move.behaviour import MoveTrial
from touba_core.ide.refactorings.move.plan import Plan, plan_move
from touba_core.ide.refactorings.move.sources import (
    Searches,
    caller_edits,
    qualifier_edits,
    with_declarations_moved,
)
from touba_core.ide.refactorings.refactoring import RefactoringError, Result
from touba_core.ide.rename.generated_code import generated_edits, lost_names
from touba_core.ide.rename.leftovers import leftovers
from touba_core.ide.rename.preconditions import (
    RenameError,
    check_nothing_is_hidden,
    check_uses_are_ours,
    path_in_project,
    place,
)
from touba_core.manifest.file_kinds import USER_EDITED
from touba_core.project.discovery import project_root
from touba_core.project.snapshot import Snapshot
from touba_core.review.settings import named_modules, written_settings
from touba_core.runner.json_files import HostFile

_MAX_LISTED = 8


def built(plan: Plan, folders: Sequence[Path]) -> Result:
    """The move's change, or `RefactoringError` if behaviour would differ."""
    before = plan.origin.snapshot
    searches = _searches(plan, folders)
    search = searches[plan.origin.ref]
    files = search.all_host_files
    after = _moved(plan, searches, ())
    if lost := host_files.lost_rule_names(plan, after, files):
        plan = _with_rule_names(plan, lost)
        searches = _searches(plan, folders)
        after = _moved(plan, searches, lost)
    edited = [path for path in _changed(before, after) if path.suffix == ".tb" and before.files.exists(path)]
    trial = MoveTrial(plan, after, edited)
    trial.check()
    for name in host_files.lost_rule_names(plan, after, files) if lost else ():
        raise RefactoringError(
            f"A rule on `{name.tool.name}` in {path_in_project(before, name.file)} names "
            f"`{name.meaning.name}`, which would no longer be in its scope."
        )
    edits = [*host_files.program_edits(plan, after, files), *host_files.digest_edits(before, after, files)]
    after = applied(after, Change(edits))
    _check_host_files(before, after)
    change = _difference(before, after)
    notes = [*_notes(plan, files, change), *trial.notes(), *_leftover_notes(plan, searches, change)]
    return Result(replace(change, edits=[*change.edits, *generated_edits(search, change)]), notes=notes)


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
        stale = ReferenceSearch(snapshot, home, Target(new), folders).occurrences
        # A search with no declaration does not reach the scenarios and manifests outside the project.
        outside = (file for file in search.all_host_files if file.kind in USER_EDITED)
        stale += (one for file in outside for one in occurrences_in_json(snapshot, file, Target(new)))
        for span, role in stale:
            if role in ("caller", "json"):
                raise RefactoringError(
                    f"The ref `{new}` at {place(snapshot, span)} names nothing now. It would start to refer "
                    f"to this {new.kind}, and give it the rights granted there."
                )
    return searches


def _with_rule_names(plan: Plan, lost: Sequence[host_files.RuleName]) -> Plan:
    """Plans the move again, as if each tool of the module named what the rules on it do."""
    named: dict[str, list[Ref]] = {}
    for name in lost:
        if plan.origin.module.declared(name.tool) and name.tool.module == plan.origin.ref.module:
            named.setdefault(name.tool.name, []).append(name.meaning)
    return plan_move(replace(plan.origin, named_by_rules=named), plan.destination)


def _moved(plan: Plan, searches: Searches, lost: Sequence[host_files.RuleName]) -> Snapshot:
    """The project after the move. A tool of another module imports the `lost` names of the rules on it."""
    origin = plan.origin
    imports: dict[Path, list[Ref]] = {}
    for name in (name for name in lost if name.tool.module != origin.ref.module):
        if outline := origin.snapshot.find_outline(origin.program, name.tool.module):
            imports.setdefault(outline.path, []).append(plan.after(name.meaning))
    change = Change([*qualifier_edits(plan, searches), *caller_edits(plan, searches)])
    return with_declarations_moved(applied(origin.snapshot, change), plan, searches, imports)


def _changed(before: Snapshot, after: Snapshot) -> list[Path]:
    return sorted(
        path
        for path, file in after.files.buffers.items()
        if file is not before.files.buffers.get(path)
        and not (before.files.exists(path) and before.source(path).text == file.text)
    )


def _difference(before: Snapshot, after: Snapshot) -> Change:
    """The change from one snapshot to the other, by whole lines, so that an editor's marks stay in place."""
    edits, created = [], {}
    for path in _changed(before, after):
        if not before.files.exists(path):
            created[path] = after.source(path).text
            continue
        skipped = before.source(path).start
        old, new = (re.findall(r".*\n|.+", side.source(path).text[skipped:]) for side in (before, after))
        starts = list(accumulate(map(len, old), initial=skipped))
        for tag, first, last, start, end in SequenceMatcher(None, old, new).get_opcodes():
            if tag != "equal":
                edits.append(Edit(FileSpan(path, starts[first], starts[last]), "".join(new[start:end])))
    return Change(edits, created)


def _check_host_files(before: Snapshot, after: Snapshot) -> None:
    for path in (path for path in _changed(before, after) if path.suffix == ".json"):
        known = Counter(report.code for report in json_diagnostics(before, path))
        found = json_diagnostics(after, path)
        added = Counter(report.code for report in found) - known
        for report in found:
            if report.code in added and isinstance(report.code, HostError):
                raise RefactoringError(
                    f"The move would cause an error at {place(after, report.span)}: {report.message}"
                )


def _notes(plan: Plan, files: Sequence[HostFile], change: Change) -> Iterator[str]:
    snapshot, name = plan.origin.snapshot, plan.origin.ref.name
    if plan.taken_along:
        yield (
            f"The move also took {listing(plan.taken_along, max_shown=_MAX_LISTED)}, which `{name}` needs "
            f"and `{plan.destination.module}` could not import."
        )
    edited = {edit.span.path for edit in change.edits}
    for file in files:
        shown = path_in_project(snapshot, file.path)
        if file.kind == "package" and file.path in edited:
            yield f"{shown} exports new refs, so the projects that use the package must change their imports."
        elif file.kind == "run_plan" and any(file.path.parent == path.parent for path in edited):
            yield f"The AIR that {shown} names still has the old refs. Compile it again."


def _leftover_notes(plan: Plan, searches: Searches, change: Change) -> Iterator[str]:
    """Lists the lines of handlers, providers and approval hosts that hold an old ref."""
    snapshot = plan.origin.snapshot
    root = project_root(snapshot, plan.origin.module.path)
    plugins = list(named_modules(root, written_settings(snapshot, root)).values()) if root else []
    # The name alone is as right as it was.
    words = [plan.origin.ref.module, *lost_names(searches[plan.origin.ref], change)]
    outdated = re.compile("|".join(map(re.escape, words)))
    places = [
        f"{path_in_project(snapshot, path)}:{line}"
        for path, line in sorted(
            {one for each in searches.values() for one in leftovers(each, change, plugins)}
        )
        if outdated.search(re.split(r"\r\n?|\n", text_of(snapshot, path))[line - 1])
    ]
    if places:
        yield f"These lines still have an old ref, and must be changed by hand: {', '.join(places)}."
