"""Launching a scenario, whose replies answer the waits."""

import json

import pytest

from tests.dap.client import Refused
from tests.lsp import payments

APPROVED = {"strategy:payments/PayInvoice": [{"decision": "approved"}]}


@pytest.fixture
def scenario(tmp_path):
    def write(**replies):
        path = payments.write(tmp_path) / "large.scenario.json"
        start = {"scenario_version": "touba-scenario-v1", "program": payments.SOURCE}
        start |= {"entry": "strategy:payments/PayInvoice", "inputs": {"iban": "DE1", "cents": 600000}}
        path.write_text(json.dumps(start | replies | {"expect": {"status": "success"}}))
        return str(path)

    return write


def test_steps_pass_over_the_replies_and_go_back_and_fork(client, scenario, tmp_path):
    path = scenario(approvals=APPROVED, tools={"tool:payments/Pay": [{"value": "R-1"}]})
    client.ask("launch", scenario=path, stopOnEntry=True, confirmRestart=True)
    client.ask("configurationDone")
    assert client.stop() == ("entry", "if cents > 500000")
    assert [client.go("next")[1] for _ in range(3)] == ["human.approve", "Pay", "give receipt"]
    assert client.values()["receipt"] == '"R-1"'
    assert 'The scenario answers {"decision": "approved"}.' in client.output()
    assert client.go("stepBack") == ("step", "Pay")
    client.console(":fork 1 reject")
    assert client.stop()[0] == "goto"
    client.ask("restart")
    assert client.stop() == ("entry", "if cents > 500000")
    assert client.finish() == 0
    assert not (tmp_path / ".touba").exists()


def test_a_missing_reply_is_a_wait_and_a_failure_is_a_stop(client, scenario):
    client.ask("launch", scenario=scenario(tools={"tool:payments/Pay": [{"error": {"message": "Closed."}}]}))
    client.ask("setExceptionBreakpoints", filters=["failure"])
    client.ask("configurationDone")
    assert client.stop() == ("wait", "human.approve")
    client.console(":approve")
    assert client.stop()[0] == "exception"


def test_a_scenario_that_cannot_be_played_is_refused(client, scenario, tmp_path):
    for path, complaint in (
        (str(tmp_path / "app.tb"), "ends in `.scenario.json`"),
        (str(tmp_path / "none.scenario.json"), "no such file"),
        (scenario(tools={"tool:payments/Other": [{"value": "x"}]}), "cannot be played"),
    ):
        with pytest.raises(Refused, match=complaint):
            client.ask("launch", scenario=path)
