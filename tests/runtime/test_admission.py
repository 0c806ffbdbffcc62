import json
import re
from pathlib import Path
from threading import Timer

import pytest

from tests.runtime.bench import SECRET
from touba_core.runtime import errors
from touba_core.runtime.advice import REMEDIES, explain, explain_event
from touba_core.runtime.cancellation import Cancellation

PROGRAM = """
    tool Pay
        takes cents as Int
        gives Text
        requires network
    skill Inner
        gives Text
        uses Pay
        do
            Pay
                with cents as 1
                into receipt
            give receipt
    strategy Run
        uses Inner
        do
            Inner
    """


def resources(project):
    entries = {"memory:app/Gone": {"kind": "memory_backend", "provider": "pg"}}
    document = {"resource_bindings_schema_version": "touba-resource-bindings-v1", "resources": entries}
    return {"resource_bindings": project.module("resources.json", json.dumps(document))}


@pytest.mark.parametrize(
    ("spoil", "code", "words"),
    [
        (
            lambda project: project.air.update(air_schema_version="v2"),
            "AirInvalid",
            "MachineVersionUnsupported",
        ),
        (lambda project: {"entry": "strategy:app/Rum"}, "EntryNotFound", "Did you mean `strategy:app/Run`?"),
        (
            lambda project: project.air["definitions"].update(skills=[], strategies=[]),
            "MissingEntry",
            "no strategy",
        ),
        (
            lambda project: project.binding("Pay").update(effect_contract=None),
            "ManifestInvalid",
            "ToolBindingReviewRequired",
        ),
        (lambda project: {"manifest": project.folder / "gone.json"}, "ManifestInvalid", "No such file"),
        (lambda project: {"manifest": project.module("m.json", '{\n"a": 1,}')}, "ManifestInvalid", "line 2"),
        (lambda project: project.profile["KEY"].update(source="vault"), "SecretsInvalid", "`source` must be"),
        (
            lambda project: project.module(".env", f"A=1\n\n{SECRET}\n") and None,
            "SecretsInvalid",
            "on line 3",
        ),
        (resources, "ResourceBindingUnknownResource", "memory:app/Gone"),
        (lambda project: {"human_decisions": []}, "HumanDecisionsInvalid", "must be an object"),
        (lambda project: {"user_inputs": "a"}, "UserInputsInvalid", "must be an object"),
        (lambda project: {"agent_decisions": {"agent:app/A": 1}}, "AgentDecisionsInvalid", "target_ref"),
        (
            lambda project: {"provider_metadata": {"colour": "red"}},
            "InvalidAgentDecisionProvider",
            "`model_id`",
        ),
        (lambda project: {"event": []}, "TriggerEventInvalid", "must be an object"),
        (lambda project: {"run_id": "../up"}, "ArgumentsInvalid", "letters"),
        (lambda project: {"run_id": "rehearsal-1"}, "ArgumentsInvalid", "rehearsal"),
    ],
)
def test_nothing_runs_and_the_message_names_the_cause(bench, spoil, code, words):
    project = bench(PROGRAM)
    seen = project.run(**spoil(project) or {})
    assert (seen.reason, seen.kinds, project.started) == (code, ["admission_refused"], [])
    assert words in seen.failure.message
    assert explain(seen.result).remedy == REMEDIES[code]


def test_a_cancellation_does_not_wait_for_a_module_that_hangs_as_it_loads(bench):
    project, request = bench(PROGRAM), Cancellation()
    provider = project.module("provider.py", "import time\ntime.sleep(600)")
    Timer(0.2, request.request).start()
    assert (project.run(provider=provider, cancellation=request).reason, project.started) == ("cancelled", [])


def test_a_failure_is_explained_from_its_trace_with_or_without_our_own_keys(bench):
    project = bench(PROGRAM)
    project.binding("Pay")["grants"] = []
    trace = project.run().result["trace"]
    expected = (
        "ToolCapabilityNotGranted",
        "The binding of `Pay` does not grant `network`.",
        ["strategy:app/Run", "skill:app/Inner", "tool:app/Pay"],
        "If the tool should have it, add `network` to the `grants` of `tool:app/Pay` in the manifest.",
        "node:graph:skill:app/Inner:1",
    )
    assert explain(trace) == expected
    for event in trace["events"]:
        event["payload"].pop("call_chain", None)
        event["payload"].pop("origin_node_id", None)
    assert (explain(trace), explain_event(trace, 0)) == (expected, None)


@pytest.mark.parametrize("trace", [None, [], {"events": 1}, {"events": [1, {"payload": []}]}])
def test_what_is_no_trace_has_no_explanation(trace):
    assert explain(trace) is None


def test_every_code_has_a_remedy_and_is_named_by_a_test():
    named = set()
    for path in Path(__file__).parents[1].glob("*/**/test_*.py"):
        named.update(re.findall(r"\w+", path.read_text(encoding="utf-8")))
    every = {*errors.BY_NAME, *errors.Admission}
    assert (every - named, every ^ REMEDIES.keys()) == (set(), set())
