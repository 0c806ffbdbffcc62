"""VS Code's browser build, with our VSIX in it and nothing of the user's."""

import json
import os
import re
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.cli.command import SCRIPTS
from tests.editors.tools import REPOSITORY, tool

QUIET = {
    "workbench.startupEditor": "none",
    "workbench.enableExperiments": False,
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "workbench.welcomePage.walkthroughs.openOnInstall": False,
    "telemetry.telemetryLevel": "off",
    "extensions.autoCheckUpdates": False,
    "extensions.autoUpdate": False,
    "extensions.ignoreRecommendations": True,
    "chat.disableAIFeatures": True,
    "json.schemaDownload.enable": False,
    "git.enabled": False,
    # A notice about any port that opens on the machine would cover a view.
    "remote.autoForwardPorts": False,
    "editor.minimap.enabled": False,
    # Edits must stay unsaved, as they do on the desktop.
    "files.autoSave": "off",
    # The machine may have a uv in one of its usual folders. tests/release tries the real one.
    "touba.installWithUv": False,
    # Its warnings come at any time, so only the tests that wait for them turn it on.
    "touba.verify.enabled": False,
}
_OFFLINE = ["--disable-telemetry", "--disable-update-check", "--disable-proxy"]


def build_vsix(folder):
    tool("npm")
    vsix = folder / "touba-lsp.vsix"
    done = subprocess.run([REPOSITORY / "scripts/build-extension", vsix], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return vsix


def _invocation(home, extensions, path):
    program = Path(tool("code-server"))
    # Its own Node must come first. Its launcher splits arguments at spaces, so these folders have none.
    variables = {
        "PATH": os.pathsep.join(map(str, [program.parent, *path])),
        "XDG_CONFIG_HOME": str(home / "xdg"),
        "XDG_DATA_HOME": str(home / "xdg"),
        "EXTENSIONS_GALLERY": "{}",
        # Otherwise extensions get the PATH of a login shell.
        "VSCODE_CLI": "1",
    }
    inherited = {name: value for name, value in os.environ.items() if name != "VIRTUAL_ENV"}
    return [program, "--user-data-dir", home / "data", "--extensions-dir", extensions], inherited | variables


def install(vsix, extensions):
    command, variables = _invocation(vsix.parent, extensions, os.get_exec_path())
    subprocess.run([*command, "--install-extension", vsix], env=variables, check=True, capture_output=True)


@contextmanager
def serving(home, extensions, *, settings=None, path=None, asks_for_trust=False):
    """Yields its address. By default the PATH has this checkout's server."""
    (home / "data/User").mkdir(parents=True, exist_ok=True)
    (home / "data/User/settings.json").write_text(json.dumps(QUIET | (settings or {})))
    command, variables = _invocation(home, extensions, path or [SCRIPTS, *os.get_exec_path()])
    command += ["--bind-addr", "127.0.0.1:0", "--auth", "none", *_OFFLINE]
    command += [] if asks_for_trust else ["--disable-workspace-trust"]
    log = home / "output.txt"
    with log.open("w") as output:
        process = subprocess.Popen(command, env=variables, stdout=output, stderr=output, process_group=0)
    try:
        while not (address := re.search(r"listening on (http://\S+)/", log.read_text())):
            assert process.poll() is None, log.read_text()
            time.sleep(0.05)
        yield address[1]
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
