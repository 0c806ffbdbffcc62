"""What comes of a scenario, as plain data that can cross from one process to another."""

from __future__ import annotations

from typing import Any, NamedTuple

from touba_core.manifest.problems import JsonPath


class Mismatch(NamedTuple):
    # To the part of the scenario that does not hold.
    path: JsonPath
    message: str
    # The statement that it is about.
    node_id: str | None = None
    # What was expected and what was found.
    values: tuple[Any, Any] | None = None


class Verdict(NamedTuple):
    mismatches: list[Mismatch]
    # A node's id, the role of one of its edges or "" for the node itself, and a count.
    visits: list[tuple[str, str, int]]
    seconds: float

    @classmethod
    def from_json(cls, value: list[Any]) -> Verdict:
        mismatches, visits, seconds = value
        return cls([Mismatch(tuple(path), *rest) for path, *rest in mismatches], visits, seconds)
