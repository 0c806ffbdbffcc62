import pytest
from lsprotocol import types

from tests.lsp.editor import capabilities, eventually
from tests.support import write_files

SHOP = """
    # file: src/app.tb
    module app
    import define Limit from rules
    function Double
        gives Int
        do
            give Limit * 2
    # file: src/rules.tb
    module rules
    define Limit as Int = 5
    # file: src/broken.tb
    module broken
    define A as Txt = 1
    # file: src/user.tb
    module user
    import define A from broken
    # file: node_modules/other/broken.tb
    define A as Txt = 1
"""


@pytest.fixture
def src(tmp_path):
    return write_files(tmp_path, SHOP).parent


async def test_a_mistake_in_a_closed_file_is_listed_once_until_it_is_mended(editor, src):
    await editor.start(src.parent)
    await editor.expect(src / "broken.tb", "UnknownTypeReference")
    (src / "broken.tb").write_text("module broken\ndefine A as Int = 1\n")
    await editor.expect(src / "broken.tb")
    assert {push.uri for push in editor.pushes} == {(src / "broken.tb").as_uri()}


async def test_new_and_deleted_files_are_noticed_with_nothing_open(editor, src):
    await editor.start(src.parent)
    await editor.expect(src / "broken.tb", "UnknownTypeReference")
    (src / "broken.tb").rename(src / "moved.tb")
    await editor.expect(src / "broken.tb")
    await editor.expect(src / "moved.tb", "UnknownTypeReference")
    await editor.expect(src / "user.tb", "ImportModuleNotFound")


async def test_an_unsaved_edit_reaches_closed_importers(editor, src):
    await editor.start(src.parent)
    editor.open(src / "rules.tb")
    await editor.expect(src / "broken.tb", "UnknownTypeReference")
    editor.replace(src / "rules.tb", "Limit", "Ceiling")
    await editor.expect(src / "app.tb", "ImportDeclarationNotFound")
    editor.close(src / "rules.tb")
    await editor.expect(src / "app.tb")


async def test_closing_without_saving_brings_back_the_errors_of_the_disk(editor, src):
    await editor.start(src.parent)
    editor.open(src / "broken.tb")
    editor.replace(src / "broken.tb", "Txt", "Int")
    await editor.expect(src / "broken.tb")
    editor.close(src / "broken.tb")
    await editor.expect(src / "broken.tb", "UnknownTypeReference")


async def test_a_folder_that_leaves_the_window_takes_its_errors_along(editor, src):
    await editor.start(src.parent)
    await editor.expect(src / "broken.tb", "UnknownTypeReference")
    event = types.WorkspaceFoldersChangeEvent([], [types.WorkspaceFolder(src.parent.as_uri(), "shop")])
    editor.client.workspace_did_change_workspace_folders(types.DidChangeWorkspaceFoldersParams(event))
    await editor.expect(src / "broken.tb")


async def test_a_client_that_pulls_gets_them_in_the_workspace_report(editor, src):
    async def pull(*previous):
        known = [types.PreviousResultId(report.uri, report.result_id) for report in previous]
        return (await editor.client.workspace_diagnostic_async(types.WorkspaceDiagnosticParams(known))).items

    await editor.start(src.parent, offered=capabilities(pull=True, refresh=True))
    (first,) = await pull()
    assert (first.uri, first.version) == ((src / "broken.tb").as_uri(), None)
    assert [found.code for found in first.items] == ["UnknownTypeReference"]
    assert [report.kind for report in await pull(first)] == ["unchanged"]
    (src / "broken.tb").write_text("module broken\ndefine A as Int = 1\n")
    await eventually(lambda: editor.refreshes == 2)
    assert [(report.uri, list(report.items)) for report in await pull(first)] == [(first.uri, [])]
    assert editor.pushes == []


async def test_json_that_is_not_toubas_gets_no_diagnostics(editor, src):
    await editor.start()
    editor.open(src / "tsconfig.json", "{ broken")
    editor.open(src / "app.tb")
    await editor.expect(src / "app.tb")
    assert editor.last_push(src / "tsconfig.json") is None
