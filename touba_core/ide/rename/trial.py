"""Tries a rename out, and compares the project before and after. The checker is the judge of meaning."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import accumulate
from pathlib import Path

from touba_core.base.codes import Error
from touba_core.base.places import FileOffset, FileSpan, Member
from touba_core.ide.edits import Change, applied, by_file
from touba_core.ide.navigation.cursor import pointed_at
from touba_core.ide.navigation.search import Search, checked
from touba_core.ide.rename.links import Link, links_in
from touba_core.ide.rename.refusal import RenameError, place
from touba_core.ide.rename.spelling import noun_of
from touba_core.project.program import Report
from touba_core.project.snapshot import Snapshot
from touba_core.semantics.facts import Local

_CLASHES = (Error.DuplicateLocalBinding, Error.DuplicateResultBinding)


class Trial:
    def __init__(self, search: Search, change: Change, name: str) -> None:
        self._search = search
        self._name = name
        self._moved = change.moved
        self._before, self._after = search.snapshot, applied(search.snapshot, change)
        edits = by_file(change.edits)
        self._starts = {path: [edit.span.start for edit in found] for path, found in edits.items()}
        self._growth = {
            path: list(accumulate((len(text) - (span.end - span.start) for span, text in found), initial=0))
            for path, found in edits.items()
        }

    def check(self) -> None:
        """The most telling reason comes first: a clash also captures, and a capture may also break types."""
        errors = list(self._new_errors())
        self._refuse_errors(error for error in errors if error.code in (*_CLASHES, Error.AstError))
        self._check_meanings()
        self._check_links()
        if not self._settles_a_doubt():
            self._refuse_errors(errors)

    def _later(self, span: FileSpan) -> FileSpan:
        """Where a span is after the rename."""
        starts, growth = self._starts.get(span.path, []), self._growth.get(span.path, [0])
        start, end = (offset + growth[bisect_left(starts, offset)] for offset in (span.start, span.end))
        return FileSpan(self._moved.get(span.path, span.path), start, end)

    def _place(self, later: FileSpan) -> str:
        return place(self._after, later)

    def _edited_sources(self) -> list[Path]:
        found = self._search.occurrences
        return list(dict.fromkeys(one.span.path for one in found if one.role != "json" and not one.is_prose))

    def _new_errors(self) -> Iterator[Report]:
        for path in self._edited_sources():
            # A rename changes no line's number, though it may change where on its line an error is found.
            known = {_identity(self._before, error) for error in _errors(self._before, path)}
            errors = _errors(self._after, self._moved.get(path, path))
            yield from (error for error in errors if _identity(self._after, error) not in known)

    def _refuse_errors(self, errors: Iterable[Report]) -> None:
        for error in errors:
            at = self._place(error.span)
            raise RenameError(f"The name `{self._name}` would cause an error at {at}: {error.message}")

    def _settles_a_doubt(self) -> bool:
        """The uses of a name that is declared twice are not checked, so errors in them only come to light."""
        name = self._search.target.name
        scopes = (checked(self._before, path).module.scope for path in self._edited_sources())
        return any(name in scope.names and scope.resolve(name).is_doubtful for scope in scopes)

    def _check_meanings(self) -> None:
        """The new name must mean the target wherever it was written, and nowhere else."""
        search, name, noun = self._search, self._name, noun_of(self._search.target)
        renamed = [(self._later(one.span), one.role) for one in search.occurrences if not one.is_prose]
        declared = next(span for span, role in renamed if role == "declaration")
        pointed = pointed_at(self._after, FileOffset(declared.path, declared.start))
        origin = self._moved.get(search.origin, search.origin)
        occurrences = (
            Search(self._after, origin, pointed.target, search.folders).occurrences if pointed else []
        )
        found, expected = {one.span: one.role for one in occurrences if not one.is_prose}, dict(renamed)
        for span in sorted(expected.keys() - found.keys()):
            raise RenameError(
                f"At {self._place(span)}, `{name}` would mean something other than this {noun}."
            )
        for span in sorted(found.keys() - expected.keys()):
            grants = found[span] in ("caller", "json") and not isinstance(search.target.meaning, Member)
            gain = ", and give it the rights written there" if grants else ""
            raise RenameError(f"The `{name}` at {self._place(span)} would come to mean this {noun}{gain}.")

    def _check_links(self) -> None:
        """The same values must pass by name to the same parameters."""
        search, target = self._search, self._search.target
        if not (target.is_parameter or isinstance(target.meaning, Local)):
            return
        # A link can end or begin only for a value that has the old name or the new one.
        sources = (source for word in (target.name, self._name) for source in search.modules_with(word))
        paths = list(dict.fromkeys(source.module.path for source in sources))
        before = {
            (self._later(link.site), self._later(link.value.declared_at)): link
            for link in _links(self._before, paths)
        }
        after = {(link.site, link.value.declared_at): link for link in _links(self._after, paths)}
        # An agent passes all of a callee's arguments or none, so the link to tell of is the renamed one.
        ended = sorted(
            before.keys() - after.keys(), key=lambda at: (before[at].parameter.name != target.name, at)
        )
        for at in ended:
            link, where = before[at], self._place(at[0])
            callee, passed = link.callee.name, link.parameter.name
            if link.agent:
                raise RenameError(
                    f"At {where}, when `{link.agent.name}` chooses `{callee}` without arguments, "
                    f"`{passed}` is passed only because its parameter has the same name, and the rename "
                    "would end that. Change both names by hand."
                )
            raise RenameError(
                f"At {where}, `{callee}` is given `{passed}` only because its parameter has the same name, "
                "and the rename would end that."
            )
        for at in sorted(after.keys() - before.keys()):
            link, where = after[at], self._place(at[0])
            when = f" when `{link.agent.name}` gives it none" if link.agent else ""
            raise RenameError(
                f"At {where}, `{link.callee.name}` takes its arguments by name{when}, "
                f"so it would start to receive `{self._name}`."
            )


def _errors(snapshot: Snapshot, path: Path) -> Iterator[Report]:
    program, module = checked(snapshot, path)
    return program.placed(module, module.errors)


def _identity(snapshot: Snapshot, error: Report) -> tuple[int, object]:
    return snapshot.source(error.span.path).line_at(error.span.start)[0], error.code


def _links(snapshot: Snapshot, paths: list[Path]) -> Iterator[Link]:
    return links_in(checked(snapshot, path) for path in paths)
