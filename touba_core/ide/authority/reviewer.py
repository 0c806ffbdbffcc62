"""The service that the reviewing process runs. It caches what the next request about each file can reuse."""

from __future__ import annotations

import pickle
from collections.abc import Set
from dataclasses import replace
from pathlib import Path

from touba_core.base.refs import Ref
from touba_core.ide.authority.inputs import PackedInput, ReviewInput, ReviewSummary, SearchGaps, sources_of
from touba_core.ide.authority.review import AuthorityReport, Comparison, Review, hover_lines, report_on
from touba_core.ide.graphs.drawing import Drawing
from touba_core.ide.graphs.routes import with_routes
from touba_core.project.disk import file_of
from touba_core.project.workspace import Workspace
from touba_core.review.analyses import located_findings
from touba_core.syntax.source_file import SourceFile


class Reviewer:
    """Answers the server's requests. An answer is None if the program no longer compiles here."""

    def __init__(self) -> None:
        self._workspace = Workspace()
        # Each program is cached separately, so an edit keeps the reviews of those that do not import it.
        self._reviews: dict[Path, tuple[PackedInput, Review]] = {}
        self._related: dict[Path, list[Path]] = {}
        self._comparisons: dict[Path, Comparison] = {}

    def summary(self, packed: PackedInput, against: str, open_files: Set[Path]) -> ReviewSummary | None:
        self._keep_only(open_files)
        if (review := self._review(packed)) is None:
            return None
        comparison = self._compared(review, against)
        return ReviewSummary(
            review.lenses(comparison),
            list(located_findings(review.analysis, review.input.program)),
            {subject: pickle.dumps(lines) for subject, lines in hover_lines(review) if lines},
            comparison.git_files if comparison else [],
        )

    def report(self, packed: PackedInput, against: str, subject: str | None) -> AuthorityReport | None:
        review = self._review(packed)
        return report_on(review, self._compared(review, against), subject) if review else None

    def routed(self, packed: PackedInput, drawing: Drawing, centre: Ref | None) -> Drawing | None:
        review = self._review(packed)
        return with_routes(drawing, review, centre) if review else None

    def _keep_only(self, entries: Set[Path]) -> None:
        for table in (self._related, self._comparisons):
            for path in table.keys() - entries:
                del table[path]
        for path in self._reviews.keys() - set(entries).union(*self._related.values()):
            del self._reviews[path]
        self._workspace.keep_only({path for packed, _ in self._reviews.values() for path in packed.texts})

    def _review(self, packed: PackedInput) -> Review | None:
        self._related[packed.entry] = [other.entry for other in packed.related]
        self._workspace.refresh()
        own, *others = map(self._alone, (packed._replace(related=(), gaps=SearchGaps()), *packed.related))
        related, gaps = list(filter(None, others)), packed.gaps
        if len(related) < len(others):
            gaps = replace(gaps, has_unlisted_files=True)
        return own and own.with_related(related, gaps)

    def _alone(self, packed: PackedInput) -> Review | None:
        known, review = self._reviews.get(packed.entry, (None, None))
        if known != packed:
            if (given := self._unpacked(packed)) is None:
                return None
            self._reviews[packed.entry] = packed, (review := Review(given))
        return review

    def _compared(self, review: Review, against: str) -> Comparison | None:
        if not against:
            return None
        path = review.input.program.entry.path
        self._comparisons[path] = review.compared(
            against, self._workspace.snapshot, self._comparisons.get(path)
        )
        return self._comparisons[path]

    def _unpacked(self, packed: PackedInput) -> ReviewInput | None:
        workspace, buffers = self._workspace, self._workspace.snapshot.files.buffers
        workspace.set_scratch_folder(packed.scratch_folder)
        for path in buffers.keys() - packed.texts.keys():
            workspace.close_buffer(path)
        for path, text in packed.texts.items():
            workspace.set_buffer(path, file_of(path, text, self._last_file(path)))
        program = workspace.snapshot.program(packed.entry)
        if program.errors:
            return None
        return ReviewInput(program, sources_of(program), packed.root, packed.manifest, packed.manifest_text)

    def _last_file(self, path: Path) -> SourceFile | None:
        """Finds a file's last version, whose unchanged chunks need not be parsed or checked again."""
        if open_file := self._workspace.snapshot.files.buffers.get(path):
            return open_file
        inputs = (review.input for _, review in self._reviews.values())
        return next((file for one in inputs for its, file in one.sources if its == path), None)
