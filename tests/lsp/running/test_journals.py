"""Which journal a command means, and one that cannot be used."""

import pytest
from pygls.exceptions import JsonRpcInvalidParams

from tests.journals import spoil_options

pytestmark = pytest.mark.asyncio(loop_scope="session")


async def test_an_answer_for_a_rehearsal_never_reaches_a_real_run(author, bank):
    paused = await author.run("Pay", inputs={"cents": 5}, runId="real")
    with pytest.raises(JsonRpcInvalidParams, match="`real` is taken"):
        await author.run("Pay", inputs={"cents": 5}, runId="real", rehearse=True)
    for command in ("resume", "cancel"):
        with pytest.raises(JsonRpcInvalidParams, match="`rehearsal-real` is not in this project"):
            await author.send(
                command, runId="real", rehearse=True, answers={paused["waits"][0]["id"]: "approved"}
            )
    await author.run("Pay", inputs={"cents": 5}, runId="played", rehearse=True)
    with pytest.raises(JsonRpcInvalidParams, match="`rehearsal-played` is taken"):
        await author.run("Pay", inputs={"cents": 5}, runId="played")
    assert bank.calls == [("Quote", 5)]


async def test_a_journal_with_unusable_options_is_refused(author, bank):
    paused = await author.run("Pay", inputs={"cents": 5})
    spoil_options(bank.root, paused["runId"])
    with pytest.raises(JsonRpcInvalidParams, match="journal"):
        await author.resume(paused, "approved")


async def test_a_path_that_the_system_refuses_is_a_bad_argument(author, bank):
    uri = (bank.root / ("x" * 300) / "a.tb").as_uri()
    for command in ("run", "resume", "cancel"):
        with pytest.raises(JsonRpcInvalidParams):
            await author.send(command, uri=uri, runId="one")
