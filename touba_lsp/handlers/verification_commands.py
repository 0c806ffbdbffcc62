"""Answers the commands of docs/reference/protocol.md."""

from __future__ import annotations

import asyncio
import atexit
import json
import pickle
import shutil
import tempfile
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcInvalidParams

from touba_core.base.diagnostic import shortened
from touba_core.ide.verification.context_fix import CannotShowError
from touba_core.ide.verification.projects import verifying_root
from touba_core.ide.verification.summary import Problem
from touba_core.project.disk import is_json, real_path
from touba_core.project.host_files import display_path
from touba_core.runner.errors import CannotRunError
from touba_lsp.connection import as_message
from touba_lsp.conversions import workspace_edit
from touba_lsp.documents import View
from touba_lsp.handlers.verification import (
    DEBUG_WITNESS,
    GONE,
    MAX_TITLE,
    SAVE_WITNESS,
    SHOW_TO_SIGNER,
    SHOW_VERDICT,
    VERIFY,
    context_fix,
    rule_states,
)
from touba_lsp.protocol import location_json
from touba_lsp.server import ToubaServer
from touba_lsp.verifications import Project, TrackedProblem

if TYPE_CHECKING:
    from touba_core.authority.findings import Witness


class _Asked(NamedTuple):
    """The checked argument of a command."""

    view: View
    # A problem's id or a rule's name, for the commands that take one.
    subject: str
    is_interactive: bool


def _parsed(ls: ToubaServer, command: str, arguments: tuple[object, ...], key: str = "") -> _Asked:
    match arguments:
        case [{"uri": str(uri), **given}] if not key or isinstance(given.get(key), str):
            view = ls.current_view(types.TextDocumentIdentifier(uri))
        case _:
            keys = ", ".join(filter(None, ["uri", key]))
            raise JsonRpcInvalidParams(f"{command} takes one object: {{{keys}, interactive?: boolean}}.")
    if not ls.settings.verifies:
        raise JsonRpcInvalidParams("Verification is turned off by the setting `touba.verify.enabled`.")
    if view is None or verifying_root(view.snapshot, view.path) is None:
        raise JsonRpcInvalidParams(as_message(f"{uri} is neither a saved source nor a rules file."))
    return _Asked(view, str(given.get(key, "")), given.get("interactive") is True)


def _find(ls: ToubaServer, asked: _Asked) -> tuple[Project, TrackedProblem]:
    """Finds the problem that a command names, among those of the file and those of its project."""
    own = ls.verifications.project_of(asked.view)
    here = ((project, tracked) for project, tracked, _ in ls.verifications.problems_in(asked.view))
    for project, tracked in (*here, *((own, tracked) for tracked in (own.all_problems() if own else ()))):
        if project and tracked.problem.id == asked.subject:
            return project, tracked
    raise JsonRpcInvalidParams(GONE)


def verify(ls: ToubaServer, *arguments: object) -> asyncio.Task[dict[str, object]]:
    """Handles `touba.verify`, which waits for the results of the present text."""
    return asyncio.create_task(_verify(ls, _parsed(ls, VERIFY, arguments)))


async def _verify(ls: ToubaServer, asked: _Asked) -> dict[str, object]:
    view, _, is_interactive = asked
    root = verifying_root(view.snapshot, view.path)
    project = await ls.verifications.current(root) if root else None
    if project is None:
        raise JsonRpcInvalidParams("This file is not open, and is in no project of the workspace.")
    view = ls.documents.view_of(view.path)
    reports = [
        (one, project.report(view.snapshot, one)) for one in project.all_problems() if not one.is_stale
    ]
    problems = [
        {
            "id": tracked.problem.id,
            "code": str(report.code),
            "message": report.message,
            "rule": tracked.problem.rule,
            "location": location_json(view.location(report.span)),
            "hasWitness": bool(tracked.problem.witness),
        }
        for tracked, report in reports
        if report
    ]
    is_ok = not project.obstacle and all(rule.verdict == "proved" for rule in project.rules)
    if is_interactive:
        proved = sum(rule.verdict == "proved" for rule in project.rules)
        warnings = sum(one["rule"] is None for one in problems)
        text = f"Rules proved: {proved} of {len(project.rules)}. Warnings: {warnings}."
        text = f"The project is not verified, since {project.obstacle}." if project.obstacle else text
        ls.show_message(types.MessageType.Info if is_ok else types.MessageType.Error, as_message(text))
    rules = [{"name": rule.name, "verdict": rule.verdict, "reason": rule.reason} for rule in project.rules]
    return {"ok": is_ok, "obstacle": project.obstacle, "rules": rules, "problems": problems}


def show_verdict(ls: ToubaServer, *arguments: object) -> asyncio.Task[None]:
    """Handles a click on a rule's lens: goes to the rule's statement, or else shows the reason."""
    return asyncio.create_task(_show_verdict(ls, _parsed(ls, SHOW_VERDICT, arguments, "rule")))


async def _show_verdict(ls: ToubaServer, asked: _Asked) -> None:
    view, name, _ = asked
    if (state := next((one for one in rule_states(ls, view) if one.name == name), None)) is None:
        raise JsonRpcInvalidParams(GONE)
    span = state.problem and state.problem.tracker.span(view.snapshot, state.problem.problem.at)
    if not (span and span.path != view.path and await _show(ls, view.uri_of(span.path), view.range(span))):
        where = f" See {span.path.name}:{view.range(span).start.line + 1}." if span else ""
        ls.show_message(types.MessageType.Info, as_message(state.reason + where))


def show_to_signer(ls: ToubaServer, *arguments: object) -> None:
    """Handles `touba.showToSigner`, which works out the context fix and asks the client to apply it."""
    asked = _parsed(ls, SHOW_TO_SIGNER, arguments, "problem")
    try:
        change = context_fix(asked.view, _find(ls, asked)[1]).change()
    except CannotShowError as error:
        raise JsonRpcInvalidParams(as_message(str(error))) from None
    if edit := workspace_edit(ls, asked.view, change):
        ls.workspace_apply_edit(types.ApplyWorkspaceEditParams(edit, "Add to the approval's context"))


def save_witness(ls: ToubaServer, *arguments: object) -> asyncio.Task[dict[str, object]]:
    """Handles `touba.saveWitness`, which writes a new file in the project's `scenarios` folder."""
    return asyncio.create_task(_save_witness(ls, _parsed(ls, SAVE_WITNESS, arguments, "problem")))


async def _save_witness(ls: ToubaServer, asked: _Asked) -> dict[str, object]:
    project, problem = await _current_problem(ls, asked)
    path = _written(problem, real_path(project.input.root / "scenarios"))
    ls.watch.refresh()
    reply = {"uri": asked.view.uri_of(path), "path": display_path(path, project.input.root)}
    if asked.is_interactive and not await _show(ls, reply["uri"]):
        ls.show_message(types.MessageType.Info, as_message(f"Saved {reply['path']}."))
    return dict(reply)


def debug_witness(ls: ToubaServer, *arguments: object) -> asyncio.Task[dict[str, object]]:
    """Handles `touba.debugWitness`, which returns a launch configuration. LSP cannot start a debugger."""
    return asyncio.create_task(_debug_witness(ls, _parsed(ls, DEBUG_WITNESS, arguments, "problem")))


async def _debug_witness(ls: ToubaServer, asked: _Asked) -> dict[str, object]:
    if not ls.settings.is_trusted:
        raise JsonRpcInvalidParams("Nothing runs in a workspace that is not trusted.")
    project, problem = await _current_problem(ls, asked)
    path = _written(problem, _temporary_folder())
    launch: dict[str, object] = {"type": "touba", "request": "launch", "scenario": str(path)}
    launch |= {"name": f"Witness: {shortened(problem.rule or problem.code, MAX_TITLE)}", "stopOnEntry": True}
    of_rule = (one.problem for one in project.all_problems() if one.problem.rule == problem.rule)
    if not is_json((at := (next(of_rule) if problem.rule else problem).at).path):
        launch["stopAt"] = {"path": str(at.path), "line": at.line + 1}
    if asked.is_interactive:
        await _show(ls, path.as_uri())
        keys = json.dumps({key: launch[key] for key in ("scenario", "stopOnEntry")})
        text = f"To step through the witness, save the sources and launch touba-dap with {keys}."
        ls.show_message(types.MessageType.Info, as_message(text))
    return launch


async def _current_problem(ls: ToubaServer, asked: _Asked) -> tuple[Project, Problem]:
    """Waits for a problem as it is in the present text, since an earlier witness may no longer play."""
    # Imported in the background thread, since it loads pydantic.
    await ls.runs.in_thread(partial(import_module, "touba_core.runner.scenarios.preparation"))
    await ls.verifications.current(_find(ls, asked)[0].input.root)
    project, tracked = _find(ls, asked._replace(view=ls.documents.view_of(asked.view.path)))
    if tracked.is_stale:
        raise JsonRpcInvalidParams(as_message(f"The witness is out of date, since {project.obstacle}."))
    if tracked.problem.witness is None:
        raise JsonRpcInvalidParams("This has no witness.")
    return project, tracked.problem


def _written(problem: Problem, folder: Path) -> Path:
    """Writes a problem's witness to a new file."""
    from touba_core.runner.scenarios.preparation import free_path, write_scenario

    assert problem.witness is not None
    witness: Witness = pickle.loads(problem.witness.pickled)
    path = free_path(folder, problem.witness.stem)
    try:
        write_scenario(path, witness.saved_in(folder))
    except CannotRunError as error:
        raise JsonRpcInvalidParams(as_message(str(error))) from None
    return path


@cache
def _temporary_folder() -> Path:
    folder = tempfile.mkdtemp(prefix="touba-witnesses-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return real_path(Path(folder))


async def _show(ls: ToubaServer, uri: str, selection: types.Range | None = None) -> bool:
    """Opens a file in the editor, and returns whether the client could."""
    if not ls.client_supports("window.show_document.support"):
        return False
    try:
        params = types.ShowDocumentParams(uri, take_focus=True, selection=selection)
        return (await ls.window_show_document_async(params)).success
    except JsonRpcException:
        return False
