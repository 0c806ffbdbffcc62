"""An analysis that is added to the list is shown without any other change."""

from contextlib import chdir

from click.testing import CliRunner

from tests.authority.repository import APP, Repository
from touba_core.authority.findings import Finding
from touba_core.base.codes import Warn
from touba_core.cli.main import main
from touba_core.ide.authority.inputs import packed, review_input
from touba_core.ide.authority.reviewer import Reviewer
from touba_core.project.workspace import Workspace
from touba_core.review import analyses


def every_approval(analysis):
    for ref, body in analysis.calls.bodies.items():
        for node in (one.node for one in body if one.node.kind == "human_approval"):
            yield Finding(Warn.BudgetTooSmall, ref, "asks a person.", "Be patient.", node.source_ref)


def test_a_new_analysis_warns_at_its_statement_in_the_terminal_and_the_editor(tmp_path, monkeypatch):
    monkeypatch.setattr(analyses, "ANALYSES", [*analyses.ANALYSES, every_approval])
    repository = Repository(tmp_path / "project")
    with chdir(repository.root):
        done = CliRunner().invoke(main, ["authority", "src"], catch_exceptions=False)
    assert done.exit_code == 0
    for words in ("`Settle` asks a person.", "src/app.tb:19:", "Be patient."):
        assert words in done.stderr

    snapshot = Workspace().snapshot
    given = review_input(snapshot, snapshot.program(repository.app))
    [finding] = Reviewer().summary(packed(snapshot, given), "", {repository.app}, {}).findings
    report = finding.report()
    assert report.message == "`Settle` asks a person."
    assert APP[report.span.start : report.span.end] == "human.approve"
