import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from tests.ide.navigation.shop import SHOP
from tests.lsp.editor import capabilities, eventually
from tests.support import write_files


def apply(edit, folder):
    """Carries an edit out on the disk. The files are ASCII, so the units of a column do not matter."""
    paths = {path.as_uri(): path for path in folder.rglob("*")}
    steps = edit.document_changes or []
    written = {
        step.text_document.uri: step.edits for step in steps if isinstance(step, types.TextDocumentEdit)
    }
    for uri, edits in (edit.changes or written).items():
        lines = paths[uri].read_text().split("\n")
        for one in reversed(edits):
            start, end = one.range.start, one.range.end
            rest = lines[end.line][end.character :] if end.line < len(lines) else ""
            lines[start.line : end.line + 1] = [lines[start.line][: start.character] + one.new_text + rest]
        paths[uri].write_text("\n".join(lines))
    return [(step.old_uri, step.new_uri) for step in steps if isinstance(step, types.RenameFile)]


def texts(folder):
    return {path.name: path.read_text() for path in folder.rglob("*") if path.is_file()}


async def rename(editor, path, needle, name):
    params = types.RenameParams(editor.identifier(path), editor.position(path, needle), name)
    return await editor.client.text_document_rename_async(params)


async def will_rename(editor, old, new):
    params = types.RenameFilesParams([types.FileRename(old.as_uri(), new.as_uri())])
    return await editor.client.workspace_will_rename_files_async(params)


async def test_renaming_in_each_editor(editor, profile, tmp_path):
    app = write_files(tmp_path, SHOP)
    await editor.start(tmp_path, offered=profile)
    editor.open(app)
    offers = profile.workspace.workspace_edit

    if profile.text_document.rename.prepare_support:
        assert editor.server.rename_provider.prepare_provider
        params = types.PrepareRenameParams(editor.identifier(app), editor.position(app, "Ship"))
        prepared = await editor.client.text_document_prepare_rename_async(params)
        assert (prepared.range, prepared.placeholder) == (editor.range(app, "Ship"), "Ship")
    else:
        assert editor.server.rename_provider is True

    with pytest.raises(JsonRpcException, match="already imports another `Clerk`") as refused:
        await rename(editor, app, "Ship", "Clerk")
    assert refused.value.code == types.LSPErrorCodes.RequestFailed

    if offers.resource_operations:
        move = (await rename(editor, app, "shop.staff", "shop.people")).document_changes[-1]
        assert (move.old_uri, move.new_uri) == tuple(app.with_stem(n).as_uri() for n in ("staff", "people"))
    else:
        with pytest.raises(JsonRpcException, match=r"must move to src/shop/people\.tb"):
            await rename(editor, app, "shop.staff", "shop.people")

    before, edit = texts(tmp_path), await rename(editor, app, "Ship", "Dispatch")
    assert bool(edit.document_changes) == bool(offers.document_changes)
    assert apply(edit, tmp_path) == []
    changed = {name: text for name, text in texts(tmp_path).items() if text != before[name]}
    assert changed == {
        name: before[name].replace("Ship", "Dispatch").replace("Dispatchs", "Ships")
        for name in ("app.tb", "orders.tb", "touba.manifest.json")
    }


async def test_a_module_follows_its_file_once(editor, tmp_path):
    app = write_files(tmp_path, SHOP)
    await editor.start(tmp_path, offered=capabilities())
    assert editor.server.workspace.file_operations.will_rename
    old, new = app.with_stem("staff"), app.with_stem("people")

    assert await will_rename(editor, old, app.with_stem("our-staff")) is None
    await eventually(lambda: editor.client.messages)
    assert "`shop.our-staff` cannot name a module" in editor.client.messages[0].message

    assert apply(await will_rename(editor, old, new), tmp_path) == []
    assert "import agent Clerk from shop.people" in app.read_text()
    assert old.read_text().startswith("module shop.people\n")
    # VS Code also asks while it carries out a rename at the cursor, when the text is already changed.
    assert await will_rename(editor, old, new) is None
