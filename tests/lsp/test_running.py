"""What depends on the client, or on how the server starts. The tests in `running` share one server."""

import asyncio
import json
import subprocess

import pytest
from lsprotocol import types

from tests.lsp.bank import SECRET, ending
from tests.lsp.editor import SERVER, capabilities, eventually
from touba_lsp.settings import EditorSettings


@pytest.mark.parametrize("is_pulled", [False, True])
async def test_a_refusal_stands_on_its_statement_until_the_next_edit(editor, author, bank, is_pulled):
    await editor.start(bank.root, offered=capabilities(pull=is_pulled, refresh=is_pulled))
    editor.open(bank.source)
    editor.open(bank.manifest)
    editor.replace(bank.manifest, '"network"', '"other"')
    failure = (await author.run("Pay", inputs={"cents": 1}))["failure"]
    assert (failure["code"], bank.calls) == ("ToolCapabilityNotGranted", [])
    assert failure["chain"] == ["strategy:bank/Pay", "skill:bank/Price", "tool:bank/Quote"]
    if is_pulled:
        await eventually(lambda: editor.refreshes)
        assert await editor.pull(bank.source) == ["ToolCapabilityNotGranted"]
    else:
        [mark] = await editor.expect(bank.source, "ToolCapabilityNotGranted")
        line = bank.line_of("Quote\n            with")
        assert mark.range == types.Range(types.Position(line, 8), types.Position(line, 13))
        assert "Pay → Price → Quote" in mark.message
        assert "add `network` to the `grants`" in mark.message
    # The mend is in another file.
    editor.replace(bank.manifest, '"other"', '"network"')
    editor.replace(bank.manifest, '"network"', '"other"')
    assert not (await editor.pull(bank.source) if is_pulled else await editor.expect(bank.source))


async def test_a_setting_names_the_provider_and_an_argument_overrides_it(editor, author, bank):
    await editor.start(options={"touba": {"model": "nobody:nothing"}})
    assert (await author.send("runForm", entry="Delegate"))["model"] == "nobody:nothing"
    assert (await author.send("runForm", entry="Pay"))["model"] is None
    settings = {"touba": {"provider": "decide.py", "approvalHost": "/srv/host.py"}}
    editor.client.workspace_did_change_configuration(types.DidChangeConfigurationParams(settings))
    form = await author.send("runForm", entry="Delegate")
    assert (form["provider"], form["model"], form["approvalHost"]) == (
        str(bank.root / "decide.py"),
        None,
        "/srv/host.py",
    )
    form = await author.send("runForm", entry="Delegate", model="a:b")
    assert (form["provider"], form["model"]) == (None, "a:b")
    editor.client.set_configuration({"model": "pulled:one"}, section="touba")
    editor.client.workspace_did_change_configuration(types.DidChangeConfigurationParams(None))
    async with asyncio.timeout(20):
        while (await author.send("runForm", entry="Delegate"))["model"] != "pulled:one":
            await asyncio.sleep(0.01)
    # The run gets it too, and refuses a provider that is not there.
    refused = await author.run("Delegate", inputs={"cents": 1}, provider="absent.py")
    assert "absent.py" in refused["failure"]["cause"]


async def test_each_entry_and_trigger_has_its_lenses_and_actions_and_an_agent_has_none(editor, author, bank):
    # lsprotocol misreads a literal action that has a command.
    offered = capabilities()
    offered.text_document.code_action.code_action_literal_support = None
    await editor.start(offered=offered)
    editor.open(bank.source)

    async def titles_at(needle):
        line = editor.position(bank.source, needle).line
        return [command.title for at, command in await author.lenses(bank.source) if at == line]

    for _ in ("as opened", "moved"):
        for header in ("tool Quote", "function Double", "skill Price"):
            assert await titles_at(header) == ["Run", "Rehearse", "Preview AIR"]
        for header in ("strategy Pay\n", "trigger Ordered"):
            assert await titles_at(header) == ["Run", "Rehearse", "Generate Scenarios", "Preview AIR"]
        assert await titles_at("agent Clerk") == await titles_at("type Order") == ["Preview AIR"]
        editor.replace(bank.source, "module bank", "\n\nmodule bank2")
    assert list((await author.lenses(bank.source))[-3][1].arguments) == [
        {
            "uri": bank.source.as_uri(),
            "entry": "trigger:bank22/Ordered",
            "interactive": True,
            "rehearse": True,
        }
    ]
    context = types.CodeActionContext([], ["source.run"])
    params = types.CodeActionParams(
        editor.identifier(bank.source), editor.range(bank.source, "n * 2"), context
    )
    actions = await editor.client.text_document_code_action_async(params)
    assert [action.title for action in actions] == ["Run Double", "Rehearse Double"]


async def test_inputs_a_warning_an_approval_and_the_report(editor, author, bank, profile):
    await editor.start(bank.root, offered=profile)
    running = author.run("Pay", interactive=True)
    prompt = await author.prompt()
    inputs = bank.root / ".touba/state/editor/bank.Pay.inputs.json"
    assert prompt.text == "Run Pay with the inputs in .touba/state/editor/bank.Pay.inputs.json?"
    assert json.loads(inputs.read_text()) == {"cents": 0}
    editor.open(inputs)
    editor.replace(inputs, "0", "250")
    prompt.choose("Run")
    warning = await author.prompt()
    assert "manifest touba.manifest.json, the secrets profile touba.secrets.dev.json" in warning.text
    assert ("through `Send`" in warning.text, bank.calls) == (True, [])
    warning.choose("Run for real")
    assert '{"cents": 250}' in await author.choose("Approve")
    assert ending(await running) == ("success", "completed")
    assert bank.calls == [("Quote", 250), ("Send", 250)]
    report = inputs.with_name("bank.Pay.run.md")
    if profile.window.show_document and profile.window.show_document.support:
        assert await author.report() == report.read_text()
    else:
        await eventually(lambda: f"The report is in {report}" in author.told)
    assert report.read_text().startswith('# Run of `Pay` succeeded\n\n## Result\n\n```json\n"Send done"')
    assert 'Pay shows "Quote done"' in author.told
    files = list(inputs.parent.iterdir())
    assert {path.stat().st_mode & 0o777 for path in (inputs.parent, *files)} == {0o700, 0o600}
    assert not any(SECRET in path.read_text() for path in files)
    subprocess.run(["git", "init", "-q"], cwd=bank.root, check=True)
    assert b".touba" not in subprocess.run(["git", "status", "-s"], cwd=bank.root, capture_output=True).stdout


def test_a_setting_that_is_empty_or_no_text_names_no_decider():
    settings = EditorSettings()
    settings.initialize({"model": "", "provider": 7})
    assert settings.deciders() == {}
    settings.change({"provider": "decide.py"})
    assert settings.deciders() == {"provider": "decide.py"}


def test_the_server_starts_without_the_runtime():
    code = "import json, sys, touba_lsp.stdio as s; s.create_server(); print(json.dumps(list(sys.modules)))"
    loaded = json.loads(subprocess.run([SERVER[0], "-P", "-c", code], capture_output=True, check=True).stdout)
    assert [name for name in loaded if name.startswith(("pydantic", "touba_core.runtime", "sqlite3"))] == []
