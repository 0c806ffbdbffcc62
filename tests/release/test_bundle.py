"""The extension's install of its own server, with the real uv and pip and without VS Code."""

import json
import os
import socket
import sys
from importlib.metadata import distribution
from pathlib import Path, PureWindowsPath
from zipfile import ZipFile

import pytest
from packaging.requirements import Requirement

from tests.editors.tools import REPOSITORY, tool
from tests.release.processes import INSTALL_SECONDS, environment, run, script

pytestmark = pytest.mark.timeout(INSTALL_SECONDS)

TSX = REPOSITORY / "vscode-extension/node_modules/tsx/dist/cli.mjs"
# Windows counts the NUL that ends a path among its 260 characters.
MAX_PATH = 259


class Machine:
    """It has a Python on its PATH, and uv only where uv's installer puts it."""

    def __init__(self, folder, built):
        self.folder, self.storage = folder, folder / "my storage é"
        self.uv, self.python = folder / "home/.local/bin/uv", folder / "bin/python3"
        for link, target in ((self.uv, tool("uv")), (self.python, sys._base_executable)):
            link.parent.mkdir(parents=True)
            link.symlink_to(target)
        with ZipFile(built / "touba-lsp.vsix") as vsix:
            vsix.extractall(folder / "my extensions #1", [one for one in vsix.namelist() if ".whl" in one])
        self.variables = environment() | {
            "PATH": str(self.python.parent),
            "UV_INSTALL_DIR": str(self.uv.parent),
            "UV_PYTHON_DOWNLOADS": "never",
            "UV_PYTHON_INSTALL_DIR": str(folder / "pythons"),
        }

    def install(self, installer, *extras, status=0):
        driver = Path(__file__).with_name("install_bundle.ts")
        arguments = (self.folder / "my extensions #1/extension", self.storage, installer, *extras)
        command = (tool("node"), TSX, driver, *arguments)
        return run(*command, cwd=self.folder, env=self.variables, status=status).strip()


@pytest.fixture
def machine(tmp_path, built):
    return Machine(tmp_path, built)


@pytest.fixture
def offline(machine):
    """The same machine, whose package index and source of Pythons are a closed port."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{closed.getsockname()[1]}"
        sources = ("PIP_", "UV_INDEX", "UV_EXTRA_INDEX", "UV_FIND_LINKS")
        kept = {name: value for name, value in machine.variables.items() if not name.startswith(sources)}
        machine.variables = kept | {
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_INDEX_URL": address,
            "PIP_RETRIES": "1",
            "UV_NO_CONFIG": "1",
            "UV_DEFAULT_INDEX": address,
            "UV_PYTHON_INSTALL_MIRROR": address,
            "UV_HTTP_RETRIES": "0",
            "no_proxy": "127.0.0.1",
        }
        yield machine


def test_uv_installs_the_server_with_an_extra_and_an_earlier_releases_unused_one_goes(machine):
    unused, recent = (machine.storage / f"server-v1-0123456789ab-{name}" for name in ("unused", "recent"))
    for earlier in (unused, recent):
        earlier.mkdir(parents=True)
        (earlier / "touba-ready").touch()
    os.utime(unused, (0, 0))
    server = Path(machine.install("uv", "mcp"))
    assert "touba-lsp" in run(server.with_name("touba"), "--version", cwd=machine.folder)
    (installer,) = server.parents[1].glob("lib/*/site-packages/mcp-[0-9]*.dist-info/INSTALLER")
    assert installer.read_text().strip() == "uv"
    assert set(machine.storage.iterdir()) == {recent, server.parents[1]}


def test_pip_is_tried_after_uv_and_says_that_it_cannot_reach_the_index(offline):
    assert "pip cannot reach the package index" in offline.install("uv", status=1)
    assert list(offline.storage.iterdir()) == []


def test_uv_says_so_too_where_there_is_no_python_for_pip(offline):
    # As on Debian without python3-venv.
    offline.python.unlink()
    script(offline.python, f'case "$*" in *ensurepip*) exit 1 ;; esac\nexec "{sys._base_executable}" "$@"')
    assert "uv cannot reach the package index" in offline.install("uv", status=1)


def test_uv_says_that_it_cannot_download_a_python(offline):
    offline.python.unlink()
    offline.variables["UV_PYTHON_DOWNLOADS"] = "automatic"
    assert "no Python 3.11 or later, and cannot download one" in offline.install("uv", status=1)


def files_of(wanted, seen):
    """The files of an installed package and of all that it requires."""
    if str(wanted) in seen:
        return
    seen.add(str(wanted))
    package = distribution(wanted.name)
    yield from package.files
    for required in map(Requirement, package.requires or ()):
        extras = wanted.extras or {""}
        if not required.marker or any(required.marker.evaluate({"extra": extra}) for extra in extras):
            yield from files_of(required, seen)


def test_the_longest_path_with_every_extra_fits_on_windows_with_room():
    # A user name has at most 20 characters.
    home = "C:\\Users\\maximiliane.schuster"
    storage = f"{home}\\AppData\\Roaming\\Code - Insiders\\User\\globalStorage\\touba-lsp.touba-lsp"
    code = f"""const bundle = require("./src/server/bundle");
        console.log(bundle.environmentsFolder({json.dumps({"home": home, "storage": storage})}, "win32"));
        console.log(bundle.environmentName("0".repeat(64), bundle.EXTRAS) + "random");"""
    printed = run(tool("node"), TSX, "--eval", code, cwd=REPOSITORY / "vscode-extension")
    packages = PureWindowsPath(*printed.splitlines(), "Lib/site-packages")
    paths = [packages / file for file in files_of(Requirement("touba-lsp[mcp,models]"), set())]
    assert any("anthropic" in path.parts for path in paths)
    longest = max((path for path in paths if path.suffix != ".pyc"), key=lambda path: len(str(path)))
    assert len(str(longest)) <= MAX_PATH - 30, longest
    compiled = longest.parent / "__pycache__" / f"{longest.stem}.cpython-314.pyc"
    assert len(str(compiled)) <= MAX_PATH, compiled
