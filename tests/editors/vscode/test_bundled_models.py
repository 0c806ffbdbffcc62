"""The bundled server gains the libraries for language models and for MCP when a project needs them."""

import json
import shutil

from playwright.sync_api import expect

from tests.cli.command import SCRIPTS
from tests.editors.vscode.test_server import SOURCE, expect_running, script, status
from tests.editors.vscode.window import spaced
from tests.support import write_files

# A Python whose environments hold the real server at once, and whose pip notes what it is asked for.
_PYTHON = """PATH=/usr/bin:/bin
case "$3" in
venv) mkdir "$4/bin" && cp "$0" "$4/bin/python" && ln -s "{server}" "$4/bin/touba-lsp" ;;
pip) echo "$*" >> "{log}" && test ! -e "{offline}" ;;
esac"""


def test_the_libraries_are_added_and_editing_goes_on_if_they_cannot_be(vscode, tmp_path):
    def configure(**keys):
        text = json.dumps({"settings_version": "touba-settings-v1", **keys})
        (folder / "touba.settings.json").write_text(text)

    def installs():
        return [line.rpartition(".whl")[2] for line in log.read_text().splitlines()]

    folder = write_files(tmp_path / "shop", SOURCE).parent
    bare, log, offline = (tmp_path / name for name in ("bin", "pip.log", "offline"))
    script(bare / "python3", _PYTHON.format(server=SCRIPTS / "touba-lsp", log=log, offline=offline))
    for name in ("bash", "sh", "dirname", "realpath", "readlink", "uname"):
        (bare / name).symlink_to(shutil.which(name))
    configure(agent_models={})
    window = vscode(folder, path=[bare])
    window.open("app.tb")
    window.notification("Install the bundled one?").get_by_role("button", name="Install").click()
    expect_running(window, "the extension's own storage")
    assert installs() == [""]

    offline.touch()
    configure(model="ollama:llama3.2")
    expect(window.notification("The libraries for language models were not installed")).to_be_visible()
    expect_running(window, "the extension's own storage")

    offline.unlink()
    window.command("Touba: Restart Server")
    expect(status(window)).to_have_attribute("aria-label", spaced("-models-"))
    assert set(installs()[1:]) == {"[models]"}

    record = folder / "handlers/tools/time.mcp.json"
    record.parent.mkdir(parents=True)
    record.write_text('{"mcp_version": "touba-mcp-v1"}')
    (folder / "touba.manifest.json").write_text('{"manifest_version": "touba-manifest-v1"}')
    expect(status(window)).to_have_attribute("aria-label", spaced("-models-mcp-"))
    assert installs()[-1] == "[models,mcp]"
