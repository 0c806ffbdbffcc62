"""The words for trace events."""

import pytest

from touba_core.runner.events import Label, label_of, step_of

SIGNED = {"decision": "approved", "signer_ref": "ann", "attested_roles": ["cfo", "clerk"]}
CHOICE = {"action": "select_capability", "selected_ref": "tool:m/Pay"}
WRITE = {"effect_contract_kind": "external_write"}
DISPATCH = {"tool_ref": "tool:m/Pay", "status": "started", "phase": "dispatch"}
# For each kind and payload, its words in a real run.
CASES = [
    ("run_started", {}, Label("Started")),
    ("run_completed", {"status": "success", "reason": "completed"}, Label("Finished")),
    (
        "run_completed",
        {"status": "stopped", "reason": "explicit_stop"},
        Label("Stopped", "The program reached `stop`"),
    ),
    (
        "run_completed",
        {"status": "stopped", "reason": "user_input_pending"},
        Label("Paused", "When this was recorded, it waited for an answer"),
    ),
    ("run_completed", {"status": "cancelled", "reason": "kill_switch"}, Label("Cancelled", "Kill switch")),
    (
        "run_completed",
        {"status": "success", "events_omitted": 9},
        Label("Finished", "9 events of plain computation were left out"),
    ),
    ("binding_created", {"binding": "twice"}, Label("Bound twice")),
    ("branch_evaluated", {"selected_edge_role": "then"}, Label("Tested", "→ then", "program")),
    ("loop_evaluated", {"iteration_index": 1, "condition_result": True}, Label("Loop", "pass 2")),
    (
        "loop_evaluated",
        {"iteration_index": 1, "condition_result": False},
        Label("Loop", "ended after 1 pass"),
    ),
    ("human_approval_requested", {}, Label("Asked for approval")),
    (
        "human_approval_decided",
        SIGNED,
        Label("Approved the request", "by an attested signer as cfo, clerk", "person"),
    ),
    ("human_approval_decided", {"decision": "expired"}, Label("Approval expired")),
    ("user_interaction_answered", {}, Label("Answered a question", by="person")),
    ("agent_decision_recorded", CHOICE, Label("Chose Pay", by="model")),
    (
        "agent_decision_recorded",
        CHOICE | {"decision_source": "single_capability"},
        Label("Chose Pay", "its only capability", "program"),
    ),
    ("agent_decision_recorded", {"action": "answer_directly"}, Label("Chose to answer", by="model")),
    (
        "agent_decision_provider_retry_scheduled",
        {"notice": "Busy.", "delay_ms": 5},
        Label("Waiting", "Busy."),
    ),
    ("tool_binding_authorized", WRITE, Label("Tool binding authorized", "external write")),
    ("tool_execution_status", DISPATCH, Label("Calling Pay")),
    (
        "tool_execution_status",
        {"effect_status": "unknown"},
        Label("Tool execution status", "it is not known whether it wrote"),
    ),
    (
        "failure_detected",
        {"runtime_error_code": "NotGranted", "failure_family": "authority"},
        Label("Refused: NotGranted"),
    ),
    ("failure_detected", {}, Label("Failed: no code")),
    ("fallback_selected", {}, Label("Took the fallback", by="program")),
    (
        "parallel_group_admitted",
        {"count": 3, "max_concurrency": 2},
        Label("Parallel", "3 branches, 2 at a time"),
    ),
    ("parallel_group_started", {"count": 1}, Label("Parallel", "1 branch")),
    ("parallel_group_started", {}, Label("Parallel")),
    ("parallel_branch_started", {"index": 0}, Label("Branch 1")),
    ("parallel_branch_started", {}, Label("Branch ?")),
    ("moon_rose", {"reason": "late_evening"}, Label("Moon rose", "late evening")),
]


def event(kind, payload, run_id="run-1"):
    return {"kind": kind, "payload": payload, "run_id": run_id}


@pytest.mark.parametrize(("kind", "payload", "label"), CASES)
def test_a_label_says_only_what_its_event_does(kind, payload, label):
    assert label_of(event(kind, payload)) == label


def test_a_label_has_the_words_of_the_line_of_progress():
    stepped = [(str(step), label) for *made, label in CASES if (step := step_of(event(*made)))]
    assert len(stepped) > 5
    for line, label in stepped:
        assert line in (label.title, f"{label.title} {label.note}")


def test_a_rehearsal_credits_no_person_or_model_and_claims_no_write():
    def played(kind, payload):
        return label_of(event(kind, payload, "rehearsal-1"))

    assert played("human_approval_decided", SIGNED) == Label("Approved the request", "as cfo, clerk", "you")
    assert played("agent_decision_recorded", CHOICE).by == "you"
    assert played("tool_execution_status", DISPATCH) == Label("Playing Pay", by="you")
    assert played("tool_binding_authorized", WRITE).note is None


def test_a_later_segment_is_resumed():
    assert label_of({"kind": "run_started", "sequence_index": 12}).title == "Resumed"


@pytest.mark.parametrize("odd", [None, 7, 1.5, "", "x", [[]], {"a": {}}, True])
def test_an_event_of_any_shape_gets_a_title(odd):
    for kind, payload, _ in CASES:
        for damaged in (odd, *(payload | {key: odd} for key in payload)):
            assert label_of(event(kind, damaged, odd) | {"message": odd}).title
