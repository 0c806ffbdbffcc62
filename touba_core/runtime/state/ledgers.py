"""The two SQLite files that runs share: the accepted trigger events, and the effect journal.

Each has tables of our own, whose names hold their versions, since the reference toolchain may keep its
private tables at the same path.
"""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from touba_core.runtime.errors import Authority, RunError
from touba_core.runtime.state.databases import connect
from touba_core.runtime.trace import now
from touba_core.runtime.values import Object, compact

_EVENTS = "touba_lsp_trigger_events_v1"
_EVENT_RUNS = "touba_lsp_trigger_runs_v1"
_EFFECTS = "touba_lsp_effects_v1"

_RUN_OF_EFFECT = "json_extract(json, '$.effect_scope_id')"
# In `parallel`, numbers depend on timing, so two writes of branches are compared by their places instead.
# The same call counts also after the program was edited, which gives it another effect id.
_IN_THE_SAME_PLACE = f"""
    {_RUN_OF_EFFECT} = :effect_scope_id
    AND coalesce(
        json_extract(json, '$.branch_place') = :branch_place,
        json_extract(json, '$.effect_index') = :effect_index
    )
    AND (
        json_extract(json, '$.air_digest') = :air_digest
        OR (
            json_extract(json, '$.call_digest') = :call_digest
            AND json_extract(json, '$.entry_ref') = :entry_ref
            AND state != 'not_applied'
        )
    )
"""


class EventClaim(NamedTuple):
    """A run's claim to be the only one that accepts an event."""

    trigger_ref: str
    event_id: str
    run_id: str
    # Tells this run from another that was given the same id.
    run_seed: str


class EventHistory(NamedTuple):
    """What the ledger knew of an event and its trigger before a claim."""

    # Another run has accepted the event. Its id is None if the ledger does not say.
    is_replay: bool
    run_id: str | None
    # How many other events of the trigger were accepted this UTC day.
    earlier_today: int


@contextmanager
def _transaction(path: Path) -> Iterator[sqlite3.Connection]:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(mode=0o600)
    with closing(connect(path)) as database, database:
        database.execute("BEGIN IMMEDIATE")
        yield database


def accept_event(
    path: Path, claim: EventClaim, max_per_day: int, journal: Callable[[], None]
) -> EventHistory:
    """Records an event that is no replay and is within the day's limit.

    `journal` stores the run first, so that no event is ever used up without a run that can be continued.
    """
    today, key = now().partition("T")[0], (claim.trigger_ref, claim.event_id)
    with _transaction(path) as database:
        database.execute(f"CREATE TABLE IF NOT EXISTS {_EVENTS} (ref, id, day, PRIMARY KEY (ref, id))")
        database.execute(f"CREATE INDEX IF NOT EXISTS {_EVENTS}_by_day ON {_EVENTS} (ref, day)")
        database.execute(
            f"CREATE TABLE IF NOT EXISTS {_EVENT_RUNS} (ref, id, run, seed, PRIMARY KEY (ref, id))"
        )
        joined = f"{_EVENTS} LEFT JOIN {_EVENT_RUNS} USING (ref, id)"
        owner = database.execute(f"SELECT run, seed FROM {joined} WHERE ref = ? AND id = ?", key).fetchone()
        if owner:
            return EventHistory(owner[1] != claim.run_seed, owner[0], 0)
        count = f"SELECT count(*) FROM {_EVENTS} WHERE ref = ? AND day = ?"
        (earlier,) = database.execute(count, (claim.trigger_ref, today)).fetchone()
        if earlier < max_per_day:
            journal()
            database.execute(f"INSERT INTO {_EVENTS} VALUES (?, ?, ?)", (*key, today))
            database.execute(f"INSERT OR REPLACE INTO {_EVENT_RUNS} VALUES (?, ?, ?, ?)", claim)
    return EventHistory(False, None, earlier)


def recorded_effect(path: Path, entry: Object) -> Object | None:
    """The row of the same write, if an earlier run with this id sent it. Raises if it was another."""
    with _transaction(path) as database:
        return _row_of(database, entry)


def copy_effect(path: Path, entry: Object) -> None:
    """Stores a write's entry. It never replaces another request, nor the record that a write was applied."""
    with _transaction(path) as database:
        row = _row_of(database, entry)
        if row is None or row["state"] != "applied":
            values = entry["effect_id"], entry["state"], compact(entry)
            database.execute(f"INSERT OR REPLACE INTO {_EFFECTS} VALUES (?, ?, ?)", values)


def _row_of(database: sqlite3.Connection, entry: Object) -> Object | None:
    database.execute(f"CREATE TABLE IF NOT EXISTS {_EFFECTS} (effect_id PRIMARY KEY, state, json)")
    database.execute(f"CREATE INDEX IF NOT EXISTS {_EFFECTS}_by_run ON {_EFFECTS} ({_RUN_OF_EFFECT})")
    select, keys = f"SELECT json FROM {_EFFECTS} WHERE", {"branch_place": None, "call_digest": None} | entry
    found = (
        database.execute(f"{select} effect_id = :effect_id", keys).fetchone()
        or database.execute(f"{select} {_IN_THE_SAME_PLACE}", keys).fetchone()
    )
    row: Object | None = json.loads(found[0]) if found else None
    if row and any(row[key] != entry[key] for key in ("entry_ref", "request_digest")):
        message = (
            "This write was not sent. The effect journal has a different request, or one from another "
            f"version of the program, at the same position in the run `{row['effect_scope_id']}`."
        )
        raise RunError(Authority.EffectRequestConflict, message, effect_id=row["effect_id"])
    return row
