"""The commands that start, continue and describe runs. Each takes its view of the buffers at once."""

from __future__ import annotations

import asyncio
from dataclasses import replace
from functools import partial
from pathlib import Path

from touba_core.base.run_ids import candidate_ids, is_rehearsal
from touba_core.ide.air_preview import preview_target_at
from touba_core.project.disk import is_json, real_path
from touba_core.project.host_files import display_path
from touba_core.runner.errors import CannotRunError
from touba_core.runner.history import JournalSummary, Store
from touba_core.runner.hosting import journals, plans, preflight
from touba_core.runner.hosting.summary import stored_summary
from touba_core.runner.programs import can_start
from touba_core.runner.types import Object
from touba_core.runner.waits import writes_text
from touba_lsp.documents import View, path_of
from touba_lsp.protocol import Serialised, position_of
from touba_lsp.run_arguments import RunArguments
from touba_lsp.running.dialogue import Dialogue
from touba_lsp.running.session import Locations, Session, named_options
from touba_lsp.server import ToubaServer

_MAX_VIOLATIONS = 100


def run(ls: ToubaServer, asked: RunArguments) -> asyncio.Future[Serialised]:
    view = _source_view(ls, asked)
    root = ls.runs.root(view)
    run_id = journals.free_run_id(
        root, asked.run_id, partial(ls.runs.sessions_of, root), rehearse=asked.rehearse
    )
    session = _session(ls, view, root, run_id, asked)

    async def work() -> None:
        plan = await plans.plan_start(ls.runs, view.snapshot, root, view.path, asked)
        plan.require_setup(asked.setup_id)
        session.plan = plan
        if asked.interactive:
            await Dialogue(ls, session).start(asked)
        else:
            given = asked.event if plan.is_trigger else asked.inputs
            await session.start(*plan.inputs_and_event(given or {}, is_new=given is None))

    return session.launch(work(), ls.runs.sessions)


def resume(ls: ToubaServer, asked: RunArguments) -> asyncio.Future[Serialised]:
    session, listed = _take_over(ls, asked)

    async def work() -> None:
        session.plan = await _continued_plan(ls, session.view, session.root, listed, asked)
        session.plan.require_setup(asked.setup_id)
        if asked.interactive and not listed.is_finished:
            await Dialogue(ls, session).resume(listed, asked.answers)
        else:
            summary = await session.resume(asked.answers)
            if asked.interactive and summary.failure:
                session.tell(summary.failure.cause)

    return session.launch(work(), ls.runs.sessions)


def retry(ls: ToubaServer, asked: RunArguments) -> asyncio.Future[Serialised]:
    session, listed = _take_over(ls, asked)

    async def work() -> None:
        session.plan = await _continued_plan(ls, session.view, session.root, listed, asked)
        session.plan.require_setup(asked.setup_id)
        if asked.interactive:
            await journals.require_retryable(ls.runs, session.root, listed.run_id)
            await Dialogue(ls, session).retry(listed, asked.outcomes)
        else:
            await session.retry(asked.outcomes, asked.generation)

    return session.launch(work(), ls.runs.sessions)


def cancel(ls: ToubaServer, asked: RunArguments) -> asyncio.Future[Serialised]:
    root = ls.runs.root(view_for(ls, asked))
    for run_id in ids_of(asked):
        if replies := [session.cancel() for session in ls.runs.sessions_of(root, run_id)]:
            return replies[0]
    view, root, listed = _stored_run(ls, asked)
    session = _session(ls, view, root, listed.run_id, asked)

    async def work() -> None:
        session.plan = await plans.stored_plan(ls.runs, view.snapshot, root, view.path, listed)
        summary = await session.end()
        if asked.interactive:
            text = summary.failure.cause if summary.failure else f"The {session.noun} was cancelled."
            session.tell(f"{text} {writes_text(summary.writes)}".strip())

    return session.launch(work(), ls.runs.sessions)


def submit(ls: ToubaServer, asked: RunArguments) -> None:
    session = ls.runs.waiting_for(view_for(ls, asked).path)
    if not (session and session.form_file):
        raise CannotRunError("No run waits for this file. Start or resume one from its source.")
    session.form_file.submitted.set()


async def list_runs(ls: ToubaServer, asked: RunArguments) -> list[Object]:
    view = view_for(ls, asked)
    listing = ls.runs.listing(root := ls.runs.root(view))
    listing.refresh(is_thorough=True)
    wanted = [
        run
        for run in listing.runs()
        if not run.listed.is_finished or (asked.failed and not is_rehearsal(run.listed.run_id))
    ]
    found = {run.listed.run_id: await _stored_row(ls, view, root, run.listed, run.is_held) for run in wanted}
    # A run that has only computed so far has no journal.
    for session in ls.runs.sessions:
        if session.root == root and session.is_running and session.plan:
            found.setdefault(
                session.run_id, _running_row(session.run_id, session.plan.entry, session.view.uri)
            )
    return list(found.values())


async def run_state(ls: ToubaServer, asked: RunArguments) -> Object | None:
    view = view_for(ls, asked)
    store = Store(root := ls.runs.root(view))
    # Whoever asks wants to hear of the next change.
    ls.runs.listing(root).refresh()
    for run_id in ids_of(asked):
        # The lock comes first, or a run that ends between the two would look interrupted.
        is_held = store.is_held(run_id)
        if listed := store.find(run_id):
            return await _stored_row(ls, view, root, listed, is_held)
        for session in ls.runs.sessions_of(root, run_id):
            if session.is_running and session.plan:
                return _running_row(run_id, session.plan.entry, session.view.uri)
    return None


def entries(ls: ToubaServer, asked: RunArguments) -> Object:
    view = _source_view(ls, asked)
    items = (
        view.snapshot.program(view.path).entry.items() if plans.has_source(view.snapshot, view.path) else ()
    )
    symbols = {item.symbol.ref: item.symbol for item in items if item.symbol and item.symbol.ref.name}
    found = [
        {"ref": str(ref), "parameters": [parameter.name for parameter in symbol.parameters]}
        for ref, symbol in symbols.items()
        if can_start(ref)
    ]
    at = position_of(asked.position)
    target = preview_target_at(view.snapshot, *view.at(at)) if at and found else None
    here = target and target.declaration
    return {"entries": found, "atPosition": str(here) if here and can_start(here) else None}


async def form(ls: ToubaServer, asked: RunArguments) -> Object:
    view = _source_view(ls, asked)
    root = ls.runs.root(view)
    plan = await plans.plan_start(ls.runs, view.snapshot, root, view.path, replace(asked, event=None))
    blank = plan.form()
    return {
        "entry": plan.entry,
        "description": plan.description,
        **blank._asdict(),
        "values": blank.refilled(asked.inputs or asked.event),
        "tools": plan.tools,
        "agents": plan.agents,
        **await _setup_reply(ls, plan, asked),
    }


async def setup(ls: ToubaServer, asked: RunArguments) -> Object:
    view, root, listed = _stored_run(ls, asked)
    plan = await _continued_plan(ls, view, root, listed, replace(asked, interactive=True))
    unsettled = await journals.unsettled_writes(ls.runs, root, listed) if listed.can_retry else []
    return await _setup_reply(ls, plan, asked) | {
        "hasSourceChanged": plans.has_source_changed(plan, listed),
        "unsettledWrites": [write.json | form._asdict() for write, form in unsettled],
        "generation": listed.generation,
    }


def check_value(ls: ToubaServer, asked: RunArguments) -> Object:
    # Imported here so that listing a project's runs does not load pydantic.
    from touba_core.runner.forms import check_text

    try:
        violations, is_exact = check_text(asked.text, asked.schema)
    except (LookupError, TypeError, AttributeError, RecursionError):
        raise CannotRunError("The `schema` of touba.checkValue must be a form's or a wait's.") from None
    found = [{"path": list(one.path), "complaint": one.complaint} for one in violations[:_MAX_VIOLATIONS]]
    return {"misfits": found, "isExact": is_exact}


def view_for(ls: ToubaServer, asked: RunArguments) -> View:
    """Returns a view of a command's `uri`. The file may have gone, since its project and runs remain."""
    ls.watch.refresh()
    if view := ls.documents.view(asked.uri):
        return view
    raise CannotRunError(f"{asked.uri} is not open, and is not a file.")


def ids_of(asked: RunArguments) -> list[str]:
    return candidate_ids(asked.run_id or "", only_rehearsal=asked.rehearse)


def _source_view(ls: ToubaServer, asked: RunArguments) -> View:
    view = view_for(ls, asked)
    if is_json(view.path):
        raise CannotRunError("The editor runs only `.tb` sources. To run AIR, use `touba run`.")
    return view


def _origin_view(view: View, listed: JournalSummary) -> View:
    """Returns a view of the source that was run, or `view` itself if that source has gone."""
    origin = listed.origin
    if origin is None or origin == view.path or not plans.has_source(view.snapshot, origin):
        return view
    return View(view.uri_of(origin), origin, view.snapshot, view.documents)


def _stored_run(ls: ToubaServer, asked: RunArguments) -> tuple[View, Path, JournalSummary]:
    view = view_for(ls, asked)
    listed = journals.find_run(root := ls.runs.root(view), ids_of(asked))
    return _origin_view(view, listed), root, listed


def _session(ls: ToubaServer, view: View, root: Path, run_id: str, asked: RunArguments) -> Session:
    return Session(ls, ls.diagnostics, ls.runs, view, root, run_id, is_interactive=asked.interactive)


def _take_over(ls: ToubaServer, asked: RunArguments) -> tuple[Session, JournalSummary]:
    view, root, listed = _stored_run(ls, asked)
    if asked.interactive and Store(root).is_held(listed.run_id):
        raise CannotRunError(f"Another process is running the run `{listed.run_id}`.")
    for earlier in ls.runs.sessions_of(root, listed.run_id):
        if earlier.is_idle:
            earlier.leave()
    return _session(ls, view, root, listed.run_id, asked), listed


async def _continued_plan(
    ls: ToubaServer, view: View, root: Path, listed: JournalSummary, asked: RunArguments
) -> plans.Plan:
    stored = await plans.stored_plan(ls.runs, view.snapshot, root, view.path, listed)
    return plans.continued_plan(ls.settings, stored, listed, asked)


async def _setup_reply(ls: ToubaServer, plan: plans.Plan, asked: RunArguments) -> Object:
    """Describes what a client shows before a start, a resume or a retry."""
    warnings = await preflight.setup_warnings(ls.runs, plan)

    def uri_of(path: Path) -> str:
        # The client's own spelling may go through a link.
        return next(
            (uri for uri in asked.unsaved if real_path(path_of(uri)) == path), ls.documents.uri_of(path)
        )

    return named_options(plan) | {
        "externalWrites": plan.writes,
        "uses": plan.uses,
        "setupId": plan.setup_id,
        "lacks": [warning._asdict() for warning in warnings],
        "lack": " ".join(warning.text for warning in warnings) or None,
        "unsaved": [
            {"uri": uri_of(path), "name": display_path(path, plan.root), "role": role}
            for path, role in preflight.unsaved_files(plan, map(path_of, asked.unsaved))
        ],
    }


def _running_row(run_id: str, entry: str, uri: str | None) -> Object:
    """Describes a run that this server is running, without the facts that a journal adds."""
    return {
        "runId": run_id,
        "entry": entry,
        "uri": uri,
        "rehearsal": is_rehearsal(run_id),
        "state": "running",
        "isElsewhere": False,
        "canRetry": False,
        **dict.fromkeys(("inputs", "ending", "failure")),
        **{key: [] for key in ("waits", "messages", "writes", "unknownWrites")},
    }


async def _stored_row(
    ls: ToubaServer, view: View, root: Path, listed: JournalSummary, is_held: bool
) -> Object:
    view, summary = _origin_view(view, listed), stored_summary(listed)
    row = _running_row(listed.run_id, listed.entry_ref, view.uri) | {
        "startedAt": listed.started_at,
        "inputs": listed.inputs,
        "messages": summary.messages,
        "writes": [write.json for write in listed.writes],
        "unknownWrites": [write.json for write in listed.unknown_writes],
    }
    if ls.runs.is_running_here(root, listed.run_id):
        return row
    if is_held and (listed.can_retry or not listed.is_finished):
        return row | {"isElsewhere": True}
    if summary.waits or summary.failure:
        air = await journals.air_that_ran(ls.runs, root, listed.run_id)
        row |= Locations(view, air, listed.entry_ref).waits_and_failure(summary)
    if not listed.is_finished:
        return row | {"state": "waiting" if listed.waits else "interrupted"}
    # A journal of version 1 may not say how its run ended.
    if listed.reason:
        result = listed.result[0] if listed.result else None
        row["ending"] = {"status": listed.status, "reason": listed.reason, "result": result}
    return row | {"state": "ended", "canRetry": listed.can_retry}
