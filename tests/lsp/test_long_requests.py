"""Searches of a whole project, which run between other messages."""

import asyncio

import psutil
import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException

MODULES = 60


@pytest.fixture
async def shared(editor, tmp_path):
    """An open module, whose constant every other module imports and reads."""
    (src := tmp_path / "src").mkdir()
    (path := src / "shared.tb").write_text("module shared\ndefine Limit as Int = 5\n")
    for n in range(MODULES):
        (src / f"part{n}.tb").write_text(
            f"module part{n}\nimport define Limit from shared\n"
            "function Twice\n    gives Int\n    do\n        give Limit * 2\n"
        )
    await editor.start(tmp_path)
    editor.open(path)
    return path


def references(editor, path, **named):
    at, context = editor.position(path, "Limit"), types.ReferenceContext(include_declaration=True)
    params = types.ReferenceParams(context, editor.identifier(path), at)
    return asyncio.wrap_future(
        editor.client.protocol.send_request(types.TEXT_DOCUMENT_REFERENCES, params, **named)
    )


def rename(editor, path):
    params = types.RenameParams(editor.identifier(path), editor.position(path, "Limit"), "Ceiling")
    return asyncio.wrap_future(editor.client.protocol.send_request(types.TEXT_DOCUMENT_RENAME, params))


async def test_a_search_answers_for_the_text_at_the_time_of_the_request(editor, shared):
    search = references(editor, shared)
    editor.replace(shared, "define Limit", "\n\ndefine Other")
    found = await search
    assert len(found) == 1 + 2 * MODULES
    assert [one.range.start.line for one in found if one.uri == shared.as_uri()] == [1]


async def test_a_rename_gives_no_edits_for_text_that_has_changed_since(editor, shared):
    # So that the edit is waiting by the time the rename begins.
    (server := psutil.Process(editor.client._server.pid)).suspend()
    renaming = rename(editor, shared)
    editor.replace(shared, "define", "\ndefine")
    server.resume()
    with pytest.raises(JsonRpcException) as refusal:
        await renaming
    assert refusal.value.code == types.LSPErrorCodes.ContentModified
    assert len((await rename(editor, shared)).document_changes) == 1 + MODULES


async def test_a_cancelled_search_does_not_hold_up_the_next(editor, shared):
    first = references(editor, shared, msg_id="first")
    await editor.hover(shared, "Limit")
    editor.client.protocol.notify(types.CANCEL_REQUEST, types.CancelParams("first"))
    # The first may have ended before its cancellation came, but is answered either way.
    _, second = await asyncio.gather(first, references(editor, shared), return_exceptions=True)
    assert len(second) == 1 + 2 * MODULES
