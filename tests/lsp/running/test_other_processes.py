"""Runs that a terminal starts, holds or ends while an editor shows them."""

import asyncio
import json
import os
import signal

import pytest

from tests.lsp.editor import PATIENCE_SECONDS, eventually

pytestmark = pytest.mark.asyncio(loop_scope="session")


async def titles(author, bank):
    return [
        one.title.split()[0] for _, one in await author.lenses(bank.source) if " the run of " in one.title
    ]


async def until_titles(author, bank, *wanted):
    async with asyncio.timeout(PATIENCE_SECONDS):
        while await titles(author, bank) != list(wanted):
            await asyncio.sleep(0.02)


async def paused_in_a_terminal(bank):
    started = bank.in_terminal(
        "run", "--entry", "Pay", "--inputs-json", '{"cents": 70}', "--run-id", "order-7"
    )
    await asyncio.to_thread(started.communicate)


async def test_the_approver_sees_which_run_it_is_and_hears_when_it_has_ended_elsewhere(editor, author, bank):
    editor.open(bank.source)
    await paused_in_a_terminal(bank)
    [listed] = await author.send("runs")
    assert (listed["inputs"], listed["messages"]) == ({"cents": 70}, ["Quote done"])
    resuming = await author.click(bank.source, "Resume the run of Pay")
    await author.choose("Resume for real")
    assert (await author.prompt()).text.endswith(
        'This is the run order-7 of Pay, started with {"cents": 70}. It last showed "Quote done".'
    )
    (bank.root / "yes.json").write_text(json.dumps({listed["waits"][0]["ref"]: "approved"}))
    await asyncio.to_thread(
        bank.in_terminal("resume", "order-7", "--human-decisions", "yes.json").communicate
    )
    await resuming
    assert "order-7 of Pay has" in author.told[-1]
    assert "in another process" in author.told[-1]
    ended = await author.send("runState", runId="order-7")
    assert ended["ending"] == {"status": "success", "reason": "completed", "result": "Send done"}
    assert ([write["state"] for write in ended["writes"]], await titles(author, bank)) == (["applied"], [])
    assert await author.send("runState", runId="nobody") is None


async def test_a_run_that_another_process_holds_has_no_lens_until_that_dies(editor, author, bank):
    editor.open(bank.source)
    bank.hold.touch()
    with bank.in_terminal("run", "--entry", "Price", "--inputs-json", '{"cents": 4}') as terminal:
        try:
            await eventually(lambda: bank.calls)
            [listed] = await author.send("runs")
            assert (listed["state"], listed["isElsewhere"], await titles(author, bank)) == (
                "running",
                True,
                [],
            )
            changes, refreshes = author.run_changes, editor.lens_refreshes
        finally:
            os.kill(terminal.pid, signal.SIGKILL)
            bank.hold.unlink()
    # No file changes, and nobody asks.
    await eventually(lambda: author.run_changes > changes and editor.lens_refreshes > refreshes)
    assert await titles(author, bank) == ["Resume", "Cancel"]
    assert (await author.send("runs"))[0]["state"] == "interrupted"


async def test_a_failures_mark_goes_when_a_terminal_has_retried_the_run(editor, author, bank):
    editor.open(bank.source)
    bank.crash.write_text("4")
    failed = await author.run("Price", inputs={"cents": 4})
    await editor.expect(bank.source, "ToolHandlerNonZeroExit")
    bank.crash.unlink()
    assert await asyncio.to_thread(bank.in_terminal("retry", failed["runId"]).wait) == 0
    await editor.expect(bank.source)


async def test_no_number_of_journals_hides_a_paused_run(editor, author, bank):
    await paused_in_a_terminal(bank)
    for number in range(400):
        (bank.root / f".touba/state/runs/damaged-{number}.sqlite").write_text("no journal")
    editor.open(bank.source)
    await until_titles(author, bank, "Resume", "Cancel")


async def test_a_run_that_a_signal_cut_off_after_a_write_is_retried_from_its_lens(editor, author, bank):
    editor.open(bank.source)
    bank.hold.touch()
    with bank.in_terminal("run", "--entry", "Twice") as terminal:
        try:
            await eventually(lambda: bank.calls)
            terminal.terminate()
        finally:
            bank.hold.unlink()
    # Only a poll notices that the terminal has let go of the run.
    await until_titles(author, bank, "Retry", "Give")
    [lens] = (one for _, one in await author.lenses(bank.source) if one.command == "touba.retry")
    assert lens.title.endswith("which was cut off")
    retrying = await author.click(bank.source, "Retry")
    await author.choose("Retry for real")
    assert (await retrying)["outcome"]["status"] == "success"
    assert bank.calls == [("Send", 1), ("Send", 2)]
