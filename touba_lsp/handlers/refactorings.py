"""Offers refactorings as code actions, and works out the edit of the one that is chosen."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import replace
from hashlib import sha256
from typing import NamedTuple

from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcInvalidParams

from touba_core.base.spans import FileOffset, FileSpan
from touba_core.ide.edits import applied
from touba_core.ide.refactorings.offers import refactorings_at
from touba_core.ide.refactorings.refactoring import Refactoring, RefactoringError, Result
from touba_core.ide.rename.preconditions import path_in_project
from touba_core.manifest.json_values import members_at
from touba_lsp.connection import as_message
from touba_lsp.conversions import RequestFailedError, deletes_emptied_files, workspace_edit
from touba_lsp.documents import View
from touba_lsp.handlers.deferred_actions import DeferredAction, fingerprint_of, is_helix, out_of_date, shown
from touba_lsp.protocol import location_json, position_of, range_json
from touba_lsp.server import ToubaServer

MOVE, FINISH = "touba.move", "touba.finishRefactoring"

_CAPABILITIES = "text_document.code_action"
_NAME = re.compile(r"\w*")


class Built(NamedTuple):
    edit: types.WorkspaceEdit
    notes: list[str]
    # In the text after the edit.
    new_name: types.Location | None


def refactoring_actions(
    ls: ToubaServer, view: View, span: FileSpan, wants: Callable[[str], bool], *, is_automatic: bool
) -> Iterator[types.Command | types.CodeAction]:
    """Yields each refactoring in the form that the client can use."""
    found = refactorings_at(view.snapshot, span, wants, ls.documents.folders, searches=not is_automatic)
    if not found:
        return
    text_hash = _text_hash(view)
    asks_for_module = members_at(ls.capability("experimental")).get("toubaAsksForModule") is True
    can_create = "create" in (ls.capability("workspace.workspace_edit.resource_operations") or ())
    for one in found:
        is_left_out = (one.module and asks_for_module) or (one.creates_file and not can_create)
        # Nobody has asked yet, and an action that cannot be chosen must not light the bulb.
        if not (is_left_out or (one.disabled and is_automatic)):
            deferred = DeferredAction(view, span, one.kind, fingerprint_of(one.title, text_hash))
            if action := _offer(ls, one, deferred):
                yield action
    if asks_for_module and any(one.module for one in found):
        yield _move_with_prompt(ls, view, span)


def _offer(
    ls: ToubaServer, refactoring: Refactoring, deferred: DeferredAction
) -> types.Command | types.CodeAction | None:
    title, kind, reason = refactoring.title, refactoring.kind, refactoring.disabled
    takes_literals = ls.client_supports(f"{_CAPABILITIES}.code_action_literal_support")
    if (
        reason
        and takes_literals
        and ls.client_supports(f"{_CAPABILITIES}.disabled_support")
        and not is_helix(ls)
    ):
        # The data is for a client that resolves it all the same, which then gets the reason as an error.
        disabled = types.CodeActionDisabled(reason)
        return types.CodeAction(title, kind, disabled=disabled, data=deferred.arguments())
    # Choosing it shows the reason.
    title += " (disabled)" if reason else ""
    if takes_literals and "edit" in _resolved_properties(ls):
        return types.CodeAction(title, kind, data=deferred.arguments())
    if reason or ls.client_supports("workspace.apply_edit"):
        command = deferred.command(title)
        return types.CodeAction(title, kind, command=command) if takes_literals else command
    if not takes_literals:
        return None
    # This client has no way to get an edit later.
    try:
        built = _built(ls, deferred.view, refactoring.build())
    except RefactoringError as refusal:
        return _offer(ls, replace(refactoring, disabled=str(refusal)), deferred)
    return types.CodeAction(title, kind, edit=built.edit, command=_finish_command(built))


def _resolved_properties(ls: ToubaServer) -> list[str]:
    # Helix would drop the command of a resolved action, and with it the notes.
    if is_helix(ls) or not ls.client_supports(f"{_CAPABILITIES}.data_support"):
        return []
    return list(ls.capability(f"{_CAPABILITIES}.resolve_support.properties") or ())


def _move_with_prompt(ls: ToubaServer, view: View, span: FileSpan) -> types.CodeAction:
    """The one action of a client that asks for the module itself, and adds it to the command's argument."""
    document, title = ls.documents.find(view.uri), "Move to module…"
    position = range_json(view.range(span))["start"]
    argument = {"uri": view.uri, "position": position, "version": document and document.version}
    return types.CodeAction(title, "refactor.move", command=types.Command(title, MOVE, arguments=[argument]))


def _text_hash(view: View) -> str:
    return sha256(view.snapshot.source(view.path).text.encode(errors="surrogatepass")).hexdigest()


def resolved(ls: ToubaServer, action: types.CodeAction, chosen: DeferredAction) -> types.CodeAction:
    """Adds the edit. A client may resolve only to preview, so the rest is left to a command if it can be."""
    _, built = _build_chosen(ls, chosen)
    action.edit = built.edit
    if "command" in _resolved_properties(ls):
        action.command = _finish_command(built)
    else:
        show_notes(ls, built.notes)
    return action


def apply_refactoring(ls: ToubaServer, chosen: DeferredAction) -> None:
    title, built = _build_chosen(ls, chosen)

    def finish_if_applied(answer: Future[types.ApplyWorkspaceEditResult]) -> None:
        if not answer.cancelled() and not answer.exception() and answer.result().applied:
            _finish(ls, built.notes, built.new_name)

    asked = ls.workspace_apply_edit(types.ApplyWorkspaceEditParams(built.edit, title))
    asked.add_done_callback(finish_if_applied)


def _build_chosen(ls: ToubaServer, chosen: DeferredAction) -> tuple[str, Built]:
    """Finds the refactoring again. Other files may have changed, but not its own, nor what its title says."""
    view, text_hash = chosen.view, _text_hash(chosen.view)
    for one in refactorings_at(
        view.snapshot, chosen.span, lambda kind: kind == chosen.kind, ls.documents.folders
    ):
        if fingerprint_of(one.title, text_hash) == chosen.fingerprint:
            if one.disabled:
                raise _refusal(ls, one.disabled)
            return one.title, built_or_refused(ls, view, one.build)
    raise out_of_date(ls)


def built_or_refused(ls: ToubaServer, view: View, build: Callable[[], Result]) -> Built:
    try:
        return _built(ls, view, build())
    except RefactoringError as refusal:
        raise _refusal(ls, str(refusal)) from None


def _refusal(ls: ToubaServer, reason: str) -> JsonRpcException:
    return shown(ls, RequestFailedError(f"Cannot refactor. {reason}"))


def _built(ls: ToubaServer, view: View, result: Result) -> Built:
    edit = workspace_edit(ls, view, result.change)
    if edit is None:
        raise RefactoringError(
            "This editor does not let a server create files. Create the module's file first."
        )
    notes = list(result.notes)
    for path in () if deletes_emptied_files(ls) else result.change.emptied:
        name = path_in_project(view.snapshot, path)
        notes.append(f"{name} is now empty, and can be deleted once all files are saved.")
    return Built(edit, notes, result.new_name and _name_after(view, result, result.new_name))


def _name_after(view: View, result: Result, start: FileOffset) -> types.Location:
    after = replace(view, snapshot=applied(view.snapshot, result.change))
    name = _NAME.match(after.snapshot.source(start.path).text, start.offset)
    assert name is not None
    return after.location(FileSpan(start.path, *name.span()))


def _finish_command(built: Built) -> types.Command | None:
    if not (built.notes or built.new_name):
        return None
    rename = {"rename": location_json(built.new_name)} if built.new_name else {}
    return types.Command("Finish the refactoring", FINISH, arguments=[{"notes": built.notes, **rename}])


def finish(ls: ToubaServer, *arguments: object) -> None:
    """Handles `touba.finishRefactoring`. A client that can start a rename takes this command over."""
    match arguments:
        case [{"notes": list(notes), **others}] if all(isinstance(note, str) for note in notes):
            rename = others.get("rename")
            if (new_name := _location_of(rename)) or rename is None:
                return _finish(ls, notes, new_name)
    raise JsonRpcInvalidParams(f"{FINISH} takes one object: {{notes: string[], rename?: {{uri, range}}}}.")


def _location_of(value: object) -> types.Location | None:
    match value:
        case {"uri": str(uri), "range": {"start": first, "end": last}}:
            if (start := position_of(first)) and (end := position_of(last)):
                return types.Location(uri, types.Range(start, end))
    return None


def _finish(ls: ToubaServer, notes: list[str], new_name: types.Location | None) -> None:
    """Shows the notes and selects the new name. LSP has no request that starts a rename."""
    # Helix takes this request, though it does not say so.
    if new_name and (ls.client_supports("window.show_document.support") or is_helix(ls)):
        ls.window_show_document(
            types.ShowDocumentParams(new_name.uri, take_focus=True, selection=new_name.range)
        )
    show_notes(ls, notes)


def show_notes(ls: ToubaServer, notes: list[str]) -> None:
    # They go in one message, since in a status line each would replace the one before.
    if notes:
        ls.show_message(types.MessageType.Warning, as_message(" ".join(notes)))
