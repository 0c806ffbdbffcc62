"""The `touba` command: its output, its arguments, and prompts in a real console."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from click.testing import CliRunner

from tests.cli.command import SCRIPTS, touba
from tests.lsp.bank import Bank
from tests.support import EXAMPLES
from tests.windows.console import CTRL_C
from touba_core.base.paths import portable_path
from touba_core.base.terminal import shell_command
from touba_core.cli.main import main
from touba_core.project.atomic_writes import replace_file
from touba_core.project.workspace import Workspace
from touba_core.runner.handler_code import launcher_for

ECHO = "module echo\n\nstrategy Echo\n    takes said as Text\n    gives Text\n    do\n        give said\n"


@pytest.fixture
def bank(tmp_path):
    return Bank(tmp_path / "bänk 銀行")


def test_every_command_loads():
    for name in main.list_commands(None):
        assert CliRunner().invoke(main, [name, "--help"]).exit_code == 0, name


def test_a_pipe_gets_utf8_and_a_pattern_finds_files(tmp_path):
    (tmp_path / "銀行.tb").write_bytes(ECHO.replace("give said", "give nothing_here").encode())
    done = touba("check", "*.tb", cwd=tmp_path, PYTHONIOENCODING="cp1252")
    assert (done.returncode, "銀行.tb" in done.stderr, "\r" in done.stderr) == (1, True, False)


def test_a_printed_command_can_be_pasted_and_inputs_are_not_expanded(tmp_path):
    (tmp_path / "echo.tb").write_bytes(ECHO.replace("\n", "\r\n").encode())
    text = 'a "b" & $PATH * é\\'
    line = shell_command(
        ["run", "echo.tb", "--inputs-json", json.dumps({"said": text}), "--output", "result"]
    )
    done = subprocess.run(f'"{SCRIPTS / "touba"}" {line}', cwd=tmp_path, input=b"", capture_output=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == text


@pytest.fixture
def root(tmp_path):
    # Wine 8 lacks the function with which `copy2` copies.
    return shutil.copytree(EXAMPLES / "complaints", tmp_path / "my shöp", copy_function=shutil.copyfile)


@pytest.mark.parametrize("command", ["test", "verify", "authority"])
def test_the_example_passes(root, command):
    done = touba(command, cwd=root)
    assert done.returncode == 0, done.stdout + done.stderr


def test_air_is_the_same_as_elsewhere(root):
    for _ in ("made", "replaced"):
        done = touba("compile", r"src\shop\complaints.tb", "--out", "shop.air.json", cwd=root)
        assert done.returncode == 0, done.stderr
    air = (root / "shop.air.json").read_bytes()
    assert (b"shop/complaints.tb" in air, b"shop\\\\" in air, b"\r" in air) == (True, False, False)


def test_a_stored_path_has_forward_slashes_and_may_be_on_another_drive():
    assert portable_path(r"c:\Bank\handlers", r"C:\bank\src") == "../handlers"
    assert portable_path(r"D:\keys", r"C:\bank") == "D:/keys"
    assert portable_path(r"\\server\share\keys", r"C:\bank") == "//server/share/keys"


def test_a_binding_names_the_projects_python_as_every_system_does(tmp_path):
    (python := tmp_path / ".venv/Scripts/python.exe").parent.mkdir(parents=True)
    python.touch()
    launcher = launcher_for(Workspace().snapshot, tmp_path, tmp_path / "touba.manifest.json", "python")
    assert launcher.command == ".venv/bin/python"


def test_a_file_is_replaced_once_its_reader_has_closed_it(tmp_path, monkeypatch):
    (path := tmp_path / "a.tb").write_text("old")
    with open(path) as reader:
        monkeypatch.setattr(time, "sleep", lambda _: None)
        with pytest.raises(PermissionError):
            replace_file(path, b"new")
        monkeypatch.setattr(time, "sleep", lambda _: reader.close())
        replace_file(path, b"new")
    assert (path.read_text(), list(tmp_path.iterdir())) == ("new", [path])


def in_console(bank, *steps):
    files = [str(bank.source), "--manifest", str(bank.manifest), "--secrets", "touba.secrets.dev.json"]
    command = [str(SCRIPTS / "touba"), "run", *files, "--entry", "Pay"]
    player = [sys.executable, Path(__file__).with_name("console.py"), json.dumps(command), json.dumps(steps)]
    done = subprocess.run(
        player, cwd=bank.root, input=b"", capture_output=True, creationflags=subprocess.CREATE_NO_WINDOW
    )
    assert not done.stderr, done.stderr.decode(errors="replace")
    return done.returncode


def test_inputs_and_an_approval_are_typed_in_a_console(bank):
    assert in_console(bank, ("cents", "250\r"), ("decision>", "approve\r")) == 0
    assert bank.calls == [("Quote", 250), ("Send", 250)]


def test_ctrl_c_at_an_approval_cancels_the_run(bank):
    assert in_console(bank, ("cents", "250\r"), ("decision>", CTRL_C)) == 5
    assert bank.calls == [("Quote", 250)]
