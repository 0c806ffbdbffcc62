"""Waits, the past and forks, with handlers that count their calls."""

import json

import pytest

from tests.dap.client import Refused, until
from tests.processes import is_alive
from touba_core.runtime.state.store import Store

QUOTED, SENT = ("Quote", 5), ("Send", 5)


def test_no_effect_is_made_twice_however_the_author_moves(client, bank):
    client.launch(bank.source, "with cents as 2", "give first", entry="Twice").stop()
    assert (client.values(), bank.calls) == ({"first": '"Send done"'}, [("Send", 1)])
    for _ in range(2):
        assert client.go("stepBack") == ("step", "Send")
        assert (client.values(), client.values("Budgets")["max_tool_calls"]) == ({}, "0 used, no limit")
        client.go("next")
        assert (client.values(), bank.calls) == ({"first": '"Send done"'}, [("Send", 1)])
    client.go("continue")
    assert [client.go("reverseContinue")[0] for _ in range(2)] == ["breakpoint", "entry"]
    client.break_at(bank.source)
    assert client.finish() == 0
    assert bank.calls == [("Send", 1), ("Send", 2)]


def test_a_wait_is_answered_only_by_a_command_in_the_console(client, bank):
    assert client.launch(bank.source, entry="Pay", inputs={"cents": 5}).stop() == ("wait", "human.approve")
    assert client.stopped["description"] == "Waits for an approval"
    assert "`Pay` asks for approval" in client.stopped["text"]
    assert ":approve" in client.output("console")
    assert client.go("continue")[0] == "wait"
    mistakes = [
        (":approve", "watch"),
        (":reply 1", "repl"),
        (":answer maybe", "repl"),
        (":answer {", "repl"),
        (":x", "repl"),
    ]
    for text, context in mistakes:
        with pytest.raises(Refused):
            client.console(text, context)
    with pytest.raises(Refused, match="answered already"):
        client.ask("touba/command", wait=7, command=":approve")
    assert client.go("stepBack")[1] == "show"
    with pytest.raises(Refused, match="the past"):
        client.console(":approve")
    assert (client.go("continue")[0], client.go("next")[0], bank.calls) == ("wait", "wait", [QUOTED])
    client.console(":approve Looks right")
    client.event("continued")
    assert client.stop() == ("step", "Send")
    assert client.console("approval.comment") == 'some("Looks right")'
    assert (client.finish(), bank.calls) == (0, [QUOTED, SENT])
    assert client.output("stdout").count("Quote done") == 1


def test_a_real_approval_expires_on_the_clock_and_a_played_one_when_the_author_says(connect, bank):
    real = connect().launch(bank.source, entry="Hurry", inputs={"ms": 3_600_000})
    real.stop()
    with pytest.raises(Refused, match="does not expire before"):
        real.console(":answer expired")
    offered = [real.ask("touba/waits", forFork=one)["waits"][0]["offers"][-1] for one in (False, True)]
    assert [one["title"] for one in offered] == ["Reject", "Let it expire"]
    real.console(f":fork 1 {offered[1]['verb']} {offered[1]['words']}")
    assert real.stop()[1] == 'give "too late"'

    played = connect().launch(bank.source, entry="Hurry", inputs={"ms": 1}, rehearse=True)
    played.stop()
    played.go("continue")
    played.console(":approve")
    assert (played.exit_code(), played.output("stdout")) == (0, 'The rehearsal gave "in time"\n')


def test_a_question_takes_the_text_as_it_is_typed(client, bank):
    assert client.launch(bank.source, entry="Greet").stop() == ("wait", "ask")
    client.console(':answer Zoë "Z" {1}')
    assert client.exit_code() == 0
    assert client.output("stdout") == 'The run gave "Zoë \\"Z\\" {1}"\n'


def test_a_fork_plays_another_answer_and_leaves_the_real_run_as_it_was(client, bank):
    client.launch(bank.source, 'give "kept"', entry="Settle", inputs={"amount": 5}).stop()
    client.console(":reject")
    assert client.stop()[1] == 'give "kept"'
    [journal] = Store(bank.root).runs()
    assert client.console(":waits").endswith('The answer was {"decision": "rejected"}.')

    client.console(":fork 1 approve")
    assert (client.stop()[1], client.threads()) == ("Send", {"Settle (fork)": 1})
    assert client.console("quoted ++ signed.decision") == '"Quote doneapproved"'
    assert [client.go("stepBack")[1] for _ in range(2)] == ["human.approve", "Quote"]
    assert client.go("continue") == ("wait", "Send")
    assert client.values("Call of Send") == {"cents": "5"}
    client.console(':reply "played"')
    assert client.stop() == ("goto", 'give "kept"')
    assert 'The fork gave "played"' in client.output()

    client.console(":fork 1 approve")
    client.stop()
    client.console(":fork 1 reject Not now")
    assert (client.stop()[1], client.console("signed.comment")) == ('give "kept"', 'some("Not now")')
    client.console(":return")
    assert (client.stop()[0], client.console("signed.comment")) == ("goto", "none(Text)")
    assert Store(bank.root).runs() == [journal]
    assert (client.finish(), bank.calls) == (0, [QUOTED])


def test_a_stop_that_a_command_ends_is_over_before_the_response_and_the_next_comes_after(client, bank):
    def messages_of(request, **arguments):
        before = len(client.received)
        client.ask(request, **arguments)
        client.event("stopped")
        names = (one.get("event", "response") for one in client.received[before:])
        return [name for name in names if name not in ("output", "thread", "breakpoint", "touba/run")]

    client.launch(bank.source, 'give "kept"', entry="Settle", inputs={"amount": 5}).stop()
    expected = ["continued", "response", "stopped"]
    assert messages_of("evaluate", expression=":reject") == expected
    assert messages_of("touba/command", command="fork 1 approve") == expected
    assert messages_of("touba/command", command="return") == expected
    assert messages_of("restart") == expected


def test_branches_are_threads_and_their_past_dispatches_nothing(client, bank):
    client.launch(bank.source, "into quoted", entry="SettleAll", inputs={"amounts": [1, 2, 3]}).stop()
    threads = client.threads()
    assert list(threads) == ["SettleAll", "Settle [0]", "Settle [1]"]
    assert [client.values(thread=threads[f"Settle [{at}]"]) for at in (0, 1)] == [
        {"amount": "1"},
        {"amount": "2"},
    ]
    assert [frame["name"] for frame in client.stack()] == ["Settle", "SettleAll"]
    client.break_at(bank.source, "give receipts")
    assert client.go("continue")[0] == "wait"
    for _ in range(3):
        amount = client.console("amount")
        client.go("reverseContinue")
        assert list(client.threads()) == ["SettleAll"]
        assert (client.go("continue")[0], client.console("amount")) == ("wait", amount)
        client.console(":reject" if amount == "2" else ":approve")
        stop = client.stop()
    assert stop == ("breakpoint", "give receipts")
    made = [("Quote", 1), ("Quote", 2), ("Quote", 3), ("Send", 1), ("Send", 3)]
    assert sorted(bank.calls) == made

    client.break_at(bank.source, ("give sent", {"condition": "amount == 1"}))
    assert client.go("reverseContinue") == ("breakpoint", "give sent")
    assert (client.stopped["threadId"], client.values()["sent"]) == (threads["Settle [0]"], '"Send done"')
    assert client.go("stepOut")[1] == "give receipts"

    rejected = next(one for one in client.ask("touba/waits")["waits"] if "rejected" in one["answer"])
    client.break_at(bank.source)
    client.console(f":fork {rejected['number']} approve")
    while (reason := client.stop()[0]) != "goto":
        if reason == "wait":
            client.console(":approve" if "approval" in client.stopped["description"] else ':reply "played"')
        else:
            client.ask("continue", threadId=1)
    assert json.loads(client.output("stdout").removeprefix("The fork gave "))[1] == "played"
    assert (client.finish(), sorted(bank.calls)) == (0, made)
    assert client.output("stdout").endswith('The run gave ["Send done", "kept", "Send done"]\n')


def test_a_pause_lets_running_handlers_finish_and_starts_no_other(client, bank):
    bank.hold.touch()
    client.launch(bank.source, entry="SendAll", inputs={"amounts": [1, 2, 3]})
    until(lambda: len(bank.calls) == 2)
    client.ask("pause", threadId=1)
    assert client.stop() == ("pause", "parallel Send")
    assert client.values("Call of Send", thread=client.threads()["Send [1]"]) == {"cents": "2"}
    bank.hold.unlink()
    until(lambda: not any(is_alive(pid) for _, _, pid, _ in bank.log))
    assert client.go("stepBack", 1)[1].startswith("bind count")
    assert len(bank.calls) == 2
    assert (client.finish(), sorted(bank.calls)) == (0, [("Send", 1), ("Send", 2), ("Send", 3)])


def test_steps_show_an_agents_decisions_and_observations(client, bank):
    client.launch(bank.source, entry="Delegate", inputs={"cents": 5}, rehearse=True, stopOnEntry=True).stop()
    assert client.go("stepIn") == ("wait", "agent Clerk")
    assert ':choose 1  (Call Quote with {"cents": 5})' in client.output()
    client.console(":choose 1")
    assert (client.stop(), client.stopped["description"]) == (("step", "agent Clerk"), "Clerk chose Quote")
    assert client.values("Decision")["arguments"] == "{ cents as 5 }"
    assert client.go("next")[0] == "wait"
    client.console(':reply "nine"')
    client.stop()
    client.console(":choose 1")
    client.stop()
    assert client.values("Observations") == {"[0] Quote": '{ result as "nine", arguments as { cents as 5 } }'}
    client.go("stepBack")
    assert client.stopped["description"] == "In the past: Clerk chose Quote"
    assert (client.values("Observations"), client.values("Decision")["capability"]) == ({}, "Quote")

    client.ask("setExceptionBreakpoints", filters=["refusal"])
    client.console(':fork 1 answer {"target_ref": "tool:bank/Send"}')
    client.stop()
    assert client.go("continue") == ("exception", "agent Clerk")
    assert client.ask("exceptionInfo", threadId=1)["exceptionId"] == "AgentCapabilityNotAllowed"
    assert client.go("continue")[0] == "goto"
    assert (client.go("stepOut")[1], client.values()["said"], bank.calls) == ("give said", '"nine"', [])


def test_a_provider_is_asked_once_for_each_decision(client, bank):
    (bank.root / "provider.py").write_text(
        "def decide(request):\n"
        f"    open({str(bank.root / 'asked')!r}, 'a').write('x')\n"
        "    if request['observations']:\n"
        "        return {'action': 'answer_directly', 'result': 'done'}\n"
        "    return {'target_ref': 'tool:bank/Quote', 'arguments': {'cents': 5}, 'reason': 'To know.'}\n"
    )
    client.launch(
        bank.source, "agent Clerk", entry="Delegate", inputs={"cents": 5}, provider="provider.py"
    ).stop()
    client.go("continue")
    client.go("reverseContinue")
    assert client.values("Decision")["reason"] == '"To know."'
    client.go("continue")
    assert (client.finish(), bank.calls, (bank.root / "asked").read_text()) == (0, [QUOTED], "xx")


def test_a_triggers_event_is_accepted_once(client, bank):
    event = {"event_id": "one", "payload": {"data": {"order": {"cents": 4, "speed": "slow"}}}}
    client.launch(bank.source, "give order.cents", entry="Ordered", event=event).stop()
    assert client.console("order.speed") == "Speed.slow"
    assert client.finish() == 0
    assert client.output("stdout") == "The run gave 4\n"
