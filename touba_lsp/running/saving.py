"""The command that saves a run as a scenario."""

from __future__ import annotations

import json
import os
import re
from functools import partial
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lsprotocol import types

from touba_core.ide.running.entries import CannotRunError
from touba_core.ide.running.roots import path_from, shown
from touba_core.ide.running.wording import as_message
from touba_core.ide.scenarios.saving import check_target, files_for, staleness, write_scenario
from touba_core.manifest.file_kinds import SCENARIO_SUFFIX
from touba_core.manifest.requirements import name_of
from touba_core.project.disk import real_path
from touba_core.runtime.state.journal import JournalError
from touba_core.runtime.state.store import Store
from touba_core.scenarios.past_run import WARNING, PastRun, journalled, unjournalled
from touba_lsp.running import offers
from touba_lsp.running.arguments import Arguments, parsed
from touba_lsp.running.commands import view_for
from touba_lsp.running.journals import ids_meant
from touba_lsp.running.testing import in_child

if TYPE_CHECKING:
    from touba_lsp.server import ToubaServer

_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")


async def save(ls: ToubaServer, arguments: tuple[object, ...]) -> dict[str, Any]:
    asked = parsed(offers.SAVE, arguments, "runId")
    view = view_for(ls, asked)
    root = ls.runs.root(view)
    run = await _past_run(ls, root, asked)
    target = path_from(root, asked.path) if asked.path else _free_path(root, run.entry)
    target = real_path(target.parent) / target.name
    check_target(target)
    files, manifest = files_for(view.snapshot, run, target)
    reply = {"uri": view.uri_of(target), "path": shown(target, root), "warning": WARNING}
    if not (asked.confirmed or (asked.interactive and await _agrees(ls, reply["path"]))):
        return reply | {"saved": False, "notes": []}
    child = await in_child({"do": "record", "run": run, "files": files, "manifest": manifest})
    if "saved" not in child.frames:
        raise CannotRunError(
            json.loads(child.frames["refusal"]) if "refusal" in child.frames else child.death
        )
    scenario, notes = json.loads(child.frames["saved"])
    notes += staleness(view.snapshot, run)
    write_scenario(target, scenario)
    ls.watch.look()
    if asked.interactive:
        text = " ".join([f"Saved {reply['path']}.", *notes])
        ls.window_show_message(types.ShowMessageParams(types.MessageType.Info, as_message(text)))
        if ls.client_offers("window.show_document.support"):
            ls.window_show_document(types.ShowDocumentParams(reply["uri"], take_focus=True))
    return reply | {"saved": True, "notes": notes}


async def _past_run(ls: ToubaServer, root: Path, asked: Arguments) -> PastRun:
    for run_id in ids_meant(asked.run_id or "", is_rehearsed=asked.rehearse):
        if any(session.is_running for session in ls.runs.sessions_of(root, run_id)):
            raise CannotRunError("The run is under way. Save it when it waits or has ended.")
        if os.path.exists(path := Store(root).journal_path(run_id)):
            try:
                return await ls.runs.aside(partial(journalled, path))
            except JournalError as error:
                raise CannotRunError(f"The run's journal cannot be read: {error}.") from error
        if start := ls.runs.starts.get((root, run_id)):
            run = unjournalled(start.air.text, str(start.source), start.entry, start.given, start.options)
            return run._replace(failure=start.failure)
    raise CannotRunError(
        "Nothing is kept of this run. It was refused before it began, its inputs hold a secret's value, "
        "or it is too old."
    )


def _free_path(root: Path, entry: str) -> Path:
    stem = _WORD_START.sub("-", name_of(entry)).lower()
    paths = (root / "scenarios" / f"{stem}{f'-{n}' * (n > 1)}{SCENARIO_SUFFIX}" for n in count(1))
    return next(path for path in paths if not os.path.lexists(path))


async def _agrees(ls: ToubaServer, path: str) -> bool:
    choice = types.MessageActionItem(f"Save as {path}")
    question = types.ShowMessageRequestParams(types.MessageType.Warning, WARNING, [choice])
    answer = await ls.window_show_message_request_async(question)
    return answer is not None and answer.title == choice.title
