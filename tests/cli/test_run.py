import json
import os
import signal
import subprocess
import sys

import pytest

from tests.cli.command import SCRIPTS
from tests.cli.shop import BUY, HOST, PAY
from touba_core.runner import runs

GREET = ("src/app.tb", "--entry", "Greet")
DELEGATE = ("src/app.tb", *HOST, "--entry", "Delegate")
EVENT = {
    "trigger_ref": "trigger:app/Ordered",
    "event_id": "e1",
    "source_kind": "request",
    "payload": {"cents": 3},
}
PROVIDER = """
def decide(request):
    facts = [request["mode"], request["content_mode"], request["provider_metadata"]["model_id"]]
    return {"action": "answer_directly", "result": " ".join(facts)}
"""


def started(shop, *arguments, **keys):
    # Under `nohup`, the command would inherit that hangups are ignored.
    keys["preexec_fn"] = lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL)
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | keys
    return subprocess.Popen([SCRIPTS / "touba", "run", *arguments], cwd=shop.folder, text=True, **streams)


def test_a_source_runs_with_its_handlers_and_prints_only_its_messages(installed):
    done = installed.touba("run", *BUY, *installed.decision())
    assert (done.returncode, done.stdout, done.stderr) == (0, "tea costs 250\n", "")
    assert installed.started == ["Quote", "Pay"]


def test_each_output_mode(shop):
    def printed(mode):
        return shop.touba(
            "run", *BUY, *shop.decision(), f"--output={mode}", "--trace-out", "out/t.json"
        ).stdout

    assert printed("result") == '"done"\n'
    assert json.loads(printed("trace")) == shop.read("out/t.json")
    assert json.loads(printed("json"))["trace"] == shop.read("out/t.json")
    everything, trace = printed("all"), (shop.folder / "out/t.json").read_text()
    assert everything == f'[show]\ntea costs 250\n\n[result]\n"done"\n\n[trace]\n{trace}'
    assert shop.touba("run", *PAY, "--output", "all").stdout.startswith("[result]\n")


@pytest.mark.parametrize(
    ("arguments", "code", "reason"),
    [
        (BUY, 3, "human_approval_pending"),
        (GREET, 3, "user_input_pending"),
        ((*PAY, "--rehearse"), 3, "rehearsal_reply_pending"),
        (("app.air.json", "--entry", "strategy:app/Halt"), 4, "explicit_stop"),
        ((*PAY, "--cancel-before-dispatch"), 5, "cancelled"),
        ((*PAY, "--kill-switch-enabled"), 5, "kill_switch"),
        ((*GREET, "--cancel-on-pause"), 5, "cancelled"),
        (
            ("src/app.tb", "--entry", "Spin", "--run-timeout-ms", 1),
            5,
            "timeout",
        ),
        (
            ("src/app.tb", "--entry", "Spin", "--max-run-ms", 1),
            1,
            "RunTimeBudgetExceeded",
        ),
        (("src/app.tb", "--entry", "Spin", "--max-loop-iterations", 3), 1, "LoopIterationLimitExceeded"),
        ((*PAY, "--max-tool-calls", 0), 1, "ToolCallBudgetExceeded"),
        ((*PAY, "--run-limits-json", '{"max_tool_calls": 0}'), 1, "ToolCallBudgetExceeded"),
        ((*PAY, "--run-limits-json", '{"max_tool_calls": 0}', "--max-tool-calls", 1), 0, "completed"),
        ((*DELEGATE, "--max-agent-invocations", 0), 1, "AgentInvocationBudgetExceeded"),
        (
            (*DELEGATE, "--agent-decisions-json", '{"agent:app/Clerk": "tool:app/Quote"}'),
            1,
            "AgentCapabilityNotAllowed",
        ),
        (
            ("src/app.tb", "--entry", "ConfirmAll", "--parallel-limits-json", '{"maxItems": 1}'),
            1,
            "ParallelItemLimitExceeded",
        ),
    ],
)
def test_exit_codes(shop, arguments, code, reason):
    assert shop.reason("run", *arguments) == (code, reason)


@pytest.mark.parametrize(("word", "code"), [("rejected", 4), ("expired", 4), ("cancelled", 5)])
def test_a_decision_that_is_no_approval_pays_nothing(shop, word, code):
    assert shop.reason("run", *BUY, *shop.decision(word)) == (code, f"human_approval_{word}")
    assert shop.started == ["Quote"]


@pytest.mark.parametrize(
    ("extra", "code", "reason", "stage", "words"),
    [
        (["--skill-pack", "x.json"], 2, "ArgumentsInvalid", "arguments", "does not offer --skill-pack"),
        (["--manifets", "x"], 2, "ArgumentsInvalid", "arguments", "--manifets"),
        (["--cancel"], 2, "ArgumentsInvalid", "arguments", "not a flag of `run`"),
        (["--max-steps", "0"], 2, "ArgumentsInvalid", "arguments", "from 1"),
        (["--run-id", "../up"], 2, "ArgumentsInvalid", "arguments", "A run's id"),
        (["--run-id", ""], 2, "ArgumentsInvalid", "arguments", "--run-id is empty"),
        (["--human-checkpoint-store", ""], 2, "ArgumentsInvalid", "arguments", "it is empty"),
        (["--human-checkpoint-out", ".env"], 2, "ArgumentsInvalid", "arguments", "would overwrite"),
        (["--profile", "dev"], 1, "RunPlanInvalid", "run_plan", "touba.project.json"),
        (["--trigger-event-json", "{}"], 2, "ArgumentsInvalid", "arguments", "cannot be given together"),
        (["--parallel-limits-json", '{"maxDepth": 3}'], 2, "ArgumentsInvalid", "arguments", "`maxDepth`"),
        (["--run-limits-json", '{"max_steps": null}'], 2, "ArgumentsInvalid", "arguments", "an integer"),
        (["--human-checkpoint-out", "src"], 2, "ArgumentsInvalid", "arguments", "Is a directory"),
        (["--effect-journal", ".env/x"], 2, "ArgumentsInvalid", "arguments", "Not a directory"),
        (["--inputs-json", "{cents: 1}"], 2, "InputsInvalid", "inputs", "line 1, column 2"),
        (["--inputs-json", '{"cents": 1e999}'], 1, "InputsInvalid", "inputs", "not finite"),
        (["--human-decisions-json", "[]"], 2, "HumanDecisionsInvalid", "human_decisions", "a JSON object"),
        (["--user-inputs", "gone.json"], 1, "UserInputsInvalid", "user_inputs", "No such file"),
        (["--agent-decisions", ".env"], 1, "AgentDecisionsInvalid", "agent_decisions", "is not JSON"),
        (["--entry", "PayNwo"], 1, "EntryNotFound", "entry", "PayNow"),
        (["--manifest", "app.air.json"], 1, "ManifestInvalid", "manifest", "app.air.json"),
        (["--secrets", "gone.json"], 1, "SecretsInvalid", "secrets", "No such file"),
        (["--resource-bindings", "gone.json"], 1, "ResourceBindingInvalid", "resources", "No such file"),
        (["--agent-decision-provider", "gone.mjs"], 1, "DecisionProviderInvalid", "provider", "gone.mjs"),
    ],
)
def test_a_refusal_still_gives_its_result_and_its_trace(shop, extra, code, reason, stage, words):
    done = shop.touba("run", *PAY, *extra, "--output", "json", "--trace-out=t.json")
    result, first_line = json.loads(done.stdout), done.stderr.splitlines()[0]
    assert (done.returncode, result["reason"], result["trace"]) == (code, reason, shop.read("t.json"))
    assert result["trace"]["events"][0]["payload"] == {"code": reason, "stage": stage}
    assert first_line.startswith(f"runtime error [{reason}]: ")
    assert words in first_line
    assert shop.started == []


@pytest.mark.parametrize("mode", ["json-reference"])
def test_an_output_mode_that_we_lack_is_refused_by_name(shop, mode):
    done = shop.touba("run", *PAY, "--output", mode)
    assert (done.returncode, done.stdout) == (2, "")
    assert f"does not offer the output mode `{mode}`" in done.stderr


def test_a_program_that_cannot_be_read_or_compiled(shop):
    assert shop.reason("run") == (2, "ArgumentsInvalid")
    assert shop.reason("run", "gone.air.json") == shop.reason("run", "gone.tb") == (2, "AirUnreadable")
    assert shop.reason("run", "touba.manifest.json") == (1, "AirInvalid")
    shop.module("bad.tb", "module bad\ndefine A as Int = true\n")
    done = shop.touba("run", "bad.tb")
    assert done.returncode == 1
    assert done.stderr.startswith("runtime error [AirInvalid]: bad.tb has 1 error.\nerror[")


@pytest.mark.parametrize(
    "name", ["src/app.tb", "app.air.json", "touba.manifest.json", "src", ".env/t.json", "x" * 300]
)
def test_a_trace_that_could_not_be_written_stops_the_run_before_it_starts(shop, name):
    before = {path: path.read_bytes() for path in shop.folder.rglob("*") if path.is_file()}
    assert shop.reason("run", *PAY, "--trace-out", name) == (2, "ArgumentsInvalid")
    assert {path: path.read_bytes() for path in shop.folder.rglob("*") if path.is_file()} == before


def test_a_trace_that_fails_after_the_run_does_not_take_the_result_with_it(shop):
    shop.plan("Pay", "(folder / 't.json').mkdir()")
    done = shop.touba("run", *PAY, "--trace-out", "t.json", "--output", "result")
    assert (done.returncode, done.stdout) == (1, '"done"\n')
    assert "t.json cannot be written" in done.stderr
    assert "The run itself completed" in done.stderr


def test_files_with_a_byte_order_mark_and_crlf_read_alike(shop):
    shop.write("yes.json", {shop.ref("Buy", "approval"): "approved"})
    for name in ("yes.json", "app.air.json", "touba.manifest.json"):
        text = json.dumps(shop.read(name), indent=1)
        (shop.folder / name).write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert shop.reason("run", "app.air.json", *BUY[1:], "--human-decisions", "yes.json") == (0, "completed")


def test_a_failure_gives_its_place_its_calls_and_what_to_change(shop, snapshot):
    no_manifest = shop.touba("run", "src/app.tb", "--entry", "Delegate")
    no_inputs = shop.touba("run", "src/app.tb")
    no_steps = shop.touba("run", *GREET, "--max-steps", 1)
    assert no_steps.stdout == "Hello\n"
    assert "\n".join(done.stderr for done in (no_manifest, no_inputs, no_steps)) == snapshot


def test_a_line_that_may_have_changed_since_the_compile_is_not_quoted(shop):
    arguments = ("run", "app.air.json", "--entry", "Greet", "--max-steps", 1)
    assert "| " in shop.touba(*arguments).stderr
    os.utime(shop.folder / "app.air.json", (0, 0))
    assert "| " not in (shown := shop.touba(*arguments).stderr)
    assert "--> src/app.tb:" in shown


def test_a_write_of_unknown_outcome_is_reported_in_any_mode(shop):
    shop.plan("Pay", "sys.exit(9)")
    done = shop.touba("run", *PAY, "--output", "result", "--effect-journal", "x.effect-journal.sqlite")
    assert done.stderr.startswith("runtime error [ToolHandlerNonZeroExit]")
    assert "It is not known whether `tool:app/Pay` made its write" in done.stderr
    assert (shop.folder / "x.effect-journal.sqlite").exists()


def test_a_handler_with_no_cwd_starts_in_the_working_directory(shop):
    shop.plan("Pay", "reply['value'] = os.getcwd()")
    arguments = (
        "app.tb",
        "--manifest",
        "../touba.manifest.json",
        "--secrets",
        "../touba.secrets.dev.json",
        *PAY[5:],
    )
    assert shop.result("run", *arguments, cwd=shop.folder / "src")[1]["result"] == str(shop.folder / "src")


def test_the_flags_of_a_provider_reach_it(shop):
    shop.module("provider.py", PROVIDER)
    flag = "--agent-decision-provider"
    modes = (f"{flag}-initial-mode", "capabilities", f"{flag}-content-mode", "opaque_refs")
    others = (
        f"{flag}-metadata-json",
        '{"model_id": "m"}',
        f"{flag}-timeout-ms",
        54321,
        f"{flag}-max-retries",
        0,
    )
    _, result = shop.result("run", *DELEGATE, flag, "provider.py", *modes, *others, TOUBA_MODEL="no:such")
    assert result["result"] == "capabilities opaque_refs m"
    assert '"timeout_ms": 54321' in json.dumps(result)


def test_the_model_of_the_environment_is_used_only_where_there_is_an_agent(shop):
    assert shop.reason("run", *DELEGATE, TOUBA_MODEL="nonsense") == (1, "DecisionProviderInvalid")
    assert shop.reason("run", *DELEGATE, "--model", "nonsense") == (1, "DecisionProviderInvalid")
    shop.module("plain.tb", "module plain\nfunction One\n    gives Int\n    do\n        give 1\n")
    assert shop.reason("run", "plain.tb", TOUBA_MODEL="nonsense") == (0, "completed")


def test_a_rehearsal_takes_its_answers_from_a_flag_and_says_what_it_is(shop):
    answers = json.dumps({"tool:app/Pay": {"ok": True, "value": "played"}})
    done = shop.touba("run", *PAY, "--rehearse", "--answers-json", answers, "--output", "result")
    assert (done.returncode, done.stdout, shop.started) == (0, '"played"\n', [])
    assert done.stderr.startswith("This was a rehearsal")


def test_an_event_runs_once_and_its_dry_run_uses_nothing_up(shop):
    shop.write("event.json", EVENT)
    arguments = ("run", "src/app.tb", *HOST, "--trigger-event", "event.json")
    checked = shop.touba(*arguments, "--trigger-dry-run")
    assert (checked.returncode, json.loads(checked.stdout)["status"], shop.started) == (0, "accepted", [])
    assert shop.reason(*arguments) == (0, "completed")
    assert shop.touba(*arguments).stderr.startswith("trigger error [TriggerReplayRejected]: ")
    assert shop.reason(*arguments, "--state", "other.sqlite") == (0, "completed")
    assert (shop.folder / ".touba/triggers.sqlite").exists()


def test_a_dry_run_that_refuses(shop):
    done = shop.touba("run", "src/app.tb", "--trigger-event-json", json.dumps(EVENT), "--trigger-dry-run")
    assert (done.returncode, json.loads(done.stdout)["reason"]) == (1, "manifest_missing")
    assert done.stderr.startswith("trigger error [TriggerDisabled]: ")


def test_standard_input_is_read_only_when_asked_for(installed):
    with started(installed, *GREET, stdin=subprocess.PIPE) as unasked:
        unasked.communicate("Awa\nTouba\n")
    assert unasked.returncode == 3
    with started(
        installed, *GREET, "--interactive-user-inputs", "--output=result", stdin=subprocess.PIPE
    ) as asked:
        printed, prompts = asked.communicate("Awa\r\nTouba")
    assert (asked.returncode, printed) == (0, '"Awa of Touba"\n')
    assert "Your town?" in prompts


def test_piped_input_never_decides_an_approval(installed):
    with (
        open(installed.module("typed", "approve\n")) as typed,
        started(installed, *BUY, "--interactive-user-inputs", stdin=typed) as run,
    ):
        run.communicate()
    assert (run.returncode, installed.started) == (3, ["Quote"])


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_lets_the_running_handler_finish_and_starts_no_other(installed, number):
    installed.plan(
        "Quote",
        "reply['value'] = 1; (folder / 'up').write_text('!')\n"
        "while not (folder / 'go').exists(): time.sleep(0.01)",
    )
    with started(installed, *BUY, *installed.decision(), "--output", "json") as run:
        installed.awaited("up")
        run.send_signal(number)
        assert run.stderr.readline().startswith("Cancelling.")
        installed.module("go", "")
        result = json.load(run.stdout)
    assert (run.returncode, result["status"], installed.started) == (5, "cancelled", ["Quote"])
    assert '"result_origin": "handler"' in json.dumps(result)


def test_a_crash_of_ours_gives_the_contracts_error_and_none_of_its_text(shop, monkeypatch):
    def crash(*_):
        raise KeyError("a value of the run")

    monkeypatch.setattr(runs, "start", crash)
    done = shop.touba("run", *PAY, "--output", "json", MAY_CRASH="1")
    error = {"schema_version": "touba-command-error-v1", "code": "ExecutionInterrupted", "stage": "execution"}
    assert (done.returncode, json.loads(done.stdout)) == (1, error)
    assert "KeyError" in done.stderr
    assert "a value of the run" not in done.stderr


def test_check_loads_neither_the_runtime_nor_its_libraries(shop):
    code = (
        "import atexit, sys; from touba_core.cli.main import main\n"
        "atexit.register(lambda: print({'pydantic', 'rich', 'touba_core.runtime'} & sys.modules.keys()))\n"
        "main(['check', '--json', 'src'])"
    )
    done = subprocess.run([sys.executable, "-c", code], cwd=shop.folder, capture_output=True, text=True)
    assert done.stdout.endswith("}\nset()\n")
