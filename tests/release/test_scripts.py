"""The scripts, on machines that are not yet set up."""

import shutil
import sys
from zipfile import ZipFile

import pytest

from tests.editors.tools import REPOSITORY, tool
from tests.release.processes import INSTALL_SECONDS, environment, run, script

pytestmark = pytest.mark.timeout(INSTALL_SECONDS)

MAKE_ENVIRONMENT = REPOSITORY / "scripts/make-environment"
# The real Python, which gives its version as that of Apple's.
OLD_PYTHON = f'exec "{sys._base_executable}" -c "import sys; sys.version_info = (3, 9, 6); $2"'


@pytest.fixture
def old(tmp_path):
    """The variables of a machine whose only Python is too old."""
    script(tmp_path / "usr bin/python3", OLD_PYTHON)
    (tmp_path / "usr bin/rm").symlink_to(shutil.which("rm"))
    return environment() | {"PATH": str(tmp_path / "usr bin")}


def test_an_old_python_is_refused_and_nothing_is_left(old, tmp_path):
    refusal = run(MAKE_ENVIRONMENT, ".venv", cwd=tmp_path, env=old, status=1)
    assert "Python 3.11 or later is needed" in refusal
    assert not (tmp_path / ".venv").exists()

    clone = tmp_path / "clone"
    shutil.copytree(REPOSITORY / "scripts", clone / "scripts")
    shutil.copy(REPOSITORY / "pyproject.toml", clone)
    refusal = run(tool("node"), "scripts/build.mjs", cwd=clone, env=old, status=1)
    assert "needs uv, or Python 3.11 or later" in refusal
    assert list((clone / "dist").iterdir()) == []


def test_an_old_environment_is_made_anew_with_a_python_later_on_the_path_and_then_kept(old, tmp_path):
    (tmp_path / "home brew").mkdir()
    (tmp_path / "home brew/python3").symlink_to(sys._base_executable)
    variables = old | {"PATH": f"{old['PATH']}:{tmp_path / 'home brew'}"}
    script(tmp_path / ".venv/bin/python", OLD_PYTHON)
    script(tmp_path / ".venv/bin/pip", "true")
    assert "made anew" in run(MAKE_ENVIRONMENT, ".venv", cwd=tmp_path, env=variables)
    assert str(tmp_path / ".venv") in run(tmp_path / ".venv/bin/pip", "--version", cwd=tmp_path)
    assert run(MAKE_ENVIRONMENT, ".venv", cwd=tmp_path, env=variables) == ""

    # A move breaks it. With no Python to make another, it is left as it is.
    (tmp_path / "moved").mkdir()
    (tmp_path / ".venv").rename(tmp_path / "moved/.venv")
    run(MAKE_ENVIRONMENT, "moved/.venv", cwd=tmp_path, env=old, status=1)
    assert (tmp_path / "moved/.venv/bin/pip").exists()


def test_a_fresh_clone_builds_the_same_extension_and_keeps_no_packages(published, built, tmp_path):
    clone = tmp_path / "my clone é"
    run("git", "clone", "--quiet", published, clone, cwd=tmp_path)
    run(tool("node"), "scripts/build.mjs", cwd=clone)
    left = run("git", "ls-files", "--others", cwd=clone).splitlines()
    assert [name for name in left if "__pycache__" not in name] == ["dist/touba-lsp.vsix"]
    with ZipFile(clone / "dist/touba-lsp.vsix") as fresh, ZipFile(built / "touba-lsp.vsix") as usual:
        assert sorted(fresh.namelist()) == sorted(usual.namelist())
        for name in ("extension/extension.js", "extension/ThirdPartyNotices.txt"):
            assert len(fresh.read(name)) == pytest.approx(len(usual.read(name)), rel=0.01)


def test_actionlint_accepts_the_workflow():
    workflows = list(REPOSITORY.glob(".github/workflows/*.yml"))
    assert workflows
    assert run(tool("actionlint"), *workflows, cwd=REPOSITORY) == ""
