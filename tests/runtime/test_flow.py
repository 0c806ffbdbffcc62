import pytest

from tests.runtime.bench import WRITE
from touba_core.runtime import trace
from touba_core.runtime.cancellation import COMMAND_LINE, KILL_SWITCH, Cancellation

PROGRAM = """
    enum Speed
        slow
        fast
    tool Fetch
        takes key as Text
        gives Text
    tool Cached
        takes key as Text
        gives Text
    function Count
        takes n as Int
        gives Int
        do
            if n == 0
                give 0
            Count
                with n as n - 1
                into below
            give below + 1
    skill Careful
        takes key as Text
        gives Text
        uses Fetch
        uses Cached
        do
            Fetch
                with key as key
                into found
            give found
        on failure handler
            fallback Cached
    strategy Outer
        takes key as Text
        gives Text
        uses Careful
        do
            Careful
                with key as key
                into found
            give found
    strategy Each
        takes words as List of Text, speed as Speed
        do
            for word in words
                match speed
                    case Speed.slow
                        show
                            with message as word
                    case Speed.fast
                        stop
    strategy Endless
        do
            bind yes as Boolean = 1 < 2
            while yes
                while yes
                    while yes
                        bind n as Int = 1
    """
KEY = {"key": "k"}
FAILS = "reply.update(ok=False, error={'code': 'Down'}); del reply['value']"
TOOL = ["tool_binding_authorized", *["tool_execution_status"] * 3]


def test_the_events_of_a_call_and_their_spans(bench):
    seen = bench(PROGRAM).run(KEY)
    inner = [
        "call_started",
        "scope_entered",
        "call_started",
        *TOOL,
        "call_completed",
        "scope_exited",
        "call_completed",
    ]
    assert (seen.value, seen.kinds) == (
        "done",
        ["run_started", "scope_entered", *inner, "scope_exited", "run_completed"],
    )
    skill_call, tool_call = (event for event in seen.events if event["kind"] == "call_started")
    assert seen.payloads("tool_binding_authorized")[0]["trace_context"] == {
        "span_id": f"span:{seen.run_id}:0:3",
        "target_ref": "tool:app/Fetch",
        "parent_span_id": tool_call["payload"]["trace_context"]["span_id"],
        "call_event_id": tool_call["event_id"],
    }
    assert seen.payloads("call_completed")[1]["call_started_event_id"] == skill_call["event_id"]


def test_a_fallback_takes_its_arguments_by_name_and_gives_the_result(bench):
    project = bench(PROGRAM)
    project.plan("Fetch", FAILS)
    project.plan("Cached", "reply['value'] = 'old ' + key")
    seen = project.run(KEY)
    assert (seen.value, project.started) == ("old k", ["Fetch", "Cached"])
    start = seen.kinds.index("failure_detected")
    assert seen.kinds[start : start + 3] == ["failure_detected", "fallback_selected", "call_started"]


def test_a_failure_of_another_family_is_reported_at_each_call_that_it_passes(bench):
    project = bench(PROGRAM)
    project.binding("Fetch")["payload_constraints"] = {"input": {"key": {"allowed_values": ["other"]}}}
    seen = project.run(KEY)
    assert (seen.reason, project.started) == ("ToolPayloadConstraintViolation", [])
    inner, outer = seen.payloads("failure_detected")
    assert (inner["failure_mode"], inner["failure_family"], inner["declared_failure_family"]) == (
        "unhandled_family",
        "authority",
        "handler",
    )
    assert outer["target_ref"] == "skill:app/Careful"
    assert "scope_exited" not in seen.kinds


def test_on_failure_stop_ends_the_whole_run(bench):
    project = bench(PROGRAM.replace("fallback Cached", "stop"))
    project.plan("Fetch", FAILS)
    seen = project.run(KEY)
    assert (seen.status, seen.reason, seen.kinds[-3:]) == (
        "stopped",
        "explicit_stop",
        ["failure_detected", "scope_exited", "run_completed"],
    )


@pytest.mark.parametrize(
    ("outcome", "started"),
    [("not_applied", ["Fetch", "Cached"]), ("applied", ["Fetch"]), ("unknown", ["Fetch"])],
)
def test_no_fallback_follows_a_write_that_may_have_been_made(bench, outcome, started):
    project = bench(PROGRAM)
    project.binding("Fetch")["effect_contract"] = WRITE
    project.plan("Fetch", f"{FAILS}; reply['effect_receipt']['outcome'] = {outcome!r}")
    seen = project.run(KEY)
    assert (project.started, len(seen.unknown_writes)) == (started, outcome == "unknown")


def test_messages_are_in_the_result_and_not_in_the_trace(bench):
    project = bench(PROGRAM)
    seen = project.run({"words": ["first", "second"], "speed": "slow"}, entry="Each")
    assert (seen.status, seen.shown) == ("success", ["first", "second"])
    assert "second" not in repr(seen.events)
    assert [payload["iteration_index"] for payload in seen.payloads("loop_evaluated")] == [0, 1, 2]
    assert project.run({"words": ["a"], "speed": "fast"}, entry="Each").reason == "explicit_stop"
    assert not (project.folder / ".touba").exists()


@pytest.mark.parametrize(("count", "reason"), [(100, "completed"), (101, "LoopIterationLimitExceeded")])
def test_a_loop_has_a_hundred_passes(bench, count, reason):
    seen = bench(PROGRAM).run({"words": ["a"] * count, "speed": "slow"}, entry="Each")
    assert (seen.reason, len(seen.shown)) == (reason, 100)


@pytest.mark.parametrize(("n", "reason"), [(63, "completed"), (64, "InvocationDepthLimitExceeded")])
def test_calls_nest_64_deep(bench, n, reason):
    assert bench(PROGRAM).run({"n": n}, entry="Count").reason == reason


def test_the_detail_calls_drops_the_flow_inside_functions(bench):
    seen = bench(PROGRAM).run({"n": 1}, entry="Count", pure_function_detail="calls")
    assert seen.kinds == [
        "run_started",
        "scope_entered",
        "call_started",
        "call_completed",
        "scope_exited",
        "run_completed",
    ]


@pytest.mark.parametrize(
    ("limits", "reason"),
    [
        ({"max_steps": 4, "max_tool_calls": 1}, "completed"),
        ({"max_steps": 3}, "StepBudgetExceeded"),
        ({"max_tool_calls": 0}, "ToolCallBudgetExceeded"),
    ],
)
def test_a_limit_of_n_permits_n_across_nested_calls(bench, limits, reason):
    project = bench(PROGRAM)
    seen = project.run(KEY, limits=limits)
    assert seen.reason == reason
    assert ("dispatch_refused_budget_exceeded" in seen.kinds) == (project.started == [])


@pytest.mark.parametrize(
    ("manifest", "host", "reason", "source"),
    [
        (2, 9, "StepBudgetExceeded", "manifest"),
        (4, 4, "completed", "air"),
        (5, 1, "BudgetExceeded", "host_policy"),
    ],
)
def test_a_manifest_may_narrow_a_budget_and_never_widen_it(bench, manifest, host, reason, source):
    project = bench("\n    limits run\n        max_steps as 4" + PROGRAM)
    project.manifest["run_limits"] = {"max_steps": manifest}
    seen = project.run(KEY, limits={"max_steps": host})
    assert (seen.reason, seen.payloads("budget_limit_checked")[0]["authority_source"]) == (reason, source)


ENDLESS = {"entry": "Endless", "max_loop_iterations": 10**9}


def test_time_fails_a_run_and_the_timeout_cancels_it(bench):
    project = bench(PROGRAM)
    assert project.run(**ENDLESS, limits={"max_run_ms": 5}).reason == "RunTimeBudgetExceeded"
    seen = project.run(**ENDLESS, run_timeout_ms=5)
    assert (seen.status, seen.reason) == ("cancelled", "timeout")
    assert seen.kinds[-4:] == [
        "run_timeout_exceeded",
        "run_cancel_requested",
        "run_cancelled",
        "run_completed",
    ]


@pytest.mark.parametrize(("cause", "reason"), [(COMMAND_LINE, "cancelled"), (KILL_SWITCH, "kill_switch")])
def test_a_run_that_is_cancelled_beforehand_starts_nothing(bench, cause, reason):
    project = bench(PROGRAM)
    seen = project.run(KEY, cancellation=Cancellation(cause))
    assert (seen.status, seen.reason, project.started) == ("cancelled", reason, [])
    assert seen.kinds[-4:-1] == ["run_cancel_requested", "dispatch_refused_cancelled", "run_cancelled"]


def test_a_running_handler_finishes_before_a_cancellation_is_noticed(bench):
    request = Cancellation()

    def on_event(event):
        if event["payload"].get("phase") == "dispatch":
            request.request()

    seen = bench(PROGRAM).run(KEY, cancellation=request, on_event=on_event)
    assert (seen.reason, seen.kinds.count("call_completed")) == ("cancelled", 1)


def test_a_trace_stops_growing_with_plain_computation(bench, monkeypatch):
    monkeypatch.setattr(trace, "MAX_EVENTS", 50)
    seen = bench(PROGRAM).run(entry="Endless")
    assert (len(seen.events), seen.payloads("run_completed")[0]["events_omitted"] > 100) == (52, True)


def test_hand_edited_air_cannot_call_past_uses(bench):
    project = bench(PROGRAM)
    project.definition("Careful")["uses"].remove("tool:app/Fetch")
    assert (project.run(KEY).reason, project.started) == ("CompositionCapabilityNotAllowed", [])


def test_a_strategy_checks_the_types_of_its_arguments(bench):
    project = bench(
        PROGRAM
        + 'strategy Top\n        uses Outer\n        do\n            Outer\n                with key as "k"\n'
    )
    project.graph("Top")["nodes"][0]["arguments"] = ["literal:int:1"]
    assert (project.run(entry="Top").reason, project.started) == ("StrategyInputTypeMismatch", [])
