"""The debugger makes no payment that was not asked for, and leaves none unmentioned."""

import json
import re

import pytest

from tests.cli.command import touba
from tests.dap.client import Refused, until


def listed_writes(client):
    pattern = r"^(It is not known whether )?`tool:bank/Send` made its write effect:\S+, with (.*)\.$"
    found = re.findall(pattern, client.output(), re.MULTILINE)
    return [("unknown" if doubt else "made", json.loads(arguments)["cents"]) for doubt, arguments in found]


def test_a_run_that_completes_lists_its_writes(client, bank):
    assert client.launch(bank.source, entry="Twice").exit_code() == 0
    assert (listed_writes(client), client.output("important")) == ([("made", 1), ("made", 2)], "")


@pytest.mark.parametrize("way", ["terminate", "disconnect", "restart"])
def test_a_run_that_is_cut_short_lists_the_write_that_it_made(client, bank, way):
    client.launch(bank.source, "with cents as 2", entry="Twice").stop()
    client.ask(way)
    client.stop() if way == "restart" else client.exit_code()
    assert listed_writes(client) == [("made", 1)]
    assert "It made an external write through `Send`." in client.output("important")
    assert "Retry lens" not in client.output()


def test_a_write_that_finishes_after_the_stop_button_is_listed(client, bank):
    bank.hold.touch()
    client.launch(bank.source, entry="Twice")
    until(lambda: bank.log)
    client.ask("terminate")
    bank.hold.unlink()
    assert (client.exit_code(), listed_writes(client)) == (5, [("made", 1)])


@pytest.mark.parametrize("way", ["continue", "terminate"])
def test_a_failure_names_a_retry_that_repeats_no_finished_write(client, bank, tmp_path, way):
    bank.crash.write_text("2")
    assert client.launch(bank.source, entry="Twice", filters=["failure"]).stop()[0] == "exception"
    client.ask(way, threadId=1)
    assert (client.exit_code(), listed_writes(client)) == (1, [("made", 1), ("unknown", 2)])
    assert "The run failed with ToolHandlerNonZeroExit" in client.output("stderr")
    bank.crash.unlink()
    [run_id] = re.findall(r"use the Retry lens .* The run is (.*)\.", client.output())
    retried = touba(
        "retry", run_id, "--project", str(bank.root), "--write-outcome", "not_applied", cwd=tmp_path
    )
    assert (retried.returncode, bank.calls) == (0, [("Send", 1), ("Send", 2), ("Send", 2)])


def test_a_restart_after_a_write_of_unknown_outcome_is_a_rehearsal(client, bank):
    bank.crash.write_text("2")
    keys = {"entry": "SendAll", "inputs": {"amounts": [2]}}
    assert client.launch(bank.source, filters=["failure"], **keys).stop()[0] == "exception"
    assert client.go("restart")[0] == "wait"
    assert (client.ask("touba/waits")["isRehearsal"], bank.calls) == (True, [("Send", 2)])


def test_an_amount_that_is_corrected_at_a_stop_does_not_pass_for_the_one_that_will_be_paid(client, bank):
    client.launch(bank.source, "with cents as 1", entry="Twice").stop()
    bank.source.write_text(bank.source.read_text().replace("with cents as 1\n", "with cents as 0\n"))
    with pytest.raises(Refused, match=r"old text of `bank\.tb`.*has not moved"):
        client.ask("continue", threadId=1)
    assert (client.stack()[0]["name"], bank.calls) == ("Twice", [])
    assert (client.finish(), listed_writes(client)) == (0, [("made", 1), ("made", 2)])


def test_a_rehearsal_lists_no_write_and_names_no_retry(client, bank):
    client.launch(bank.source, entry="Twice", rehearse=True).stop()
    client.console(":reply")
    client.stop()
    client.console(":fail")
    assert (client.exit_code(), listed_writes(client), client.output("important")) == (1, [], "")
    assert "Retry lens" not in client.output()


def test_an_answer_in_a_loop_answers_one_pass_also_in_the_past_and_in_a_fork(client, bank):
    def question():
        assert client.stop()[0] == "wait"
        return re.search(r"Pay \d+\?", client.stopped["text"])[0]

    client.launch(bank.source, entry="AskEach", inputs={"amounts": [5, 999999, 7]})
    assert question() == "Pay 5?"
    client.console(":answer yes")
    assert question() == "Pay 999999?"
    client.console(":answer no")
    assert question() == "Pay 7?"

    client.break_at(bank.source, 'if said == "yes"')
    for seen in (("999999", '"no"'), ("5", '"yes"')):
        client.go("reverseContinue")
        assert (client.values()["amount"], client.values()["said"]) == seen
    client.break_at(bank.source)

    for fork, following in (("1 answer no", "Pay 999999?"), ("2 answer no", "Pay 7?")):
        client.console(f":fork {fork}")
        client.stop()
        client.ask("continue", threadId=1)
        assert question() == following
        client.console(":return")
        client.stop()

    client.ask("continue", threadId=1)
    assert question() == "Pay 7?"
    client.console(":answer no")
    assert (client.exit_code(), bank.calls) == (0, [("Send", 5)])


def test_a_repeated_key_in_a_typed_answer_is_refused(client, bank):
    client.launch(bank.source, entry="Pay", inputs={"cents": 5}).stop()
    for command in (":answer", ":fork 1 answer"):
        with pytest.raises(Refused, match=r"decision.*given twice"):
            client.console(command + ' {"decision": "rejected", "decision": "approved"}')
    assert (client.ask("touba/waits")["open"], bank.calls) == (1, [("Quote", 5)])


def test_a_repeated_key_in_a_launch_is_refused(client, bank):
    arguments = {"program": str(bank.source), "entry": "Send", "inputs": {"cents": 5, "AGAIN": 999999}}
    write = client.write
    client.write = lambda body: write(body.replace(b"AGAIN", b"cents"))
    with pytest.raises(Refused, match="`cents` is given twice"):
        client.ask("launch", **arguments)


def test_a_real_launch_says_what_it_lacks_before_its_first_statement(connect, bank):
    manifest = json.loads(bank.manifest.read_text())
    del manifest["bindings"]["tool:bank/Quote"]
    bank.manifest.write_text(json.dumps(manifest))
    (bank.root / ".env").write_text("")
    for entry, lacks in (("Pay", ["no binding for `Quote`", "secret `KEY`"]), ("Delegate", ["no model"])):
        client = connect().launch(bank.source, entry=entry, inputs={"cents": 5}, stopOnEntry=True)
        client.stop()
        assert [lack for lack in lacks if lack not in client.output()] == []
