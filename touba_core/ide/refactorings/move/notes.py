"""Tells the author what a move could not carry along: stored runs, compiled AIR and host code."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from touba_core.base.diagnostic import listing
from touba_core.base.refs import Ref
from touba_core.base.sequences import present
from touba_core.ide.navigation.references import text_of, whole_word
from touba_core.ide.quick_fixes.needed_imports import default_entry
from touba_core.ide.refactorings.draft import Draft
from touba_core.ide.refactorings.move.plan import Plan
from touba_core.ide.refactorings.move.sources import Searches
from touba_core.ide.rename.generated_code import lost_names
from touba_core.ide.rename.leftovers import leftovers
from touba_core.ide.rename.preconditions import path_in_project
from touba_core.ide.rename.stored_runs import stranded_runs_warning
from touba_core.project.discovery import project_root
from touba_core.review.settings import named_modules, written_settings
from touba_core.runner.json_files import HostFile
from touba_core.syntax.chunk import LINE_BREAK

_MAX_LISTED = 8


def notes_on(plan: Plan, searches: Searches, draft: Draft) -> list[str]:
    """The most urgent come first, since an editor may cut a long message short."""
    origin = plan.origin
    return [
        *present(stranded_runs_warning(origin.snapshot, origin.module.path, plan.moved, "move")),
        *_taken_along(plan),
        *_host_files(plan, searches[origin.ref].all_host_files, draft),
        *_default_entry(plan, draft),
        *_leftovers(plan, searches, draft),
    ]


def _taken_along(plan: Plan) -> Iterator[str]:
    if plan.taken_along:
        yield (
            f"The move also took {listing(plan.taken_along, max_shown=_MAX_LISTED)}, which "
            f"`{plan.origin.ref.name}` needs and `{plan.destination.module}` could not import."
        )


def _host_files(plan: Plan, files: Sequence[HostFile], draft: Draft) -> Iterator[str]:
    edited_folders = {path.parent for path in draft.texts}
    for file in files:
        shown = path_in_project(plan.origin.snapshot, file.path)
        if file.kind == "package" and file.path in draft.texts:
            yield f"{shown} exports new refs, so the projects that use the package must change their imports."
        elif file.kind == "run_plan" and (
            file.path.parent in edited_folders or file.path_at("manifest") in draft.texts
        ):
            yield f"The AIR that {shown} names still has the old refs. Compile it again."


def _default_entry(plan: Plan, draft: Draft) -> Iterator[str]:
    """Tells of a file that no longer starts the strategy that it did."""
    home, after = plan.origin.module.path, draft.after
    old, new = (Ref.parse(default_entry(side.program(home)) or "") for side in (draft.before, after))
    if old and old.kind == "strategy" and old in plan.moved and new != plan.after(old):
        yield (
            f"A run of {path_in_project(after, home)} no longer starts `{old.name}`. "
            f"Run {path_in_project(after, plan.destination.path)} instead."
        )


def _leftovers(plan: Plan, searches: Searches, draft: Draft) -> Iterator[str]:
    """Lists the lines of handlers, providers and approval hosts that hold an old ref, or a part of one."""
    snapshot, change = plan.origin.snapshot, draft.change()
    root = project_root(snapshot, plan.origin.module.path)
    plugins = list(named_modules(root, written_settings(snapshot, root)).values()) if root else []
    # The old module's name may be a part of the new one's, as `shop` is of `shop.payments`.
    module = rf"(?<![\w.]){re.escape(plan.origin.ref.module)}(?!\w|\.[a-z_])"
    lost = (whole_word(name).pattern for name in lost_names(searches[plan.origin.ref], change))
    outdated = re.compile("|".join([module, *lost]), re.ASCII)
    # The name alone is as right as it was, unless the file has the first half of a ref to put before it.
    first_half = re.compile(rf"""(?<=[:"']){module}(?:/(?![A-Z])|["'])""", re.ASCII)
    places = []
    for path, line in sorted({one for each in searches.values() for one in leftovers(each, change, plugins)}):
        text = text_of(draft.after, path)
        if outdated.search(LINE_BREAK.split(text)[line - 1]) or first_half.search(text):
            places.append(f"{path_in_project(snapshot, path)}:{line}")
    if places:
        yield f"These lines still have an old ref, and must be changed by hand: {', '.join(places)}."
