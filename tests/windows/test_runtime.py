"""Runs on Windows: their handlers, modules and MCP servers, and what is left of those after a kill."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
import venv
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

import pytest

from tests.lsp.bank import Bank
from tests.mcp.local import LocalServer
from tests.mcp.runs import bench_for, until
from tests.runtime.bench import Bench
from touba_core import api
from touba_core.base import processes
from touba_core.base.processes import ProcessTree, is_running
from touba_core.base.processes.command_lookup import find_command
from touba_core.runtime import functions
from touba_core.runtime.errors import AdmissionError, RunError
from touba_core.runtime.plugins.adapters import started_provider
from touba_core.runtime.state.store import Store
from touba_core.runtime.tools.process import is_handler_running

EXAMPLES = Path(__file__).parents[2] / "examples"
HOST = {"manifest": "touba.manifest.json", "secrets": "touba.secrets.dev.json"}
# Longer than any test waits, so that a handler which ends has not merely timed out.
LONG_MS = 900_000
ECHO = """
module app

tool Echo
    takes line as Text
    gives Text

strategy Main
    takes line as Text
    gives Text
    uses Echo
    do
        Echo
            with line as line
            into said
        give said
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (made := tmp_path / "a café & co").mkdir()
    monkeypatch.chdir(made)
    return made


@pytest.fixture
def bank(folder):
    made = Bank(folder)
    made.manifest.write_text(made.manifest.read_text().replace("60000", str(LONG_MS), 2))
    # Wine 8 cannot tell a process its parent.
    handler = folder / "handler.py"
    handler.write_text(handler.read_text().replace("os.getppid()", "0"))
    made.hold.touch()
    yield made
    made.hold.unlink(missing_ok=True)


def killed_during_a_call(bank, entry, inputs):
    """Kills a run's own process, and not its launcher, and returns the pid of the handler that it left."""
    script = (
        "import os; from touba_core import api; print(os.getpid(), flush=True);"
        f"api.run(api.compile('src/bank.tb'), entry={entry!r}, inputs={inputs}, run_id='cut', **{HOST})"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as run:
        pid = int(run.stdout.readline())
        [[_, _, handler, _]] = until(lambda: bank.log)
        os.kill(pid, 9)
    return handler


def echoed(folder, command, *arguments, text="é", timeout_ms=LONG_MS, **settings):
    bench = Bench(folder, ECHO)
    bench.binding("Echo")["handler"] |= {"command": command, "args": arguments, "cwd": "."}
    bench.binding("Echo")["timeout_ms"] = timeout_ms
    (folder / "app.tb").write_text(ECHO)
    return api.run(api.compile("app.tb"), inputs={"line": text}, **bench.save(), **settings)


def test_an_example_pauses_and_resumes_on_a_selector_loop_in_another_thread(folder):
    async def settle():
        inputs = {"order_id": "1001", "complaint": "The théière arrived broken."}
        program = api.compile("src/shop/complaints.tb")
        paused = await api.arun(program, entry="Settle", inputs=inputs, provider=Path("provider.py"), **HOST)
        assert paused.waits, paused.failure
        return await api.aresume(paused.id, {wait.id: "approved" for wait in paused.waits})

    def on_a_selector_loop():
        with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
            return runner.run(settle())

    # Wine 8 lacks the `CopyFile2` that `copy2` calls.
    copying = {"copy_function": shutil.copyfile, "ignore": shutil.ignore_patterns(".touba")}
    shutil.copytree(EXAMPLES / "complaints", folder, dirs_exist_ok=True, **copying)
    with ThreadPoolExecutor(1) as thread:
        run = thread.submit(on_a_selector_loop).result()
    assert (run.failure, run.result) == (None, "We have refunded 4500 cents.")
    store = Store(folder)
    assert [one.run_id for one in store.prune(datetime.now(UTC)).removed] == [run.id]
    assert {path.name for path in store.folder.iterdir()} == {".gitignore", f"{run.id}.taken"}


def test_a_write_outlives_its_killed_run_and_is_never_repeated(bank):
    handler = killed_during_a_call(bank, "Twice", {})
    resumed = api.resume("cut")
    assert resumed.reason == "EffectOutcomeUnknown"
    made = {resumed.writes[0].effect_id: api.WriteOutcome(True, "sent ")}
    assert api.retry("cut", made).failure.code == "HumanApprovalCheckpointBusy"
    assert is_running(handler)
    bank.hold.unlink()
    assert until(lambda: api.retry("cut", made).result) == "sent Send done"
    assert (is_running(handler), bank.calls) == (False, [("Send", 1), ("Send", 2)])


def test_a_read_ends_with_its_killed_run(bank):
    handler = killed_during_a_call(bank, "Price", {"cents": 4})
    until(lambda: not is_running(handler))


def test_a_process_that_has_a_handlers_pid_is_neither_taken_for_it_nor_killed():
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as stranger:
        identity = {"pid": stranger.pid, "tag": 7, "system": processes.pid_namespace(), "deadline": 1e12}
        assert not is_handler_running(identity)
        ProcessTree(stranger.pid, 7).kill()
        processes.kill_group(stranger.pid)
        stranger.communicate(b"\n")
    assert stranger.returncode == 0


def test_a_timeout_ends_a_detached_grandchild_whose_parent_has_gone(folder):
    (folder / "family.py").write_text("""
import subprocess, sys, time
depth = int(sys.argv[1])
if depth < 2:
    child = subprocess.Popen([sys.executable, "family.py", str(depth + 1)], creationflags=0x208)
if depth == 1:
    with open("grandchild", "w") as file:
        file.write(str(child.pid))
else:
    time.sleep(900)
""")
    noted, timeout_ms = folder / "grandchild", 2000
    # On a slow machine, the time may be up before there is a grandchild.
    while not (noted.exists() and noted.read_text()):
        run = echoed(folder, "python3", "family.py", "0", timeout_ms=timeout_ms)
        assert run.failure.code == "ToolHandlerTimeout"
        timeout_ms *= 2
    assert not is_running(int(noted.read_text()))


def test_a_handler_in_a_linux_manifest_gets_utf8_and_none_of_our_environment(folder, monkeypatch):
    monkeypatch.setenv("PLANTED", "x")
    venv.create(folder / ".venv")
    (folder / "echo.py").write_text("""
import json, os, socket, sys
text = json.load(sys.stdin)["arguments"]["line"]
facts = [len(text), "SYSTEMROOT" in os.environ, "PLANTED" in os.environ, os.path.basename(sys.prefix)]
print(json.dumps({"ok": True, "value": f"{text[-2:]} {facts}"}, ensure_ascii=False))
""")
    run = echoed(folder, ".venv/bin/python", "echo.py", text="é€" * 15_000)
    assert (run.failure, run.result) == (None, "é€ [30000, True, False, '.venv']")


def test_the_arguments_of_a_batch_file_stay_text(folder):
    (folder / "echo.py").write_text(
        "import json, sys; print(json.dumps({'ok': True, 'value': json.dumps(sys.argv[1:])}))"
    )
    (folder / "shim.cmd").write_text(f'@"{sys.executable}" echo.py %*\n')
    words = ["plain", "a b", "x&echo>made", "a|b", "", "end \\", "^!", 'say "x&y"']
    run = echoed(folder, "./shim", *words)
    assert (run.failure, run.result) == (None, json.dumps(words))
    assert not (folder / "made").exists()
    assert "line break" in echoed(folder, "./shim", "a\nb").failure.message
    assert "name a variable" in echoed(folder, "./shim", "%SystemRoot%").failure.message


def test_a_script_is_given_to_the_program_of_its_first_line(folder):
    (folder / "serve").write_text("""#!/usr/bin/env python3\nprint('{"ok": true, "value": "ran"}')""")
    assert echoed(folder, "./serve").result == "ran"


def test_a_program_is_never_taken_from_the_working_directory(folder, monkeypatch):
    (folder / "tools").mkdir()
    for name in ("planted.exe", "tools/found", "tools/found.js", "tools/found.cmd"):
        (folder / name).touch()
    monkeypatch.setenv("PATH", f".;;{folder / 'tools'}")
    monkeypatch.setenv("PATHEXT", ".JS;.EXE;.CMD")
    assert (find_command("planted"), find_command("found")) == (None, str(folder / "tools/found.cmd"))
    assert find_command("python3") == sys.executable
    with pytest.raises(FileNotFoundError):
        processes.run(["planted"], os.environ, 60)


@pytest.mark.parametrize(
    ("command", "name", "code"),
    [
        ("python3", "bad.py", "import sys\nsys.stdin.read()\nraise TypeError('é')\n"),
        ("node", "bad.cjs", "require('fs').readFileSync(0);\n\nthrow new TypeError('é');\n"),
        ("node", "bad.mjs", "import fs from 'fs';\nfs.readFileSync(0);\nthrow new TypeError('é');\n"),
    ],
    ids=["python", "commonjs", "module"],
)
def test_a_traceback_names_its_file_and_line(folder, command, name, code):
    (folder / name).write_text(code, encoding="utf-8")
    shown = []
    echoed(folder, command, name, on_traceback=shown.append)
    assert f"`TypeError` at {folder / name}:3" in str(shown[0])
    assert "TypeError: é" in str(shown[0])


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("host.py", "import os\ndef decide(r): return os._exit(1) if r['die'] else [r, os.getpid()]"),
        ("host.mjs", "export const decide = (r) => (r.die ? process.exit(1) : [r, process.pid]);"),
    ],
    ids=["python", "node"],
)
async def test_a_provider_module_answers_and_ends_with_the_run(folder, name, code):
    (folder / name).write_text(code)
    request = {"die": False, "text": "é\r\n" * 100_000}
    async with started_provider(folder / name) as provider:
        echo, pid = await provider.decide(request, {})
    assert (echo == request, is_running(pid)) == (True, False)
    async with started_provider(folder / name) as provider:
        with pytest.raises(RunError, match="lost its process"):
            await provider.decide({"die": True}, {})


def test_an_mcp_server_is_called_and_ends_with_the_run_as_do_its_children(folder):
    local = LocalServer(folder / "server")
    bench = bench_for(folder, local)
    local.configure(acts={"write": "spawn"})
    assert bench.run(entry="Each").outcome.failure is None
    assert [call["name"] for call in local.calls()] == ["read", "write", "keyed"]
    [entry] = local.log("child")
    assert not any(map(is_running, (entry["pid"], entry["child"])))


def test_the_mcp_bridge_starts_as_a_handler_of_another_host(folder):
    handler = bench_for(folder, LocalServer(folder / "server")).binding("Read")["handler"]
    request = {
        "protocol": "touba-tool-handler-v1",
        "operation": "invoke",
        "tool_ref": "tool:app/Read",
        "arguments": {"line": "é"},
        "secret_handles": [],
        "limits": {"timeout_ms": LONG_MS, "max_payload_bytes": 100_000},
    }
    done = subprocess.run(
        [handler["command"], *handler["args"]],
        input=json.dumps(request).encode(),
        stdout=subprocess.PIPE,
        env={"SYSTEMROOT": os.environ["SYSTEMROOT"]},
    )
    assert json.loads(done.stdout) == {"ok": True, "value": {"line": "é"}}


def test_a_lock_file_that_nobody_holds_is_no_running_function(folder):
    (folder / "left.call").touch()
    assert functions.still_running({"pid": 1, "lock": "left.call"}, folder / "run.sqlite") is None


@pytest.mark.parametrize("run_id", ["nul", "COM1.a"])
def test_a_device_is_no_run_id(folder, run_id):
    with pytest.raises(AdmissionError, match="for a device"):
        Store(folder).journal_path(run_id)
