"""The README's uses of uv, from a clone, and the command that then adds an extra."""

import json
import os
import re
import sys
from pathlib import Path

import pytest

from tests.editors.tools import tool
from tests.release.processes import INSTALL_SECONDS, environment, run

pytestmark = pytest.mark.timeout(INSTALL_SECONDS)


def test_the_commands_work_and_the_advised_command_adds_an_extra(published, project, tmp_path):
    def typed(command, cwd=project, status=0):
        return run("sh", "-c", command, cwd=cwd, env=variables, status=status)

    def advice(extra):
        code = f"from touba_core.base.installation import extra_command; print(extra_command('{extra}'))"
        return run(python, "-c", code, cwd=project).strip()

    clone, python = tmp_path / "my clone", tmp_path / "tools/touba-lsp/bin/python"
    run("git", "clone", "--quiet", published, clone, cwd=tmp_path)
    folders = (tmp_path / "bin", Path(tool("uv")).parent, Path(sys._base_executable).parent, os.defpath)
    variables = environment() | {
        "PATH": os.pathsep.join(map(str, folders)),
        "UV_TOOL_DIR": str(tmp_path / "tools"),
        "UV_TOOL_BIN_DIR": str(tmp_path / "bin"),
        "UV_PYTHON_DOWNLOADS": "never",
    }
    typed("uv tool install . --with 'iniconfig>=2'", cwd=clone)
    typed("touba check src")
    assert "What to do" in typed("touba explain ToolHandlerTimeout")
    for command in ("touba-lsp", "touba-dap"):
        assert "usage" in typed(f"{command} --help").lower()

    refusal = typed("touba import mcp tools.time -- true; test $? != 0")
    assert re.sub(r"\s", "", advice("mcp")) in re.sub(r"\s", "", refusal)
    assert advice("mcp").startswith("uv tool install ")
    typed(advice("mcp"))
    run(python, "-c", "import iniconfig, touba_core.runtime.mcp.connection", cwd=project)
    assert "[mcp,models]" in advice("models")

    clone.rename(tmp_path / "gone")
    assert advice("models").startswith("uv pip install --python ")


def test_the_readmes_one_command_runs_the_example(published, tmp_path):
    run("git", "clone", "--quiet", published, clone := tmp_path / "my clone", cwd=tmp_path)
    command = re.search(r"(?m)^uvx .*", (clone / "README.md").read_text(encoding="utf-8"))[0]
    inputs = json.dumps({"order_id": "1001", "complaint": "The teapot arrived broken."})
    folders = (Path(tool("uv")).parent, Path(sys._base_executable).parent, os.defpath)
    variables = environment() | {"PATH": os.pathsep.join(map(str, folders)), "UV_PYTHON_DOWNLOADS": "never"}
    answers = ("--inputs-json", inputs, "--human-decisions", "examples/complaints/approved.json")
    assert "Paid as payment-1." in run(*command.split(), *answers, cwd=clone, env=variables)
