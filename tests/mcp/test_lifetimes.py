"""How long a connection and its server live: pauses, cancellations, signals, the debugger and the API."""

import asyncio
import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.debug.driving import Driver
from tests.mcp.runs import TWO_TOOLS, bench_for, until
from tests.processes import is_alive
from touba_core import api
from touba_core.runner.hosting.child import Child, WorkerDiedError
from touba_core.runner.hosting.summary import SegmentSettings
from touba_core.runtime.cancellation import Cancellation
from touba_core.runtime.mcp import http
from touba_core.runtime.options import Options

SOURCE = f"""{TWO_TOOLS}
skill Ask
    gives Text
    uses Read
    uses Write
    do
        Read
            with line as "a"
            into first
        ask
            with prompt as "What?"
            into said
        Write
            with line as said
            into second
        give second.line

strategy Both
    gives Text
    uses Read
    uses Write
    do
        Read
            with line as "a"
            into first
        Write
            with line as first.line
            into second
        give second.line

strategy Many
    takes lines as List of Text
    gives List of Reply
    uses Write
    do
        parallel Write
            each one in lines
            with line as one
            max_concurrency 3
            max_items 9
            into replies
        give replies
"""
BOTH = (
    SOURCE[: SOURCE.index("skill Ask")]
    + SOURCE[SOURCE.index("strategy Both") : SOURCE.index("strategy Many")]
)
LINES = {"lines": ["a", "b", "c"]}


def survivors(local):
    pids = {entry[key] for key in ("pid", "child") for entry in local.log(key)}
    return [pid for pid in pids if is_alive(pid)]


def names(local):
    return [call["name"] for call in local.calls()]


def test_a_pause_ends_the_server_and_a_resume_repeats_no_call(stdio_server, tmp_path):
    bench = bench_for(tmp_path, stdio_server, SOURCE)
    stdio_server.configure(acts={"read": "spawn"})
    paused = bench.run(entry="Ask")
    assert (len(paused.waits), len(stdio_server.log("child")), survivors(stdio_server)) == (1, 1, [])
    assert bench.resume(paused, "b").value == "b"
    assert (names(stdio_server), survivors(stdio_server)) == (["read", "write"], [])


def test_a_cancellation_lets_a_write_finish(any_server, tmp_path):
    bench, cancellation = bench_for(tmp_path, any_server, SOURCE), Cancellation()
    any_server.configure(acts={"write": "wait"})
    with ThreadPoolExecutor() as threads:
        running = threads.submit(bench.run, entry="Both", cancellation=cancellation)
        until(lambda: "write" in names(any_server))
        cancellation.request()
        (any_server.folder / "go").touch()
        assert [write.state for write in running.result().writes] == ["applied"]
    assert any_server.server.url or survivors(any_server) == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_no_server_outlives_an_interrupted_command(stdio_server, tmp_path, number):
    bench = bench_for(tmp_path, stdio_server, BOTH)
    stdio_server.configure(acts={"read": "hang"})
    (tmp_path / "app.air.json").write_text(json.dumps(bench.air))
    touba = [sys.executable, "-c", "from touba_core.cli.main import main; main()", "run", "app.air.json"]
    flags = ["--manifest", bench.save()["manifest"], "--entry", "Both"]
    with subprocess.Popen([*touba, *flags], cwd=tmp_path, stderr=subprocess.PIPE) as run:
        until(lambda: stdio_server.log("child"))
        run.send_signal(number)
        if number == signal.SIGINT:
            assert any(b"Cancelling" in line for line in run.stderr)
            run.send_signal(number)
        run.communicate()
    until(lambda: not survivors(stdio_server))
    assert names(stdio_server) == ["read"]


async def test_the_debuggers_stop_ends_a_read_at_once(any_server, tmp_path):
    bench = bench_for(tmp_path, any_server, BOTH)
    bench.binding("Read")["timeout_ms"] = 100_000
    any_server.configure(acts={"read": "hang"})
    driver = Driver(bench, BOTH)
    await driver.start({})
    going = asyncio.create_task(driver.go())
    await asyncio.to_thread(until, any_server.calls)
    driver.debugger.cancel()
    outcome = await asyncio.wait_for(going, 50)
    assert (driver.debugger.live.has_killed_a_handler, names(any_server)) == (True, ["read"])
    assert outcome.reason in ("ToolHandlerNonZeroExit", "ToolHandlerProcessError")
    assert (
        any_server.requests("notifications/cancelled") if any_server.server.url else not survivors(any_server)
    )


@pytest.mark.parametrize(("session", "status", "handshakes"), [("1", 404, 1), ("2", 404, 2), ("2", 400, 2)])
async def test_a_session_that_expires_at_a_breakpoint_is_replaced(
    http_server, tmp_path, monkeypatch, session, status, handshakes
):
    monkeypatch.setattr(http, "IDLE_SECONDS", 0)
    driver = Driver(bench_for(tmp_path, http_server, BOTH), BOTH)
    http_server.configure(session="1")
    await driver.start({})
    driver.break_at("        Write")
    await driver.go()
    assert names(http_server) == ["read"]
    http_server.configure(session=session, expired_status=status)
    outcome = await driver.go()
    assert (outcome.status, names(http_server)) == ("success", ["read", "write"])
    assert len(http_server.requests("initialize")) == handshakes


def test_a_server_is_told_of_a_timeout_and_the_user_that_it_may_still_write(any_server, tmp_path):
    bench = bench_for(tmp_path, any_server, BOTH)
    bench.binding("Write")["timeout_ms"] = 500
    any_server.configure(acts={"write": "hang"})
    seen = bench.run(entry="Both")
    assert seen.reason == "ToolHandlerTimeout"
    assert ("may still make the write" in seen.failure.message) == bool(any_server.server.url)
    assert len(until(lambda: any_server.requests("notifications/cancelled"))) == 1


def test_branches_share_a_server_and_each_write_is_unknown_when_it_dies(stdio_server, tmp_path):
    bench = bench_for(tmp_path, stdio_server, SOURCE)
    stdio_server.configure(acts={"write": "hang"})
    with ThreadPoolExecutor() as threads:
        running = threads.submit(bench.run, LINES, entry="Many")
        until(lambda: len(stdio_server.log("child")) == 3)
        [pid] = {entry["pid"] for entry in stdio_server.log()}
        os.kill(pid, signal.SIGKILL)
        seen = running.result()
    assert [write.state for write in seen.writes] == ["unknown"] * 3
    assert (len(stdio_server.calls()), survivors(stdio_server)) == (3, [])


@pytest.mark.parametrize("way", ["cancel", "kill"])
async def test_the_editors_worker_ends_with_its_server(any_server, tmp_path, way):
    bench, child = bench_for(tmp_path, any_server, BOTH), Child("touba_core.runner.hosting.jobs:start")
    bench.binding("Write")["timeout_ms"] = 100_000
    any_server.configure(acts={"write": "wait"})
    asked, others = (json.dumps(bench.air), "Both", None, None), psutil.Process().children()
    running = asyncio.create_task(
        child.run(tmp_path, "one", SegmentSettings({}), asked, Options(**bench.save()))
    )
    await asyncio.to_thread(until, lambda: "write" in names(any_server))
    [worker] = set(psutil.Process().children()) - set(others)
    if way == "cancel":
        child.cancel()
    else:
        worker.kill()
    (any_server.folder / "go").touch()
    [ending] = await asyncio.gather(running, return_exceptions=True)
    [run] = bench.store.runs()
    assert (isinstance(ending, WorkerDiedError), len(run.unknown_writes)) == (way == "kill", way == "kill")
    await asyncio.to_thread(until, lambda: any_server.server.url or not survivors(any_server))


def program_of(bench):
    bench.save()
    (bench.folder / "app.tb").write_text(SOURCE)
    return api.compile(bench.folder / "app.tb")


async def test_runs_at_once_in_tasks_and_threads_have_a_connection_each(any_server, tmp_path):
    bench = bench_for(tmp_path, any_server, SOURCE)
    program, inputs = program_of(bench), [{"lines": [f"{run}{one}" for one in "abc"]} for run in range(4)]
    asked = {"entry": "Many", "manifest": bench.save()["manifest"]}
    runs = await asyncio.gather(
        *(api.arun(program, inputs=one, **asked) for one in inputs[:2]),
        *(asyncio.to_thread(api.run, program, inputs=one, **asked) for one in inputs[2:]),
    )
    assert [{"lines": [reply["line"] for reply in run.result]} for run in runs] == inputs
    assert (len(any_server.calls()), len(any_server.requests("initialize"))) == (12, 4)
    assert any_server.server.url or survivors(any_server) == []


@pytest.mark.parametrize("plan", [{"acts": {"read": "hang"}}, {"start_seconds": 120}])
async def test_a_cancelled_task_leaves_no_server_and_no_task(stdio_server, tmp_path, plan):
    bench, tasks = bench_for(tmp_path, stdio_server, SOURCE), asyncio.all_tasks()
    stdio_server.configure(**plan)
    running = asyncio.create_task(
        api.arun(program_of(bench), entry="Both", manifest=bench.save()["manifest"])
    )
    await asyncio.to_thread(until, lambda: stdio_server.log("child" if "acts" in plan else "pid"))
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    assert (survivors(stdio_server), asyncio.all_tasks()) == ([], tasks)
