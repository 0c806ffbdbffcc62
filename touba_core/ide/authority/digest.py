"""What an editor keeps of a review. It needs no AIR, and can be sent to another process."""

from __future__ import annotations

import pickle
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from touba_core.base.codes import Warn
from touba_core.base.places import Ref
from touba_core.ide.authority.sources import Place
from touba_core.project.program import Program, Report

# Each is a title, and whether it tells of changes.
Lenses = tuple[tuple[str, bool], ...]
# Names, each with the statement that goes on from it.
Route = tuple[tuple[str, Place | None], ...]


class Fact(NamedTuple):
    words: str
    route: Route = ()

    def text(self, link: Callable[[str, Place | None], str]) -> str:
        return self.words + " → ".join(link(name, place) for name, place in self.route)


class Unaffordable(NamedTuple):
    ref: str
    message: str

    def warning(self, program: Program) -> Report | None:
        """None if the program no longer has the declaration."""
        ref = Ref.parse(self.ref)
        span = ref and program.locate(ref)
        help = "Raise the budget, or do less in one run."
        return Report(span, Warn.BudgetTooSmall, self.message, help) if span else None


class Digest(NamedTuple):
    # By a declaration's name, or by "" for the module.
    lenses: dict[str, Lenses]
    unaffordable: list[Unaffordable]
    # By a ref or a secret's handle. To unpickle them all at once would hold up a keystroke.
    pickled_facts: dict[str, bytes]
    # The files of the repository that change when the compared ref may have.
    signs: list[Path]
    # Why there are no facts at all, if the program could not be reviewed.
    excuse: str | None = None

    def facts(self, subject: str) -> list[Fact]:
        return pickle.loads(self.pickled_facts[subject]) if subject in self.pickled_facts else []
