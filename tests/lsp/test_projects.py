import shutil

import pytest
from lsprotocol import types

from tests.lsp.editor import capabilities, eventually
from tests.support import write_files

SHOP = """
    # file: src/app.tb
    module app
    import define Limit from shop.rules

    function Double
        gives Int
        do
            give Limit * 2
    # file: src/shop/rules.tb
    module shop.rules
    define Limit as Int = 5
"""


@pytest.fixture
def app(tmp_path):
    return write_files(tmp_path / "my shöp", SHOP)


@pytest.fixture
def rules(app):
    return app.parent / "shop/rules.tb"


async def test_an_unsaved_buffer_wins_over_the_disk_until_it_is_closed(editor, app, rules):
    await editor.start()
    editor.open(app)
    editor.open(rules)
    editor.replace(rules, "Int = 5", 'Text = "5"')
    await editor.expect(app, "InvalidExpressionOperandType")
    editor.close(rules)
    await editor.expect(app)


async def test_a_buffer_that_was_never_saved_can_be_imported(editor, app, rules):
    text = rules.read_text()
    shutil.rmtree(rules.parent)
    await editor.start()
    editor.open(app)
    await editor.expect(app, "ImportModuleNotFound")
    editor.open(rules, text)
    await editor.expect(app)


async def test_changes_on_the_disk_reach_a_client_that_watches_nothing(editor, app, rules):
    await editor.start()
    editor.open(app)
    await editor.expect(app)
    text = rules.read_text()
    rules.write_text(text.replace("Limit", "Ceiling"))
    await editor.expect(app, "ImportDeclarationNotFound")
    rules.unlink()
    await editor.expect(app, "ImportModuleNotFound")
    rules.write_text(text)
    await editor.expect(app)
    moved = rules.parent.rename(app.parent / "store")
    await editor.expect(app, "ImportModuleNotFound")
    moved.rename(rules.parent)
    await editor.expect(app)
    assert editor.registrations == []


async def test_a_client_that_can_watch_is_asked_to(editor, app, rules):
    await editor.start(offered=capabilities(watch=True))
    editor.open(app)
    await editor.expect(app)
    assert [found.method for found in editor.registrations] == [types.WORKSPACE_DID_CHANGE_WATCHED_FILES]
    rules.unlink()
    event = types.FileEvent(rules.as_uri(), types.FileChangeType.Deleted)
    editor.client.workspace_did_change_watched_files(types.DidChangeWatchedFilesParams([event]))
    await editor.expect(app, "ImportModuleNotFound")


async def test_an_error_in_an_imported_file_shows_on_the_import(editor, app, rules):
    rules.write_text(rules.read_text() + "define Broken as Txt = 1\n")
    await editor.start()
    editor.open(app)
    (error,) = await editor.expect(app, "UnknownTypeReference")
    assert error.range == editor.range(app, "shop.rules")
    assert error.message.startswith("In `rules.tb`: There is no type `Txt` here.")
    real_place = error.related_information[0].location
    assert (real_place.uri, real_place.range.start) == (rules.as_uri(), types.Position(2, 17))


async def test_an_import_that_is_not_utf8_is_named(editor, app, rules):
    rules.write_bytes(b"# caf\xe9\n" + rules.read_bytes())
    await editor.start()
    editor.open(app)
    (error,) = await editor.expect(app, "SourceUnreadable")
    assert "not UTF-8" in error.message


async def test_projects_in_one_window_do_not_mix(editor, app, tmp_path):
    other = write_files(tmp_path / "other", SHOP.replace("Int = 5", "Float = 5.0"))
    await editor.start(app.parents[1], other.parents[1])
    editor.open(app)
    editor.open(other)
    await editor.expect(app)
    await editor.expect(other, "IncompatibleExpressionType")
    (link,) = await editor.definition(other, "Limit * 2")
    assert link.target_uri == (other.parent / "shop/rules.tb").as_uri()


async def test_a_buffer_that_is_no_file_imports_from_the_first_folder(editor, app):
    await editor.start(app.parents[1])
    editor.open("untitled:Untitled-1", app.read_text())
    await editor.expect("untitled:Untitled-1")
    assert '"constant:shop.rules/Limit"' in (await editor.preview("untitled:Untitled-1"))["text"]


async def test_an_old_revision_does_not_stand_in_for_its_file(editor, app, rules):
    await editor.start(app.parents[1])
    editor.open(rules.as_uri().replace("file://", "git:") + "?HEAD", "module shop.rules\n")
    editor.open(app)
    await editor.expect(app)


async def test_a_project_opened_through_a_link_is_answered_through_it(editor, app, tmp_path):
    link = tmp_path / "link"
    link.symlink_to(app.parents[1])
    await editor.start(link)
    editor.open(link / "src/app.tb")
    (found,) = await editor.definition(link / "src/app.tb", "Limit * 2")
    assert found.target_uri == (link / "src/shop/rules.tb").as_uri()
    editor.open(app, app.read_text().replace("* 2", "* two"))
    await editor.expect(app, "InvalidGiveValue")
    assert not (await editor.preview(link / "src/app.tb"))["stale"]


async def test_a_client_that_pulls_is_told_when_to_and_gets_no_push(editor, app, rules):
    await editor.start(offered=capabilities(pull=True, refresh=True))
    assert editor.server.diagnostic_provider.inter_file_dependencies
    editor.open(app)
    editor.open(rules)
    assert await editor.pull(app) == []
    assert editor.refreshes == 0
    editor.replace(rules, "Limit", "Ceiling")
    await eventually(lambda: editor.refreshes == 1)
    assert await editor.pull(app) == ["ImportDeclarationNotFound"]
    editor.close(rules)
    await eventually(lambda: editor.refreshes == 2)
    rules.unlink()
    assert await editor.pull(app) == ["ImportModuleNotFound"]
    assert await editor.pull(rules) == []
    assert editor.pushes == []


async def test_a_client_that_cannot_be_told_to_pull_again_gets_pushes(editor, app):
    await editor.start(offered=capabilities(pull=True))
    assert editor.server.diagnostic_provider is None
    editor.open(app)
    await editor.expect(app)
