"""A run of a project, for which no source is named: which entry it starts, and from which source."""

from __future__ import annotations

from pathlib import Path

from touba_core.base.diagnostic import listing, shortened
from touba_core.base.refs import Ref, module_of, name_of, ref_kind
from touba_core.base.spelling import did_you_mean, nearest
from touba_core.project.discovery import files_under
from touba_core.project.disk import Unreadable
from touba_core.project.host_files import display_path
from touba_core.project.layout import PROJECT_FILE
from touba_core.project.snapshot import Snapshot
from touba_core.review.entries import Entry, ProjectEntries
from touba_core.runner.errors import CannotRunError
from touba_core.runner.programs import can_start, compile_file
from touba_core.runtime.errors import Admission, AdmissionError

_MAX_LISTED = 8


class NoSourcesError(CannotRunError):
    """A folder is no project, or its project has no source yet."""

    def __init__(self, message: str, *, is_project: bool) -> None:
        super().__init__(message)
        self.is_project = is_project


class SeveralEntriesError(CannotRunError):
    """Nothing says which of several declarations a run should start."""


def project_entry(snapshot: Snapshot, root: Path, wanted: str | None = None) -> Entry:
    """Chooses the entry of a project's run, and the source to compile for it.

    It is the first of: the `wanted` ref or name, the project's `entry`, the first of its `entrypoints`, its
    only strategy, and its only declaration that can be run. Raises `CannotRunError`, `AdmissionError`, or
    `CompileError` for a source whose errors may hide the entry.
    """
    project = ProjectEntries(snapshot, root)
    declared = list(project.declared.values())
    if not (project.sources or declared):
        raise _no_sources(project)
    if wanted := wanted or next(iter(declared), None):
        ref = _named(project, wanted, declared)
    else:
        ref = _only_entry(project)
    if declared and ref not in declared:
        message = f"The project does not allow the entry `{ref}`. It allows {listing(declared)}."
        raise AdmissionError(Admission.ProjectEntrypointNotAllowed, "entry", message)
    source = _source_of(project, ref)
    return Entry(ref, project.runner_of(source, [ref]) or source)


def _no_sources(project: ProjectEntries) -> NoSourcesError:
    if project.snapshot.files.exists(project.project_file):
        return NoSourcesError(f"The project in {project.root} has no `.tb` file yet.", is_project=True)
    if files_under(project.snapshot, [project.root]).paths:
        message = f"{project.root} has no `{PROJECT_FILE}`, and the `.tb` files under it are not one project."
    else:
        message = f"There is no project in or around {project.root}."
    return NoSourcesError(message, is_project=False)


def _startable(project: ProjectEntries) -> list[str]:
    return [text for text in project.declarations if (ref := Ref.parse(text)) and can_start(ref)]


def _main_refs(project: ProjectEntries) -> list[str]:
    """The project's own declarations that can be run. Sources outside `src` count only if it has none."""
    in_src = {path for path in project.sources if path.is_relative_to(project.root / "src")}
    sources = in_src or set(project.sources)
    return [ref for ref in _startable(project) if not sources.isdisjoint(project.declarations[ref])]


def _named(project: ProjectEntries, wanted: str, declared: list[str]) -> str:
    refs = _startable(project)
    if wanted in refs:
        return wanted
    for candidates in ([ref for ref in declared if ref in refs], _main_refs(project), refs):
        named = [ref for ref in candidates if name_of(ref) == wanted]
        if len(named) == 1:
            return named[0]
        if named:
            choices = listing(named, "or", max_shown=_MAX_LISTED)
            raise SeveralEntriesError(f"The project has several entries named `{wanted}`: {choices}.")
    _refuse_hidden_declarations(project)
    by_name = {name_of(ref): ref for ref in refs}
    help = did_you_mean(by_name.get(nearest(name_of(wanted), by_name) or ""))
    where = f", which `{PROJECT_FILE}` names" if wanted in declared else ""
    message = f"The project has no entry `{shortened(wanted, 200)}`{where}. {help or ''}".strip()
    raise AdmissionError(Admission.RunPlanEntryUnknown, "entry", message)


def entry_candidates(project: ProjectEntries) -> list[str]:
    """What a run may mean if nothing names an entry. It starts only if there is exactly one."""
    refs = _main_refs(project)
    return [ref for ref in refs if ref_kind(ref) == "strategy"] or refs


def _only_entry(project: ProjectEntries) -> str:
    _refuse_hidden_declarations(project)
    candidates = entry_candidates(project)
    if not candidates:
        message = "The project has no strategy, skill, function or tool."
        raise AdmissionError(Admission.MissingEntry, "entry", message)
    if len(candidates) > 1:
        choices = listing(candidates, "or", max_shown=_MAX_LISTED)
        raise SeveralEntriesError(f"The project names no entry, and could start at {choices}.")
    return candidates[0]


def _refuse_hidden_declarations(project: ProjectEntries) -> None:
    """Raises if the entry, or a rival of it, may be in a source that was not read whole."""
    snapshot = project.snapshot
    if not project.is_complete:
        raise CannotRunError(f"{project.root} is too large to search for its entry.")
    for path in project.sources:
        file, outline = snapshot.files.source(path), snapshot.outline(path)
        if isinstance(file, Unreadable):
            raise CannotRunError(f"{file}.")
        has_no_module = outline and outline.declarations and not outline.module
        if file.is_refused or has_no_module or any(chunk.diagnostics for chunk in file.chunks):
            compile_file(snapshot, path)


def _source_of(project: ProjectEntries, ref: str) -> Path:
    """The file that declares an entry. Of several, it is the one that an import would find."""
    paths = project.declarations[ref]
    imported = [path for path in paths if module_of(ref) in project.layout.names_of(path)]
    if len(chosen := imported or paths) > 1:
        files = listing(display_path(path, project.root) for path in chosen)
        raise CannotRunError(f"{files} each declare `{ref}`. Give each module a name of its own.")
    return chosen[0]
