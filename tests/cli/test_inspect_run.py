"""`touba inspect RUN_ID` and `touba runs`, for runs in every state."""

import json
import sqlite3
from contextlib import closing

import pytest

from tests.cli.command import SCRIPTS
from tests.cli.shop import BUY, HOST, PAY, printed_command
from tests.runtime.bench import SECRET
from tests.runtime.plugins.conftest import server as server
from tests.runtime.plugins.mock_server import completion, deciding
from tests.runtime.test_version_1 import FIRST_OF_PAUSED, SECOND_OF_FAILED, restore

NESTED = """module nested

tool Quote
    takes item as Text
    gives Int

skill Price
    takes item as Text
    gives Int
    uses Quote
    do
        Quote
            with item as f"{item}!"
            into cents
        give cents

strategy Shelf
    takes items as List of Text
    gives List of Int
    uses Price
    do
        parallel Price
            each item in items
            with item as item
            max_concurrency 2
            max_items 2
            into prices
        give prices

strategy Store
    gives List of List of Int
    uses Shelf
    uses Quote
    do
        Quote
            with item as "first"
            into first
        parallel Shelf
            each items in [["a", "b"], ["c"]]
            with items as items
            max_concurrency 2
            max_items 2
            into shelves
        Quote
            with item as "last"
            into last
        give shelves
"""


def report(shop, *arguments):
    done = shop.touba("inspect", *arguments, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def titles(found):
    return [step["title"] for step in found["steps"]]


def dump(shop, run_id):
    with closing(sqlite3.connect(shop.store.journal_path(run_id))) as database:
        return [*database.iterdump(), database.execute("PRAGMA user_version").fetchone()]


def test_a_finished_run_after_its_source_has_gone(shop):
    shop.touba("run", *BUY, "--run-id", "one")
    shop.touba("resume", "one", "--approve", "1", "--comment", "as agreed")
    (shop.folder / "src/app.tb").write_text("broken since")
    before, found = dump(shop, "one"), report(shop, "one")
    quote, approval, pay = found["steps"]
    assert (found["status"], found["inputs"], found["result"]) == ("success", {"item": "tea"}, "done")
    assert (quote["ref"], quote["arguments"], quote["result"]) == ("tool:app/Quote", {"item": "tea"}, 250)
    assert (approval["context"], approval["comment"], approval["signer"]) == (
        {"item": "tea"},
        "as agreed",
        None,
    )
    effect_id = shop.log[-1]["request"]["effect"]["effect_id"]
    assert (pay["write"]["effect_id"], found["writes"][0]["outcome"]) == (effect_id, "applied")
    text = shop.touba("inspect", "last").stdout
    for words in (
        "  1. Quote returned  [called by Buy, src/app.tb:",
        '      arguments: {"item": "tea"}\n      result: 250\n',
        "  2. Approval 1 of Buy was approved, and no approval host named the signer",
        f"External writes\n  Pay (step 3): applied\n      {effect_id}\n",
        'Messages\n  "tea costs 250"\n',
        "The source has changed or gone since.",
        'It completed with "done"\n',
    ):
        assert words in text, text
    assert (dump(shop, "one"), shop.started) == (before, ["Quote", "Pay"])


def test_a_success_in_a_project_names_its_writes_and_the_command_that_inspects_it(shop):
    shown = shop.touba("run", *PAY[5:], "--run-id", "one").stderr
    assert [line.strip() for line in shown.splitlines()[-3:]] == [
        'Completed with "done"',
        "It made an external write through `Pay`.",
        "To see what it did: touba inspect one",
    ]


def test_a_paused_run_ends_with_the_commands_that_answer_it(shop):
    shop.touba("run", *BUY, "--run-id", "one")
    text, listed = shop.touba("inspect", "one").stdout, shop.touba("runs").stdout
    assert "Approval 1 of Buy waits" in text
    assert "The source has changed" not in text
    assert 'waits for approval 1: `Buy` asks for approval. It is about {"item": "tea"}.' in listed
    assert printed_command(text) == printed_command(listed) == ["resume", "one", "--approve", "1"]


def test_a_failed_run_says_why_and_what_to_do_and_keeps_that_after_a_retry(shop):
    shop.plan("Pay", "raise SystemExit(3)")
    shop.touba("run", *PAY, "--run-id", "one")
    text = shop.touba("inspect", "one").stdout
    assert "Pay (step 1): outcome unknown" in text
    assert "It failed with ToolHandlerNonZeroExit" in text
    assert "  calls: strategy:app/PayNow -> tool:app/Pay\n" in text
    assert printed_command(text) == ["retry", "one"]
    shop.touba("retry", "one", "--write-outcome", "applied", "--value-json", '"found"')
    found = report(shop, "one")
    assert (found["result"], found["writes"][0]["is_stated"], found["next"]) == ("found", True, [])
    assert titles(found) == ["Pay was settled by a person"]
    assert [one["reason"] for one in found["retried"]] == ["ToolHandlerNonZeroExit"]


def test_a_call_that_was_refused_has_its_arguments(shop):
    shop.binding("Pay")["grants"] = ["secret_read"]
    shop.save()
    shop.touba("run", *BUY, "--run-id", "one", *shop.decision())
    found = report(shop, "one")
    assert titles(found)[-1] == "Pay failed with ToolCapabilityNotGranted"
    assert (found["steps"][-1]["arguments"], found["writes"]) == ({"cents": 250}, [])
    assert "`touba bind`" in found["failure"]["remedy"]


def test_a_run_is_running_while_its_process_lives_and_then_interrupted(installed):
    inspect = f"[{str(SCRIPTS / 'touba')!r}, 'inspect', 'one', '--report-out', 'seen.txt']"
    installed.plan(
        "Pay",
        f"import subprocess; subprocess.run({inspect}, cwd=folder, stdout=2); os.kill(os.getppid(), 9)",
    )
    assert installed.touba("run", *PAY, "--run-id", "one").returncode == -9
    seen = (installed.folder / "seen.txt").read_text()
    assert ("Pay is under way" in seen, "A process is running it now" in seen) == (True, True)
    found = report(installed, "one")
    assert (found["status"], titles(found)) == ("interrupted", ["Pay was interrupted"])
    assert found["writes"][0]["outcome"] == "unknown"
    assert found["next"][0]["command"] == "touba resume one"


def test_a_rehearsal_with_nested_groups_is_in_the_order_of_its_program(shop):
    (shop.folder / "src/nested.tb").write_text(NESTED)
    done = shop.touba("run", "src/nested.tb", "--entry", "Store", "--rehearse", "--run-id", "one")
    done = shop.touba(*printed_command(done.stderr))
    assert titles(report(shop, "one")) == ["Quote returned", *["Quote waits"] * 3]
    while done.returncode == 3:
        done = shop.touba(*printed_command(done.stderr))
    assert [(step["branch"], step["arguments"]["item"]) for step in report(shop, "one")["steps"]] == [
        *(([], "first"), ([1, 1], "a!"), ([1, 2], "b!"), ([2, 1], "c!"), ([], "last"))
    ]
    assert "This was a rehearsal" in shop.touba("inspect", "rehearsal-one").stdout


def test_who_chose_for_an_agent_and_what_a_model_said(shop, server):
    delegate = ("run", "src/app.tb", *HOST, "--entry", "Delegate")
    shop.touba(*delegate, "--run-id", "alone")
    assert titles(report(shop, "alone")) == ["Clerk chose Pay (its only capability)", "Pay returned"]
    server.replies = [
        completion("not JSON\x1b[2J"),
        deciding(action="select_capability", target_ref="tool:app/Pay", arguments={"cents": 4}),
        deciding(action="answer_directly", result="paid"),
    ]
    assert shop.touba(*delegate, "--model", "openai:mock", OPENAI_API_KEY="key-of-the-mock").returncode == 0
    found, text = report(shop, "last"), shop.touba("inspect", "last").stdout
    assert titles(found)[0] == "Clerk chose Pay (decided by the model)"
    assert [one["for_step"] for one in found["exchanges"]] == [1, 1, 3]
    assert "      reply:\n      | not JSON<U+001B>[2J\n" in text
    server.replies = [completion("not JSON")] * 5
    failed = shop.touba(
        *delegate, "--model", "openai:mock", "--run-id", "bad", OPENAI_API_KEY="key-of-the-mock"
    )
    assert "To see the model's prompt and reply: touba inspect bad" in failed.stderr
    assert "Pay what is owed." in shop.touba("inspect", "last", "--full").stdout


def test_an_event_and_its_answers_are_shown_as_text(shop):
    event = {"trigger_ref": "trigger:app/Ordered", "event_id": "e", "source_kind": "request"}
    shop.touba(
        "run", "src/app.tb", *HOST, "--trigger-event-json", json.dumps(event | {"payload": {"cents": 3}})
    )
    assert report(shop, "last")["steps"][0]["arguments"] == {"cents": 3}
    name = "\x1b[31m\nIt completed\u202e" + "x" * 700
    answers = json.dumps({shop.ref("Greet", "interaction", 1): name})
    shop.touba("run", "src/app.tb", "--entry", "Greet", "--user-inputs-json", answers)
    text = shop.touba("inspect", "last").stdout
    assert 'prompt: "Your name?"\n      answer: "\\u001b[31m\\nIt completed\\u202exx' in text
    assert ("--full shows them whole" in text, "x" * 700 in text) == (True, False)
    assert "x" * 700 in shop.touba("inspect", "last", "--full").stdout


def test_journals_of_version_1_are_read_and_left_as_they_are(shop):
    names = ("paused", "finished", "failed", "killed", "rehearsal-1", "second-pass")
    for name in names:
        restore(name, shop.store.journal_path(name))
    before, found = [dump(shop, name) for name in names], {name: report(shop, name) for name in names}
    assert all(step["ref"] for one in found.values() for step in one["steps"])
    assert titles(found["paused"]) == ["Pay returned", "Approval 1 of Run waits"]
    (write,) = found["paused"]["writes"]
    assert (write["effect_id"], write["arguments"]) == (FIRST_OF_PAUSED, {"n": 1})
    assert found["failed"]["writes"][1]["effect_id"] == SECOND_OF_FAILED
    assert [found[name]["status"] for name in names[1:4]] == ["finished", "failure", "interrupted"]
    assert "Its steps lead to the result [10, 20]." in shop.touba("inspect", "finished").stdout
    assert "kept none" in shop.touba("inspect", "finished", "--trace-out", "t.json").stderr
    assert [dump(shop, name) for name in names] == before


def test_a_result_that_is_too_large_for_the_journal_is_worked_out(shop):
    shop.plan("Pay", "reply['value'] = 'x' * 70_000")
    shop.touba("run", *PAY)
    assert report(shop, "last")["result"] == "x" * 70_000


def test_the_stored_trace_is_that_of_each_segment_in_turn(shop):
    segments = [shop.result("run", *BUY, "--run-id", "one")[1]["trace"]]
    assert shop.reason("resume", "one", "--approve", "2") == (1, "UnknownWaitReference")
    segments.append(shop.result("resume", "one", "--approve", "1")[1]["trace"])
    assert shop.touba("inspect", "one", "--trace-out", "whole.json").returncode == 0
    assert shop.read("whole.json") == segments[0] | {"events": segments[0]["events"] + segments[1]["events"]}
    assert shop.touba("inspect", "whole.json").returncode == 0


def test_past_a_limit_the_journal_keeps_no_events_of_plain_computation(shop, monkeypatch):
    monkeypatch.setattr("touba_core.runtime.trace.MAX_STORED_DETAIL", 1)
    whole = shop.result("run", *BUY, *shop.decision())[1]["trace"]["events"]
    shop.touba("inspect", "last", "--trace-out", "kept.json")
    kept = shop.read("kept.json")["events"]
    assert {event["kind"] for event in whole if event not in kept} == {"scope_entered", "scope_exited"}


def test_last_continues_no_run_and_a_context_with_no_name_is_shown_as_itself(shop):
    shop.touba("run", "src/app.tb", "--entry", "Signed", "--run-id", "one")
    for command in (("resume", "last", "--approve", "1"), ("retry", "last")):
        done = shop.touba(*command)
        assert (done.returncode, "The last one is `one`." in done.stderr) == (2, True)
    assert [(step["state"], step["context"]) for step in report(shop, "last")["steps"]] == [
        ("open", "budget")
    ]


def test_a_file_comes_before_a_run_of_its_name(shop):
    shop.touba("run", *PAY, "--run-id", "app.air.json")
    assert shop.touba("inspect", "app.air.json").stdout.startswith("Touba Inspect")
    assert report(shop, "app.air.json", "--project", ".")["run_id"] == "app.air.json"


def test_a_project_does_not_list_the_runs_of_a_folder_above_it(shop):
    shop.touba("run", *PAY)
    shop.write("inner/touba.project.json", {})
    assert shop.touba("runs", cwd=shop.folder / "inner").stderr == "There are no runs.\n"
    assert shop.touba("inspect", "last", cwd=shop.folder / "inner").returncode == 2


def test_a_damaged_journal_is_named_and_one_with_damaged_air_is_shown_in_part(shop):
    shop.touba("run", *BUY, "--run-id", "one")
    shop.store.journal_path("two").write_text("no database")
    assert "two.sqlite is left out, because it cannot be read" in shop.touba("runs").stderr
    assert "The journal of `two` cannot be read" in shop.touba("inspect", "two").stderr
    with closing(sqlite3.connect(shop.store.journal_path("one"))) as journal, journal:
        journal.execute("UPDATE facts SET json = '\"{}\"' WHERE name = 'air'")
    text = shop.touba("inspect", "last").stdout
    assert ("A tool returned\n      result: 250" in text, "could not be replayed" in text) == (True, True)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["last"], "There are no runs here."),
        (["gone"], "There is no run or file `gone`."),
        (["gone.tb"], "gone.tb"),
        (["one", "two", "--full"], "need one RUN_ID"),
        (["one", "--project", "nowhere"], "is not a folder"),
    ],
)
def test_what_is_not_there(shop, arguments, words):
    done = shop.touba("inspect", *arguments)
    assert (done.returncode, words in done.stderr) == (2, True), done.stderr


JOINED = """module joined

tool Quote
    takes item as Text
    gives Int

tool Ungranted
    takes item as Text
    gives Int
    requires network

strategy Refused
    takes start as Text
    takes end as Text
    uses Quote
    uses Ungranted
    do
        Quote
            with item as start
            into first
        Ungranted
            with item as f"{start}{end}"
            into second

strategy Call
    takes start as Text
    takes end as Text
    uses Quote
    do
        Quote
            with item as start
            into first
        Quote
            with item as f"{start}{end}"
            into second

strategy Approve
    takes start as Text
    takes end as Text
    uses Quote
    do
        Quote
            with item as start
            into first
        human.approve
            with context as f"{start}{end}"
            into approval
"""


@pytest.mark.parametrize(
    ("entry", "code"),
    [
        ("Call", "SecretValueInToolArguments"),
        ("Approve", "SecretValueInCheckpoint"),
        ("Refused", "ToolCapabilityNotGranted"),
    ],
)
def test_a_refused_value_that_holds_a_secret_is_not_worked_out_again(shop, entry, code):
    (shop.folder / "src/joined.tb").write_text(JOINED)
    inputs = json.dumps({"start": SECRET[:5], "end": SECRET[5:]})
    run = ("run", "src/joined.tb", "--entry", entry, "--inputs-json", inputs, "--run-id", "one")
    bindings = {f"tool:joined/{name}": shop.binding("Quote") for name in ("Quote", "Ungranted")}
    shop.write("m.json", shop.read(HOST[1]) | {"bindings": bindings})
    assert shop.reason(*run, "--manifest", "m.json", *HOST[2:]) == (1, code)
    refused = report(shop, "one")["steps"][-1]
    assert (refused["state"], refused.get("arguments"), refused.get("context")) == ("failed", None, None)
    assert SECRET not in shop.touba("inspect", "one", "--full").stdout


def test_a_provider_that_decides_after_a_model_has_failed_gets_the_credit(shop, server):
    server.replies = [completion("not JSON")] * 5
    delegate = ("run", "src/app.tb", *HOST, "--entry", "Delegate", "--run-id", "one")
    shop.touba(*delegate, "--model", "openai:mock", OPENAI_API_KEY="key-of-the-mock")
    shop.module("p.py", "def decide(request):\n    return {'action': 'answer_directly', 'result': 'no'}\n")
    done = shop.touba("retry", "one", "--agent-decision-provider", "p.py")
    assert done.returncode == 0, done.stderr
    assert titles(report(shop, "one")) == ["Clerk answered (decided by the provider)"]


def test_an_approval_past_its_deadline_is_not_offered(shop, monkeypatch):
    shop.binding("Pay")["approval_policy"] = {"timeout_ms": 600_000}
    shop.save()
    shop.touba("run", *PAY, "--run-id", "one")
    monkeypatch.setattr("touba_core.runner.waits.now", lambda: "9999-01-01T00:00:00.000Z")
    for text in (shop.touba("inspect", "one").stdout, shop.touba("runs").stdout):
        assert ("has expired" in text, printed_command(text)) == (True, ["resume", "one"])


def test_a_reason_that_repeats_the_status_is_left_out(shop):
    shop.touba("run", *BUY, "--run-id", "one")
    shop.touba("resume", "one", "--cancel")
    assert "Status    cancelled\n" in shop.touba("inspect", "one").stdout
    assert shop.touba("runs").stdout.startswith("one: cancelled\n")


def test_the_last_run_of_a_folder_above_is_not_saved_as_a_projects_scenario(shop):
    shop.touba("run", *PAY, "--run-id", "one")
    shop.write("inner/touba.project.json", {"project_version": "touba-project-v1", "name": "inner"})
    done = shop.touba("test", "--save-run", "last", "a.scenario.json", "--yes", cwd=shop.folder / "inner")
    assert (done.returncode, "There is no run here" in done.stderr) == (2, True)


def test_a_write_that_was_sent_again_says_on_whose_word(shop):
    shop.plan("Pay", "raise SystemExit(3)")
    shop.touba("run", *PAY, "--run-id", "one")
    shop.plan("Pay", "")
    assert shop.touba("retry", "one", "--write-outcome", "not_applied").returncode == 0
    text = shop.touba("inspect", "one").stdout
    assert ("Pay returned" in text, "Pay (step 1): applied, sent 2 times" in text) == (True, True)
    assert "a person stated that it was not applied." in text


def test_what_a_retry_replaces_stays_among_the_steps(shop):
    shop.plan("Pay", "reply['effect_receipt']['outcome'] = 'not_applied'")
    for timeout, command, number in ((600_000, ("run", *PAY, "--run-id"), 1), (500_000, ("retry",), 2)):
        shop.binding("Pay")["approval_policy"] = {"timeout_ms": timeout}
        shop.save()
        assert shop.touba(*command, "one").returncode == 3
        shop.touba("resume", "one", "--approve", number, "--comment", f"word {number}")
    found = report(shop, "one")
    approved = "of Pay was approved, and no approval host named the signer"
    assert titles(found) == [
        f"Before a retry: Approval 1 {approved}",
        "Before a retry: Pay failed with EffectNotApplied",
        f"Approval 2 {approved}",
        "Pay failed with EffectNotApplied",
    ]
    assert (found["steps"][0]["comment"], found["steps"][0]["context"]) == ("word 1", {"cents": 7})
    assert [(one["step"], one["outcome"]) for one in found["writes"]] == [
        (2, "not_applied"),
        (4, "not_applied"),
    ]


def test_a_decision_that_a_retry_replaces_keeps_its_exchange(shop, server):
    shop.binding("Pay")["payload_constraints"] = {"input": {"cents": {"max": 10}}}
    shop.save()
    server.replies = [
        *(
            deciding(action="select_capability", target_ref="tool:app/Pay", arguments={"cents": n})
            for n in (99, 4)
        ),
        deciding(action="answer_directly", result="paid"),
    ]
    delegate = (
        "run",
        "src/app.tb",
        *HOST,
        "--entry",
        "Delegate",
        "--run-id",
        "one",
        "--model",
        "openai:mock",
    )
    assert shop.reason(*delegate, OPENAI_API_KEY="key-of-the-mock") == (1, "ToolPayloadConstraintViolation")
    assert shop.touba("retry", "one", OPENAI_API_KEY="key-of-the-mock").returncode == 0
    found = report(shop, "one")
    assert [(step["title"], step["arguments"]) for step in found["steps"][:2]] == [
        ("Before a retry: Clerk chose Pay (decided by the model)", {"cents": 99}),
        ("Clerk chose Pay (decided by the model)", {"cents": 4}),
    ]
    assert [one["for_step"] for one in found["exchanges"]] == [1, 2, 4]


def test_a_model_has_the_credit_in_a_journal_of_version_1_also_after_a_provider_takes_over(shop):
    restore("model", shop.store.journal_path("model"))
    by_model = "Clerk chose Pay (decided by the model)"
    assert titles(report(shop, "model"))[0] == by_model
    shop.module("p.py", "def decide(request):\n    return {'action': 'answer_directly', 'result': 'no'}\n")
    shop.binding("Pay")["approval_policy"] = {"timeout_ms": 86_400_000}
    shop.save()
    shop.touba("resume", "model", *HOST, "--reject", "1", "--agent-decision-provider", "p.py")
    found = report(shop, "model")
    assert (titles(found)[0], found["options"].get("model")) == (by_model, None)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("PayNow", "--inputs-json", '{"cents": 7}'), "`touba bind`"),
        (("PayNow", "--inputs-json", '{"cents": "7"}', *HOST), "EntryInputSchemaInvalid"),
        (("Spin", "--max-steps", "5"), "StepBudgetExceeded"),
        (("Signed", "--human-approval-host", "broken.py"), "--show-tracebacks"),
        (("Other", "--human-approval-host", "host.py"), "HumanApprovalInitiatorRequired"),
    ],
)
def test_a_failure_with_no_journal_points_to_no_stored_run(shop, arguments, cause):
    shop.module("broken.py", "raise KeyError(1)\n")
    shop.module("host.py", "def attest_human_approval(question):\n    return None\n")
    with (shop.folder / "src/app.tb").open("a") as source:
        source.write(
            '\nstrategy Other\n    do\n        human.approve\n            with context as "it"\n'
            '            with distinct_from as "initiator"\n            into approval\n'
        )
    done = shop.touba("run", "src/app.tb", "--entry", *arguments, "--run-id", "one")
    assert cause in done.stderr
    assert (done.returncode, shop.store.is_taken("one")) == (1, False), done.stderr
    assert not any(words in done.stderr.lower() for words in ("touba inspect", "retry")), done.stderr
    for command in ("inspect", "retry"):
        assert "is not stored" in shop.touba(command, "one").stderr
