"""The least LSP client, so that its own cost hides nothing."""

from __future__ import annotations

import json
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

# What makes a list of completions longest to write.
_CAPABILITIES = {
    "textDocument": {"completion": {"completionItem": {"snippetSupport": True, "labelDetailsSupport": True}}}
}


class Client:
    def __init__(self, to_server: IO[bytes], from_server: IO[bytes]) -> None:
        self._to_server = to_server
        self._from_server = from_server
        self._last_id = 0

    def notify(self, method: str, params: object, **others: object) -> None:
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **others}).encode()
        self._to_server.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
        self._to_server.flush()

    def request(self, method: str, params: object) -> Any:
        self._last_id += 1
        self.notify(method, params, id=self._last_id)
        while (message := self._receive()).get("id") != self._last_id or "method" in message:
            pass
        return message["result"]

    def diagnostics(self, version: int) -> list[Any]:
        while True:
            message = self._receive()
            if (
                message.get("method") == "textDocument/publishDiagnostics"
                and message["params"]["version"] == version
            ):
                return list(message["params"]["diagnostics"])

    def _receive(self) -> Any:
        headers = dict(
            line.split(b":", 1) for line in iter(lambda: self._from_server.readline().strip(), b"")
        )
        if not headers:
            raise ConnectionError("The server ended.")
        return json.loads(self._from_server.read(int(headers[b"Content-Length"])))


@contextmanager
def started(command: Sequence[str], folder: Path) -> Iterator[Client]:
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdin is not None
        assert process.stdout is not None
        client = Client(process.stdin, process.stdout)
        try:
            params = {"processId": None, "rootUri": folder.as_uri(), "capabilities": _CAPABILITIES}
            client.request("initialize", params)
            client.notify("initialized", {})
            yield client
        finally:
            process.kill()
