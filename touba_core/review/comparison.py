"""What has changed in authority since a git ref. The command and the editor's lens both ask this."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from touba_core.authority.changes import change
from touba_core.base.sequences import present
from touba_core.project.discovery import SETTINGS_FILE
from touba_core.project.disk import is_json, real_path
from touba_core.project.git import GitError, Repository, Revision
from touba_core.project.host_files import RULES_FILE, build_folder, host_root
from touba_core.project.snapshot import Snapshot
from touba_core.review.baseline import Baseline
from touba_core.review.entries import ProjectEntries
from touba_core.review.gate import listings
from touba_core.review.gate.host_files import file_change, host_file_changes, subject_of
from touba_core.review.gate.mcp_records import mcp_record_changes, mcp_records
from touba_core.review.gate.programs import EntryComparison
from touba_core.review.gate.results import Change, Comparison
from touba_core.review.gate.versions import Versions
from touba_core.review.settings import assumed_limits, with_raised_limits
from touba_core.runtime.options import Options

# Front ends need nothing else of `review.gate`.
__all__ = ["Change", "Comparer", "Comparison", "TooLargeError", "compare"]


class TooLargeError(Exception):
    """A project has changed, and to compare it would read more lines than the caller allows."""


def compare(
    snapshot: Snapshot,
    ref: str,
    paths: Sequence[Path],
    files: Sequence[Path],
    manifest: Path | None,
    options: Options,
) -> Comparison:
    """Compares the projects of the sources under `paths`, which are `files`, with a git ref."""
    places: dict[Path, tuple[Repository, list[Path]]] = {}
    for place in map(real_path, paths):
        repository = Repository(place)
        places.setdefault(repository.root, (repository, []))[1].append(place)
    found, left = [], set(files)
    # The innermost repository first, since one may lie inside another.
    for root in sorted(places, reverse=True):
        repository, named = places[root]
        own = [file for file in files if file in left and file.is_relative_to(root)]
        left.difference_update(own)
        comparer = Comparer(Revision(repository, ref), snapshot, options, manifest and real_path(manifest))
        found.append(comparer.compare(snapshot, named, own))
    if left:
        raise GitError(f"{min(left)} lies outside the git repository.")
    return _joined(found)


def _joined(parts: list[Comparison]) -> Comparison:
    changes: dict[Hashable, Change] = {}
    for one in (one for part in parts for one in part.changes):
        changes.setdefault((one.finding, one.path, one.statements), one)
    notes = dict.fromkeys(note for part in parts for note in part.notes)
    left_out = next(filter(None, (part.manifest_left_out for part in parts)), None)
    return Comparison(parts[-1].ref, parts[-1].root, list(changes.values()), list(notes), left_out)


class Comparer:
    """Compares snapshots with one revision, and keeps what the next comparison can reuse."""

    def __init__(
        self, revision: Revision, like: Snapshot, options: Options | None = None, manifest: Path | None = None
    ) -> None:
        self.baseline = Baseline(revision, like)
        self._options, self._manifest = options or Options(), manifest
        self._snapshot = like
        self._projects: dict[Hashable, _Project] = {}
        # The files whose change can change the last result, apart from git's own.
        self.inputs: list[Path] = []

    def compare(
        self, snapshot: Snapshot, places: Sequence[Path], files: Sequence[Path], max_lines: int | None = None
    ) -> Comparison:
        """Compares the host files of the sources' projects, and the entries that reach these sources.

        Raises `TooLargeError` for a changed project with more than `max_lines`.
        """
        baseline, revision = self.baseline, self.baseline.revision
        if snapshot is not self._snapshot:
            self._snapshot, self._projects = snapshot, {}
        earlier = list(dict.fromkeys(path for place in places for path in revision.sources_under(place)))
        # A new project file can move a root, and the old root's files must still be compared.
        sides = (baseline.snapshot, earlier), (snapshot, files)
        roots = dict.fromkeys(host_root(side, path) for side, paths in sides for path in paths)
        parts, self.inputs = [Comparison(revision.ref, revision.root, notes=present(baseline.note))], []
        loose = self._json_outside(roots, places)
        for root in roots:
            old, new = (
                ProjectEntries(side, root, [path for path in paths if host_root(side, path) == root])
                for side, paths in sides
            )
            tracked = self._tracked(new)
            key = root, tuple(old.sources), tuple(new.sources), frozenset(tracked), loose
            if key not in self._projects:
                self._projects[key] = _Project(
                    Versions(baseline, old, new, tracked, loose, self._manifest), self._options
                )
            project = self._projects[key]
            if max_lines is not None and project.lines_to_read > max_lines:
                self.inputs += project.inputs_with(())
                raise TooLargeError
            parts.append(project.compare({*files, *earlier}))
            self.inputs += project.inputs
        return _joined(parts)

    def _json_outside(self, roots: Collection[Path], places: Sequence[Path]) -> frozenset[Path]:
        """The JSON files of either version in these places that lie in none of the projects."""
        wider = [place for place in places if not any(map(place.is_relative_to, roots))]
        if not wider:
            return frozenset()
        revision = self.baseline.revision
        return frozenset(
            path
            for path in filter(is_json, (*revision.blobs, *revision.files_now(wider)))
            if any(map(path.is_relative_to, wider)) and not any(map(path.is_relative_to, roots))
        )

    def _tracked(self, project: ProjectEntries) -> set[Path]:
        revision = self.baseline.revision
        unsaved = (path for path in project.snapshot.files.buffers if path.is_relative_to(project.root))
        return revision.files_now([project.root, *project.layout.roots]) | set(
            filter(revision.follows, unsaved)
        )


class _Project:
    """The comparison of one project."""

    def __init__(self, versions: Versions, options: Options) -> None:
        limits = (
            one for side in (versions.old, versions.new) for one in assumed_limits(side.snapshot, side.root)
        )
        self._versions = versions
        self._entries = EntryComparison(versions, with_raised_limits(limits, options))

    def compare(self, files: Collection[Path]) -> Comparison:
        versions, baseline = self._versions, self._versions.baseline
        if not (versions.new.project.is_complete and versions.old.project.is_complete):
            raise GitError(f"{versions.root} has too many files to search, so it cannot be compared.")
        baseline.refuse_redirected(baseline.revision.root, map(real_path, self._used()))
        changes = self._entries.changes(files)
        changes += (*self._of_whole, *listings.unreached(versions, self._entries.reached, files))
        left_out = self._manifest_left_out()
        notes = [*present(left_out or self._missing_manifest()), *self._entries.notes]
        return Comparison(baseline.revision.ref, baseline.revision.root, changes, notes, left_out)

    @cached_property
    def lines_to_read(self) -> int:
        """The lines of the larger version if anything differs, since all its sources are then parsed."""
        versions = self._versions
        if not (versions.changed_sources or versions.changed_host_files or versions.untracked_sources):
            return 0
        return max(
            sum((side.text(path) or "").count("\n") for path in side.project.sources)
            for side in (versions.old, versions.new)
        )

    def _used(self) -> Iterator[Path]:
        new = self._versions.new
        yield from (*new.files, *new.host_files)
        yield from filter(None, (pair.new_path for pair in self._versions.manifest_pairs))

    @cached_property
    def inputs(self) -> list[Path]:
        return self.inputs_with(mcp_records(self._versions))

    def inputs_with(self, records: Iterable[Path]) -> list[Path]:
        """The sources, the host files, these import records, and their folders. This parses no source."""
        versions, root = self._versions, self._versions.root
        files = {
            *versions.new.project.sources,
            *versions.new.host_files,
            *versions.old.host_files,
            *records,
            root / RULES_FILE,
            root / SETTINGS_FILE,
        }
        folders = {root, build_folder(root), build_folder(root).parent, *(path.parent for path in files)}
        return sorted(path for path in files | folders if path.is_absolute())

    @cached_property
    def _of_whole(self) -> list[Change]:
        """The changes that no path can hide."""
        versions = self._versions
        parts = (
            host_file_changes,
            mcp_record_changes,
            listings.host_code,
            listings.renamed,
            listings.renamed_members,
            listings.reworded,
            listings.accepted,
        )
        return [*(found for part in parts for found in part(versions)), *self._submodules()]

    def _submodules(self) -> Iterator[Change]:
        versions = self._versions
        for folder in versions.baseline.revision.moved_submodules(versions.root):
            if any(path.is_relative_to(folder) for path in self._used()):
                text = "is a submodule at another commit, and its files cannot be compared"
                yield file_change(versions, folder, change(True, "file", subject_of(versions, folder), text))

    def _manifest_left_out(self) -> str | None:
        versions, baseline = self._versions, self._versions.baseline
        pair = versions.manifest_pairs[0]
        if pair.new_path is None:
            return None
        name = baseline.name(pair.new_path)
        if not versions.is_tracked(pair):
            return f"{baseline.at} has no manifest: git does not track {name}, so it is not compared."
        reason = versions.new.manifest(pair.new_path)
        return f"The manifest {name} is left out: {reason}" if isinstance(reason, str) else None

    def _missing_manifest(self) -> str | None:
        versions, baseline = self._versions, self._versions.baseline
        old, new, _ = versions.manifest_pairs[0]
        if old and new is None:
            return f"There is no manifest now, but {baseline.at} has {baseline.name(old)}."
        if new and (old is None or isinstance(versions.old.manifest(old), str)):
            what = "usable manifest" if old else "manifest"
            return f"{baseline.at} has no {what}, so everything that the current one grants is a gain."
        if any(pair.old_path or pair.new_path for pair in versions.manifest_pairs):
            return None
        return "There is no manifest on either side, so only the programs are compared."
