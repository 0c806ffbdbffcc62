"""The programs that `scripts/test` installs."""

import os
import shutil
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[2]
INSTALLED = [
    REPOSITORY / ".tools" / folder / "bin" for folder in ("editors", "vscode", "compiler", "release")
]


def missing(what):
    stop = pytest.fail if os.environ.get("TOUBA_REQUIRE_EDITORS") else pytest.skip
    stop(f"{what} is not installed. scripts/test fetches it where it can: see docs/testing.md.")


def tool(name):
    """Its full path. Without it the test is skipped, or fails in CI."""
    path = os.pathsep.join([*map(str, INSTALLED), os.environ["PATH"]])
    return shutil.which(name, path=path) or missing(f"`{name}`")
