import os

import pytest

from tests.runtime.plugins.mock_server import MockServer


@pytest.fixture(autouse=True)
def _no_patience_with_stuck_modules(monkeypatch):
    monkeypatch.setattr("touba_core.runtime.plugins.loader._GRACE_SECONDS", 0.01)


@pytest.fixture
def server(monkeypatch):
    """A mock of a model's server, at which every provider is pointed. A backoff lasts milliseconds."""
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "ANTHROPIC_", "OLLAMA_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setattr("touba_core.runtime.agents.retries.FIRST_BACKOFF_SECONDS", 0.008)
    with MockServer() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        yield server
