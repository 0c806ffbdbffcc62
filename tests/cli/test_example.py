"""The commands of `examples/README.md`, as they are printed, in a copy of the examples."""

import os
import re
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from tests.cli.command import SCRIPTS
from tests.cli.screen import Screen
from tests.support import EXAMPLES
from touba_core.ide.diagnostics import diagnostics
from touba_core.project.workspace import Workspace

PAGE = (EXAMPLES / "README.md").read_text(encoding="utf-8")
IN_A_TERMINAL, IN_A_SCRIPT, SHOWN = re.findall(r"```\w+\n(.*?)```", PAGE, re.DOTALL)
ENTER, ASKING = IN_A_TERMINAL.splitlines()
RUN, RESUME = IN_A_SCRIPT.splitlines()


@pytest.fixture
def project(tmp_path):
    shutil.copytree(EXAMPLES, tmp_path / "examples", ignore=shutil.ignore_patterns(".touba"))
    return tmp_path / "examples/complaints"


def typed(project, command):
    environment = {"PATH": f"{SCRIPTS}{os.pathsep}{os.defpath}"}
    return subprocess.run(
        f"{ENTER} && {command}",
        shell=True,
        cwd=project.parent.parent,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )


def payments(project):
    if not (path := project / ".touba/payments.sqlite").exists():
        return []
    with closing(sqlite3.connect(path)) as service:
        return service.execute("SELECT order_id, cents FROM payments").fetchall()


def files_outside_state(project):
    paths = project.parent.parent.rglob("*")
    return {path: path.read_bytes() for path in paths if path.is_file() and ".touba" not in path.parts}


def test_it_pauses_then_pays_once(project):
    before = files_outside_state(project)
    paused = typed(project, RUN)
    assert (paused.returncode, payments(project)) == (3, []), paused.stderr
    finished = typed(project, RESUME)
    assert (finished.returncode, paused.stdout + finished.stdout) == (0, SHOWN), finished.stderr
    assert typed(project, RESUME).returncode == 1
    assert payments(project) == [("1001", 4500)]
    assert files_outside_state(project) == before


def test_a_terminal_asks_for_all_that_it_needs(project):
    with Screen(project, *ASKING.split()[1:]) as screen:
        screen.answer("order_id (text)", "1001")
        screen.answer("complaint (text)", "The teapot arrived broken.")
        screen.answer("decision", "approve")
        assert screen.exit_code() == 0
    assert all(line in screen.text for line in SHOWN.splitlines())
    assert payments(project) == [("1001", 4500)]


def test_the_main_readme_gives_the_same_commands():
    assert IN_A_TERMINAL in (EXAMPLES.parent / "README.md").read_text(encoding="utf-8")


def test_the_manifest_caps_what_was_approved(project):
    (project / "touba.settings.json").unlink()
    refused = typed(project, RUN.replace("1001", "1002") + " --human-decisions approved.json")
    assert "25000 cents" in refused.stdout
    assert "ToolPayloadConstraintViolation" in refused.stderr
    assert payments(project) == []


def test_the_editor_finds_nothing_wrong(project):
    paths = [*project.rglob("*.tb"), *project.glob("touba.*.json")]
    assert len(paths) == 6
    snapshot = Workspace().snapshot
    assert [report for path in paths for report in diagnostics(snapshot, path)] == []
    manifest = project / "touba.manifest.json"
    manifest.write_text(manifest.read_text().replace('["secret_read"]', "[]"))
    assert diagnostics(Workspace().snapshot, manifest)
