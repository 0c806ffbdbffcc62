"""Small extensions that a test installs beside ours."""

import json
import shutil


def copy_of_extensions(extensions, folder):
    """It lacks VS Code's list of what is installed, so that any `other_extension` in it is found."""
    return shutil.copytree(extensions, folder / "extensions", ignore=lambda *_: ["extensions.json"])


def other_extension(extensions, identifier, contributes, code):
    publisher, name = identifier.split(".")
    folder = extensions / f"{identifier}-1.0.0"
    folder.mkdir()
    manifest = {"publisher": publisher, "name": name, "version": "1.0.0", "engines": {"vscode": "^1.91.0"}}
    manifest |= {"main": "main.js", "activationEvents": ["*"], "contributes": contributes}
    (folder / "package.json").write_text(json.dumps(manifest))
    (folder / "main.js").write_text(code)
