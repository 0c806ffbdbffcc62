"""Starting, ending, bad input and secrets."""

import asyncio
import json
import subprocess

import pytest

from tests.dap.client import ADAPTER, Refused, until
from tests.lsp.bank import SECRET
from tests.processes import is_alive
from touba_core import __version__
from touba_core.runtime.cancellation import Cancellation
from touba_core.runtime.state.store import Store
from touba_core.scenarios.past_run import journalled
from touba_core.scenarios.recording import scenario_of


def test_both_commands_start_the_adapter(connect):
    assert subprocess.check_output([ADAPTER, "--version"], text=True) == f"touba-dap {__version__}\n"
    assert connect([ADAPTER.with_name("touba-lsp"), "dap"]).capabilities["supportsStepBack"]


def test_a_bad_launch_says_why_and_another_can_follow(client, bank):
    broken = bank.root / "broken.tb"
    broken.write_text("module broken\n\nfunction F\n    gives Int\n    do\n        give nope\n")
    (bank.root / "bad.json").write_text("{")
    program = str(bank.source)
    launches = [
        ({}, "`program` must be a text"),
        ({"program": str(bank.root / "none.tb")}, "none.tb is not"),
        ({"program": str(bank.root)}, "must be a Touba source"),
        ({"program": "a\0b"}, "control character"),
        ({"program": str(broken)}, "broken.tb:6: There is no parameter or local `nope`"),
        ({"program": program, "entry": "Pya"}, "no entry `Pya`"),
        ({"program": program, "inputs": 3}, "`inputs` of launch must be an object"),
        (
            {"program": program, "entry": "Pay", "inputs": {"cents": "5"}},
            "EntryInputSchemaInvalid.*inputs.cents",
        ),
        ({"program": program, "entry": "Twice", "manifest": "bad.json"}, "ManifestInvalid"),
        ({"program": program, "entry": "Twice", "rehearsal": True}, "pass `rehearse`"),
        ({"program": program, "stopOnEntry": "yes"}, "true or false"),
    ]
    for arguments, reason in launches:
        with pytest.raises(Refused, match=reason):
            client.ask("launch", **arguments)
    assert client.launch(bank.source, entry="Double", inputs={"n": 2}).exit_code() == 0
    assert bank.calls == []


def test_a_bad_request_costs_only_itself(client, bank):
    for body in (b"{", b"[]", b"\xff", b'{"type": "response", "seq": 1}'):
        client.write(body)
    with pytest.raises(Refused, match="No program has been launched"):
        client.ask("next", threadId=1)
    assert client.ask("setBreakpoints", source={"path": "/no/such.tb"}, lines=[1])["breakpoints"][0][
        "message"
    ]
    for foreign in (bank.manifest, bank.root / "handler.py"):
        assert not client.ask("setBreakpoints", source={"path": str(foreign)}, lines=[2])["breakpoints"][0][
            "verified"
        ]
    client.launch(bank.source, entry="Double", inputs={"n": 2}, stopOnEntry=True).stop()
    requests = [
        ("attach", {}, "does not offer `attach`"),
        ("stackTrace", {"threadId": 9}, "no thread 9"),
        ("stackTrace", {"threadId": True}, "whole number"),
        ("scopes", {"frameId": 99}, "no frame 99"),
        ("variables", {"variablesReference": -1}, "whole number"),
        ("setBreakpoints", {"source": {"path": str(bank.source)}, "breakpoints": [3]}, "`condition`|`line`"),
        ("launch", {"program": str(bank.source)}, "already"),
    ]
    for command, arguments, reason in requests:
        with pytest.raises(Refused, match=reason):
            client.ask(command, **arguments)
    assert not client.ask("setBreakpoints", source={"path": str(bank.source)}, lines=[10**6])["breakpoints"][
        0
    ]["verified"]
    assert client.finish() == 0


def test_a_run_that_only_computes_can_be_paused_stepped_back_and_ended(client, bank):
    client.launch(bank.source, entry="Spin", stopOnEntry=True).stop()
    client.ask("continue", threadId=1)
    with pytest.raises(Refused, match="not stopped"):
        client.stack()
    client.ask("pause", threadId=1)
    assert client.stop()[0] == "pause"
    assert client.go("stepBack")[0] == "step"
    client.ask("terminate")
    assert client.exit_code() == 5


@pytest.mark.parametrize("way", ["terminate", "disconnect", "end of input", "signal"])
def test_no_handler_outlives_the_session(client, bank, way):
    bank.hold.touch()
    client.launch(bank.source, entry="Price", inputs={"cents": 1})
    [[_, _, handler, _]] = until(lambda: bank.log)
    if way == "terminate":
        client.ask(way)
        assert client.exit_code() == 5
    else:
        {"disconnect": lambda: client.ask(way), "signal": client.process.terminate}.get(
            way, client.process.stdin.close
        )()
        assert client.process.wait() == 0
    assert not is_alive(handler)


@pytest.mark.parametrize("command", [":help", ":fork 1 approve"])
def test_terminate_cancels_a_run_that_waits_even_from_its_fork(client, bank, command):
    client.launch(bank.source, entry="Pay", inputs={"cents": 1}).stop()
    client.console(command)
    if "fork" in command:
        client.stop()
    client.ask("terminate")
    assert (client.exit_code(), bank.calls) == (5, [("Quote", 1)])
    assert Store(bank.root).unfinished() == []


def test_terminate_lets_a_write_finish_and_starts_no_other(client, bank):
    bank.hold.touch()
    client.launch(bank.source, entry="Twice")
    until(lambda: bank.log)
    client.ask("terminate")
    bank.hold.unlink()
    assert (client.exit_code(), bank.calls) == (5, [("Send", 1)])
    assert [(run.is_finished, run.unknown_writes) for run in Store(bank.root).runs()] == [(True, [])]


def test_a_write_that_disconnect_cuts_short_is_on_record_as_unknown(client, bank):
    bank.hold.touch()
    client.launch(bank.source, entry="Twice")
    [[_, _, handler, _]] = until(lambda: bank.log)
    client.ask("disconnect")
    client.exit_code()
    assert "not known whether `tool:bank/Send` made its write" in client.output("stderr")
    assert not is_alive(handler)
    assert [len(run.unknown_writes) for run in Store(bank.root).runs()] == [1]


def test_even_a_rehearsal_that_never_waits_leaves_what_a_scenario_is_made_from(client, bank):
    run = client.launch(bank.source, entry="Double", inputs={"n": 2}, rehearse=True).event("touba/run")
    assert (client.exit_code(), run["uri"], run["isRehearsal"]) == (0, bank.source.as_uri(), True)
    past = journalled(Store(bank.root).journal_path(run["runId"]))
    saved = asyncio.run(scenario_of(past, {"program": "src/bank.tb"}, None, Cancellation()))
    assert (saved.scenario["inputs"], saved.scenario["expect"]["result"]) == ({"n": 2}, 4)


def test_no_secret_reaches_the_client(connect, bank):
    echoing = connect()
    logged = ("give 1", {"logMessage": "{both} {said}"})
    echoing.launch(bank.source, logged, "give 1", entry="Echo", inputs={"said": SECRET}).stop()
    assert echoing.values()["both"] == '["[redacted-secret]", "a [redacted-secret]"]'
    assert echoing.console(f'"{"x" * 1995}" ++ said', "watch").endswith("[red…")
    echoing.go("stepBack")
    assert echoing.console("said", "clipboard") == '"[redacted-secret]"'

    (bank.root / "leak").touch()
    leaking = connect().launch(bank.source, entry="Twice", filters=["refusal"])
    assert leaking.stop() == ("exception", "Send")
    assert "Secret" in leaking.ask("exceptionInfo", threadId=1)["exceptionId"]
    assert leaking.finish() == 1
    assert SECRET not in json.dumps([echoing.received, leaking.received])
