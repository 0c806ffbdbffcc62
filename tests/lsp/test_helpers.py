"""The server's helper processes end when they are idle, and take turns in a large workspace."""

import os
import signal
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.lsp import payments
from tests.lsp.editor import eventually
from tests.lsp.running.test_stopping import workers_of
from tests.lsp.test_authority import titles_once
from tests.lsp.test_verification import opened, verified
from touba_core.ide.authority.inputs import packed, review_input
from touba_core.project.workspace import Workspace
from touba_lsp import helpers
from touba_lsp.reviews import RemoteReviewer


def reviewers():
    found = set()
    for child in psutil.Process().children():
        try:
            found |= {child.pid for word in child.cmdline() if word.endswith(":Reviewer")}
        except psutil.NoSuchProcess:
            continue
    return found


@pytest.mark.parametrize("limit", ["_LARGE_SOURCE_BYTES", "_IDLE_SECONDS"])
async def test_an_idle_reviewer_ends_and_the_next_review_starts_another(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(helpers, "_IDLE_SECONDS_IF_LARGE", 0)
    monkeypatch.setattr(helpers, limit, 0)
    (path := tmp_path / "pay.tb").write_text(
        "module pay\ntool Charge\n    gives Text\n    requires network\n"
    )
    snapshot, before = Workspace().snapshot, reviewers()
    given = packed(snapshot, review_input(snapshot, snapshot.program(path)))
    reviewer = RemoteReviewer(helpers.Helpers(lambda: snapshot), lambda: snapshot)
    for _ in range(2):
        assert await reviewer.summary(given, "", {path}) is not None
        assert reviewers() - before
        await eventually(lambda: reviewers() <= before)


async def frozen_verifier(editor, source):
    """In a large workspace, a late review or idleness may have ended it. An edit then starts another."""
    while True:
        with suppress(ValueError, ProcessLookupError):
            [verifier] = workers_of(editor, ":VerificationService")
            os.kill(verifier, signal.SIGSTOP)
            return verifier
        editor.replace(source, "module ", "module  ")
        await verified(editor, source)


@pytest.mark.skipif(not Path("/proc/self/stat").exists(), reason="It looks for processes in /proc.")
@pytest.mark.parametrize("is_large", [False, True])
async def test_helpers_take_turns_only_in_a_large_workspace_and_a_review_never_waits(
    editor, tmp_path, is_large
):
    root = payments.write(tmp_path)
    for n in range(4 * is_large):
        (root / f"src/notes{n}.tb").write_text(f"module notes{n}\n# {'.' * 300_000}\n")
    source, _ = await opened(editor, root)
    await editor.expect(source, "RuleViolated")
    await eventually(lambda: len(workers_of(editor, ":Reviewer")) == (not is_large))
    verifier = await frozen_verifier(editor, source)
    try:
        editor.replace(source, "cents > 500000", "cents >= 500000")
        await titles_once(editor, source, lambda titles: "Updating" not in str(titles))
        assert await editor.execute("touba.authority", {"uri": source.as_uri()})
    finally:
        with suppress(ProcessLookupError):
            os.kill(verifier, signal.SIGCONT)
    assert (await verified(editor, source))["ok"]
    await eventually(lambda: (verifier in workers_of(editor, ":VerificationService")) != is_large)
