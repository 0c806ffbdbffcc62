"""A client hears of each exchange with a model, and reads its texts from the journal."""

import pytest

from tests.runtime.plugins.mock_server import completion, counted, deciding, serving
from tests.stored import stored_bytes


@pytest.fixture
def server(monkeypatch):
    with serving(monkeypatch) as server:
        yield server


async def test_an_exchange_is_in_the_journal_and_in_no_reply_report_or_scenario(server, editor, author, bank):
    notified, answer = [], deciding(action="answer_directly", result="5")
    server.replies = [counted(completion("Chatter."), 1200, 2), answer]
    editor.client.feature("touba/runExchange")(lambda params: notified.append(params.exchange))
    await editor.start(bank.root)
    editor.open(bank.source)
    reply = await author.run("Delegate", inputs={"cents": 5}, model="openai:tiny", interactive=True)
    await author.report()
    assert [(one.inputTokens, one.problem) for one in notified] == [
        (1200, "The model's reply is not JSON."),
        (None, None),
    ]

    refused, accepted = await author.send("runExchanges", runId=reply["runId"], ids=[notified[0].eventId])
    assert (refused["reply"], accepted.keys() & {"prompt", "reply"}) == ("Chatter.", set())
    sent = server.bodies[0]["messages"]
    assert [one["text"] for one in refused["prompt"]] == [one["content"] for one in sent]
    assert await author.send("runExchanges", runId="no-such-run") == []

    await author.send("saveScenario", runId=reply["runId"], path="saved.scenario.json", confirmed=True)
    assert (bank.root / "saved.scenario.json").exists()
    elsewhere = stored_bytes(bank.root, but=[f"{reply['runId']}.sqlite{end}" for end in ("", "-wal")])
    elsewhere += repr([reply, notified]).encode()
    assert (b"Chatter" in elsewhere, b"You decide the next step" in elsewhere) == (False, False)
