"""A failed run goes on from the call that failed, and no write is made twice."""

import asyncio
from types import SimpleNamespace

import pytest

from tests.runtime.bench import SECRET, WRITE
from touba_core.runtime import budgets, runs
from touba_core.runtime.cancellation import HOST, SIGNAL, Cancellation
from touba_core.runtime.retry import WriteOutcome
from touba_core.runtime.state.journal import summary

PROGRAM = """
    tool Pay
        description "Pays."
        takes n as Int
        gives Int
    tool Note
        description "Notes."
        takes n as Int
        gives Int
    agent Clerk
        takes n as Int
        gives Int
        responsibility "Count."
        uses Note
        uses Pay
        callable_by strategy Delegate
    strategy Run
        gives List of Int
        uses Pay
        uses Note
        do
            Pay
                with n as 1
                into first
            show
                with message as "Paid one."
            Pay
                with n as 2
                into second
            Note
                with n as 3
                into third
            give [first, second, third]
    strategy Delegate
        gives Int
        uses Pay
        uses Clerk
        do
            Pay
                with n as 1
                into first
            Clerk
                with n as first
                into second
            give second
    strategy Batch
        gives List of Int
        uses Pay
        do
            parallel Pay
                each n in [1, 2, 3, 4]
                with n as n
                max_concurrency 3
                max_items 4
                into paid
            give paid
    strategy Divide
        gives Float
        uses Pay
        do
            Pay
                with n as 0
                into zero
            give 1 / zero
    strategy Each
        gives Int
        uses Pay
        do
            for n in [1, 2, 3]
                Pay
                    with n as n
                    into paid
            give 0
    function Count
        gives Int
        do
            for n in [1, 2, 3]
                bind twice as Int = n * 2
            give 0
    skill Catch
        gives Int
        do
            Count
                into counted
            give counted
        on failure authority
            fallback Zero
    function Zero
        gives Int
        do
            give 0
    strategy CatchThenEach
        uses Catch
        uses Each
        do
            Catch
                into caught
            Each
                into each_one
    skill PayOrNote
        takes n as Int
        gives Int
        uses Pay
        uses Note
        do
            Pay
                with n as n
                into paid
            give paid
        on failure handler
            fallback Note
    strategy FourEyes
        uses Pay
        do
            Pay
                with n as 1
                into paid
            human.approve
                with context as paid
                with distinct_from as "initiator"
                into approval
    trigger Hook
        on request POST "/pay"
        runs strategy Run
        limits
            max_runs_per_day as 1
            timeout_ms as 60000
    """
WORKS = "reply['value'] = n * 10\n"
EVENT = {"trigger_ref": "trigger:app/Hook", "event_id": "e1", "source_kind": "request"}


@pytest.fixture
def project(bench):
    made = bench(PROGRAM)
    made.binding("Pay")["effect_contract"] = WRITE
    made.plan("Pay", WORKS)
    made.plan("Note", WORKS)
    return made


def calls(project):
    return [entry["request"]["arguments"]["n"] for entry in project.log]


def effects_of(project, n):
    return [entry["request"]["effect"] for entry in project.log if entry["request"]["arguments"]["n"] == n]


def failed_at_second_write(project, how="sys.exit(1)", mode="none", **keys):
    project.binding("Pay")["effect_contract"] = WRITE | {"retry_mode": mode}
    project.plan("Pay", f"{WORKS}if n == 2: {how}")
    failed = project.run(**keys)
    project.plan("Pay", WORKS)
    assert (failed.status, failed.can_retry) == ("failure", True)
    return failed


def said(failed, *outcome):
    [write] = failed.open_writes
    return {write.effect_id: WriteOutcome(*outcome)}


def test_a_write_with_a_key_is_sent_again_under_that_key(project):
    failed = failed_at_second_write(project, mode="idempotency_key")
    assert [(one.arguments, one.state) for one in failed.writes] == [
        ({"n": 1}, "applied"),
        ({"n": 2}, "unknown"),
    ]
    seen = project.retry(failed)
    assert (seen.value, calls(project), seen.unknown_writes, seen.shown) == (
        [10, 20, 30],
        [1, 2, 2, 3],
        [],
        [],
    )
    first, second = effects_of(project, 2)
    assert second == first | {"attempt_index": 2}
    assert seen.events[0]["sequence_index"] == failed.events[-1]["sequence_index"] + 1
    listed = project.store.find(failed.run_id)
    assert (listed.status, listed.result, listed.messages) == ("success", ([10, 20, 30],), ["Paid one."])
    assert (project.retry(failed).reason, len(project.log)) == ("RunNotRetryable", 4)


@pytest.mark.parametrize(
    ("mode", "code"), [("none", "EffectOutcomeUnknown"), ("reconcile", "EffectReconciliationRequired")]
)
def test_a_write_with_no_key_is_not_sent_again_even_if_the_binding_has_one_now(project, mode, code):
    failed = failed_at_second_write(project, mode=mode)
    before = project.store.find(failed.run_id)
    project.binding("Pay")["effect_contract"] = WRITE | {"retry_mode": "idempotency_key"}
    seen = project.retry(failed)
    assert (seen.reason, calls(project), seen.open_writes) == (code, [1, 2], failed.open_writes)
    assert (seen.can_retry, seen.generation, project.store.find(failed.run_id)) == (True, None, before)


def test_an_applied_write_goes_on_with_the_stated_value(project):
    failed = failed_at_second_write(project)
    seen = project.retry(failed, said(failed, True, 77))
    assert (seen.value, calls(project), seen.unknown_writes) == ([10, 77, 30], [1, 2, 3], [])
    assert [write.state for write in seen.writes] == ["applied", "applied"]


def test_a_write_that_was_not_applied_is_sent_again_under_its_id(project):
    failed = failed_at_second_write(project)
    assert project.retry(failed, said(failed, False)).value == [10, 20, 30]
    first, second = effects_of(project, 2)
    assert second == first | {"attempt_index": 2}


def test_a_stated_outcome_covers_one_attempt(project):
    failed = failed_at_second_write(project)
    asked_at = project.store.find(failed.run_id).generation
    project.plan("Pay", "sys.exit(1)")
    assert project.retry(failed, said(failed, False)).reason == "ToolHandlerNonZeroExit"
    assert project.retry(failed).reason == "EffectOutcomeUnknown"
    late = runs.retry(project.store, failed.run_id, runs.Controls(), None, said(failed, False), asked_at)
    assert (asyncio.run(late).reason, calls(project)) == ("HumanApprovalCheckpointAlreadyConsumed", [1, 2, 2])


@pytest.mark.parametrize(
    ("outcome", "complaint"),
    [((True,), "give that value too"), ((True, "ten"), "does not fit"), ((True, SECRET), "secret")],
)
def test_a_value_that_the_tool_could_not_give_is_refused(project, outcome, complaint):
    failed = failed_at_second_write(project)
    seen = project.retry(failed, said(failed, *outcome))
    assert (seen.reason, seen.open_writes, calls(project)) == ("ArgumentsInvalid", failed.open_writes, [1, 2])
    assert complaint in seen.failure.message


def test_a_finished_write_takes_no_outcome(project):
    failed = failed_at_second_write(project)
    seen = project.retry(failed, {failed.writes[0].effect_id: WriteOutcome(False)})
    assert (seen.reason, calls(project)) == ("ArgumentsInvalid", [1, 2])


@pytest.mark.parametrize("mode", ["none", "idempotency_key"])
def test_a_confirmed_write_with_a_bad_result_only_needs_its_value(project, mode):
    failed = failed_at_second_write(project, "reply['value'] = 'ten'", mode)
    assert project.retry(failed).reason == "EffectResultUnavailable"
    assert project.retry(failed, said(failed, False)).reason == "ArgumentsInvalid"
    assert (project.retry(failed, said(failed, True, 5)).value, calls(project)) == ([10, 5, 30], [1, 2, 3])


def test_a_declined_write_is_sent_again_unasked_and_may_be_configured_anew(project):
    failed = failed_at_second_write(project, "reply['effect_receipt']['outcome'] = 'not_applied'")
    assert (failed.open_writes, len(failed.writes)) == ([], 1)
    schema = {"schema_version": "touba-handler-configuration-v1", "fields": {"bank": {"type": "string"}}}
    project.binding("Pay")["configuration"] = {"schema": schema, "values": {"bank": "other"}}
    assert project.retry(failed).value == [10, 20, 30]


def test_an_unknown_write_stays_unknown_when_its_retry_cannot_start(project):
    failed = failed_at_second_write(project, mode="idempotency_key")
    project.binding("Pay")["handler"] = {"kind": "process", "command": "no-such-program", "args": []}
    seen = project.retry(failed)
    assert (seen.reason, [write.state for write in seen.open_writes]) == (
        "ToolHandlerProcessError",
        ["unknown"],
    )


def test_a_binding_that_was_missing_is_used_with_the_approval_that_it_demands(project):
    binding = project.manifest["bindings"].pop("tool:app/Note")
    failed = project.run()
    assert [project.retry(failed).reason, failed.reason] == ["ToolBindingMissing"] * 2
    project.manifest["bindings"]["tool:app/Note"] = binding | {"approval_policy": {}}
    paused = project.retry(failed)
    assert (paused.reason, calls(project)) == ("human_approval_pending", [1, 2])
    assert project.retry(paused).reason == "RunNotRetryable"
    assert (project.resume(paused, "approved").value, calls(project)) == ([10, 20, 30], [1, 2, 3])


def test_an_approved_call_is_not_put_to_anyone_again(project):
    project.binding("Pay")["approval_policy"] = {}
    asked = []

    async def approve(wait):
        asked.append(wait.id)
        return "approved"

    failed = failed_at_second_write(project, mode="idempotency_key", on_wait=approve)
    assert (project.retry(failed, on_wait=approve).value, len(asked)) == ([10, 20, 30], 2)


@pytest.mark.parametrize(
    "fault",
    [
        "raise OSError",
        "return {'target_ref': 'tool:app/Other'}",
        "return {'target_ref': 'tool:app/Note', 'arguments': {'n': 'one'}}",
        "return {'action': 'answer_directly', 'result': 'ten'}",
    ],
)
def test_a_provider_that_failed_or_chose_wrongly_is_asked_again(project, fault):
    failed = project.run(entry="Delegate", provider=project.module("p.py", f"def decide(request): {fault}"))
    project.module("p.py", "def decide(request): return {'action': 'answer_directly', 'result': 4}")
    assert (failed.can_retry, project.retry(failed).value, calls(project)) == (True, 4, [1])


def test_a_run_that_had_no_provider_takes_one(project):
    failed = project.run(entry="Delegate")
    seen = project.retry(failed, agent_decisions={"agent:app/Clerk": "tool:app/Note"})
    assert (failed.reason, seen.value, calls(project)) == ("AgentDecisionRequired", 100, [1, 10])


def test_each_open_write_of_a_group_is_settled_and_its_finished_branches_stay(project):
    all_started = "while len((folder / 'requests.log').read_text().splitlines()) < 3: time.sleep(0.005)\n"
    project.plan(
        "Pay", f"{WORKS}{all_started}if n < 3: sys.exit(1)\nwhile not (folder / 'go').exists(): pass"
    )

    def let_the_third_end(event):
        if event["kind"] == "parallel_branch_suspended":
            (project.folder / "go").touch()

    failed = project.run(entry="Batch", on_event=let_the_third_end)
    project.plan("Pay", WORKS)
    ids = {write.arguments["n"]: write.effect_id for write in failed.open_writes}
    assert ids.keys() == {1, 2}
    assert project.retry(failed, {ids[2]: WriteOutcome(False)}).reason == "EffectOutcomeUnknown"
    assert len(project.log) == 3
    seen = project.retry(failed, {ids[1]: WriteOutcome(True, 11), ids[2]: WriteOutcome(False)})
    assert (seen.value, sorted(calls(project))) == ([11, 20, 30, 40], [1, 2, 2, 3, 4])


def test_an_event_whose_run_failed_before_any_call_is_retried(project):
    binding = project.manifest["bindings"].pop("tool:app/Pay")
    failed = project.run(event=EVENT, run_id="first")
    project.manifest["bindings"]["tool:app/Pay"] = binding
    again = project.run(event=EVENT)
    assert (again.reason, len(project.store.runs())) == ("TriggerReplayRejected", 1)
    assert "`first`" in again.failure.message
    assert project.retry(failed).value == [10, 20, 30]


def test_the_time_of_the_failed_call_is_given_back(project, monkeypatch):
    # The run's clock moves only during the call, and then by the whole budget.
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(budgets, "time", clock)

    def use_up_the_time(*_):
        clock.monotonic = lambda: 3

    project.binding("Pay")["timeout_ms"] = 1
    project.plan("Pay", "time.sleep(60)")
    project.binding("Pay")["effect_contract"] = WRITE | {"retry_mode": "idempotency_key"}
    failed = project.run({"n": 1}, entry="Pay", limits={"max_run_ms": 2500}, on_handler=use_up_the_time)
    project.binding("Pay")["timeout_ms"] = 20_000
    project.plan("Pay", WORKS)
    assert (failed.reason, project.retry(failed).value) == ("ToolHandlerTimeout", 10)


def test_a_failure_that_would_only_recur_is_not_retried(project):
    failed = project.run(entry="Divide")
    seen = project.retry(failed)
    assert (failed.can_retry, seen.reason, len(seen.writes)) == (False, "RunNotRetryable", 1)


def test_a_budget_of_the_host_holds_until_a_retry_raises_it(project):
    failed = failed_at_second_write(project, mode="idempotency_key", limits={"max_tool_calls": 2})
    assert [project.retry(failed).reason for _ in range(2)] == ["ToolCallBudgetExceeded"] * 2
    assert project.retry(failed, limits={"max_tool_calls": 3}).value == [10, 20, 30]
    assert (calls(project), project.store.find(failed.run_id).messages) == ([1, 2, 2, 3], ["Paid one."])


def test_a_budget_of_the_program_cannot_be_raised(bench):
    project = bench(f"\n    limits run\n        max_tool_calls as 1{PROGRAM}")
    project.plan("Pay", WORKS)
    failed = project.run()
    assert project.retry(failed, limits={"max_tool_calls": 9}).reason == "RunNotRetryable"


def test_a_loop_that_reached_its_limit_goes_on_under_a_higher_one(project):
    failed = project.run(entry="Each", max_loop_iterations=2)
    assert project.retry(failed, max_loop_iterations=1).reason == "HumanApprovalCheckpointIncompatible"
    assert project.retry(failed).reason == "LoopIterationLimitExceeded"
    assert (project.retry(failed, max_loop_iterations=3).reason, calls(project)) == ("completed", [1, 2, 3])


def test_a_loop_limit_that_was_caught_before_is_not_raised(project):
    failed = project.run(entry="CatchThenEach", max_loop_iterations=2)
    assert (failed.reason, failed.can_retry, calls(project)) == ("LoopIterationLimitExceeded", False, [1, 2])


@pytest.mark.parametrize("entry", ["Each", "Batch"])
@pytest.mark.parametrize("cause", [SIGNAL, HOST])
def test_a_run_that_a_signal_cut_off_goes_on_but_one_that_was_called_off_does_not(project, cause, entry):
    request = Cancellation()
    limit = {"max_tool_calls": 3 if entry == "Each" else 4}
    ended = project.run(
        entry=entry, cancellation=request, on_handler=lambda *_: request.request(cause), limits=limit
    )
    made = calls(project)
    seen = project.retry(ended)
    if cause is HOST:
        assert (ended.status, seen.reason, calls(project)) == ("cancelled", "RunNotRetryable", made)
    else:
        assert (seen.reason, sorted(calls(project))) == ("completed", [1, 2, 3, 4][: limit["max_tool_calls"]])
        assert summary(project.store.journal_path(seen.run_id))[1].counts["max_tool_calls"] == len(
            project.log
        )


@pytest.mark.parametrize("reply", ["", "reply = {'ok': False, 'effect_receipt': reply['effect_receipt']}"])
def test_a_resend_that_is_declined_does_not_undo_the_first_attempt(project, reply):
    project.binding("Pay")["effect_contract"] = WRITE | {"retry_mode": "idempotency_key"}
    project.plan("Pay", "sys.exit(1)")
    failed = project.run({"n": 1}, entry="PayOrNote")
    project.plan("Pay", f"reply['effect_receipt']['outcome'] = 'not_applied'\n{reply}")
    seen = project.retry(failed)
    assert (seen.status, project.started, len(seen.unknown_writes)) == ("failure", ["Pay", "Pay"], 1)


def choosing(n):
    return {"agent:app/Clerk": {"target_ref": "tool:app/Note", "arguments": {"n": n}}}


def test_a_choice_that_the_manifest_refused_is_made_again(project):
    project.binding("Note")["payload_constraints"] = {"input": {"n": {"max": 100}}}
    failed = project.run(entry="Delegate", agent_decisions=choosing(300))
    assert (project.retry(failed, agent_decisions=choosing(3)).value, calls(project)) == (30, [1, 3])
    decide = "def decide(r): return {'action': 'answer_directly', 'result': 0} if r['observations'] else %r"
    provider = project.module("p.py", decide % choosing(300)["agent:app/Clerk"])
    failed = project.run(entry="Delegate", provider=provider)
    project.module("p.py", decide % choosing(4)["agent:app/Clerk"])
    assert (project.retry(failed).reason, calls(project)) == ("completed", [1, 3, 1, 4])


def test_a_new_fixed_decision_is_refused_where_the_old_one_would_be_carried_out(project):
    project.plan("Note", "sys.exit(1)")
    failed = project.run(entry="Delegate", agent_decisions=choosing(300))
    project.plan("Note", WORKS)
    assert (project.retry(failed, agent_decisions=choosing(3)).reason, calls(project)) == (
        "ConflictingAnswers",
        [1, 300],
    )
    assert project.retry(failed, agent_decisions=choosing(300)).value == 3000


@pytest.mark.parametrize("before", [None, {"timeout_ms": 600_000}])
def test_a_policy_that_is_new_since_the_failure_is_put_to_a_person(project, before):
    async def approve(_):
        return "approved"

    project.binding("Pay").update({"approval_policy": before} if before else {})
    failed = failed_at_second_write(project, on_wait=approve)
    project.binding("Pay")["approval_policy"] = {"timeout_ms": 900_000}
    paused = project.retry(failed, said(failed, False))
    assert (paused.reason, calls(project), len(paused.writes)) == ("human_approval_pending", [1, 2], 1)
    assert (project.resume(paused, "approved").value, calls(project)) == ([10, 20, 30], [1, 2, 2, 3])


def test_a_run_that_lacked_an_initiator_takes_the_one_who_retries_it(project):
    failed = project.run(entry="FourEyes")
    host = "initiator_ref = 'ann'\ndef attest_human_approval(question): ..."
    seen = project.retry(failed, approval_host=project.module("host.py", host))
    assert (failed.reason, seen.reason) == ("HumanApprovalInitiatorRequired", "human_approval_pending")
    assert (summary(project.store.journal_path(seen.run_id))[1].initiator, calls(project)) == ("ann", [1])


def test_the_outcome_of_a_write_can_be_recorded_after_the_run_was_given_up(project):
    failed = failed_at_second_write(project)
    asyncio.run(runs.cancel(project.store, failed.run_id))
    assert project.retry(failed, said(failed, False)).reason == "RunNotRetryable"
    project.retry(failed, said(failed, False), cancellation=Cancellation(HOST))
    listed = project.store.find(failed.run_id)
    assert (listed.status, listed.unknown_writes, len(listed.writes), calls(project)) == (
        "cancelled",
        [],
        1,
        [1, 2],
    )


def test_a_failed_run_can_be_given_up_with_the_outcome_of_its_write(project):
    failed = failed_at_second_write(project)
    seen = project.retry(failed, said(failed, True), cancellation=Cancellation(HOST))
    assert (seen.status, seen.unknown_writes, len(seen.writes)) == ("cancelled", [], 2)
    assert (project.retry(failed).reason, calls(project)) == ("RunNotRetryable", [1, 2])


def test_cancelling_a_failed_run_keeps_its_writes_on_record(project):
    failed = failed_at_second_write(project)
    seen = asyncio.run(runs.cancel(project.store, failed.run_id))
    assert (seen.status, seen.can_retry, seen.writes) == ("cancelled", False, failed.writes)
