"""The settings page lists each setting and variable that the code reads, and none of ours besides."""

import json
import re
from pathlib import Path

from touba_lsp.settings import _KEYS, SECTION

REPOSITORY = Path(__file__).parents[2]
PAGE = (REPOSITORY / "docs/reference/settings.md").read_text(encoding="utf-8")
LISTED = {name for cell in re.findall(r"(?m)^\| (.*?) \|", PAGE) for name in re.findall(r"`(.*?)`", cell)}

_READ = re.compile(r"""(?:environ\.get\(|environ\[|getenv\()["']([A-Z_]+)|process\.env\.([A-Z_]+)""")


def variables_read(*patterns):
    paths = [path for pattern in patterns for path in REPOSITORY.glob(pattern)]
    return {"".join(found) for path in paths for found in _READ.findall(path.read_text(encoding="utf-8"))}


def test_the_settings_are_those_of_the_server_and_the_extension():
    package = json.loads((REPOSITORY / "vscode-extension/package.json").read_text(encoding="utf-8"))
    of_server = {f"{SECTION}.{key}" for key in (*_KEYS, "trusted")}
    known = of_server | set(package["contributes"]["configuration"]["properties"])
    assert {name for name in LISTED if name.startswith(f"{SECTION}.")} == known


def test_the_variables_are_those_that_are_read():
    read = variables_read("touba_core/**/*.py", "touba_lsp/**/*.py", "vscode-extension/src/**/*.ts")
    read |= {name for name in variables_read("tests/**/*.py") if name.startswith("TOUBA_")}
    assert read - LISTED == set()
    assert {name for name in LISTED if name.startswith("TOUBA_")} - read == set()
