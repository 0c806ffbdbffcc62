"""What the journal holds, and what of it would survive a power loss, as calls go over one connection."""

import asyncio
import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import pytest

from tests.mcp.runs import TWO_TOOLS, bench_for, until
from touba_core.runtime.mcp.connection import Connection
from touba_core.runtime.state.journal import Journal, trace_events

SOURCE = f"""{TWO_TOOLS}
strategy Mixed
    takes lines as List of Text
    uses Read
    uses Write
    do
        for one in lines
            if one == "read"
                Read
                    with line as one
            else
                Write
                    with line as one
"""
FULL = 2


class Disk:
    """Follows a journal's transactions, and keeps the states of its writes as of the last synced one."""

    def __init__(self):
        self.states, self.syncs, self.is_full = [], 0, False

    def after_transaction(self, database):
        query = partial(sqlite3.Connection.execute, database)
        if query("PRAGMA synchronous").fetchone() == (FULL,):
            begun = [json.loads(text)["begun"] for (text,) in query("SELECT json FROM records ORDER BY tick")]
            self.states = [one["effect"]["state"] for one in begun if one and "effect" in one]
            self.syncs += 1


@pytest.fixture
def disk(monkeypatch):
    disk = Disk()

    class Followed(sqlite3.Connection):
        def execute(self, statement, *values):
            if disk.is_full and statement.startswith("INSERT"):
                raise sqlite3.OperationalError("database or disk is full")
            cursor = super().execute(statement, *values)
            if statement.startswith("PRAGMA user_version ="):
                disk.after_transaction(self)
            return cursor

        def __exit__(self, *error):
            super().__exit__(*error)
            if error[0] is None:
                disk.after_transaction(self)

    monkeypatch.setattr(sqlite3, "connect", partial(sqlite3.connect, factory=Followed))
    return disk


def test_a_request_leaves_only_when_its_write_and_all_earlier_outcomes_are_synced(
    any_server, tmp_path, disk, monkeypatch
):
    bench, at_requests, request = bench_for(tmp_path, any_server, SOURCE), [], Connection._request

    def noted(connection, exchange, max_bytes):
        async def after_noting():
            at_requests.append(disk.states)
            return await exchange()

        return request(connection, after_noting if max_bytes else exchange, max_bytes)

    monkeypatch.setattr(Connection, "_request", noted)
    assert bench.run({"lines": ["a", "b", "read", "c"]}).status == "success"
    sent, made = ["dispatched"], ["applied"]
    assert at_requests == [sent, made + sent, made * 2, made * 2 + sent]
    assert disk.states == made * 3


def test_writes_in_turn_take_one_sync_each(stdio_server, tmp_path, disk):
    assert bench_for(tmp_path, stdio_server, SOURCE).run({"lines": ["a"] * 20}).status == "success"
    assert (disk.states, disk.syncs) == (["applied"] * 20, 21)


async def test_an_outcome_is_synced_while_the_host_holds_the_next_call(stdio_server, tmp_path, disk):
    seen = []

    async def hold():
        await asyncio.sleep(0)
        seen.append(disk.states)

    await bench_for(tmp_path, stdio_server, SOURCE).starting({"lines": ["a", "b"]}, before_dispatch=hold)
    assert seen == [[], ["applied"]]


def test_an_outcome_survives_a_kill_as_soon_as_the_trace_tells_of_it(stdio_server, tmp_path):
    bench, stored = bench_for(tmp_path, stdio_server, SOURCE), []

    def note(event):
        if event["kind"] == "call_completed":
            with closing(Journal.open(bench.store.journal_path("one"))) as journal:
                records = journal.records.values()
                stored.append([one["value"]["line"] for one in records if one["what"] == "tool"])

    bench.run({"lines": ["a", "read", "b"]}, run_id="one", on_event=note)
    assert stored == [["a"], ["a", "read"], ["a", "read", "b"]]


def test_a_write_that_cannot_be_journalled_is_not_sent(any_server, tmp_path, disk):
    def fill(event):
        disk.is_full |= event["kind"] == "call_completed"

    seen = bench_for(tmp_path, any_server, SOURCE).run({"lines": ["a", "b"]}, on_event=fill)
    assert (seen.reason, len(any_server.calls())) == ("EffectJournalWriteFailed", 1)
    assert [write.state for write in seen.writes] == ["applied"]


def test_the_journal_shows_a_read_that_is_waited_for(any_server, tmp_path):
    bench = bench_for(tmp_path, any_server, SOURCE)
    any_server.configure(acts={"read": "wait"})

    def calls_begun():
        events = trace_events(bench.store.journal_path("one"))
        return [event["payload"]["target_ref"] for event in events if event["kind"] == "call_started"]

    with ThreadPoolExecutor() as threads:
        running = threads.submit(bench.run, {"lines": ["a", "read"]}, run_id="one")
        try:
            until(lambda: len(any_server.calls()) == 2)
            until(lambda: calls_begun() == ["tool:app/Write", "tool:app/Read"])
        finally:
            (any_server.folder / "go").touch()
        assert running.result().status == "success"
