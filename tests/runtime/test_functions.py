"""Python functions as tools and as the provider, and many runs in one process."""

import asyncio
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.runtime.bench import SECRET, WRITE, Seen
from tests.runtime.plugins.programs import until
from touba_core.runtime import runs
from touba_core.runtime.functions import ToolContext, ToolError
from touba_core.runtime.retry import WriteOutcome

PROGRAM = """
    tool Pay
        description "Pays."
        takes cents as Int
        gives Text
        requires secret_read
        secrets KEY
    tool Other
        gives Text
        requires secret_read
        secrets OTHER
    strategy Approved
        takes cents as Int
        gives Text
        uses Pay
        do
            human.approve
                with context as cents
                into approval
            Pay
                with cents as cents
                into paid
            give paid
    agent Clerk
        responsibility "Answer."
        takes cents as Int
        gives Text
        uses Pay
        callable_by strategy Ask
    strategy Ask
        takes cents as Int
        gives Text
        uses Clerk
        do
            human.approve
                with context as cents
                into approval
            Clerk
                with cents as cents
                into answer
            give answer
    """


@pytest.fixture
def project(bench):
    project = bench(PROGRAM)
    project.binding("Pay")["effect_contract"] = WRITE
    return project


def pay(project, function, **keys):
    return project.run({"cents": 5}, entry="Pay", tool_functions={"Pay": function}, **keys)


def states(seen):
    return [write.state for write in seen.writes]


async def pay_later(cents):
    await asyncio.sleep(0)
    return f"paid {cents}"


@pytest.mark.parametrize(
    "function", [lambda cents: f"paid {cents}", pay_later, lambda cents: pay_later(cents)]
)
def test_a_function_that_returns_has_applied_its_write(project, function):
    seen = pay(project, function)
    assert (seen.value, states(seen), project.started) == ("paid 5", ["applied"], [])


def test_the_context_has_only_the_tools_own_secrets_and_never_shows_them(project):
    contexts = []

    def by_annotation(cents, call: ToolContext):
        contexts.append(call)
        return "paid"

    seen = pay(project, by_annotation)
    pay(project, lambda cents, context: by_annotation(cents, context))
    context, other = contexts
    assert (context.run_id, context.effect_id, context.attempt) == (
        seen.run_id,
        seen.writes[0].effect_id,
        1,
    )
    assert context.secrets == other.secrets == {"KEY": SECRET}
    assert SECRET not in repr(context)


@pytest.mark.parametrize("kind", [ValueError, SystemExit, StopIteration, asyncio.CancelledError])
@pytest.mark.parametrize("is_async", [False, True])
def test_an_exception_leaves_a_write_unknown_and_its_text_is_withheld(project, kind, is_async):
    def fail(cents):
        raise kind(f"private {SECRET}")

    async def fail_later(cents):
        fail(cents)

    seen = pay(project, fail_later if is_async else fail)
    assert (seen.reason, states(seen)) == ("ToolHandlerReportedError", ["unknown"])
    assert "private" not in repr(seen.outcome)


def test_a_function_can_report_that_it_made_no_write(project):
    def decline(cents):
        raise ToolError(f"No funds for {SECRET}.", code="Declined", not_applied=True)

    seen = pay(project, decline)
    assert (seen.writes, seen.can_retry) == ([], True)
    assert "`Declined`: No funds for [redacted-secret]." in seen.failure.message
    assert (
        project.retry(seen, tool_functions={"Pay": lambda cents, context: f"{context.attempt}"}).value == "2"
    )


@pytest.mark.parametrize(
    ("value", "code"),
    [
        (object(), "ToolHandlerInvalidJson"),
        ("x" * 100_000, "ToolHandlerOutputTooLarge"),
        (7, "ToolOutputSchemaInvalid"),
        (SECRET, "SecretValueInEffectArtifact"),
    ],
    ids=["not JSON", "too large", "wrong type", "secret"],
)
def test_a_refused_result_still_counts_as_applied(project, value, code):
    seen = pay(project, lambda cents: value)
    assert (seen.reason, states(seen)) == (code, ["applied"])


def test_the_manifest_still_has_to_grant_the_tool(project):
    project.binding("Pay")["grants"], project.binding("Pay")["secrets"] = [], []
    assert pay(project, lambda cents: pytest.fail("It was called.")).reason == "SecretReadGrantMissing"


@pytest.mark.parametrize(
    "functions",
    [
        {"Pai": pay_later},
        {"Pay": lambda euros: ""},
        {"Pay": 3},
        {"Pay": pay_later, "tool:app/Pay": pay_later},
    ],
)
def test_functions_that_do_not_fit_the_program_are_refused_before_anything_runs(project, functions):
    seen = project.run({"cents": 5}, entry="Pay", tool_functions=functions)
    assert (seen.reason, seen.kinds) == ("ArgumentsInvalid", ["admission_refused"])


def test_only_true_says_that_a_write_was_not_applied(project):
    def refuse(cents):
        raise ToolError("No.", not_applied="false")

    assert states(pay(project, refuse)) == ["unknown"]


def test_a_generator_is_not_taken_to_have_paid(project):
    assert states(pay(project, lambda cents: (text for text in ["paid"]))) == ["unknown"]


def test_a_write_that_awaits_a_thread_is_not_retried_until_it_ends(project):
    project.binding("Pay")["timeout_ms"] = 20
    may_end, payments = threading.Event(), []

    async def slow(cents):
        await asyncio.to_thread(lambda: may_end.wait(60) and payments.append(cents))

    async def fail_and_retry():
        failed = await project.starting({"cents": 5}, entry="Pay", tool_functions={"Pay": slow})
        outcomes = {failed.writes[0].effect_id: WriteOutcome(False)}
        controls = runs.Controls(tool_functions={"Pay": slow})
        retried = await runs.retry(project.store, failed.run_id, controls, None, outcomes)
        may_end.set()
        await until(lambda: payments)
        return retried.reason

    assert (asyncio.run(fail_and_retry()), payments) == ("HumanApprovalCheckpointBusy", [5])


def test_a_coroutine_of_a_write_ends_with_its_loop(project):
    project.binding("Pay")["timeout_ms"] = 20
    seen = pay(project, lambda cents: asyncio.sleep(60))
    assert (seen.reason, states(seen)) == ("ToolHandlerTimeout", ["unknown"])
    outcomes = {seen.writes[0].effect_id: WriteOutcome(False)}
    project.binding("Pay")["timeout_ms"] = 20_000
    assert project.retry(seen, outcomes, tool_functions={"Pay": pay_later}).value == "paid 5"


def test_a_write_that_outlives_its_timeout_is_not_retried_by_any_process_until_it_ends(project):
    binding, release = project.binding("Pay"), threading.Event()
    binding |= {"timeout_ms": 20, "effect_contract": WRITE | {"retry_mode": "idempotency_key"}}
    seen = pay(project, lambda cents: release.wait(60))
    binding["timeout_ms"] = 20_000
    try:
        assert (seen.reason, states(seen)) == ("ToolHandlerTimeout", ["unknown"])
        assert project.retry(seen, tool_functions={"Pay": pay_later}).reason == "HumanApprovalCheckpointBusy"
        asking = (
            "import pathlib, sys; from touba_core.runtime import runs;"
            "runs.retryable(runs.Store(pathlib.Path(sys.argv[1])), sys.argv[2])"
        )
        other = subprocess.run(
            [sys.executable, "-c", asking, project.folder, seen.run_id], capture_output=True
        )
        assert b"is still running" in other.stderr
    finally:
        release.set()
    deadline = time.monotonic() + 20
    while list(project.store.folder.glob("*.call")) and time.monotonic() < deadline:
        time.sleep(0.01)
    assert project.retry(seen, tool_functions={"Pay": pay_later}).value == "paid 5"


def test_a_resume_without_the_functions_is_refused_and_changes_nothing(project):
    functions = {"Pay": pay_later}
    paused = project.run({"cents": 5}, entry="Approved", tool_functions=functions)
    refused = project.resume(paused, "approved")
    assert (refused.reason, project.started) == ("HumanApprovalCheckpointIncompatible", [])
    assert "`Pay`" in refused.failure.message
    assert project.resume(paused, "approved", tool_functions=functions).value == "paid 5"


def test_a_run_with_functions_can_be_cancelled_without_them(project):
    paused = project.run({"cents": 5}, entry="Approved", tool_functions={"Pay": pay_later})
    assert asyncio.run(runs.cancel(project.store, paused.run_id)).status == "cancelled"


def answering(request):
    cents = request["inputs"].pop("cents")
    return {"action": "answer_directly", "result": f"{request['agent_name']} {cents}"}


def test_a_function_decides_for_agents_and_a_resume_needs_it_again(project):
    paused = project.run({"cents": 5}, entry="Ask", provider_function=answering)
    assert project.resume(paused, "approved").reason == "HumanApprovalCheckpointIncompatible"
    assert project.resume(paused, "approved", provider_function=answering).value == "Clerk 5"


@pytest.mark.parametrize(
    ("decide", "timeout_ms", "code"),
    [
        (lambda request: {}[SECRET], 20_000, "PythonHostCallbackFailed"),
        (lambda request: object(), 20_000, "PythonHostPayloadInvalid"),
        (lambda request: asyncio.sleep(60), 20, "PythonHostTimeout"),
    ],
)
def test_a_provider_function_fails_with_the_codes_of_a_python_module(project, decide, timeout_ms, code):
    paused = project.run({"cents": 5}, entry="Ask", provider_function=decide, provider_timeout_ms=timeout_ms)
    assert project.resume(paused, "approved", provider_function=decide).reason == code


def test_runs_in_one_loop_do_not_block_each_other(project):
    # Each call returns only once all have begun, and there are more than a default thread pool has.
    everyone = threading.Barrier(40)
    # The first call waits for the journals of all the others, however slow the disk is.
    project.binding("Pay")["timeout_ms"] = 600_000

    def meet(cents):
        everyone.wait()
        return str(cents)

    async def run_all():
        return await asyncio.gather(
            *(project.starting({"cents": n}, entry="Pay", tool_functions={"Pay": meet}) for n in range(40))
        )

    assert [Seen(one).value for one in asyncio.run(run_all())] == list(map(str, range(40)))


def test_runs_in_threads_leave_each_others_handlers_alone(project):
    project.plan("Pay", "import os, time\ntime.sleep(0.3) if cents else os._exit(1)")
    starting = [project.starting({"cents": n}, entry="Pay") for n in range(4)]
    with ThreadPoolExecutor(4) as pool:
        reasons = [outcome.reason for outcome in pool.map(asyncio.run, starting)]
    assert reasons == ["ToolHandlerNonZeroExit", "completed", "completed", "completed"]
