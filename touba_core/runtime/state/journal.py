"""A run's journal: everything that has entered the run from outside, in a private SQLite file.

Records are staged in memory and committed together with the run's counters and with how far each branch has
come, so the file always holds one moment of the run. A run that neither dispatches nor waits leaves no file.
"""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Container, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import field
from pathlib import Path
from typing import Literal, NamedTuple

from touba_core.base import file_changes
from touba_core.base.light_dataclasses import light_dataclass
from touba_core.runtime.outcome import RunEnding, Write, wait_from_json
from touba_core.runtime.state import exchanges
from touba_core.runtime.state.databases import connect
from touba_core.runtime.state.exchanges import Exchange
from touba_core.runtime.values import Object, Value

VERSION = 2

# A branch's id, which is empty for the root, and a tick of that branch.
Place = tuple[str, int]

_MESSAGES = "CREATE TABLE messages (position INTEGER PRIMARY KEY, json TEXT NOT NULL);"
# Each row has the events of one commit.
_EVENTS = "CREATE TABLE IF NOT EXISTS events (position INTEGER PRIMARY KEY, json TEXT NOT NULL)"
# Version 2 has the messages, the events, the tables of `exchanges`, and more keys in its facts and records.
# Version 1 is read as it is, and is changed only by a commit, so that an earlier release can still open a
# journal that was just looked at.
_FROM_VERSION_1 = f"BEGIN; {_MESSAGES} PRAGMA user_version = {VERSION};"
_TABLES = f"""
    BEGIN;
    CREATE TABLE facts (name TEXT PRIMARY KEY, json TEXT NOT NULL);
    CREATE TABLE branches (id TEXT PRIMARY KEY, tick INTEGER NOT NULL);
    CREATE TABLE records (branch TEXT, tick INTEGER, json TEXT NOT NULL, PRIMARY KEY (branch, tick));
    {_MESSAGES}
    PRAGMA user_version = {VERSION};
"""
# Unlike a replacement, an update leaves the table's index alone, so a commit writes fewer pages.
_SET_FACT = "INSERT INTO facts VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET json = excluded.json"
_SET_TICK = "INSERT INTO branches VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET tick = excluded.tick"
# A commit changes a little in each of several tables, and writes each changed page whole.
_PAGE_BYTES = 1024


class JournalError(Exception):
    """A journal cannot be read or written. The message is a clause that says why."""


class Header(NamedTuple):
    """What is fixed when a run starts."""

    run_id: str
    entry_ref: str
    inputs: Value
    event: Value
    # The ids of approvals and invocations are derived from it, so that a replay finds the same.
    seed: str
    # The file that was run, against which the AIR's `source_id`s can be placed.
    origin: str | None
    started_at: str


@light_dataclass()
class Progress:
    """A run's status and counters, which each commit replaces."""

    status: Literal["running", "waiting", "finished"] = "running"
    generation: int = 0
    options: Object = field(default_factory=dict)
    waits: list[Object] = field(default_factory=list)
    next_event_index: int = 0
    elapsed_ms: float = 0
    limits: dict[str, int] = field(default_factory=dict)
    # By the kind of budget, and also `calls`, `effects`, `writes`, `approvals` and `caught_loop_limits`.
    counts: dict[str, int] = field(default_factory=dict)
    agent_decisions: Object = field(default_factory=dict)
    initiator: str | None = None
    approvers: list[str] = field(default_factory=list)
    has_had_approval_host: bool = False
    # The entries of the external writes whose outcome is not known, by effect id.
    unknown_writes: dict[str, Write] = field(default_factory=dict)
    ending: RunEnding | None = None
    # The earlier endings, from each of which a retry went on.
    retried: list[RunEnding] = field(default_factory=list)
    # What a person said of writes of unknown outcome: `effect_id`, `is_applied`, `value` and `at`.
    stated_outcomes: list[Object] = field(default_factory=list)
    # The approvals, decisions and writes that a retry replaced, for reports. No replay reads them. Each has
    # its `record`, `branch`, `tick` and `replaced_at`, and the tick that it now comes `before`.
    replaced: list[Object] = field(default_factory=list)

    @classmethod
    def from_json(cls, stored: Object) -> Progress:
        typed: Object = {
            "waits": [wait_from_json(wait)._asdict() for wait in stored.get("waits", ())],
            "unknown_writes": {
                key: Write.from_json(one) for key, one in stored.get("unknown_writes", {}).items()
            },
            "ending": RunEnding.from_json(stored["ending"]) if stored.get("ending") else None,
            "retried": list(map(RunEnding.from_json, stored.get("retried", ()))),
        }
        return cls(**stored | typed)

    def to_json(self) -> Object:
        return vars(self) | {
            "unknown_writes": {key: write.json for key, write in self.unknown_writes.items()},
            "ending": self.ending and self.ending.to_json(),
            "retried": [ending.to_json() for ending in self.retried],
        }

    def count(self, name: str) -> int:
        self.counts[name] = self.counts.get(name, 0) + 1
        return self.counts[name]


class Journal:
    """One run's journal in memory, and its file once it has been committed."""

    def __init__(self, path: Path, header: Header, air: str, progress: Progress) -> None:
        self.path = path
        self.header = header
        self.air = air
        self.progress = progress
        # How many ticks each branch has passed, and what happened at those that are not plain computation.
        self.frontier: dict[str, int] = {}
        self.records: dict[Place, Object] = {}
        # The texts of `show`, for whoever picks the run up later.
        self.messages: list[str] = []
        # The trace events that the next commit adds. Only `trace_events` reads them back.
        self.staged_events: list[Object] = []
        self._moved: dict[str, int] = {}
        self._staged: dict[Place, Object] = {}
        self._discarded: list[Place] = []
        self._staged_exchanges: list[Exchange] = []
        self._stored_messages = 0
        self._stored_version = VERSION
        self._has_events_table = False
        # Whether the connection is set to sync its commits. None until it has been set.
        self._is_syncing: bool | None = None
        # An earlier commit must yet be made to survive a power loss, by the next one or by `sync`.
        self.is_sync_due = False
        self._database: sqlite3.Connection | None = None

    @classmethod
    def open(cls, path: Path) -> Journal:
        with _as_journal_error():
            database = connect(path)
            try:
                # One transaction, since the run's own process may commit between two queries.
                database.execute("BEGIN")
                facts = _facts(database, "header", "air", "progress")
                journal = cls(
                    path, Header(**facts["header"]), facts["air"], Progress.from_json(facts["progress"])
                )
                journal.frontier = dict(database.execute("SELECT id, tick FROM branches"))
                rows = database.execute("SELECT branch, tick, json FROM records")
                journal.records = {(branch, tick): json.loads(text) for branch, tick, text in rows}
                journal._stored_version = _version(database)
                if journal._stored_version > 1:
                    texts = database.execute("SELECT json FROM messages ORDER BY position")
                    journal.messages = [json.loads(text) for (text,) in texts]
                    journal._stored_messages = len(journal.messages)
                else:
                    journal._credit_model()
                database.rollback()
            except BaseException:
                database.close()
                raise
        journal._database = database
        return journal

    def _credit_model(self) -> None:
        """Names the model in the decisions of version 1, which has it only in the run's options.

        The next commit stores that, since a resume may then name another model or a provider.
        """
        if model := self.progress.options.get("model"):
            for place, record in list(self.records.items()):
                if record["what"] == "decision" and record.get("begun"):
                    self.stage(*place, record | {"begun": record["begun"] | {"model": model}})

    @property
    def is_on_disk(self) -> bool:
        return self._database is not None

    def advance(self, branch: str, tick: int) -> None:
        self.frontier[branch] = self._moved[branch] = tick

    def stage(self, branch: str, tick: int, record: Object) -> None:
        self.records[branch, tick] = self._staged[branch, tick] = record

    def stage_exchange(self, exchange: Exchange) -> None:
        self._staged_exchanges.append(exchange)

    def rewind(self, branch: str, tick: int) -> None:
        """Forgets what a branch did after a tick."""
        for later in range(tick + 1, self.frontier[branch] + 1):
            self.records.pop((branch, later), None)
            self._staged.pop((branch, later), None)
            self._discarded.append((branch, later))
        self.advance(branch, tick)

    def writes(self) -> list[Write]:
        """The external writes that were made or may have been, in the order of their dispatch."""
        found = filter(None, map(write_in, self.records.values()))
        return sorted(found, key=lambda write: write.effect_index)

    def commit(self, *, must_survive_power_loss: bool = False) -> None:
        """Stores what is staged in one transaction. Every commit survives the death of the process."""
        with _as_journal_error(), ExitStack() as undoing:
            database = self._database or _created(self.path, undoing)
            self._set_syncing(database, must_survive_power_loss or self.is_sync_due)
            with database:
                if self._database is None:
                    database.executescript(_TABLES)
                    fixed = [("header", _json_text(self.header._asdict())), ("air", _json_text(self.air))]
                    database.executemany(_SET_FACT, fixed)
                elif self._stored_version == 1:
                    database.executescript(_FROM_VERSION_1)
                self._store_staged(database)
            undoing.pop_all()
        self._database, self._moved, self._staged, self._discarded = database, {}, {}, []
        self._stored_messages, self._stored_version = len(self.messages), VERSION
        self._has_events_table |= bool(self.staged_events)
        self.staged_events, self._staged_exchanges = [], []
        self.is_sync_due = False

    def sync(self) -> None:
        """Makes all commits so far survive a power loss, if that is due. It stores nothing that is staged."""
        if self._database and self.is_sync_due:
            with _as_journal_error():
                self._set_syncing(self._database, True)
                # SQLite syncs its log, with every earlier commit in it, only for a commit that writes a page.
                self._database.execute(f"PRAGMA user_version = {self._stored_version}")
            self.is_sync_due = False

    def _set_syncing(self, database: sqlite3.Connection, is_syncing: bool) -> None:
        if database is not self._database or is_syncing != self._is_syncing:
            database.execute(f"PRAGMA synchronous = {'FULL' if is_syncing else 'NORMAL'}")
            self._is_syncing = is_syncing

    def _store_staged(self, database: sqlite3.Connection) -> None:
        database.execute(_SET_FACT, ("progress", _json_text(self.progress.to_json())))
        for moved in self._moved.items():
            database.execute(_SET_TICK, moved)
        for place in self._discarded:
            database.execute("DELETE FROM records WHERE branch = ? AND tick = ?", place)
        for place, record in self._staged.items():
            database.execute("INSERT OR REPLACE INTO records VALUES (?, ?, ?)", (*place, _json_text(record)))
        for position in range(self._stored_messages, len(self.messages)):
            text = _json_text(self.messages[position])
            database.execute("INSERT OR REPLACE INTO messages VALUES (?, ?)", (position, text))
        if self.staged_events:
            if not self._has_events_table:
                database.execute(_EVENTS)
            database.execute("INSERT INTO events (json) VALUES (?)", [_json_text(self.staged_events)])
        exchanges.store(database, self._staged_exchanges)

    def close(self) -> None:
        if self._database:
            self._database.close()


def write_in(record: Object) -> Write | None:
    """A record's write with its arguments, if it was made or may have been."""
    begun = record.get("begun") or {}
    if (entry := begun.get("effect")) is None or entry["state"] == "not_applied":
        return None
    state = "applied" if entry["state"] == "applied" else "unknown"
    return Write.from_json(entry | {"state": state, "arguments": begun.get("arguments")})


def never_began(path: Path) -> bool:
    """Whether the file is only what a kill during a first commit leaves. Nothing was dispatched then."""
    try:
        with closing(connect(path)) as database:
            return _version(database) == 0 and not database.execute("SELECT 1 FROM sqlite_master").fetchone()
    except sqlite3.Error:
        return False


def summary(path: Path) -> tuple[Header, Progress]:
    """Reads a journal's header and progress. It needs no lock, and reads no record."""
    with _as_journal_error():
        database = connect(path)
        try:
            facts = _facts(database, "header", "progress")
        finally:
            database.close()
        return Header(**facts["header"]), Progress.from_json(facts["progress"])


def trace_events(path: Path) -> list[Object]:
    """Reads the trace events of all a run's segments. It needs no lock. Version 1 kept none."""
    with _as_journal_error(), closing(connect(path)) as database:
        if not database.execute("SELECT 1 FROM sqlite_master WHERE name = 'events'").fetchone():
            return []
        rows = database.execute("SELECT json FROM events ORDER BY position")
        return [event for (text,) in rows for event in json.loads(text)]


def read_exchanges(path: Path, *, with_prompts: bool | Container[str] = True) -> list[Exchange]:
    """Reads a run's exchanges with models, oldest first. It needs no lock.

    The prompts are most of their size, so they can be left empty, for all or for all but some event ids.
    """
    with _as_journal_error(), closing(connect(path)) as database:
        database.execute("BEGIN")
        _check_version(database)
        return exchanges.load(database, with_prompts)


def remove(path: Path) -> None:
    for ending in ("", "-wal", "-shm", "-journal"):
        file_changes.delete(path.with_name(path.name + ending))


@contextmanager
def _as_journal_error() -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        raise JournalError(getattr(error, "strerror", None) or str(error)) from error
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise JournalError("it is damaged") from error


def _json_text(value: Value) -> str:
    """Writes JSON several times faster than `json`, which was the largest cost of a commit."""
    # Reading a journal must not load pydantic. A run has loaded it already.
    from pydantic_core import PydanticSerializationError, to_json

    try:
        return to_json(value).decode()
    except PydanticSerializationError:
        # It refuses deep nesting, and half of a surrogate pair, such as a path that is not UTF-8 has.
        return json.dumps(value)


def _created(path: Path, undoing: ExitStack) -> sqlite3.Connection:
    """Creates the file, and removes it if the first commit fails, so that its id can be used again."""
    # SQLite gives its other files the mode of this one.
    path.touch(mode=0o600, exist_ok=False)
    undoing.callback(remove, path)
    database = connect(path)
    undoing.callback(database.close)
    database.execute(f"PRAGMA page_size = {_PAGE_BYTES}")
    database.execute("PRAGMA journal_mode = WAL")
    return database


def _version(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])


def _check_version(database: sqlite3.Connection) -> None:
    if not 1 <= (version := _version(database)) <= VERSION:
        raise JournalError("a later release wrote it" if version > VERSION else "its run never began")


def _facts(database: sqlite3.Connection, *names: str) -> Object:
    _check_version(database)
    query = f"SELECT name, json FROM facts WHERE name IN ({', '.join('?' * len(names))})"
    return {name: json.loads(text) for name, text in database.execute(query, names)}
