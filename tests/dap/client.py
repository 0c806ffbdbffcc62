"""A plain DAP client, on the pipes of the real adapter."""

import json
import subprocess
import sys
import threading
import time
from pathlib import Path
from queue import SimpleQueue

from touba_lsp.pipes import bodies

ADAPTER = Path(sys.executable).with_name("touba-dap")
PATIENCE_SECONDS = 60


class Refused(Exception):
    pass


def until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found


def line_of(source, needle):
    text = source.read_text(encoding="utf-8-sig")
    return text[: text.index(needle)].count("\n") + 1


class Client:
    def __init__(self, command=(ADAPTER,), **abilities):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self.process = subprocess.Popen(command, **pipes)
        self.received, self._unread, self._queue, self._seq = [], [], SimpleQueue(), 0
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        self.capabilities = self.ask("initialize", adapterID="touba", **abilities)
        self.event("initialized")

    def _read(self):
        for body in bodies(self.process.stdout):
            self._queue.put(json.loads(body))
        self._queue.put(None)

    def close(self):
        """Whatever a test has done, the adapter ends cleanly when its input does."""
        self.process.stdin.close()
        try:
            code = self.process.wait(PATIENCE_SECONDS)
        finally:
            self.process.kill()
        self._reader.join()
        with self.process:
            assert (code, self.process.stderr.read().decode()) == (0, "")

    def write(self, body):
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
        self.process.stdin.flush()

    def _next(self):
        message = self._queue.get(timeout=PATIENCE_SECONDS)
        assert message is not None, self.process.stderr.read().decode()
        self.received.append(message)
        assert message["seq"] == len(self.received)
        return message

    def ask(self, command, /, **arguments):
        self._seq += 1
        self.write(
            json.dumps(
                {"seq": self._seq, "type": "request", "command": command, "arguments": arguments}
            ).encode()
        )
        while (message := self._next())["type"] == "event":
            self._unread.append(message)
        assert (message["request_seq"], message["command"]) == (self._seq, command)
        if not message["success"]:
            raise Refused(message["message"])
        return message.get("body")

    def event(self, *names):
        while (message := self._unread.pop(0) if self._unread else self._next())["event"] not in names:
            assert message["event"] not in ("stopped", "exited"), (message, self.output())
        return message["body"]

    def output(self, *categories):
        bodies = (one["body"] for one in self.received if one.get("event") == "output")
        return "".join(one["output"] for one in bodies if not categories or one["category"] in categories)

    def break_at(self, source, *places):
        """Each is a text of its line, or that and the other keys of the breakpoint."""
        pairs = (place if isinstance(place, tuple) else (place, {}) for place in places)
        wanted = [{"line": line_of(source, text), **keys} for text, keys in pairs]
        return self.ask("setBreakpoints", source={"path": str(source)}, breakpoints=wanted)["breakpoints"]

    def launch(self, source, *places, filters=(), **keys):
        self.ask("launch", program=str(source), **keys)
        assert all(one["verified"] for one in self.break_at(source, *places))
        self.ask("setExceptionBreakpoints", filters=list(filters))
        self.ask("configurationDone")
        return self

    def stop(self):
        """Waits for one, and returns its reason and the text of its line."""
        self.stopped = self.event("stopped")
        top = self.stack()[0]
        lines = Path(top["source"]["path"]).read_text(encoding="utf-8-sig").split("\n")
        return self.stopped["reason"], lines[top["line"] - 1].strip()

    def go(self, command, thread=None):
        self.ask(command, threadId=thread or self.stopped["threadId"])
        return self.stop()

    def finish(self):
        self.ask("continue", threadId=1)
        return self.exit_code()

    def exit_code(self):
        code = self.event("exited")["exitCode"]
        self.event("terminated")
        return code

    def threads(self):
        return {one["name"]: one["id"] for one in self.ask("threads")["threads"]}

    def stack(self, thread=None):
        return self.ask("stackTrace", threadId=thread or self.stopped["threadId"])["stackFrames"]

    def members(self, holder, **paging):
        found = self.ask("variables", variablesReference=holder["variablesReference"], **paging)["variables"]
        return {one["name"]: one for one in found}

    def scope(self, name="Locals", *, frame=0, thread=None):
        scopes = self.ask("scopes", frameId=self.stack(thread)[frame]["id"])["scopes"]
        return self.members(next(one for one in scopes if one["name"] == name))

    def values(self, name="Locals", **where):
        return {key: one["value"] for key, one in self.scope(name, **where).items()}

    def console(self, text, context="repl"):
        return self.ask("evaluate", expression=text, context=context)["result"]
