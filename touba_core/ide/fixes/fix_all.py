"""Applies every safe fix in a file, as one change."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
from pathlib import Path

from touba_core.base.codes import Hint
from touba_core.base.places import FileSpan
from touba_core.ide.edits import Action, Change, Edit, applied
from touba_core.ide.fixes.fix import Fix, Problem, Trust, joined
from touba_core.ide.fixes.quick import SAFE_FIXERS, problem_of
from touba_core.ide.fixes.unused_imports import harmless, is_commented, removal_of
from touba_core.project.program import in_file_order
from touba_core.project.snapshot import Snapshot
from touba_core.syntax.source_file import SourceFile

# A line shows one syntax error at a time, so a round may uncover work for the next.
_MOST_ROUNDS = 10
# Each fix checks its declaration again, so one huge declaration full of slips would take quadratic time.
_MOST_CHARACTERS_TRIED = 400_000


def fix_all(snapshot: Snapshot, path: Path) -> Action | None:
    fixed, rounds = snapshot, _Rounds(path)
    for _ in range(_MOST_ROUNDS):
        edits = rounds.next_edits(fixed)
        if not edits:
            break
        fixed = applied(fixed, Change(edits))
    edits = (
        list(_difference(path, snapshot.source(path), fixed.source(path))) if fixed is not snapshot else []
    )
    return Action("Apply all safe fixes", Change(edits), "source.fixAll") if edits else None


class _Rounds:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._characters_left = _MOST_CHARACTERS_TRIED

    def next_edits(self, snapshot: Snapshot) -> list[Edit]:
        """Of fixes that stay clear of each other. The others wait for the next round."""
        path = self._path
        reports = in_file_order([*snapshot.program(path).errors, *snapshot.advice(path)])
        problems = [problem_of(snapshot, report) for report in reports if report.span.path == path]
        edits = _import_removals(
            [
                problem
                for problem in problems
                if problem.report.code is Hint.UnusedImport and not is_commented(problem)
            ]
        )
        taken = _offsets(edits)
        for problem in problems:
            if problem.report.code is Hint.UnusedImport or self._characters_left < 0:
                continue
            fix = self._safe_fix(problem)
            if fix and taken.isdisjoint(offsets := _offsets(fix.edits)):
                taken |= offsets
                edits += fix.edits
        return joined(edits)

    def _safe_fix(self, problem: Problem) -> Fix | None:
        fixes = [fix for fixer in SAFE_FIXERS for fix in fixer(problem)]
        self._characters_left -= len(fixes) * len(problem.item.chunk.text)
        return next((fix for fix in fixes if fix.trust is Trust.SAFE and not fix.widens_authority), None)


def _offsets(edits: Iterable[Edit]) -> set[int]:
    return {at for span, _ in edits for at in range(span.start, span.end + 1)}


def _import_removals(unused: list[Problem]) -> list[Edit]:
    return _apart(harmless(unused[0], list(map(removal_of, unused)), _apart)) if unused else []


def _apart(edits: list[Edit]) -> list[Edit]:
    """Two neighbours would both take the comma or the blank line beside them."""
    kept: list[Edit] = []
    for edit in edits:
        if not kept or kept[-1].span.end < edit.span.start:
            kept.append(edit)
    return kept


def _difference(path: Path, old: SourceFile, new: SourceFile) -> Iterator[Edit]:
    """An edit for each chunk that changed, so that cursors and marks elsewhere stay put."""
    old_texts, new_texts = ([chunk.text for chunk in file.chunks] for file in (old, new))
    for _, first, last, new_first, new_last in SequenceMatcher(None, old_texts, new_texts).get_opcodes():
        before, after = old_texts[first:last], new_texts[new_first:new_last]
        if len(before) != len(after):
            before, after = ["".join(before)], ["".join(after)]
        start = old.offsets[first]
        for text, replacement in zip(before, after, strict=True):
            if text != replacement:
                yield Edit(FileSpan(path, start, start + len(text)), replacement)
            start += len(text)
