"""Completes a refactoring's edits, and refuses them if the program would behave differently."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain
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
from touba_core.ide.refactorings.named_in_json import check_not_named, node_id_edits
from touba_core.ide.refactorings.programs import ProgramComparison, json_files_near
from touba_core.ide.refactorings.refactoring import RefactoringError
from touba_core.ide.refactorings.step_limits import broken_scenarios
from touba_core.ide.refactorings.steps import Pair, paired_steps
from touba_core.ide.rename.generated_code import generated_edits
from touba_core.ide.rename.preconditions import installed_package
from touba_core.project.snapshot import Snapshot
from touba_core.runner.json_files import HostFile
from touba_core.semantics.facts import ModuleName


def finished(
    snapshot: Snapshot,
    change: Change,
    folders: Sequence[Path] = (),
    *,
    imports: Mapping[Path, Collection[Ref]] = MappingProxyType({}),
    through: Ref | None = None,
    inlined_in: Collection[Ref] = (),
    moved: Mapping[Ref, Ref] = MappingProxyType({}),
) -> Change:
    """The change with all that has to follow it, formatted. Raises `RefactoringError` if it is not safe.

    `change` need only get bodies and signatures right. `imports` are the declarations that each file's new
    text may name. `through` is the declaration that is extracted, or is inlined in the callers `inlined_in`.
    `moved` gives the new refs of declarations that go to another module.
    """
    given = Draft.of(snapshot, change)
    if not given.sources:
        return given.change()
    home, later_home = (_declaring_file(one, given, through) for one in (snapshot, given.after))
    gone = None if later_home else through
    draft = with_imports(given, imports, moved)
    if gone and home:
        draft = _without_imports_of(draft, gone, home)
    if not moved:
        clauses = ClauseChanges(draft, gone)
        draft = with_imports(clauses.applied(), clauses.memories, moved)

    files = _json_files(draft, folders)

    def compared(tried: Draft) -> ProgramComparison:
        return ProgramComparison(tried, gone, moved)

    # Replies move first, since an import stays while a scenario names what it links.
    if through and (declared_in := home or later_home):
        _refuse(compared(draft).errors())
        draft = _with_replies(draft, files, through)
        check_not_named(draft, files, through, declared_in, is_new=not home, is_gone=bool(gone))
    draft = without_unused_imports(draft, given, lambda tried: compared(tried).harms(files)).formatted()
    _check_packages(draft)
    comparison = compared(draft)
    _refuse(comparison.errors())
    waits = _waits(draft, through, moved)
    _refuse(comparison.changed_runs())
    if through and through.kind == "skill" and inlined_in:
        _refuse(comparison.longer_recursions(through, inlined_in))
    _refuse(comparison.json_problems(files))
    draft = draft.edited(node_id_edits(draft, waits))
    if not moved:
        _refuse(broken_scenarios(draft, files))
    return _with_generated_code(draft, folders).change()


def check_runs(draft: Draft, moved: Mapping[Ref, Ref]) -> None:
    """Refuses a move's draft that changes run limits or a default entry, as `finished` would."""

    def reasons(tried: Draft) -> list[str]:
        return list(ProgramComparison(tried, None, moved).changed_runs())

    # Removing the imports that are left unused may take a reason away, and never adds one.
    if reasons(draft):
        _refuse(reasons(without_unused_imports(draft, draft, lambda tried: set(reasons(tried)))))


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


def _json_files(draft: Draft, folders: Sequence[Path]) -> list[HostFile]:
    """The handwritten JSON files that may name what was edited, as they were."""
    one_in_each_folder = {path.parent: path for path in draft.edited_sources}.values()
    found = (file for path in one_in_each_folder for file in json_files_near(draft.before, path, folders))
    return list({file.path: file for file in found}.values())


def _declaring_file(snapshot: Snapshot, draft: Draft, ref: Ref | None) -> Path | None:
    """The file that declares a ref: one of those that were edited, or a module that they import."""
    if ref is None:
        return None
    edited = list(filter(None, map(snapshot.outline, draft.sources)))
    imported = (snapshot.program(outline.path).outline(ref.module) for outline in edited)
    return next((one.path for one in chain(edited, imported) if one and ref in one.refs), None)


def _without_imports_of(draft: Draft, gone: Ref, home: Path) -> Draft:
    """Removes every import of a deleted declaration, also from files that never used it."""
    for program, module in ReferenceSearch(draft.before, home, Target(gone, home)).modules_with(gone.name):
        declared = program.declaration(gone) if module.scope.resolve(gone.name).ref == gone else None
        if declared and declared.path == home != module.path:
            draft = without_import(draft, module.path, gone.name)
    return draft


def _waits(draft: Draft, through: Ref | None, moved: Mapping[Ref, Ref]) -> list[Pair]:
    """The approvals and `ask`s before and after. It raises if any step would work differently."""
    return [pair for pair in paired_steps(draft, through, moved) if pair.old.section]


def _with_replies(draft: Draft, files: list[HostFile], through: Ref) -> Draft:
    waits = _waits(draft, through, {})
    if all(old.owner == new.owner for old, new in waits) or all(file.kind != "scenario" for file in files):
        return draft
    # Imported here because it loads the runtime.
    from touba_core.ide.refactorings.replies import with_replies_moved

    return with_replies_moved(draft, files, waits)


def _check_packages(draft: Draft) -> None:
    for path in draft.sources:
        if package := installed_package(draft.before, draft.sources[0], path):
            raise RefactoringError(
                f"This would change `{path.name}` of the package `{package.name}`, "
                "which this project only uses."
            )


def _with_generated_code(draft: Draft, folders: Sequence[Path]) -> Draft:
    origin = next(iter(draft.edited_sources), None)
    if origin is None:
        return draft
    module = ModuleName(draft.before.program(origin).entry.name)
    search = ReferenceSearch(draft.before, origin, Target(module, origin), folders)
    edits = generated_edits(search, draft.change())
    return draft.edited(edit for edit in edits if edit.span.path not in draft.texts)
