"""A server process spoken to in plain JSON, with all that it says and logs kept for a test to judge."""

import json
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from itertools import count
from queue import Empty, SimpleQueue

from tests.lsp.editor import SERVER

PATIENCE_SECONDS = 60
INTERNAL_ERROR = -32603
_ERROR = 1
_LOOK_EVERY_SECONDS = 0.05


def server_with(alteration):
    """The command of a server in which this code has run first."""
    return [SERVER[0], "-P", "-c", f"{alteration}\nfrom touba_lsp.main import main\nmain()", "--stdio"]


class Connection:
    def __init__(self, command=SERVER, **process_options):
        self._log = tempfile.TemporaryFile("a+b")  # noqa: SIM115
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._log, **process_options
        )
        self._inbox, self._ids = SimpleQueue(), count(1)
        # By id: the method, and what to do with the reply.
        self.unanswered = {}
        # By URI, the last diagnostics that were pushed.
        self.pushed = {}
        # The server's notifications and requests.
        self.heard = []
        self.faults = []
        threading.Thread(target=self._read, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with suppress(OSError):
            self.process.stdin.close()
        try:
            self.process.wait(PATIENCE_SECONDS)
        finally:
            self.process.kill()
            self._log.close()

    @property
    def log(self):
        self._log.seek(0)
        return self._log.read().decode(errors="replace")

    def told(self, method="window/showMessage"):
        return [one["params"]["message"] for one in self.heard if one["method"] == method]

    def send(self, **message):
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
        self.process.stdin.flush()

    def notify(self, method, params=None):
        self.send(method=method, params=params)

    def request(self, method, params=None, on_reply=lambda reply: None):
        number = next(self._ids)
        self.unanswered[number] = method, on_reply
        self.send(id=number, method=method, params=params)
        return number

    def ask(self, method, params=None):
        """Returns the whole reply."""
        replies = []
        self.request(method, params, replies.append)
        self.wait_for(lambda: replies, f"a reply to {method}")
        return replies[0]

    def start(self, *folders, **params):
        named = [{"uri": folder.as_uri(), "name": folder.name} for folder in folders]
        reply = self.ask("initialize", {"capabilities": {}, "workspaceFolders": named, **params})
        self.notify("initialized", {})
        return reply["result"]["capabilities"]

    def open(self, path, text):
        language = "json" if path.suffix == ".json" else "touba"
        item = {"uri": path.as_uri(), "languageId": language, "version": 1, "text": text}
        self.notify("textDocument/didOpen", {"textDocument": item})

    def wait_for(self, condition, what):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            assert time.monotonic() < deadline, f"Waited in vain for {what}.\n{self.log}"
            self.listen(_LOOK_EVERY_SECONDS)

    def listen(self, seconds=0):
        """Handles what has come, waiting this long at most for the first message."""
        with suppress(Empty):
            self._handle(self._inbox.get(timeout=seconds))
            while True:
                self._handle(self._inbox.get_nowait())

    def on_message(self, method, params):
        if method == "textDocument/publishDiagnostics":
            self.pushed[params["uri"]] = params["diagnostics"]
        elif method == "window/logMessage" and params["type"] == _ERROR:
            self.faults.append(params["message"])

    def _handle(self, message):
        assert message is not None, f"The server has ended, with {self.process.wait()}.\n{self.log}"
        if "method" in message:
            self.heard.append(message)
            if "id" in message:
                self.send(id=message["id"], result=None)
            self.on_message(message["method"], message.get("params"))
            return
        assert message["id"] in self.unanswered, f"Nothing waits for this reply: {message}"
        method, on_reply = self.unanswered.pop(message["id"])
        if message.get("error", {}).get("code") == INTERNAL_ERROR:
            self.faults.append(f"{method}: {message['error']['message']}")
        on_reply(message)

    def _read(self):
        try:
            with self.process.stdout as pipe:
                for header in pipe:
                    while pipe.readline().strip():
                        pass
                    self._inbox.put(json.loads(pipe.read(int(header.removeprefix(b"Content-Length:")))))
        finally:
            self._inbox.put(None)
