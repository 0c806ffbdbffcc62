"""A handler's traceback reaches any editor, and no file, log or reply."""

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
