"""The run commands. Each takes its view of the buffers at once, and answers through a future."""

from __future__ import annotations

import asyncio
import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from touba_core.ide.running.entries import CannotRunError
from touba_core.ide.running.summary import paused_summary
from touba_core.project.disk import is_json
from touba_core.runtime.outcome import is_rehearsal, new_run_id
from touba_core.runtime.state.store import Listed, Store
from touba_lsp.documents import View
from touba_lsp.protocol import Serialised
from touba_lsp.running import offers
from touba_lsp.running.arguments import Arguments, parsed
from touba_lsp.running.journals import air_that_ran, found_run, ids_meant, origin_view, resumed_plan
from touba_lsp.running.plans import changed_options, form_for, plan_of
from touba_lsp.running.replies import Locator
from touba_lsp.running.session import Session

if TYPE_CHECKING:
    from touba_lsp.running.dialogue import Dialogue
    from touba_lsp.running.plans import Plan
    from touba_lsp.server import ToubaServer


def run(ls: ToubaServer, arguments: tuple[object, ...]) -> asyncio.Future[Serialised]:
    asked = parsed(offers.RUN, arguments)
    view = source_view(ls, asked)
    root, run_id = ls.runs.root(view), new_run_id(rehearse=asked.rehearse, wanted=asked.run_id)
    if is_rehearsal(run_id) != asked.rehearse:
        raise CannotRunError("Only the id of a rehearsal starts with `rehearsal-`. Pass `rehearse` for one.")
    _refuse_taken_id(ls, root, run_id)
    session = Session(ls, view, root, run_id, is_interactive=asked.interactive)

    async def work() -> None:
        plan = await plan_of(ls.runs, view, asked)
        plan.insist_on(asked.setup_id)
        if asked.interactive:
            await _dialogue(session, plan).start(asked)
        else:
            given = asked.event if plan.is_trigger else asked.inputs
            await session.start(plan, *plan.entrance(given or {}, is_new=given is None))

    return session.launch(work())


def _refuse_taken_id(ls: ToubaServer, root: Path, run_id: str) -> None:
    """An open run and a rehearsal may not share a name, or an approval that is only played could be real."""
    store = Store(root)
    if os.path.exists(store.journal_path(run_id)):
        raise CannotRunError(f"The id `{run_id}` is taken.")
    for twin in ids_meant(run_id.removeprefix("rehearsal-"), is_rehearsed=False):
        if ls.runs.sessions_of(root, twin) or ((listed := store.find(twin)) and not listed.is_finished):
            raise CannotRunError(f"The id `{twin}` is taken.")


def resume(ls: ToubaServer, arguments: tuple[object, ...]) -> asyncio.Future[Serialised]:
    asked = parsed(offers.RESUME, arguments, "runId")
    view, root, listed = journalled(ls, asked)
    for earlier in ls.runs.sessions_of(root, listed.run_id):
        if earlier.is_idle:
            earlier.leave()
    session = Session(ls, view, root, listed.run_id, is_interactive=asked.interactive)

    async def work() -> None:
        plan = await resumed_plan(ls.runs, root, view, listed)
        changes = changed_options(ls.runs, root, asked, plan.options)
        session.plan = plan = replace(plan, options=plan.options | changes)
        plan.insist_on(asked.setup_id)
        if asked.interactive and not listed.is_finished:
            session.summary = paused_summary(listed)
            await _dialogue(session, plan).resume(asked.answers, changes)
        else:
            await session.resume(asked.answers, changes)

    return session.launch(work())


def cancel(ls: ToubaServer, arguments: tuple[object, ...]) -> asyncio.Future[Serialised]:
    asked = parsed(offers.CANCEL, arguments, "runId")
    root = ls.runs.root(view_for(ls, asked))
    for run_id in _ids(asked):
        if replies := [session.cancel() for session in ls.runs.sessions_of(root, run_id)]:
            return replies[0]
    view, root, listed = journalled(ls, asked)
    session = Session(ls, view, root, listed.run_id, is_interactive=asked.interactive)

    async def work() -> None:
        session.plan = await resumed_plan(ls.runs, root, view, listed)
        summary = await session.end()
        if asked.interactive:
            session.tell(
                summary.failure["cause"] if summary.failure else f"The {session.noun} was cancelled."
            )

    return session.launch(work())


async def unfinished(ls: ToubaServer, arguments: tuple[object, ...]) -> list[dict[str, Any]]:
    view = view_for(ls, parsed(offers.RUNS, arguments))
    root = ls.runs.root(view)
    ls.runs.forget_listing(root)
    found = {listed.run_id: await _described(ls, view, root, listed) for listed in ls.runs.unfinished(root)}
    # A run that has only computed so far has no journal.
    for session in ls.runs.sessions:
        if session.root == root and session.is_running and session.plan:
            known = found.get(session.run_id) or _row(session.run_id, session.plan.entry, session.view.uri)
            found[session.run_id] = known | {"state": "running", "waits": []}
    return list(found.values())


async def form(ls: ToubaServer, arguments: tuple[object, ...]) -> dict[str, Any]:
    asked = parsed(offers.FORM, arguments)
    view = source_view(ls, asked)
    plan = await plan_of(ls.runs, view, replace(asked, event=None))
    blank = await form_for(ls.runs, plan)
    return {
        "entry": plan.entry,
        "description": plan.air.definitions[plan.entry].get("description"),
        **blank._asdict(),
        "values": blank.refilled(asked.inputs or asked.event),
        "lack": None if asked.rehearse else plan.lack,
        "tools": plan.air.reached(plan.entry, "tool"),
        "agents": plan.air.reached(plan.entry, "agent"),
        **plan.setup(ls.runs.root(view)),
    }


def submit(ls: ToubaServer, arguments: tuple[object, ...]) -> None:
    sheet = ls.runs.sheets.get(view_for(ls, parsed(offers.SUBMIT, arguments)).path)
    if sheet is None:
        raise CannotRunError("No run waits for this file. Start or resume one from its source.")
    sheet.submitted.set()


def _dialogue(session: Session, plan: Plan) -> Dialogue:
    # Imported here because it brings pydantic, which compiling has by now loaded in another thread.
    from touba_lsp.running.dialogue import Dialogue

    return Dialogue(session, plan)


def view_for(ls: ToubaServer, asked: Arguments) -> View:
    """The file itself may have gone. Its project and its runs are still there."""
    ls.watch.look()
    if view := ls.documents.view(asked.uri):
        return view
    raise CannotRunError(f"{asked.uri} is not open, and is no file.")


def source_view(ls: ToubaServer, asked: Arguments) -> View:
    view = view_for(ls, asked)
    if is_json(view.path):
        raise CannotRunError("The editor runs a source. For AIR, use `touba run`.")
    return view


def _ids(asked: Arguments) -> list[str]:
    return ids_meant(asked.run_id or "", is_rehearsed=asked.rehearse)


def journalled(ls: ToubaServer, asked: Arguments) -> tuple[View, Path, Listed]:
    view = view_for(ls, asked)
    listed = found_run(root := ls.runs.root(view), _ids(asked))
    return origin_view(view, listed), root, listed


def _row(run_id: str, entry: str, uri: str | None) -> dict[str, Any]:
    return {
        "runId": run_id,
        "entry": entry,
        "uri": uri,
        "rehearsal": is_rehearsal(run_id),
        "unknownWrites": [],
    }


async def _described(ls: ToubaServer, view: View, root: Path, listed: Listed) -> dict[str, Any]:
    waits = []
    if listed.waits:
        locator = Locator(
            origin_view(view, listed), await air_that_ran(ls.runs, root, listed.run_id), listed.entry_ref
        )
        waits = [locator.wait(wait._asdict()) for wait in listed.waits]
    return _row(listed.run_id, listed.entry_ref, origin_view(view, listed).uri) | {
        "waits": waits,
        # To try its lock could turn a resume away, so a run that another process has looks interrupted too.
        "state": "waiting" if waits else "interrupted",
        "startedAt": listed.started_at,
        "unknownWrites": listed.unknown_writes,
    }
