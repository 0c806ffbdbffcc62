"""The server's helper processes end when they are idle."""

import psutil
import pytest

from tests.lsp.editor import eventually
from touba_core.ide.authority.inputs import packed, review_input
from touba_core.project.workspace import Workspace
from touba_lsp import idle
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
    monkeypatch.setattr(idle, "_IDLE_SECONDS_IF_LARGE", 0)
    monkeypatch.setattr(idle, limit, 0)
    (path := tmp_path / "pay.tb").write_text(
        "module pay\ntool Charge\n    gives Text\n    requires network\n"
    )
    snapshot, before = Workspace().snapshot, reviewers()
    given = packed(snapshot, review_input(snapshot, snapshot.program(path)))
    reviewer = RemoteReviewer(lambda: snapshot)
    for _ in range(2):
        assert await reviewer.summary(given, "", {path}) is not None
        assert reviewers() - before
        await eventually(lambda: reviewers() <= before)
