"""Asks for code actions and applies them, as an editor does."""

from pathlib import Path

from lsprotocol import types
from pygls.uris import to_fs_path

from tests.lsp.editor import eventually

_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


async def actions_at(editor, place, needle, *only, trigger=None, is_selected=False):
    at = editor.range(place, needle)
    context = types.CodeActionContext([], list(only) or None, trigger)
    params = types.CodeActionParams(
        editor.identifier(place), at if is_selected else types.Range(at.start, at.start), context
    )
    return {action.title: action for action in await editor.client.text_document_code_action_async(params)}


def apply(editor, edit):
    """As an editor does, opening the files that are not open."""
    changes = [*(edit.changes or {}).items()]
    for change in edit.document_changes or ():
        if isinstance(change, types.CreateFile):
            editor.open(change.uri, "")
        else:
            assert change.text_document.version in (None, editor.versions.get(change.text_document.uri))
            changes.append((change.text_document.uri, change.edits))
    for uri, edits in changes:
        if uri not in editor.texts:
            editor.open(Path(to_fs_path(uri)))
        text = editor.texts[uri]
        for each in reversed(edits):
            start, end = (_offset(editor, editor.texts[uri], at) for at in (each.range.start, each.range.end))
            text = text[:start] + each.new_text + text[end:]
        editor.texts[uri] = text
        editor.change(uri, types.TextDocumentContentChangeWholeDocument(text))


def _offset(editor, text, position):
    codec, unit = _CODECS[editor.server.position_encoding]
    lines = text.split("\n")
    before = lines[position.line].encode(codec)[: position.character * unit].decode(codec)
    return sum(len(line) + 1 for line in lines[: position.line]) + len(before)


class Chooser:
    """Chooses actions as the LSP specification tells a client to."""

    def __init__(self, editor):
        self.editor = editor
        self.asked, self.accepts_edits = [], True
        # lsprotocol would read a literal action that has a command as a bare command.
        converter = editor.client.protocol._converter
        converter.register_structure_hook(
            types.Command | types.CodeAction,
            lambda given, _: converter.structure(
                given, types.CodeAction if "kind" in given else types.Command
            ),
        )

        @editor.client.feature(types.WORKSPACE_APPLY_EDIT)
        def applying(params):
            self.asked.append(params.edit)
            if self.accepts_edits:
                apply(editor, params.edit)
            return types.ApplyWorkspaceEditResult(applied=self.accepts_edits)

    async def choose(self, action):
        if isinstance(action, types.CodeAction):
            if not (action.edit or action.command):
                action = await self.editor.client.code_action_resolve_async(action)
            if action.edit:
                apply(self.editor, action.edit)
            action = action.command
        if action:
            edits = len(self.asked) + (action.command == "touba.applyAction")
            await self.editor.execute(action.command, *action.arguments)
            await eventually(lambda: len(self.asked) == edits)
