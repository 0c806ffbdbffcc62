"""The server frees old snapshots without the cycle collector, which does not see most of its objects."""

from tests.lsp.connection import Connection, server_with

COUNTING_SERVER = """
import sys, weakref
from touba_core.project.snapshot import Snapshot
from touba_lsp import gc_tuning

gc_tuning.resume = gc_tuning.freeze_survivors = lambda: None
alive, init = weakref.WeakSet(), Snapshot.__init__

def counted(self, *arguments, **keys):
    init(self, *arguments, **keys)
    alive.add(self)
    print("snapshots:", len(alive), file=sys.stderr, flush=True)

Snapshot.__init__ = counted
"""
EDITS = 30


def test_the_requests_that_follow_each_edit_keep_no_snapshot(tmp_path):
    path, text = tmp_path / "app.tb", "module app\ntype Order\n    cents is Int\n"
    path.write_text(text)
    document = {"uri": path.as_uri()}
    with Connection(server_with(COUNTING_SERVER)) as server:
        server.start(tmp_path)
        server.open(path, text)
        for version in range(2, 2 + EDITS):
            changes = [{"text": f"{text}    field{version} is Int\n"}]
            params = {"textDocument": document | {"version": version}, "contentChanges": changes}
            server.notify("textDocument/didChange", params)
            for method in ("documentSymbol", "foldingRange", "semanticTokens/full", "codeLens"):
                assert "result" in server.ask(f"textDocument/{method}", {"textDocument": document})
        counts = [int(line.split()[1]) for line in server.log.splitlines() if line.startswith("snapshots:")]
    assert len(counts) > EDITS
    assert max(counts) < EDITS / 2
