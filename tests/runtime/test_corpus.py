"""The reference's own cases and schemas, if its corpus lies beside the checkout."""

import json
import re
import sys

import pytest

from tests.runtime.bench import CORPUS, HANDLER, SECRET
from tests.runtime.test_rehearsal import BARE, played_to_the_end

pytestmark = pytest.mark.skipif(not CORPUS.is_dir(), reason="There is no corpus beside the checkout.")


def source(pattern):
    return next(CORPUS.glob(pattern)).read_text(encoding="utf-8")


def test_the_first_run(bench):
    project = bench(source("governed-first-run/refunds.tb"))
    assert project.run(entry="PreviewRefund").shown == ["Refund preview", "demo-order"]
    assert project.run(entry="PreviewRefund", limits={"max_steps": 1}).reason == "StepBudgetExceeded"
    assert project.run(manifest=None, secrets=None).reason == "human_approval_pending"
    assert played_to_the_end(project, project.run(**BARE))[0].status == "success"


@pytest.mark.parametrize(
    ("name", "reason", "starts"),
    [
        ("positive", "completed", True),
        ("missing-binding", "ToolBindingMissing", False),
        ("missing-network-grant", "ToolCapabilityNotGranted", False),
        ("missing-secret-grant", "SecretRequiredButNotBound", False),
        ("handler-error", "ToolHandlerReportedError", True),
    ],
)
def test_the_bindings(bench, name, reason, starts):
    project = bench(source("tool-binding-v1/source/*.tb"))
    project.manifest = json.loads(source(f"tool-binding-v1/manifests/*.{name}.json"))
    for binding in project.manifest["bindings"].values():
        binding["handler"] |= {
            "command": sys.executable,
            "args": [str(HANDLER), str(project.folder)],
            "cwd": ".",
        }
    value = {"body": "b", "inherited_env_visible": False, "secret_value_in_stdin": False}
    project.plan("FetchSource", f"reply.update(ok={name != 'handler-error'}, value={value})")
    assert (project.run({"request": {"query": "source-a"}}).reason, bool(project.log)) == (reason, starts)
    for entry in project.log:
        assert (entry["environment"]["SEARCH_API_KEY"], SECRET in repr(entry["request"])) == (SECRET, False)


def test_the_events_of_an_agent(bench):
    expected = json.loads(source("agent-interface-v1/*.trace.json"))["events"]
    metadata = next(
        event["payload"]["provider_metadata"] for event in expected if "provider_metadata" in event["payload"]
    )
    project = bench(source("agent-interface-v1/*.tb"))
    answer = {"action": "answer_directly", "result": {"verdict": "approved"}}
    provider = project.module(
        "provider.py", f"provider_metadata = {metadata}\ndef decide(request): return {answer}"
    )
    seen = project.run({"request": {"summary": "Review fixture"}}, provider=provider, run_id="run-1")
    for event in seen.events:
        del event["observed_at"]
        event.get("air_ref", {}).pop("source_ref", None)
    assert seen.value == answer["result"]
    assert json.loads(re.sub(r"invocation:[0-9a-f-]+", "invocation:1", json.dumps(seen.events))) == expected
