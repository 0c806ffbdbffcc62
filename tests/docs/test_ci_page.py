"""The workflow of `docs/guides/ci.md`, run step by step on a pull request of a real repository."""

import json
import os
import re
import shutil
import subprocess

import pytest
import yaml

from tests.cli.command import SCRIPTS
from tests.cli.test_output_format import commands, results
from tests.docs.examples import blocks
from tests.editors.tools import REPOSITORY
from tests.release.processes import environment, run
from tests.support import EXAMPLES

WORKFLOW, SCANNING, HOOKS = map(yaml.safe_load, blocks("ci", "yaml"))
STEPS = [*WORKFLOW["jobs"]["touba"]["steps"], *SCANNING]
SOURCE = "shop/src/shop/complaints.tb"
RULE = {"name": "A person approves", "tool": "tool:shop.complaints/PayRefund", "approvals": 1}


@pytest.fixture
def pull_request(tmp_path):
    """Runs the steps on a branch with one edit, merged into a `main` that has moved on, as Actions does."""
    origin, checkout = tmp_path / "origin", tmp_path / "checkout"
    shutil.copytree(EXAMPLES / "complaints", origin / "shop", ignore=shutil.ignore_patterns(".touba"))
    rules = {"rules_version": "touba-rules-v1", "rules": [RULE]}
    (origin / "shop/touba.rules.json").write_text(json.dumps(rules))

    def git(command, cwd=origin):
        run("git", *command.split(), cwd=cwd)

    def play(pattern, replacement):
        for command in ("init --initial-branch=main", "add --all", "commit -m Start", "switch -c change"):
            git(command)
        (origin / SOURCE).write_text(re.sub(pattern, replacement, (origin / SOURCE).read_text()))
        for command in ("commit -am Change", "switch main", "commit --allow-empty -m Later"):
            git(command)
        git("clone origin checkout", tmp_path)
        for command in ("switch --detach", "merge --no-edit origin/change"):
            git(command, checkout)
        variables = environment() | {
            "PATH": f"{SCRIPTS}{os.pathsep}{os.environ['PATH']}",
            "GITHUB_BASE_REF": "main",
            "GITHUB_STEP_SUMMARY": str(tmp_path / "summary.md"),
        }
        # The tests of the release install it from a git URL.
        return {
            step["name"]: subprocess.run(
                ["bash", "-ec", step["run"]], cwd=checkout, env=variables, capture_output=True, text=True
            )
            for step in STEPS
            if "run" in step and step["name"] != "Install"
        }

    return play


def failed(steps):
    return [name for name, done in steps.items() if done.returncode]


def test_a_harmless_pull_request_passes(pull_request, tmp_path):
    assert failed(pull_request("# Settles", "# This settles")) == []
    assert (tmp_path / "summary.md").read_text().startswith("## Authority")
    assert "error" not in [one["level"] for one in results((tmp_path / "checkout/touba.sarif").read_text())]


def test_one_that_drops_an_approval_fails_with_its_lines_marked(pull_request, tmp_path):
    steps = pull_request(r" {8}human\.approve\n( {12}.*\n)+", "")
    assert failed(steps) == ["Check", "Scenarios", "Rules", "Authority", "Summary", "SARIF"]
    # The scenarios still answer the approval.
    assert {at["title"] for _, at, _ in commands(steps["Check"].stdout)} == {"ScenarioNeverMatches"}
    for name, code in (("Rules", "RuleViolated"), ("Authority", "AuthorityGained")):
        marked = [(level, at["title"], at["file"]) for level, at, _ in commands(steps[name].stdout)]
        assert ("error", code, SOURCE) in marked
    assert "PayRefund" in (tmp_path / "summary.md").read_text()
    found = results((tmp_path / "checkout/touba.sarif").read_text())
    assert "RuleViolated" in [result["ruleId"] for result in found]


def test_the_checkout_has_the_history_that_a_merge_base_needs():
    (checkout,) = (step for step in STEPS if step.get("uses", "").startswith("actions/checkout@"))
    assert checkout["with"]["fetch-depth"] == 0


def test_the_page_lists_every_hook():
    offered = yaml.safe_load((REPOSITORY / ".pre-commit-hooks.yaml").read_text())
    assert [hook["id"] for hook in HOOKS["repos"][0]["hooks"]] == [hook["id"] for hook in offered]
