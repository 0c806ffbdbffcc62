"""A large project that has changed is compared with git only on request, and its lens says so."""

import subprocess

from benchmarks.projects import write_paying_project
from touba_core.ide.authority import reviewer
from touba_core.ide.authority.inputs import packed, review_input
from touba_core.project.workspace import Workspace


def test_the_lens_never_suggests_that_an_uncompared_project_is_unchanged(tmp_path, monkeypatch):
    core, *_, last = write_paying_project(tmp_path, 3)
    author = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
    for arguments in (("init", "-q"), ("add", "."), (*author, "commit", "-qm", "Start")):
        subprocess.run(["git", *arguments], cwd=tmp_path, check=True)
    snapshot, service, original = Workspace().snapshot, reviewer.Reviewer(), last.read_text()
    given = packed(snapshot, review_input(snapshot, snapshot.program(core)))

    def lenses(max_lines):
        monkeypatch.setattr(reviewer, "MAX_AUTOMATIC_LINES", max_lines)
        summary = service.summary(given, "HEAD", {core}, {})
        assert last in summary.git_files
        return [title for title, _ in summary.lenses.get("", ())]

    assert lenses(200) == []
    last.write_text(original.replace("amount.cents > 1000", "amount.cents > 900000"))
    assert lenses(200) == [
        "Since HEAD: changes are compared only on request, since the project is very large"
    ]
    assert service.report(given, "HEAD", None, {}).facts["widened"]
    assert "gain" in lenses(1000)[0]
    last.write_text(original)
    assert lenses(200) == []
