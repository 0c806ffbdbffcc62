"""Finds the stores that hold a project's runs, and the run that a person has named."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from touba_core.base.diagnostic import listing
from touba_core.base.processes import is_own_file
from touba_core.base.run_ids import candidate_ids, is_run_id
from touba_core.project.disk import is_searched, real_path
from touba_core.project.host_files import display_path, project_around
from touba_core.project.layout import PROJECT_FILE
from touba_core.project.workspace import Workspace
from touba_core.runtime.errors import Admission, AdmissionError
from touba_core.runtime.state.journal import (
    Header,
    JournalError,
    never_began,
    summary,
)
from touba_core.runtime.state.store import Store

_SUFFIX = ".runs"
_MAX_DEPTH, _MAX_FOLDERS = 4, 2000


def store_at(root: Path, store_file: Path | None = None) -> Store:
    """Opens a project's store, or the one that `--human-checkpoint-store` names.

    Each run has a journal of its own, so the reference's single store file becomes a folder beside it.
    """
    return Store(root, store_file and Path(f"{real_path(store_file)}{_SUFFIX}"))


def store_file_of(store: Store) -> Path | None:
    """The `store_file` that leads to a store, or None for a project's own store."""
    is_own = store.folder == Store(store.project_root).folder
    return None if is_own else Path(str(store.folder).removesuffix(_SUFFIX))


def stores_in_reach(
    project: Path | None = None, store_file: Path | None = None, here: Path | None = None
) -> Iterator[list[Store]]:
    """Yields the named store, or else those around `here`, by default the working directory."""
    if project is None and store_file is None:
        return stores_around(here or Path.cwd())
    if not os.path.isdir(root := real_path(project or Path())):
        raise AdmissionError(Admission.ArgumentsInvalid, "arguments", f"The project {root} is not a folder.")
    return iter([[store_at(root, store_file)]])


def stores_around(here: Path) -> Iterator[list[Store]]:
    """Yields the stores in and above a folder, nearest first, and then in one list all those below it."""
    yield from ([store] for store in map(Store, (here, *here.parents)) if _is_ours(store))
    yield stores_below(here)


def stores_below(here: Path) -> list[Store]:
    return [store for store in map(Store, islice(_folders_below(here), _MAX_FOLDERS)) if _is_ours(store)]


def nearest_stores(
    project: Path | None = None, store_file: Path | None = None, here: Path | None = None
) -> list[Store]:
    """Finds the nearest stores with runs. Inside a project with a project file, none above it counts."""
    groups = stores_in_reach(project, store_file, here)
    if project is None and store_file is None:
        root = project_around(Workspace().snapshot, real_path(here or Path()))
        if os.path.exists(root / PROJECT_FILE):
            groups = ([one for one in stores if one.project_root not in root.parents] for stores in groups)
    return next(filter(None, groups), [])


def store_holding(
    run_id: str,
    groups: Iterable[list[Store]],
    last_resort: Sequence[Store] = (),
    *,
    project_option: str = "`project=`",
) -> Store:
    """Finds the nearest store that has a run. Raises `AdmissionError` unless there is exactly one.

    `project_option` is how the caller's user names a project.
    """
    was_pruned = False
    for stores in chain(groups, [last_resort]):
        holders = [store for store in stores if os.path.exists(store.journal_path(run_id))]
        if len(holders) > 1:
            roots = listing(display_path(store.project_root, Path.cwd()) for store in holders)
            message = f"{roots} each have a run `{run_id}`. Choose one with {project_option}."
            raise AdmissionError(Admission.ArgumentsInvalid, "arguments", message)
        if holders:
            return holders[0]
        was_pruned = was_pruned or any(store.was_pruned(run_id) for store in stores)
    if was_pruned:
        message = f"The run `{run_id}` has ended. It made a write, and its journal has been pruned."
        raise AdmissionError(Admission.RunNotRetryable, "checkpoint", message)
    message = (
        f"No run `{run_id}` was found. Name another project with {project_option}. "
        "A run that ended before it called a tool or a model, or asked a person, is not stored."
    )
    raise AdmissionError(Admission.HumanApprovalCheckpointIntegrityMismatch, "checkpoint", message)


def run_named(
    name: str,
    project: Path | None = None,
    store_file: Path | None = None,
    *,
    project_option: str,
    here: Path | None = None,
) -> tuple[Store, str] | None:
    """Finds the store and the id of a run, which may be `last` or lack a rehearsal's prefix.

    It reads no journal whole, and finds a damaged one too. Raises `AdmissionError` if it cannot tell which.
    """
    groups = list(stores_in_reach(project, store_file, here))
    for run_id in filter(is_run_id, candidate_ids(name)):
        if any(store.is_taken(run_id) for stores in groups for store in stores):
            return store_holding(run_id, groups, project_option=project_option), run_id
    if name != "last":
        return None
    starts = [
        (header.started_at, header.run_id, store)
        for store in nearest_stores(project, store_file, here)
        for header in _headers(store).values()
        if isinstance(header, Header)
    ]
    last = max(starts, key=lambda start: start[0], default=None)
    return last and (last[2], last[1])


def unreadable_journals(store: Store) -> dict[Path, str]:
    """Says why each journal that a list of runs leaves out cannot be read."""
    found = _headers(store).items()
    return {
        path: why
        for path, why in found
        if isinstance(why, str) and os.path.exists(path) and not never_began(path)
    }


def _headers(store: Store) -> dict[Path, Header | str]:
    found: dict[Path, Header | str] = {}
    for path in sorted(store.folder.glob("*.sqlite")):
        try:
            found[path] = summary(path)[0]
        except JournalError as error:
            found[path] = str(error)
    return found


def _is_ours(store: Store) -> bool:
    # A journal names the code that a resume starts, so those of other users are passed over.
    try:
        return is_own_file(store.folder)
    except OSError:
        return False


def _folders_below(top: Path) -> Iterator[Path]:
    level = [top]
    for _ in range(_MAX_DEPTH):
        parents, level = level, []
        for parent in parents:
            _, names, _ = next(os.walk(parent), ("", [], []))
            below = (parent / name for name in sorted(names) if is_searched(name))
            found = [folder for folder in below if not os.path.islink(folder)]
            level += found
            yield from found
