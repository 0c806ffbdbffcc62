"""One file under several spellings: drive letters, escaped URIs, and case, which macOS ignores too."""

# ruff: noqa: F401, F811 (pytest finds the imported fixtures by their names)
import pytest
from lsprotocol import types

from tests.dap.conftest import bank, connect
from tests.lsp.conftest import client, editor
from tests.lsp.editor import capabilities
from touba_core.base.paths import as_stored
from touba_core.project.workspace import Workspace

LIBRARY = "module myLib\n\ndefine One as Int = 1\n"
APP = "module app\n\nimport define One from myLib\n\nstrategy Go\n    gives Int\n    do\n        give One\n"


def as_vscode_spells(path):
    return f"file:///{path.drive[0].lower()}%3A{path.as_uri()[len('file:///C:') :]}"


def offered():
    able = capabilities(pull=True, refresh=True)
    able.workspace.workspace_edit.document_changes = True
    able.workspace.workspace_edit.resource_operations = list(types.ResourceOperationKind)
    return able


def respell(path, name):
    """In two steps, since Wine 8 ignores a rename that changes only case."""
    path.rename(path.with_name("between")).rename(path.with_name(name))


@pytest.fixture
def src(tmp_path):
    folder = tmp_path / "Shöp" / "src"
    folder.mkdir(parents=True)
    (folder / "myLib.tb").write_bytes(LIBRARY.encode())
    (folder / "app.tb").write_bytes(APP.encode())
    return folder


def test_a_path_is_spelt_as_its_folders_list_it(src):
    assert as_stored(str(src.parents[1] / "SHÖP/SRC/MYLIB.TB")) == str(src / "myLib.tb")
    assert as_stored(str(src.parent / "SRC/New/File.tb")) == str(src / "New/File.tb")


def test_a_workspace_notices_a_rename_that_changes_only_case(src):
    workspace = Workspace()
    assert src / "myLib.tb" in workspace.snapshot.files.sources_in(src)
    respell(src / "myLib.tb", "mylib.tb")
    assert workspace.refresh()
    assert workspace.snapshot.files.find(src / "myLib.tb").name == "mylib.tb"


async def test_a_buffer_in_another_case_is_the_one_that_is_imported_and_edited(editor, src):
    await editor.start(src.parent, offered=offered())
    app, library = as_vscode_spells(src / "app.tb"), as_vscode_spells(src.parent / "SRC/MYLIB.tb")
    editor.open(app, APP)
    editor.open(library, LIBRARY.replace("Int = 1", 'Text = "1"'))
    assert await editor.pull(app) != []
    editor.replace(library, 'Text = "1"', "Int = 1")
    assert await editor.pull(app) == []

    params = types.RenameParams(editor.identifier(app), editor.position(app, "One"), "Two")
    edit = await editor.client.text_document_rename_async(params)
    assert sorted(one.text_document.uri for one in edit.document_changes) == sorted([app, library])


async def test_closing_one_spelling_keeps_the_buffer_of_the_other(editor, src):
    await editor.start(src.parent, offered=offered())
    editor.open(src / "app.tb")
    editor.open((src / "myLib.tb").as_uri(), LIBRARY)
    editor.open((src / "MYLIB.tb").as_uri(), LIBRARY.replace("One", "Two"))
    editor.close((src / "myLib.tb").as_uri())
    assert await editor.pull(src / "app.tb") != []


async def test_a_module_and_its_file_are_renamed_to_another_case(editor, src):
    library = src / "myLib.tb"
    await editor.start(src.parent, offered=offered())
    editor.open(library)
    params = types.RenameParams(editor.identifier(library), editor.position(library, "myLib"), "mylib")
    *edits, move = (await editor.client.text_document_rename_async(params)).document_changes
    assert [edit.new_text for one in edits for edit in one.edits] == ["mylib", "mylib"]
    assert (move.old_uri, move.new_uri[-13:]) == (library.as_uri(), "/src/mylib.tb")

    moving = types.RenameFilesParams([types.FileRename(move.old_uri, move.new_uri)])
    following = (await editor.client.workspace_will_rename_files_async(moving)).document_changes
    assert [edit.new_text for one in following for edit in one.edits] == ["mylib", "mylib"]

    respell(library, "mylib.tb")
    editor.replace(library, "myLib", "mylib")
    editor.open(src / "app.tb", APP.replace("myLib", "mylib"))
    assert await editor.pull(src / "app.tb") == []


def test_the_debugger_takes_the_uris_of_vscode_and_a_breakpoint_in_another_case(connect, bank):
    debugger = connect(pathFormat="uri")
    debugger.ask("launch", program=as_vscode_spells(bank.source), entry="Pay", inputs={"cents": 5})
    source = {"path": as_vscode_spells(bank.root / "SRC/Bank.tb")}
    line = bank.line_of("human.approve") + 1
    [made] = debugger.ask("setBreakpoints", source=source, breakpoints=[{"line": line}])["breakpoints"]
    assert made["verified"]
    debugger.ask("configurationDone")
    debugger.stopped = debugger.event("stopped")
    assert (debugger.stopped["reason"], debugger.stack()[0]["line"]) == ("breakpoint", line)
    assert bank.calls == [("Quote", 5)]
