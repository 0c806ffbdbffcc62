"""`touba retry` and `touba runs`."""

import json
import os
import signal
import subprocess
import time

import pytest

from tests.cli.command import SCRIPTS
from tests.cli.screen import Screen
from tests.cli.shop import BUY, HOST, PAY, printed_command
from tests.runtime.bench import WRITE

ONE = ("--run-id", "one")
APPLIED = ("--write-outcome", "applied")


def fail(shop, *arguments, mode="none"):
    shop.binding("Pay")["effect_contract"] = WRITE | {"retry_mode": mode}
    shop.save()
    shop.plan("Pay", "sys.exit(1)")
    done = shop.touba("run", *(arguments or PAY), *ONE)
    shop.plan("Pay", "")
    assert done.returncode == 1
    return done


def effect_id(shop):
    return shop.log[-1]["request"]["effect"]["effect_id"]


def test_a_failure_names_the_command_that_goes_on(shop):
    done = fail(shop, *BUY, *shop.decision(), mode="idempotency_key")
    assert printed_command(done.stderr) == ["retry", "one"]
    for again in (("resume", "one"), ("run", *BUY, *ONE)):
        assert "touba retry one" in shop.touba(*again).stderr
    assert (shop.reason("retry", "one"), shop.started) == ((0, "completed"), ["Quote", "Pay", "Pay"])
    assert shop.reason("retry", "one") == (1, "RunNotRetryable")


def test_a_write_that_cannot_be_sent_again_needs_its_outcome(shop, snapshot):
    done = fail(shop)
    assert done.stderr.replace(effect_id(shop), "EFFECT") == snapshot
    assert shop.reason("retry", "one") == (1, "EffectOutcomeUnknown")
    code, result = shop.result("retry", "one", *APPLIED, "--value-json", '"a=b"')
    assert (code, result["result"], shop.started) == (0, "a=b", ["Pay"])


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (APPLIED, "give that value too"),
        ((*APPLIED, "--value-json", "5"), "does not fit"),
        ((*APPLIED, "--value-json", "{"), "--value-json"),
        (("--value-json", '"x"'), "says was `applied`"),
        (("--write-outcome", "not_applied", "--value-json", '"x"'), "says was `applied`"),
        (("--write-outcome", "yes"), "`applied` or `not_applied`"),
        ((*APPLIED, "--write-outcome", "not_applied"), "says both"),
        (("--write-outcome", "effect:other=not_applied"), "not a write that this run left open"),
    ],
)
def test_an_outcome_that_makes_no_sense_is_bad_usage(shop, flags, complaint):
    fail(shop)
    done = shop.touba("retry", "one", *flags)
    assert (done.returncode, shop.started) == (2, ["Pay"])
    assert complaint in done.stderr


def test_the_same_command_twice_does_not_send_a_write_twice(shop):
    fail(shop)
    shop.plan("Pay", "sys.exit(1)")
    codes = [shop.touba("retry", "one", "--write-outcome", "not_applied").returncode for _ in range(2)]
    assert (codes, shop.started) == ([1, 2], ["Pay", "Pay"])
    shop.plan("Pay", "")
    assert shop.touba("retry", "one", "--write-outcome", f"{effect_id(shop)}=not_applied").returncode == 0


def test_a_terminal_asks_what_became_of_the_write(shop):
    fail(shop)
    for key, code in (("\x04", 1), ("\x03", 5)):
        with Screen(shop.folder, "retry", "one") as screen:
            screen.wait_for("applied or not_applied> ")
            screen.type(key)
            assert screen.exit_code() == code
    with Screen(shop.folder, "retry", "one", "--output", "result") as screen:
        screen.answer("applied or not_applied", "")
        screen.answer("applied or not_applied", "applied")
        screen.answer("result", "5")
        screen.answer("result", '"receipt 9"')
        assert screen.exit_code() == 0
    assert '{"cents": 7}' in screen.text
    assert (screen.text.splitlines()[-2:].count('"receipt 9"'), shop.started) == (1, ["Pay"])


def test_a_retry_is_refused_while_the_handler_of_a_killed_run_is_at_work(shop):
    shop.plan(
        "Pay",
        "(folder / 'pid').write_text(str(os.getpid()))\nwhile not (folder / 'go').exists(): time.sleep(0.01)",
    )
    with subprocess.Popen([SCRIPTS / "touba", "run", *PAY, *ONE], cwd=shop.folder) as process:
        pid = shop.awaited("pid")
        assert json.loads(shop.touba("runs", "--json").stdout)[0]["status"] == "running"
        os.kill(process.pid, signal.SIGKILL)
    assert json.loads(shop.touba("runs", "--json").stdout)[0]["status"] == "interrupted"
    done = shop.touba("retry", "one", "--write-outcome", "not_applied")
    assert (done.returncode, shop.started) == (1, ["Pay"])
    assert f"still running, as process {pid}" in done.stderr
    (shop.folder / "go").touch()
    shop.await_death(pid)
    while (found := shop.reason("retry", "one", *APPLIED, "--value-json", '"x"'))[1].endswith("Busy"):
        time.sleep(0.01)
    assert (found, shop.started) == ((0, "completed"), ["Pay"])


def test_an_event_is_retried(shop):
    event = {
        "trigger_ref": "trigger:app/Ordered",
        "event_id": "e",
        "source_kind": "request",
        "payload": {"cents": 3},
    }
    done = fail(shop, "src/app.tb", *HOST, "--trigger-event-json", json.dumps(event), mode="idempotency_key")
    assert shop.reason(*printed_command(done.stderr)) == (0, "completed")


def test_a_run_is_warned_of_a_missing_binding_before_its_first_call(shop):
    del shop.manifest["bindings"]["tool:app/Pay"]
    shop.save()
    done = shop.touba("run", *BUY)
    assert (done.returncode, done.stderr.splitlines()[0]) == (
        3,
        "warning: The manifest has no binding for `Pay`.",
    )


def test_runs_are_listed_and_pruned(shop):
    assert (shop.touba("runs", "--json").stdout, shop.touba("runs").stderr) == (
        "[]\n",
        "There are no runs.\n",
    )
    fail(shop)
    shop.touba("run", *PAY, "--run-id", "two")
    shop.touba("run", *BUY, "--run-id", "three")
    listed = json.loads(shop.touba("runs", "--json").stdout)
    assert [
        (one["run_id"], one["entry"], one["status"], one["reason"], len(one["waits"])) for one in listed
    ] == [
        ("one", "strategy:app/PayNow", "failure", "ToolHandlerNonZeroExit", 0),
        ("two", "strategy:app/PayNow", "success", "completed", 0),
        ("three", "strategy:app/Buy", "waiting", "human_approval_pending", 1),
    ]
    assert "  touba retry one\n" in shop.touba("runs").stdout
    for days in ((), ("--older-than", "-1"), ("--older-than", "nan")):
        assert shop.touba("runs", "prune", *days).returncode == 2
    assert shop.touba("runs", "prune", "--older-than", "1").stderr.startswith("Removed 0 journals")
    assert shop.touba("runs", "prune", "--older-than", "0").stderr.splitlines() == [
        "Removed 1 journal from .touba/state/runs.",
        "Kept one: it has a write of unknown outcome.",
    ]
    assert shop.touba("run", *PAY, "--run-id", "two").returncode == 2
    assert shop.touba("retry", "one", "--cancel", *APPLIED).returncode == 5
    assert shop.touba("runs", "prune", "--older-than", "0").stderr.startswith("Removed 1 journal")
