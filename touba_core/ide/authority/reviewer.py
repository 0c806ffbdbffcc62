"""The service that the reviewing process runs. It caches what the next request about each file can reuse."""

from __future__ import annotations

import pickle
from collections.abc import Mapping, Set
from dataclasses import replace
from pathlib import Path

from touba_core.base.codes import Warn
from touba_core.base.refs import Ref
from touba_core.compiler.linker import LoweringCache
from touba_core.ide.authority.inputs import (
    MAX_AUTOMATIC_LINES,
    PackedInput,
    ReviewInput,
    ReviewSummary,
    SearchGaps,
    sources_of,
)
from touba_core.ide.authority.review import AuthorityReport, Review, hover_lines, report_on
from touba_core.ide.authority.since import BufferComparer, Compared
from touba_core.ide.graphs.drawing import Drawing
from touba_core.ide.graphs.routes import with_routes
from touba_core.project.disk import file_of
from touba_core.project.tree_cache import TreeCache
from touba_core.project.workspace import Workspace
from touba_core.review.analyses import WarningSet
from touba_core.review.places import LocatedFinding
from touba_core.syntax.source_file import SourceFile


class Reviewer:
    """Answers the server's requests. An answer is None if the program no longer compiles here."""

    def __init__(self) -> None:
        self._trees = TreeCache()
        self._workspace = Workspace(trees=self._trees)
        # Each program is cached separately, so an edit keeps the reviews of those that do not import it.
        self._reviews: dict[Path, tuple[PackedInput, Review]] = {}
        self._related: dict[Path, list[Path]] = {}
        self._comparer = BufferComparer(self._trees)

    def summary(
        self, packed: PackedInput, against: str, open_files: Set[Path], unsaved: Mapping[Path, str]
    ) -> ReviewSummary | None:
        self._keep_only(open_files)
        if (review := self._review(packed)) is None:
            return None
        compared = self._compared(packed, against, unsaved, MAX_AUTOMATIC_LINES)
        return ReviewSummary(
            review.lenses(compared),
            _warnings(review),
            {subject: pickle.dumps(lines) for subject, lines in hover_lines(review) if lines},
            compared.watched if compared else [],
        )

    def report(
        self, packed: PackedInput, against: str, subject: str | None, unsaved: Mapping[Path, str]
    ) -> AuthorityReport | None:
        review = self._review(packed)
        return report_on(review, self._compared(packed, against, unsaved), subject) if review else None

    def routed(self, packed: PackedInput, drawing: Drawing, centre: Ref | None) -> Drawing | None:
        review = self._review(packed)
        return with_routes(drawing, review, centre) if review else None

    def _keep_only(self, entries: Set[Path]) -> None:
        for path in self._related.keys() - entries:
            del self._related[path]
        for path in self._reviews.keys() - set(entries).union(*self._related.values()):
            del self._reviews[path]
        self._workspace.keep_only({path for packed, _ in self._reviews.values() for path in packed.texts})

    def _review(self, packed: PackedInput) -> Review | None:
        self._related[packed.entry] = [other.entry for other in packed.related]
        self._workspace.refresh()
        programs, lowered = (packed._replace(related=(), gaps=SearchGaps()), *packed.related), LoweringCache()
        for path in self._workspace.snapshot.files.buffers.keys() - set[Path]().union(
            *(one.texts for one in programs)
        ):
            self._workspace.close_buffer(path)
        own, *others = (self._alone(one, lowered) for one in programs)
        related, gaps = list(filter(None, others)), packed.gaps
        if len(related) < len(others):
            gaps = replace(gaps, has_unlisted_files=True)
        return own and own.with_related(related, gaps)

    def _alone(self, packed: PackedInput, lowered: LoweringCache) -> Review | None:
        known, review = self._reviews.get(packed.entry, (None, None))
        if known != packed:
            if (given := self._unpacked(packed)) is None:
                return None
            self._reviews[packed.entry] = packed, (review := Review(given, lowered))
        return review

    def _compared(
        self, packed: PackedInput, against: str, unsaved: Mapping[Path, str], max_lines: int | None = None
    ) -> Compared | None:
        return (
            self._comparer.compare(packed.entry, against, unsaved, packed.texts, max_lines)
            if against
            else None
        )

    def _unpacked(self, packed: PackedInput) -> ReviewInput | None:
        """Rebuilds a program. Those of one request share the modules whose texts they have in common."""
        workspace = self._workspace
        if workspace.snapshot.scratch_folder != packed.scratch_folder:
            workspace.set_scratch_folder(packed.scratch_folder)
        for path, text in packed.texts.items():
            if (buffer := workspace.snapshot.files.buffers.get(path)) is None or buffer.text != text:
                workspace.set_buffer(path, self._file(path, text, is_entry=path == packed.entry))
        program = workspace.snapshot.program(packed.entry)
        if program.errors:
            return None
        return ReviewInput(
            program, sources_of(program), packed.root, packed.manifest, packed.manifest_text, packed.limits
        )

    def _file(self, path: Path, text: str, *, is_entry: bool) -> SourceFile:
        last = self._last_file(path)
        if last and last.text == text:
            return last
        file = file_of(path, text, last)
        # Every review lowers all of its entry, but little of what that imports.
        return file if is_entry else self._trees.evictable(file)

    def _last_file(self, path: Path) -> SourceFile | None:
        """Finds a file's last version, whose unchanged chunks need not be parsed or checked again."""
        if open_file := self._workspace.snapshot.files.buffers.get(path):
            return open_file
        inputs = (review.input for _, review in self._reviews.values())
        return next((file for one in inputs for its, file in one.sources if its == path), None)


def _warnings(review: Review) -> list[LocatedFinding]:
    warnings, program = WarningSet(), review.input.program
    warnings.add(review.analysis, program)
    for caller in review.related:
        warnings.count_callers(caller.analysis, caller.input.program)
    # A file that was not searched may call it after an approval.
    is_partial = review.input.gaps.concern(program.entry.name)
    return [one for one in warnings if not (is_partial and one.code is Warn.NoPreviousApproval)]
