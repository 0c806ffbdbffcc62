"""`docs/tour.md`, followed as by a reader: each example is added to a project, and each command is run."""

import json
import re
import shlex

import pytest

from tests.cli.command import touba
from tests.docs.examples import FENCE, blocks, fixture, merged
from tests.support import check, write_files
from touba_core import api
from touba_core.base.codes import Hint
from touba_core.cli.manual import pages

PAGE = pages()["tour"].text
STEPS = list(FENCE.finditer(PAGE))
APP, CLAIMS = "src/rail/app.tb", "src/rail/claims.tb"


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


def test_each_command_succeeds_and_prints_what_is_shown(tmp_path):
    ran = []
    for step in STEPS:
        if step[1] == "touba":
            write_files(tmp_path, fixture(sources_before(step.end())))
        elif step[1] == "json" and "scenario_version" in step[2]:
            path = tmp_path / re.findall(r"`(scenarios/\S+)`", PAGE[: step.start()])[-1]
            path.parent.mkdir(exist_ok=True)
            path.write_text(step[2])
        elif step[1] == "console":
            for command, shown in re.findall(r"(?m)^\$ touba (.*)\n((?:[^$].*\n)*)", step[2]):
                done = touba(*shlex.split(command), cwd=tmp_path)
                assert done.returncode == 0, done.stderr
                assert shown.strip() in done.stdout + done.stderr
                ran.append(command.split()[0])
    assert ran == ["init", "check", "run", "test"]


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


def test_the_lines_for_the_manifest_enable_the_schedule(tmp_path):
    write_files(tmp_path, fixture(sources_before(len(PAGE))))
    (lines,) = (text for text in blocks("tour", "json") if text.startswith('"triggers"'))
    manifest = tmp_path / "touba.manifest.json"
    event = {"trigger_ref": "trigger:rail.app/Hourly", "source_kind": "schedule", "event_id": "1"}
    reasons = []
    for more in ({}, json.loads(f"{{{lines}}}")):
        manifest.write_text(json.dumps({"manifest_version": "touba-manifest-v1", "bindings": {}} | more))
        reasons.append(api.run(api.compile(tmp_path / APP), event=event, manifest=manifest).reason)
    assert reasons == ["TriggerDisabled", "ToolBindingMissing"]
