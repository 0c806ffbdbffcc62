"""What the author is told, and asked, before a real run starts or goes on."""

import json

import pytest

from tests.lsp.bank import MANIFEST, SECRET, SOURCE, ending

pytestmark = pytest.mark.asyncio(loop_scope="session")


async def test_the_edited_files_that_a_run_reads_from_the_disk_are_named(author, bank):
    edited = ["handler.py", ".env", "decide.py", "host.py", "lib/rates.py"]
    unread = ["README.md", "src/bank.tb", "touba.manifest.json", ".vscode/settings.json", "../other/x.py"]
    keys = {"provider": "decide.py", "approvalHost": "host.py"}
    keys["unsaved"] = [(bank.root / name).as_uri() for name in edited + unread]

    def roles(setup):
        return {file["name"]: file["role"] for file in setup["unsaved"]}

    assert roles(await author.send("runForm", entry="Delegate", **keys)) == {
        "handler.py": "the handler of `Quote`",
        ".env": "which holds secret values",
        "decide.py": "the provider",
        "host.py": "the approval host",
        "lib/rates.py": "which the run's code may load",
    }
    assert roles(await author.send("runForm", entry="Delegate", rehearse=True, **keys)) == {}
    assert list(roles(await author.send("runForm", entry="Double", unsaved=keys["unsaved"]))) == [".env"]
    paused = await author.run("Pay", inputs={"cents": 5})
    assert "handler.py" in roles(await author.send("runSetup", runId=paused["runId"], **keys))


async def test_a_handler_that_is_edited_during_a_pause_is_asked_about(editor, author, bank):
    handler = bank.root / "handler.py"
    running = author.run("Pay", inputs={"cents": 5}, interactive=True)
    assert "It reads `.env` and `handler.py` as saved" in await author.choose("Run for real")
    approval = await author.prompt()
    editor.open(handler, edited := handler.read_text().replace(" done", " is done"))
    approval.choose("Approve")
    question = await author.choose("I have saved them")
    assert question.startswith("`handler.py`, the handler of `Quote` and `Send`, has unsaved changes.")
    again = await author.prompt()
    assert (again.text, bank.calls) == (question, [("Quote", 5)])
    handler.write_text(edited)
    again.choose("I have saved them")
    assert (await running)["outcome"]["result"] == "Send is done"


async def test_with_no_model_it_says_what_each_agent_will_do_and_asks(editor, author, bank):
    running = author.run("Delegate", inputs={"cents": 1}, interactive=True)
    assert "`Clerk` will call `Quote`, its only capability, with no model" in await author.choose(None)
    assert (ending(await running)[0], bank.calls) == ("cancelled", [])
    editor.open(bank.source, SOURCE.replace("Delegate\n    uses", "Delegate\n    uses Price\n    uses"))
    [lack] = (await author.send("runForm", entry="Delegate"))["lacks"]
    assert ("Nothing can choose for `Clerk`" in lack["text"], lack["setting"]) == (True, "model")


async def test_a_missing_binding_secret_or_approval_host_is_told_before_the_start(author, bank):
    async def lack():
        return (await author.send("runForm", entry="Pay"))["lack"]

    assert await lack() is None
    send = MANIFEST["bindings"]["tool:bank/Send"] | {"approval_policy": {"role": "boss"}}
    bank.manifest.write_text(json.dumps(MANIFEST | {"bindings": {"tool:bank/Send": send}}))
    (bank.root / ".env").write_text(f"OTHER={SECRET}\n")
    running = author.run("Pay", inputs={"cents": 5}, interactive=True)
    warning = await author.choose(None)
    for words in ("no binding for `Quote`", "The secret `KEY`", "no approval host"):
        assert words in warning
    assert (SECRET in warning, ending(await running)[0], bank.calls) == (False, "cancelled", [])
    bank.manifest.write_text("{")
    assert (await lack()).startswith("The run will be refused.")
