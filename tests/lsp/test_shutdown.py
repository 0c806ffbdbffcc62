"""However the editor goes away, the server ends, and so does all that it has started."""

import signal
import subprocess

import pytest

from tests.dap.client import until
from tests.lsp.connection import PATIENCE_SECONDS, Connection, server_with
from tests.processes import descendants, is_alive

WAYS = {
    "closed input": lambda server, editor: server.process.stdin.close(),
    "exit": lambda server, editor: server.notify("exit"),
    "SIGTERM": lambda server, editor: server.process.terminate(),
    "SIGKILL": lambda server, editor: server.process.kill(),
    # Nothing reaps it until the test ends.
    "death of the editor": lambda server, editor: editor.kill(),
}
HANGING_PROVIDER = """
import pathlib, time
def decide(request):
    pathlib.Path(__file__).with_name("deciding").touch()
    time.sleep(300)
"""
STUCK_SERVER = """
import sys, threading
from touba_lsp import server, shutdown
shutdown.GRACE_SECONDS = 0.1
def stuck(ls, uri):
    ls.runs._thread.submit(threading.Event().wait)
    print("stuck", file=sys.stderr, flush=True)
    while True:
        threading.Event().wait(0.01)
server.ToubaServer.view = stuck
"""


@pytest.fixture
def editor_process():
    with subprocess.Popen(["sleep", "300"]) as process:
        yield process
        process.kill()


@pytest.mark.parametrize("way", WAYS)
def test_workers_handlers_and_providers_end_with_the_server(bank, editor_process, way):
    def run(entry, **others):
        asked = {"uri": bank.source.as_uri(), "entry": entry, "inputs": {"cents": 1}, **others}
        server.request("workspace/executeCommand", {"command": "touba.run", "arguments": [asked]})

    def is_at_work():
        lines = "".join(descendants(server.process.pid).values())
        return bank.log and (bank.root / "deciding").exists() and "Reviewer" in lines

    bank.manifest.write_text(bank.manifest.read_text().replace("60000", "300000"))
    (bank.root / "hang.py").write_text(HANGING_PROVIDER)
    bank.hold.touch()
    with Connection() as server:
        server.start(bank.root, processId=editor_process.pid)
        server.open(bank.source, bank.source.read_text())
        run("Price")
        run("Delegate", provider="hang.py")
        server.wait_for(is_at_work, "a handler, a provider and a reviewer")
        family = descendants(server.process.pid)
        WAYS[way](server, editor_process)
        assert server.process.wait(PATIENCE_SECONDS) == (-signal.SIGKILL if way == "SIGKILL" else 1)
        until(lambda: not any(map(is_alive, family)))
        assert server.log == ""


@pytest.mark.parametrize("way", ["closed input", "death of the editor"])
def test_a_server_that_is_stuck_ends_too(editor_process, way):
    with Connection(server_with(STUCK_SERVER)) as server:
        server.start(processId=editor_process.pid)
        server.request("textDocument/documentSymbol", {"textDocument": {"uri": "untitled:1"}})
        server.wait_for(lambda: "stuck" in server.log, "the request to begin")
        WAYS[way](server, editor_process)
        assert server.process.wait(PATIENCE_SECONDS) == 1


def test_an_editor_that_cannot_be_seen_is_not_taken_for_dead():
    with Connection() as server:
        # No system gives out so high an id.
        server.start(processId=2**31 - 1)
        for _ in range(20):
            assert server.ask("workspace/symbol", {"query": ""})["result"] == []
        server.ask("shutdown")
        server.notify("exit")
        assert server.process.wait(PATIENCE_SECONDS) == 0
