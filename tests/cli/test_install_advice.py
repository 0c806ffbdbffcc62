"""The command that an error message gives for a missing library. tests/release runs that of `uv tool`."""

import shlex
import sys

import pytest

from tests.editors.tools import REPOSITORY
from touba_core.base import installation
from touba_core.base.installation import extra_command, library_command


@pytest.fixture
def prefix(tmp_path, monkeypatch):
    folder = tmp_path / "touba-lsp"
    folder.mkdir()
    monkeypatch.setattr(sys, "prefix", str(folder))
    monkeypatch.setattr(sys, "executable", "/my env/python")
    return folder


def test_pip_of_this_python_is_given_the_extras_libraries_and_never_our_name(prefix, monkeypatch):
    required = ("click>=8", "anyio>=4; extra == 'mcp'", "mcp<3,>=2; extra == 'mcp'", "mcp; extra == 'test'")
    (prefix / "touba_lsp-1.dist-info").mkdir()
    (prefix / "touba_lsp-1.dist-info/METADATA").write_text(
        "".join(f"Requires-Dist: {one}\n" for one in required)
    )
    monkeypatch.syspath_prepend(prefix)
    assert extra_command("mcp") == "'/my env/python' -m pip install 'anyio>=4' 'mcp<3,>=2'"
    # These records are older than the other extra, so it comes from the checkout.
    assert shlex.split(extra_command("models"))[4:] == [f"{REPOSITORY}[models]"]


def test_pipx_injects(prefix):
    (prefix / "pipx_metadata.json").write_text("{}")
    assert library_command("a[b]") == "pipx inject touba-lsp 'a[b]'"


@pytest.mark.parametrize(
    "receipt",
    [None, "not TOML", '[tool]\nrequirements = [{ name = "touba-lsp", git = "file:///a" }]'],
)
def test_uv_installs_into_an_environment_without_pip(prefix, monkeypatch, receipt):
    if receipt:
        (prefix / "uv-receipt.toml").write_text(receipt)
    monkeypatch.setattr(installation, "find_spec", lambda _: None)
    assert library_command("a") == "uv pip install --python '/my env/python' a"


def test_windows_gets_double_quotes(prefix, monkeypatch):
    (prefix / "pipx_metadata.json").write_text("{}")
    with monkeypatch.context() as patched:
        patched.setattr(sys, "platform", "win32")
        command = library_command("a>=1")
    assert command == 'pipx inject touba-lsp "a>=1"'
