"""An adapter that is killed, or that has a fault of its own."""

import subprocess
import sys

import pytest

from tests.dap.client import Client, Refused, until
from tests.lsp.bank import SECRET
from tests.processes import descendants, is_alive

BROKEN_THREADS = """
import sys
from touba_lsp.dap.adapter import Adapter
from touba_lsp.dap.main import main
def broken(*arguments):
    raise KeyError(secret)
secret = sys.argv.pop()
Adapter._running = property(broken)
main()
"""


def test_no_handler_outlives_an_adapter_that_is_killed(bank):
    bank.manifest.write_text(bank.manifest.read_text().replace("60000", "300000"))
    bank.hold.touch()
    client = Client()
    try:
        client.launch(bank.source, entry="Price", inputs={"cents": 1})
        [[_, _, handler, _]] = until(lambda: bank.log)
        family = descendants(client.process.pid)
        assert handler in family
        client.process.kill()
        until(lambda: not any(map(is_alive, family)))
    finally:
        bank.hold.unlink()
        client.process.stdin.close()
        client.process.wait()


def test_a_fault_costs_its_reply_and_is_logged_without_its_text():
    client = Client([sys.executable, "-P", "-c", BROKEN_THREADS, SECRET])
    try:
        with pytest.raises(Refused, match="had an internal error: KeyError"):
            client.ask("next", threadId=1)
        assert client.ask("threads") == {"threads": []}
    finally:
        client.process.stdin.close()
    log = client.process.stderr.read().decode()
    assert "Internal error: KeyError" in log
    assert "in broken" in log
    assert SECRET not in log
    assert client.process.wait() == 0


def test_the_adapter_loads_neither_the_language_server_nor_the_command_line():
    code = "import sys, touba_lsp.dap.adapter; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-P", "-c", code], text=True).split()
    banned = ("pygls", "lsprotocol", "touba_core.cli", "touba_lsp.server", "touba_lsp.running")
    assert [name for name in loaded if name.startswith(banned)] == []
