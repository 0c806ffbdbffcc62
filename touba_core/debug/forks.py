"""The journal of a run as it was at one of its waits."""

from __future__ import annotations

from copy import deepcopy

from touba_core.debug.timeline import Timeline, Waited
from touba_core.runtime.state.journal import Journal
from touba_core.runtime.values import Object


def journal_at(waited: Waited, original: Journal, timeline: Timeline) -> Journal:
    progress = deepcopy(waited.progress)
    progress.waits, progress.unknown_writes = [waited.wait._asdict()], {}
    journal = Journal(original.path, original.header, original.air, progress)
    ended = (thread for thread in timeline.threads if thread.has_ended_by(waited.moment))
    frontier = journal.frontier = {thread.branch_id: thread.last_tick for thread in ended}
    frontier |= {name: tick - 1 for name, (tick, _) in waited.frontier.items()}
    journal.records = {
        (name, tick): record
        for (name, tick), record in original.records.items()
        if tick <= frontier.get(name, 0)
    }
    for name, (tick, last) in waited.frontier.items():
        frontier[name] = tick
        if last and _is_kept(last):
            journal.records[name, tick] = last
    return journal


def _is_kept(record: Object) -> bool:
    """A tool that was under way is played afresh, and an approval is asked anew.

    A group must keep its width, and a decision has been paid for.
    """
    return "value" in record or "ending" in record or record["what"] in ("group", "decision")
