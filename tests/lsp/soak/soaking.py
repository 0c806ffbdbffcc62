"""Long work against two servers, which must show what a fresh one shows at each checkpoint."""

import json
import time
from random import Random

from tests.lsp.connection import PATIENCE_SECONDS
from tests.lsp.editor import SERVER
from tests.lsp.soak import repository
from tests.lsp.soak.author import Author
from tests.lsp.soak.clients import ENCODINGS, PullingClient, PushedClient

STEPS_BETWEEN_CHECKPOINTS = 100
_SHARE_OF_PAUSES = 0.1
_STEPS_REPORTED = 40
_LOOK_EVERY_SECONDS = 0.02


def soak(root, seed, steps, *, every=STEPS_BETWEEN_CHECKPOINTS, server=SERVER, patience=PATIENCE_SECONDS):
    """Returns the codes that were compared. The seed fixes the steps, but not how they meet the timers."""
    random, codes = Random(seed), set()
    encoding = ENCODINGS[seed % len(ENCODINGS)]
    repository.create(root)
    with PushedClient(server) as pushed, PullingClient(server) as pulling:
        # One server hears of changes on the disk, and the other must find them.
        pushed.join(root, encoding, watches=seed % 2 == 0)
        pulling.join(root, encoding, watches=seed % 2 == 1)
        clients = [pushed, pulling]
        author = Author(random, root, encoding, clients)
        try:
            for step in range(1, steps + 1):
                author.switch_branch() if step == steps // 2 else author.act()
                if random.random() < _SHARE_OF_PAUSES:
                    author.history.append("pause")
                    _pause(pushed, pulling, is_cut_short=random.random() < 0.5)
                _assert_no_fault(clients)
                if step % every == 0 or step == steps:
                    codes |= _compare_with_fresh(root, encoding, author.buffers, clients, patience)
            for client in clients:
                client.wait_for(lambda client=client: not client.unanswered, "a reply to every request")
            _assert_no_fault(clients)
        except AssertionError as error:
            error.add_note(
                "\n  ".join([f"Seed {seed}, step {step}, after:", *author.history[-_STEPS_REPORTED:]])
            )
            raise
    return codes


def _pause(pushed, pulling, *, is_cut_short):
    """Until the closed files are checked, or only until that is seen to be under way."""
    pushed.ask("workspace/symbol", {"query": "nothing"})
    heard = len(pushed.heard)

    def is_over():
        pushed.listen()
        return pulling.has_pulled or (is_cut_short and len(pushed.heard) > heard)

    pulling.pull_workspace()
    pulling.wait_for(is_over, "the workspace's diagnostics")


def _assert_no_fault(clients):
    for client in clients:
        client.listen()
        assert (client.faults, client.log) == ([], ""), f"Internal error: {client.faults}\n{client.log}"


def _compare_with_fresh(root, encoding, buffers, clients, patience):
    # It pulls, because only the reply to a pull tells that a server has checked everything.
    with PullingClient() as fresh:
        fresh.join(root, encoding, watches=False)
        for path, buffer in buffers.items():
            fresh.open(path, buffer.text)
        fresh.pull_workspace()
        fresh.wait_for(lambda: fresh.has_pulled, "a fresh server's diagnostics")
        for path, buffer in buffers.items():
            _await_review(fresh, path, buffer.text)
        deadline = time.monotonic() + patience
        while not fresh.has_pulled or any(client.shown != fresh.shown for client in clients):
            assert time.monotonic() < deadline, "\n".join(_differences(clients, fresh))
            fresh.listen(_LOOK_EVERY_SECONDS)
            _assert_no_fault(clients)
        _assert_no_fault([fresh])
        return {item["code"] for items in fresh.shown.values() for item in items}


def _await_review(fresh, path, text):
    """Some warnings come from a review of the compiled program, which also brings a strategy its lens."""

    def is_reviewed():
        lenses = fresh.ask("textDocument/codeLens", {"textDocument": {"uri": path.as_uri()}})["result"]
        return any(lens["command"]["command"] == "touba.authority" for lens in lenses)

    has_errors = any(item["severity"] == 1 for item in fresh.shown.get(path.as_uri(), []))
    if "\nstrategy " in text and not has_errors:
        fresh.wait_for(is_reviewed, f"a review of {path}")


def _differences(clients, fresh):
    for client in clients:
        for uri in sorted(client.shown | fresh.shown):
            shown, wanted = client.shown.get(uri, []), fresh.shown.get(uri, [])
            if shown != wanted:
                yield f"In {uri}, {client.name} differs from a fresh one."
                yield from (f"  stale: {json.dumps(item)}" for item in shown if item not in wanted)
                yield from (f"  lacks: {json.dumps(item)}" for item in wanted if item not in shown)
