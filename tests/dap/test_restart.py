"""A restart takes in the author's edits, and repeats no write."""

import pytest

from tests.dap.client import Refused, until
from touba_core.runtime.state.store import Store


def test_a_restart_runs_the_saved_text_and_takes_no_answer_meant_for_the_old_run(client, bank):
    client.launch(bank.source, entry="Pay", inputs={"cents": 5}, runId="mine").stop()
    stale = client.ask("touba/waits")["open"]
    bank.source.write_text(bank.source.read_text().replace("context as cents", "context as cents + 1"))
    assert client.go("restart") == ("wait", "human.approve")
    assert "It is about 6." in client.stopped["text"]
    with pytest.raises(Refused, match="answered already"):
        client.ask("touba/command", wait=stale, command="approve")
    client.console(":approve")
    assert (client.exit_code(), bank.calls) == (0, [("Quote", 5), ("Quote", 5), ("Send", 5)])
    assert Store(bank.root).unfinished() == []


def test_after_a_write_every_restart_is_a_rehearsal(client, bank):
    client.launch(bank.source, "with cents as 2", entry="Twice").stop()
    for _ in range(2):
        client.ask("restart", arguments={"program": str(bank.source), "entry": "Twice", "rehearse": False})
        assert (client.stop(), client.threads()) == (("wait", "Send"), {"Twice (rehearsal)": 1})
    assert "restarts as a rehearsal" in client.output("important")
    client.console(":reply")
    assert (client.stop()[0], bank.calls) == ("breakpoint", [("Send", 1)])


def test_a_restart_during_a_write_lets_it_finish_and_starts_nothing(client, bank):
    bank.hold.touch()
    client.launch(bank.source, entry="Twice")
    until(lambda: bank.log)
    client.ask("restart")
    bank.hold.unlink()
    assert (client.exit_code(), bank.calls) == (5, [("Send", 1)])
    assert "nothing restarts" in client.output("important")


def test_a_real_restart_waits_for_a_client_that_has_questions_first(client, bank):
    client.launch(bank.source, entry="Pay", inputs={"cents": 5}, confirmRestart=True).stop()
    client.ask("restart")
    client.event("touba/restarting")
    assert client.threads() == {}
    client.ask("touba/confirmRestart")
    assert (client.stop()[0], bank.calls) == ("wait", [("Quote", 5)] * 2)
    client.ask("restart")
    client.ask("terminate")
    client.event("terminated")
    with pytest.raises(Refused, match="No restart waits"):
        client.ask("touba/confirmRestart")
    assert bank.calls == [("Quote", 5)] * 2


def test_a_restart_that_fails_says_why_and_ends_the_session(client, bank):
    client.launch(bank.source, entry="Greet").stop()
    bank.source.write_text(bank.source.read_text().replace("give name", "give nope"))
    with pytest.raises(Refused, match="`nope`"):
        client.ask("restart")
    client.event("terminated")
