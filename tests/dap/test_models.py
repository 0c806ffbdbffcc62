"""A debugged run whose agent asks a model."""

import pytest

from tests.dap.client import until
from tests.runtime.plugins.mock_server import completion, deciding, failing, serving


@pytest.fixture
def server(monkeypatch):
    with serving(monkeypatch) as server:
        yield server


def test_a_wait_for_a_rate_limit_is_told_in_the_console(server, connect, bank):
    server.replies = [failing(429, headers={"Retry-After": "100"})]
    client = connect().launch(bank.source, entry="Delegate", inputs={"cents": 5}, model="openai:tiny")
    until(lambda: "Trying again in 100 s" in client.event("output")["output"])
    client.ask("terminate")
    assert client.exit_code() == 5


def test_an_agent_has_the_exchanges_that_it_had_made_by_each_moment(server, connect, bank):
    server.replies = [completion("Five\x1b cents."), deciding(action="request_capabilities")]
    server.replies.append(deciding(action="answer_directly", result="5"))
    client = connect().launch(
        bank.source, "Clerk\n", entry="Delegate", inputs={"cents": 5}, model="openai:tiny"
    )

    def scope_names():
        return [one["name"] for one in client.ask("scopes", frameId=client.stack()[0]["id"])["scopes"]]

    client.stop()
    while "Decision" not in scope_names():
        assert "Model exchanges" not in scope_names()
        client.go("stepIn")
    refused, accepted = map(client.members, client.scope("Model exchanges").values())
    assert refused["reply"]["value"] == "Five<U+001B> cents."
    assert refused["problem"]["value"] == "The model's reply is not JSON."
    assert "problem" not in accepted
    prompt = client.members(refused["prompt"])
    assert prompt["user"]["value"] == server.bodies[0]["messages"][1]["content"]
    assert "Its responsibility: Find the price." in [
        row["value"] for row in client.members(prompt["system"]).values()
    ]
    assert client.output().count("Clerk asked openai:tiny: ") == 2
    assert "It was:\nFive<U+001B> cents." in client.output()

    client.go("next")
    assert len(client.scope("Model exchanges")) == 3
    client.go("stepBack")
    assert len(client.scope("Model exchanges")) == 2
