import json
import re
from pathlib import Path

import pytest

from tests.cli.shop import BUY, PAY
from tests.cli.test_plans import PLAN
from tests.runtime.bench import SECRET
from tests.scenarios.bank import SEND, payment

RESOURCES = {
    "resource_bindings_schema_version": "touba-resource-bindings-v1",
    "resources": {
        "memory:app/Notes": {"kind": "memory_backend", "provider": "files", "config": {"dir": "x"}}
    },
}
REFERENCE_TRACE = (
    Path(__file__).parents[3] / "shared/corpus/runtime/agent-interface-v1/agent-interface-v1.trace.json"
)


def facts(shop, name):
    return json.loads(shop.touba("inspect", name, "--json").stdout)["artifacts"][0]["facts"]


def steady(text):
    return re.sub(r"\d\d:\d\d:\d\d\.\d+Z|(?<=sha256:)\w+|(?<=handler: ).*", "…", text)


@pytest.mark.parametrize(
    "name", ["src/app.tb", "app.air.json", "touba.manifest.json", "plan.json", "bound.json"]
)
def test_the_report_of_each_kind(shop, snapshot, name):
    shop.write("plan.json", PLAN)
    shop.write("bound.json", RESOURCES)
    done = shop.touba("inspect", name)
    assert done.returncode == 0
    assert steady(done.stdout) == snapshot


def test_a_failed_run_gives_its_cause_its_calls_and_what_to_change(installed, snapshot):
    installed.plan("Pay", "sys.exit(1)")
    installed.touba("run", *BUY, *installed.decision(), "--max-steps=9", "--run-id=one", "--trace-out=t.json")
    done = installed.touba("inspect", "t.json", "--report-out", "out/r.inspect.txt")
    assert done.returncode == 0
    assert (installed.folder / "out/r.inspect.txt").read_text() == done.stdout
    assert steady(done.stdout) == snapshot


def test_a_refusal_and_a_rehearsal_in_run_results(shop):
    shop.write("refused.json", shop.result("run", *PAY, "--entry", "Gone")[1])
    assert facts(shop, "refused.json")["failure"]["code"] == "EntryNotFound"
    shop.write("played.json", shop.result("run", "src/app.tb", "--entry", "Greet", "--rehearse")[1])
    shown = shop.touba("inspect", "--trace", "played.json").stdout
    assert "== run_result (rehearsal): played.json" in shown
    assert "prompt: Your name?" in shown


def test_several_files_are_held_against_their_air(shop):
    shop.touba("run", *PAY, "--trace-out", "t.json")
    shop.binding("Pay")["grants"].remove("network")
    shop.save()
    flags = ("--air", "app.air.json", "--manifest", "touba.manifest.json", "--trace", "t.json", "--json")
    report = json.loads(shop.touba("inspect", *flags).stdout)
    assert report["artifact"] == "multi_artifacts"
    assert report["comparison"][0] == "t.json: It records a run of this AIR."
    assert "ManifestGrantMissing" in report["comparison"][1]


def test_a_source_is_reported_without_what_it_imports(shop):
    shop.module(
        "lone.tb", "module lone\nimport tool Pay from gone.away\nlimits run\n    max_steps as 5 # few\n"
    )
    found = facts(shop, "lone.tb")
    assert (found["imports"], found["budgets"]) == (["import tool Pay from gone.away"], ["max_steps as 5"])
    assert found["problems"] == []


def test_a_file_with_problems_is_still_reported_and_shows_no_pasted_secret(shop):
    shop.binding("Pay").update(effect_contract=None, secrets=[SECRET], grants=["\x1b[2J"])
    shop.save()
    shop.module("cut.tb", "module cut\ntool Pay\n    takes as\n")
    done = shop.touba("inspect", "touba.manifest.json", "cut.tb")
    assert done.returncode == 1
    for words in ("ToolBindingReviewRequired", "effect: not reviewed", "<U+001B>[2J", " at line 3: "):
        assert words in done.stdout


def test_a_scenario_is_reported_without_its_values(shop):
    shop.write("a.scenario.json", payment({"result": "r-1"}))
    found = facts(shop, "a.scenario.json")
    assert (found["inputs"], found["tools"], found["problems"]) == (["order"], [SEND], [])
    assert "r-1" not in repr(found)


def trace(*events):
    return json.dumps({"trace_protocol_version": "touba-trace-v1", "run": {"run_id": "r"}, "events": events})


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "is empty"),
        ('{"events": [', "line 1"),
        ("[" * 100_000, "nests too deeply"),
        ("[]", "It is not a .tb file"),
        ('{"air_schema_version": "touba-air-v2"}', "is not `touba-air-v1`"),
        ('{"air_schema_version": "touba-air-v1"}', " at $"),
        ('{"schema_version": "touba-run-result-v1"}', "has no `trace`"),
        (trace(), "lacks"),
        (trace(7), "`events[0]` has no `kind`"),
        (trace({"kind": "x", "payload": [{"raw_payload": 1}]}), "TraceSensitiveFieldForbidden"),
    ],
    ids=lambda text: text[:20],
)
def test_a_damaged_file_gets_a_clear_error(shop, text, words):
    shop.module("x.json", text)
    done = shop.touba("inspect", "x.json")
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith("Error: x.json")
    assert words in done.stderr


def spoilt(value, junk):
    """Copies of a JSON value, each with one part replaced."""
    yield junk
    parts = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, part in parts:
        for changed in spoilt(part, junk):
            copy = value.copy()
            copy[key] = changed
            yield copy


def test_no_part_of_a_file_can_be_so_wrong_that_the_report_breaks(shop):
    result = shop.result("run", "src/app.tb", *PAY[5:], "--max-steps", 5)[1]
    codes = set()
    for document in (result, shop.manifest, PLAN, RESOURCES, payment()):
        for changed in spoilt(document, [{}]):
            shop.write("x.json", changed)
            codes.add(shop.touba("inspect", "x.json").returncode)
    assert codes == {0, 1, 2}


def test_bad_usage(shop):
    assert "Name a file" in shop.touba("inspect").stderr
    assert "its flag expects `trace`" in shop.touba("inspect", "--trace", "app.air.json").stderr
    assert "would overwrite" in shop.touba("inspect", "app.air.json", "--report-out", "src/app.tb").stderr


@pytest.mark.skipif(not REFERENCE_TRACE.exists(), reason="The reference's corpus is not here.")
def test_a_trace_of_the_reference(shop):
    found = facts(shop, REFERENCE_TRACE)
    assert (found["status"], found["topics"]["agents"], found["problems"]) == ("success", 10, [])
