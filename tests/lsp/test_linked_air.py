import asyncio
import json

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcInvalidParams

from benchmarks.programs import EDITED_LINE, program
from tests.cli.command import touba
from tests.lsp.editor import capabilities, uri_of
from tests.support import EXAMPLES
from touba_lsp.features import create_server
from touba_lsp.handlers import air

APP = EXAMPLES / "support_desk/src/support/app.tb"
URI = "untitled:1"
SOURCE = """module app

function Greet
    takes name as Text
    gives Text
    do
        give "é😀" ++ text(1 + 2)

memory Notes
"""


async def linked(editor, place=URI, **others):
    return await editor.execute("touba.linkedAir", {"uri": uri_of(place), **others})


def numbers(at):
    return [at.start.line, at.start.character, at.end.line, at.end.character]


async def test_the_text_is_the_compilers_and_links_name_each_file(editor):
    await editor.start()
    editor.open(APP)
    result = await linked(editor, APP)
    assert result["text"] == touba("compile", APP, "--stdout").stdout
    entry, *imported = result["files"]
    assert entry == {"uri": APP.as_uri(), "version": 1}
    assert {file["version"] for file in imported} == {None}
    lines = result["text"].split("\n")
    for _, last, file, *_ in result["links"]:
        source_id = next(line for line in reversed(lines[:last]) if '"source_id"' in line).split('"')[3]
        assert file == 0 or result["files"][file]["uri"].endswith(source_id)
    assert len({link[2] for link in result["links"]}) > 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
async def test_a_declarations_links_are_in_the_clients_units(editor, encoding):
    await editor.start(offered=capabilities(encoding=encoding))
    editor.open(URI, SOURCE)
    result = await linked(editor, position={"line": 4, "character": 0})
    assert result["name"] == "Greet"
    assert list(result["range"]["end"].values()) == numbers(editor.range(URI, "2)"))[2:]
    first, last = next(
        link[:2] for link in result["links"] if link[3:] == numbers(editor.range(URI, "1 + 2"))
    )
    assert json.loads("".join(result["text"].split("\n")[first : last + 1]).rstrip(","))["operator"] == "add"


async def test_known_air_is_not_sent_again_and_stale_air_has_no_links(editor):
    await editor.start()
    editor.open(URI, SOURCE)
    first = await linked(editor, name="Greet")
    editor.replace(URI, "Notes", "Diary")
    same = await linked(editor, name="Greet", known=first["tag"])
    assert (same["tag"], "text" in same, same["files"][0]["version"]) == (first["tag"], False, 2)

    editor.replace(URI, "1 + 2", "1 +")
    stale = await linked(editor, name="Greet", known=first["tag"])
    assert (stale["stale"], stale["text"], stale["links"]) == (True, first["text"], [])
    editor.replace(URI, "1 +", "1 + 2")
    assert (await linked(editor, name="Greet", known=stale["tag"]))["links"] == first["links"]


async def test_there_is_no_tag_without_air(editor):
    await editor.start()
    editor.open(URI, f"{SOURCE}type\n")
    never = await linked(editor)
    assert (never["tag"], never["stale"]) == (None, True)
    editor.replace(URI, "type\n", "")
    gone = await linked(editor, name="Absent")
    assert (gone["tag"], gone["stale"], gone["range"]) == (None, False, None)


async def test_a_keystroke_is_answered_while_a_large_program_compiles(editor):
    await editor.start()
    editor.open(URI, program(10_000))
    compiling = asyncio.ensure_future(linked(editor))
    await asyncio.sleep(0)
    editor.replace(URI, EDITED_LINE, f"{EDITED_LINE}7")
    at = types.HoverParams(editor.identifier(URI), editor.position(URI, "base"))
    assert await editor.client.text_document_hover_async(at)
    assert not compiling.done()
    assert (await compiling)["files"][0]["version"] == 1


async def test_an_edit_to_another_file_compiles_nothing(monkeypatch):
    compiled, air_text = [], air.air_text
    monkeypatch.setattr(air, "air_text", lambda *asked: compiled.append(asked) or air_text(*asked))
    server = create_server()
    for uri, count in [(URI, 1), ("untitled:2", 1), (URI, 2)]:
        server.documents.open(types.TextDocumentItem(uri, "touba", 1, SOURCE + "\n" * count))
        await air.linked_air(server, {"uri": URI})
        assert len(compiled) == count


async def test_bad_arguments_are_refused_with_the_reason(editor):
    await editor.start()
    for wrong in [{"name": 1}, {"known": []}, {"position": {"line": 0}}]:
        with pytest.raises(JsonRpcInvalidParams, match="takes one object"):
            await linked(editor, APP, **wrong)
    editor.open("untitled:notes.json", "{}")
    with pytest.raises(JsonRpcInvalidParams, match="only a Touba source"):
        await linked(editor, "untitled:notes.json")
