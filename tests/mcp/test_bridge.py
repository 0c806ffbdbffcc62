"""The bridge as another host starts it, and servers whose client is killed."""

import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import psutil
import pytest

from tests.mcp.runs import TOKEN, bench_for, until
from tests.processes import is_alive
from touba_core.manifest.mcp.binding import InvalidServerError, Server, with_search_path
from touba_core.runtime.retry import WriteOutcome

EFFECT = {"effect_id": "effect:1", "request_digest": "sha256:1"}


def start_bridge(bench, name, **more):
    handler = bench.binding(name)["handler"]
    request = {
        "protocol": "touba-tool-handler-v1",
        "operation": "invoke",
        "tool_ref": f"tool:app/{name}",
        "arguments": {"line": "é"},
        "secret_handles": ["KEY"],
        "limits": {"timeout_ms": 60_000, "max_payload_bytes": 100_000},
    }
    (bench.folder / "request").write_text(json.dumps(request | more))
    with open(bench.folder / "request") as stdin:
        return subprocess.Popen(
            [handler["command"], *handler["args"]],
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd=bench.folder,
            env={"PYTHONDONTWRITEBYTECODE": "1", "KEY": TOKEN},
        )


def test_the_bridge_finds_a_script_and_its_interpreter_with_no_path(stdio_server, tmp_path, monkeypatch):
    scripts = {"a/serve": "#!/usr/bin/env launch\n", "b/launch": '#!/bin/sh\nshift\nexec "$@"\n'}
    for name, text in scripts.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'a'}:{tmp_path / 'b'}")
    server = Server(("serve", *stdio_server.server.command), secret_env=(("TOKEN", "KEY"),))
    server = with_search_path(server, tmp_path)
    assert server.path == ("./a", "./b")
    bridge = start_bridge(bench_for(tmp_path, stdio_server, Write=server), "Write", effect=EFFECT)
    receipt = EFFECT | {"outcome": "applied"}
    assert json.loads(bridge.communicate()[0]) == {
        "ok": True,
        "value": {"line": "é"},
        "effect_receipt": receipt,
    }
    [call] = stdio_server.requests("tools/call")
    assert (call["token"], is_alive(call["pid"])) == (TOKEN, False)


def test_the_bridge_reports_a_lost_write_as_unknown(stdio_server, tmp_path):
    stdio_server.configure(acts={"write": "die"})
    server = replace(stdio_server.server, secret_env=(("TOKEN", "KEY"),))
    bridge = start_bridge(bench_for(tmp_path, stdio_server, Write=server), "Write", effect=EFFECT)
    output, errors = bridge.communicate()
    reply = json.loads(output)
    assert (reply["error"]["code"], reply["effect_receipt"]["outcome"]) == (
        "ToolHandlerNonZeroExit",
        "unknown",
    )
    assert errors.endswith(b"out of cheese [redacted-secret]\n")


def test_the_bridge_refuses_what_is_no_request(stdio_server, tmp_path):
    bridge = start_bridge(bench_for(tmp_path, stdio_server), "Read", limits=None)
    assert json.loads(bridge.communicate()[0])["error"]["code"] == "InvalidHandlerRequest"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_server_and_its_children_end_with_their_client(stdio_server, tmp_path, number):
    stdio_server.configure(acts={"read": "hang"})
    bridge = start_bridge(bench_for(tmp_path, stdio_server), "Read")
    [started] = until(lambda: stdio_server.log("child"))
    bridge.send_signal(number)
    bridge.communicate()
    until(lambda: not (is_alive(started["pid"]) or is_alive(started["child"])))


def test_a_wrapped_bridge_that_is_killed_leaves_no_server(stdio_server, tmp_path):
    stdio_server.configure(acts={"read": "hang"})
    bench, groups = bench_for(tmp_path, stdio_server), []
    handler = bench.binding("Read")["handler"]
    handler |= {"command": "env", "args": [handler["command"], *handler["args"]]}
    with ThreadPoolExecutor() as threads:
        running = threads.submit(
            bench.run, {"line": "a"}, entry="Read", on_handler=lambda pid, _: groups.append(pid)
        )
        [started] = until(lambda: stdio_server.log("child"))
        # With its guard dead too, only the run can end the server.
        for process in psutil.Process(groups[0]).children():
            if process.pid != started["pid"]:
                process.kill()
        psutil.Process(groups[0]).kill()
        assert running.result().reason == "ToolHandlerNonZeroExit"
    assert (is_alive(started["pid"]), is_alive(started["child"])) == (False, False)


def test_a_write_of_a_killed_run_blocks_a_retry(any_server, tmp_path):
    any_server.configure(acts={"write": "wait"})
    bench = bench_for(tmp_path, any_server)
    bench.binding("Write")["timeout_ms"] = 100_000
    (tmp_path / "app.air.json").write_text(json.dumps(bench.air))
    touba = [sys.executable, "-c", "from touba_core.cli.main import main; main()"]
    flags = ["--manifest", bench.save()["manifest"], "--entry", "Write", "--inputs-json", '{"line": "a"}']
    run = subprocess.Popen([*touba, "run", "app.air.json", "--run-id", "one", *flags], cwd=tmp_path)
    try:
        [call] = until(lambda: any_server.requests("tools/call"))
    finally:
        run.kill()
        run.wait()
    earlier = type("Earlier", (), {"run_id": "one"})
    assert bench.retry(earlier).reason == "HumanApprovalCheckpointBusy"
    (any_server.folder / "go").touch()
    if any_server.server.command:
        until(lambda: not is_alive(call["pid"]))
        [write] = bench.retry(earlier).writes
        assert bench.retry(earlier, {write.effect_id: WriteOutcome(True, {"line": "b"})}).value == {
            "line": "b"
        }
    assert len(any_server.calls()) == 1


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--url http://example.test/mcp --bearer KEY", "plain HTTP"),
        ("--url https://me:word@example.test", "user name or a password"),
        ("--url https://example.test --bearer sk-value", "never by its value"),
        ("--url https://example.test --header Authorization=x", "from a secret handle"),
        ("--url ftp://example.test", "must be `http://`"),
        ("--url https://example.test -- serve", "either"),
        ("--env A=1 --secret-env A=KEY -- serve", "given twice"),
        ("--env", "needs a value"),
    ],
)
def test_a_bad_description_of_a_server_is_refused(arguments, words):
    with pytest.raises(InvalidServerError, match=words):
        Server.parse(arguments.split())


def test_a_description_is_read_back_whole():
    for server in (
        Server(("serve", "--url", "--"), env=(("A", "b=c"),), secret_env=(("B", "KEY"),), path=("./bin",)),
        Server(url="http://[::1]:1/mcp", headers=(("A", "b"),), secret_headers=(("B", "KEY"),), bearer="T"),
    ):
        assert Server.parse(server.arguments) == server
