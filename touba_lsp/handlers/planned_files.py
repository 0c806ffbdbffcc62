"""Asks for consent to a plan of files, and carries it out in the editor's buffers and on the disk."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TypeVar

from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcMethodNotFound

from touba_core.base.diagnostic import listing
from touba_core.ide.edits import Change
from touba_core.ide.host.host_actions import edit_between
from touba_core.runner.binding.gaps import ProjectBindings
from touba_core.runner.binding.plans import PlannedFile, written
from touba_core.runner.errors import InputError
from touba_lsp.connection import as_message
from touba_lsp.conversions import workspace_edit
from touba_lsp.documents import View
from touba_lsp.server import ToubaServer

Meaning = TypeVar("Meaning")

CANCEL = "Cancel"


class Declined(Exception):
    """The user has cancelled, or has dismissed a prompt."""


async def choice(ls: ToubaServer, question: str, meanings: Mapping[str, Meaning], command: str) -> Meaning:
    """Asks with buttons. `command` does the same in a terminal, for an editor that has no prompts."""
    # Some editors select the first button, and a question about a tool must have no default.
    actions = list(map(types.MessageActionItem, meanings if CANCEL in meanings else [CANCEL, *meanings]))
    params = types.ShowMessageRequestParams(types.MessageType.Info, as_message(question), actions)
    try:
        chosen = await ls.window_show_message_request_async(params)
    except JsonRpcException as error:
        if error.code == JsonRpcMethodNotFound.CODE:
            raise InputError(f"This editor cannot show prompts. Use `{command}` in a terminal.") from None
        raise Declined from None
    if chosen is None or chosen.title not in meanings:
        raise Declined
    return meanings[chosen.title]


async def apply_files(
    ls: ToubaServer, view: View, project: ProjectBindings, planned: Sequence[PlannedFile], label: str
) -> list[PlannedFile]:
    """Edits the files that are open through the client, and returns those. The others go to the disk.

    A file that the client created would stay empty on the disk until it is saved, and handlers are started
    from there.
    """
    files = view.snapshot.files
    edited = [file for file in planned if file.path in files.buffers]
    if not ls.client_supports("workspace.apply_edit"):
        for file in edited:
            if files.text(file.path) != files.disk[file.path].text:
                raise InputError(f"Save `{project.shown(file.path)}` first. Nothing was written.")
        edited = []
    with written(file for file in planned if file not in edited):
        edits = [edit_between(file.path, file.old or "", file.new) for file in edited]
        if edits and not await _is_applied(ls, view, Change(edits), label):
            names = listing(project.shown(file.path) for file in edited)
            raise InputError(f"The editor did not apply the edit to {names}, so nothing was written.")
    return edited


async def _is_applied(ls: ToubaServer, view: View, change: Change, label: str) -> bool:
    edit = workspace_edit(ls, view, change)
    assert edit is not None
    try:
        return (await ls.workspace_apply_edit_async(types.ApplyWorkspaceEditParams(edit, label))).applied
    except JsonRpcException:
        return False
