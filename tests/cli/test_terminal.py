import json
import re

from tests.cli.screen import Screen
from tests.cli.shop import BUY, PAY

CTRL_C, CTRL_D = "\x03", "\x04"


def test_a_run_shows_progress_and_asks_for_its_approval(shop, snapshot):
    with Screen(shop.folder, "run", *BUY, "--run-id", "one") as screen:
        screen.answer("decision", "")
        screen.answer("decision", "approve: looks right")
        assert screen.exit_code() == 0
    assert shop.started == ["Quote", "Pay"]
    assert b"\x1b[32m" in screen.raw
    assert screen.text == snapshot


def test_what_was_typed_ahead_approves_nothing_and_a_pause_is_asked_about_again(shop):
    with Screen(shop.folder, "run", *BUY, "--run-id", "one") as screen:
        screen.type("yes\n")
        screen.answer("decision", "pause")
        assert screen.exit_code() == 3
    assert "\n  touba resume one\n" in screen.text
    with Screen(shop.folder, "resume", "one", NO_COLOR="1") as screen:
        screen.answer("decision", "no")
        assert screen.exit_code() == 4
    assert b"\x1b" not in screen.raw
    assert 'item: "tea"' in screen.text
    assert shop.started == ["Quote"]


def test_a_rehearsal_offers_samples_and_choices(shop, snapshot):
    with Screen(
        shop.folder, "run", "src/app.tb", "--entry", "Delegate", "--rehearse", "--run-id", "one"
    ) as screen:
        screen.answer("choice", "9")
        screen.answer("choice", "1")
        screen.answer("arguments (Enter keeps it)", '{"cents": 12,}')
        screen.answer("choice", "1")
        screen.answer("arguments (Enter keeps it)", '{"cents": 12}')
        screen.answer("reply", "paid in full")
        screen.answer("choice", "")
        assert screen.exit_code() == 0
    assert shop.started == []
    assert screen.text == snapshot


def test_a_rehearsal_can_play_an_error(shop):
    with Screen(shop.folder, "run", *BUY, "--rehearse") as screen:
        screen.answer("reply", '"dear"')
        screen.wait_for("does not fit")
        screen.answer("reply", "")
        screen.answer("decision", "y")
        screen.answer("reply", "!Declined no funds")
        assert screen.exit_code() == 1
    assert re.search(r"runtime error \[ToolHandlerReportedError\]: .*Declined.*no funds", screen.text)
    assert screen.text.endswith("nothing was written.\n")


def test_control_d_pauses_and_control_c_cancels(shop):
    with Screen(shop.folder, "run", "src/app.tb", "--entry", "Greet", "--run-id", "one") as screen:
        screen.answer("answer", "Awa")
        screen.wait_for("answer> ")
        screen.type(CTRL_D)
        assert screen.exit_code() == 3
    assert screen.text.count("Hello") == 1
    assert screen.text.index("Hello") < screen.text.index("Your name?")
    with Screen(shop.folder, "resume", "one") as screen:
        screen.wait_for("Your town?")
        screen.wait_for("answer> ")
        screen.type(CTRL_C)
        assert screen.exit_code() == 5
    assert shop.store.unfinished() == []


def test_closing_the_terminal_leaves_the_run_to_be_resumed(shop):
    with Screen(shop.folder, "run", *BUY, "--run-id", "one") as screen:
        screen.wait_for("decision> ")
        screen.hang_up()
    assert shop.reason("resume", "one", *shop.decision()) == (0, "completed")
    assert shop.started == ["Quote", "Pay"]


def test_a_users_text_cannot_steer_the_terminal(shop):
    inputs = json.dumps({"item": "\x1b[2J\u202e\x9btea"})
    with Screen(shop.folder, "run", *BUY, "--inputs-json", inputs, "--no-prompt", NO_COLOR="1") as screen:
        assert screen.exit_code() == 3
    assert "<U+001B>[2J<U+202E><U+009B>tea costs 250" in screen.text
    assert r'item: "\u001b[2J\u202e\u009btea"' in screen.text
    assert not re.search("[\x1b\u202e\x9b]", screen.raw.decode())


def test_evidence_is_asked_for_only_when_a_host_can_attest_it(shop):
    with Screen(shop.folder, "run", "src/app.tb", "--entry", "Signed", "--run-id", "one") as screen:
        assert screen.exit_code() == 3
    assert "touba resume one --human-approval-host MODULE" in screen.text
    shop.module(
        "host.py",
        "def attest_human_approval(asked):\n"
        "    bound = {key: asked['request'][key] for key in ('request_id', 'run_id')}\n"
        "    signer = {'subject_ref': 'awa', 'roles': [asked['evidenceRef']]}\n"
        "    return {**bound, **signer, 'decision': asked['decision']}\n",
    )
    with Screen(shop.folder, "resume", "one", "--human-approval-host", "host.py") as screen:
        screen.wait_for("the signer holds the role `finance`")
        screen.answer("decision", "approve")
        screen.answer("evidence for the approval host", "finance")
        assert screen.exit_code() == 0


def test_the_branches_of_a_group_are_asked_about_one_at_a_time(shop):
    with Screen(shop.folder, "run", "src/app.tb", "--entry", "ConfirmAll") as screen:
        screen.answer("decision", "y")
        screen.answer("decision", "y")
        assert screen.exit_code() == 0
    assert screen.text.splitlines()[-2].endswith('Completed with ["a", "b"]')


def test_a_second_control_c_kills_the_handler_and_reports_its_write(shop):
    shop.plan(
        "Pay", "(folder / 'pid').write_text(str(os.getpid())); time.sleep(15); (folder / 'survived').touch()"
    )
    with Screen(shop.folder, "run", *PAY, "--run-id", "one") as screen:
        screen.wait_for("Calling Pay")
        pid = int(shop.awaited("pid"))
        screen.type(CTRL_C)
        screen.wait_for("Cancelling.")
        screen.type(CTRL_C)
        assert screen.exit_code() == 5
    assert "It is not known whether `tool:app/Pay` made its write" in screen.text
    assert "touba resume one" in screen.text
    shop.await_death(pid)
    assert "unknown outcome: tool:app/Pay" in shop.touba("resume").stdout
    done = shop.touba("resume", "one")
    assert done.stderr.startswith("runtime error [EffectOutcomeUnknown]")
    assert "   = effect: effect:sha256:" in done.stderr
    assert shop.started == ["Pay"]


def test_a_resume_and_a_retry_say_that_they_succeeded_and_what_they_wrote(shop):
    shop.touba("run", *BUY, "--run-id", "paused")
    shop.plan("Pay", "raise SystemExit(3)")
    shop.touba("run", *PAY, "--run-id", "failed")
    shop.plan("Pay", "")
    for command in ("resume paused --approve 1", "retry failed --write-outcome not_applied"):
        with Screen(shop.folder, *command.split()) as screen:
            assert screen.exit_code() == 0
        assert [line.strip() for line in screen.text.splitlines()[-3:]] == [
            'Completed with "done"',
            "It made an external write through `Pay`.",
            f"To see what it did: touba inspect {command.split()[1]}",
        ]
