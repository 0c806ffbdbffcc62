"""The commands that list all of a project's runs, and give one's steps and trace from its journal."""

from __future__ import annotations

import asyncio
import json
import os
from functools import lru_cache, partial
from itertools import count
from pathlib import Path

from touba_core.base.printable import visible
from touba_core.base.refs import name_of
from touba_core.base.run_ids import is_rehearsal
from touba_core.manifest.json_values import string_at
from touba_core.project.disk import real_path
from touba_core.project.host_files import display_path, path_from
from touba_core.runner.errors import CannotRunError
from touba_core.runner.events import standing
from touba_core.runner.history import NO_TRACE, JournalSummary, Store, stored_trace, trace_of
from touba_core.runner.hosting import journals
from touba_core.runner.hosting.child import Child, WorkerError
from touba_core.runner.hosting.listing import Stamp
from touba_core.runner.hosting.plans import has_source
from touba_core.runner.hosting.summary import abridged
from touba_core.runner.run_lookup import stores_below
from touba_core.runner.types import Object
from touba_core.runner.waits import quoted, writes_text
from touba_lsp.documents import View
from touba_lsp.run_arguments import RunArguments
from touba_lsp.running.commands import ids_of, view_for
from touba_lsp.server import ToubaServer

_STEPS_JOB = "touba_core.runner.hosting.history_jobs:steps"
# Where a trace is saved by default, in a project's root.
_FOLDER = "traces"
_MAX_INPUTS = 200


async def list_history(ls: ToubaServer, asked: RunArguments) -> Object:
    view = view_for(ls, asked)
    roots = list(filter(None, [ls.runs.known_root(view)]))
    if os.path.isdir(view.path):
        below = await ls.runs.in_thread(partial(stores_below, view.path))
        # Every other command finds a run's store by a URI, so one that no URI leads to is left out.
        roots += (
            one.project_root for one in below if _root_of(ls, view, one.project_root) == one.project_root
        )
    listings = {root: ls.runs.listing(root) for root in roots}
    for listing in listings.values():
        await listing.catch_up()
    starts = [(start, root) for root, listing in listings.items() for start in listing.starts]
    held = {(root, one.listed.run_id) for root in roots for one in listings[root].runs() if one.is_held}
    wanted = [
        (root, start.run_id, listings[root].stamps_of(start.run_id), (root, start.run_id) in held)
        for start, root in sorted(starts, key=lambda pair: pair[0].started_at, reverse=True)[: asked.limit]
    ]
    rows = await ls.runs.in_thread(lambda: [_row(*one) for one in wanted])

    def uri_of(root: Path, origin: Path | None) -> str:
        # The source may have gone, or the project may have been moved or copied with its journals.
        is_there = origin and has_source(view.snapshot, origin) and _root_of(ls, view, origin) == root
        return view.uri_of(origin if origin and is_there else root)

    runs = [
        row[1] | {"uri": uri_of(root, row[0]), "project": view.uri_of(root)}
        for (root, *_), row in zip(wanted, rows, strict=True)
        if row
    ]
    return {"runs": runs, "count": len(starts)}


def _root_of(ls: ToubaServer, view: View, path: Path) -> Path | None:
    return ls.runs.known_root(View(view.uri_of(path), path, view.snapshot, view.documents))


@lru_cache(maxsize=1000)
def _row(
    root: Path, run_id: str, stamps: tuple[Stamp, Stamp], is_held: bool
) -> tuple[Path | None, Object] | None:
    """A run's origin and its row. The journal is read again only when its stamps have changed."""
    if (run := Store(root).find(run_id)) is None:
        return None
    status = _status(run, is_held)
    return run.origin, {
        "runId": run_id,
        "entry": run.entry_ref,
        "name": visible(name_of(run.entry_ref)),
        "rehearsal": is_rehearsal(run_id),
        "startedAt": run.started_at,
        "status": status,
        "reason": run.reason,
        "standing": visible(standing(status, run.reason, run.waits)),
        "inputs": visible(quoted(run.inputs, _MAX_INPUTS)) if run.inputs else None,
        "writes": visible(writes_text(run.writes)) or None,
        "hasUnknownWrite": bool(run.unknown_writes) and status != "running",
        "canResume": status in ("waiting", "interrupted"),
        "canRetry": run.can_retry and not is_held,
        "revision": json.dumps([stamps, status]),
    }


def _status(run: JournalSummary, is_held: bool) -> str:
    # A process that is asking a person holds the run, so nothing else can answer.
    return (
        run.status if run.is_finished else "running" if is_held else "waiting" if run.waits else "interrupted"
    )


def _stored(ls: ToubaServer, asked: RunArguments) -> tuple[View, Path, str]:
    root = ls.runs.root(view := view_for(ls, asked))
    for run_id in ids_of(asked):
        if os.path.exists(Store(root).journal_path(run_id)):
            return view, root, run_id
    raise CannotRunError(
        f"The project has no journal of the run `{asked.run_id}`. It has been removed, or the run ended "
        "before it called a tool or a model, or asked a person."
    )


async def steps(ls: ToubaServer, asked: RunArguments) -> Object:
    _, root, run_id = _stored(ls, asked)
    try:
        found: Object | str = await Child(_STEPS_JOB).run_for_request(root, run_id)
    except WorkerError as error:
        found = str(error)
    if isinstance(found, str):
        raise CannotRunError(found)
    return found


async def _trace(ls: ToubaServer, root: Path, run_id: str) -> Object | None:
    air = await journals.air_that_ran(ls.runs, root, run_id)
    return await ls.runs.in_thread(partial(stored_trace, Store(root), run_id, air))


async def trace(ls: ToubaServer, asked: RunArguments) -> Object | None:
    found = await _trace(ls, *_stored(ls, asked)[1:])
    return found and found | {"events": abridged(found["events"])}


async def _trace_to_save(ls: ToubaServer, root: Path, asked: RunArguments) -> Object:
    """The trace in a run's journal, or else one of the events that the client has kept."""
    entry = string_at(asked.events, 0, "payload", "entry_ref")
    for run_id in ids_of(asked):
        if entry and (air := ls.runs.recent_airs.get((root, run_id))) and not Store(root).is_taken(run_id):
            return trace_of(run_id, air, entry, asked.events)
    run_id = _stored(ls, asked)[2]
    if found := await _trace(ls, root, run_id):
        return found
    if entry is None:
        raise CannotRunError(NO_TRACE)
    return trace_of(run_id, await journals.air_that_ran(ls.runs, root, run_id), entry, asked.events)


async def save_trace(ls: ToubaServer, asked: RunArguments) -> Object:
    root = ls.runs.root(view := view_for(ls, asked))
    found = await _trace_to_save(ls, root, asked)
    run_id = found["run"]["run_id"]
    names = (f"{run_id}{f'-{number}' if number > 1 else ''}.trace.json" for number in count(1))
    free = (path for name in names if not os.path.lexists(path := root / _FOLDER / name))
    target = path_from(root, asked.path) if asked.path else next(free)
    target = real_path(target.parent) / target.name
    if target.suffix != ".json":
        raise CannotRunError("The name of a trace ends in `.json`.")
    if os.path.lexists(target):
        raise CannotRunError(f"{target} exists already. Choose another name, or delete it first.")
    if asked.confirmed:
        await asyncio.to_thread(_write_new, target, found)
    return {"uri": view.uri_of(target), "path": display_path(target, root), "saved": asked.confirmed}


def _write_new(path: Path, document: Object) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8", newline="") as file:
            file.write(json.dumps(document, indent=2) + "\n")
    except OSError as error:
        raise CannotRunError(f"{path} cannot be written: {error.strerror}.") from error
