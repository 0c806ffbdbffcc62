"""The processes that a handler starts end with it, and do not hold up its reply."""

import asyncio
import json
import os
import signal
import subprocess
from contextlib import suppress
from types import SimpleNamespace

import pytest

from tests.cli.command import SCRIPTS
from tests.dap.client import until
from tests.processes import is_alive
from tests.runtime.bench import WRITE
from touba_core.manifest.model import Binding
from touba_core.runtime.tools import process

PROGRAM = """
tool Pay
    gives Text

strategy Main
    gives Text
    uses Pay
    do
        Pay
            into paid
        give paid
"""
# It ignores SIGTERM, and the handler goes on only once the child has said who it is.
CHILD = """
import signal
reading, writing = os.pipe()
if not os.fork():
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    {}
    (folder / 'child').write_text(str(os.getpid()))
    os.write(writing, b'.')
    time.sleep(120)
    os._exit(0)
os.read(reading, 1)
"""
KINDS = {
    "holds stdout": "pass",
    "closes its pipes": "os.closerange(0, 3)",
    "own group": "os.setpgid(0, 0)",
    "own session": "os.setsid()",
    "daemon": "os.setsid(); os.closerange(0, 3); os.fork() and os._exit(0)",
}
HOLD = "while (folder / 'hold').exists(): time.sleep(0.01)"


@pytest.fixture
def project(bench):
    made = bench(PROGRAM)
    made.binding("Pay")["effect_contract"] = WRITE
    made.child = lambda: (path := made.folder / "child").exists() and path.read_text()
    yield made
    (made.folder / "hold").unlink(missing_ok=True)
    if made.child() and is_alive(made.child()):
        with suppress(ProcessLookupError):
            os.kill(int(made.child()), signal.SIGKILL)


@pytest.mark.parametrize("kind", KINDS)
def test_a_background_child_ends_with_a_handler_that_has_replied(project, kind):
    project.plan("Pay", CHILD.format(KINDS[kind]))
    seen = project.run()
    assert (seen.reason, seen.value, seen.unknown_writes) == ("completed", "done", [])
    assert not is_alive(project.child())


@pytest.mark.parametrize(
    ("ending", "code"),
    [
        ("sys.exit(3)", "ToolHandlerNonZeroExit"),
        ("print('oops'); sys.exit()", "ToolHandlerInvalidJson"),
        ("print('x' * 10**6)", "ToolHandlerOutputTooLarge"),
    ],
)
def test_a_child_neither_hides_nor_outlives_a_failure(project, ending, code):
    project.plan("Pay", CHILD.format("os.setsid()") + ending)
    assert project.run().reason == code
    assert not is_alive(project.child())


def test_a_reply_that_a_child_is_still_relaying_is_awaited(project):
    relay = """
parent, text = os.getpid(), json.dumps(reply)
os.write(1, text[:9].encode())
if not os.fork():
    while os.getppid() == parent: time.sleep(0.01)
    time.sleep(0.3)
    (folder / 'child').write_text(str(os.getpid()))
    os.write(1, text[9:].encode())
    time.sleep(120)
os._exit(0)
"""
    project.plan("Pay", relay)
    assert project.run().value == "done"
    assert not is_alive(project.child())


def test_the_children_of_another_handler_are_left_alone(project):
    other = subprocess.Popen(["sleep", "120"], start_new_session=True)
    try:
        process.ProcessTree.tagged(other.pid)
        project.plan("Pay", CHILD.format("os.setsid()"))
        assert (project.run().value, other.poll()) == ("done", None)
    finally:
        other.kill()
        other.wait()


@pytest.mark.parametrize("kind", ["holds stdout", "daemon"])
def test_the_guard_ends_the_children_of_a_write_as_soon_as_it_has_finished(project, kind):
    project.binding("Pay")["timeout_ms"] = 300_000
    project.plan("Pay", CHILD.format(KINDS[kind]) + HOLD)
    (project.folder / "hold").touch()
    (project.folder / "app.air.json").write_text(json.dumps(project.air))
    command = [SCRIPTS / "touba", "run", "app.air.json", "--manifest", project.save()["manifest"]]
    with subprocess.Popen(command, cwd=project.folder) as run:
        child = until(project.child)
        run.kill()
    assert is_alive(child)
    (project.folder / "hold").unlink()
    until(lambda: not is_alive(child))


def output_of(project, on_start):
    binding = Binding.model_validate_json(json.dumps(project.binding("Pay")))
    line = json.dumps({"tool_ref": "Pay", "arguments": {}}).encode()
    return asyncio.run(process.handler_output(binding, None, line, {}, on_start=on_start))


def test_a_handlers_identity_tells_whether_it_still_runs(project):
    seen = []

    def on_start(identity):
        stored = json.loads(json.dumps(identity))
        seen.append((stored, [process.is_handler_running(stored | late) for late in ({}, {"deadline": 0})]))

    output_of(project, on_start)
    [(identity, while_running)] = seen
    assert while_running == [True, True]
    assert not process.is_handler_running(identity)
    # Its pid may be reused, and after a reboot or in another container only the deadline tells.
    assert not process.is_handler_running(identity | {"pid": os.getpgid(0), "deadline": 0})
    assert process.is_handler_running(identity | {"system": "another"})
    assert not process.is_handler_running(identity | {"system": "another", "deadline": 0})


def test_a_handler_whose_start_cannot_be_recorded_gets_no_request(project):
    pids = []

    def on_start(identity):
        pids.append(identity["pid"])
        raise OSError("full")

    with pytest.raises(OSError, match="full"):
        output_of(project, on_start)
    assert (is_alive(pids[0]), project.log) == (False, [])


def test_a_reply_is_no_timeout_because_the_runtime_was_too_busy_to_read_it(project):
    project.binding("Pay")["timeout_ms"] = 1

    def on_start(identity):
        # It blocks the event loop from just after the request is sent until the handler has ended.
        asyncio.get_running_loop().call_soon(
            asyncio.get_running_loop().call_soon, until, lambda: not is_alive(identity["pid"])
        )

    assert json.loads(output_of(project, on_start)) == {"ok": True, "value": "done"}


def test_a_handler_with_no_tag_still_runs_after_the_machine_has_slept_past_its_timeout():
    untagged = process.ProcessTree(os.getpgid(0))
    slept = process.identity_of(untagged, SimpleNamespace(timeout_ms=3_600_000)) | {"deadline": 0}
    assert process.is_handler_running(slept)
    assert not process.is_handler_running(slept | {"awake": [0, 1]})
