import json
import shutil

import pytest

from tests.cli.shop import BUY, HOST, PAY, printed_command
from tests.journals import spoil_options

MISMATCH = "HumanApprovalCheckpointIntegrityMismatch"
CONSUMED = "HumanApprovalCheckpointAlreadyConsumed"
GREET = ("run", "app.air.json", "--entry", "Greet")
FROM_CHECKPOINT = ("run", "app.air.json", *HOST, "--human-resume-checkpoint", "wait.json")


def answer(shop, number, text):
    return "--user-inputs-json", json.dumps({shop.ref("Greet", "interaction", number + 1): text})


def test_a_pause_prints_the_command_that_resumes_it_once(installed, tmp_path_factory):
    elsewhere = tmp_path_factory.mktemp("else where")
    named = [installed.folder / word if (installed.folder / word).exists() else word for word in BUY]
    paused = installed.touba("run", *named, cwd=elsewhere)
    assert paused.returncode == 3
    (installed.folder / "src/app.tb").write_text("broken since")
    assert installed.touba(*printed_command(paused.stderr), cwd=elsewhere).returncode == 0
    assert installed.reason(*printed_command(paused.stderr), cwd=elsewhere) == (1, CONSUMED)
    assert installed.started == ["Quote", "Pay"]


def test_a_rehearsal_goes_to_its_end_on_the_commands_that_it_prints(shop):
    done, pauses = shop.touba("run", "src/app.tb", *BUY[5:], "--rehearse"), 0
    while done.returncode == 3:
        assert "The rehearsal is paused" in done.stderr
        done, pauses = shop.touba(*printed_command(done.stderr)), pauses + 1
    assert (done.returncode, pauses, shop.started) == (0, 3, [])


def test_a_pause_shows_the_call_that_is_to_be_approved_and_its_policy(shop):
    shop.binding("Pay")["approval_policy"] = {"timeout_ms": 600_000}
    shop.save()
    shown = shop.touba("run", *PAY).stderr
    assert "  cents: 7\n  tool: tool:app/Pay\n  called by: strategy:app/PayNow\n  expires: 2" in shown
    assert shop.started == []
    assert shop.reason(*printed_command(shown)) == (0, "completed")


def test_runs_are_listed_and_found_from_above_and_below(shop):
    assert shop.touba("resume").stderr == "There is no unfinished run.\n"
    shop.touba("run", *BUY, "--run-id", "one")
    inner = shop.folder / "a/b"
    shutil.copytree(shop.folder / "src", inner / "src")
    shop.touba("run", "a/b/src/app.tb", "--entry", "Greet", "--run-id", "two")
    listed = shop.touba("resume").stdout
    assert "waits for approval" in listed
    assert "waits for question: Your name?\n  touba resume two --project a/b\n" in listed
    assert [run["run_id"] for run in shop.result("resume", cwd=inner)[1]] == ["two", "one"]
    assert shop.reason("resume", "two", "--cancel") == (5, "cancelled")
    assert shop.reason("resume", "one", "--cancel", cwd=inner) == (5, "cancelled")
    assert shop.result("resume") == (0, [])


def test_an_id_in_two_projects_below_is_not_guessed_at(shop):
    for name in "ab":
        shutil.copytree(shop.folder / "src", shop.folder / name / "src")
        shop.touba("run", f"{name}/src/app.tb", "--entry", "Greet", "--run-id", "one")
    assert "Choose one with --project" in shop.touba("resume", "one", "--cancel").stderr
    assert shop.reason("resume", "one", "--cancel", "--project", "b") == (5, "cancelled")


def test_a_run_can_be_resumed_in_a_folder_whose_name_is_not_unicode(shop):
    folder = shop.folder / "d\udcff"
    shutil.copytree(shop.folder / "src", folder / "src")
    shop.touba("run", "src/app.tb", "--entry", "Greet", "--run-id", "one", cwd=folder)
    assert shop.reason("resume", "one", "--cancel") == (5, "cancelled")


def test_the_project_file_marks_where_journals_are(shop):
    shutil.copytree(shop.folder / "src", shop.folder / "deep/src")
    shop.write("touba.project.json", {})
    shop.touba("run", "deep/src/app.tb", "--entry", "Greet", "--run-id", "one")
    assert [run.run_id for run in shop.store.unfinished()] == ["one"]


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["gone"], 1, "No run `gone` was found"),
        (["../x"], 2, "A run's id"),
        (["--cancel"], 2, "--cancel needs a RUN_ID"),
        (["one", "--inputs-json", "{}"], 2, "--inputs-json is not a flag of `resume`"),
        (["one", "--project", "gone"], 2, "is not a folder"),
        (["one"], 1, "HumanApprovalResumeDecisionRequired"),
        (["one", "--answers-json", '{"x": 1}'], 1, "is still paused"),
    ],
)
def test_a_bad_resume_leaves_the_run_paused(shop, arguments, code, words):
    shop.touba("run", *BUY, "--run-id", "one")
    done = shop.touba("resume", *arguments)
    assert done.returncode == code
    assert words in done.stderr
    assert shop.store.find("one").waits


def test_only_the_flags_that_are_given_replace_the_saved_ones(shop):
    shop.touba("run", *BUY, "--run-id", "one", "--max-steps", 50, "--max-agent-steps", 3)
    shop.binding("Pay")["grants"].remove("network")
    shop.write("narrow.json", shop.manifest)
    refused = shop.reason("resume", "one", *shop.decision(), "--manifest", "narrow.json")
    assert refused == (1, "ToolCapabilityNotGranted")
    assert shop.reason("resume", "one", *shop.decision(), "--max-tool-calls", 9) == (0, "completed")
    saved = shop.store.find("one").options.model_dump(exclude_defaults=True)
    assert (saved["limits"], saved["max_agent_steps"]) == ({"max_steps": 50, "max_tool_calls": 9}, 3)


def test_a_checkpoint_is_private_holds_no_values_and_works_once(installed):
    shop = installed
    shop.module("wait.json", "").chmod(0o644)
    assert shop.touba("run", "app.air.json", *BUY[1:], "--human-checkpoint-out", "wait.json").returncode == 3
    assert (shop.folder / "wait.json").stat().st_mode & 0o777 == 0o600
    assert "tea" not in shop.read("wait.json").values()
    resume = (*FROM_CHECKPOINT, *shop.decision(), "--human-checkpoint-out", "next.json")
    assert shop.reason(*resume) == (0, "completed")
    assert not (shop.folder / "next.json").exists()
    assert shop.reason(*resume) == (1, CONSUMED)
    assert shop.started == ["Quote", "Pay"]


def test_a_used_checkpoint_cannot_be_edited_to_fit_the_next_pause(shop):
    shop.touba(*GREET, "--human-checkpoint-out", "wait.json")
    first = shop.read("wait.json")
    assert (
        shop.reason(*FROM_CHECKPOINT, *answer(shop, 0, "Awa"), "--human-checkpoint-out", "wait.json")[0] == 3
    )
    second = shop.read("wait.json")
    shop.write("wait.json", first)
    assert shop.reason(*FROM_CHECKPOINT, *answer(shop, 1, "Touba")) == (1, CONSUMED)
    first["custody"]["generation"] = second["custody"]["generation"]
    shop.write("wait.json", first)
    assert shop.reason(*FROM_CHECKPOINT, *answer(shop, 1, "Touba")) == (1, MISMATCH)
    shop.write("wait.json", second)
    assert shop.result(*FROM_CHECKPOINT, *answer(shop, 1, "Touba"))[1]["result"] == "Awa of Touba"


def test_a_checkpoint_that_is_edited_foreign_or_misused_is_refused(shop):
    shop.touba(*GREET, "--human-checkpoint-out", "wait.json")
    good, given = shop.read("wait.json"), answer(shop, 0, "Awa")
    for changes, reason in [
        ({"checkpoint_schema_version": None}, "HumanCheckpointInvalid"),
        ({"custody": None}, "HumanApprovalCheckpointUntrusted"),
        ({"checkpoint_schema_version": "touba-human-approval-checkpoint-v1"}, MISMATCH),
        *(
            ({key: value}, MISMATCH)
            for key in ("run_id", "store", "project", "more")
            for value in ("x/\0", "x", 1)
        ),
    ]:
        shop.write("wait.json", good | changes)
        assert shop.reason(*FROM_CHECKPOINT, *given) == (1, reason), changes
    shop.write("wait.json", good)
    assert shop.reason(*FROM_CHECKPOINT, *given, "--entry", "Halt") == (
        1,
        "HumanApprovalCheckpointIncompatible",
    )
    assert shop.reason(*FROM_CHECKPOINT, *given, "--rehearse") == (1, "HumanApprovalCheckpointIncompatible")
    assert shop.reason(*FROM_CHECKPOINT, *given, "--inputs-json", '{"a": 1}') == (1, "ResumeInputsNotAllowed")
    with shop.store.lock(good["run_id"]):
        assert shop.reason(*FROM_CHECKPOINT, *given) == (1, "HumanApprovalCheckpointBusy")
    shop.air["module"]["source_ref"]["end_byte"] += 1
    shop.write("app.air.json", shop.air)
    assert shop.reason(*FROM_CHECKPOINT, *given) == (1, "HumanApprovalCheckpointIncompatible")


def test_a_named_store_holds_the_journal_and_may_move(shop):
    flag = "--human-checkpoint-store"
    paused = shop.touba(*GREET, "--human-checkpoint-out", "wait.json", flag, "disk/s.sqlite")
    assert not (shop.folder / ".touba").exists()
    assert flag in printed_command(paused.stderr)
    (shop.folder / "disk").rename(shop.folder / "mounted")
    assert shop.reason(*FROM_CHECKPOINT, *answer(shop, 0, "Awa")) == (1, MISMATCH)
    paused = shop.touba(*FROM_CHECKPOINT, *answer(shop, 0, "Awa"), flag, "mounted/s.sqlite")
    assert shop.reason(*printed_command(paused.stderr)) == (0, "completed")


def test_a_group_pauses_and_resumes_through_the_parallel_flags(shop):
    done = shop.touba("run", "app.air.json", "--entry", "ConfirmAll", "--parallel-checkpoint-out", "g.json")
    while done.returncode == 3:
        flags = (
            "--parallel-resume-checkpoint",
            "g.json",
            "--parallel-checkpoint-out",
            "g.json",
            "--output=result",
        )
        done = shop.touba("run", "app.air.json", *flags, *printed_command(done.stderr)[-2:])
    assert json.loads(done.stdout) == ["a", "b"]


def test_a_journal_with_unusable_options_is_refused(shop):
    shop.touba("run", *BUY, "--run-id", "one")
    spoil_options(shop.folder, "one")
    assert shop.reason("resume", "one", *shop.decision("approved")) == (1, "HumanCheckpointInvalid")
