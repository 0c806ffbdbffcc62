"""Cancelling a run, and the death of its process or of the server."""

import asyncio
import os
import signal

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcRequestCancelled

from tests.lsp.bank import ending
from tests.lsp.editor import SERVER, eventually
from tests.lsp.test_wire import Wire
from tests.processes import descendants, is_alive
from touba_core.runtime.state.store import Store

pytestmark = pytest.mark.asyncio(loop_scope="session")

CANCELLED = ("cancelled", "cancelled")


def kinds(reply):
    return [event["kind"] for event in reply["outcome"]["trace"]["events"]]


def workers_of(editor, module="touba_core.runner.hosting.jobs"):
    return [pid for pid, line in descendants(editor.client._server.pid).items() if module in line]


async def test_an_endless_program_is_cancelled_and_hover_answers_meanwhile(editor, author, bank):
    editor.open(bank.source)
    running = author.run("Spin", runId="spin")
    await eventually(lambda: len(author.events) > 100)
    assert "function Double" in (await editor.hover(bank.source, "Double")).contents.value
    assert [(run["runId"], run["state"]) for run in await author.send("runs")] == [("spin", "running")]
    assert not running.done()
    cancelled = await author.send("cancel", runId="spin")
    assert (ending(cancelled), await running) == (CANCELLED, cancelled)
    assert len(author.events) < 11_000
    assert workers_of(editor) == []


async def test_cancelling_the_request_lets_a_write_finish_and_starts_no_other(editor, author, bank):
    bank.hold.touch()
    asked = {"uri": bank.source.as_uri(), "entry": "Twice", "runId": "two"}
    params = types.ExecuteCommandParams("touba.run", [asked])
    running = asyncio.ensure_future(
        editor.client.protocol.send_request_async(types.WORKSPACE_EXECUTE_COMMAND, params, "it")
    )
    await eventually(lambda: bank.calls)
    editor.client.cancel_request(types.CancelParams("it"))
    with pytest.raises(JsonRpcRequestCancelled):
        await running
    cancelling = author.send("cancel", runId="two")
    assert (await author.send("runs"))[0]["state"] == "running"
    bank.hold.unlink()
    reply = await cancelling
    assert (ending(reply), reply["unknownWrites"], bank.calls) == (CANCELLED, [], [("Send", 1)])


async def test_a_process_that_does_not_stop_is_killed_once_its_handler_is_done(editor, author, bank):
    bank.hold.touch()
    running = author.run("Twice", runId="stuck")
    await eventually(lambda: bank.calls)
    [(_, _, handler, worker)] = bank.log
    os.kill(worker, signal.SIGSTOP)
    cancelling = author.send("cancel", runId="stuck")
    # Longer than a process is given when no handler runs.
    await asyncio.sleep(3.5)
    assert is_alive(handler)
    assert is_alive(worker)
    bank.hold.unlink()
    reply = await cancelling
    assert (ending(reply), await running) == (CANCELLED, reply)
    assert [write["tool_ref"] for write in reply["unknownWrites"]] == ["tool:bank/Send"]
    assert (kinds(reply)[0], kinds(reply)[-2:]) == ("run_started", ["run_cancelled", "run_completed"])
    assert (is_alive(worker), await author.send("runs")) == (False, [])


async def test_a_process_that_dies_gives_a_failure_and_its_read_ends_with_it(editor, author, bank):
    # Longer than the test waits, so that a handler which ends has not merely timed out.
    bank.manifest.write_text(bank.manifest.read_text().replace("60000", "300000"))
    bank.hold.touch()
    running = author.run("Price", inputs={"cents": 4})
    await eventually(lambda: bank.calls)
    [(_, _, handler, worker)] = bank.log
    os.kill(worker, signal.SIGKILL)
    reply = await running
    assert (ending(reply), reply["resumable"]) == (("failure", "RuntimeFailure"), True)
    assert reply["failure"]["cause"] == "The run's process was ended by signal 9."
    assert kinds(reply) == ["run_started", "failure_detected", "run_completed"]
    await eventually(lambda: not is_alive(handler))
    bank.hold.unlink()
    assert (await author.resume(reply))["outcome"]["result"] == "Quote done"


async def test_a_provider_that_hangs_ends_with_its_cancelled_run(editor, author, bank):
    mark = bank.root / "deciding"
    body = f"os.symlink(str(os.getpid()), {str(mark)!r}); time.sleep(600)"
    (bank.root / "hang.py").write_text(f"import os, time\ndef decide(request): {body}\n")
    running = author.run("Delegate", inputs={"cents": 1}, runId="slow", provider="hang.py")
    await eventually(mark.is_symlink)
    assert (ending(await author.send("cancel", runId="slow")), ending(await running)) == (
        CANCELLED,
        CANCELLED,
    )
    await eventually(lambda: not is_alive(os.readlink(mark)))


async def test_a_run_is_cancelled_before_it_has_begun(editor, author, bank):
    running, cancelling = author.run("Twice", runId="early"), author.send("cancel", runId="early")
    assert (ending(await running), ending(await cancelling), bank.calls) == (CANCELLED, CANCELLED, [])


@pytest.mark.parametrize(
    ("how", "entry", "result", "calls"),
    [
        ("shutdown", "Twice", "Send doneSend done", [("Send", 1), ("Send", 2)]),
        ("kill", "Price", "Quote done", [("Quote", 4), ("Quote", 4)]),
    ],
)
async def test_a_run_ends_with_its_server_and_the_next_resumes_it(
    editor, author, bank, how, entry, result, calls
):
    bank.hold.touch()
    wire = Wire(SERVER)
    with wire.process:
        wire.initialize()
        inputs = {"cents": 4} if entry == "Price" else {}
        asked = {"uri": bank.source.as_uri(), "entry": entry, "inputs": inputs, "runId": "left"}
        wire.notify("workspace/executeCommand", id=1, params={"command": "touba.run", "arguments": [asked]})
        await eventually(lambda: bank.calls)
        if how == "kill":
            wire.process.kill()
        else:
            wire.notify("shutdown", id=2)
            wire.notify("exit")
        wire.process.stdout.read()
    [(_, _, handler, worker)] = bank.log
    if entry == "Twice":
        # A write is left to finish, and its result is kept.
        await asyncio.sleep(0.3)
        assert is_alive(handler)
        bank.hold.unlink()
    await eventually(lambda: not is_alive(handler) and not is_alive(worker))
    # A killed process holds its lock until its last thread has gone.
    await eventually(lambda: not Store(bank.root).is_held("left"))
    bank.hold.unlink(missing_ok=True)
    [left] = await author.send("runs")
    assert [write["state"] for write in left["writes"]] == (["applied"] if entry == "Twice" else [])
    assert (left["state"], left["unknownWrites"], len(bank.calls)) == ("interrupted", [], 1)
    assert ((await author.resume(left))["outcome"]["result"], bank.calls) == (result, calls)
