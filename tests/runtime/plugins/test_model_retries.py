"""What the built-in provider does after a failed request or a bad reply, against a mock server."""

import json
import os
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from itertools import pairwise
from pathlib import Path
from textwrap import dedent

import pytest

from tests.runtime.bench import SECRET
from tests.runtime.plugins.mock_server import MockServer, anthropic_message, completion, deciding, failing
from tests.runtime.plugins.programs import AGENT, WORD
from touba_core.air.loader import load
from touba_core.authority.analysis import Analysis
from touba_core.runtime.advice import explain
from touba_core.runtime.cancellation import Cancellation
from touba_core.runtime.options import Options

OPENAI, ANTHROPIC = "openai:tiny", "anthropic:claude-haiku-4-5"
RETRY = "agent_decision_provider_retry_scheduled"
UNAVAILABLE = "AgentDecisionProviderUnavailable"
A_DRINK = {"action": "answer_directly", "result": "a drink"}
ANSWER = deciding(**A_DRINK)
A_LONG_WAIT = failing(429, headers={"Retry-After": "100"})
BAD_SCHEMA = failing(400, "Invalid schema for response_format 'decision'.", param="response_format")

REFUNDS = """
    type Refund
        cents is Int min 1 max 500
        note is Text length 1..12

    tool Pay
        description "Pays a refund."
        takes refund as Refund
        gives Text

    tool Erase
        description "Erases the ledger."
        gives Text

    agent Clerk
        responsibility "Refund the order."
        takes refund as Refund
        gives Refund
        uses Pay
        callable_by strategy Main

    strategy Main
        takes refund as Refund
        gives Refund
        uses Clerk
        do
            Clerk
                with refund as refund
                into done
            give done
"""
ASKED = {"refund": {"cents": 500, "note": "asked"}}
GOOD, BAD = {"cents": 5, "note": "late"}, {"cents": 900, "note": "far too long a note"}
DONE = {"action": "answer_directly", "result": GOOD}


def paying(refund):
    return {"action": "select_capability", "target_ref": "tool:app/Pay", "arguments": {"refund": refund}}


def said_by(model, decision):
    return (anthropic_message if model == ANTHROPIC else completion)(json.dumps({"decision": decision}))


@pytest.fixture(autouse=True)
def _key(server, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "none")


# Failed requests


@pytest.mark.parametrize(
    ("model", "failure"),
    [
        *((OPENAI, failing(status)) for status in (408, 409, 429, 500, 503)),
        (OPENAI, (200, b"<html>")),
        (OPENAI, failing(400, headers={"x-should-retry": "true"})),
        (ANTHROPIC, failing(529, type="overloaded_error")),
        (
            ANTHROPIC,
            (200, b'event: error\ndata: {"error": {"type": "overloaded_error"}}\n\n', "text/event-stream"),
        ),
    ],
)
def test_a_transient_failure_is_retried_by_default(bench, server, model, failure):
    server.replies = [failure, said_by(model, A_DRINK)]
    seen = bench(AGENT).run(WORD, model=model, limits={"max_provider_calls": 9})
    assert (seen.value, len(server.bodies)) == ("a drink", 2)
    assert [one["provider_attempt"] for one in seen.payloads("budget_consumed")] == [0, 1]


@pytest.mark.parametrize("retries", [None, 3])
@pytest.mark.parametrize(
    "failure",
    [
        failing(400, "Unsupported value."),
        failing(401),
        failing(404),
        failing(429, code="insufficient_quota"),
        failing(500, headers={"x-should-retry": "false"}),
    ],
)
def test_a_permanent_failure_is_never_retried(bench, server, failure, retries):
    server.replies = [failure, ANSWER]
    seen = bench(AGENT).run(WORD, model=OPENAI, provider_retries=retries)
    assert (seen.reason, len(server.bodies)) == (UNAVAILABLE, 1)


def test_the_waits_double_and_the_last_failure_keeps_its_family(bench, server):
    server.replies = [failing(503)] * 5 + [ANSWER]
    seen = bench(AGENT).run(WORD, model=OPENAI)
    assert (seen.reason, len(server.bodies)) == (UNAVAILABLE, 5)
    assert seen.payloads("failure_detected")[0]["failure_family"] == "provider"
    for retry, most in zip(seen.payloads(RETRY), (8, 16, 32, 64), strict=True):
        assert most * 0.75 <= retry["delay_ms"] <= most


@pytest.mark.parametrize(
    ("retries", "code"), [(0, UNAVAILABLE), (1, "AgentDecisionProviderRetryLimitExceeded")]
)
def test_a_limit_that_is_given_holds_after_a_pause(bench, server, retries, code):
    question = '            ask\n                with prompt as "Go on?"\n                into reply\n'
    asking = AGENT.replace("        do\n", f"        do\n{question}")
    app, server.replies = bench(asking), [failing(503)] * 5
    seen = app.resume(app.run(WORD, model=OPENAI, provider_retries=retries), "yes")
    assert (seen.reason, len(server.bodies)) == (code, retries + 1)


def first_wait(app, **keys):
    """Cancels the run as soon as it waits."""
    cancellation = Cancellation()
    seen = app.run(
        WORD,
        model=OPENAI,
        cancellation=cancellation,
        on_event=lambda event: event["kind"] == RETRY and cancellation.request(),
        **keys,
    )
    assert seen.status == "cancelled"
    [retry] = seen.payloads(RETRY)
    return retry


@pytest.mark.parametrize(
    ("headers", "delay"),
    [
        ({"Retry-After": "100"}, 100_000),
        ({"Retry-After": "99.5"}, 99_500),
        ({"Retry-After": "1", "retry-after-ms": "99400"}, 99_400),
    ],
)
def test_the_server_says_how_long_to_wait_and_a_wait_can_be_cancelled(bench, server, headers, delay):
    server.replies = [failing(429, headers=headers), ANSWER]
    retry = first_wait(bench(AGENT))
    assert (retry["delay_ms"], len(server.bodies)) == (delay, 1)
    assert retry["notice"] == (
        "The model's server limits the rate of requests (HTTP 429). Trying again in 100 s (attempt 2 of 5)."
    )


def test_the_next_request_is_not_sent_before_its_time(bench, server):
    server.replies = [failing(429, headers={"retry-after-ms": "300"}), ANSWER]
    events = bench(AGENT).run(WORD, model=OPENAI).events
    scheduled, attempted = next(pair for pair in pairwise(events) if pair[0]["kind"] == RETRY)
    waited = datetime.fromisoformat(attempted["observed_at"]) - datetime.fromisoformat(
        scheduled["observed_at"]
    )
    assert waited >= timedelta(milliseconds=298)


@pytest.mark.parametrize(
    ("header", "said"),
    [
        ("3600", "60 minutes"),
        ("9" * 30, "more than two days"),
        (format_datetime(datetime(2999, 1, 1, tzinfo=UTC), usegmt=True), "more than two days"),
    ],
)
def test_a_wait_that_is_too_long_ends_the_run_at_once(bench, server, header, said):
    server.replies = [failing(429, headers={"Retry-After": header}), ANSWER]
    seen = bench(AGENT).run(WORD, model=OPENAI)
    assert (seen.reason, len(server.bodies)) == (UNAVAILABLE, 1)
    assert f"It asks for a wait of {said}" in seen.failure.message


@pytest.mark.parametrize(
    ("keys", "reason"),
    [({"limits": {"max_run_ms": 1000}}, "RunTimeBudgetExceeded"), ({"run_timeout_ms": 1000}, "timeout")],
)
def test_a_wait_ends_when_the_time_is_up(bench, server, keys, reason):
    server.replies = [A_LONG_WAIT, ANSWER]
    assert bench(AGENT).run(WORD, model=OPENAI, **keys).reason == reason


def test_a_wait_ends_when_another_branch_fails(bench, server):
    together = AGENT[: AGENT.index("            Helper\n")] + (
        '            parallel Helper\n                each one in ["a", "b"]\n'
        "                with word as one\n"
        "                max_concurrency 2\n                max_items 2\n                into answers\n"
        "            give word\n"
    )
    # The second branch fails for good while the first is waiting.
    server.replies = [A_LONG_WAIT, failing(503, headers={"retry-after-ms": "200"}), failing(401), ANSWER]
    seen = bench(together).run(WORD, model=OPENAI)
    assert (seen.reason, len(server.bodies)) == (UNAVAILABLE, 3)


@pytest.mark.parametrize(
    ("failure", "cause"),
    [(A_LONG_WAIT, "HTTP 429"), (completion("Sure!"), "not JSON"), (BAD_SCHEMA, "refuses the schema")],
)
def test_no_attempt_goes_beyond_the_budget_and_none_is_waited_for(bench, server, failure, cause):
    server.replies = [failing(503), failure, ANSWER]
    seen = bench(AGENT).run(WORD, model=OPENAI, limits={"max_provider_calls": 2})
    assert (seen.reason, len(server.bodies)) == ("AgentDecisionProviderBudgetExceeded", 2)
    assert cause in seen.failure.message


def test_the_worst_case_counts_every_attempt(bench, server):
    app = bench(AGENT)
    decisions = [{"action": "request_capabilities"}, {"target_ref": "tool:app/Look"}, A_DRINK]
    faults = [failing(429), completion("Sure!"), failing(529), completion("{}")]
    server.replies = [reply for one in decisions for reply in (*faults, deciding(**one))]
    assert app.run(WORD, model=OPENAI, max_agent_steps=1).value == "a drink"
    analysis = Analysis(load(json.dumps(app.air)).document, None, Options(max_agent_steps=1))
    assert len(server.bodies) == analysis.worst_case("strategy:app/Main")["provider_calls"].maximum == 15


@pytest.mark.parametrize(
    ("model", "failure", "advice"),
    [
        (OPENAI, failing(429, code="rate_limit_exceeded"), "rate limit"),
        (ANTHROPIC, failing(429, type="rate_limit_error"), "rate limit"),
        (OPENAI, failing(429, code="insufficient_quota"), "Add credit"),
        (
            ANTHROPIC,
            failing(400, "Your credit balance is too low.", type="invalid_request_error"),
            "Add credit",
        ),
        (OPENAI, failing(400, code="context_length_exceeded"), "larger context"),
        (OPENAI, failing(400, "the request exceeds the available context size"), "larger context"),
        (ANTHROPIC, failing(400, "prompt is too long", type="invalid_request_error"), "larger context"),
        (ANTHROPIC, failing(413, type="request_too_large"), "larger context"),
        (OPENAI, BAD_SCHEMA, "simplify the agent's types"),
        (ANTHROPIC, failing(400, "Schema is too complex.", type="invalid_request_error"), "simplify"),
    ],
)
def test_each_failure_has_its_own_advice(bench, server, model, failure, advice):
    server.replies = [failure] * 5
    assert advice in explain(bench(AGENT).run(WORD, model=model).result).remedy


@pytest.mark.parametrize(
    ("model", "failure"),
    [
        (OPENAI, BAD_SCHEMA),
        (OPENAI, failing(400, "This response_format type is unavailable now")),
        (OPENAI, failing(500, "Failed to parse grammar")),
        (ANTHROPIC, failing(400, "The compiled grammar is too large.", type="invalid_request_error")),
        (ANTHROPIC, failing(400, "output_config.format: Extra inputs are not permitted")),
    ],
)
def test_a_refused_schema_goes_into_the_prompt_alone_from_then_on(bench, server, model, failure):
    server.replies = [failure, said_by(model, {"action": "request_capabilities"}), said_by(model, A_DRINK)]
    seen = bench(AGENT).run(WORD, model=model)
    assert seen.value == "a drink"
    is_enforced = [
        "response_format" in one or "format" in one.get("output_config", ()) for one in server.bodies
    ]
    assert is_enforced == [True, False, False]
    assert "additionalProperties" in json.dumps(server.bodies[1])
    assert "in the prompt alone" in seen.payloads(RETRY)[0]["notice"]


def test_a_schema_is_refused_at_most_twice(bench, server):
    server.replies = [BAD_SCHEMA] * 5
    assert (bench(AGENT).run(WORD, model=OPENAI).reason, len(server.bodies)) == (UNAVAILABLE, 2)


def test_the_command_says_why_it_waits_even_into_a_log(server, tmp_path):
    (tmp_path / "app.tb").write_text(f"module app\n{dedent(AGENT)}")
    server.replies = [failing(429, headers={"retry-after-ms": "5"}), ANSWER]
    command = [Path(sys.executable).with_name("touba"), "run", "app.tb", "--inputs-json", json.dumps(WORD)]
    done = subprocess.run(
        [*command, "--output", "result"],
        cwd=tmp_path,
        env=os.environ | {"TOUBA_MODEL": OPENAI},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, "a drink" in done.stdout) == (0, True), done.stderr
    assert "(HTTP 429). Trying again in 1 s (attempt 2 of 5)." in done.stderr


# Bad replies


@pytest.mark.parametrize("model", [OPENAI, ANTHROPIC])
def test_broken_bounds_go_back_to_the_model_and_only_the_correction_is_paid(bench, server, model):
    app = bench(REFUNDS)
    decisions = [paying(BAD), paying(GOOD), DONE | {"result": BAD}, DONE]
    server.replies = [said_by(model, one) for one in decisions]
    seen = app.run(ASKED, model=model)
    assert seen.value == GOOD
    assert [one["request"]["arguments"] for one in app.log] == [{"refund": GOOD}]
    *_, reply, reason = server.bodies[1]["messages"]
    assert (reply["role"], reason["role"]) == ("assistant", "user")
    assert BAD["note"] in json.dumps(reply)
    assert "`arguments.refund.cents` must be at most 500." in json.dumps(reason)
    assert "`arguments.refund.note` must have a length of at most 12." in json.dumps(reason)
    assert "`result.cents` must be at most 500." in json.dumps(server.bodies[3]["messages"][-1])
    assert BAD["note"] not in json.dumps([server.bodies[2], seen.events])


@pytest.mark.parametrize(
    ("reply", "reason", "code"),
    [
        (deciding(**paying(BAD)), "at most 500", "AgentCapabilityArgumentsInvalid"),
        (deciding(**paying(GOOD) | {"arguments": {}}), "lacks `refund`", "AgentCapabilityArgumentsInvalid"),
        (deciding(**DONE | {"result": 7}), "of type `Refund`", "AgentInterfaceResultTypeMismatch"),
        (deciding(target_ref="made up"), "must be `tool:app/Pay`", "AgentCapabilityNotAllowed"),
        (deciding(action="request_capabilities"), "have been shown", "AgentDecisionProviderNoSelection"),
        (completion("Sure! made up"), "not JSON", "AgentDecisionProviderSchemaViolation"),
        (deciding(action="answer_directly"), "needs a `result`", "AgentDecisionProviderSchemaViolation"),
        (
            completion(json.dumps(paying(GOOD)).replace('"cents": 5', '"cents": 5, "cents": 499')),
            "the key `cents` twice",
            "AgentDecisionProviderSchemaViolation",
        ),
        (completion('{"made up": 1, "made up": 2}'), "a key twice", "AgentDecisionProviderSchemaViolation"),
        # Each of these would otherwise pay, the first two with the agent's own `refund`.
        (
            deciding(target_ref="tool:app/Pay", args={"refund": GOOD}),
            "under `arguments`",
            "AgentDecisionProviderSchemaViolation",
        ),
        (
            completion(
                json.dumps({"decision": {"target_ref": "tool:app/Pay"}, "arguments": {"refund": GOOD}})
            ),
            "under `arguments`",
            "AgentDecisionProviderSchemaViolation",
        ),
        (
            deciding(**paying(GOOD) | {"action": "ask_a_person"}),
            "not one of those offered",
            "AgentDecisionProviderSchemaViolation",
        ),
    ],
)
def test_a_model_gets_two_chances_and_nothing_invalid_is_called(bench, server, reply, reason, code):
    app, server.replies = bench(REFUNDS), [reply] * 3 + [deciding(**DONE)]
    seen = app.run(ASKED, model=OPENAI, provider_initial_mode="capabilities")
    assert (seen.reason, len(server.bodies), app.started) == (code, 3, [])
    assert reason in server.bodies[2]["messages"][-1]["content"]
    assert [one["reason"] for one in seen.payloads(RETRY)] == [code, code]
    assert "made up" not in repr(seen.events)


def test_a_selection_after_the_last_step_is_sent_back(bench, server):
    app, server.replies = bench(REFUNDS), [deciding(**one) for one in (paying(GOOD), paying(GOOD), DONE)]
    assert (app.run(ASKED, model=OPENAI, max_agent_steps=1).value, app.started) == (GOOD, ["Pay"])


def test_a_correction_outlasts_an_outage(bench, server):
    server.replies = [deciding(**paying(BAD)), failing(503), deciding(**DONE)]
    assert bench(REFUNDS).run(ASKED, model=OPENAI).value == GOOD
    assert server.bodies[1] == server.bodies[2] != server.bodies[0]


@pytest.mark.parametrize(
    ("reply", "keys", "code"),
    [
        (deciding(target_ref="tool:app/Erase"), {}, "AgentCapabilityNotAllowed"),
        (deciding(**paying(BAD)), {"provider_retries": 0}, "AgentCapabilityArgumentsInvalid"),
        (deciding(**paying(BAD | {"note": SECRET})), {}, "SecretValueInResult"),
        (deciding(action=SECRET), {}, "SecretValueInResult"),
        (completion("", "content_filter"), {}, "AgentDecisionProviderSchemaViolation"),
    ],
)
def test_what_gets_no_second_chance(bench, server, reply, keys, code):
    app, server.replies = bench(REFUNDS), [reply, deciding(**DONE)]
    assert (app.run(ASKED, model=OPENAI, **keys).reason, len(server.bodies), app.started) == (code, 1, [])


def test_a_secret_in_an_unreadable_reply_is_not_sent_back(bench, server):
    server.replies = [completion(f"It is {json.dumps(SECRET)}."), deciding(**DONE)]
    assert bench(REFUNDS).run(ASKED, model=OPENAI).value == GOOD
    assert "s3cr3t" not in json.dumps(server.bodies)


@pytest.mark.parametrize(
    "failures",
    [[failing(529)] * 5, [deciding(**DONE | {"result": BAD})] * 3],
    ids=["an outage", "bad replies"],
)
def test_a_run_whose_attempts_ran_out_goes_on_without_paying_again(bench, server, failures):
    app, server.replies = (
        bench(REFUNDS),
        [deciding(**paying(GOOD)), *failures, failing(429), deciding(**DONE)],
    )
    failed = app.run(ASKED, model=OPENAI)
    assert (failed.status, len(server.replies)) == ("failure", 2)
    assert (app.retry(failed).value, app.started) == (GOOD, ["Pay"])


def test_a_run_does_not_move_to_another_server_unless_its_model_is_named_again(bench, server, monkeypatch):
    project = bench(REFUNDS)
    server.replies = [failing(400)]
    failed = project.run(ASKED, model=OPENAI)
    with MockServer() as other:
        other.replies = [deciding(**DONE)]
        monkeypatch.setenv("OPENAI_BASE_URL", f"{other.url}/v1")
        refused = project.retry(failed)
        assert (refused.reason, other.bodies) == ("DecisionProviderInvalid", [])
        assert f"is at `127.0.0.1:{server.server_port}`" in refused.failure.message
        assert project.retry(failed, model=OPENAI).value == GOOD
