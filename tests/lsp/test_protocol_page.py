"""`docs/reference/protocol.md` names all that the server and the debug adapter add to their protocols."""

import json
import re

from lsprotocol import types

from tests.docs.examples import blocks
from tests.support import EXAMPLES
from touba_core.cli.explain.manual import pages
from touba_lsp.settings import _KEYS, SECTION

REPOSITORY = EXAMPLES.parent
PAGE = pages()["protocol"].text


def in_page(pattern):
    return set(re.findall(rf"`({pattern})`", PAGE))


def in_server(pattern):
    sources = (path.read_text(encoding="utf-8") for path in REPOSITORY.glob("touba_lsp/**/*.py"))
    return {name for source in sources for name in re.findall(rf'"({pattern})"', source)}


async def test_it_names_just_the_commands_and_every_kind_of_action_that_the_server_offers(editor):
    await editor.start()
    settings = {f"{SECTION}.{key}" for key in (*_KEYS, "trusted")}
    assert in_page(r"touba\.\w+") - settings == set(editor.server.execute_command_provider.commands)
    assert set(editor.server.code_action_provider.code_action_kinds) - in_page(r"[\w.]+") == set()


async def test_its_example_is_answered(editor):
    await editor.start()
    asked = json.loads(
        blocks("protocol", "json")[0].replace("file:///shop", (EXAMPLES / "complaints").as_uri())
    )
    reply = await editor.client.workspace_execute_command_async(types.ExecuteCommandParams(**asked))
    assert (reply["ref"], reply["stale"]) == ("module:shop.complaints", False)


def test_it_names_just_the_notifications_requests_and_events_that_are_ours():
    assert "touba/runEvent" in in_page(r"touba/\w+") == in_server(r"touba/\w+")


def test_it_names_just_the_experimental_capabilities_that_are_read():
    read = {f"experimental.{name}" for name in in_server(r"touba[A-Z]\w+")}
    assert "experimental.toubaLineEndings" in in_page(r"experimental\.\w+") == read


def test_it_names_every_launch_key_of_the_extension():
    package = json.loads((REPOSITORY / "vscode-extension/package.json").read_text(encoding="utf-8"))
    (debugger,) = package["contributes"]["debuggers"]
    assert set(debugger["configurationAttributes"]["launch"]["properties"]) - in_page(r"\w+") == set()
