import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcInvalidParams

from tests.lsp.code_actions import Chooser, actions_at, apply
from tests.lsp.editor import capabilities, eventually
from tests.support import write_files

PROJECT = """
    # file: src/app.tb
    module app
    import agent Clerk from staff
    import define Unused, Greeting from staff
    import memory Notes from notes

    strategy Main
        gives Text
        uses Clerk
        do
            Clerk
            give "é😀" ++ Greting;
    # file: src/staff.tb
    module staff
    define Greeting as Text = "Hello"
    define Unused as Int = 1
    agent Clerk
        responsibility "Helps."
"""
SLIP = (
    'module app\nfunction Greet\n    takes name as Text\n    gives Text\n    do\n        give "é😀" ++ nmae\n'
)


async def test_each_editor_can_mend_a_project_with_the_actions_alone(editor, profile, tmp_path):
    app = write_files(tmp_path, PROJECT)
    chooser = Chooser(editor)
    await editor.start(tmp_path, offered=profile)
    editor.open(app)
    edit_support = profile.workspace.workspace_edit

    (mend,) = (await actions_at(editor, app, ";", "quickfix")).values()
    assert (mend.title, mend.is_preferred, mend.diagnostics[0].code) == ("Remove `;`", True, "AstError")
    assert mend.diagnostics[0].range == editor.range(app, ";")
    assert (mend.edit.changes is None) == bool(edit_support.document_changes)
    apply(editor, mend.edit)
    apply(editor, (await actions_at(editor, app, "Greting", "quickfix"))["Change to `Greeting`"].edit)

    (grant,) = (await actions_at(editor, app, "Clerk\n        give", "quickfix")).values()
    assert grant.title == "Add `callable_by strategy app.Main` to `Clerk` (widens authority)"
    assert not grant.is_preferred
    apply(editor, grant.edit)

    creating = await actions_at(editor, app, "notes", "quickfix")
    if edit_support.resource_operations:
        apply(editor, creating["Create the module `notes`"].edit)
        assert editor.texts[(tmp_path / "src/notes.tb").as_uri()] == "module notes\n\nmemory Notes\n"
    else:
        assert not creating
        editor.replace(app, "import memory Notes from notes\n", "")

    extracts = await actions_at(editor, app, '"é😀"', "refactor.extract", is_selected=True)
    extract = extracts['Extract `"é😀"` to a `bind`']
    await chooser.choose(extract)
    for kind in ("source.fixAll", "source.organizeImports"):
        (action,) = (await actions_at(editor, app, "module", kind)).values()
        assert action.kind == kind
        apply(editor, action.edit)

    text = editor.texts[app.as_uri()]
    assert text.startswith("module app\nimport define Greeting from staff\nimport agent Clerk from staff\n\n")
    assert text.endswith('bind value as Text = "é😀"\n        give value ++ Greeting\n')
    assert not await actions_at(editor, app, text, "quickfix", is_selected=True)


async def test_a_cursor_that_only_moves_gets_only_fixes(editor):
    offered = capabilities()
    offered.text_document.code_action.is_preferred_support = None
    await editor.start(offered=offered)
    editor.open("untitled:1", f"{SLIP}memory Notes;\n")
    moved = types.CodeActionTriggerKind.Automatic

    (fix,) = (await actions_at(editor, "untitled:1", '"é', trigger=moved)).values()
    assert (fix.title, fix.is_preferred) == ("Change to `name`", None)
    selected = await actions_at(editor, "untitled:1", '"é😀"', trigger=moved, is_selected=True)
    assert [action.kind for action in selected.values()] == ["quickfix", "refactor.extract"]
    # Saving a file asks automatically too, but by kind.
    assert list(await actions_at(editor, "untitled:1", "module", "source.fixAll", trigger=moved)) == [
        "Apply all safe fixes"
    ]
    assert not await actions_at(editor, "untitled:1", "nmae", "quick", "source.fix")


async def test_a_client_that_takes_only_commands_is_asked_to_apply_the_edit(editor):
    offered, asked = capabilities(), []
    offered.text_document.code_action.code_action_literal_support = None

    @editor.client.feature(types.WORKSPACE_APPLY_EDIT)
    def applying(params):
        asked.append(params)
        return types.ApplyWorkspaceEditResult(applied=True)

    await editor.start(offered=offered)
    editor.open("untitled:1", SLIP)
    commands = await actions_at(editor, "untitled:1", "nmae")
    assert list(commands) == ["Change to `name`", "Run Greet", "Rehearse Greet", "Preview AIR of Greet"]
    command = commands["Change to `name`"]
    await editor.execute(command.command, *command.arguments)
    await eventually(lambda: asked)
    apply(editor, asked[0].edit)
    await editor.expect("untitled:1")

    with pytest.raises(JsonRpcInvalidParams, match="out of date"):
        await editor.execute(command.command, *command.arguments)
    with pytest.raises(JsonRpcInvalidParams, match="takes the arguments"):
        await editor.execute(command.command, "untitled:1", -1)


async def test_a_manifest_gets_actions_and_other_json_gets_none(editor, tmp_path):
    write_files(tmp_path, "tool Ping\n    gives Text\n")
    await editor.start(tmp_path)
    app, other = tmp_path / "src/app.tb", tmp_path / "package.json"
    editor.open(other, '{"name": "x"}')
    assert not await actions_at(editor, other, "name")

    editor.open(app)
    editor.open(manifest := tmp_path / "touba.manifest.json", '{"manifest_version": "touba-manifest-v1"}')
    # lsprotocol would read a literal action that has a command as a bare command.
    converter = editor.client.protocol._converter
    converter.register_structure_hook(
        types.Command | types.CodeAction, lambda given, _: converter.structure(given, types.CodeAction)
    )
    found = await actions_at(editor, manifest, "{", "quickfix")
    assert any(action.diagnostics[0].code == "ManifestBindingMissing" for action in found.values())
