"""The comparisons of the project before and after that only a move needs: meanings, and moved entries."""

from __future__ import annotations

from collections.abc import Iterator

from touba_core.base.refs import Ref
from touba_core.ide.navigation.references import checked
from touba_core.ide.refactorings.draft import Draft
from touba_core.ide.refactorings.move.plan import Plan
from touba_core.ide.refactorings.programs import changed_limits
from touba_core.project.module import Item
from touba_core.project.snapshot import Snapshot
from touba_core.review.entries import ProjectEntries, root_of
from touba_core.semantics.types import Type


def captured_names(plan: Plan, draft: Draft) -> Iterator[str]:
    """The names that would mean something else, as a built-in type does beside a declared one of its name."""
    home, goal = plan.origin.module.path, plan.destination.path
    for path in (path for path in draft.sources if not draft.is_created(path)):
        module = checked(draft.before, path).module
        for item in module.items():
            if (ref := item.ref) is None or module.scope.resolve(ref.name).is_doubtful:
                continue
            moves = path == home and ref in plan.moved
            kept = _meanings(checked(draft.after, goal if moves else path).module.declaration(ref.name))
            for meaning in _meanings(item):
                if meaning not in kept and not (isinstance(meaning, Ref) and plan.after(meaning) in kept):
                    yield f"In `{ref.name}`, `{meaning.name}` would refer to something else."


def _meanings(item: Item | None) -> dict[Ref | Type, None]:
    meanings = item.facts.meanings.values() if item and item.facts else ()
    return dict.fromkeys(one for one in meanings if isinstance(one, Ref | Type))


def limits_of_moved_entries(plan: Plan, after: Snapshot) -> Iterator[str]:
    """How the run limits of a moved strategy or entry would change, since it is run from its own file."""
    snapshot, home = plan.origin.snapshot, plan.origin.module.path
    entries = {entry[:2] for entry in ProjectEntries(snapshot, root_of(snapshot, home)).entries}
    for ref in plan.moved:
        if ref.kind == "strategy" or (str(ref), home) in entries:
            later = checked(after, plan.destination.path).program
            yield from changed_limits(f"`{ref.name}`", plan.origin.program, later)
