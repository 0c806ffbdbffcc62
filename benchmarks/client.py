"""The least LSP client, so that its own cost hides nothing."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Sequence
from typing import IO, Any

_LATE_ID = re.compile(rb'"id": ?"(late-\d+)"')


class Client:
    def __init__(self, to_server: IO[bytes], from_server: IO[bytes]) -> None:
        self._to_server = to_server
        self._from_server = from_server
        self._last_id = 0
        # The kinds of the progress notifications so far, and the last diagnostics of each URI.
        self.progress: list[str] = []
        self.published: dict[str, list[Any]] = {}
        # The replies to `begin`, unparsed, by their ids.
        self.late_replies: dict[str, bytes] = {}

    def notify(self, method: str, params: object, **others: object) -> None:
        self._send(method=method, params=params, **others)

    def request(self, method: str, params: object) -> Any:
        return json.loads(self.raw_replies([(method, params)])[0])["result"]

    def begin(self, method: str, params: object) -> str:
        """Sends a request whose reply may come during later ones, and returns its id."""
        self._last_id += 1
        self._send(method=method, params=params, id=f"late-{self._last_id}")
        return f"late-{self._last_id}"

    def raw_replies(self, requests: Sequence[tuple[str, object]]) -> list[bytes]:
        """All are sent before any is awaited, as an editor does."""
        for method, params in requests:
            self._last_id += 1
            self._send(method=method, params=params, id=self._last_id)
        replies: list[bytes] = []
        while len(replies) < len(requests):
            body = self._read()
            if late := _LATE_ID.search(body[:100]):
                self.late_replies[late[1].decode()] = body
            # Parsing a long reply would cost Python more than it cost the server to write.
            elif b'"result"' in body[:100] or "method" not in self._handle(body):
                replies.append(body)
        return replies

    def diagnostics(self, uri: str, version: int) -> list[Any]:
        while True:
            message = self._receive()
            if message.get("method") == "textDocument/publishDiagnostics":
                params = message["params"]
                if (params["uri"], params.get("version")) == (uri, version):
                    return list(params["diagnostics"])

    def wait_until(self, condition: Callable[[], object]) -> None:
        while not condition():
            self._receive()

    def _send(self, **members: object) -> None:
        body = json.dumps({"jsonrpc": "2.0", **members}).encode()
        self._to_server.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
        self._to_server.flush()

    def _receive(self) -> Any:
        return self._handle(self._read())

    def _read(self) -> bytes:
        headers = dict(
            line.split(b":", 1) for line in iter(lambda: self._from_server.readline().strip(), b"")
        )
        if not headers:
            raise ConnectionError("The server ended.")
        return self._from_server.read(int(headers[b"Content-Length"]))

    def _handle(self, body: bytes) -> Any:
        match message := json.loads(body):
            case {"method": "$/progress", "params": {"value": {"kind": kind}}}:
                self.progress.append(kind)
            case {"method": "textDocument/publishDiagnostics", "params": params}:
                self.published[params["uri"]] = params["diagnostics"]
            case {"method": _, "id": number}:
                self._send(id=number, result=None)
        return message
