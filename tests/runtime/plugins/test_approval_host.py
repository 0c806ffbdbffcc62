"""An approval host that is a module."""

import pytest

from tests.runtime.bench import SECRET
from tests.runtime.plugins.programs import mjs, py, written
from touba_core.runtime.plugins.adapters import started_approval_host

APPROVAL = """
    strategy Main
        takes user as Text
        gives Text
        do
            human.approve
                with context as user
                with role as "treasurer"
                with distinct_from as "initiator"
                into _approval
            give "paid"
"""
PY_ATTEST = """
def attest_human_approval(question):
    bound = {key: question["request"][key] for key in ("request_id", "run_id")}
    signer = {"subject_ref": question["evidenceRef"], "roles": ["treasurer"]}
    return {**bound, **signer, "decision": question["decision"]}
"""
JS_ATTEST = """
export function attestHumanApproval({request: {request_id, run_id}, decision, evidenceRef, signal}) {
    signal.throwIfAborted();
    return {request_id, run_id, decision, subject_ref: evidenceRef, roles: ["treasurer"]};
}
"""


def signed_by(who):
    return {"decision": "approved", "evidence_ref": who}


@pytest.mark.parametrize(
    ("name", "code"),
    [
        py(PY_ATTEST + "initiator_ref = 'ann'"),
        py(PY_ATTEST + "async def resolve_initiator(facts): return facts['inputs']['user']"),
        mjs(JS_ATTEST + "export const initiatorRef = 'ann';"),
        mjs(JS_ATTEST + "export const resolveInitiator = ({inputs}) => inputs.user;"),
    ],
)
def test_the_host_tells_the_signer_from_the_initiator(bench, name, code):
    app = bench(APPROVAL)
    first, second = (app.run({"user": "ann"}, approval_host=app.module(name, code)) for _ in range(2))
    assert app.resume(first, signed_by("ann")).failure.code == "HumanApprovalSignerConflict"
    assert app.resume(second, signed_by("bob")).value == "paid"


async def test_a_host_need_not_know_the_initiator(tmp_path):
    async with started_approval_host(written(tmp_path / "host.py", PY_ATTEST)) as host:
        assert await host.initiator({"inputs": {}}) is None


@pytest.mark.parametrize("body", [f"raise OSError('{SECRET}')", "return {1}", "__import__('os')._exit(0)"])
def test_a_host_that_fails_approves_nothing(bench, body):
    app = bench(APPROVAL)
    host = app.module("host.py", f"initiator_ref = 'ann'\ndef attest_human_approval(question): {body}")
    seen = app.resume(app.run({"user": "ann"}, approval_host=host), signed_by("bob"))
    assert (seen.value, seen.failure.code) == (None, "HumanApprovalAuthorityUnavailable")


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("", "`attest_human_approval`"),
        (f"raise OSError('{SECRET}')", "PythonHostImportFailed"),
        (PY_ATTEST + "initiator_ref = 7", "with a string"),
        (PY_ATTEST + "resolve_initiator = 'ann'", "`resolve_initiator`"),
        (PY_ATTEST + "initiator_ref = 'ann'\nresolve_initiator = str", "not both"),
    ],
)
def test_a_host_that_breaks_the_contract_is_refused(bench, code, said):
    app = bench(APPROVAL)
    seen = app.run({"user": "ann"}, approval_host=app.module("host.py", code))
    assert seen.failure.code == "HumanApprovalAuthorityUnavailable"
    assert seen.payloads("admission_refused")[0]["stage"] == "human_authority"
    assert said in seen.failure.message
