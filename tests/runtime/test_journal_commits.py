"""How a journal's commits reach the disk."""

import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest

from touba_core.runtime import trace
from touba_core.runtime.state.journal import Header, Journal, Progress, trace_events

FULL, NORMAL = 2, 1


def new_journal(folder):
    header = Header("run-1", "strategy:app/Main", {}, None, "seed", None, trace.now())
    return Journal(folder / "run-1.sqlite", header, "{}", Progress())


@pytest.mark.parametrize("first", [False, True])
def test_each_commit_is_synced_as_it_asks_also_after_reopening(tmp_path, monkeypatch, first):
    connections, connect = [], sqlite3.connect

    def noted(*arguments, **keys):
        connections.append(connect(*arguments, **keys))
        return connections[-1]

    def check(journal):
        for is_synced in (first, True, True, False, False, True, first):
            journal.commit(must_survive_power_loss=is_synced)
            (level,) = connections[-1].execute("PRAGMA synchronous").fetchone()
            assert level == (FULL if is_synced else NORMAL)

    monkeypatch.setattr(sqlite3, "connect", noted)
    with closing(new_journal(tmp_path)) as journal:
        check(journal)
    with closing(Journal.open(journal.path)) as reopened:
        check(reopened)


def test_a_sync_that_is_due_writes_to_the_log_and_stores_nothing_staged(tmp_path):
    with closing(new_journal(tmp_path)) as journal:
        journal.commit()
        journal.stage("", 1, {"what": "tool"})
        log, sizes = journal.path.with_name("run-1.sqlite-wal"), []
        for is_due in (False, True, False):
            journal.is_sync_due |= is_due
            journal.sync()
            sizes.append(log.stat().st_size)
        assert sizes[0] < sizes[1] == sizes[2]
    with closing(Journal.open(journal.path)) as reopened:
        assert reopened.records == {}


def test_events_are_kept_when_earlier_commits_had_none(tmp_path):
    events = [{"kind": "first", "message": "caf\u00e9 \ud800"}, {"kind": "second"}]
    with closing(new_journal(tmp_path)) as journal:
        journal.commit()
        for event in events:
            journal.staged_events = [event]
            journal.commit()
    assert trace_events(journal.path) == events


def test_the_time_of_an_event_is_written_as_any_other_instant(monkeypatch):
    for milliseconds in (1_798_761_599_007, 1_798_761_599_999, 1_798_761_600_000):
        monkeypatch.setattr(trace.time, "time_ns", lambda at=milliseconds: at * 1_000_000 + 999_999)
        assert trace.now() == trace.instant(datetime.fromtimestamp(milliseconds / 1000, UTC))


def test_a_record_comes_back_as_it_was_staged(tmp_path):
    deep = []
    for _ in range(300):
        deep = [deep]
    values = [[1e-7, 1e300, 5e-324, 0.1 + 0.2, 2**53 - 1], {"\0\u2028\U0001f600": '"\\\n'}, deep]
    with closing(new_journal(tmp_path)) as journal:
        for tick, value in enumerate(values, 1):
            journal.stage("", tick, {"what": "tool", "value": value})
        journal.commit()
    with closing(Journal.open(journal.path)) as reopened:
        assert [reopened.records["", tick]["value"] for tick in (1, 2, 3)] == values
