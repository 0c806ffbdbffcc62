import shutil

import pytest

from tests.editors.tools import REPOSITORY, tool
from tests.release.processes import run
from tests.support import EXAMPLES


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """The folder that `scripts/build` has filled."""
    tool("npm")
    elsewhere = tmp_path_factory.mktemp("built")
    run(REPOSITORY / "scripts/build", "release files", cwd=elsewhere)
    return elsewhere / "release files"


@pytest.fixture(scope="session")
def published(tmp_path_factory):
    """A new repository with the working tree as its one commit. The checkout's own git is never read."""
    folder = tmp_path_factory.mktemp("published")
    run("git", "init", cwd=folder)
    run("git", f"--git-dir={folder / '.git'}", "--work-tree=.", "add", "--all", cwd=REPOSITORY)
    run("git", "commit", "--quiet", "--message=Publish", cwd=folder)
    return folder


@pytest.fixture
def project(tmp_path):
    """A copy of the README's example."""
    folder = tmp_path / "examples/complaints"
    return shutil.copytree(EXAMPLES / "complaints", folder, ignore=shutil.ignore_patterns(".touba"))
