"""Runs `touba` in this process, so that the tests of an import load the MCP client once."""

import json
from contextlib import chdir

from click.testing import CliRunner

from touba_core.cli.main import main


def touba(folder, *arguments, status=0):
    with chdir(folder):
        done = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, prog_name="touba")
    assert done.exit_code == status, done.output
    return done


def contents(root):
    files = (path for path in root.rglob("*") if path.is_file())
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in files}


def bindings(root):
    found = json.loads((root / "touba.manifest.json").read_text())["bindings"]
    return {ref.partition("/")[2]: binding for ref, binding in found.items()}


def replace_in(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new, 1))
