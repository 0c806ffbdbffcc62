"""Where the editor finds modules: in packages, and in a project under a `src` that is not its own."""

import json

import pytest
from lsprotocol import types

from tests.support import write_files

SIBLINGS = """
    # file: src/myproj/main.tb
    module main
    import define Limit from lib
    import define Other from nowhere
    function Sum
        gives Int
        do
            give Limit + Other
    # file: src/myproj/lib.tb
    module lib
    define Limit as Int = 5
"""
CLIENT = """
    # file: src/app.tb
    module app
    import define Rate from big.tax_rules
    function Double
        gives Int
        do
            give Rate * 2
    # file: packages/big.tax-rules/src/big/tax_rules.tb
    module big.tax_rules
    define Rate as Int = 20
    define Reduced as Int = 5
    define Hidden as Int = 0
"""


async def fixes_at(editor, path, needle, kind=types.CodeActionKind.QuickFix):
    context = types.CodeActionContext([], [kind])
    params = types.CodeActionParams(editor.identifier(path), editor.range(path, needle), context)
    return [action.title for action in await editor.client.text_document_code_action_async(params)]


async def completions_at(editor, path, before):
    params = types.CompletionParams(editor.identifier(path), editor.position(path, before, after=True))
    return {item.label for item in (await editor.client.text_document_completion_async(params)).items}


async def test_a_sibling_under_a_shared_src_gets_its_real_place_and_the_remedy(editor, profile, tmp_path):
    main = write_files(tmp_path.resolve(), SIBLINGS)
    project, src = main.parents[:2]
    await editor.start(project, offered=profile)
    editor.open(main)
    sibling, absent = await editor.expect(main, "ImportModuleNotFound", "ImportModuleNotFound")
    assert f"it would be `{src}/lib.tb`, not `{project}/lib.tb`" in sibling.message
    assert f"Move the sources into `{project}/src`, or name it `myproj.lib`" in sibling.message
    assert f"It would be the file `{src}/nowhere.tb`" in absent.message
    assert not any("Create" in title for title in await fixes_at(editor, main, "lib"))
    titles = [title for title in await fixes_at(editor, main, "nowhere") if "Create the module" in title]
    can_create = "create" in (profile.workspace.workspace_edit.resource_operations or ())
    assert titles == [f"Create the module `nowhere` as `{src}/nowhere.tb`"] * can_create
    sources = await fixes_at(editor, main, "module", types.CodeActionKind.Source)
    assert not any("touba.project.json" in title for title in sources)


@pytest.mark.parametrize("is_author", [False, True])
async def test_a_package_is_checked_followed_and_completed(editor, tmp_path, is_author):
    app = write_files(root := tmp_path.resolve() / "my shöp", CLIENT)
    manifest = "packages/big.tax-rules/touba.package.json"
    exports = {"defines": ["constant:big.tax_rules/Rate", "constant:big.tax_rules/Reduced"]}
    (root / manifest).write_text(json.dumps({"name": "big.tax-rules", "exports": exports}))
    await editor.start(root)
    editor.open(app)
    await editor.expect(app, "ImportModuleNotFound")
    if is_author:
        package = {"name": "client", "dependencies": {"big.tax-rules": "1.0.0"}}
        (root / "touba.package.json").write_text(json.dumps(package))
    else:
        project = {"packages": [{"manifest": manifest, "version": "1.0.0"}]}
        (root / "touba.project.json").write_text(json.dumps(project))
    await editor.expect(app)

    (link,) = await editor.definition(app, "Rate * 2")
    assert link.target_uri == (root / "packages/big.tax-rules/src/big/tax_rules.tb").as_uri()
    assert "big.tax_rules" in await completions_at(editor, app, "Rate from ")
    editor.replace(app, "define Rate from", "define Rate, Hidden from")
    editor.replace(app, "Rate * 2", "Rate * Hidden")
    await editor.expect(app, "PackageExportMissing")
    assert await completions_at(editor, app, "define Rate, ") == {"Reduced"}
