"""Finding, installing, trusting and restarting the server."""

import json
import os
import shutil
import signal
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.cli.command import SCRIPTS
from tests.editors.vscode.other_extensions import copy_of_extensions, other_extension
from tests.editors.vscode.window import spaced
from tests.processes import is_alive
from tests.support import write_files

SOURCE = """
    # file: app.tb
    module app

    function Greet
        gives Text
        do
            give "Hello"
"""
# VS Code shows no more than three notifications within 800 ms, which a fast machine would pass.
_TOAST_BURST_MS = 900
_INSTALL_MS = 300_000
_SELDOM_IDLE = """
    window.requestIdleCallback = (work) => setTimeout(() => work({ timeRemaining: () => 0 }), 100);
    window.cancelIdleCallback = (handle) => clearTimeout(handle);
"""
_CHOOSER = """
    const { commands, EventEmitter } = require("vscode");
    const changed = new EventEmitter();
    exports.activate = () => {
        commands.registerCommand("next", () => changed.fire(pythons.reverse()[0]));
        const getActiveEnvironmentPath = () => pythons[0];
        const onDidChangeActiveEnvironmentPath = changed.event;
        return { environments: { getActiveEnvironmentPath, onDidChangeActiveEnvironmentPath } };
    };
"""


@pytest.fixture
def folder(tmp_path):
    return write_files(tmp_path / "my shöp", SOURCE).parent


def script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


class Recorded:
    """The real server, behind a script that notes each start."""

    def __init__(self, path):
        self._log = path.with_name(f"{path.name}.starts")
        self.path = script(path, f'echo $$ >> "{self._log}"\nexec "{SCRIPTS}/touba-lsp" "$@"')

    @property
    def starts(self):
        return list(map(int, self._log.read_text().split())) if self._log.exists() else []


def status(window):
    return window.page.locator("[id='touba-lsp.touba-lsp.server']")


def expect_running(window, origin, **waiting):
    expect(status(window)).to_have_attribute("aria-label", spaced(f"is running, from {origin}"), **waiting)


def test_the_status_item_leads_to_the_log_in_a_window_that_was_slow_to_start(vscode, page, folder):
    page.add_init_script(_SELDOM_IDLE)
    window = vscode(folder)
    window.open_source("app.tb")
    status(window).click()
    window.pick("Show Log")
    expect(page.locator(".output-view")).to_contain_text(spaced("Starting"))


def test_the_workspaces_server_is_found_and_comes_back_after_a_crash_or_a_restart(vscode, folder):
    server = Recorded(folder / ".venv/bin/touba-lsp")
    window = vscode(folder)
    window.open_source("app.tb")
    expect_running(window, "the workspace's environment")

    status(window).click()
    window.pick("Restart Server")
    window.until(lambda: len(server.starts) == 2)
    assert not is_alive(server.starts[0])

    for count in (2, 3, 4):
        window.until(lambda count=count: len(server.starts) == count)
        expect_running(window, "the workspace's environment")
        os.kill(server.starts[-1], signal.SIGKILL)
    complaint = window.notification("keeps stopping. It ended with SIGKILL")
    expect(complaint).to_be_visible()
    expect(status(window)).to_contain_text("Touba: stopped")
    complaint.get_by_role("button", name="Retry").click()
    expect_running(window, "the workspace's environment")

    window.open_source("app.tb")
    window.go_to(6, 21)
    window.keyboard.type(" ++ nothing")
    expect(window.editor.locator(".squiggly-error")).to_have_count(1)


def test_a_server_that_cannot_start_is_named_with_the_cause(vscode, folder, tmp_path):
    def set_path(path):
        (folder / ".vscode").mkdir(exist_ok=True)
        (folder / ".vscode/settings.json").write_text(json.dumps({"touba.serverPath": str(path)}))

    set_path(script(tmp_path / "broken", "echo 'No module named [x](command:y)' >&2; exit 3"))
    window = vscode(folder)
    window.open("app.tb")
    complaint = window.notification("broken did not start. It ended with exit code 3: No module named")
    expect(complaint).to_be_visible()
    expect(complaint.locator(".notification-list-item-message a")).to_have_count(0)
    expect(window.page.locator(".notification-list-item")).to_have_count(1)

    set_path("gone/touba-lsp")
    expect(window.notification("gone/touba-lsp, which is not an executable file")).to_be_visible()
    set_path(SCRIPTS / "touba-lsp")
    expect_running(window, "the setting touba.serverPath")


def test_with_no_server_the_bundled_one_is_installed_and_kept(vscode, folder, tmp_path):
    bare = tmp_path / "bin"
    bare.mkdir()
    for name in ("bash", "sh", "dirname", "realpath", "readlink", "uname"):
        (bare / name).symlink_to(shutil.which(name))
    window = vscode(folder, path=[bare])
    window.open("app.tb")
    expect(status(window)).to_contain_text("Touba: no server")
    expect(
        window.notification("Install the bundled one?").get_by_role("button", name="Install")
    ).to_be_visible()
    window.page.wait_for_timeout(_TOAST_BURST_MS)
    window.command("Touba: Show Authority")
    window.notification("The Touba server is not installed").get_by_role("button", name="Install").click()
    complaint = window.notification("needs Python 3.11 or later, and there is none on the PATH")
    expect(complaint).to_be_visible()

    (bare / "python3").symlink_to(Path(sys.executable).resolve())
    expect(complaint.get_by_role("button", name="Use the Bundled Server")).to_have_count(0)
    window.page.wait_for_timeout(_TOAST_BURST_MS)
    complaint.get_by_role("button", name="Retry").click()
    expect(window.notification("Installing the Touba server: Fetching")).to_be_visible()
    expect_running(window, "the extension's own storage", timeout=_INSTALL_MS)
    expect(window.lens("Preview AIR").first).to_be_visible()

    first = status(window).get_attribute("aria-label")
    window.reload()
    window.open("app.tb")
    # The label names the environment, and a second install would make another.
    expect(status(window)).to_have_attribute("aria-label", first)


def test_an_untrusted_workspace_can_be_edited_but_starts_nothing_of_its_own(vscode, folder):
    named, own = Recorded(folder / "tools/serve"), Recorded(folder / ".venv/bin/touba-lsp")
    (folder / ".vscode").mkdir()
    (folder / ".vscode/settings.json").write_text(json.dumps({"touba.serverPath": "tools/serve"}))
    settings = {
        "security.workspace.trust.startupPrompt": "never",
        "security.workspace.trust.banner": "always",
    }
    path = [own.path.parent, SCRIPTS, *os.get_exec_path()]
    window = vscode(folder, asks_for_trust=True, settings=settings, path=path)
    window.open_source("app.tb")
    expect(status(window)).to_contain_text("editing only")
    expect_running(window, f"the PATH: {SCRIPTS}")
    expect(window.lens("Preview AIR")).to_have_count(2)
    expect(window.lens("Rehearse")).to_have_count(0)
    assert (named.starts, own.starts) == ([], [])

    window.page.locator(".statusbar-item", has_text="Restricted Mode").click()
    window.page.get_by_role("button", name="Trust", exact=True).click()
    expect_running(window, "the setting touba.serverPath")
    window.page.locator(".monaco-modal-editor-block .codicon-close").first.click()
    window.open_source("app.tb")
    expect(window.lens("Rehearse")).to_be_visible()
    assert (len(named.starts), own.starts) == (1, [])


def test_it_works_beside_an_extension_that_claims_the_files_and_one_that_chooses_a_python(
    vscode, extensions, folder, tmp_path
):
    crowded = copy_of_extensions(extensions, tmp_path)
    other_extension(
        crowded,
        "zz.rival",
        {"languages": [{"id": "rival", "extensions": [".tb"]}]},
        """exports.activate = () => ["touba.run", "touba.previewAir"].forEach(
            (name) => require("vscode").commands.registerCommand(name, () => {}));""",
    )
    servers = [Recorded(tmp_path / name / "bin/touba-lsp") for name in ("poetry", "hatch")]
    pythons = json.dumps([{"path": str(server.path.with_name("python"))} for server in servers])
    commands = {"commands": [{"command": "next", "title": "Next Python"}]}
    other_extension(crowded, "ms-python.python", commands, f"const pythons = {pythons};{_CHOOSER}")

    window = vscode(folder, extensions=crowded)
    window.open_source("app.tb")
    expect(window.page.locator("[id='status.editor.mode']")).to_have_text("rival")
    expect_running(window, "the selected Python environment")
    notice = window.notification('"zz.rival" also claims .tb files')
    expect(notice).to_be_visible()
    air = window.page.locator(".view-line", has_text="air_schema_version")
    window.click_lens("Preview AIR of the program", brings=air)

    window.reload()
    window.open("app.tb")
    expect_running(window, "the selected Python environment")
    expect(window.lens("Preview AIR").first).to_be_visible()
    expect(notice).to_have_count(0)
    window.command("Next Python")
    window.until(lambda: servers[1].starts)


def test_a_folder_that_is_added_restarts_the_server_only_if_it_brings_one(vscode, folder, tmp_path):
    def set_folders(*folders):
        workspace.write_text(json.dumps({"folders": [{"path": str(one)} for one in folders]}))

    workspace, plain, rich = (tmp_path / name for name in ("all.code-workspace", "plain", "rich"))
    write_files(plain, "# file: other.tb\nmodule other\nmemory\n")
    usual, own = Recorded(tmp_path / "bin/touba-lsp"), Recorded(rich / ".venv/bin/touba-lsp")
    set_folders(folder)
    window = vscode(folder, path=[usual.path.parent, *os.get_exec_path()])
    window.open_workspace(workspace)
    window.open_source("app.tb")
    set_folders(folder, plain)
    expect(window.page.locator("[id='status.problems']")).to_have_attribute("aria-label", "Errors: 1")
    set_folders(folder, plain, rich)
    expect_running(window, "the workspace's environment")
    assert (len(usual.starts), len(own.starts)) == (1, 1)
