"""Finds the journals that a command means."""

from __future__ import annotations

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from touba_core.base.diagnostic import listing
from touba_core.cli.messages import command_line, near_path
from touba_core.cli.run.flags import Flags
from touba_core.cli.run.refusals import bad_usage
from touba_core.project.disk import is_searched, real_path
from touba_core.runtime.errors import Admission, AdmissionError
from touba_core.runtime.state.store import Store

_SUFFIX = ".runs"
_MOST_LEVELS, _MOST_FOLDERS = 4, 2000


def store_for(root: Path, flags: Flags) -> Store:
    """A run has a journal of its own, so the one file that the reference keeps becomes a folder beside it."""
    named = flags.get("--human-checkpoint-store")
    return Store(root, named and Path(f"{real_path(named)}{_SUFFIX}"))


def flags_to_find(store: Store) -> list[str]:
    """What `resume` and `retry` need, from the working directory."""
    if store.folder != Store(store.project_root).folder:
        return ["--human-checkpoint-store", str(store.folder).removesuffix(_SUFFIX)]
    return [] if Path.cwd() == store.project_root else ["--project", near_path(store.project_root)]


def stores_in_reach(flags: Flags) -> Iterator[list[Store]]:
    """The nearest first. Those of one list are equally near."""
    if "--project" in flags or "--human-checkpoint-store" in flags:
        root = real_path(flags.get("--project", Path()))
        if not os.path.isdir(root):
            raise bad_usage(f"--project: {root} is not a folder.")
        yield [store_for(root, flags)]
        return
    yield from stores_around(Path.cwd())


def stores_around(here: Path) -> Iterator[list[Store]]:
    yield from ([store] for store in map(Store, (here, *here.parents)) if _is_ours(store))
    yield [store for store in map(Store, islice(_folders_below(here), _MOST_FOLDERS)) if _is_ours(store)]


def store_of(run_id: str, flags: Flags) -> Store | None:
    for stores in stores_in_reach(flags):
        holders = [store for store in stores if os.path.exists(store.journal_path(run_id))]
        if len(holders) > 1:
            roots = listing(near_path(store.project_root) for store in holders)
            raise bad_usage(f"{roots} each have a run `{run_id}`. Choose one with --project.")
        if holders:
            return holders[0]
    return None


def found_store(run_id: str, flags: Flags) -> Store:
    if store := store_of(run_id, flags):
        return store
    if any(store.was_pruned(run_id) for stores in stores_in_reach(flags) for store in stores):
        message = f"The run `{run_id}` has ended. It made a write, and its journal has been pruned."
        raise AdmissionError(Admission.RunNotRetryable, "checkpoint", message)
    message = (
        f"No run `{run_id}` is found from here. `{command_line('runs')}` lists those that are, "
        "and --project names another project."
    )
    raise AdmissionError(Admission.HumanApprovalCheckpointIntegrityMismatch, "checkpoint", message)


def _is_ours(store: Store) -> bool:
    """A journal names the code that a resume starts, so those of other users are passed over."""
    try:
        return store.folder.stat().st_uid == os.geteuid()
    except OSError:
        return False


def _folders_below(top: Path) -> Iterator[Path]:
    level = [top]
    for _ in range(_MOST_LEVELS):
        parents, level = level, []
        for parent in parents:
            for _, names, _ in islice(os.walk(parent), 1):
                found = [
                    parent / name
                    for name in sorted(names)
                    if is_searched(name) and not os.path.islink(parent / name)
                ]
                level += found
                yield from found
