"""Imports and calls two servers that we did not write, one of them through `examples/notes`."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

from tests.mcp.importing import bindings, contents, replace_in, touba
from tests.support import EXAMPLES

PACKAGES = Path(__file__).parent / "servers/node_modules"
PAGE = (EXAMPLES / "notes/README.md").read_text(encoding="utf-8")
RUN, APPROVE, IMPORT = (shlex.split(line) for line in re.findall(r"^touba (.*)", PAGE, re.MULTILINE))
GENERATED = ("src/notes/files.tb", "handlers/notes/files.mcp.json", "touba.manifest.json")


@pytest.fixture
def notes(tmp_path):
    """A copy of the example, where `npx` finds the server installed and downloads nothing."""
    root = shutil.copytree(EXAMPLES / "notes", tmp_path / "notes", ignore=shutil.ignore_patterns(".touba"))
    package = json.loads((PACKAGES / "@modelcontextprotocol/server-filesystem/package.json").read_text())
    assert f"{package['name']}@{package['version']}" in IMPORT
    (root / "node_modules").symlink_to(PACKAGES.resolve())
    (root / ".npmrc").write_text("offline=true\nupdate-notifier=false\n")
    return root


def test_the_time_server_is_imported_and_called(tmp_path):
    flags = ["--grant", "--read-only", "convert_time,get_current_time"]
    touba(tmp_path, "import", "mcp", "tools.time", *flags, "--", "mcp-server-time")
    assert list(bindings(tmp_path)) == ["ConvertTime", "GetCurrentTime"]
    touba(tmp_path, "check", "--deny-warnings")
    inputs = json.dumps({"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"})
    assert (
        "T21:00:00+09:00"
        in touba(
            tmp_path, "run", "--entry", "ConvertTime", "--inputs-json", inputs, "--output", "result"
        ).stdout
    )


def test_the_example_writes_only_what_was_approved(notes):
    touba(notes, *RUN, status=3)
    touba(notes, *(word.replace("--approve", "--reject") for word in APPROVE))
    assert list(contents(notes / "notes")) == ["about.txt"]
    shutil.rmtree(notes / ".touba")
    touba(notes, *RUN, status=3)
    assert list(contents(notes / "notes")) == ["about.txt"]
    touba(notes, *APPROVE)
    assert (notes / "notes/todo.txt").read_text() == "Buy tea."


def test_the_rule_is_proved_until_the_approval_is_removed(notes):
    def verdicts(status):
        rules = json.loads(touba(notes, "verify", "--json", status=status).stdout)["rules"]
        return {rule["name"]: rule["verdict"] for rule in rules}

    assert set(verdicts(0).values()) == {"proved"}
    text = (source := notes / "src/notes/app.tb").read_text()
    replace_in(source, text[text.index("        human.approve") : text.index("        WriteFile\n")], "")
    assert verdicts(1)["Every write is approved"] == "violated"


def test_the_example_is_what_an_import_writes(notes):
    kept = {name: (notes / name).read_text() for name in GENERATED}
    for name in GENERATED:
        (notes / name).unlink()
    touba(notes, *IMPORT)

    def portable(name):
        """A file without this machine's Python, and the folder that it may keep `npx` in."""
        text = re.sub(r'"command": ".*"', '"command": "python3"', (notes / name).read_text())
        return re.sub(r'"--path",\s+"[^"]*",\s+', "", text)

    assert {name: portable(name) for name in GENERATED} == kept


def test_every_tool_of_the_file_server_checks_clean(notes):
    assert "Skipped" not in touba(notes, "import", "mcp", "notes.files", "--all", "--grant").output
    assert {"EditFile", "ReadTextFile", "DirectoryTree"} < bindings(notes).keys()
    touba(notes, "check", "--deny-warnings")
    touba(notes, "fmt", "--check", "src")
