"""A client that pulls diagnostics for its open files only, as Sublime Text's does."""

import pytest
from lsprotocol import types

from tests.lsp.editor import capabilities, eventually


@pytest.fixture
async def files(editor, tmp_path):
    """An open file, and a closed one that an edit of it has broken."""
    (rules := tmp_path / "rules.tb").write_text("module rules\ndefine Limit as Int = 5\n")
    (app := tmp_path / "app.tb").write_text("module app\nimport define Limit from rules\n")
    await editor.start(tmp_path, offered=capabilities(pull=True, refresh=True))
    editor.open(rules)
    editor.replace(rules, "Limit", "Ceiling")
    await editor.expect(app, "ImportDeclarationNotFound")
    return rules, app


async def test_closed_files_are_pushed_and_kept_current(editor, files):
    rules, app = files
    editor.replace(rules, "Ceiling", "Limit")
    await editor.expect(app)
    assert editor.last_push(rules) is None


async def test_a_file_is_pushed_only_while_it_is_closed(editor, files):
    _, app = files
    editor.open(app)
    assert await editor.pull(app) == ["ImportDeclarationNotFound"]
    assert not editor.last_push(app).diagnostics
    editor.close(app)
    await editor.expect(app, "ImportDeclarationNotFound")


async def test_a_workspace_pull_ends_the_pushes(editor, files):
    rules, app = files
    report = await editor.client.workspace_diagnostic_async(types.WorkspaceDiagnosticParams([]))
    assert [one.uri for one in report.items if one.items] == [app.as_uri()]
    assert not editor.last_push(app).diagnostics
    pushes, refreshes = len(editor.pushes), editor.refreshes
    editor.replace(rules, "Ceiling", "Limit")
    await eventually(lambda: editor.refreshes > refreshes)
    assert len(editor.pushes) == pushes
