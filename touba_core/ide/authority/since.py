"""Compares an editor's buffers with a git ref, in the way that `touba authority --against` compares files."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from touba_core.authority.findings import quoted
from touba_core.project.disk import DiskEntry
from touba_core.project.git import GitError, Repository, Revision, possible_repositories
from touba_core.project.tree_cache import TreeCache
from touba_core.project.workspace import Workspace
from touba_core.review.comparison import Comparer, Comparison, TooLargeError


class Compared(NamedTuple):
    """The result of comparing a source's project with its version at a git ref."""

    ref: str
    # None if the two sides cannot be compared. `failure` then says why.
    comparison: Comparison | None
    failure: str | None
    # The files of the repository and of the project that change when the result may have.
    watched: list[Path]
    # False outside git, where nobody expects a comparison with the default ref.
    is_expected: bool
    # The project has changed, and is too large to be compared unasked.
    is_too_large: bool = False


class BufferComparer:
    """Keeps the work of one comparison for the next, since all open files of a project share it."""

    def __init__(self, trees: TreeCache | None = None) -> None:
        self._workspace = Workspace(trees=trees)
        # By repository. Each has the state of git's files when it was made.
        self._comparers: dict[Path, tuple[Comparer, list[DiskEntry]]] = {}

    def compare(
        self,
        path: Path,
        ref: str,
        unsaved: Mapping[Path, str],
        reviewed: Mapping[Path, str],
        max_lines: int | None = None,
    ) -> Compared:
        """`reviewed` has the program's texts from when it last compiled, which win over any others."""
        watched = possible_repositories(path)
        is_expected = ref != "HEAD" or any(map(os.path.lexists, watched))
        try:
            if not path.is_absolute():
                raise GitError("The buffer is not saved as a file, so git has no earlier version of it.")
            repository = Repository(path)
            watched = repository.watched_files()
            revision = Revision(repository, ref)
            if not revision.follows(path):
                raise GitError(f"git does not track {quoted(path.name)}.")
            self._set_texts({**unsaved, **reviewed})
            comparer = self._comparer(revision, watched)
            comparison = comparer.compare(self._workspace.snapshot, [path], [path], max_lines)
        except TooLargeError:
            return Compared(ref, None, None, [*watched, *comparer.inputs], is_expected, is_too_large=True)
        except GitError as error:
            return Compared(ref, None, str(error), watched, is_expected)
        return Compared(ref, comparison, None, [*watched, *comparer.inputs], is_expected)

    def _set_texts(self, texts: Mapping[Path, str]) -> None:
        """Changes the snapshot only if some text differs, so that an unchanged one keeps its comparison."""
        workspace = self._workspace
        workspace.refresh()
        disk = workspace.snapshot.files.disk
        workspace.set_texts({path: text for path, text in texts.items() if text != disk[path].text})

    def _comparer(self, revision: Revision, git_files: list[Path]) -> Comparer:
        if known := self._comparers.get(revision.root):
            comparer, entries = known
            last, disk = comparer.baseline.revision, comparer.baseline.snapshot.files.disk
            is_same = (last.ref, last.tip, last.commit) == (revision.ref, revision.tip, revision.commit)
            if is_same and not any(entry.has_changed() for entry in entries) and not disk.changed_paths():
                return comparer
        comparer = Comparer(revision, self._workspace.snapshot)
        self._comparers[revision.root] = comparer, list(map(DiskEntry, git_files))
        return comparer
