"""Moves over the protocol in files that are unsaved, or have unusual line ends, and in generated code."""

import shutil

import pytest
from lsprotocol import types
from pytest_lsp import client_capabilities

from tests.lsp.code_actions import apply
from tests.support import EXAMPLES
from touba_core.project.workspace import Workspace
from touba_core.runner.handler_code import ModulePlace, outdated_files, write_generated


async def move(editor, path, needle, module):
    at = editor.position(path, needle)
    place = {"uri": path.as_uri(), "position": {"line": at.line, "character": at.character}}
    edit = await editor.execute("touba.move", {**place, "module": module})
    apply(editor, editor.client.protocol._converter.structure(edit, types.WorkspaceEdit))


@pytest.mark.parametrize("newline", ["\n", "\r\n"], ids=["LF", "CRLF"])
async def test_two_moves_and_one_back_restore_every_file_that_followed(editor, tmp_path, newline):
    root = tmp_path.resolve() / "my shöp"
    shutil.copytree(EXAMPLES / "complaints", root, ignore=shutil.ignore_patterns(".touba", "__pycache__"))
    snapshot, scripts = Workspace().snapshot, ModulePlace(root / "handlers", "javascript")
    write_generated(scripts.files(scripts.module(snapshot, root)))
    home, payments, bank = (root / f"src/shop/{name}.tb" for name in ("complaints", "payments", "bank"))
    bank.write_text("module shop.bank\n")
    saved = {path: path.read_text().replace("\n", newline) for path in root.rglob("*") if path.is_file()}
    for path, text in saved.items():
        path.write_text(text, "utf-8-sig" if path.suffix in (".tb", ".json") else "utf-8", newline="")
    await editor.start(root, offered=client_capabilities("visual-studio-code"))
    for path, text in saved.items():
        if path == home or "PayRefund" in text:
            editor.open(path, text)
    unsaved = newline.join(["module shop.bank", "", "define Fee as Int = 1 # Not saved."])
    editor.open(bank, unsaved)

    def changed():
        return {path for path, text in saved.items() if editor.texts.get(path.as_uri(), text) != text}

    await move(editor, home, "tool PayRefund", "shop.payments")
    await move(editor, payments, "tool PayRefund", "shop.bank")
    assert editor.texts[bank.as_uri()].startswith(f"{unsaved}{newline * 2}tool PayRefund{newline}")
    assert editor.texts[bank.as_uri()].endswith("secrets PAYMENTS_KEY")
    followed = {path.name for path in changed()}
    assert {"touba_tools.py", scripts.path.name, "touba.manifest.json", "touba.rules.json"} <= followed
    for path in changed():
        text = editor.texts[path.as_uri()]
        assert "shop.complaints/PayRefund" not in text
        assert text.count("\n") == text.count(newline)
        path.write_text(text, "utf-8", newline="")
    assert outdated_files(Workspace().snapshot, root) == {}

    await move(editor, bank, "tool PayRefund", "shop.complaints")
    assert changed() == {home, bank}
    assert editor.texts[bank.as_uri()] == unsaved
    assert sorted(editor.texts[home.as_uri()].split(newline)) == sorted(saved[home].split(newline))
