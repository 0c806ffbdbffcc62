"""What the reference toolchain writes, and the command lines that its scripts send."""

import hashlib
import json
import os
import sqlite3
from contextlib import closing

import pytest

from tests.cli.shop import BUY, HOST, PAY
from tests.cli.test_plans import CENTS, PLAN, PLAN_FILE, PROJECT
from touba_core.air.loader import load
from touba_core.project.layout import ConfigError, package_host
from touba_core.runner.schedules import interval_seconds
from touba_core.runner.types import AdmissionError
from touba_core.runtime.agents.requests import descriptor
from touba_core.runtime.program import LoadedProgram

LIBRARY = """module big.tax

function Rate
    gives Int
    do
        give 20

function Hidden
    gives Int
    do
        give 1
"""
CLIENT = """module client

import function {name} from big.tax

strategy Main
    gives Int
    do
        {name}
            into rate
        give rate
"""
CLOCK = """module clock

strategy Tick
    gives Int
    do
        show
            with message as "tick"
        give 1

trigger Often
    on schedule "every 1s"
    runs strategy Tick
    limits
        max_runs_per_day as 2
        timeout_ms as 60000
"""
OFTEN = "trigger:clock/Often"


def install(shop, place):
    package = {
        "name": "big.tax",
        "exports": {"functions": ["function:big.tax/Rate"]},
        "hosts": [{"id": "signer", "path": "hosts/signer.py"}, {"id": "outside", "path": "../x.py"}],
    }
    shop.write(f"{place}/touba.package.json", package)
    (shop.folder / place / "src/big").mkdir(parents=True)
    (shop.folder / place / "src/big/tax.tb").write_text(LIBRARY)
    entry = {"manifest": f"{place}/touba.package.json", "version": "1.0.0"}
    shop.write("touba.project.json", PROJECT | {"packages": [entry]})


@pytest.mark.parametrize("is_author", [False, True])
def test_a_package_gives_its_exports_and_nothing_else(shop, is_author):
    install(shop, "packages/big.tax" if is_author else "vendor/edited")
    if is_author:
        (shop.folder / "touba.project.json").unlink()
        shop.write("touba.package.json", {"name": "client", "dependencies": {"big.tax": "1.0.0"}})
    (source := shop.folder / "src/client.tb").write_text(CLIENT.format(name="Rate"))
    assert shop.result("run", source)[1]["result"] == 20
    source.write_text(CLIENT.format(name="Hidden"))
    done = shop.touba("check", source)
    assert done.returncode == 1
    assert "export" in done.stdout + done.stderr


def test_a_package_that_is_not_installed_is_named(shop):
    shop.write("touba.project.json", PROJECT | {"packages": [{"manifest": "packages/x/touba.package.json"}]})
    done = shop.touba("check", "src/app.tb")
    assert "PackageNotInstalled" in done.stdout + done.stderr


def test_a_host_is_found_in_its_package(shop):
    install(shop, "vendor/edited")
    module = shop.folder.resolve() / "vendor/edited/hosts/signer.py"
    assert package_host("pkg:big.tax/signer", shop.folder / "src") == module
    for reference, words in [
        ("pkg:big.tax/outside", "leads out"),
        ("pkg:big.tax/other", "no host `other`"),
        ("pkg:small/signer", "no package `small`"),
        ("pkg:big.tax", "expected"),
    ]:
        with pytest.raises(ConfigError, match=words):
            package_host(reference, shop.folder)
    module.parent.mkdir()
    module.write_text("def decide(request):\n    return {}\n")
    done = shop.touba(
        "run", *HOST, "src/app.tb", "--entry", "Halt", "--agent-decision-provider", "pkg:big.tax/signer"
    )
    assert done.returncode == 4, done.stderr
    assert shop.reason("run", *PAY, "--human-approval-host", "pkg:big.tax/other") == (2, "ArgumentsInvalid")


def test_a_plan_is_held_to_its_project_and_names_the_trace(shop):
    shop.write("touba.project.json", PROJECT)
    shop.write(
        PLAN_FILE, PLAN | {"project": "../../../touba.project.json", "outputs": {"trace_out": "t.json"}}
    )
    arguments = ("run", "--run-plan", PLAN_FILE)
    assert shop.reason(*arguments, *CENTS) == (0, "completed")
    assert shop.read(".touba/build/dev/t.json")["events"][-1]["kind"] == "run_completed"
    assert shop.reason(*arguments, "--entry", "Halt") == (1, "ProjectEntrypointNotAllowed")
    shop.write("touba.project.json", PROJECT | {"run_profiles": {"dev": {"require_supply_chain_lock": True}}})
    assert shop.reason(*arguments, *CENTS) == (1, "RunPlanInvalid")


def test_the_resource_files_of_a_plan_are_merged_and_held_to_their_digests(shop):
    def prepare(*contents):
        files = []
        for number, resources in enumerate(contents):
            document = {
                "resource_bindings_schema_version": "touba-resource-bindings-v1",
                "resources": resources,
            }
            shop.write(name := f"r{number}.json", document)
            digest = hashlib.sha256((shop.folder / name).read_bytes()).hexdigest()
            files.append({"path": f"../../../{name}", "digest_sha256": f"sha256:{digest}"})
        shop.write(PLAN_FILE, PLAN | {"resource_bindings": files})

    arguments, resource = (
        ("run", "--run-plan", PLAN_FILE, *CENTS),
        {"kind": "decision_provider", "provider": "p"},
    )
    prepare({}, {"agent:app/Nobody": resource})
    assert shop.reason(*arguments) == (1, "ResourceBindingUnknownResource")
    prepare({"agent:app/Clerk": resource}, {"agent:app/Clerk": resource})
    assert shop.reason(*arguments) == (1, "ResourceBindingDuplicate")
    prepare({}, {"agent:app/Clerk": resource})
    assert shop.reason(*arguments) == (0, "completed")
    shop.write("r1.json", {})
    assert "ResourceBindingsPreparationStale" in shop.touba(*arguments).stderr
    assert shop.started == ["Pay"]


def test_a_profile_beside_a_file_is_looked_up_in_the_project(shop):
    shop.write("touba.project.json", PROJECT)
    assert shop.reason("run", *PAY, "--profile", "dev") == (0, "completed")
    assert "ProjectRunProfileUnknown" in shop.touba("run", *PAY, "--profile", "other").stderr
    assert "demands a lock" in shop.touba("run", *PAY, "--profile", "prod").stderr


def test_a_summary_and_a_checkpoint_name_the_approval_and_the_store_gets_each_trace(shop):
    outputs = ("--output", "run-summary", "--trace-store", "kept/traces.sqlite")
    paused = json.loads(shop.touba("run", *BUY, *outputs, "--human-checkpoint-out", "c.json").stdout)
    assert (paused["status"], paused["completed_at"]) == ("approval_pending", None)
    [pending], checkpoint = paused["approvals_pending"], shop.read("c.json")
    assert checkpoint["approval_ref"] == pending["approval_ref"] == shop.ref("Buy", "approval")
    request = {"request_id": pending["request_id"], "run_id": paused["run_id"]}
    assert checkpoint["approval_state"] == {"requests": {pending["approval_ref"]: request}}

    resume = ("run", "src/app.tb", *HOST, *shop.decision(), "--human-resume-checkpoint")
    shop.write("edited.json", checkpoint | {"approval_ref": "other"})
    assert shop.reason(*resume, "edited.json") == (1, "HumanApprovalCheckpointIntegrityMismatch")
    ended = json.loads(shop.touba(*resume, "c.json", *outputs).stdout)
    assert (ended["status"], ended["started_at"]) == ("succeeded", paused["started_at"])
    assert [one["budgets"]["tool_calls_used"] for one in (paused, ended)] == [1, 2]
    with closing(sqlite3.connect(shop.folder / "kept/traces.sqlite")) as database:
        rows = database.execute("SELECT trace FROM touba_lsp_traces_v1").fetchall()
    assert [json.loads(row)["events"][-1]["payload"]["status"] for (row,) in rows] == ["stopped", "success"]


def test_a_summary_lists_a_refusal(shop):
    done = shop.touba("run", *PAY, "--manifest", "gone.json", "--output", "run-summary")
    summary = json.loads(done.stdout)
    assert (done.returncode, summary["status"]) == (1, "refused")
    assert [one["code"] for one in summary["refusals"]] == ["ManifestInvalid"]


@pytest.fixture
def clock(shop):
    (shop.folder / "src/clock.tb").write_text(CLOCK)
    triggers = {OFTEN: {"enabled": True, "source": {"kind": "schedule"}}}
    shop.write("m.json", {"manifest_version": "touba-manifest-v1", "bindings": {}, "triggers": triggers})
    return "src/clock.tb", "--manifest", "m.json"


def test_a_schedule_ends_at_the_first_run_that_does_not_succeed(shop, clock):
    code, result = shop.result("trigger", "run", *clock, "--trigger", OFTEN, "--max-runs", 5)
    assert code == 1
    assert [one["reason"] for one in result["result"]] == ["completed", "completed", "TriggerRateLimited"]
    assert [one["text"] for one in result["messages"]] == ["tick", "tick"]
    assert [one["kind"] for one in result["trace"]["events"]].count("run_completed") == 3
    assert (
        "needs --manifest"
        in shop.touba("trigger", "run", clock[0], "--trigger", OFTEN, "--max-runs", 1).stderr
    )


@pytest.mark.parametrize("schedule", ["daily", "every 0s", "every 25d", "every 1w"])
def test_a_schedule_that_is_no_interval_is_refused(schedule):
    assert interval_seconds("every 24d") == 24 * 86400
    with pytest.raises(AdmissionError, match="cannot be run") as raised:
        interval_seconds(schedule)
    assert raised.value.code == "TriggerScheduleUnsupported"


def payloads(shop, *arguments):
    return {one["kind"]: one["payload"] for one in shop.result("run", *arguments)[1]["trace"]["events"]}


def test_a_schedule_has_no_payload_and_a_refused_event_names_its_target(shop, clock):
    event = {"trigger_ref": OFTEN, "event_id": "1", "source_kind": "schedule", "payload": {"a": 1}}
    first, again = (payloads(shop, *clock, "--trigger-event-json", json.dumps(event)) for _ in range(2))
    assert "arguments_present" not in first["trigger_event_received"]
    assert first["trigger_event_accepted"]["arguments_source"] == "trigger"
    assert again["trigger_event_refused"]["target_ref"] == "strategy:clock/Tick"
    assert again["failure_detected"]["selected_ref"] == "strategy:clock/Tick"


def test_a_call_that_is_not_made_is_placed_in_the_trace(shop):
    assert payloads(shop, *PAY, "--max-tool-calls", 0)["failure_detected"]["selected_ref"] == "tool:app/Pay"
    assert payloads(shop, *PAY, "--cancel-before-dispatch")["dispatch_refused_cancelled"]["trace_context"]


@pytest.mark.parametrize("command", ["package", "supply-chain", "trigger serve"])
def test_a_command_of_the_reference_gives_the_path_that_we_hide(shop, command):
    for name, text in (("ours", "from touba_core.cli.main import main"), ("theirs", "#!/usr/bin/env node")):
        (shop.folder / name).mkdir()
        (shop.folder / name / "touba").write_text(text)
        (shop.folder / name / "touba").chmod(0o755)
    path = os.pathsep.join(str(shop.folder / name) for name in ("ours", "theirs"))
    done = shop.touba(*command.split(), PATH=path)
    assert done.returncode == 2
    assert f"does not offer `{command}`" in done.stderr
    assert str(shop.folder / "theirs/touba") in done.stderr


def test_a_capability_with_no_description_gets_one_from_its_signature(shop):
    program = LoadedProgram(load(json.dumps(shop.air)))
    text = descriptor(program, "strategy:app/PayNow")["description"]
    assert text == "strategy PayNow: pay now; inputs: cents; output: builtin:Text; nested uses: 1"
