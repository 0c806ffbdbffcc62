import json

import pytest

from tests.runtime.bench import SECRET
from touba_core.runtime import runs
from touba_core.runtime.options import Options
from touba_core.runtime.state import ledgers

PROGRAM = """
    tool Note
        takes order as Text
        gives Text
    strategy Handle
        takes order as Text, tries as Int
        gives Text
        uses Note
        do
            Note
                with order as order
                into noted
            give f"{order} {text(tries)}"
    trigger Hook
        on request POST "/orders"
        runs strategy Handle
        with order as payload.order.number
        with tries as 3
        limits
            max_runs_per_day as 2
            timeout_ms as 60000
    """
HOOK = "trigger:app/Hook"
EVENT = {"trigger_ref": HOOK, "event_id": "e1", "source_kind": "request"}
WITH_ORDER = EVENT | {"arguments": {"order": "o-17"}}


def test_an_event_brings_arguments_or_a_payload_for_the_map(bench):
    project = bench(PROGRAM)
    seen = project.run(event=EVENT | {"payload": {"order": {"number": "o-17"}, "other": 1}})
    assert (seen.value, seen.result["trace"]["run"]["entry_ref"]) == ("o-17 3", HOOK)
    assert [kind for kind in seen.kinds if kind.startswith("trigger")] == [
        f"trigger_{kind}"
        for kind in ("event_received", "event_accepted", "execution_started", "execution_completed")
    ]
    assert "o-17" not in repr(seen.events)
    project.manifest["triggers"][HOOK]["payload"] = {"map": {"order": "$.id"}}
    assert (
        project.run(event=EVENT | {"event_id": "e2", "payload": {"id": "a"}, "arguments": {"tries": 1}}).value
        == "a 1"
    )


def test_an_event_runs_once_and_a_day_has_its_limit(bench, monkeypatch):
    monkeypatch.setattr(ledgers, "now", lambda: "2025-01-01T23:59:59.999Z")
    project = bench(PROGRAM)
    reasons = [project.run(event=WITH_ORDER | {"event_id": name}).reason for name in "aabc"]
    assert (reasons, len(project.log)) == (
        ["completed", "TriggerReplayRejected", "completed", "TriggerRateLimited"],
        2,
    )
    assert (
        project.run(event=WITH_ORDER | {"event_id": "d"}, trigger_state=project.folder).reason
        == "TriggerStateUnavailable"
    )
    monkeypatch.setattr(ledgers, "now", lambda: "2025-01-02T00:00:00.000Z")
    assert project.run(event=WITH_ORDER | {"event_id": "c"}).reason == "completed"


def activation(**changes):
    return lambda project: project.manifest["triggers"][HOOK].update(changes)


def in_air(**changes):
    return lambda project: project.definition("Hook").update(changes)


@pytest.mark.parametrize(
    ("event", "spoil", "code", "reason", "check"),
    [
        ({"event_id": " "}, None, "TriggerPayloadInvalid", "missing_event_id", "payload"),
        ({"trigger_ref": "trigger:app/Gone"}, None, "TriggerUnknown", "trigger_unknown", "air_trigger"),
        (
            {},
            in_air(target_ref="tool:app/Note"),
            "TriggerTargetKindUnsupported",
            "target_kind_unsupported",
            "target_kind",
        ),
        ({}, in_air(target_ref="strategy:app/Gone"), "TriggerTargetMissing", "target_missing", "target_ref"),
        (
            {},
            lambda project: project.manifest.pop("triggers"),
            "TriggerDisabled",
            "trigger_not_enabled",
            "manifest_trigger",
        ),
        ({}, activation(enabled=False), "TriggerDisabled", "trigger_disabled", "manifest_enabled"),
        ({"source_kind": "schedule"}, None, "TriggerSourceMismatch", "event_source_mismatch", "event_source"),
        (
            {},
            activation(source={"kind": "schedule"}),
            "TriggerSourceMismatch",
            "manifest_source_mismatch",
            "manifest_source",
        ),
        (
            {},
            activation(limits={"max_runs_per_day": 3}),
            "TriggerLimitExceeded",
            "manifest_limit_exceeds_air",
            "limits",
        ),
        ({"arguments": {}}, None, "TriggerPayloadInvalid", "payload_invalid", "target_arguments"),
        (
            {"arguments": {"order": "o", "more": 1}},
            None,
            "TriggerPayloadInvalid",
            "payload_invalid",
            "target_arguments",
        ),
        ({"payload": {"order": 1}}, None, "TriggerPayloadInvalid", "payload_invalid", "target_arguments"),
        (
            {"payload": {"order": {"number": "x" * 70_000}}},
            None,
            "TriggerPayloadInvalid",
            "payload_invalid",
            "target_arguments",
        ),
    ],
    ids=range(13),
)
def test_a_refusal_is_the_same_in_a_run_and_in_a_dry_run(bench, event, spoil, code, reason, check):
    project = bench(PROGRAM)
    if spoil:
        spoil(project)
    seen = project.run(event=WITH_ORDER | event)
    assert (seen.reason, seen.payloads("trigger_event_refused")[0]["reason"], project.started) == (
        code,
        reason,
        [],
    )
    report = runs.dry_run(json.dumps(project.air), WITH_ORDER | event, Options(**project.save()))
    assert (report["runtime_error_code"], report["reason"], report["checks"][-1]["check"]) == (
        code,
        reason,
        check,
    )
    assert not (project.folder / ".touba").exists()


@pytest.mark.parametrize("arguments", [{"order": SECRET}, {SECRET: 1}])
def test_a_secret_in_an_event_is_refused(bench, arguments):
    assert bench(PROGRAM).run(event=EVENT | {"arguments": arguments}).reason == "SecretValueInTriggerArgument"


def test_a_strategy_that_outlasts_its_trigger_fails(bench):
    project = bench(PROGRAM)
    activation(limits={"timeout_ms": 1})(project)
    seen = project.run(event=WITH_ORDER)
    assert (seen.reason, seen.kinds.count("trigger_execution_failed")) == ("TriggerLimitExceeded", 1)


def test_a_triggered_run_can_pause_and_is_no_replay_of_itself(bench):
    project = bench(PROGRAM)
    project.binding("Note")["approval_policy"] = {}
    assert project.resume(project.run(event=WITH_ORDER), "approved").value == "o-17 3"
