"""The hooks of `.pre-commit-hooks.yaml`, installed by the real pre-commit and started by `git commit`."""

import json
import sys

import pytest

from tests.release.processes import INSTALL_SECONDS, environment, run

pytestmark = pytest.mark.timeout(INSTALL_SECONDS)

SOURCE = "src/shop/complaints.tb"


@pytest.fixture(scope="module")
def variables(tmp_path_factory):
    """The tests share one store, so the hooks' environment is made once."""
    store = tmp_path_factory.mktemp("pre-commit")
    return environment() | {
        "PRE_COMMIT_HOME": str(store),
        "VIRTUALENV_OVERRIDE_APP_DATA": str(store / "virtualenv"),
        # It would leave a process behind that looks for a newer pip.
        "VIRTUALENV_NO_PERIODIC_UPDATE": "1",
    }


@pytest.fixture
def commit(project, published, variables):
    def commit_all(status):
        run("git", "add", "--all", cwd=project)
        return run("git", "commit", "--message=Change", cwd=project, env=variables, status=status)

    hooks = {
        "repo": published.as_uri(),
        "rev": run("git", "rev-parse", "HEAD", cwd=published).strip(),
        "hooks": [{"id": "touba-check"}, {"id": "touba-fmt"}, {"id": "touba-verify"}],
    }
    (project / ".pre-commit-config.yaml").write_text(json.dumps({"repos": [hooks]}))
    run("git", "init", cwd=project)
    run(sys.executable, "-m", "pre_commit", "install", cwd=project, env=variables)
    assert commit_all(status=0).count("Passed") == 3
    return commit_all


def test_a_mistake_stops_the_commit(project, commit):
    source = project / SOURCE
    source.write_text(source.read_text().replace("    callable_by strategy Settle\n", ""))
    assert "AgentCallerNotAllowed" in commit(status=1)


def test_removing_a_module_that_another_imports_stops_the_commit(project, commit):
    (project / "src/desk.tb").write_text("module desk\n\nimport type Refund from shop.complaints\n")
    commit(status=0)
    (project / SOURCE).unlink()
    assert "src/desk.tb:3" in commit(status=1)


def test_a_file_is_formatted_and_the_next_commit_passes(project, commit):
    source, notes = project / SOURCE, project / "notes.txt"
    formatted = source.read_text()
    source.write_text(formatted.replace("uses Adviser", "uses   Adviser"))
    notes.write_text("uses   Adviser")
    assert "files were modified by this hook" in commit(status=1)
    assert (source.read_text(), notes.read_text()) == (formatted, "uses   Adviser")
    commit(status=0)


def test_a_rule_that_does_not_hold_stops_a_commit_that_changes_no_source(project, commit):
    rule = {"name": "Two people sign", "tool": "tool:shop.complaints/PayRefund", "approvals": 2}
    (project / "touba.rules.json").write_text(
        json.dumps({"rules_version": "touba-rules-v1", "rules": [rule]})
    )
    assert "RuleViolated" in commit(status=1)
