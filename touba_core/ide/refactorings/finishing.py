"""Completes a refactoring's edits, and refuses them if the program would behave differently."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType

from touba_core.base.refs import Ref
from touba_core.base.spans import FileOffset
from touba_core.ide.edits import Change, applied
from touba_core.ide.navigation.occurrences import Target
from touba_core.ide.navigation.references import ReferenceSearch
from touba_core.ide.refactorings.clauses import ClauseChanges
from touba_core.ide.refactorings.draft import Draft
from touba_core.ide.refactorings.imports import with_imports, without_import, without_unused_imports
from touba_core.ide.refactorings.programs import ProgramComparison
from touba_core.ide.refactorings.refactoring import RefactoringError
from touba_core.ide.refactorings.steps import paired_steps
from touba_core.ide.rename.generated_code import generated_edits
from touba_core.ide.rename.preconditions import installed_package
from touba_core.project.snapshot import Snapshot
from touba_core.semantics.facts import ModuleName


def finished(
    snapshot: Snapshot,
    change: Change,
    folders: Sequence[Path] = (),
    *,
    imports: Mapping[Path, Iterable[Ref]] = MappingProxyType({}),
    through: Ref | None = None,
    moved: Mapping[Ref, Ref] = MappingProxyType({}),
) -> Change:
    """The change with all that has to follow it, formatted. Raises `RefactoringError` if it is not safe.

    `change` need only get bodies and signatures right. `imports` are the declarations that each file's new
    text may name. `through` is the declaration that is extracted or inlined, and `moved` gives the new refs
    of declarations that go to another module.
    """
    given = Draft.of(snapshot, change)
    if not given.sources:
        return given.change()
    home = _declaring_file(snapshot, given, through)
    gone = through if home and not _declaring_file(given.after, given, through) else None
    draft = with_imports(given, imports, moved)
    if gone and home:
        draft = _without_imports_of(draft, gone, home)
    if not moved:
        clauses = ClauseChanges(draft, gone)
        draft = with_imports(clauses.applied(), clauses.memories, moved)

    def compared(tried: Draft) -> ProgramComparison:
        return ProgramComparison(tried, folders, gone, moved)

    draft = without_unused_imports(draft, given, lambda tried: compared(tried).harms()).formatted()
    _check_packages(draft)
    comparison = compared(draft)
    _refuse(comparison.errors())
    paired_steps(draft, through, moved)
    _refuse(comparison.changed_runs())
    _refuse(compared(draft).json_problems())
    return _with_generated_code(draft, folders).change()


def declared_at(snapshot: Snapshot, change: Change, path: Path, name: str) -> FileOffset:
    """Where the name of a top-level declaration starts in the text after the change."""
    program = applied(snapshot, change).program(path)
    ref = program.entry.scope.resolve(name).ref
    span = ref and program.locate(ref)
    assert span
    return FileOffset(path, span.start)


def _refuse(reasons: Iterable[str]) -> None:
    for reason in reasons:
        raise RefactoringError(reason)


def _declaring_file(snapshot: Snapshot, draft: Draft, ref: Ref | None) -> Path | None:
    outlines = filter(None, map(snapshot.outline, draft.sources))
    return next((outline.path for outline in outlines if ref in outline.refs), None)


def _without_imports_of(draft: Draft, gone: Ref, home: Path) -> Draft:
    """Removes every import of a deleted declaration, also from files that never used it."""
    for program, module in ReferenceSearch(draft.before, home, Target(gone, home)).modules_with(gone.name):
        declared = program.declaration(gone) if module.scope.resolve(gone.name).ref == gone else None
        if declared and declared.path == home != module.path:
            draft = without_import(draft, module.path, gone.name)
    return draft


def _check_packages(draft: Draft) -> None:
    for path in draft.sources:
        if package := installed_package(draft.before, draft.sources[0], path):
            raise RefactoringError(
                f"This would change `{path.name}` of the package `{package.name}`, "
                "which this project only uses."
            )


def _with_generated_code(draft: Draft, folders: Sequence[Path]) -> Draft:
    origin = next((path for path in draft.sources if not draft.is_created(path)), None)
    if origin is None:
        return draft
    module = ModuleName(draft.before.program(origin).entry.name)
    search = ReferenceSearch(draft.before, origin, Target(module, origin), folders)
    edits = generated_edits(search, draft.change())
    return draft.edited(edit for edit in edits if edit.span.path not in draft.texts)
