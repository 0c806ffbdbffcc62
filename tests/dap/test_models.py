"""A debugged run whose agent asks a model."""

import os

from tests.dap.client import until
from tests.runtime.plugins.mock_server import MockServer, failing


def test_a_wait_for_a_rate_limit_is_told_in_the_console(connect, bank, monkeypatch):
    for name in list(os.environ):
        if name.startswith("OPENAI_") or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    with MockServer() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
        server.replies = [failing(429, headers={"Retry-After": "100"})]
        client = connect().launch(bank.source, entry="Delegate", inputs={"cents": 5}, model="openai:tiny")
        until(lambda: "Trying again in 100 s" in client.event("output")["output"])
        client.ask("terminate")
        assert client.exit_code() == 5
