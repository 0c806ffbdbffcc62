import pytest


@pytest.fixture(autouse=True)
def _no_patience_with_stuck_modules(monkeypatch):
    monkeypatch.setattr("touba_core.runtime.modules.process._GRACE_SECONDS", 0.01)
