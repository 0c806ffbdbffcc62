"""`touba run` with no file: the project's entry, its host files, its settings, and typed inputs."""

import json
import os

import pytest

from tests.cli.screen import Screen
from tests.cli.shop import PAY
from tests.runtime.plugins.mock_server import MockServer, deciding, failing
from tests.support import write_files
from touba_core import api
from touba_core.project.workspace import Workspace
from touba_core.runner.setup import files_found_since
from touba_core.runtime.options import Options

SETTINGS, PROJECT = "touba.settings.json", "touba.project.json"
CENTS = ("--inputs-json", '{"cents": 7}')
PAY_NOW = ("run", "--entry", "PayNow", *CENTS)
DECIDES = "def decide(request):\n    return {'action': 'answer_directly', 'result': %r}\n"
ASK = '        ask\n            with prompt as "Go?"\n            into _said\n'
ATTESTS = "def attest_human_approval(asked):\n    raise ValueError('No.')\n"


def configure(shop, **settings):
    shop.write(SETTINGS, {"settings_version": "touba-settings-v1", **settings})


def declare(shop, **keys):
    usual = {"project_version": "touba-project-v1", "artifact_layout": "touba-artifacts-v1"}
    shop.write(PROJECT, usual | {"language": "python", "sdk": "touba-sdk"} | keys)


def giving(name, kind="strategy"):
    return f'{kind} {name}\n    gives Text\n    do\n        give "{name}"\n'


def with_modules(shop, **modules):
    (shop.folder / "src/app.tb").unlink()
    for name, text in modules.items():
        (shop.folder / f"src/{name}.tb").write_text(f"module {name}\n{text}")


def test_it_runs_todays_source_from_a_subfolder_and_says_which_files_it_uses(shop):
    declare(shop, entry="strategy:app/PayNow")
    configure(shop)
    done = shop.touba("run", *CENTS, "--run-id", "one", "--output", "json", cwd=shop.folder / "src")
    assert (json.loads(done.stdout)["status"], shop.started) == ("success", ["Pay"])
    assert done.stderr.splitlines() == [
        "Running strategy:app/PayNow from app.tb",
        "  settings: ../touba.settings.json",
        "  manifest: ../touba.manifest.json",
        "  secrets profile: ../touba.secrets.dev.json",
    ]
    assert shop.store.find("one").options.folder == shop.folder


def test_only_the_project_flag_runs_a_prepared_plans_air_and_the_lower_budget_applies(shop):
    declare(shop, entry="strategy:app/PayNow")
    plan = {"run_plan_schema_version": "touba-run-plan-v1", "entry_ref": "strategy:app/PayNow"}
    plan |= {"air": "../../../app.air.json", "run_limits": {"max_steps": 50, "max_tool_calls": 5}}
    plan |= {"secrets_profile": "../../../touba.secrets.dev.json"}
    shop.write(".touba/build/dev/touba.run-plan.json", plan | {"manifest": "../../../touba.manifest.json"})
    configure(shop, limits={"max_steps": 60, "max_tool_calls": 0})
    (shop.folder / "src/app.tb").write_text(f"module app\n{giving('PayNow')}")
    assert shop.result("run")[1]["result"] == "PayNow"
    assert shop.reason("run", "--project", ".", *CENTS) == (1, "ToolCallBudgetExceeded")
    configure(shop, limits={"max_steps": 60, "max_tool_calls": 1})
    assert shop.reason("run", "--project", ".", "--run-id", "one", *CENTS) == (0, "completed")
    limits = shop.store.find("one").options.limits
    assert (limits.max_steps, limits.max_tool_calls) == (50, 1)


@pytest.mark.parametrize(
    ("modules", "project", "flags", "expected"),
    [
        ({"a": giving("A") + giving("F", "function")}, {}, [], "A"),
        ({"a": giving("F", "function")}, {}, [], "F"),
        ({"a": giving("A"), "b": giving("B")}, {"entry": "strategy:b/B"}, [], "B"),
        ({"a": giving("A"), "b": giving("B")}, {"entrypoints": ["strategy:b/B", "strategy:a/A"]}, [], "B"),
        ({"a": giving("A"), "b": giving("B")}, {}, ["--entry", "B"], "B"),
        ({"a": giving("A"), "b": giving("A")}, {"entry": "strategy:b/A"}, ["--entry", "A"], "A"),
        ({"a": giving("A"), "b": "stratgy B\n"}, {"entry": "strategy:a/A"}, [], "A"),
        ({"a": giving("A"), "b": giving("B")}, {}, [], (2, "ArgumentsInvalid", "strategy:b/B")),
        ({"a": giving("A"), "b": giving("A")}, {}, ["--entry", "A"], (2, "ArgumentsInvalid", "several")),
        ({"a": giving("A"), "b": "stratgy B\n"}, {}, [], (1, "AirInvalid", "b.tb")),
        ({"a": giving("Alpha")}, {"entry": "strategy:a/Alpa"}, [], (1, "RunPlanEntryUnknown", "a/Alpha")),
        ({"a": "type T\n    a is Int\n"}, {}, [], (1, "MissingEntry", "no strategy")),
        ({}, {}, [], (2, "ArgumentsInvalid", "no `.tb` file")),
        ({"a": giving("A")}, {}, ["--profile", "prod"], (1, "RunPlanInvalid", "lock")),
        ({"a": giving("A")}, {"entri": "A"}, [], (1, "RunPlanInvalid", "`entry`")),
        (
            {"a": giving("A"), "b": giving("B")},
            {"entry": "strategy:a/A"},
            ["--entry", "B"],
            (1, "ProjectEntrypointNotAllowed", "strategy:a/A"),
        ),
    ],
)
def test_the_entry(shop, modules, project, flags, expected):
    with_modules(shop, **modules)
    declare(shop, **project)
    done = shop.touba("run", *flags, "--output", "json")
    result = json.loads(done.stdout)
    if isinstance(expected, str):
        assert result["result"] == expected, done.stderr
    else:
        assert (done.returncode, result["reason"]) == expected[:2]
        assert expected[2] in done.stderr


def test_a_flag_overrides_the_settings_and_a_named_file_reads_none(shop):
    for name in ("one", "two"):
        shop.module(f"{name}.py", DECIDES % name)
    configure(shop, provider="one.py", limits={"max_tool_calls": 0})
    delegate = ("run", "--entry", "Delegate")
    assert shop.result(*delegate, TOUBA_MODEL="nobody:nothing")[1]["result"] == "one"
    assert shop.result(*delegate, "--agent-decision-provider", "two.py")[1]["result"] == "two"
    assert shop.reason(*PAY_NOW) == shop.reason(*PAY_NOW, "--rehearse") == (1, "ToolCallBudgetExceeded")
    assert shop.reason(*PAY_NOW, "--max-steps", 99) == (1, "ToolCallBudgetExceeded")
    assert shop.reason(*PAY_NOW, "--max-tool-calls", 1) == shop.reason("run", *PAY) == (0, "completed")
    with Screen(shop.folder, "run", "src/app.tb", "--entry", "Halt") as screen:
        screen.wait_for("does not read touba.settings.json")


def test_the_environment_names_the_model_only_if_the_settings_do_not(shop):
    configure(shop)
    done = shop.touba("run", "--entry", "Delegate", TOUBA_MODEL="nothing")
    assert (done.returncode, "  model: nothing\n" in done.stderr) == (1, True)


def test_a_real_run_is_warned_of_an_agent_that_has_no_model(shop):
    warning = "warning: The run has no model or provider. `Clerk` will call `Pay`"
    said = shop.touba("run", "--entry", "Delegate").stderr
    assert warning in said
    assert f"in {SETTINGS}" in said
    assert warning not in shop.touba("run", "--entry", "Delegate", "--rehearse").stderr
    assert warning not in shop.touba(*PAY_NOW).stderr
    source = shop.folder / "src/app.tb"
    renamed = source.read_text().replace("agent Clerk\n    takes cents", "agent Clerk\n    takes owed")
    source.write_text(renamed.replace("with cents as 5", "with owed as 5"))
    assert "so the agent passed on its own inputs" in shop.touba("run", "--entry", "Delegate").stderr


def test_an_entry_with_no_agent_needs_no_model(shop):
    configure(shop, model="nobody:nothing", agent_models={"agent:app/Clerk": "nobody:other"})
    assert shop.reason(*PAY_NOW) == (0, "completed")


START = '{"settings_version": "touba-settings-v1",\n'


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "is empty"),
        ('{"provider": "a.py"}', 'Add the line `"settings_version": "touba-settings-v1",`'),
        (START + '"limits": {"max_tool_calls": 0},}', "json:2: "),
        (START + '"limits": {"max_tools_calls": 0}}', "`max_tool_calls`"),
        (START + '"limits": {"max_tool_calls": null}}', "null"),
        (START + '"approval_host": "a.py", "approval_host": "b.py"}', "approval_host"),
        (START + '"approval_host": "pkg:a/b"}', "no package"),
        (START + '"provider": "a.py", "model": "a:b"}', "Remove one"),
        (START + '"agent_models": {"agent:app/Clerc": "a:b"}}', "`agent:app/Clerk`"),
        (None, "cannot be read"),
    ],
)
def test_settings_that_cannot_be_used_refuse_the_run(shop, text, words):
    path = shop.folder / SETTINGS
    path.symlink_to("gone.json") if text is None else path.write_text(text)
    done = shop.touba(*PAY_NOW)
    assert (done.returncode, shop.started) == (1, [])
    assert done.stderr.startswith("runtime error [SettingsInvalid]")
    assert words in done.stderr


def test_a_resume_keeps_its_journals_settings(shop):
    configure(shop, limits={"max_tool_calls": 1})
    assert (
        shop.touba("run", "--entry", "Buy", "--inputs-json", '{"item": "tea"}', "--run-id", "one").returncode
        == 3
    )
    (shop.folder / SETTINGS).write_text("{")
    assert shop.reason("resume", "one", *shop.decision()) == (1, "ToolCallBudgetExceeded")
    configure(shop, limits={"max_tool_calls": 9})
    assert shop.reason("resume", "one", *shop.decision()) == (1, "ToolCallBudgetExceeded")


def test_with_no_source_it_names_the_next_step(shop):
    with_modules(shop)
    assert "`touba init`" in shop.touba("run").stderr
    declare(shop)
    assert "`touba new module app.main`" in shop.touba("run").stderr


def test_a_plan_lifts_no_budget_of_the_settings_at_a_checkpoint(shop):
    declare(shop, entry="strategy:app/Buy")
    plan = {"run_plan_schema_version": "touba-run-plan-v1", "entry_ref": "strategy:app/Buy"}
    plan |= {"air": "../../../app.air.json", "run_limits": {"max_tool_calls": 5}}
    shop.write(".touba/build/dev/touba.run-plan.json", plan)
    configure(shop, limits={"max_tool_calls": 1})
    start = ("--inputs-json", '{"item": "tea"}', "--human-checkpoint-out", "pause.json")
    assert shop.touba("run", *start).returncode == 3
    resumed = shop.reason("run", "--human-resume-checkpoint", "pause.json", "--approve", 1)
    assert (resumed, shop.started) == ((1, "ToolCallBudgetExceeded"), ["Quote"])


def test_a_retry_that_finds_a_manifest_takes_its_plans_budgets_beside_those_of_the_settings(shop):
    plan = {"run_plan_schema_version": "touba-run-plan-v1", "entry_ref": "strategy:app/Buy"}
    plan |= {"air": "../../../app.air.json", "run_limits": {"max_tool_calls": 1, "max_steps": 90}}
    shop.write(".touba/build/dev/touba.run-plan.json", plan)
    saved = Options(limits={"max_steps": 50})
    found = files_found_since(Workspace().snapshot, shop.folder, saved, is_retry=True, needs_secrets=False)
    assert found["limits"] == {"max_tool_calls": 1, "max_steps": 50}


def test_a_projects_run_takes_what_it_stopped_for_lack_of_and_a_files_run_does_not(shop):
    shop.module("host.py", ATTESTS)
    for run_id, file in (("project", []), ("file", ["src/app.tb"])):
        assert shop.touba("run", *file, "--entry", "Signed", "--run-id", run_id).returncode == 3
    configure(shop, approval_host="host.py")
    assert "approval host: host.py" in shop.touba("resume", "project").stderr
    assert "host.py" not in shop.touba("resume", "file").stderr
    with_modules(shop, a=agent("First") + agent("Second") + BOTH)
    shop.module("one.py", DECIDES % "one")
    configure(shop)
    source = shop.folder / "src/a.tb"
    source.write_text(source.read_text().replace("    do\n", f"    do\n{ASK}"))
    flags = ("--run-id", "undecided", "--interactive-user-inputs")
    with Screen(shop.folder, "run", *flags) as screen:
        screen.answer("answer", "go")
        assert screen.exit_code() == 1
    configure(shop, provider="one.py")
    assert "  provider: one.py" in shop.touba("retry", "undecided").stderr
    assert shop.result("resume", "undecided", "--approve", 1)[1]["result"] == "one one"


def test_the_api_reads_only_the_settings_file_that_it_is_given(shop):
    shop.module("one.py", DECIDES % "one")
    configure(shop, provider="one.py", limits={"max_tool_calls": 0})
    program, file = api.compile(shop.folder / "src/app.tb"), shop.folder / SETTINGS
    assert api.run(program, entry="Delegate", settings_file=file).result == "one"
    own = {"action": "answer_directly", "result": "own"}
    assert api.run(program, entry="Delegate", settings_file=file, provider=lambda _: own).result == "own"
    pay = {"entry": "PayNow", "inputs": {"cents": 7}, **shop.save()}
    assert (
        api.run(program, settings_file=file, limits={"max_steps": 99}, **pay).reason
        == "ToolCallBudgetExceeded"
    )
    assert api.run(program, **pay).reason == "completed"
    with pytest.raises(ValueError, match="cannot be read"):
        api.run(program, settings_file=shop.folder / "absent.json", **pay)


def agent(name):
    clauses = 'gives Text\n    responsibility "Answer."\n    callable_by strategy Both'
    return f"agent {name}\n    {clauses}\n"


BOTH = """strategy Both
    gives Text
    uses First
    uses Second
    do
        First
            into first
        human.approve
            with context as first
            into _signed
        Second
            into second
        give f"{first} {second}"
"""


def test_each_agent_goes_to_its_own_model_also_after_a_resume_and_a_retry(shop, monkeypatch):
    for name in list(os.environ):
        if name.startswith("OPENAI_") or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    with_modules(shop, a=agent("First") + agent("Second") + BOTH)
    configure(shop, model="openai:large", agent_models={"agent:a/Second": "openai:small"})
    answer = deciding(action="answer_directly", result="yes")
    with MockServer() as server, MockServer() as other:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
        server.replies = [answer, failing(400), answer, answer, answer]
        assert "model of a/Second: openai:small" in shop.touba("run", "--run-id", "one").stderr
        configure(shop, model="openai:other")
        assert shop.touba("resume", "one", "--approve", 1).returncode == 1
        assert shop.result("retry", "one")[1]["result"] == "yes yes"
        assert [body["model"] for body in server.bodies] == ["large", "small", "small"]

        shop.module("one.py", DECIDES % "one")
        configure(shop, provider="one.py", agent_models={"agent:a/Second": "openai:small"})
        assert shop.touba("run", "--run-id", "two").returncode == 3
        moved = shop.touba("resume", "two", "--approve", 1, OPENAI_BASE_URL=f"{other.url}/v1")
        assert "would send its data" in moved.stderr
        assert shop.result("resume", "two", "--approve", 1, "--model", "openai:all")[1]["result"] == "one yes"
        assert (server.bodies[-1]["model"], other.bodies) == ("all", [])


TYPED = """module app
enum Kind
    card
    wire
type Order
    cents is Int min 1
    kind is Kind
    note is Optional of Text
strategy Take
    takes given as Int, order as Order, name as Text, day as Date, urgent as Boolean, tags as List of Int
    gives Order
    do
        show
            with message as f"{name}|{text(given)}|{text(day)}|{text(urgent)}|{text(sum(tags))}"
        give order
"""


def test_a_terminal_asks_for_each_missing_input_until_it_fits(shop):
    write_files(shop.folder, f"# file: src/app.tb\n{TYPED}")
    with Screen(shop.folder, "run", "--inputs-json", '{"given": 1}') as screen:
        for line in ("1,000", "0", "9007199254740993", "1.5", " 12 "):
            screen.answer("order.cents (whole number)", line)
        for line in ("cash", "wire"):
            screen.answer("order.kind (card or wire)", line)
        screen.answer("order.note (text, or Enter for none)", "")
        for line in ("", '@Zoé said "no"'):
            screen.answer("name (text)", line)
        for line in ("01/02/2030", "2030-02-01"):
            screen.answer("day (YYYY-MM-DD)", line)
        screen.answer("urgent (yes or no)", "Y")
        for line in ('["a"]', "[1, 2]"):
            screen.wait_for("\ntags (JSON")
            screen.type(f"{line}\n")
        assert screen.exit_code() == 0, screen.text
    assert '@Zoé said "no"|1|2030-02-01|true|3' in screen.text
    assert '{"cents": 12, "kind": "wire", "note": {"present": false}}' in screen.text
    assert "`order.cents` must be at least 1." in screen.text


def test_without_all_its_inputs_no_run_starts(shop):
    with Screen(shop.folder, "run", "--entry", "PayNow") as screen:
        screen.wait_for("cents (whole number)> ")
        screen.type("\x04")
        assert screen.exit_code() == 2
    with Screen(shop.folder, "run", "--entry", "PayNow", "--no-prompt") as screen:
        assert screen.exit_code() == 1
    assert "lacks `cents`" in screen.text
    assert "lacks `cents`" in shop.touba("run", "--entry", "PayNow").stderr
    assert shop.started == []
