"""The servers that are compared."""

from __future__ import annotations

import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.client import Client
from benchmarks.programs import PYTHON, TOUBA, Language
from benchmarks.timing import require

_PATIENCE_SECONDS, _QUIET_SECONDS, _SAMPLE_SECONDS = 60, 1.5, 0.02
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


def _own_bytes(child: psutil.Process) -> int:
    """A child's resident size. Until it has started its own program, it only shows that of its parent."""
    with suppress(psutil.NoSuchProcess):
        parent = child.parent()
        if parent and child.cmdline() != parent.cmdline():
            return int(child.memory_info().rss)
    return 0


class Running(NamedTuple):
    client: Client
    process: psutil.Process
    has_token_deltas: bool

    def megabytes(self, *, with_children: bool = False) -> float:
        children = self.process.children(recursive=True) if with_children else []
        return float((self.process.memory_info().rss + sum(map(_own_bytes, children))) / 1e6)

    @contextmanager
    def sampling_memory(self) -> Iterator[list[float]]:
        """Fills a list with the megabytes of the server and all its children, every 20 ms."""
        samples: list[float] = []
        done = threading.Event()

        def sample() -> None:
            while not done.wait(_SAMPLE_SECONDS):
                samples.append(self.megabytes(with_children=True))

        with ThreadPoolExecutor(1) as thread:
            sampling = thread.submit(sample)
            try:
                yield samples
            finally:
                done.set()
        sampling.result()

    def verifier(self) -> psutil.Process | None:
        for child in self.process.children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                if any(word.endswith(":VerificationService") for word in child.cmdline()):
                    return child
        return None

    def wait_until_idle(self) -> None:
        """Returns once neither the server nor a child has used a processor for longer than any pause."""
        before = None
        while (used := self._processor_ticks()) != before:
            before = used
            # A request, so that the server's own requests and notifications are read meanwhile.
            self.client.raw_replies(
                [("textDocument/foldingRange", {"textDocument": {"uri": "untitled:none"}})]
            )
            time.sleep(_QUIET_SECONDS)

    def _processor_ticks(self) -> int:
        """The processor time of the server and its children, in tenths of a second."""
        seconds = 0.0
        for process in (self.process, *self.process.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                seconds += sum(process.cpu_times()[:2])
        return round(seconds * 10)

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
