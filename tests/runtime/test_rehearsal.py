import json
import re
from collections import Counter

import jsonschema
import pytest

from tests.programs import valid_programs
from tests.runtime.bench import Bench
from touba_core.manifest.samples import sample_value
from touba_core.runtime.admission import load_program
from touba_core.runtime.advice import explain
from touba_core.runtime.program import inputs_of

PROGRAM = """
    type Receipt
        number is Text format "digits" length 4..8
        parts are List of Receipt
    tool Refund
        description "Refunds."
        takes order as Text
        gives Receipt
        requires network, secret_read
        secrets KEY
    tool Erase
        gives Text
    agent Clerk
        responsibility "Refund the order."
        takes order as Text
        gives Receipt
        uses Refund
        callable_by strategy Run
    strategy Run
        gives Receipt
        uses Clerk
        do
            human.approve
                with context as "o-17"
                with role as "finance"
                with distinct_from as "initiator"
                into approval
            Clerk
                with order as "o-17"
                into receipt
            give receipt
    """
BARE = {"rehearse": True, "manifest": None, "secrets": None}
# What a valid program can bring on itself, with a limit, a zero or one of the language's leniencies.
AUTHORS_OWN = re.compile(
    r"RuntimeFailure|RecordValueInvalid|ToolInputSchemaInvalid|InvalidHumanApprovalPolicy|\w+Exceeded"
    r"|AgentCapabilityDescriptionRequired"
)


def played_to_the_end(project, seen):
    kinds = []
    while seen.waits and not seen.failure and len(kinds) < 200:
        for wait in seen.waits:
            jsonschema.validate(wait.sample, wait.schema)
        kinds += (wait.kind for wait in seen.waits)
        seen = project.resume(seen, *(wait.sample for wait in seen.waits))
    return seen, kinds


@pytest.mark.parametrize("keys", [BARE, {"rehearse": True}])
def test_samples_take_a_run_to_its_end_with_no_handler_and_no_secret(bench, keys):
    project = bench(PROGRAM)
    (project.folder / ".env").write_text("a line that would not load")
    seen, kinds = played_to_the_end(project, project.run(**keys))
    assert (seen.value, kinds, project.started) == (
        {"number": "0000", "parts": []},
        ["approval", "decision", "tool", "decision"],
        [],
    )
    assert (seen.run_id.startswith("rehearsal-"), seen.payloads("run_started")[0]["rehearsal"]) == (
        True,
        True,
    )


@pytest.mark.parametrize(
    ("signer", "code"),
    [
        ({"roles": ["sales"]}, "HumanApprovalRoleRequired"),
        ({"subject_ref": "initiator"}, "HumanApprovalSignerConflict"),
    ],
)
def test_another_signer_is_refused_and_the_author_can_try_again(bench, signer, code):
    project = bench(PROGRAM)
    refused = project.resume(project.run(**BARE), {"decision": "approved", **signer})
    assert (refused.reason, project.resume(refused, "approved").waits[0].kind) == (code, "decision")


def test_a_forbidden_capability_meets_the_real_refusal(bench):
    project = bench(PROGRAM)
    seen = project.resume(project.resume(project.run(**BARE), "approved"), {"target_ref": "tool:app/Erase"})
    assert (seen.reason, project.store.unfinished()) == ("AgentCapabilityNotAllowed", [])
    assert explain(seen.result).chain == ["strategy:app/Run", "agent:app/Clerk"]


def test_the_manifest_and_the_types_hold(bench):
    project = bench(PROGRAM)
    answers = {"tool:app/Refund": {"ok": True, "value": {"number": "1", "parts": []}}}
    assert (
        project.run({"order": "o"}, entry="Refund", answers=answers, **BARE).reason
        == "ToolOutputSchemaInvalid"
    )
    project.binding("Refund")["grants"] = ["secret_read"]
    assert played_to_the_end(project, project.run(rehearse=True))[0].reason == "ToolCapabilityNotGranted"


def test_a_decision_is_charged_once_though_it_waits(bench):
    project = bench(PROGRAM)
    assert (
        played_to_the_end(project, project.run(**BARE, limits={"max_provider_calls": 2}))[0].reason
        == "completed"
    )


def test_every_entry_of_every_valid_program_can_be_rehearsed(tmp_path):
    endings = Counter()
    for sample in valid_programs():
        project = Bench(tmp_path, sample.fixture)
        program = load_program(json.dumps(project.air))
        for ref, entry in program.callables.items():
            if program.kind_of(ref) in ("strategy", "skill", "function"):
                inputs = {one.name: sample_value(one.type_ref, program.types) for one in inputs_of(entry)}
                started = project.run(inputs, entry=ref, max_loop_iterations=3, **BARE)
                seen, _ = played_to_the_end(project, started)
                endings[seen.reason] += 1
                assert not seen.failure or AUTHORS_OWN.fullmatch(seen.reason), (sample.origin, seen.failure)
    assert endings["completed"] > 100
