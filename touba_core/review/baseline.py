"""The old side of a comparison: the repository as it was at the merge base with a git ref."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from touba_core.authority.findings import quoted
from touba_core.manifest import json_values
from touba_core.manifest.model import Manifest
from touba_core.manifest.validation import validated
from touba_core.project.disk import Unreadable
from touba_core.project.git import GitError, Revision
from touba_core.project.host_files import display_path
from touba_core.project.snapshot import Snapshot

_ABBREVIATED = 10


def parsed_manifest(text: str | Unreadable) -> Manifest | str:
    """Parses a manifest, or returns the reason why it cannot be used."""
    if isinstance(text, Unreadable):
        return f"{text.reason}."
    try:
        found = validated(Manifest, json_values.parse(text))
    except json_values.NotJsonError as error:
        return str(error)
    return found[0].message if isinstance(found, list) else found


class Baseline:
    """A git revision with a snapshot of it. `like` supplies the module lookup options."""

    def __init__(self, revision: Revision, like: Snapshot) -> None:
        self.revision = revision
        self.snapshot = like.of_disk(revision.disk(like.files))
        self.at = quoted(revision.ref)

    def name(self, path: Path) -> str:
        return quoted(display_path(path, self.revision.root))

    @property
    def note(self) -> str | None:
        """Says which commit is compared, unless that is plain from the ref."""
        revision = self.revision
        if revision.commit != revision.tip:
            commit = quoted(revision.commit[:_ABBREVIATED])
            return f"Compared with {commit}, the merge base of {self.at} and `HEAD`."
        if revision.has_merge_base:
            return None
        effect = f"so {self.at} itself is compared, and its own later changes count against this branch"
        if not revision.is_shallow:
            return f"`HEAD` has no commit in common with {self.at}, {effect}."
        return (
            f"This shallow clone lacks the merge base, {effect}. Run `git fetch --unshallow`, "
            "or give `actions/checkout` a `fetch-depth` of 0."
        )

    def tracks(self, path: Path) -> bool:
        """Whether git has the history of the file that a path leads to."""
        return self.revision.follows(self.revision.real(path))

    def differs(self, path: Path, now: Snapshot) -> bool:
        """Whether a tracked file has been added, removed or edited, on disk or in a buffer."""
        # Looking at it has the workspace notice its next change.
        entry = now.files.disk[path]
        if entry.real in now.files.buffers or entry.real != self.revision.real(path):
            return with_lf(self.snapshot.files.text(path)) != with_lf(now.files.text(path))
        return self.revision.differs(entry.real)

    def refuse_redirected(self, folder: Path, used: Iterable[Path]) -> None:
        """Raises `GitError` if a link in or above `folder` has been redirected to one of the `used` files.

        Files are identified by their real paths, so the link's new target would be compared with itself.
        """
        if redirected := self.revision.redirected_under(folder):
            paths = list(used)
            for link, target in redirected.items():
                if any(path.is_relative_to(target) for path in paths):
                    raise GitError(
                        f"{self.name(link)} links to a different file than at {self.at}, "
                        "so it cannot be compared."
                    )


def with_lf(text: str | Unreadable | None) -> str | None:
    """A text for comparing versions, since git may check out with CRLF what it stores with LF."""
    return text.replace("\r\n", "\n") if isinstance(text, str) else None
