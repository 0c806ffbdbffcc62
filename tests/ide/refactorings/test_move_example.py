"""Moves in a copy of the complaints example, which must then pass the gate and still pay for real."""

import os
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from tests.cli.command import SCRIPTS, touba
from tests.support import EXAMPLES
from touba_core.base.spans import FileOffset
from touba_core.ide.edits import by_file, edited_text
from touba_core.ide.refactorings.move import move_declaration
from touba_core.project.workspace import Workspace

INPUTS = "--no-prompt", "--inputs-json", '{"order_id": "1001", "complaint": "It arrived broken."}'
PATH = f"{SCRIPTS}{os.pathsep}{os.environ['PATH']}"


@pytest.fixture
def project(tmp_path):
    root = tmp_path.resolve() / "complaints"
    shutil.copytree(EXAMPLES / "complaints", root, ignore=shutil.ignore_patterns(".touba", "__pycache__"))
    alone = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    alone |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    author = "-c", "user.name=Author", "-c", "user.email=author@example.invalid"
    for command in ("init", "add --all", "commit --message Start"):
        subprocess.run(
            ["git", *author, *command.split()], cwd=root, env=alone, check=True, capture_output=True
        )
    return root


def move(root, header, module, source="src/shop/complaints.tb"):
    snapshot, path = Workspace().snapshot, root / source
    at = FileOffset(path, snapshot.source(path).text.index(f"\n{header}\n") + 1)
    change, _, notes = move_declaration(snapshot, at, module, [root])
    texts = {path: edited_text(snapshot.source(path), edits) for path, edits in by_file(change.edits).items()}
    for path, text in {**texts, **change.created}.items():
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text.encode())
    return notes


def test_a_moved_tool_and_entry_pass_the_gate_and_pay(project):
    assert move(project, "tool PayRefund", "shop.payments") == []
    assert move(project, "strategy Settle", "shop.desk") == [
        "A run of src/shop/complaints.tb no longer starts `Settle`. Run src/shop/desk.tb instead."
    ]
    for command in (
        ["check", "--deny-warnings"],
        ["test"],
        ["authority", "--against", "HEAD"],
        ["run", *INPUTS, "--human-decisions", "approved.json"],
    ):
        done = touba(*command, cwd=project, PATH=PATH)
        assert done.returncode == 0, done.stdout + done.stderr
    with closing(sqlite3.connect(project / ".touba/payments.sqlite")) as service:
        assert service.execute("SELECT order_id, cents FROM payments").fetchall() == [("1001", 4500)]


def test_the_providers_lines_with_an_old_ref_are_listed(project):
    taken, leftovers = move(project, "agent Adviser", "shop.advice")
    assert "also took `Refund` and `QuoteRefund`" in taken
    assert leftovers.endswith("by hand: provider.py:8, provider.py:16.")
    done = touba("authority", "--against", "HEAD", cwd=project)
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_paused_run_is_named_and_pays_once_after_the_move_is_taken_back(project):
    def command(*arguments):
        return touba(*arguments, cwd=project, PATH=PATH)

    assert "paused" in command("run", *INPUTS, "--run-id", "teapot").stderr
    (project / ".touba/state/runs/damaged.sqlite").write_text("Not a database.")
    assert move(project, "type Proposal", "shop.proposals") == []
    (note,) = move(project, "tool PayRefund", "shop.payments")
    assert note.startswith("The unfinished run `teapot` may fail when resumed")
    assert "ToolBindingMissing" in command("resume", "teapot", "--approve", "1").stderr
    assert move(project, "tool PayRefund", "shop.complaints", "src/shop/payments.tb") == []
    assert command("resume", "teapot", "--approve", "1").returncode == 0
    with closing(sqlite3.connect(project / ".touba/payments.sqlite")) as service:
        assert service.execute("SELECT cents FROM payments").fetchall() == [(4500,)]
    assert move(project, "tool PayRefund", "shop.payments") == []


def test_a_ref_that_a_script_puts_together_is_listed(project):
    (project / "report.py").write_text('PREFIX = "tool:shop.complaints/"\nPAY = PREFIX + "PayRefund"\n')
    (project / "titles.py").write_text('QUOTE = "tool:shop.complaints/QuoteRefund"\nPAY = "PayRefund"\n')
    (note,) = move(project, "tool PayRefund", "shop.payments")
    assert note.endswith("by hand: report.py:2.")


def test_a_saved_decision_that_follows_into_a_submodule_is_not_listed(project):
    notes = move(project, "strategy Settle", "shop.complaints.desk")
    assert "strategy:shop.complaints.desk/Settle" in (project / "approved.json").read_text()
    assert "approved.json" not in " ".join(notes)
