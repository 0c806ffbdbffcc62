import asyncio
import json
import os
import sqlite3
from contextlib import closing

import pytest

from tests.dap.client import until
from tests.processes import is_alive
from tests.runtime.bench import SECRET, WRITE
from touba_core.air.digest import digest

PROGRAM = """
    memory Ledger
    type Order
        note is Text
        cents is Int
        tags are List of Text
    tool Pay
        description "Pays."
        takes order as Order
        gives Text
        requires network, secret_read, memory_write
        secrets KEY
        uses memory Ledger write
    tool Ping
        takes word as Text
        gives Text
    tool Peek
        takes word as Text
        gives Text
        requires network
    skill Run
        takes order as Order
        gives Text
        uses Pay
        memory Ledger write
        do
            Pay
                with order as order
                into receipt
            give receipt
    """
ORDER = {"order": {"note": "😀 ", "cents": 5, "tags": ["a"]}}
LEDGER = "memory:app/Ledger"


def without_grant(grant):
    return lambda project: project.binding("Pay")["grants"].remove(grant)


def setting(key, value):
    return lambda project: project.binding("Pay").update({key: value})


def secret(**changes):
    return lambda project: project.profile["KEY"].update(changes)


# In the order of the contract.
SPOILERS = [
    ("MemoryBindingMissing", lambda project: project.manifest["bindings"].pop("tool:app/Pay")),
    ("MemoryGrantMissing", without_grant("memory_write")),
    ("SecretReadGrantMissing", without_grant("secret_read")),
    ("MemoryNotGrantedToBinding", setting("memories", [{"ref": LEDGER, "access": "read"}])),
    (
        "MemoryNotGrantedToOwner",
        lambda project: project.definition("Run")["memory_scopes"][0].update(access="read"),
    ),
    ("ToolCapabilityNotGranted", without_grant("network")),
    ("SecretRequiredButNotBound", setting("secrets", [])),
    ("SecretHandleRevoked", secret(status="revoked")),
    ("SecretHandleExpired", secret(expires_at="2001-01-01T00:00:00Z")),
    ("SecretNotResolved", secret(name="OTHER")),
    (
        "ToolInputSchemaInvalid",
        lambda project: project.graph("Run")["nodes"][0].update(arguments=["literal:int:1"]),
    ),
    (
        "ToolPayloadConstraintViolation",
        setting("payload_constraints", {"input": {"order.cents": {"max": 4}}}),
    ),
    ("HandlerSandboxUnsupportedPlatform", setting("sandbox", {"required": True})),
    (
        "EffectCompensationUnsupported",
        setting("effect_contract", WRITE | {"compensation": {"entry_ref": "strategy:app/Undo"}}),
    ),
    ("ToolHandlerPayloadTooLarge", setting("max_payload_bytes", 100)),
]


@pytest.mark.parametrize("first", range(len(SPOILERS)), ids=[code for code, _ in SPOILERS])
def test_of_several_faults_the_first_refuses_before_a_handler_starts(bench, first):
    project = bench(PROGRAM)
    for _, spoil in reversed(SPOILERS[first:]):
        spoil(project)
    seen = project.run(ORDER)
    assert (seen.reason, project.started) == (SPOILERS[first][0], [])
    [status] = seen.payloads("tool_execution_status")
    assert (status["phase"], status["status"], status["effect_status"]) == (
        "admission",
        "refused",
        "not_dispatched",
    )


@pytest.mark.parametrize(
    ("entry", "inputs", "keys", "code"),
    [
        ("Peek", {"word": "a"}, {"manifest": None}, "ToolBindingManifestMissing"),
        ("Ping", {"word": "a"}, {"manifest": None}, "ToolBindingMissing"),
        ("Ping", {"word": f"a{SECRET}"}, {"manifest": None}, "SecretValueInToolArguments"),
        ("Run", ORDER, {"secrets": None}, "SecretNotResolved"),
        ("Pay", ORDER, {}, "MemoryNotGrantedToOwner"),
        ("Ping", {"word": "a"}, {"limits": {"max_tool_calls": 0}}, "ToolCallBudgetExceeded"),
    ],
)
def test_other_refusals(bench, entry, inputs, keys, code):
    project = bench(PROGRAM)
    assert (project.run(inputs, entry=entry, **keys).reason, project.started) == (code, [])


def test_hand_edited_needs_are_refused(bench):
    project = bench(PROGRAM.replace("secrets KEY", "secrets PYTHONDONTWRITEBYTECODE"))
    assert project.run(ORDER).reason == "ToolHandlerEnvironmentInvalid"
    project.definition("Pay")["memory_accesses"][0]["access"] = "erase"
    assert (project.run(ORDER).reason, project.started) == ("MemoryAccessUnsupported", [])


def test_a_handler_gets_its_request_and_its_secret_and_nothing_else(bench, monkeypatch):
    monkeypatch.setenv("INHERITED", "1")
    project = bench(PROGRAM)
    schema = {"schema_version": "touba-handler-configuration-v1", "fields": {"region": {"type": "string"}}}
    project.binding("Pay")["configuration"] = {"schema": schema, "values": {"region": "eu"}}
    seen = project.run(ORDER)
    [entry] = project.log
    assert entry["request"] == {
        "protocol": "touba-tool-handler-v1",
        "operation": "invoke",
        "tool_ref": "tool:app/Pay",
        "execution_context": {
            "run_id": seen.run_id,
            "caller_ref": "skill:app/Run",
            "agent_ref": None,
            "agent_invocation_id": None,
        },
        "call_id": f"call:{seen.run_id}:1",
        "arguments": ORDER,
        "grants": ["network", "secret_read", "memory_write"],
        "memory_accesses": [{"memory_ref": LEDGER, "access": "write"}],
        "resource_bindings": [],
        "secret_handles": ["KEY"],
        "limits": {"timeout_ms": 20_000, "max_payload_bytes": 100_000},
        "configuration": {"region": "eu"},
    }
    # Python sets this one itself.
    entry["environment"].pop("LC_CTYPE", None)
    assert entry["environment"] == {"PYTHONDONTWRITEBYTECODE": "1", "KEY": SECRET}
    assert seen.kinds[3:6] == [
        "memory_access_authorized",
        "secret_handle_authorized",
        "tool_binding_authorized",
    ]


@pytest.mark.parametrize(
    ("path", "rule", "broken"),
    [
        ("order.note", {"non_empty": True, "max_length": 3}, None),
        ("order.note", {"max_length": 2}, "max_length"),
        ("order.cents", {"min": 5, "max": 5, "allowed_values": [5.0]}, None),
        ("order.cents", {"min": 5.5}, "min"),
        ("order.cents", {"allowed_values": ["5", True]}, "allowed_values"),
        ("order.tags", {"min_items": 2}, "min_items"),
        ("order.tags", {"max_items": 0}, "max_items"),
        ("order.tags", {"non_empty": True}, "expected_text_for_non_empty"),
        ("order.gone", {"min": 1}, "path_not_found"),
        ("$", {"allowed_values": [1]}, "expected_scalar_for_allowed_values"),
    ],
)
def test_payload_constraints(bench, path, rule, broken):
    project = bench(PROGRAM)
    project.binding("Pay")["payload_constraints"] = {"input": {path: rule}}
    assert [one["payload_constraint"] for one in project.run(ORDER).payloads("failure_detected")] == [
        broken
    ] * bool(broken)


def metadata(**changes):
    item = {
        "memory_ref": LEDGER,
        "operation": "write",
        "source_kind": "unknown",
        "source_ref": "s",
        "integrity_evidence": "none",
    }
    return f"reply['memory_metadata'] = [{item | changes!r}]"


@pytest.mark.parametrize(
    ("plan", "code"),
    [
        ("sys.exit(3)", "ToolHandlerNonZeroExit"),
        ("print(os.environ['KEY'], file=sys.stderr); os.abort()", "ToolHandlerNonZeroExit"),
        ("import touba_sdk", "ToolHandlerSdkMissing"),
        (
            "sys.exit(\"Error: Cannot find package '@ai-sdk/openai' imported\")",
            "ToolHandlerSdkDependencyMissing",
        ),
        ("print('debug')", "ToolHandlerInvalidJson"),
        ("reply['value'] = float('nan')", "ToolHandlerInvalidJson"),
        ("del reply['value']", "ToolHandlerInvalidResponse"),
        ("reply['ok'] = 1", "ToolHandlerInvalidResponse"),
        (
            "reply.update(ok=False, error={'code': os.environ['KEY'], 'message': os.environ['KEY']})",
            "ToolHandlerReportedError",
        ),
        ("reply['value'] = 1", "ToolOutputSchemaInvalid"),
        ("reply['value'] = {os.environ['KEY']: 1}", "SecretValueInResult"),
        ("reply['value'] = ' '", "ToolPayloadConstraintViolation"),
        (metadata(source_kind="web"), "MemoryMetadataInvalid"),
        (metadata(digest="d"), "MemoryMetadataInvalid"),
        (metadata(content="c"), "MemoryMetadataLeakDetected"),
        (metadata(source_ref=SECRET), "MemoryMetadataLeakDetected"),
        (metadata(operation="read"), "MemoryMetadataUnauthorized"),
    ],
)
def test_a_reply_that_will_not_do(bench, plan, code):
    project = bench(PROGRAM)
    project.binding("Pay")["payload_constraints"] = {"output": {"$": {"non_empty": True}}}
    project.plan("Pay", plan)
    assert project.run(ORDER).reason == code


def test_memory_metadata_is_traced(bench):
    project = bench(PROGRAM)
    project.plan("Pay", metadata(version_ref="v1"))
    seen = project.run(ORDER)
    assert seen.payloads("memory_provenance_observed")[0]["source_ref"] == "s"
    assert seen.payloads("memory_integrity_observed")[0]["version_ref"] == "v1"


STUBBORN = """
import signal
signal.signal(signal.SIGTERM, signal.SIG_IGN)
child = os.fork()
if child:
    (folder / 'pids').write_text(f'{os.getpid()} {child}')
    print('x' * SIZE, file=sys.STREAM, flush=True)
time.sleep(60)
"""


@pytest.mark.parametrize(
    ("size", "stream", "code"),
    [
        (1, "stdout", "ToolHandlerTimeout"),
        (10**6, "stdout", "ToolHandlerOutputTooLarge"),
        (10**6, "stderr", "ToolHandlerOutputTooLarge"),
    ],
)
def test_a_handler_past_its_limits_is_ended_with_its_children(bench, size, stream, code):
    project = bench(PROGRAM)
    project.binding("Pay")["timeout_ms"] = 1 if size == 1 else 20_000
    project.plan("Pay", STUBBORN.replace("SIZE", str(size)).replace("STREAM", stream))
    pids = project.folder / "pids"

    def hold_the_timeout(*_):
        # It blocks the event loop from just after the request is sent until the handler has its child.
        loop = asyncio.get_running_loop()
        loop.call_soon(loop.call_soon, until, lambda: pids.exists() and pids.read_text())

    assert project.run(ORDER, on_handler=hold_the_timeout).reason == code
    assert not any(map(is_alive, pids.read_text().split()))


@pytest.mark.parametrize("handler", [{"command": "no-such-program"}, {"cwd": "no-such-folder"}])
def test_a_handler_that_cannot_start_has_written_nothing(bench, handler):
    project = bench(PROGRAM)
    project.binding("Pay")["effect_contract"] = WRITE
    project.binding("Pay")["handler"] |= handler
    seen = project.run(ORDER)
    assert (seen.reason, seen.unknown_writes) == ("ToolHandlerProcessError", [])


def test_cwd_counts_from_the_manifest(bench):
    project = bench(PROGRAM)
    (project.folder / "my shöp").mkdir()
    project.binding("Pay")["handler"]["cwd"] = "my shöp"
    project.plan("Pay", "reply['value'] = os.getcwd()")
    assert os.path.samefile(project.run(ORDER).value, project.folder / "my shöp")


@pytest.mark.parametrize(
    ("mode", "plan", "code", "state"),
    [
        ("none", "", "completed", "applied"),
        ("none", "reply['value'] = 1", "ToolOutputSchemaInvalid", "applied"),
        ("none", "reply['value'] = os.environ['KEY']", "SecretValueInEffectArtifact", "applied"),
        (
            "none",
            "reply['effect_receipt']['receipt_ref'] = os.environ['KEY']",
            "SecretValueInEffectArtifact",
            "applied",
        ),
        ("none", "reply['effect_receipt']['outcome'] = 'not_applied'", "EffectNotApplied", "not_applied"),
        ("none", "reply['effect_receipt']['outcome'] = 'unknown'", "EffectOutcomeUnknown", "unknown"),
        (
            "reconcile",
            "reply['effect_receipt']['outcome'] = 'unknown'",
            "EffectReconciliationRequired",
            "unknown",
        ),
        ("none", "del reply['effect_receipt']", "EffectReceiptInvalid", "unknown"),
        ("none", "reply['effect_receipt']['effect_id'] = 'effect:other'", "EffectReceiptInvalid", "unknown"),
        ("none", "reply['extra'] = 1", "EffectReceiptInvalid", "unknown"),
        ("idempotency_key", "sys.exit(1)", "ToolHandlerNonZeroExit", "unknown"),
    ],
)
def test_the_state_of_an_external_write(bench, mode, plan, code, state):
    project = bench(PROGRAM)
    project.binding("Pay")["effect_contract"] = WRITE | {"retry_mode": mode}
    project.plan("Pay", plan)
    ledger = project.folder / ".touba/x.effect-journal.sqlite"
    seen = project.run(ORDER, effect_journal=ledger)
    assert (seen.reason, len(project.log), len(seen.unknown_writes)) == (code, 1, state == "unknown")
    with closing(sqlite3.connect(ledger)) as database:
        assert database.execute("SELECT state FROM touba_lsp_effects_v1").fetchall() == [(state,)]


def test_the_identity_of_a_write(bench):
    project = bench(PROGRAM)
    project.binding("Pay")["effect_contract"] = WRITE
    seen, air = project.run(ORDER), digest(project.air)
    identity = {
        "effect_scope_id": seen.run_id,
        "air_digest": air,
        "entry_ref": "skill:app/Run",
        "effect_index": 1,
        "tool_ref": "tool:app/Pay",
        "arguments": ORDER,
    }
    request = {"air_digest": air, "tool_ref": "tool:app/Pay", "arguments": ORDER, "resource_bindings": []}
    assert project.log[0]["request"]["effect"] == {
        "effect_id": f"effect:{digest(identity)}",
        "request_digest": digest(request),
        "attempt_index": 1,
    }


def test_nothing_is_dispatched_that_cannot_be_journalled(bench):
    project = bench(PROGRAM)
    (project.folder / ".touba").write_text("in the way")
    assert (project.run(ORDER).reason, project.started) == ("EffectJournalWriteFailed", [])


@pytest.mark.parametrize(
    ("resource", "code"),
    [
        ({"grants": ["memory.read"]}, "ResourceBindingGrantMissing"),
        ({"required_secrets": ["DB"]}, "ResourceBindingSecretMissing"),
        ({"active": False}, "ResourceBindingMissing"),
        ({"config": {"dsn": "x"}}, "ResourceBindingInvalid"),
        ({}, "completed"),
    ],
)
def test_resource_bindings(bench, resource, code):
    project = bench(PROGRAM)
    entry = {
        "kind": "memory_backend",
        "provider": "pg",
        "grants": ["memory.read", "memory.write"],
        "secrets": ["KEY", "DB"],
    }
    path = project.folder / "resources.json"
    path.write_text(
        json.dumps(
            {
                "resource_bindings_schema_version": "touba-resource-bindings-v1",
                "resources": {LEDGER: entry | resource},
            }
        )
    )
    assert project.run(ORDER, resource_bindings=path, require_resource_bindings=True).reason == code
    cut_down = {"grants": ["memory.write"], "secret_handles": ["KEY"], "required_secret_handles": []}
    passed = [[{"resource_ref": LEDGER, "kind": "memory_backend", "provider": "pg", **cut_down}]]
    assert [entry["request"]["resource_bindings"] for entry in project.log] == (
        passed if code == "completed" else []
    )


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ("export KEY=a${HOME}b#c  # note", "a${HOME}b#c"),
        ('KEY="a\\tb \\"c\\" \\\\"', 'a\tb "c" \\'),
        ("KEY='a\\\\b #c'", "a\\\\b #c"),
    ],
)
def test_a_dotenv_file_however_it_is_saved(bench, line, value):
    project = bench(PROGRAM)
    (project.folder / ".env").write_bytes(f"\ufeff# Keys\r\n\r\n{line}".encode())
    assert project.run(ORDER).reason == "completed"
    assert project.log[0]["environment"]["KEY"] == value


def test_secrets_from_the_environment_and_the_store(bench, monkeypatch):
    monkeypatch.setenv("FROM_ENV", "one-secret")
    project = bench(PROGRAM.replace("secrets KEY", "secrets KEY, OTHER"))
    (project.folder / "store.json").write_text(
        json.dumps({"store_version": "touba-secret-store-local-v1", "secrets": {"B": "two-secret"}})
    )
    project.profile = {
        "KEY": {"source": "env", "name": "FROM_ENV"},
        "OTHER": {"source": "touba_store", "name": "B", "path": "store.json"},
    }
    project.run(ORDER)
    assert [project.log[0]["environment"][handle] for handle in ("KEY", "OTHER")] == [
        "one-secret",
        "two-secret",
    ]


@pytest.mark.parametrize(("unfit", "cause"), [("\0", "a NUL character"), ("\ud800", "half of a surrogate")])
def test_a_secret_that_no_process_can_be_given_is_refused_by_its_cause(bench, unfit, cause):
    project = bench(PROGRAM)
    store = {"store_version": "touba-secret-store-local-v1", "secrets": {"B": f"two-{unfit}-secret"}}
    (project.folder / "store.json").write_text(json.dumps(store))
    project.profile = {"KEY": {"source": "touba_store", "name": "B", "path": "store.json"}}
    seen = project.run(ORDER)
    assert seen.reason == "ToolHandlerProcessError"
    assert cause in repr(seen.outcome)
    assert "two-" not in repr(seen.outcome)
