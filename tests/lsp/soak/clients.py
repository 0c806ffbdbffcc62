"""The two ways in which an editor comes by the diagnostics that it shows."""

import re
from functools import partial

from tests.lsp.connection import Connection

_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}
ENCODINGS = list(_CODECS)
_LINE_END = re.compile(r"\r\n|\r|\n")


def position(text, offset, encoding):
    """Worked out apart from the server's code."""
    lines, (codec, unit) = _LINE_END.split(text[:offset]), _CODECS[encoding]
    return {"line": len(lines) - 1, "character": len(lines[-1].encode(codec)) // unit}


class Client(Connection):
    def join(self, folder, encoding, *, watches, pulls=False):
        self.watches = watches
        offered = {
            "general": {"positionEncodings": [encoding]},
            "textDocument": {
                "codeAction": {"codeActionLiteralSupport": {"codeActionKind": {"valueSet": ["quickfix"]}}},
                "completion": {"completionItem": {"snippetSupport": True}},
                **({"diagnostic": {}} if pulls else {}),
            },
            "workspace": {
                "diagnostics": {"refreshSupport": pulls},
                "didChangeWatchedFiles": {"dynamicRegistration": watches},
                "workspaceEdit": {"documentChanges": True, "resourceOperations": ["create", "rename"]},
            },
        }
        # Verification keeps stale results on purpose, which a fresh server would not have.
        started = self.start(
            folder, capabilities=offered, initializationOptions={"verify": {"enabled": False}}
        )
        assert ("diagnosticProvider" in started) == pulls

    def change(self, path, version, change):
        document = {"uri": path.as_uri(), "version": version}
        self.notify("textDocument/didChange", {"textDocument": document, "contentChanges": [change]})

    def close(self, path):
        self.notify("textDocument/didClose", {"textDocument": {"uri": path.as_uri()}})


class PushedClient(Client):
    name = "the client that is pushed to"

    @property
    def shown(self):
        return {uri: items for uri, items in self.pushed.items() if items}


class PullingClient(Client):
    """It pulls only after its own changes and when it is told to, so a refresh that is not sent shows."""

    name = "the client that pulls"

    def join(self, folder, encoding, *, watches):
        self._of_open, self._of_workspace = {}, {}
        self._is_pulling = self._must_pull_again = False
        super().join(folder, encoding, watches=watches, pulls=True)
        self.pull_workspace()

    @property
    def shown(self):
        closed = {uri: report["items"] for uri, report in self._of_workspace.items()}
        return {uri: items for uri, items in (closed | self._of_open).items() if items}

    @property
    def has_pulled(self):
        return not any(method.endswith("/diagnostic") for method, _ in self.unanswered.values())

    def open(self, path, text):
        super().open(path, text)
        self._of_open[path.as_uri()] = []
        self._pull(path.as_uri())

    def change(self, path, version, change):
        super().change(path, version, change)
        self._pull(path.as_uri())

    def close(self, path):
        super().close(path)
        del self._of_open[path.as_uri()]
        self.pull_workspace()

    def on_message(self, method, params):
        super().on_message(method, params)
        if method == "workspace/diagnostic/refresh":
            for uri in self._of_open:
                self._pull(uri)
            self.pull_workspace()

    def pull_workspace(self):
        self._must_pull_again = self._is_pulling
        if not self._is_pulling:
            self._is_pulling = True
            known = [{"uri": uri, "value": one["resultId"]} for uri, one in self._of_workspace.items()]
            self.request("workspace/diagnostic", {"previousResultIds": known}, self._workspace_pulled)

    def _workspace_pulled(self, reply):
        reports = reply.get("result", {}).get("items", [])
        self._of_workspace |= {report["uri"]: report for report in reports if report["kind"] == "full"}
        self._is_pulling = False
        if self._must_pull_again:
            self.pull_workspace()

    def _pull(self, uri):
        self.request("textDocument/diagnostic", {"textDocument": {"uri": uri}}, partial(self._pulled, uri))

    def _pulled(self, uri, reply):
        if uri in self._of_open and "result" in reply:
            self._of_open[uri] = reply["result"]["items"]
