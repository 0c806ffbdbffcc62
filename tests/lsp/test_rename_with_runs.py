"""Renames while a real run is paused."""

import shutil

from lsprotocol import types
from pytest_lsp import client_capabilities

from tests.cli.command import touba
from tests.support import EXAMPLES


async def test_a_rename_names_a_paused_run_only_if_that_looks_the_name_up(editor, tmp_path):
    root = tmp_path.resolve() / "shop"
    shutil.copytree(EXAMPLES / "complaints", root, ignore=shutil.ignore_patterns(".touba"))
    inputs = '{"order_id": "1001", "complaint": "It arrived broken."}'
    assert (
        touba("run", "--run-id", "teapot", "--no-prompt", "--inputs-json", inputs, cwd=root).returncode == 3
    )
    await editor.start(root, offered=client_capabilities("visual-studio-code"))
    editor.open(source := root / "src/shop/complaints.tb")

    async def names_the_run(needle, name):
        editor.client.messages.clear()
        at = editor.position(source, needle, after=True)
        assert await editor.client.text_document_rename_async(
            types.RenameParams(text_document=editor.identifier(source), position=at, new_name=name)
        )
        return any("unfinished run `teapot`" in shown.message for shown in editor.client.messages)

    assert await names_the_run("tool PayRef", "Repay")
    assert await names_the_run("module shop.compl", "shop.returns")
    assert not await names_the_run("strategy Settle", "Resolve")
