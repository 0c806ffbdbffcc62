"""What `package.json` promises, against what the VSIX holds."""

import json
import re
from zipfile import ZipFile

import touba_core
from tests.editors.tools import REPOSITORY

TEXT = (REPOSITORY / "vscode-extension/package.json").read_text()
MANIFEST = json.loads(TEXT)


def test_the_extension_has_the_version_of_its_server():
    assert MANIFEST["version"] == touba_core.__version__


def test_every_file_that_it_names_is_packaged(vsix):
    named = set(re.findall(r'"(?:\./|(?=media/))([^"]+)"', TEXT))
    assert {"extension.js", "media/icon.png", "schemas/air.schema.json"} < named
    with ZipFile(vsix) as archive:
        assert {f"extension/{name}" for name in named} - set(archive.namelist()) == set()


def test_the_manual_names_every_command_and_setting():
    manual = " ".join((REPOSITORY / "docs/guides/vscode.md").read_text(encoding="utf-8").split())
    contributed = MANIFEST["contributes"]
    names = [command["title"] for command in contributed["commands"]]
    names += contributed["configuration"]["properties"]
    assert [name for name in names if name not in manual] == []
