"""All that has entered one run from outside, in a private SQLite file.

Records are staged in memory and committed together with the run's counters and with how far each branch has
come, so the file always holds one moment of the run. A run that neither dispatches nor waits leaves no file.
"""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from touba_core.runtime.outcome import Wait
from touba_core.runtime.values import Object, Value, compact

VERSION = 1

_TABLES = f"""
    BEGIN;
    CREATE TABLE facts (name TEXT PRIMARY KEY, json TEXT NOT NULL);
    CREATE TABLE branches (id TEXT PRIMARY KEY, tick INTEGER NOT NULL);
    CREATE TABLE records (branch TEXT, tick INTEGER, json TEXT NOT NULL, PRIMARY KEY (branch, tick));
    PRAGMA user_version = {VERSION};
"""


class JournalError(Exception):
    """The message says what is wrong with the file."""


class Header(NamedTuple):
    run_id: str
    entry_ref: str
    inputs: Value
    event: Value
    # The ids of approvals and invocations are derived from it, so that a replay finds the same.
    seed: str
    # The file that was run, against which the AIR's `source_id`s can be placed.
    origin: str | None
    started_at: str


@dataclass
class Progress:
    status: Literal["running", "waiting", "finished"] = "running"
    generation: int = 0
    options: Object = field(default_factory=dict)
    waits: list[Object] = field(default_factory=list)
    next_event_index: int = 0
    elapsed_ms: float = 0
    limits: dict[str, int] = field(default_factory=dict)
    # By the kind of budget, and also `calls`, `effects`, `writes` and `approvals`.
    counts: dict[str, int] = field(default_factory=dict)
    agent_decisions: Object = field(default_factory=dict)
    initiator: str | None = None
    approvers: list[str] = field(default_factory=list)
    has_had_approval_host: bool = False
    # The entries of the external writes whose outcome is not known, by effect id.
    unknown_writes: dict[str, Object] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # It raises `TypeError` for a wait that has other keys.
        self.waits = [Wait(**wait)._asdict() for wait in self.waits]

    def count(self, name: str) -> int:
        self.counts[name] = self.counts.get(name, 0) + 1
        return self.counts[name]


class Journal:
    def __init__(self, path: Path, header: Header, air: str, progress: Progress) -> None:
        self.path = path
        self.header = header
        self.air = air
        self.progress = progress
        # How many ticks each branch has passed, and what happened at those that are not plain computation.
        self.frontier: dict[str, int] = {}
        self.records: dict[tuple[str, int], Object] = {}
        self._moved: dict[str, int] = {}
        self._staged: dict[tuple[str, int], Object] = {}
        self._database: sqlite3.Connection | None = None

    @classmethod
    def open(cls, path: Path) -> Journal:
        with _as_journal_error():
            database = _connected(path)
            try:
                facts = _facts(database, "header", "air", "progress")
                journal = cls(path, Header(**facts["header"]), facts["air"], Progress(**facts["progress"]))
                journal.frontier = dict(database.execute("SELECT id, tick FROM branches"))
                rows = database.execute("SELECT branch, tick, json FROM records")
                journal.records = {(branch, tick): json.loads(text) for branch, tick, text in rows}
            except BaseException:
                database.close()
                raise
        journal._database = database
        return journal

    @property
    def is_on_disk(self) -> bool:
        return self._database is not None

    def advance(self, branch: str, tick: int) -> None:
        self._moved[branch] = tick

    def stage(self, branch: str, tick: int, record: Object) -> None:
        self.records[branch, tick] = self._staged[branch, tick] = record

    def commit(self, *, must_survive_power_loss: bool = False) -> None:
        """Any commit survives the death of the process."""
        with _as_journal_error(), ExitStack() as undoing:
            database = self._database or _created(self.path, undoing)
            database.execute(f"PRAGMA synchronous = {'FULL' if must_survive_power_loss else 'NORMAL'}")
            facts: Object = {"progress": asdict(self.progress)}
            with database:
                if self._database is None:
                    database.executescript(_TABLES)
                    facts |= {"header": self.header._asdict(), "air": self.air}
                replace = "INSERT OR REPLACE INTO"
                database.executemany(
                    f"{replace} facts VALUES (?, ?)", [(k, json.dumps(v)) for k, v in facts.items()]
                )
                database.executemany(f"{replace} branches VALUES (?, ?)", self._moved.items())
                rows = [(*place, compact(record)) for place, record in self._staged.items()]
                database.executemany(f"{replace} records VALUES (?, ?, ?)", rows)
            undoing.pop_all()
        self._database, self._moved, self._staged = database, {}, {}

    def close(self) -> None:
        if self._database:
            self._database.close()


def summary(path: Path) -> tuple[Header, Progress]:
    """It needs no lock, and reads no record."""
    with _as_journal_error():
        database = _connected(path)
        try:
            facts = _facts(database, "header", "progress")
        finally:
            database.close()
        return Header(**facts["header"]), Progress(**facts["progress"])


def remove(path: Path) -> None:
    for ending in ("", "-wal", "-shm"):
        with suppress(OSError):
            path.with_name(path.name + ending).unlink()


@contextmanager
def _as_journal_error() -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        raise JournalError(getattr(error, "strerror", None) or str(error)) from error
    except (ValueError, TypeError, KeyError) as error:
        raise JournalError("it is damaged") from error


def _connected(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.as_uri()}?mode=rw", uri=True)


def _created(path: Path, undoing: ExitStack) -> sqlite3.Connection:
    """A file whose first commit fails must go, or its id could be neither resumed nor used again."""
    # SQLite gives its other files the mode of this one.
    path.touch(mode=0o600, exist_ok=False)
    undoing.callback(remove, path)
    database = _connected(path)
    undoing.callback(database.close)
    database.execute("PRAGMA journal_mode = WAL")
    return database


def _facts(database: sqlite3.Connection, *names: str) -> Object:
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if version != VERSION:
        raise JournalError("a later release wrote it" if version > VERSION else "its run never began")
    query = f"SELECT name, json FROM facts WHERE name IN ({', '.join('?' * len(names))})"
    return {name: json.loads(text) for name, text in database.execute(query, names)}
