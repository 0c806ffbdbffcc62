"""Runs in an editor take what `touba.settings.json` says."""

import json

from lsprotocol import types

TWICE = """
strategy SendBoth
    gives Int
    uses Send
    do
        for cents in [1, 2]
            Send
                with cents as cents
                into _sent
        give 0
"""


def configure(bank, **settings):
    path = bank.root / "touba.settings.json"
    path.write_text(json.dumps({"settings_version": "touba-settings-v1", **settings}))
    return path


async def test_an_editors_setting_overrides_the_file(editor, author, bank):
    path = configure(bank, agent_models={"agent:bank/Clerk": "own:small"}, approval_host="host.py")
    await editor.start(bank.root)
    editor.open(path)
    form = await author.send("runForm", entry="Delegate")
    assert form["uses"].items() >= {"model of bank/Clerk": "own:small", "approval host": "host.py"}.items()
    assert not [lack for lack in form["lacks"] if lack["setting"]]
    settings = {"touba": {"provider": "decide.py"}}
    editor.client.workspace_did_change_configuration(types.DidChangeConfigurationParams(settings))
    uses = (await author.send("runForm", entry="Delegate"))["uses"]
    assert (uses["provider"], "model of bank/Clerk" in uses) == ("decide.py", False)


async def test_a_limit_stops_the_run_and_a_retry_takes_the_raised_one(editor, author, bank):
    path = configure(bank, limits={"max_tool_calls": 1})
    bank.source.write_text(bank.source.read_text() + TWICE)
    await editor.start(bank.root)
    editor.open(path)
    failed = await author.run("SendBoth")
    assert (failed["failure"]["code"], len(bank.calls)) == ("ToolCallBudgetExceeded", 1)
    editor.replace(path, ": 1", ": 2")
    assert (await author.send("retry", runId=failed["runId"]))["outcome"]["status"] == "success"


async def test_the_file_follows_a_moved_provider_and_leads_to_it(editor, bank):
    path, provider = configure(bank, provider="handler.py"), bank.root / "handler.py"
    await editor.start(bank.root)
    editor.open(path)
    at = types.DefinitionParams(editor.identifier(path), editor.position(path, "andler.py"))
    assert provider.as_uri() in str(await editor.client.text_document_definition_async(at))
    move = types.FileRename(provider.as_uri(), (bank.root / "hosts/decide.py").as_uri())
    edit = await editor.client.workspace_will_rename_files_async(types.RenameFilesParams([move]))
    assert [one.new_text for step in edit.document_changes for one in step.edits] == ['"hosts/decide.py"']
