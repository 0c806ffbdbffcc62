"""An editor's command that is sent twice to a run that waits in a loop."""

import pytest

from tests.lsp.bank import ending

pytestmark = pytest.mark.asyncio(loop_scope="session")

LOOP = """strategy Each
    do
        for cents in [5, 7]
            human.approve
                with context as cents
                into approval

strategy Greet"""


async def test_a_ref_that_was_answered_is_refused(editor, author, bank):
    editor.open(bank.source)
    editor.replace(bank.source, "strategy Greet", LOOP)
    first = await author.run("Each", inputs={}, runId="each")
    by_ref = {"runId": "each", "answers": {first["waits"][0]["ref"]: "approved"}}
    second = await author.send("resume", **by_ref)
    refused = await author.send("resume", **by_ref)
    assert (ending(refused), refused["waits"]) == (("failure", "WaitAlreadyAnswered"), second["waits"])
    assert second["waits"][0]["id"] in refused["failure"]["cause"]
    assert ending(await author.resume(refused, "approved")) == ("success", "completed")
