"""A handler's traceback reaches any editor, and no file, log or reply."""

import pytest
from lsprotocol import types

from tests.crashing import LINE, MESSAGE, plant_crash
from tests.stored import stored_bytes


async def test_a_traceback_is_shown_and_linked_and_never_stored(editor, author, bank):
    handler, notified = plant_crash(bank), []
    editor.client.feature("touba/runTraceback")(lambda params: notified.append(params.traceback))
    await editor.start(bank.root)
    editor.open(bank.source)
    reply = await author.run("Price", inputs={"cents": 1}, interactive=True)
    await author.report()

    headline = f"The handler of `Quote` raised `LookupError` at handler.py:{LINE}"
    [traceback] = notified
    assert (traceback.headline, traceback.location.uri) == (headline, handler.as_uri())
    assert [line.location.range.start.line + 1 for line in traceback.lines if line.location] == [5, LINE]
    [told] = (text for text in author.told if MESSAGE in text)
    assert told.startswith(f"{headline}.\nTraceback")
    assert told.endswith(f"LookupError: {MESSAGE} [x] (command:y) ##[error] [redacted-secret]")
    [mark] = await editor.expect(bank.source, "ToolHandlerNonZeroExit")
    assert MESSAGE in mark.message
    links = [(one.location.uri, one.location.range.start.line + 1) for one in mark.related_information]
    assert links[:2] == [(handler.as_uri(), LINE), (handler.as_uri(), 5)]

    state = await author.send("runState", runId=reply["runId"])
    assert MESSAGE.encode() not in stored_bytes(bank.root) + repr([reply, state]).encode()


async def test_a_handler_with_a_secret_is_shown_whole_only_while_the_setting_is_on(editor, author, bank):
    plant_crash(bank)
    await editor.start(bank.root)
    editor.open(bank.source)

    async def is_shown_with(setting):
        change = types.DidChangeConfigurationParams({"touba": {"showTracebacks": setting}})
        editor.client.workspace_did_change_configuration(change)
        await author.run("Send", inputs={"cents": 1})
        [mark] = await editor.expect(bank.source, "ToolHandlerNonZeroExit")
        assert f"raised `LookupError` at handler.py:{LINE}" in mark.message
        assert ("`touba.showTracebacks`" in mark.message) != (MESSAGE in mark.message)
        return MESSAGE in mark.message

    assert [await is_shown_with(setting) for setting in (False, True, "false")] == [False, True, False]


RECOVERING = """
skill Spare
    gives Text
    do
        give "spare"

skill Careful
    gives Text
    uses CALLED
    uses Spare
    do
        CALLED
            with cents as 1
            into said
        give said
    on failure FAMILY
        fallback Spare

strategy Recover
    gives Text
    uses Careful
    uses Quote
    do
        Careful
            into first
        Quote
            with cents as 2
            into second
        give first ++ second
"""
# It has a traceback for 1 cent, and otherwise fails with no word.
SILENT_AFTER_A_CRASH = """import json, sys
if json.load(sys.stdin)["arguments"]["cents"] == 1:
    raise LookupError("first")
sys.exit(1)
"""


@pytest.mark.parametrize(("called", "family"), [("Quote", "handler"), ("Delegate", "provider")])
async def test_a_crash_that_was_caught_is_not_blamed_for_a_later_failure(
    editor, author, bank, called, family
):
    source = bank.source.read_text() + RECOVERING.replace("CALLED", called).replace("FAMILY", family)
    bank.source.write_text(source)
    (bank.root / "handler.py").write_text(SILENT_AFTER_A_CRASH)
    (bank.root / "p.py").write_text("def decide(request):\n    raise LookupError('first')\n")
    notified = []
    editor.client.feature("touba/runTraceback")(lambda params: notified.append(params.traceback))
    await editor.start(bank.root)
    editor.open(bank.source)
    await author.run("Recover", provider=str(bank.root / "p.py"))
    [mark] = await editor.expect(bank.source, "ToolHandlerNonZeroExit")
    assert (len(notified), "LookupError" in mark.message) == (1, False)

    await author.run("Delegate", inputs={"cents": 1}, provider=str(bank.root / "p.py"))
    [mark] = await editor.expect(bank.source, "PythonHostCallbackFailed")
    assert "The provider raised `LookupError` at p.py:2" in mark.message
