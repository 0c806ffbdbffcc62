"""The two files that runs share. Each has a table of our own, whose name holds its version, since the
reference toolchain may keep its private tables at the same path."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from touba_core.runtime.trace import now
from touba_core.runtime.values import Object, compact

_EVENTS = "touba_lsp_trigger_events_v1"
_EFFECTS = "touba_lsp_effects_v1"


@contextmanager
def _transaction(path: Path) -> Iterator[sqlite3.Connection]:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(mode=0o600)
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("BEGIN IMMEDIATE")
        yield database


def accept_event(path: Path, trigger_ref: str, event_id: str, most_a_day: int) -> tuple[bool, int]:
    """Whether it is a replay, and how many came before it this UTC day. One that passes is recorded."""
    today = now().partition("T")[0]
    with _transaction(path) as database:
        database.execute(f"CREATE TABLE IF NOT EXISTS {_EVENTS} (ref, id, day, PRIMARY KEY (ref, id))")
        database.execute(f"CREATE INDEX IF NOT EXISTS {_EVENTS}_by_day ON {_EVENTS} (ref, day)")
        count = f"SELECT count(*) FROM {_EVENTS} WHERE ref = ? AND"
        (repeats,) = database.execute(f"{count} id = ?", (trigger_ref, event_id)).fetchone()
        (earlier,) = database.execute(f"{count} day = ?", (trigger_ref, today)).fetchone()
        if not repeats and earlier < most_a_day:
            database.execute(f"INSERT INTO {_EVENTS} VALUES (?, ?, ?)", (trigger_ref, event_id, today))
    return bool(repeats), earlier


def copy_effect(path: Path, entry: Object) -> None:
    with _transaction(path) as database:
        database.execute(f"CREATE TABLE IF NOT EXISTS {_EFFECTS} (effect_id PRIMARY KEY, state, json)")
        row = entry["effect_id"], entry["state"], compact(entry)
        database.execute(f"INSERT OR REPLACE INTO {_EFFECTS} VALUES (?, ?, ?)", row)
