"""The tests' side of `servers/local_server.py`."""

import json
import subprocess
import sys
from pathlib import Path

from touba_core.manifest.mcp.binding import Server

SCRIPT = Path(__file__).parent / "servers/local_server.py"


def tool(name, **properties):
    """A tool as a server lists it. `properties` are JSON types by name, and all are required."""
    schemas = {key: {"type": kind} for key, kind in properties.items()}
    return {"name": name, "inputSchema": {"type": "object", "properties": schemas, "required": [*schemas]}}


class LocalServer:
    """A server over stdio, which its client starts, or over HTTP, which runs until `stop`."""

    def __init__(self, folder, *, is_http=False):
        self.folder, self._process = folder, None
        folder.mkdir()
        (folder / "plan.json").write_text('{"tools": []}')
        (folder / "log.jsonl").touch()
        command = (sys.executable, "-SE", str(SCRIPT), str(folder))
        self.server = Server(command)
        if is_http:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
            self._process = subprocess.Popen([*command, "--http"], **pipes)
            self.server = Server(url=f"http://127.0.0.1:{int(self._process.stdout.readline())}/mcp")

    def configure(self, **changes):
        """The keys are `tools`, `page_size`, `paging`, `results`, `acts`, `token` and a few more."""
        plan, draft = self.folder / "plan.json", self.folder / "draft.json"
        draft.write_text(json.dumps(json.loads(plan.read_text()) | changes))
        draft.replace(plan)

    def log(self, key="pid"):
        lines = (self.folder / "log.jsonl").read_text().split("\n")[:-1]
        return [entry for entry in map(json.loads, lines) if key in entry]

    def requests(self, method):
        return [entry for entry in self.log("method") if entry["method"] == method]

    def calls(self):
        """The `name` and `arguments` of each call so far."""
        return [entry["params"] for entry in self.requests("tools/call")]

    def stop(self):
        if self._process:
            process, self._process = self._process, None
            process.kill()
            process.communicate()
