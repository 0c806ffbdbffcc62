"""Refuses a move to a ref that a grant or a `callable_by` already names, whose rights it would inherit."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path

from touba_core.base.refs import Ref
from touba_core.ide.navigation.occurrences import Occurrence, Target, occurrences_in_json
from touba_core.ide.navigation.references import ReferenceSearch, text_of
from touba_core.ide.refactorings.move.plan import Origin, Plan
from touba_core.ide.refactorings.refactoring import RefactoringError
from touba_core.ide.rename.preconditions import place
from touba_core.manifest.file_kinds import USER_EDITED
from touba_core.runner.json_files import HostFile


def check_nearby(plan: Plan) -> None:
    """The part of the check that an offer can afford: the project's JSON, and the modules that are loaded."""
    origin = plan.origin
    loaded = [text_of(origin.snapshot, outline.path) for outline in origin.program.load.modules.values()]
    for new in plan.moved.values():
        _refuse(origin, new, _in_json(origin, new, origin.host_files))
        if any(f"{new.module}.{new.name}" in text for text in loaded):
            check_everywhere(origin, new, (), ())


def check_everywhere(origin: Origin, new: Ref, files: Iterable[HostFile], folders: Sequence[Path]) -> None:
    """Searches the project, and `files`, since a search for no declaration reaches none outside it."""
    found = ReferenceSearch(origin.snapshot, origin.module.path, Target(new), folders).occurrences
    _refuse(origin, new, [*found, *_in_json(origin, new, files)])


def _in_json(origin: Origin, new: Ref, files: Iterable[HostFile]) -> list[Occurrence]:
    written = f"{new.kind}:{new.module}"
    likely = (
        one for one in files if one.kind in USER_EDITED and written in one.text and new.name in one.text
    )
    return [one for file in likely for one in occurrences_in_json(origin.snapshot, file, Target(new))]


def _refuse(origin: Origin, new: Ref, found: Iterable[Occurrence]) -> None:
    for span, role in found:
        if role in ("caller", "json"):
            raise RefactoringError(
                f"The ref `{new}` at {place(origin.snapshot, span)} names nothing now. It would start to "
                f"refer to this {new.kind}, and give it the rights granted there."
            )
