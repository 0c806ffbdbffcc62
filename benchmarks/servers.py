"""The servers that are compared."""

from __future__ import annotations

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.client import Client
from benchmarks.programs import PYTHON, TOUBA, Language
from benchmarks.timing import require

_PATIENCE_SECONDS, _SAMPLE_SECONDS = 60, 0.02
_BIN = Path(sys.executable).parent
TOUBA_COMMAND = (sys.executable, "-P", "-m", "touba_lsp")

# As VS Code's, in all that changes the length of an answer. Diagnostics are pushed.
_CAPABILITIES = {
    "workspace": {"workspaceEdit": {"documentChanges": True, "resourceOperations": ["create"]}},
    "window": {"workDoneProgress": True},
    "textDocument": {
        "publishDiagnostics": {"versionSupport": True, "relatedInformation": True},
        "completion": {"completionItem": {"snippetSupport": True, "labelDetailsSupport": True}},
        "documentSymbol": {"hierarchicalDocumentSymbolSupport": True},
        "foldingRange": {"lineFoldingOnly": True, "rangeLimit": 5000},
        "codeAction": {
            "codeActionLiteralSupport": {"codeActionKind": {"valueSet": ["quickfix"]}},
            "disabledSupport": True,
            "dataSupport": True,
            "resolveSupport": {"properties": ["edit", "command"]},
        },
        "inlayHint": {},
    },
}


class Server(NamedTuple):
    name: str
    command: tuple[str, ...]
    language: Language


OURS = Server("touba-lsp", (*TOUBA_COMMAND, "--stdio"), TOUBA)
FLOOR = Server("floor", (sys.executable, "-P", str(Path(__file__).with_name("empty_server.py"))), TOUBA)
TY = Server("ty", (str(_BIN / "ty"), "server"), PYTHON)
PYREFLY = Server("pyrefly", (str(_BIN / "pyrefly"), "lsp"), PYTHON)
ALL = (OURS, FLOOR, TY, PYREFLY)


class Running(NamedTuple):
    client: Client
    process: psutil.Process
    has_token_deltas: bool

    def megabytes(self, *, with_children: bool = False) -> float:
        processes = [self.process, *(self.process.children(recursive=True) if with_children else [])]
        return float(sum(process.memory_info().rss for process in processes) / 1e6)

    def verifier(self) -> psutil.Process | None:
        for child in self.process.children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                if any(word.endswith(":VerificationService") for word in child.cmdline()):
                    return child
        return None

    def wait_until_verifying(self) -> None:
        """Returns once the verifier is using a processor."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            with suppress(psutil.NoSuchProcess):
                if (verifier := self.verifier()) and verifier.cpu_percent(_SAMPLE_SECONDS):
                    return
            require(time.monotonic() < deadline, "verification did not start")
            time.sleep(_SAMPLE_SECONDS)


@contextmanager
def started(server: Server, folder: Path) -> Iterator[Running]:
    pipe = subprocess.PIPE
    with subprocess.Popen(
        server.command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, cwd=folder
    ) as process:
        assert process.stdin is not None
        assert process.stdout is not None
        client = Client(process.stdin, process.stdout)
        params = {
            "processId": None,
            "rootUri": folder.as_uri(),
            "workspaceFolders": [{"uri": folder.as_uri(), "name": folder.name}],
            "capabilities": _CAPABILITIES,
        }
        try:
            match client.request("initialize", params)["capabilities"]:
                case {"semanticTokensProvider": {"full": {"delta": True}}}:
                    has_token_deltas = True
                case _:
                    has_token_deltas = False
            client.notify("initialized", {})
            yield Running(client, psutil.Process(process.pid), has_token_deltas)
        finally:
            process.kill()
