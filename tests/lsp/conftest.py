import asyncio

import pytest
import pytest_lsp

from tests.lsp.bank import SECRET, Author, Bank
from tests.lsp.editor import PATIENCE_SECONDS, SERVER, Editor


@pytest_lsp.fixture(config=pytest_lsp.ClientServerConfig(server_command=SERVER))
async def client(lsp_client: pytest_lsp.LanguageClient):
    yield
    try:
        await asyncio.wait_for(lsp_client.shutdown_session(), PATIENCE_SECONDS)
    finally:
        # pytest-lsp would wait for ever for a server that a failed test never started or stopped.
        lsp_client._server.stdin.close()


@pytest.fixture(params=["visual-studio-code", "neovim", "emacs"])
def profile(request):
    """What a real editor says that it supports."""
    return pytest_lsp.client_capabilities(request.param)


@pytest.fixture
def editor(client):
    yield Editor(client)
    # A handler of a notification that crashes shows nowhere else.
    assert client.log_messages == []


@pytest.fixture
def bank(tmp_path):
    made = Bank(tmp_path / "bänk")
    yield made
    made.hold.unlink(missing_ok=True)


@pytest.fixture
async def author(editor, bank):
    playing = Author(editor, bank)
    yield playing
    playing.dismiss_all()
    assert SECRET not in repr([editor.client.messages, editor.pushes])
