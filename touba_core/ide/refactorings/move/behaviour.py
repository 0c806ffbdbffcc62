"""Compares the project before and after a move, and refuses one that would change what a run does."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path

from touba_core.base.refs import Ref
from touba_core.ide.navigation.references import checked
from touba_core.ide.quick_fixes.needed_imports import imported_entry
from touba_core.ide.refactorings.move.plan import Plan
from touba_core.ide.refactorings.refactoring import RefactoringError
from touba_core.ide.rename.preconditions import path_in_project, place
from touba_core.project.module import Item
from touba_core.project.program import Program
from touba_core.project.snapshot import Snapshot
from touba_core.review.entries import ProjectEntries, root_of
from touba_core.semantics.literals import safe_integer
from touba_core.semantics.types import Type
from touba_core.semantics.vocabulary import CALLABLE_KINDS

_DEFAULT_ENTRY_KINDS = ("strategy", "skill", "function")


class MoveTrial:
    """The project before and after a move. `edited` are the sources that change, apart from a new one."""

    def __init__(self, plan: Plan, after: Snapshot, edited: Collection[Path]) -> None:
        self._plan = plan
        self._before, self._after = plan.origin.snapshot, after
        self._home, self._goal = plan.origin.module.path, plan.destination.path
        self._edited = edited
        self._project = ProjectEntries(self._before, root_of(self._before, self._home))
        self._affected = sorted(self._project.with_importers(edited))

    def check(self) -> None:
        self._check_errors()
        self._check_meanings()
        self._check_budgets()
        self._check_default_entries()

    def notes(self) -> Iterator[str]:
        """Tells of a file that no longer starts the strategy that it did."""
        old, new = (default_entry(side.program(self._home)) for side in (self._before, self._after))
        if old and old.kind == "strategy" and old in self._plan.moved and new != self._plan.after(old):
            yield (
                f"A run of {self._shown(self._home)} no longer starts `{old.name}`. "
                f"Run {self._shown(self._goal)} instead."
            )

    def _shown(self, path: Path) -> str:
        return path_in_project(self._after, path)

    def _ref_after(self, ref: Ref, program: Program) -> Ref:
        """A ref after the move. In a program that has another file of the old module's name, it stays."""
        outline = program.outline(ref.module) if ref in self._plan.moved else None
        return ref if outline and outline.path != self._home else self._plan.after(ref)

    def _check_errors(self) -> None:
        for path in dict.fromkeys([*self._affected, self._goal]):
            earlier = [path] if path != self._goal else [self._home, *({path} & set(self._edited))]
            known = Counter(e.code for one in earlier for e in checked(self._before, one).program.errors)
            errors = checked(self._after, path).program.errors
            added = Counter(error.code for error in errors) - known
            for error in (error for error in errors if error.code in added):
                raise RefactoringError(
                    f"The move would cause an error at {place(self._after, error.span)}: {error.sentences}"
                )

    def _check_meanings(self) -> None:
        """Checks that no name is captured, as a built-in type is by a declared one of its name."""
        for path in self._edited:
            program, module = checked(self._before, path)
            for item in module.items():
                if (ref := item.ref) is None or module.scope.resolve(ref.name).is_doubtful:
                    continue
                moves = path == self._home and ref in self._plan.moved
                later = checked(self._after, self._goal if moves else path).module.declaration(ref.name)
                expected = {self._ref_after(m, program) if isinstance(m, Ref) else m for m in _meanings(item)}
                for lost in expected - (_meanings(later) if later else set()):
                    raise RefactoringError(f"In `{ref.name}`, `{lost.name}` would refer to something else.")

    def _check_budgets(self) -> None:
        """Checks the run limits of each strategy, trigger and other entry, when its own file is run."""
        entries = {entry[:2] for entry in self._project.entries}
        for path in self._affected:
            old = checked(self._before, path).program
            outline = self._before.outline(path)
            default = default_entry(old) if self._is_imported_by_none(path) else None
            runs: dict[Path, Ref] = {}
            for ref in outline.refs if outline else ():
                if ref.kind in ("strategy", "trigger") or ref == default or (str(ref), path) in entries:
                    runs.setdefault(
                        self._goal if path == self._home and ref in self._plan.moved else path, ref
                    )
            if default and outline and default not in outline.refs:
                runs.setdefault(path, default)
            for source, ref in runs.items():
                check_same_budgets(old, checked(self._after, source).program, f"`{ref.name}`")

    def _is_imported_by_none(self, path: Path) -> bool:
        outline = self._before.outline(path)
        others = filter(None, map(self._before.outline, self._affected))
        return not (outline and any(outline.module in other.imported_modules for other in others))

    def _check_default_entries(self) -> None:
        """Refuses a move after which a run of a file would silently start something else.

        The first function of a module that others import is no one's entry, so that may change.
        """
        for path in self._affected:
            program = checked(self._before, path).program
            old, new = default_entry(program), default_entry(checked(self._after, path).program)
            if old is None or new is None or new == self._ref_after(old, program):
                continue
            are_strategies = old.kind == new.kind == "strategy"
            if path == self._home and old in self._plan.moved:
                matters = are_strategies and not self._project.declared
            else:
                matters = are_strategies or self._is_imported_by_none(path)
            if matters:
                raise RefactoringError(
                    f"A run of {self._shown(path)} that names no entry starts `{old.name}`, and after the "
                    f"move it would start `{new.name}`."
                )


def _meanings(item: Item) -> set[Ref | Type]:
    return (
        {one for one in item.facts.meanings.values() if isinstance(one, Ref | Type)} if item.facts else set()
    )


def default_entry(program: Program) -> Ref | None:
    """Where a run of a file starts if it names no entry. None too if errors keep us from knowing."""
    if imported := imported_entry(program):
        return Ref.parse(imported)
    own = program.entry.scope.outline.refs
    return next((ref for kind in _DEFAULT_ENTRY_KINDS for ref in own if ref.kind == kind), None)


def budgets_of(program: Program) -> dict[str, int]:
    """A program's run limits: the lowest of its entry's and of each module's with a linked callable."""
    names = {program.entry.name, *(ref.module for ref in program.linked_refs if ref.kind in CALLABLE_KINDS)}
    limits = [
        (setting.name.text, value)
        for outline in filter(None, map(program.outline, names))
        for block in outline.limits.values()
        for setting in block.settings
        if (value := safe_integer(setting.value)) is not None
    ]
    return dict(sorted(limits, key=lambda limit: -limit[1]))


def check_same_budgets(old: Program, new: Program, subject: str) -> None:
    before, after = budgets_of(old), budgets_of(new)
    for name in sorted(name for name in {*before, *after} if before.get(name) != after.get(name)):
        raise RefactoringError(
            f"For {subject}, the run limit `{name}` would change from {before.get(name, 'none')} to "
            f"{after.get(name, 'none')}. A module's `limits run` applies only to programs that use one of "
            "its callables."
        )
