"""`touba resume ID --approve N` and `--reject N`. A number names one request, once."""

import json
import re

import pytest

from tests.cli.shop import BUY, HOST, PAY, printed_command
from tests.runtime.test_version_1 import restore

PROGRAM = """module pay

skill Confirm
    takes cents as Int
    gives Int
    do
        human.approve
            with context as cents
            into approval
        give cents

strategy Loop
    do
        for cents in [5, 7, 9]
            human.approve
                with context as cents
                into approval
            show
                with message as f"Approved {text(cents)}."

strategy Groups
    uses Confirm
    do
        for round in [1, 2]
            parallel Confirm
                each cents in [5, 7]
                with cents as cents * round
                max_concurrency 2
                max_items 2
                into confirmed
            show
                with message as f"Round {text(round)}."

strategy Comment
    gives Approval
    do
        human.approve
            with context as "budget"
            into approval
        give approval
"""
# One `distinct_from` makes every approval of a program need an approval host.
SIGNERS = """module pay

strategy TwoSigners
    do
        human.approve
            with context as "first"
            with role as "finance"
            into first
        human.approve
            with context as "second"
            with distinct_from as "previous"
            into second
"""
APPROVAL_HOST = """
def attest_human_approval(asked):
    named = {key: asked["request"][key] for key in ("request_id", "run_id")}
    return named | {"decision": asked["decision"], "subject_ref": asked["evidenceRef"], "roles": ["finance"]}
"""


def start(shop, entry, *flags):
    (shop.folder / "src/pay.tb").write_text(SIGNERS if entry == "TwoSigners" else PROGRAM)
    done = shop.touba("run", "src/pay.tb", "--entry", entry, "--run-id", "one", *flags)
    assert done.returncode == 3, done.stderr
    return done


def open_numbers(shop):
    (run,) = json.loads(shop.touba("runs", "--json").stdout)
    return [wait["number"] for wait in run["waits"]]


def test_a_pause_prints_both_commands_and_not_the_long_id(shop):
    shown = shop.touba("run", *BUY, "--run-id", "one").stderr
    assert shown.startswith("approval 1: `Buy` asks for approval.")
    assert shown.endswith(
        "To reject it:\n  touba resume one --reject 1\nTo approve it:\n  touba resume one --approve 1\n"
    )
    assert "approval:graph" not in shown
    assert shop.reason("resume", "one", "--reject", "1") == (4, "human_approval_rejected")
    assert shop.started == ["Quote"]


def test_the_same_command_twice_does_not_approve_the_next_pass_of_a_loop(shop):
    first = printed_command(start(shop, "Loop").stderr)
    assert shop.touba(*first).stdout == "Approved 5.\n"
    again = shop.touba(*first)
    assert (again.returncode, again.stdout) == (1, "")
    assert again.stderr.startswith("runtime error [WaitAlreadyAnswered]: Approval 1 has been decided already")
    assert printed_command(again.stderr) == ["resume", "one", "--approve", "2"]
    assert shop.touba(*printed_command(again.stderr)).stdout == "Approved 7.\n"


def test_a_request_that_has_not_been_made_cannot_be_approved_ahead(shop):
    start(shop, "Loop")
    assert shop.reason("resume", "one", "--approve", "1", "--approve", "2") == (1, "UnknownWaitReference")
    assert open_numbers(shop) == [1]


def test_branches_keep_their_numbers_while_others_are_decided(shop):
    assert printed_command(start(shop, "Groups").stderr)[2:] == ["--approve", "1", "--approve", "2"]
    assert shop.touba("resume", "one", "--approve", "2").returncode == 3
    assert open_numbers(shop) == [1]
    assert shop.reason("resume", "one", "--approve", "1", "--approve", "2") == (1, "WaitAlreadyAnswered")
    assert shop.touba("resume", "one", "--approve", "1").stdout == "Round 1.\n"
    assert open_numbers(shop) == [3, 4]
    assert shop.reason("resume", "one", "--approve", "3", "--reject", "4") == (4, "human_approval_rejected")


def test_a_request_that_a_retry_makes_again_has_a_new_number(shop):
    shop.binding("Pay")["approval_policy"] = {"timeout_ms": 600_000}
    shop.plan("Pay", "reply['effect_receipt']['outcome'] = 'not_applied'")
    shop.save()
    shop.touba("run", *PAY, "--run-id", "one")
    (asked,) = shop.store.find("one").waits
    assert shop.reason("resume", "one", "--approve", "1") == (1, "EffectNotApplied")
    shop.binding("Pay")["approval_policy"] = {"timeout_ms": 500_000}
    shop.save()
    assert shop.touba("retry", "one").returncode == 3
    (asked_again,) = shop.store.find("one").waits
    assert (asked_again.id, asked_again.number) == (asked.id, 2)
    assert shop.reason("resume", "one", "--approve", "1") == (1, "UnknownWaitReference")
    assert shop.started == ["Pay"]


def test_a_decision_that_a_crash_followed_is_not_taken_again(installed):
    installed.plan("Pay", "import os; os.kill(os.getppid(), 9)")
    installed.touba("run", *BUY, "--run-id", "one")
    assert installed.touba("resume", "one", "--approve", "1").returncode == -9
    assert installed.reason("resume", "one", "--approve", "1") == (1, "WaitAlreadyAnswered")
    assert installed.started == ["Quote", "Pay"]


def test_a_decision_has_its_comment_and_names_no_signer_unless_a_host_does(shop):
    start(shop, "Comment")
    approval = shop.result("resume", "one", "--approve", "1", "--comment", "1=2=as agreed")[1]["result"]
    assert approval["comment"] == {"present": True, "value": "2=as agreed"}
    assert approval["subject_ref"] == {"present": False}


def test_each_signer_gives_evidence_to_the_approval_host(shop):
    shop.module("host.py", APPROVAL_HOST)
    command = printed_command(start(shop, "TwoSigners", "--human-approval-host", "host.py").stderr)
    assert command == ["resume", "one", "--approve", "1", "--evidence", "REF"]
    assert shop.reason(*command[:4]) == (1, "HumanApprovalEvidenceRequired")
    assert shop.touba(*command[:5], "ada").returncode == 3
    second = ("resume", "one", "--approve", "2", "--evidence")
    assert shop.reason(*second, "ada") == (1, "HumanApprovalSignerConflict")
    assert shop.reason(*second, "2=bob") == (0, "completed")


def test_the_approvals_of_a_version_1_journal_are_numbered_too(shop):
    restore("second-pass", shop.store.journal_path("second-pass"))
    assert open_numbers(shop) == [2]
    assert shop.reason("resume", "second-pass", *HOST, "--approve", "1") == (1, "WaitAlreadyAnswered")
    assert shop.reason("resume", "second-pass", *HOST, "--reject", "2") == (4, "human_approval_rejected")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--approve 1 --reject 1", "given to both"),
        ("--approve 0", "must be from 1"),
        ("--approve approval:x", "not a valid integer"),
        ("--approve 1 --cancel", "cannot be given together"),
        ("--comment fine", "--comment needs --approve or --reject"),
        ("--approve 1 --comment 2=fine", "which this command does not decide"),
        ("--approve 1 --comment a --comment 1=b", "given twice for approval 1"),
        ("--approve 1 --evidence 1=", "--evidence is empty"),
        (f"--approve 1 --comment {'x' * 4097}", "longer than 4096"),
    ],
    ids=lambda value: re.sub(r"\W+", " ", value)[:40],
)
def test_bad_usage_decides_nothing(shop, flags, words):
    start(shop, "Loop")
    done = shop.touba("resume", "one", *flags.split())
    assert (done.returncode, words in done.stderr) == (2, True), done.stderr
    assert open_numbers(shop) == [1]


def test_a_number_and_an_id_may_not_disagree(shop):
    start(shop, "Loop")
    answers = json.dumps({shop.store.find("one").waits[0].id: "rejected"})
    assert shop.reason("resume", "one", "--approve", "1", "--answers-json", answers) == (
        1,
        "ConflictingAnswers",
    )


def test_whoever_decides_too_late_is_told_how_the_run_ended(shop):
    start(shop, "Loop")
    shop.touba("resume", "one", "--reject", "1")
    late = shop.touba("resume", "one", "--approve", "1")
    assert late.returncode == 1
    assert "The run stopped: an approval was rejected. To see what it did: touba inspect one" in late.stderr


def test_a_number_with_no_run_asks_only_for_what_the_command_takes(shop):
    assert "--approve needs RUN_ID.\n" in shop.touba("resume", "--approve", "1").stderr
