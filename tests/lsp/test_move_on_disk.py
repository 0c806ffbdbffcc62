"""What a move does to closed files: the module that it empties, and the debug configurations."""

import json

import pytest
from lsprotocol import types

from tests.lsp.editor import eventually
from tests.lsp.test_refactorings import modern
from tests.support import write_files

SOURCE = "# file: src/app.tb\nmodule app\n\nfunction One\n    gives Int\n    do\n        give 1\n"


async def moved(editor, path):
    place = {"uri": path.as_uri(), "position": {"line": 2, "character": 9}}
    return (await editor.execute("touba.move", {**place, "module": "one"}))["documentChanges"]


@pytest.mark.parametrize("can_undo", [True, False])
async def test_an_emptied_module_is_deleted_only_if_undo_restores_it(editor, tmp_path, can_undo):
    path, offered = write_files(tmp_path, SOURCE), modern()
    offered.workspace.workspace_edit.resource_operations = list(types.ResourceOperationKind)
    offered.experimental = {"toubaUndoesDeletion": can_undo}
    await editor.start(tmp_path, offered=offered)
    changes = await moved(editor, path)
    kinds = [
        one.get("kind", "edit") for one in changes if one.get("textDocument", one)["uri"] == path.as_uri()
    ]
    assert kinds == ["delete" if can_undo else "edit"]
    if not can_undo:
        await eventually(
            lambda: any("src/app.tb is now empty" in one.message for one in editor.client.messages)
        )


async def test_a_launch_file_is_read_again_for_each_move(editor, tmp_path):
    path, launch = write_files(tmp_path, SOURCE), tmp_path / ".vscode/launch.json"
    await editor.start(tmp_path, offered=modern())
    await moved(editor, path)
    launch.parent.mkdir()
    text = json.dumps({"configurations": [{"type": "touba", "program": "src/app.tb", "entry": "One"}]})
    for line in (0, 1):
        launch.write_text("// A comment.\n" * line + text)
        changes = await moved(editor, path)
        (found,) = (one for one in changes if one.get("textDocument", one)["uri"] == launch.as_uri())
        (edit,) = found["edits"]
        assert (edit["range"]["start"]["line"], edit["newText"]) == (line, '"src/one.tb"')
