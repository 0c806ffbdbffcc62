"""The Python API, as an application uses it."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import MappingProxyType

import pytest

from tests.cli.shop import Shop
from tests.runtime.bench import SECRET
from touba_core import api


class App:
    """The shop, with its tools as functions."""

    def __init__(self, folder):
        self.shop, self.folder = Shop(folder), folder
        self.program = api.compile(folder / "src/app.tb")
        self.payments = []
        self.tools = {"Quote": lambda item: 250, "Pay": self.pay}

    def pay(self, cents, context):
        self.payments.append((cents, context.effect_id, context.secrets["KEY"]))
        return f"receipt {cents}"

    def asking(self, entry="Buy", **keys):
        inputs = {"Buy": {"item": "tea"}, "PayNow": {"cents": 7}}.get(entry)
        return {"entry": entry, "inputs": inputs, "tools": self.tools, **self.shop.save(), **keys}

    def run(self, entry="Buy", **keys):
        return api.run(self.program, **self.asking(entry, **keys))


@pytest.fixture
def app(tmp_path, monkeypatch):
    monkeypatch.setattr(api, "_used_stores", {})
    return App(tmp_path)


def approving(run):
    return {wait.id: "approved" for wait in run.waits}


def test_the_public_names():
    functions = "compile check run resume retry cancel runs arun aresume aretry"
    classes = (
        "Cancellation CompileError Diagnostic Failure Program Run RunSummary Settings "
        "ToolContext ToolError Traceback Wait Write WriteOutcome"
    )
    assert sorted(api.__all__) == sorted(f"{functions} {classes}".split())
    defined = {name for name, one in vars(api).items() if getattr(one, "__module__", "") == api.__name__}
    assert {name for name in defined if not name.startswith("_")} <= set(api.__all__)
    assert all(hasattr(api, name) for name in api.__all__)


def test_errors_are_diagnostics(tmp_path):
    (path := tmp_path / "a.tb").write_text(
        "module a\n\nfunction F\n    gives Int\n    do\n        give nope\n"
    )
    with pytest.raises(api.CompileError, match="has 1 error") as raised:
        api.compile(path)
    [error] = raised.value.diagnostics
    assert (error.severity, error.path, error.line, error.column) == ("error", path, 6, 14)
    assert "`nope`" in error.message
    assert api.check(str(path)) == [error]


def test_a_missing_file_is_a_diagnostic_too(tmp_path):
    with pytest.raises(api.CompileError) as raised:
        api.compile(tmp_path / "gone.tb")
    assert [one.code for one in (*raised.value.diagnostics, *api.check(tmp_path / "gone.tb"))] == [
        "SourceUnreadable"
    ] * 2


def test_a_run_pauses_is_listed_and_pays_once(app, capfd):
    shown = []
    paused = app.run(on_message=shown.append)
    [wait] = paused.waits
    assert (paused.status, paused.reason, wait.kind) == ("stopped", "human_approval_pending", "approval")
    assert shown == [message["text"] for message in paused.messages] == ["tea costs 250"]
    [listed] = api.runs(app.folder)
    assert (listed.id, listed.status, listed.waits, listed.inputs) == (
        paused.id,
        "waiting",
        [wait],
        {"item": "tea"},
    )
    done = api.resume(paused.id, approving(paused), tools=app.tools)
    assert (done.status, done.result) == ("success", "receipt 250")
    assert app.payments == [(250, done.writes[0].effect_id, SECRET)]
    assert SECRET not in json.dumps(done.trace, ensure_ascii=False)
    assert api.resume(paused.id, approving(paused), tools=app.tools).status == "failure"
    assert (len(app.payments), capfd.readouterr()) == (1, ("", ""))


def test_another_process_resumes_it(app, tmp_path_factory):
    paused = app.run()
    code = (
        "import sys; from touba_core import api\n"
        "[run] = api.runs(sys.argv[1])\n"
        "tools = {'Quote': lambda item: 1, 'Pay': lambda cents: f'elsewhere {cents}'}\n"
        "print(api.resume(run.id, {run.waits[0].id: 'approved'}, tools=tools, project=sys.argv[1]).result)"
    )
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    done = subprocess.run(
        [sys.executable, "-c", code, app.folder], cwd=elsewhere, capture_output=True, text=True
    )
    assert (done.stdout, done.stderr) == ("elsewhere 250\n", "")
    assert [(run.id, run.status) for run in api.runs(app.folder)] == [(paused.id, "success")]


def test_a_resume_that_forgets_its_tools_is_refused_and_changes_nothing(app):
    app.shop.plan("Pay", f"open({str(app.folder / 'handler-ran')!r}, 'w').close()")
    paused = app.run()
    refused = api.resume(paused.id, approving(paused))
    assert (refused.status, refused.reason) == ("failure", "HumanApprovalCheckpointIncompatible")
    assert "Pay" in refused.failure.message
    by_command = app.shop.reason("resume", paused.id, "--answers-json", json.dumps(approving(paused)))
    assert by_command == (1, "HumanApprovalCheckpointIncompatible")
    assert not (app.folder / "handler-ran").exists()
    assert api.resume(paused.id, approving(paused), tools=app.tools).result == "receipt 250"


@pytest.mark.parametrize(("outcome", "result"), [((True, "found"), "found"), ((False,), "receipt 7")])
def test_a_function_that_raises_during_a_write_leaves_it_unknown(app, outcome, result):
    def broken(cents, context):
        raise ConnectionError(context.secrets["KEY"])

    failed = app.run("PayNow", tools={"Pay": broken})
    [write] = failed.writes
    assert (failed.status, failed.can_retry, write.state) == ("failure", True, "unknown")
    assert SECRET not in failed.failure.message
    assert (api.retry(failed.id, tools=app.tools).status, app.payments) == ("failure", [])
    with pytest.raises(TypeError, match="WriteOutcome"):
        api.retry(failed.id, {write.effect_id: api.WriteOutcome("not_applied")}, tools=app.tools)
    assert (
        api.retry(failed.id, {write.effect_id: api.WriteOutcome(*outcome)}, tools=app.tools).result == result
    )
    assert len(app.payments) == (0 if outcome[0] else 1)


def test_a_busy_run_still_reports_its_writes(app):
    def fail(cents):
        raise OSError

    failed = app.run("PayNow", tools={"Pay": fail})
    [listed] = api.runs(app.folder)
    with listed.store.lock(failed.id):
        busy = api.retry(failed.id, tools=app.tools)
    assert busy.reason == "HumanApprovalCheckpointBusy"
    assert [(write.state, write.arguments) for write in busy.writes] == [("unknown", {"cents": 7})]
    assert app.payments == []


def test_the_manifest_still_governs_a_function(app):
    app.shop.binding("Pay")["grants"] = ["secret_read"]
    assert (app.run("PayNow").reason, app.payments) == ("ToolCapabilityNotGranted", [])


def test_a_provider_is_a_function_or_the_name_of_a_model(app):
    def decide(request):
        return {"action": "answer_directly", "result": f"{request['inputs']['cents']} is too little"}

    assert app.run("Delegate", provider=decide).result == "5 is too little"
    refused = app.run("Delegate", provider="no-such-provider:model")
    assert (refused.status, refused.trace["run"].keys() >= {"admission"}) == ("failure", True)


def test_an_event_and_a_rehearsal(app):
    event = {
        "trigger_ref": "trigger:app/Ordered",
        "event_id": "1",
        "source_kind": "request",
        "payload": {"cents": 3},
    }
    assert app.run(None, event=MappingProxyType(event)).result == "receipt 3"
    played = app.run("PayNow", rehearse=True)
    [wait] = played.waits
    assert api.resume(played.id, {wait.id: {"ok": True, "value": "played"}}).result == "played"
    assert len(app.payments) == 1


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"inputs": {"item": 5}}, "EntryInputSchemaInvalid"),
        ({"inputs": {"item": object()}}, "InputsInvalid"),
        ({"entry": "Bye"}, "EntryNotFound"),
        ({"manifest": "no/such.json"}, "ManifestInvalid"),
        ({"run_id": "../up"}, "ArgumentsInvalid"),
        ({"tools": {"Paid": print}}, "ArgumentsInvalid"),
        ({"tools": {"Pay": lambda amount: ""}}, "ArgumentsInvalid"),
    ],
)
def test_bad_input_is_a_failed_run(app, keys, reason):
    run = app.run(**keys)
    assert (run.status, run.reason, run.failure.code, app.payments) == ("failure", reason, reason, [])


@pytest.mark.parametrize(
    ("keys", "error"),
    [
        ({"tool": {}}, TypeError),
        ({"tools": [print]}, TypeError),
        ({"provider": 5}, TypeError),
        ({"limits": 5}, TypeError),
        ({"cancellation": threading.Event()}, TypeError),
        ({"on_message": asyncio.sleep}, TypeError),
        ({"run_id": ""}, ValueError),
        ({"project": "no/such/folder"}, NotADirectoryError),
        ({"options": {"function_tools": ()}}, ValueError),
        ({"event": {}}, TypeError),
        ({"limits": {"max_tool_call": 1}}, ValueError),
        ({"limits": {"max_steps": -1}}, ValueError),
        ({"options": {"max_steps": 1}}, ValueError),
    ],
)
def test_a_mistake_in_the_calling_code_raises(app, keys, error):
    with pytest.raises(error):
        app.run(**keys)
    assert api.runs(app.folder) == []


def test_an_unknown_run_is_refused(app):
    for call in (api.resume, api.retry, api.cancel):
        assert "No run `gone`" in call("gone", project=app.folder).failure.message
    with pytest.raises(NotADirectoryError):
        api.runs(app.folder / "gone")


def test_a_bad_answer_pays_nothing(app):
    paused = app.run()
    assert api.resume(paused.id, {paused.waits[0].id: True}, tools=app.tools).status == "failure"
    assert app.payments == []


def test_a_resume_keeps_the_limits_that_it_does_not_name(app):
    paused = app.run(limits={"max_tool_calls": 1})
    done = api.resume(paused.id, approving(paused), tools=app.tools, limits={"max_steps": 1000})
    assert (done.reason, app.payments) == ("ToolCallBudgetExceeded", [])


def test_cancelling_a_paused_run_needs_no_functions_and_works_in_a_coroutine(app):
    async def cancel(run_id):
        return api.cancel(run_id)

    assert asyncio.run(cancel(app.run().id)).status == "cancelled"
    assert [run.status for run in api.runs(app.folder)] == ["cancelled"]


def test_a_running_run_is_cancelled_by_its_cancellation(app):
    cancellation = api.Cancellation()
    run = app.run(tools={"Quote": lambda item: cancellation.request() or 1}, cancellation=cancellation)
    assert (run.status, run.waits) == ("cancelled", [])


def test_many_runs_overlap_in_threads(app):
    everyone = threading.Barrier(4, timeout=15)

    def pay(cents):
        everyone.wait()
        return str(cents)

    asked = app.asking("PayNow", tools={"Pay": pay})
    with ThreadPoolExecutor(4) as pool:
        runs = pool.map(lambda cents: api.run(app.program, **asked | {"inputs": {"cents": cents}}), range(4))
    assert [run.result for run in runs] == ["0", "1", "2", "3"]


def test_many_runs_overlap_on_one_loop(app):
    async def main():
        everyone = asyncio.Barrier(4)

        async def pay(cents):
            await everyone.wait()
            return "paid"

        tools = app.tools | {"Pay": pay}
        asked = app.asking(tools=tools)
        paused = await asyncio.gather(*(api.arun(app.program, **asked) for _ in range(4)))
        with pytest.raises(RuntimeError, match="arun"):
            api.run(app.program, **asked)
        return await asyncio.gather(*(api.aresume(run.id, approving(run), tools=tools) for run in paused))

    assert [run.result for run in asyncio.run(main())] == ["paid"] * 4


def test_the_process_is_left_as_it_is_even_during_a_run(app):
    def state(*_):
        return [os.getcwd(), dict(os.environ), *map(signal.getsignal, (signal.SIGINT, signal.SIGTERM))]

    before, during = state(), []
    # With no functions, a real handler process runs.
    assert app.run("PayNow", tools=None, on_event=lambda _: during.append(state())).writes
    assert during
    assert all(one == before for one in (*during, state()))
