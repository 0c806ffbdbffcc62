"""The run commands. Each takes its view of the buffers at once, and answers through a future."""

from __future__ import annotations

import asyncio
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from touba_core.ide.running.entries import CannotRunError
from touba_core.ide.running.roots import shown
from touba_core.ide.running.summary import stored_summary
from touba_core.ide.running.wording import writes_text
from touba_core.project.disk import is_json, real_path
from touba_core.runtime.outcome import is_rehearsal, new_run_id
from touba_core.runtime.state.store import Listed, Store
from touba_lsp.documents import View, path_of
from touba_lsp.protocol import Serialised
from touba_lsp.running import offers
from touba_lsp.running.arguments import Arguments, parsed
from touba_lsp.running.journals import (
    air_that_ran,
    continued_plan,
    found_run,
    ids_meant,
    insist_on_retryable,
    origin_view,
    resumed_plan,
)
from touba_lsp.running.lacks import lacks_of
from touba_lsp.running.plans import form_for, plan_of
from touba_lsp.running.replies import Locator
from touba_lsp.running.session import Session

if TYPE_CHECKING:
    from touba_lsp.running.dialogue import Dialogue
    from touba_lsp.running.plans import Options, Plan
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
    if store.is_taken(run_id):
        raise CannotRunError(f"The id `{run_id}` is taken.")
    for twin in ids_meant(run_id.removeprefix("rehearsal-"), is_rehearsed=False):
        if ls.runs.sessions_of(root, twin) or ((listed := store.find(twin)) and not listed.is_finished):
            raise CannotRunError(f"The id `{twin}` is taken.")


def resume(ls: ToubaServer, arguments: tuple[object, ...]) -> asyncio.Future[Serialised]:
    asked = parsed(offers.RESUME, arguments, "runId")
    session, listed = _taken_over(ls, asked)

    async def work() -> None:
        plan, changes = await _planned(session, listed, asked)
        if asked.interactive and not listed.is_finished:
            await _dialogue(session, plan).resume(listed, asked.answers, changes)
        else:
            summary = await session.resume(asked.answers, changes)
            if asked.interactive and summary.failure:
                session.tell(summary.failure["cause"])

    return session.launch(work())


def retry(ls: ToubaServer, arguments: tuple[object, ...]) -> asyncio.Future[Serialised]:
    asked = parsed(offers.RETRY, arguments, "runId")
    session, listed = _taken_over(ls, asked)

    async def work() -> None:
        plan, changes = await _planned(session, listed, asked)
        if not asked.interactive:
            await session.retry(asked.outcomes, changes, asked.generation)
        else:
            await ls.runs.aside(lambda: insist_on_retryable(session.root, listed.run_id))
            await _dialogue(session, plan).retry(listed, asked.outcomes, changes)

    return session.launch(work())


def _taken_over(ls: ToubaServer, asked: Arguments) -> tuple[Session, Listed]:
    view, root, listed = journalled(ls, asked)
    if asked.interactive and Store(root).is_held(listed.run_id):
        raise CannotRunError(f"Another process is running the run `{listed.run_id}`.")
    for earlier in ls.runs.sessions_of(root, listed.run_id):
        if earlier.is_idle:
            earlier.leave()
    return Session(ls, view, root, listed.run_id, is_interactive=asked.interactive), listed


async def _planned(session: Session, listed: Listed, asked: Arguments) -> tuple[Plan, Options]:
    plan, changes = await continued_plan(session.server.runs, session.root, session.view, listed, asked)
    session.plan = plan
    plan.insist_on(asked.setup_id)
    return plan, changes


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
            said = summary.failure["cause"] if summary.failure else f"The {session.noun} was cancelled."
            session.tell(f"{said} {writes_text(summary.writes)}".strip())

    return session.launch(work())


async def unfinished(ls: ToubaServer, arguments: tuple[object, ...]) -> list[dict[str, Any]]:
    asked = parsed(offers.RUNS, arguments)
    view = view_for(ls, asked)
    listing = ls.runs.listing(root := ls.runs.root(view))
    listing.look(is_thorough=True)
    wanted = [
        run
        for run in listing.runs()
        if not run.listed.is_finished or (asked.failed and not is_rehearsal(run.listed.run_id))
    ]
    found = {run.listed.run_id: await _described(ls, view, root, run.listed, run.is_held) for run in wanted}
    # A run that has only computed so far has no journal.
    for session in ls.runs.sessions:
        if session.root == root and session.is_running and session.plan:
            found.setdefault(session.run_id, _row(session.run_id, session.plan.entry, session.view.uri))
    return list(found.values())


async def state(ls: ToubaServer, arguments: tuple[object, ...]) -> dict[str, Any] | None:
    asked = parsed(offers.STATE, arguments, "runId")
    view = view_for(ls, asked)
    store = Store(root := ls.runs.root(view))
    # Whoever asks wants to hear of the next change.
    ls.runs.listing(root).look()
    for run_id in _ids(asked):
        # The lock comes first, or a run that ends between the two would look interrupted.
        is_held = store.is_held(run_id)
        if listed := store.find(run_id):
            return await _described(ls, view, root, listed, is_held)
        for session in ls.runs.sessions_of(root, run_id):
            if session.is_running and session.plan:
                return _row(run_id, session.plan.entry, session.view.uri)
    return None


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
        "tools": plan.air.reached(plan.entry, "tool"),
        "agents": plan.air.reached(plan.entry, "agent"),
        **await setup_of(ls, plan, ls.runs.root(view), asked),
    }


async def setup_of(ls: ToubaServer, plan: Plan, root: Path, asked: Arguments) -> dict[str, Any]:
    """What a client shows before a start, a resume or a retry."""
    lacks = await lacks_of(ls.runs, plan)
    return plan.named_options | {
        "externalWrites": plan.writes,
        "uses": plan.uses(root),
        "setupId": plan.setup_id,
        "lacks": [lack._asdict() for lack in lacks],
        "lack": " ".join(lack.text for lack in lacks) or None,
        "unsaved": [
            {"uri": _uri_among(ls, asked.unsaved, path), "name": shown(path, root), "role": role}
            for path, role in plan.unsaved(asked.unsaved)
        ],
    }


def _uri_among(ls: ToubaServer, uris: list[str], path: Path) -> str:
    """In the client's own spelling, which may go through a link."""
    return next((uri for uri in uris if real_path(path_of(uri)) == path), ls.documents.uri_of(path))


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
    """That of a run which this server is running, and which has no journal yet."""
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


async def _described(
    ls: ToubaServer, view: View, root: Path, listed: Listed, is_held: bool
) -> dict[str, Any]:
    view, summary = origin_view(view, listed), stored_summary(listed)
    row = _row(listed.run_id, listed.entry_ref, view.uri) | {
        "startedAt": listed.started_at,
        "inputs": listed.inputs,
        "messages": summary.messages,
        "writes": listed.writes,
        "unknownWrites": listed.unknown_writes,
    }
    if ls.runs.is_running_here(root, listed.run_id):
        return row
    if is_held and (listed.can_retry or not listed.is_finished):
        return row | {"isElsewhere": True}
    if summary.waits or summary.failure:
        locator = Locator(view, await air_that_ran(ls.runs, root, listed.run_id), listed.entry_ref)
        row["waits"] = list(map(locator.wait, summary.waits))
        row["failure"] = summary.failure and locator.failure(summary.failure)
    if not listed.is_finished:
        return row | {"state": "waiting" if listed.waits else "interrupted"}
    # A journal of version 1 may not say how its run ended.
    if listed.reason:
        result = listed.result[0] if listed.result else None
        row["ending"] = {"status": listed.status, "reason": listed.reason, "result": result}
    return row | {"state": "ended", "canRetry": listed.can_retry}
