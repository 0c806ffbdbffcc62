"""One server for all these tests, since starting it takes longer than most. Each has a project of its own."""

import asyncio

import pytest_asyncio
import pytest_lsp

from tests.lsp.bank import SECRET, Author
from tests.lsp.editor import PATIENCE_SECONDS, SERVER, Editor


@pytest_asyncio.fixture(scope="package", loop_scope="session")
async def lasting_editor():
    client = await pytest_lsp.ClientServerConfig(server_command=SERVER).start()
    editor = Editor(client)
    await editor.start()
    yield editor
    await asyncio.wait_for(client.shutdown_session(), PATIENCE_SECONDS)
    await client.stop()


@pytest_asyncio.fixture(loop_scope="session")
async def editor(lasting_editor):
    client = lasting_editor.client
    for seen in (client.messages, client.shown_documents, client.log_messages, lasting_editor.pushes):
        seen.clear()
    yield lasting_editor
    for uri in list(lasting_editor.versions):
        lasting_editor.close(uri)
    assert client.log_messages == []


@pytest_asyncio.fixture(loop_scope="session")
async def author(editor, bank):
    playing = Author(editor, bank)
    yield playing
    playing.dismiss_all()
    assert SECRET not in repr([editor.client.messages, editor.pushes])
