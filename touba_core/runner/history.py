"""Stored runs: finding the stores that hold them, and listing and reading them."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain, islice
from pathlib import Path

from touba_core.base.diagnostic import listing
from touba_core.project.disk import is_searched, real_path
from touba_core.project.host_files import display_path
from touba_core.runner.errors import CannotRunError
from touba_core.runner.programs import CompiledProgram
from touba_core.runtime.errors import Admission, AdmissionError
from touba_core.runtime.state.journal import Journal, JournalError
from touba_core.runtime.state.store import JournalSummary as JournalSummary
from touba_core.runtime.state.store import Store as Store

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


def stores_in_reach(project: Path | None = None, store_file: Path | None = None) -> Iterator[list[Store]]:
    """Yields the named store, or else those around the working directory, as `stores_around` does."""
    if project is None and store_file is None:
        return stores_around(Path.cwd())
    if not os.path.isdir(root := real_path(project or Path())):
        raise AdmissionError(Admission.ArgumentsInvalid, "arguments", f"The project {root} is not a folder.")
    return iter([[store_at(root, store_file)]])


def stores_around(here: Path) -> Iterator[list[Store]]:
    """Yields the stores in and above a folder, nearest first, and then in one list all those below it."""
    yield from ([store] for store in map(Store, (here, *here.parents)) if _is_ours(store))
    yield [store for store in map(Store, islice(_folders_below(here), _MAX_FOLDERS)) if _is_ours(store)]


def nearest_stores(project: Path | None = None, store_file: Path | None = None) -> list[Store]:
    return next(filter(None, stores_in_reach(project, store_file)), [])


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
    message = f"No run `{run_id}` was found. `runs` lists them. Name another project with {project_option}."
    raise AdmissionError(Admission.HumanApprovalCheckpointIntegrityMismatch, "checkpoint", message)


def latest_run(run_id: str, groups: Iterable[list[Store]]) -> tuple[Store, JournalSummary] | None:
    """Finds a run or rehearsal by its id, or the latest for the id `last`, in the nearest stores with one."""
    for stores in groups:
        runs = [(store, run) for store in stores for run in store.runs()]
        named = [pair for pair in runs if pair[1].run_id in (run_id, f"rehearsal-{run_id}")]
        if found := named or (runs if run_id == "last" else []):
            return max(found, key=lambda pair: pair[1].started_at)
    return None


def status_of(store: Store, run: JournalSummary) -> str:
    """A stored run's status, which is `interrupted` if the process that was running it has died."""
    return "interrupted" if run.status == "running" and not store.is_held(run.run_id) else run.status


def program_that_ran(store: Store, run_id: str) -> CompiledProgram:
    try:
        with closing(Journal.open(store.journal_path(run_id))) as journal:
            return CompiledProgram(journal.air)
    except JournalError as error:
        raise CannotRunError(f"The journal of `{run_id}` cannot be read.") from error


def _is_ours(store: Store) -> bool:
    # A journal names the code that a resume starts, so those of other users are passed over.
    try:
        return store.folder.stat().st_uid == os.geteuid()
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
