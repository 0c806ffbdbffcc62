"""A handler's traceback in the debugger's console."""

import pytest

from tests.crashing import LINE, MESSAGE, plant_crash
from tests.lsp.bank import SECRET
from tests.stored import stored_bytes


@pytest.mark.parametrize(
    ("entry", "settings", "is_whole"),
    [("Quote", {}, True), ("Send", {}, False), ("Send", {"showTracebacks": True}, True)],
)
def test_the_console_has_the_traceback_with_links(client, bank, entry, settings, is_whole):
    handler = plant_crash(bank)
    assert client.launch(bank.source, entry=entry, inputs={"cents": 1}, settings=settings).exit_code() == 1
    outputs = [one["body"] for one in client.received if one.get("event") == "output"]
    headline, *frames = (one for one in outputs if one.get("source", {}).get("path") == str(handler))
    assert (headline["line"], "raised `LookupError`" in headline["output"]) == (LINE, True)
    assert [one["line"] for one in frames] == ([5, LINE] if is_whole else [])
    assert (MESSAGE in client.output(), "touba.showTracebacks" in client.output()) == (is_whole, not is_whole)
    assert SECRET not in client.output()
    assert "use the Retry lens" in client.output()
    assert MESSAGE.encode() not in stored_bytes(bank.root)
