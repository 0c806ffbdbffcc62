import asyncio

import pytest

from tests.runtime.bench import SECRET
from touba_core.runtime import admission

PROGRAM = """
    tool Look
        description "Looks an order up."
        takes order as Text
        gives Text
        requires secret_read
        secrets KEY
    tool Erase
        description "Erases all."
        takes order as Text
        gives Text
    agent Helper
        description "Helps."
        responsibility "Help."
        uses Look
        callable_by agent Clerk
        callable_by strategy Loose
    agent Clerk
        responsibility "Answer for the order."
        takes order as Text
        gives Text
        uses Look
        uses Helper
        callable_by strategy Run
    strategy Run
        takes order as Text
        gives Text
        uses Clerk
        do
            Clerk
                with order as order
                into answer
            give answer
    strategy Loose
        takes order as Text
        uses Helper
        do
            bind private as Text = "not for the model"
            Helper
    """
ORDER = {"order": "o-17"}
LOOK = {"target_ref": "tool:app/Look"}
ANSWER = {"action": "answer_directly", "result": "fine"}
CATALOGUE = {"action": "request_capabilities"}
CLERK = "agent:app/Clerk"


class Scripted:
    """Gives its answers in turn, and the last from then on. An exception is raised, and `...` never comes."""

    metadata, is_python_module = None, False

    def __init__(self, *answers):
        self.answers, self.requests, self.initial_modes = list(answers), [], {}

    async def decide(self, request, schema):
        self.requests.append(request)
        answer = self.answers.pop(0) if len(self.answers) > 1 else self.answers[0]
        if isinstance(answer, Exception):
            raise answer
        return await asyncio.Future() if answer is ... else answer


@pytest.fixture
def deciding(monkeypatch):
    def install(*answers):
        provider = Scripted(*answers)

        async def start_modules(host, options, stack):
            host.provider = provider

        monkeypatch.setattr(admission, "start_modules", start_modules)
        return provider

    return install


def test_the_loop_shows_the_catalogue_on_request_and_then_what_was_observed(bench, deciding):
    project, provider = (
        bench(PROGRAM),
        deciding(CATALOGUE, LOOK | {"reason": "private thought"}, LOOK, ANSWER),
    )
    seen = project.run(ORDER)
    assert seen.value == "fine"
    steps = [(one["step_index"], one["mode"], one["capabilities"] is not None) for one in provider.requests]
    assert steps == [
        (0, "summary", False),
        (0, "capabilities", True),
        (1, "summary", False),
        (2, "summary", False),
    ]
    first = {
        "step_index": 0,
        "action": "select_capability",
        **LOOK,
        "kind": "tool",
        "result_type": "string",
        "arguments": ORDER,
        "value": "done",
    }
    repeated = first | {"step_index": 1, "repeated_from_step": 0, "identical_invocation_number": 2}
    assert provider.requests[-1]["observations"] == [first, repeated]
    context = project.log[0]["request"]["execution_context"]
    assert (context["agent_ref"], context["agent_invocation_id"]) == (
        CLERK,
        provider.requests[0]["invocation_id"],
    )
    assert not any(text in repr(seen.events) for text in ("private thought", "o-17", "fine"))


@pytest.mark.parametrize(
    ("answers", "keys", "code"),
    [
        ([{"target_ref": "tool:app/Erase"}], {}, "AgentCapabilityNotAllowed"),
        ([{"target_ref": "made up"}], {}, "AgentCapabilityNotAllowed"),
        ([LOOK | {"arguments": {"order": 1}}], {}, "AgentCapabilityArgumentsInvalid"),
        ([LOOK | {"arguments": ["a", "b"]}], {}, "AgentCapabilityArgumentsInvalid"),
        ([LOOK], {"limits": {"max_tool_calls": 0}}, "ToolCallBudgetExceeded"),
        ([LOOK], {"limits": {"max_agent_invocations": 0}}, "AgentInvocationBudgetExceeded"),
        (
            [{"target_ref": "agent:app/Helper"}],
            {"limits": {"max_agent_invocations": 1}},
            "AgentInvocationBudgetExceeded",
        ),
        ([CATALOGUE, ANSWER], {"limits": {"max_provider_calls": 1}}, "AgentDecisionProviderBudgetExceeded"),
        ([ANSWER | {"result": 1}], {}, "AgentInterfaceResultTypeMismatch"),
        ([ANSWER | {"reason": SECRET}], {}, "SecretValueInResult"),
        ([CATALOGUE], {}, "AgentDecisionProviderNoSelection"),
        (["text"], {"provider_retries": 2}, "AgentDecisionProviderSchemaViolation"),
        ([{"action": "answer_directly"}], {}, "AgentDecisionProviderSchemaViolation"),
        ([{"action": "request_human_review"}], {}, "AgentDecisionProviderSchemaViolation"),
        ([{"action": "cannot_complete", "reason": "no"}], {}, "AgentDecisionProviderSchemaViolation"),
        ([OSError("made up")], {}, "AgentDecisionProviderUnavailable"),
        ([...], {"provider_timeout_ms": 1}, "AgentDecisionProviderTimeout"),
        ([OSError("made up")], {"provider_retries": 1}, "AgentDecisionProviderRetryLimitExceeded"),
        ([...], {"run_timeout_ms": 100}, "timeout"),
        ([..., OSError(), ANSWER], {"provider_timeout_ms": 200, "provider_retries": 2}, "completed"),
    ],
)
def test_what_becomes_of_a_decision(bench, deciding, answers, keys, code):
    project = bench(PROGRAM)
    deciding(*answers)
    seen = project.run(ORDER, **keys)
    assert (seen.reason, project.started) == (code, [])
    assert "made up" not in repr(seen.events)


@pytest.mark.parametrize(
    ("last", "code"),
    [
        (ANSWER, "completed"),
        (LOOK, "AgentStepLimitExceeded"),
        ({"action": "cannot_complete", "reason": "r"}, "AgentStepLimitExceeded"),
    ],
)
def test_after_its_steps_an_agent_may_only_answer(bench, deciding, last, code):
    project, provider = bench(PROGRAM), deciding(LOOK, last)
    assert (project.run(ORDER, max_agent_steps=1).reason, project.started) == (code, ["Look"])
    assert (provider.requests[1]["mode"], provider.requests[1]["step_index"]) == ("finalization", 1)


@pytest.mark.parametrize(
    ("spoil", "inputs", "code"),
    [
        (
            lambda project: project.definition("Helper").pop("description"),
            ORDER,
            "AgentCapabilityDescriptionRequired",
        ),
        (
            lambda project: project.definition("Look").update(description=SECRET),
            ORDER,
            "SecretValueInAgentCapabilityDescriptor",
        ),
        (lambda project: None, {"order": SECRET}, "SecretValueInAgentDecisionRequest"),
        (lambda project: project.definition("Clerk").pop("signature"), ORDER, "AgentInterfaceRequired"),
        (
            lambda project: project.graph("Run")["nodes"][0].pop("arguments"),
            ORDER,
            "AgentInterfaceInputRequired",
        ),
        (
            lambda project: project.graph("Run")["nodes"][0].update(arguments=["literal:int:1"]),
            ORDER,
            "AgentInterfaceInputTypeMismatch",
        ),
    ],
)
def test_a_provider_is_not_asked_at_all(bench, deciding, spoil, inputs, code):
    project, provider = bench(PROGRAM), deciding(ANSWER)
    spoil(project)
    assert (project.run(inputs).reason, provider.requests) == (code, [])


def test_observations_have_a_bound_which_opaque_refs_keep_within(bench, deciding):
    project = bench(PROGRAM)
    project.plan("Look", "reply['value'] = 'xy' * 20_000")
    deciding(LOOK, ANSWER)
    assert project.run(ORDER).reason == "AgentProviderObservationsBudgetExceeded"
    provider = deciding(LOOK, ANSWER)
    assert project.run(ORDER, provider_content_mode="opaque_refs").value == "fine"
    assert not any(text in repr(provider.requests) for text in ("xyxy", "o-17"))


def test_an_agent_needs_the_secrets_of_its_tools_in_its_scope(bench, deciding):
    project = bench(PROGRAM)
    project.manifest["agent_secret_scopes"]["agent:app/Helper"] = []
    deciding({"target_ref": "agent:app/Helper"}, LOOK)
    assert (project.run(ORDER).reason, project.started) == ("SecretNotGrantedToAgent", [])


def test_an_agent_with_no_interface_is_told_only_what_came_from_outside(bench, deciding):
    provider = deciding(ANSWER)
    bench(PROGRAM).run(ORDER, entry="Loose")
    assert provider.requests[0]["inputs"] == ORDER


def test_with_no_provider_the_host_or_the_only_capability_decides(bench):
    project = bench(PROGRAM)
    assert project.run(ORDER).reason == "AgentDecisionRequired"
    assert (
        project.run(ORDER, agent_decisions={"agent:app/Gone": "x"}).reason == "UnknownAgentDecisionReference"
    )
    seen = project.run(ORDER, agent_decisions={CLERK: "agent:app/Helper"})
    assert (seen.value, project.started) == ("done", ["Look"])
    assert [one["decision_source"] for one in seen.payloads("agent_decision_recorded")] == [
        "host_decision",
        "uses_single_capability",
    ]


def as_fallback(project):
    project.graph("Run")["nodes"][0].update(kind="fallback")


def as_tool_call(project):
    project.graph("Run")["nodes"][0].update(kind="call_tool")


@pytest.mark.parametrize("disguise", [lambda project: None, as_fallback, as_tool_call])
def test_callable_by_holds_for_hand_edited_air_whatever_the_node_is_called(bench, deciding, disguise):
    project, provider = bench(PROGRAM), deciding(ANSWER)
    project.definition("Clerk")["callable_by"][0]["caller_ref"] = "strategy:app/Loose"
    disguise(project)
    seen = project.run(ORDER)
    assert (seen.reason, provider.requests) == ("UnauthorizedAgentInvocation", [])
    assert seen.kinds[-3:] == ["agent_invocation_refused", "failure_detected", "run_completed"]


def test_callable_by_holds_between_agents_and_for_an_entry(bench):
    project = bench(PROGRAM)
    del project.definition("Helper")["callable_by"][0]
    seen = project.run(ORDER, agent_decisions={CLERK: "agent:app/Helper"})
    assert seen.payloads("agent_invocation_refused")[0]["reason"] == "caller_not_allowed"
    seen = project.run(ORDER, entry="Clerk")
    assert (seen.reason, seen.payloads("agent_invocation_refused")[0]["caller_ref"], project.started) == (
        "UnauthorizedAgentInvocation",
        None,
        [],
    )


@pytest.mark.parametrize(
    ("decision", "reason", "asked"),
    [("approved", "completed", 4), ("rejected", "human_approval_rejected", 3)],
)
def test_a_review_pauses_the_loop_and_no_decision_is_asked_for_twice(
    bench, deciding, decision, reason, asked
):
    project, provider = (
        bench(PROGRAM),
        deciding(LOOK, CATALOGUE, {"action": "request_human_review", "prompt": "Pay it?"}, ANSWER),
    )
    paused = project.run(ORDER)
    [wait] = paused.waits
    assert (wait.ref, wait.context["prompt"]) == (f"approval:{CLERK}:step-1:human-review", "Pay it?")
    assert "Pay it?" not in repr(paused.events)
    assert (project.resume(paused, decision).reason, len(provider.requests), project.started) == (
        reason,
        asked,
        ["Look"],
    )


def test_a_provider_is_not_tried_again_after_another_branch_has_failed(bench, deciding):
    group = "parallel Clerk\n" + "".join(
        f"                {line}\n" for line in ("each one in [1, 2]", "max_concurrency 2", "max_items 2")
    )
    source = PROGRAM.replace("            Clerk\n", f"            {group}").replace(
        "give answer", "give order"
    )
    project, provider = bench(source), deciding("no decision", OSError())
    seen = project.run(ORDER, provider_retries=3)
    assert (seen.reason, len(provider.requests)) == ("AgentDecisionProviderSchemaViolation", 2)
