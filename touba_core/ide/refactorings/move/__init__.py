"""Moves a declaration to another module: where that is offered, and to which modules."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

from touba_core.base.diagnostic import listing
from touba_core.base.spans import FileOffset, FileSpan
from touba_core.ide.refactorings.move.destinations import (
    Destination,
    destination_named,
    nearby_destinations,
    new_destination,
)
from touba_core.ide.refactorings.move.plan import Origin, Plan, origin_at, plan_move
from touba_core.ide.refactorings.move.stale_refs import check_nearby
from touba_core.ide.refactorings.refactoring import Refactoring, RefactoringError, Result, disabled
from touba_core.project.snapshot import Snapshot
from touba_core.semantics.vocabulary import CALLABLE_KINDS

_MAX_OFFERED = 4
_MAX_NAMES_IN_TITLE = 4
# Each plan follows its module's imports, and the author waits for the list.
_MAX_PLANNED = 100


def refactorings(
    snapshot: Snapshot, selection: FileSpan, folders: Sequence[Path] = ()
) -> Iterator[Refactoring]:
    """One action for each likely module, if the selection lies in a declaration's first line."""
    origin = origin_at(snapshot, FileOffset(selection.path, selection.start))
    if origin is None or not origin.has_in_header(selection):
        return
    if reason := origin.obstacle():
        yield disabled(f"Move `{origin.ref.name}` to another module", "refactor.move", reason)
        return
    offers = [_offer(origin, one, folders) for one in nearby_destinations(origin)]
    yield from sorted(offers, key=lambda offer: offer.disabled is not None)[:_MAX_OFFERED]
    yield _offer(origin, new_destination(origin), folders)


def move_declaration(snapshot: Snapshot, at: FileOffset, module: str, folders: Sequence[Path] = ()) -> Result:
    """Moves the declaration at the cursor to a module, which is created if there is none of that name."""
    origin = origin_at(snapshot, at)
    if origin is None:
        raise RefactoringError("There is no declaration here to move.")
    if reason := origin.obstacle():
        raise RefactoringError(reason)
    return _built(plan_move(origin, destination_named(origin, module)), folders)


def move_obstacles(snapshot: Snapshot, at: FileOffset, modules: Iterable[str]) -> dict[str, str]:
    """By module, why the declaration cannot move there, as far as an offer can tell."""
    origin = origin_at(snapshot, at)
    if origin is None:
        return {}
    if reason := origin.obstacle():
        return dict.fromkeys(modules, reason)
    found = {}
    for module in islice(modules, _MAX_PLANNED):
        try:
            check_nearby(plan_move(origin, destination_named(origin, module)))
        except RefactoringError as error:
            found[module] = str(error)
    return found


def _offer(origin: Origin, destination: Destination, folders: Sequence[Path]) -> Refactoring:
    title = f"Move `{origin.ref.name}` to `{destination.module}`"
    title += " (a new module)" if destination.is_new else ""
    try:
        plan = plan_move(origin, destination)
        check_nearby(plan)
    except RefactoringError as error:
        offer = disabled(title, "refactor.move", str(error))
    else:
        if plan.taken_along:
            title += f", with {listing(plan.taken_along, max_shown=_MAX_NAMES_IN_TITLE)}"
        # Only what can be called brings run limits, or is an entry.
        search = partial(_check_runs, plan) if any(ref.kind in CALLABLE_KINDS for ref in plan.moved) else None
        offer = Refactoring(title, "refactor.move", partial(_built, plan, folders), search=search)
    return replace(offer, module=destination.module, creates_file=destination.is_new)


def _check_runs(plan: Plan) -> None:
    from touba_core.ide.refactorings.move.building import check_runs_stay

    check_runs_stay(plan)


def _built(plan: Plan, folders: Sequence[Path]) -> Result:
    # Imported here because offering needs none of the project's search, nor the generator of handler code.
    from touba_core.ide.refactorings.move.building import built

    return built(plan, folders)
