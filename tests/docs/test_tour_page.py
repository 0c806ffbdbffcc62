"""`docs/tour.md`, followed as by a reader: each example is added to a project, and each command is run."""

import json
import os
import re
import subprocess

import pytest

from tests.cli.command import SCRIPTS, touba
from tests.docs.examples import FENCE, fixture, merged
from tests.support import check, write_files
from touba_core import api
from touba_core.base.codes import Hint
from touba_core.cli.explain.manual import pages

PAGE = pages()["tour"].text
STEPS = list(FENCE.finditer(PAGE))
APP, CLAIMS = "src/rail/app.tb", "src/rail/claims.tb"
PAUSED = 3


def file_of(example):
    named = re.match(r"# (\S+\.tb)\n", example)
    return named and named[1]


def sources_before(offset):
    files = {}
    for step in STEPS:
        if step.start() < offset and step[1] == "touba" and (name := file_of(step[2])):
            files[name] = merged(files.get(name, ""), step[2])
    return files


def heading_of(step):
    return re.findall(r"(?m)^## (.+)", PAGE[: step.start()])[-1]


@pytest.mark.parametrize("step", [step for step in STEPS if step[1] == "touba"], ids=heading_of)
def test_after_each_example_the_project_has_just_the_diagnostics_that_are_marked(step):
    files, name = sources_before(step.end()), file_of(step[2])
    if name is None:
        files[CLAIMS] += step[2]
    entry = name or CLAIMS
    reports = check(fixture({entry: files[entry]} | files), advice=name is not None)
    assert any(not isinstance(report.code, Hint) for report in reports) == (name is None)


def file_named_before(step, suffix):
    return re.findall(rf"`([\w/.]+\.{suffix})`", PAGE[: step.start()])[-1]


def save_json(step, folder):
    """Saves a whole file, or adds keys to one."""
    path, text = folder / file_named_before(step, "json"), step[2]
    if not text.startswith("{"):
        text = json.dumps(json.loads(path.read_text()) | json.loads(f"{{{text}}}"))
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)


def save_python(step, folder):
    """Saves a whole file, or puts functions into their stubs."""
    handlers = re.findall(r"(?m)^# (\S+\.py)\n((?:.+\n)+)", step[2])
    if not handlers:
        (folder / file_named_before(step, "py")).write_text(step[2])
    for name, function in handlers:
        path = folder / "handlers/rail/claims" / name
        head, _, rest = path.read_text().partition(function.partition("\n")[0])
        _, guard, tail = rest.partition("\n\nif __name__")
        assert ", stub=True" in tail
        path.write_text(head + function + guard + tail.replace(", stub=True", ""))


def run_commands(step, folder):
    environment = os.environ | {"PATH": f"{SCRIPTS}{os.pathsep}{os.environ['PATH']}", "NO_COLOR": "1"}
    for command, shown in re.findall(r"(?m)^\$ (.*)\n((?:[^$].*\n)*)", step[2]):
        done = subprocess.run(
            ["sh", "-c", command], cwd=folder, env=environment, input="", capture_output=True, text=True
        )
        assert done.returncode == (PAUSED if "asks for approval" in shown else 0), done.stdout + done.stderr
        assert shown.strip() in done.stdout + done.stderr


def test_each_command_does_what_is_shown_and_the_result_has_no_warning_or_finding(tmp_path):
    follow = {"json": save_json, "python": save_python, "console": run_commands}
    for step in STEPS:
        if step[1] == "touba":
            write_files(tmp_path, fixture(sources_before(step.end())))
        else:
            follow[step[1]](step, tmp_path)
    assert [(run.status, len(run.writes)) for run in api.runs(tmp_path)] == [("success", 1), ("waiting", 0)]
    for command in (["check", "--deny-warnings"], ["fmt", "--check", "src"], ["verify", "--deny-warnings"]):
        done = touba(*command, cwd=tmp_path)
        assert done.returncode == 0, done.stdout + done.stderr


def reply(wait):
    """Plays a world in which the first of two tickets exists, and its train was two hours late."""
    ticket = {"id": "400123", "train": "1A20", "fare_cents": 8400, "account": "A-7"}
    if wait.kind == "approval":
        return "approved"
    if wait.kind == "decision":
        return {"action": "answer_directly", "result": {"cause": "operator", "reason": "A signal failed."}}
    is_known = wait.context["arguments"].get("ticket_id") == ticket["id"]
    values = {
        "OpenClaims": [{"ticket_id": id, "story": "Late."} for id in ("400123", "999999")],
        "FindTicket": {"present": True, "value": ticket} if is_known else {"present": False},
        "LiveDelay": 120,
        "Pay": "payment-1",
    }
    return {"ok": True, "value": values[re.search(r"/(\w+)", wait.ref)[1]]}


@pytest.mark.parametrize(
    "event",
    [
        {"trigger_ref": "trigger:rail.app/Hourly", "source_kind": "schedule"},
        {
            "trigger_ref": "trigger:rail.app/ClaimFiled",
            "source_kind": "request",
            "payload": {"ticket": "400123", "story": "Late."},
        },
    ],
    ids=lambda event: event["source_kind"],
)
def test_the_finished_program_pays_on_each_trigger(event, tmp_path):
    write_files(tmp_path, fixture(sources_before(len(PAGE))))
    run = api.run(api.compile(tmp_path / APP), event=event | {"event_id": "1"}, rehearse=True)
    while run.waits:
        run = api.resume(run.id, {wait.id: reply(wait) for wait in run.waits})
    assert (run.status, run.result) == ("success", 8400)
