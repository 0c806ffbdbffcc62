"""`docs/tutorial.md`, followed as by a reader: each file is saved, and each command prints what is shown."""

import os
import re
import subprocess

from tests.cli.command import SCRIPTS
from tests.docs.examples import FENCE
from touba_core import api
from touba_core.cli.explain.manual import pages

PAGE = pages()["tutorial"].text


def run_commands(block, folder):
    """Returns the exit codes. Where `…` is shown, the output may have anything or nothing."""
    environment = os.environ | {"PATH": f"{SCRIPTS}{os.pathsep}{os.environ['PATH']}", "NO_COLOR": "1"}
    codes = []
    for command, shown in re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", block):
        done = subprocess.run(
            ["sh", "-c", f"{command} 2>&1"],
            cwd=folder,
            env=environment,
            input="",
            capture_output=True,
            encoding="utf-8",
        )
        pattern = ".*".join(map(re.escape, re.split(r"(?m)^…\n|…", shown)))
        assert re.fullmatch(pattern, done.stdout, re.DOTALL), f"$ {command}\n{done.stdout}"
        codes.append(done.returncode)
    return codes


def save(kind, block, path):
    if kind == "diff":
        old, new = (line[1:] for line in block.splitlines())
        block = path.read_text("utf-8").replace(old, new)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(block, "utf-8")


def test_each_step_does_what_is_shown(tmp_path):
    codes = []
    for step in FENCE.finditer(PAGE):
        kind, block = step.groups()
        if kind == "console":
            codes += run_commands(block, tmp_path)
        else:
            names = re.findall(r"`([\w/.]+\.(?:tb|py|json))`", PAGE[: step.start()])
            save(kind, block, tmp_path / names[-1])
    # One run pauses, and the first proof fails.
    assert [code for code in codes if code] == [3, 1]
    assert [(run.status, len(run.writes)) for run in api.runs(tmp_path)] == [("success", 1)] * 2
