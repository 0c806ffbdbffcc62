"""A run that has happened, as far as a scenario needs it. It is JSON, so another process can be given it."""

from __future__ import annotations

from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from touba_core.base.refs import ref_kind, value_name
from touba_core.runtime.state.journal import Journal
from touba_core.runtime.values import Object, Value

WARNING = (
    "A scenario holds the run's values: its inputs, the replies of tools and models, and who decided what. "
    "They may be personal or confidential, so read the file before you share or commit it."
)


class PastRun(NamedTuple):
    air: str
    origin: str | None
    entry: str
    inputs: Object
    # Empty, or else it has the body of a request under `payload`.
    payload: Object
    options: Object
    agent_decisions: Object
    # Each with its branch and its tick. They never hold a secret's value.
    records: list[tuple[str, int, Object]]
    # The code with which it failed, if that is known.
    failure: str | None = None


def unjournalled(air: str, origin: str | None, entry: str, given: Value, options: Object) -> PastRun:
    """Describes a run that neither dispatched nor waited. `given` is its inputs, or its event."""
    payload = {}
    if ref_kind(entry) == "trigger":
        payload, given = {key: given[key] for key in ("payload",) if key in given}, given.get("arguments")
    named = given if isinstance(given, dict) else {}
    inputs = {value_name(name): value for name, value in named.items()}
    return PastRun(air, origin, entry, inputs, payload, options, {}, [])


def journalled(path: Path) -> PastRun:
    """Reads a run's journal, or raises `JournalError`. The file is always consistent, so it takes no lock."""
    with closing(Journal.open(path)) as journal:
        header, progress = journal.header, journal.progress
        records = [(branch, tick, record) for (branch, tick), record in journal.records.items()]
    accepted = (record["value"] for *_, record in records if record["what"] == "event" and "value" in record)
    given = next(accepted, header.event) if header.event else header.inputs
    run = unjournalled(journal.air, header.origin, header.entry_ref, given, progress.options)
    return run._replace(agent_decisions=progress.agent_decisions, records=records)
