"""What a fixer is given, and what it gives back."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path

from touba_core.base.places import Span
from touba_core.ide.edits import Action, Change, Edit
from touba_core.ide.fixes.site import Site
from touba_core.project.program import Report

# It follows each line whose content the author has yet to choose.
TO_DO = "  # TODO"


class Trust(IntEnum):
    # One of several choices, or a draft that the author must finish.
    OFFERED = 0
    # Very likely what was meant, so one key applies it.
    PREFERRED = 1
    # It guesses nothing and deletes no work, so fix-all applies it unseen.
    SAFE = 2


@dataclass(frozen=True)
class Problem(Site):
    report: Report

    @property
    def at(self) -> Span:
        return Span(self.report.span.start - self.item.offset, self.report.span.end - self.item.offset)


@dataclass(frozen=True)
class Fix:
    title: str
    edits: Sequence[Edit]
    trust: Trust = Trust.OFFERED
    widens_authority: bool = False
    created: Mapping[Path, str] = field(default_factory=dict)

    def action(self, report: Report, *, is_preferred: bool) -> Action:
        return Action(
            self.title,
            Change(joined(self.edits), self.created),
            fixes=report,
            is_preferred=is_preferred,
            widens_authority=self.widens_authority,
        )


# It yields nothing for a problem that is not its own.
Fixer = Callable[[Problem], Iterator[Fix]]


def joined(edits: Iterable[Edit]) -> list[Edit]:
    """Edits that touch become one, since clients disagree on the order of two at one place."""
    found: list[Edit] = []
    for span, text in sorted(edits, key=lambda edit: edit.span):
        if found and (found[-1].span.path, found[-1].span.end) == (span.path, span.start):
            previous = found.pop()
            span, text = span._replace(start=previous.span.start), previous.text + text
        found.append(Edit(span, text))
    return found
