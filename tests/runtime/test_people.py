import pytest

from tests.runtime.bench import SECRET
from touba_core.runtime import admission
from touba_core.runtime.human import approvals

PROGRAM = """
    tool Look
        takes order as Text
        gives Text
    tool Pay
        takes order as Text
        gives Text
        requires network
    skill Check
        takes order as Text, wait_ms as Int
        gives Text
        uses Look
        do
            Look
                with order as order
                into found
            show
                with message as "Looked."
            human.approve
                with context as found
                into approval
            if present approval.comment as comment
                give comment
            give approval.decision
    strategy Run
        takes order as Text, wait_ms as Int
        gives Text
        uses Check
        uses Pay
        do
            Check
                with order as order
                with wait_ms as wait_ms
                into verdict
            Pay
                with order as order
                into receipt
            give verdict
    strategy Twice
        do
            for word in ["a", "b"]
                ask
                    with prompt as "Your name?"
                    into name
                human.approve
                    with context as "literal context"
                    into approval
                show
                    with message as name
    """
ORDER = {"order": "o-17", "wait_ms": 1}
APPROVAL = "approval:graph:skill:app/Check:node:graph:skill:app/Check:3"
SIGNED = {"decision": "approved", "evidence_ref": "ada"}


def with_policy(*lines):
    return PROGRAM.replace(
        "with context as found\n",
        "with context as found\n" + "".join(f"                {line}\n" for line in lines),
    )


class Vouching:
    """The evidence is the signer's name."""

    def __init__(self, initiator="ivan", **changes):
        self._initiator, self._changes = initiator, changes

    async def initiator(self, facts):
        return self._initiator

    async def attest(self, question):
        request, name = question["request"], question["evidenceRef"]
        roles = {"ada": ["finance", "admin"], "ivan": ["finance"], "bob": []}[name]
        bound = {key: request[key] for key in ("request_id", "run_id")}
        return bound | {"decision": question["decision"], "subject_ref": name, "roles": roles} | self._changes


@pytest.fixture
def vouching(monkeypatch):
    def install(approval_host):
        async def start_modules(host, options, stack):
            host.approvals = approval_host

        monkeypatch.setattr(admission, "start_modules", start_modules)

    return install


def test_a_pause_inside_a_call_resumes_there_and_repeats_nothing(bench):
    project = bench(PROGRAM)
    paused = project.run(ORDER)
    [wait] = paused.waits
    assert (paused.reason, paused.shown, wait.ref) == ("human_approval_pending", ["Looked."], APPROVAL)
    assert wait.context["values"] == {"value:found": "done"}
    assert [run.waits for run in project.store.unfinished()] == [[wait]]

    seen = project.resume(paused, {"decision": "approved", "comment": "Go on."})
    assert (seen.value, seen.shown, project.started) == ("Go on.", [], ["Look", "Pay"])
    approval = [f"human_approval_{kind}" for kind in ("requested", "paused", "decided", "resumed")]
    assert seen.kinds[:7] == ["run_started", "human_approval_checkpoint_loaded", "scope_entered", *approval]
    assert seen.payloads("call_completed")[0]["resumed_from_checkpoint"] is True
    assert seen.events[0]["sequence_index"] == len(paused.events)
    assert "Go on." not in repr(seen.events)
    assert project.log[1]["request"]["call_id"].endswith(":2")

    assert (project.resume(paused, "approved").reason, project.store.unfinished()) == (
        "HumanApprovalCheckpointAlreadyConsumed",
        [],
    )


@pytest.mark.parametrize("decision", ["rejected", "expired", "cancelled"])
def test_any_other_decision_stops_the_run(bench, decision):
    project = bench(PROGRAM)
    seen = project.run(ORDER, human_decisions={APPROVAL: decision})
    assert (seen.status, seen.reason, project.started) == ("stopped", f"human_approval_{decision}", ["Look"])


def test_a_resume_checks_the_manifest_as_it_is_then_and_can_be_tried_again(bench):
    project = bench(PROGRAM)
    paused = project.run(ORDER)
    project.binding("Pay")["grants"] = []
    del project.manifest["bindings"]["tool:app/Look"]
    assert project.resume(paused, "approved").reason == "ToolCapabilityNotGranted"
    project.binding("Pay")["grants"] = ["network"]
    assert project.resume(paused).reason == "HumanApprovalResumeDecisionRequired"
    assert (project.resume(paused, "approved").value, project.started) == ("approved", ["Look", "Pay"])


def test_counters_and_a_lower_limit_outlive_a_pause(bench):
    project = bench(PROGRAM)
    seen = project.resume(
        project.run(ORDER, limits={"max_tool_calls": 1}), "approved", limits={"max_tool_calls": 9}
    )
    assert (seen.reason, seen.payloads("budget_limit_exceeded")[0]["authority_source"]) == (
        "ToolCallBudgetExceeded",
        "checkpoint",
    )


def test_a_deadline_decides_whatever_is_supplied(bench, monkeypatch):
    monkeypatch.setattr(approvals, "now", lambda: "2025-01-01T00:00:00.000Z")
    project = bench(with_policy("with timeout_ms as wait_ms * 1", "on expired", '    give "late"'))
    assert project.run(ORDER | {"wait_ms": 0}).reason == "InvalidHumanApprovalPolicy"
    assert (
        project.resume(project.run(ORDER | {"wait_ms": 10**6}), "expired").reason == "HumanApprovalNotExpired"
    )
    first, second = (project.run(ORDER | {"wait_ms": 400}) for _ in range(2))
    monkeypatch.setattr(approvals, "now", lambda: "2025-01-01T00:00:00.400Z")
    assert [project.resume(first).value, project.resume(second, "approved").value] == ["late", "late"]


ROLE, DISTINCT, EXCLUDE = (
    'with role as "finance"',
    'with distinct_from as "initiator"',
    'with exclude_signers as "owners"',
)


@pytest.mark.parametrize(
    ("policy", "host", "decision", "code"),
    [
        (ROLE, None, SIGNED, "HumanApprovalAuthorityRequired"),
        (ROLE, Vouching(), "approved", "HumanApprovalEvidenceRequired"),
        ("", Vouching(), "rejected", "HumanApprovalEvidenceRequired"),
        (ROLE, Vouching(), SIGNED | {"evidence_ref": "nobody"}, "HumanApprovalAuthorityUnavailable"),
        (ROLE, Vouching(request_id="human:other"), SIGNED, "HumanApprovalAttestationInvalid"),
        (ROLE, Vouching(decision="rejected"), SIGNED, "HumanApprovalAttestationInvalid"),
        (ROLE, Vouching(subject_ref=" ada"), SIGNED, "HumanApprovalAttestationInvalid"),
        (ROLE, Vouching(), SIGNED | {"evidence_ref": "bob"}, "HumanApprovalRoleRequired"),
        (DISTINCT, Vouching(), SIGNED | {"evidence_ref": "ivan"}, "HumanApprovalSignerConflict"),
        (DISTINCT, Vouching(initiator=None), SIGNED, "HumanApprovalInitiatorRequired"),
        (EXCLUDE, Vouching(), SIGNED, "HumanApprovalExclusionEvidenceRequired"),
        (
            EXCLUDE,
            Vouching(excluded_signers={"rule": "owners", "subject_refs": ["ada"]}),
            SIGNED,
            "HumanApprovalSignerConflict",
        ),
        ("", None, "maybe", "InvalidHumanApprovalDecision"),
        (
            "",
            None,
            {"decision": "approved", "subject_ref": "ada", "roles": ["finance"]},
            "InvalidHumanApprovalDecision",
        ),
        ("", None, {"decision": "approved", "comment": SECRET}, "SecretValueInResult"),
    ],
)
def test_a_decision_that_does_not_meet_the_policy(bench, vouching, policy, host, decision, code):
    project = bench(with_policy(policy))
    vouching(host)
    assert project.run(ORDER, human_decisions={APPROVAL: decision}).reason == code
    assert "Pay" not in project.started


def test_a_trace_names_neither_the_signer_nor_their_other_roles(bench, vouching):
    vouching(Vouching())
    seen = bench(with_policy(ROLE, DISTINCT)).run(ORDER, human_decisions={APPROVAL: SIGNED})
    assert (seen.value, seen.payloads("human_approval_decided")[0]["attested_roles"]) == (
        "approved",
        ["finance"],
    )
    assert not any(word in repr(seen.events) for word in ("'ada'", "admin", "ivan"))


def test_earlier_signers_and_the_initiator_are_remembered_across_pauses(bench, vouching):
    project = bench(PROGRAM)
    project.binding("Pay")["approval_policy"] = {"distinct_from": "previous"}
    vouching(Vouching())
    second = project.resume(project.run(ORDER), SIGNED)
    assert project.resume(second, SIGNED).reason == "HumanApprovalSignerConflict"
    vouching(Vouching(initiator="eve"))
    assert project.resume(second, SIGNED | {"evidence_ref": "bob"}).reason == "HumanApprovalIdentityMismatch"
    vouching(None)
    assert (project.resume(second, "approved").reason, project.started) == (
        "HumanApprovalAuthorityRequired",
        ["Look"],
    )
    vouching(Vouching())
    assert project.resume(second, SIGNED | {"evidence_ref": "bob"}).reason == "completed"


GUARDED = PROGRAM.replace("requires network\n", "requires network\n        human.approve\n")
PAY = {"inputs": {"order": "o-17"}, "entry": "Pay"}


def test_the_approval_of_a_tool_comes_between_its_checks_and_its_handler(bench):
    project = bench(GUARDED)
    paused = project.run(**PAY)
    assert (paused.waits[0].ref, paused.waits[0].context["operation"]["arguments"], project.started) == (
        "approval:tool:app/Pay",
        PAY["inputs"],
        [],
    )
    seen = project.resume(paused, "approved")
    assert (seen.value, seen.kinds[7:9]) == ("done", ["tool_approval_authorized", "tool_binding_authorized"])
    assert (
        seen.payloads("tool_execution_status")[0]["approval_request_id"]
        == paused.waits[0].context["request_id"]
    )
    assert project.resume(project.run(**PAY), "rejected").reason == "human_approval_rejected"
    project.binding("Pay")["grants"] = []
    assert (project.run(**PAY).reason, project.started) == ("ToolCapabilityNotGranted", ["Pay"])


def test_the_stricter_of_two_policies_holds_even_if_it_came_during_the_pause(bench):
    project = bench(
        GUARDED.replace("human.approve\n", "human.approve\n            with timeout_ms as 900000\n", 1)
    )
    paused = project.run(**PAY)
    project.binding("Pay")["approval_policy"] = {"role": "finance", "timeout_ms": 10**6}
    assert project.resume(paused, "approved").reason == "HumanApprovalAuthorityRequired"
    assert project.run(**PAY).waits[0].context["policy"] == {"role": "finance", "timeout_ms": 900000}
    project.definition("Pay")["approval_policy"]["role"] = "legal"
    assert (project.run(**PAY).reason, project.started) == ("ToolApprovalPolicyConflict", [])


def test_an_answer_and_a_decision_cover_one_occurrence(bench):
    project = bench(PROGRAM)
    asked = project.run(entry="Twice")
    assert asked.result["pending_interaction"] == {
        "interaction_ref": asked.waits[0].ref,
        "prompt": "Your name?",
    }
    assert [project.resume(asked, answer).reason for answer in (7, SECRET)] == [
        "InvalidUserInput",
        "SecretValueInUserInteraction",
    ]
    first = project.resume(asked, "Ada")
    again = project.resume(first, "approved")
    assert (again.reason, again.shown, again.waits[0].ref) == (
        "user_input_pending",
        ["Ada"],
        asked.waits[0].ref,
    )
    second = project.resume(again, "Bob")
    assert second.waits[0].ref == first.waits[0].ref
    code, message, _ = project.resume(first, "approved").failure
    assert (code, message) == ("UnknownWaitReference", f"`{first.waits[0].id}` has been answered already.")
    assert project.resume(second, "approved").shown == ["Bob"]
    assert not any(
        text in repr([asked.events, first.events]) for text in ("Your name?", "Ada", "literal context")
    )


def test_a_host_can_be_asked_during_the_run(bench):
    async def on_wait(wait):
        return {"question": "Ada", "approval": "approved"}[wait.kind]

    async def broken(wait):
        raise OSError

    project = bench(PROGRAM)
    assert project.run(entry="Twice", on_wait=on_wait).shown == ["Ada", "Ada"]
    assert project.run(entry="Twice", on_wait=broken).reason == "UserInputProviderFailed"
    assert (project.run(entry="Twice", cancel_on_pause=True).status, project.store.unfinished()) == (
        "cancelled",
        [],
    )


@pytest.mark.parametrize(
    ("keys", "code"),
    [
        ({"human_decisions": {"approval:x": "approved"}}, "UnknownApprovalReference"),
        ({"user_inputs": {"interaction:x": "a"}}, "UnknownInteractionReference"),
        ({"answers": {"tool:app/Look": {"ok": True, "value": "played"}}}, "UnknownWaitReference"),
    ],
)
def test_an_answer_to_nothing_fails_before_anything_runs(bench, keys, code):
    project = bench(PROGRAM)
    assert (project.run(ORDER, **keys).reason, project.started) == (code, [])


def test_a_run_whose_inputs_hold_a_secret_is_never_journalled(bench):
    project = bench(
        PROGRAM.replace(
            "with order as order\n                into found", 'with order as "x"\n                into found'
        )
    )
    assert (project.run(ORDER | {"order": SECRET}).reason, project.started) == (
        "SecretValueInCheckpoint",
        ["Look"],
    )


def test_approvals_are_counted(bench, monkeypatch):
    monkeypatch.setattr(approvals, "MAX_APPROVALS", 0)
    assert bench(PROGRAM).run(ORDER).reason == "HumanApprovalStateLimitExceeded"


@pytest.mark.parametrize(
    ("node", "changes", "code"),
    [
        (1, {"interaction_mode": "shout"}, "UnsupportedUserInteractionMode"),
        (1, {"arguments": []}, "InvalidUserInteractionNode"),
        (1, {"arguments": ["literal:int:1"]}, "InvalidUserInteractionArgument"),
        (1, {"arguments": [f"literal:string:{SECRET}"]}, "SecretValueInUserInteraction"),
        (2, {"approval_mode": "other"}, "InvalidHumanApprovalNode"),
    ],
)
def test_hand_edited_nodes(bench, node, changes, code):
    project = bench(PROGRAM)
    project.graph("Check")["nodes"][node] |= changes
    assert project.run(ORDER).reason == code
