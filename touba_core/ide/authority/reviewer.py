"""Reviews packed subjects, and keeps what the next question about each file can use again."""

from __future__ import annotations

import pickle
from collections.abc import Set
from pathlib import Path

from touba_core.ide.authority.digest import Digest
from touba_core.ide.authority.facts import authority_facts
from touba_core.ide.authority.reports import Report, report_on
from touba_core.ide.authority.review import Comparison, Review
from touba_core.ide.authority.subject import Packed, Subject, sources_of
from touba_core.ide.authority.wording import unaffordable
from touba_core.ide.graphs.drawing import Drawing
from touba_core.ide.graphs.routes import with_routes
from touba_core.project.disk import file_of
from touba_core.project.workspace import Workspace
from touba_core.syntax.source_file import SourceFile


class Reviewer:
    """Each answer is None if the sources no longer make a program, as when a package has gone since."""

    def __init__(self) -> None:
        self._workspace = Workspace()
        self._reviews: dict[Path, tuple[Packed, Review]] = {}
        self._comparisons: dict[Path, Comparison] = {}

    def digest(self, packed: Packed, against: str, open_files: Set[Path]) -> Digest | None:
        self._keep_only(open_files)
        if (review := self._review(packed)) is None:
            return None
        comparison = self._compared(review, against)
        return Digest(
            review.lenses(comparison),
            list(map(unaffordable, review.analysis.shortfalls)),
            {subject: pickle.dumps(facts) for subject, facts in authority_facts(review) if facts},
            comparison.signs if comparison else [],
        )

    def report(self, packed: Packed, against: str, subject: str | None) -> Report | None:
        review = self._review(packed)
        return report_on(review, self._compared(review, against), subject) if review else None

    def routed(self, packed: Packed, drawing: Drawing) -> Drawing | None:
        review = self._review(packed)
        return with_routes(drawing, review.analysis) if review else None

    def _keep_only(self, entries: Set[Path]) -> None:
        for table in (self._reviews, self._comparisons):
            for path in table.keys() - entries:
                del table[path]
        subjects = (one for packed, _ in self._reviews.values() for one in (packed, *packed.importers))
        self._workspace.keep_only({path for one in subjects for path in one.texts})

    def _review(self, packed: Packed) -> Review | None:
        known, review = self._reviews.get(packed.entry, (None, None))
        if known != packed:
            self._workspace.refresh()
            if (subject := self._unpacked(packed)) is None:
                return None
            self._reviews[packed.entry] = packed, (review := Review(subject))
        return review

    def _compared(self, review: Review, against: str) -> Comparison | None:
        if not against:
            return None
        path = review.subject.program.entry.path
        self._comparisons[path] = review.compared(
            against, self._workspace.snapshot, self._comparisons.get(path)
        )
        return self._comparisons[path]

    def _unpacked(self, packed: Packed) -> Subject | None:
        workspace, buffers = self._workspace, self._workspace.snapshot.files.buffers
        workspace.set_scratch_folder(packed.scratch_folder)
        for path in buffers.keys() - packed.texts.keys():
            workspace.close_buffer(path)
        for path, text in packed.texts.items():
            workspace.set_buffer(path, file_of(path, text, self._last_file(path)))
        program = workspace.snapshot.program(packed.entry)
        if program.errors:
            return None
        importers = tuple(filter(None, map(self._unpacked, packed.importers)))
        left_out = packed.importers_left_out + len(packed.importers) - len(importers)
        host = packed.root, packed.manifest, packed.manifest_text
        return Subject(program, sources_of(program), *host, importers, left_out)

    def _last_file(self, path: Path) -> SourceFile | None:
        """Its chunks that have not changed are neither parsed nor checked again."""
        if open_file := self._workspace.snapshot.files.buffers.get(path):
            return open_file
        subjects = (
            one.subject for _, review in self._reviews.values() for one in (review, *review.importers)
        )
        return next((file for one in subjects for its, file in one.sources if its == path), None)
