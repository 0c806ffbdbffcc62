"""Finds the unused imports on which a run, an importer or a JSON file relies.

An unused import still loads its module and links its declaration. Fix-all and organize imports run on save,
and `touba check --fix` runs on many files, so nobody reviews what they remove.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from touba_core.base.codes import Code, Hint, HostWarn
from touba_core.ide.diagnostics import checked_json_files, json_diagnostics
from touba_core.project.discovery import project_sources
from touba_core.project.disk import is_json
from touba_core.project.program import Program, Report
from touba_core.project.snapshot import Snapshot
from touba_core.review.entries import ProjectEntries, root_of

# A run that names no entry starts at the first declaration of the first of these kinds that its program has.
_DEFAULT_ENTRY_KINDS = ("strategy", "skill", "function")


def needed_imports(snapshot: Snapshot, texts: Mapping[Path, str]) -> dict[Path, str]:
    """Picks the sources that must not get these texts, which lack unused imports. Each has a clause on why.

    The others can get theirs together. Each try checks their dependents again, so the files are tried by
    halves and not one by one.
    """
    without_any = snapshot.with_texts(texts)
    needed: dict[Path, str] = {}
    unloaded: dict[Path, set[str]] = {}
    unlinked: set[str] = set()
    for path in texts:
        before, after = program_for_a_moment(snapshot, path), program_for_a_moment(without_any, path)
        if imported_entry(before) != imported_entry(after):
            needed[path] = "a run of this file would start at another entry"
        else:
            unloaded[path] = set(before.modules).difference(after.modules)
            unlinked.update(ref.name for ref in before.linked_refs - after.linked_refs)
    dependents = sorted(set(_dependents(snapshot, unloaded, unlinked)))
    known = _problems(snapshot, dependents)
    accepted: dict[Path, str] = {}
    waiting = [list(unloaded)] if dependents else []
    while waiting:
        batch = waiting.pop()
        tried = accepted | {path: texts[path] for path in batch}
        found = _problems(snapshot.with_texts(tried), dependents)
        if not (added := [report for key, report in found.items() if key not in known]):
            accepted = tried
        elif middle := len(batch) // 2:
            waiting += [batch[middle:], batch[:middle]]
        else:
            needed[batch[0]] = f"`{added[0].span.path.name}` would have the problem `{added[0].code}`"
    return needed


def default_entry(program: Program) -> str | None:
    """Where a run of a source starts if it names no entry. With errors, it may list several candidates."""
    refs = program.entry.scope.outline.refs
    own = (str(ref) for kind in _DEFAULT_ENTRY_KINDS for ref in refs if ref.kind == kind)
    return imported_entry(program) or next(own, None)


def imported_entry(program: Program) -> str | None:
    """A source's default entry, if it comes from an import. Its own declarations come before those."""
    own = {ref.kind for ref in program.entry.scope.outline.refs}
    for kind in _DEFAULT_ENTRY_KINDS:
        if kind in own:
            break
        if linked := sorted(str(ref) for ref in program.linked_refs if ref.kind == kind):
            # Only the linker knows their order, and it takes no program that has errors.
            return " ".join(linked) if len(linked) == 1 or program.errors else _first_linked(program)
    return None


def _first_linked(program: Program) -> str:
    # Imported here because few sources need it, and it loads pydantic.
    from touba_core.compiler.linker import compile_program

    declared = compile_program(program).definitions
    return (declared.strategies or declared.skills or declared.functions)[0].id


def program_for_a_moment(snapshot: Snapshot, path: Path) -> Program:
    """A source's program. The snapshot keeps it only if the file is open, since there may be thousands."""
    program = snapshot.program(path)
    if path not in snapshot.files.buffers:
        snapshot.release(path)
    return program


def _dependents(snapshot: Snapshot, unloaded: Mapping[Path, set[str]], unlinked: set[str]) -> Iterator[Path]:
    """The files that may miss the modules that each source no longer loads, or the names no longer linked."""
    by_root: dict[Path, list[Path]] = {}
    for source in filter(Path.is_absolute, unloaded):
        by_root.setdefault(root_of(snapshot, source), []).append(source)
    for root, sources in by_root.items():
        modules = {module for source in sources for module in unloaded[source]}
        if modules and _may_name_a_caller_in(snapshot, sources[0], modules):
            yield from ProjectEntries(snapshot, root).with_importers(sources)
        for path in checked_json_files(snapshot, root) if unlinked else ():
            if isinstance(text := snapshot.files.text(path), str) and any(name in text for name in unlinked):
                yield path


def _may_name_a_caller_in(snapshot: Snapshot, source: Path, modules: set[str]) -> bool:
    """Whether any `callable_by` may name one of these modules, which its program then has to load."""
    words = {module.rpartition(".")[2] for module in modules}
    for path in project_sources(snapshot, source).paths:
        text = snapshot.files.text(path)
        lines = text.splitlines() if isinstance(text, str) and "callable_by" in text else ()
        if any(word in line for line in lines if "callable_by" in line for word in words):
            return True
    return False


def _problems(snapshot: Snapshot, paths: Iterable[Path]) -> dict[tuple[Path, Path, Code, str], Report]:
    """The files' problems, by keys that do not change when lines move."""
    found = {}
    for path in paths:
        for report in (
            json_diagnostics(snapshot, path) if is_json(path) else program_for_a_moment(snapshot, path).errors
        ):
            # Generated code has a fix of its own, which `touba check --fix` applies afterwards.
            if not (isinstance(report.code, Hint) or report.code is HostWarn.GeneratedCodeOutdated):
                found[path, report.span.path, report.code, report.message] = report
    return found
