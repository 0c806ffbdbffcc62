import pytest

from tests.runtime.plugins.mock_server import serving


@pytest.fixture(autouse=True)
def _no_patience_with_stuck_modules(monkeypatch):
    monkeypatch.setattr("touba_core.runtime.plugins.loader._GRACE_SECONDS", 0.01)


@pytest.fixture
def server(monkeypatch):
    """A mock of a model's server, at which every provider is pointed. A backoff lasts milliseconds."""
    monkeypatch.setattr("touba_core.runtime.agents.retries.FIRST_BACKOFF_SECONDS", 0.008)
    with serving(monkeypatch) as server:
        yield server
