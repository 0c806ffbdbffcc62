"""An answer that is sent or typed twice to a run that waits in a loop."""

import json

import pytest

from tests.cli.screen import Screen
from tests.cli.shop import printed_command

LOOP = """module loop

strategy Run
    do
        for cents in [5, 7, 9]
            human.approve
                with context as cents
                into approval
            show
                with message as f"Approved {text(cents)}."

strategy Ask
    do
        for cents in [5, 7]
            ask
                with prompt as f"Pay {text(cents)}?"
                into answer
            show
                with message as f"{text(cents)}: {answer}"
"""
REF = "approval:graph:strategy:loop/Run:node:graph:strategy:loop/Run:2"
APPROVE = ("--human-decisions-json", json.dumps({REF: "approved"}))
CHECKPOINT = ("--human-checkpoint-out", "wait.json")


@pytest.fixture
def paused(shop):
    (shop.folder / "src/loop.tb").write_text(LOOP)
    assert shop.touba("run", "src/loop.tb", "--run-id", "one", *CHECKPOINT).returncode == 3
    return shop


def test_a_second_resume_by_ref_is_refused_with_a_command_that_works(paused):
    assert paused.touba("resume", "one", *APPROVE).stdout == "Approved 5.\n"
    again = paused.touba("resume", "one", *APPROVE)
    assert (again.returncode, again.stdout) == (1, "")
    assert again.stderr.startswith("runtime error [WaitAlreadyAnswered]")
    assert "cents: 7" in again.stderr
    assert paused.touba(*printed_command(again.stderr)).stdout == "Approved 7.\n"


def test_a_resume_by_checkpoint_takes_the_ref_at_each_pass(paused):
    resume = ("run", "src/loop.tb", "--human-resume-checkpoint", "wait.json", *CHECKPOINT, *APPROVE)
    assert [paused.touba(*resume).stdout for _ in range(3)] == [f"Approved {cents}.\n" for cents in (5, 7, 9)]


def test_a_line_typed_twice_does_not_answer_the_next_question(paused):
    with Screen(paused.folder, "run", "src/loop.tb", "--entry", "Ask") as screen:
        screen.answer("answer", "yes\nyes")
        screen.answer("answer", "no")
        assert screen.exit_code() == 0
    assert "5: yes" in screen.text
    assert "7: no" in screen.text
