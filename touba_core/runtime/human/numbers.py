"""The short numbers by which a person names a run's approvals.

An approval takes the next number when it is first requested, and its record keeps it. The counter is
committed with the record and never goes back, so a number that has been shown always names one request.

Listing runs imports this module, so it must not load AIR's model or pydantic.
"""

from __future__ import annotations

from touba_core.base.refs import WaitId
from touba_core.runtime.state.journal import Journal, Place
from touba_core.runtime.values import Object


def approval_numbered(journal: Journal, number: int) -> Object | None:
    """The record of an approval. None if no request has had this number, or a retry has replaced it."""
    requests = _requests(journal).values()
    return next((record for record in requests if record["begun"].get("number") == number), None)


def number_old_approvals(journal: Journal) -> None:
    """Numbers, in memory, the approvals of a journal that was written before they had numbers.

    Every reader arrives at the same numbers, and the run's next commit stores them.
    """
    old = {place: record for place, record in _requests(journal).items() if "number" not in record["begun"]}
    in_order = sorted(old, key=lambda place: (old[place]["begun"]["created_at"], place))
    numbers = {place: number for number, place in enumerate(in_order, 1)}
    for place, number in numbers.items():
        journal.stage(*place, old[place] | {"begun": old[place]["begun"] | {"number": number}})
    for wait in journal.progress.waits if numbers else ():
        if (named := WaitId.parse(wait["id"])) and (named.branch, named.tick) in numbers:
            wait["number"] = numbers[named.branch, named.tick]


def _requests(journal: Journal) -> dict[Place, Object]:
    records = journal.records.items()
    return {place: record for place, record in records if record["what"] == "approval" and record["begun"]}
