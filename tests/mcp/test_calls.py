"""Runs that call the tools of an MCP server: connections, failures, and what is known of a write."""

import asyncio
import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from tests.mcp.local import LocalServer, tool
from tests.mcp.runs import LISTED, RECORD, TOKEN, bench_for
from tests.processes import is_alive
from touba_core.manifest.mcp.binding import Server
from touba_core.manifest.mcp.record import Field, NamedType, Shape, record_text
from touba_core.manifest.model import Binding
from touba_core.runtime.errors import RunError
from touba_core.runtime.mcp import executor
from touba_core.runtime.mcp.executor import McpExecutor
from touba_core.runtime.mcp.schema_changes import changed_argument
from touba_core.runtime.protocols import StillRunning, ToolCall
from touba_core.runtime.retry import WriteOutcome
from touba_core.runtime.secrets import Secrets
from touba_core.runtime.tools.process import still_running

LINE = {"line": "a"}


def states(seen):
    """The states of the writes that may have been made."""
    return [write.state for write in seen.writes]


def keyed(local):
    if local.server.url:
        return replace(local.server, bearer="KEY")
    return replace(local.server, secret_env=(("TOKEN", "KEY"),))


def test_tools_share_a_connection_unless_their_secrets_differ(any_server, tmp_path):
    seen = bench_for(tmp_path, any_server, Keyed=keyed(any_server)).run(entry="Each")
    assert (seen.value, states(seen)) == ("a", ["applied"])
    assert [call["arguments"] for call in any_server.calls()] == [{"theLine": "a"}] * 3
    assert len(any_server.requests("initialize")) == len(any_server.requests("tools/list")) == 2
    tokens = [entry["token"] for entry in any_server.requests("tools/call")]
    assert tokens[:2] == [None, None]
    assert tokens[2].endswith(TOKEN)
    assert any_server.server.url or not any(is_alive(entry["pid"]) for entry in any_server.log())


def test_a_server_gets_no_variable_that_its_binding_does_not_name(stdio_server, tmp_path, monkeypatch):
    monkeypatch.setenv("PRIVATE", "yes")
    assert bench_for(tmp_path, stdio_server).run(entry="Each").value == "a"
    assert len(stdio_server.requests("initialize")) == 2
    assert not {"PRIVATE", "KEY"} & {name for entry in stdio_server.log() for name in entry["variables"]}


@pytest.mark.parametrize(
    ("act", "code"),
    [
        ("hang", "ToolHandlerTimeout"),
        ("fail", "ToolHandlerReportedError"),
        ("refuse", "ToolHandlerReportedError"),
        ("flood", "ToolHandlerOutputTooLarge"),
        ("die", None),
    ],
)
def test_a_write_with_no_good_reply_is_unknown_and_sent_once(any_server, tmp_path, act, code):
    bench = bench_for(tmp_path, any_server)
    bench.binding("Write")["timeout_ms"] = 1000 if act == "hang" else 20_000
    any_server.configure(acts={"write": act})
    seen = bench.run(LINE, entry="Write")
    died = "ToolHandlerProcessError" if any_server.server.url else "ToolHandlerNonZeroExit"
    assert (seen.reason, states(seen)) == (code or died, ["unknown"])
    assert bench.retry(seen).reason == "EffectOutcomeUnknown"
    assert len(any_server.calls()) == 1
    assert not any(is_alive(entry["child"]) for entry in any_server.log("child"))


def test_a_retry_sends_a_write_that_a_person_found_not_applied(stdio_server, tmp_path):
    bench = bench_for(tmp_path, stdio_server)
    stdio_server.configure(acts={"write": "die"})
    seen = bench.run(LINE, entry="Write")
    stdio_server.configure(acts={})
    assert bench.retry(seen, {seen.writes[0].effect_id: WriteOutcome(False)}).value == LINE


def test_a_server_that_died_is_started_for_the_next_call(stdio_server, tmp_path):
    stdio_server.configure(acts={"read": "die"})
    shown = []
    seen = bench_for(tmp_path, stdio_server).run(entry="Again", on_traceback=shown.append)
    assert seen.value == "failed"
    assert "out of cheese" in str(shown[0])
    assert len({entry["pid"] for entry in stdio_server.requests("tools/call")}) == 2


def test_a_write_that_reaches_no_server_is_not_applied(http_server, stdio_server, tmp_path, monkeypatch):
    monkeypatch.setattr(executor, "MIN_START_MS", 0)
    http_server.stop()
    stdio_server.configure(start_seconds=120)
    for server, code in (
        (http_server.server, "ToolHandlerProcessError"),
        (Server(("no-such-server",)), "ToolHandlerProcessError"),
        (keyed(stdio_server), "ToolHandlerEnvironmentInvalid"),
        (stdio_server.server, "ToolHandlerTimeout"),
    ):
        bench = bench_for(tmp_path, stdio_server, Write=server)
        bench.binding("Write")["timeout_ms"] = 200 if server is stdio_server.server else 20_000
        seen = bench.run(LINE, entry="Write")
        assert (seen.reason, states(seen)) == (code, [])


def test_a_success_that_cannot_be_used_is_applied(stdio_server, tmp_path):
    bench = bench_for(tmp_path, stdio_server)
    for result, code in (
        ({"content": [{"type": "text", "text": "done"}]}, "ToolOutputSchemaInvalid"),
        (
            {"content": [], "structuredContent": {"theLine": "a", "more": TOKEN}},
            "SecretValueInEffectArtifact",
        ),
    ):
        stdio_server.configure(results={"write": result})
        seen = bench.run(LINE, entry="Write")
        assert (seen.reason, states(seen)) == (code, ["applied"])


@pytest.mark.parametrize("act", ["fail", "die"])
def test_a_secret_in_an_error_is_never_shown_or_stored(stdio_server, tmp_path, act):
    stdio_server.configure(acts={"keyed": act})
    shown = []
    bench = bench_for(tmp_path, stdio_server, Keyed=keyed(stdio_server))
    seen = bench.run(LINE, entry="Keyed", on_traceback=shown.append, show_tracebacks=True)
    said = f"{seen.outcome!r} {shown}"
    assert "[redacted-secret]" in said
    assert TOKEN not in said


def test_standard_error_counts_against_the_limit(stdio_server, tmp_path):
    stdio_server.configure(acts={"read": "chatter"})
    assert bench_for(tmp_path, stdio_server).run(LINE, entry="Read").reason == "ToolHandlerOutputTooLarge"


def test_a_server_gets_no_roots_and_no_model(stdio_server, tmp_path):
    stdio_server.configure(acts={"read": "ask"})
    assert bench_for(tmp_path, stdio_server).run(LINE, entry="Read").value == LINE
    assert ["error" in entry["answer"] for entry in stdio_server.log("answer")] == [True, True]
    assert stdio_server.requests("initialize")[0]["params"]["capabilities"] == {}


def test_a_front_end_hears_of_each_call_and_of_its_end(any_server, tmp_path):
    heard = []
    bench = bench_for(tmp_path, any_server)
    bench.run(LINE, entry="Write", on_handler=lambda group, binding: heard.append((group, binding)))
    [group] = {group for group, _ in heard}
    assert not isinstance(group, int) if any_server.server.url else group == any_server.log()[0]["pid"]
    *during, last = [binding and binding.effect_contract.kind for _, binding in heard]
    assert (set(during), last) == ({"external_write"}, None)


def test_fields_that_the_record_or_the_declared_type_lacks_are_dropped(stdio_server, tmp_path):
    bench = bench_for(tmp_path, stdio_server)
    fields = (*RECORD.types["Reply"].fields, Field("deleted", "deleted", Shape("Int")))
    (tmp_path / "app.mcp.json").write_text(record_text(replace(RECORD, types={"Reply": NamedType(fields)})))
    result = {"content": [], "structuredContent": {"theLine": "a", "deleted": 1, "new": 2}}
    stdio_server.configure(results={"read": result})
    assert bench.run(LINE, entry="Read").value == LINE


@pytest.mark.parametrize(("name", "reason"), [("deleted", None), ("line", "ToolOutputSchemaInvalid")])
def test_a_value_with_no_conversion_costs_a_result_only_if_it_is_kept(stdio_server, tmp_path, name, reason):
    bench = bench_for(tmp_path, stdio_server)
    fields = (*RECORD.types["Reply"].fields, Field(name, "ratio", Shape("Text", may_be_number=True)))
    (tmp_path / "app.mcp.json").write_text(record_text(replace(RECORD, types={"Reply": NamedType(fields)})))
    stdio_server.configure(
        results={"read": {"content": [], "structuredContent": {"theLine": "a", "ratio": 1 / 3}}}
    )
    seen = bench.run(LINE, entry="Read")
    assert (seen.failure and seen.reason) == reason


def test_a_function_replaces_the_server(stdio_server, tmp_path):
    bench = bench_for(tmp_path, stdio_server)
    assert bench.run(LINE, entry="Read", tool_functions={"Read": lambda line: LINE}).value == LINE
    assert stdio_server.log() == []


@pytest.mark.parametrize("tools", [[LISTED[0]], [LISTED[0], tool("write", renamed="string")]])
def test_a_tool_that_changes_during_the_run_is_not_called(stdio_server, tmp_path, tools):
    stdio_server.configure(acts={"read": "announce"}, then={"tools": tools})
    seen = bench_for(tmp_path, stdio_server).run(entry="Each")
    assert (seen.reason, states(seen)) == ("McpToolChanged", [])
    assert [call["name"] for call in stdio_server.calls()] == ["read"]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"title": {"type": "string", "description": "New."}, "new": {"type": "string"}}, None),
        ({"title": {"type": "integer"}}, "`title` has another schema"),
        ({"title": None}, "`title` is gone"),
        ({"dry": {"type": "boolean", "default": False}}, "`dry` has another default"),
        ({"dry": None}, None),
    ],
)
def test_only_a_change_that_touches_the_call_stops_it(changes, words):
    then = {"title": {"type": "string"}, "dry": {"type": "boolean", "default": True}}
    now = {name: schema for name, schema in (then | changes).items() if schema}
    found = changed_argument({"properties": then}, {"properties": now}, {"title": "a"})
    assert found == (words and f"its argument {words}")


@pytest.mark.parametrize("act", ["hang", "flood"])
async def test_a_failed_write_spares_the_other_calls_and_counts_as_running(stdio_server, tmp_path, act):
    bench, started = bench_for(tmp_path, stdio_server), []
    bench.binding("Write")["timeout_ms"] = 500
    stdio_server.configure(acts={"read": "wait", "write": act})
    calls = McpExecutor(None, tmp_path, Secrets())

    def execute(name, on_start=None):
        request = json.dumps({"tool_ref": name, "arguments": LINE}).encode()
        return calls.execute(ToolCall(Binding(**bench.binding(name)), request, {}, on_start, lambda _: None))

    try:
        read = asyncio.create_task(execute("Read"))
        while not (stdio_server.calls() or read.done()):
            await asyncio.sleep(0.01)
        with pytest.raises(RunError) as caught:
            await execute("Write", started.append)
        assert isinstance(caught.value, StillRunning)
        assert still_running(started[0])
        (stdio_server.folder / "go").touch()
        assert (await read)["value"] == LINE
        assert still_running(started[0]) is None
    finally:
        await calls.close()


def test_a_server_with_only_the_newest_protocol_is_called(any_server, tmp_path):
    any_server.configure(version="2026-07-28")
    seen = bench_for(tmp_path, any_server).run(entry="Each")
    assert (seen.value, states(seen)) == ("a", ["applied"])
    assert "io.modelcontextprotocol/protocolVersion" in any_server.calls()[0]["_meta"]


def test_a_call_is_not_sent_again_when_the_server_asks_for_input(http_server, tmp_path):
    asking = {"resultType": "input_required", "requestState": "again"}
    http_server.configure(version="2026-07-28", results={"write": asking})
    seen = bench_for(tmp_path, http_server).run(LINE, entry="Write")
    assert "McpInputRequired" in seen.failure.message
    assert (states(seen), len(http_server.calls())) == (["unknown"], 1)


def test_a_manifest_from_another_machine_works(stdio_server, tmp_path):
    bench = bench_for(tmp_path, stdio_server)
    bench.binding("Read")["handler"]["command"] = str(Path("/elsewhere/bin", Path(sys.executable).name))
    assert bench.run(LINE, entry="Read").value == LINE


def test_a_number_that_json_lacks_costs_a_result_only_if_it_is_kept(any_server, tmp_path):
    bench = bench_for(tmp_path, any_server)
    for line, reason in (("a", None), (float("nan"), "ToolHandlerInvalidJson")):
        result = {"content": [], "structuredContent": {"theLine": line, "ratio": float("inf")}}
        any_server.configure(results={"write": result})
        seen = bench.run(LINE, entry="Write")
        assert (seen.failure and seen.reason, states(seen)) == (reason, ["applied"])


@pytest.mark.parametrize(
    "result",
    [
        {"content": [{"type": "text", "text": TOKEN}], "structuredContent": {"theLine": "a"}},
        {"content": [], "structuredContent": {"theLine": "a", TOKEN: 1}},
        {"content": [{"type": "text", "text": f"{'x' * 1990}{TOKEN}"}], "isError": True},
        {"content": [{"type": TOKEN}]},
        {"content": TOKEN, "isError": True},
    ],
)
def test_a_token_that_a_server_echoes_is_in_no_file_or_log(http_server, tmp_path, caplog, result):
    caplog.set_level("DEBUG")
    http_server.configure(results={"keyed": result})
    seen = bench_for(tmp_path, http_server, Keyed=keyed(http_server)).run(LINE, entry="Keyed")
    stored = [path.read_bytes() for path in (tmp_path / ".touba").rglob("*") if path.is_file()]
    assert (seen.status, bool(stored)) == ("failure", True)
    assert TOKEN[:8] not in f"{seen.outcome!r} {stored} {caplog.text}"


@pytest.mark.skipif(not shutil.which("openssl"), reason="It needs openssl to make a certificate.")
def test_a_token_goes_over_https_only_to_a_server_that_is_trusted(tmp_path, monkeypatch):
    making = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=local"
    making += " -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out certificate.pem"
    subprocess.run(making.split(), cwd=tmp_path, check=True, capture_output=True)
    local = LocalServer(tmp_path / "server", is_http=True)
    try:
        local.server = Server(url=local.server.url.replace("http:", "https:"))
        bench = bench_for(tmp_path, local, Keyed=keyed(local))
        seen = bench.run(LINE, entry="Keyed")
        assert ("TLS failed" in seen.failure.message, local.log()) == (True, [])
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "certificate.pem"))
        assert bench.retry(seen).value == LINE
        assert local.requests("tools/call")[0]["token"] == f"Bearer {TOKEN}"
    finally:
        local.stop()
