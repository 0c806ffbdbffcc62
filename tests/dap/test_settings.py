"""A debugged run takes what `touba.settings.json` says."""

import json

import pytest

from tests.dap.client import Refused


def test_the_settings_limit_the_run(connect, bank):
    settings = {"settings_version": "touba-settings-v1", "limits": {"max_tool_calls": 0}}
    (bank.root / "touba.settings.json").write_text(json.dumps(settings))
    with pytest.raises(Refused, match="ToolCallBudgetExceeded"):
        connect().launch(bank.source, entry="Quote", inputs={"cents": 5})
    assert bank.calls == []
