"""The old side of a comparison: programs and manifests as they were at a git ref."""

from __future__ import annotations

from pathlib import Path

from touba_core.air.model import Document
from touba_core.authority.analysis import Analysis
from touba_core.authority.findings import quoted
from touba_core.compiler.linker import compile_program
from touba_core.manifest import json_values
from touba_core.manifest.file_kinds import MANIFEST_FILE
from touba_core.manifest.model import Manifest
from touba_core.manifest.validation import validated
from touba_core.project.disk import Unreadable, real_path
from touba_core.project.git import GitError, Revision
from touba_core.project.host_files import display_path, find_host_file
from touba_core.project.snapshot import Snapshot, UnreadableError
from touba_core.runtime.options import Options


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
    """The programs and manifests at a git revision. `like` supplies the module lookup options."""

    def __init__(self, revision: Revision, like: Snapshot, options: Options) -> None:
        self.revision, self._options = revision, options
        self._snapshot = like.of_disk(revision.disk())
        self._at = quoted(revision.ref)
        self._analyses: dict[Path, Analysis] = {}

    def manifest(
        self, root: Path, path: Path | None, now: Manifest | None
    ) -> tuple[Manifest | None, str | None]:
        """Loads the old version of the manifest that is now at `path`, with a note if a side has none."""
        revision = self.revision
        path = path and real_path(path)
        if untracked := self.untracked_manifest(path):
            return now, untracked
        if path is None or path not in revision.blobs:
            path = find_host_file(root, MANIFEST_FILE, revision.blobs.__contains__)
        if path is None and now is None:
            return None, "There is no manifest on either side, so only the programs are compared."
        if path is None:
            return None, f"{self._at} has no manifest, so everything that the current one grants is a gain."
        if isinstance(old := parsed_manifest(revision.text(path)), str):
            raise GitError(f"The manifest {self._name(path)} cannot be used at {self._at}: {old}")
        return old, None if now else f"There is no manifest now, but {self._at} has {self._name(path)}."

    def untracked_manifest(self, path: Path | None) -> str | None:
        """Returns a note if git does not track the manifest at `path`, which then cannot be compared."""
        if path is None or self.revision.follows(path := real_path(path)):
            return None
        return f"{self._at} has no manifest: git does not track {self._name(path)}, so it is not compared."

    def refuse_redirected(self, folder: Path, used: list[Path]) -> None:
        """Raises `GitError` if a link in or above `folder` has been redirected to one of the `used` files.

        Files are identified by their real paths, so the link's new target would be compared with itself.
        """
        for link, target in self.revision.redirected_under(folder).items():
            if any(path.is_relative_to(target) for path in used):
                raise GitError(
                    f"{self._name(link)} links to a different file than at {self._at}, "
                    "so it cannot be compared."
                )

    def module_of(self, path: Path) -> str | None:
        outline = self._snapshot.outline(path)
        return outline.module if outline else None

    def analysis(self, path: Path, manifest: Manifest | None) -> Analysis:
        known = self._analyses.get(path)
        if known is None or known.manifest != manifest:
            known = self._analyses[path] = Analysis(self._compiled(path), manifest, self._options)
        return known

    def new_file_note(self, path: Path) -> str:
        return f"{self._name(path)} is not in {self._at}, so all its authority is a gain."

    def _compiled(self, path: Path) -> Document:
        message_start = f"{self._name(path)} does not compile at {self._at}, so it cannot be compared."
        try:
            program = self._snapshot.program(path)
        except UnreadableError as error:
            raise GitError(f"{message_start} {error}") from error
        if program.errors:
            (where, start, _), message = program.errors[0].span, program.errors[0].message
            line = self._snapshot.source(where).line_at(start)[0] + 1
            raise GitError(f"{message_start} {where.name}:{line}: {message}")
        return compile_program(program)

    def _name(self, path: Path) -> str:
        return quoted(display_path(path, self.revision.root))
