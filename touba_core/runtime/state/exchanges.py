"""A run's exchanges with models, and the two tables in which its journal keeps them.

A replay never reads them, so they are no part of its records. The tables are made with the first exchange,
and a journal without them has none.
"""

from __future__ import annotations

import hashlib
import json
import re
import sqlite3
from collections.abc import Container, Iterable
from typing import Literal, NamedTuple

from touba_core.runtime.values import Object

# Once the journal is this large, an exchange keeps only its tokens and its time.
MAX_JOURNAL_BYTES = 64 * 1024 * 1024

_TABLES = (
    "CREATE TABLE IF NOT EXISTS exchanges (position INTEGER PRIMARY KEY, json TEXT NOT NULL)",
    "CREATE TABLE IF NOT EXISTS prompt_pieces (digest TEXT PRIMARY KEY, json TEXT NOT NULL)",
)
# Each prompt of an agent repeats its instructions, its inputs and all its earlier observations. Cut at these
# places, a prompt adds only its new observation to the pieces that are stored.
_PIECE_START = re.compile(r'(?=,\{"step_index":|\]\}\Z)|(?<="observations":\[)')


class Message(NamedTuple):
    role: Literal["system", "user", "assistant"]
    text: str


class Exchange(NamedTuple):
    """One request to a model, and what came of it. Its texts are redacted, and may hold any character."""

    agent_ref: str
    model: str
    # Where the decision that it asked for is in the journal's records.
    branch: str
    tick: int
    # These two count from 0, as in a trace.
    step: int
    attempt: int
    # The `agent_decision_provider_call_attempted` event of the run's trace.
    event_id: str | None
    started_at: str
    duration_ms: int
    # None if the server did not say.
    input_tokens: int | None
    output_tokens: int | None
    prompt: list[Message]
    # The text as the model gave it. None if it gave none, or if it is not kept.
    reply: str | None
    # Why the attempt gave no decision.
    problem: str | None = None
    # A sentence that says why the prompt or the reply is not kept.
    omission: str | None = None
    # The call of the agent that it belongs to.
    invocation_id: str | None = None

    @property
    def usage(self) -> str:
        """Its tokens and time, as in "812 tokens in, 40 out, 1.2 s"."""
        seconds = f"{self.duration_ms} ms" if self.duration_ms < 1000 else f"{self.duration_ms / 1000:.1f} s"
        if self.input_tokens is None or self.output_tokens is None:
            return seconds
        return f"{self.input_tokens:,} tokens in, {self.output_tokens:,} out, {seconds}"

    def to_json(self) -> Object:
        return self._asdict() | {"prompt": [message._asdict() for message in self.prompt]}


def store(database: sqlite3.Connection, exchanges: Iterable[Exchange]) -> None:
    """Appends exchanges, within the caller's transaction."""
    for exchange in exchanges:
        for table in _TABLES:
            database.execute(table)
        kept = exchange
        if _size(database) > MAX_JOURNAL_BYTES:
            omission = "The prompt and the reply are not kept, because the run's journal is over 64 MiB."
            kept = exchange._replace(prompt=[], reply=None, omission=omission)
        prompt = [(role, _store_pieces(database, text)) for role, text in kept.prompt]
        row = json.dumps(kept._asdict() | {"prompt": prompt})
        database.execute("INSERT INTO exchanges (json) VALUES (?)", [row])


def _size(database: sqlite3.Connection) -> int:
    query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
    return int(database.execute(query).fetchone()[0])


def _store_pieces(database: sqlite3.Connection, text: str) -> list[str]:
    pieces = map(json.dumps, _PIECE_START.split(text))
    rows = [(hashlib.sha256(piece.encode()).hexdigest()[:24], piece) for piece in pieces]
    database.executemany("INSERT OR IGNORE INTO prompt_pieces VALUES (?, ?)", rows)
    return [digest for digest, _ in rows]


def load(database: sqlite3.Connection, with_prompts: bool | Container[str]) -> list[Exchange]:
    """Reads all exchanges, oldest first, with the prompts of all, of none, or of some event ids."""
    if not database.execute("SELECT 1 FROM sqlite_master WHERE name = 'exchanges'").fetchone():
        return []

    def piece(digest: str) -> str:
        (text,) = database.execute("SELECT json FROM prompt_pieces WHERE digest = ?", [digest]).fetchone()
        return str(json.loads(text))

    found = []
    for (row,) in database.execute("SELECT json FROM exchanges ORDER BY position"):
        stored = json.loads(row)
        is_wanted = with_prompts if isinstance(with_prompts, bool) else stored["event_id"] in with_prompts
        messages = stored["prompt"] if is_wanted else ()
        prompt = [Message(role, "".join(map(piece, digests))) for role, digests in messages]
        found.append(Exchange(**stored | {"prompt": prompt}))
    return found
