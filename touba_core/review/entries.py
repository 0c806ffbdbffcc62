"""The entries of a project: where its runs can start, from which source, and under which manifest.

Everything is read through a snapshot, so it works on unsaved buffers and on a git revision. No body is
checked, and AIR is not loaded.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from touba_core.base.codes import HostWarn
from touba_core.base.printable import is_plain
from touba_core.base.refs import Ref, ref_kind
from touba_core.base.spelling import did_you_mean, nearest
from touba_core.manifest import json_values
from touba_core.manifest.file_kinds import MANIFEST_FILE
from touba_core.manifest.json_values import JsonPath, Problem
from touba_core.project.discovery import files_under
from touba_core.project.host_files import (
    PLAN_FILE,
    RULES_FILE,
    build_folder,
    find_host_file,
    host_root,
    path_from,
)
from touba_core.project.layout import PROJECT_FILE
from touba_core.project.snapshot import Snapshot


class Entry(NamedTuple):
    ref: str
    # The file that declares it, from which its program is loaded.
    source: Path
    # The run plan that names it, if nothing else makes it an entry. Git may not track that file.
    plan: Path | None = None


class ProjectEntries:
    """The sources, entries and host files of the project in a folder, which `host_root` gives."""

    def __init__(self, snapshot: Snapshot, root: Path) -> None:
        self.snapshot, self.root = snapshot, root
        self.project_file = root / PROJECT_FILE
        self._layout = snapshot.layout(self.project_file)
        found = files_under(snapshot, [root])
        # False if the folder is too large to search, so that sources and entries may be missing.
        self.is_complete = found.is_complete
        # Its own sources, without those of its packages and of the projects inside it.
        self.sources = [path for path in found.paths if self._is_own(path)]

    def _is_own(self, path: Path) -> bool:
        return host_root(self.snapshot, path) == self.root and not self._layout.package_of(path)

    @cached_property
    def entries(self) -> list[Entry]:
        """The entries, with those of one source next to each other.

        They are the declared ones and the triggers, or else every strategy and trigger, or else every skill
        and tool. A run plan can add to them, since it starts a run whatever the project file says.
        """
        own = [Entry(str(ref), path) for path in self.sources for ref in self._refs_in(path)]

        def of_kinds(*kinds: str) -> list[Entry]:
            return [entry for entry in own if ref_kind(entry.ref) in kinds]

        if self.declared:
            found = [entry for ref in self.declared.values() for entry in self.named(ref)]
            found += of_kinds("trigger")
        else:
            found = of_kinds("strategy", "trigger") or of_kinds("skill", "tool")
        distinct = {entry[:2]: entry for entry in found}
        for plan in self.plans:
            for entry in (entry for ref in self._planned_refs(plan) for entry in self.named(ref)):
                distinct.setdefault(entry[:2], entry._replace(plan=plan))
        return sorted(distinct.values(), key=lambda entry: entry.source)

    @cached_property
    def by_source(self) -> dict[Path, list[str]]:
        """The refs of the entries, by the source that runs them."""
        grouped: dict[Path, list[str]] = {}
        for entry in self.entries:
            grouped.setdefault(entry.source, []).append(entry.ref)
        return grouped

    @cached_property
    def declared(self) -> dict[JsonPath, str]:
        """The project file's `entry` and `entrypoints`, by their places in it. It is not validated here."""
        project = self._json(self.project_file)
        first = json_values.string_at(project, "entry")
        others = dict(json_values.strings_at(project, "entrypoints"))
        return {("entry",): first, **others} if first else others

    def missing(self) -> Iterator[Problem]:
        """The project file's entries that no source declares."""
        for path, ref in self.declared.items():
            if not self.named(ref):
                help = did_you_mean(nearest(ref, self.declarations))
                yield Problem(HostWarn.ProjectEntryMissing, path, "No source declares this entry.", help)

    def named(self, ref: str) -> list[Entry]:
        """A declaration as an entry. There are several if several files declare its module."""
        return [Entry(ref, path) for path in self.declarations.get(ref, ())]

    @cached_property
    def declarations(self) -> dict[str, list[Path]]:
        """The refs of all declarations, those of packages too, each with the files that declare it."""
        packages = [package.source_root for package in self._layout.packages]
        outside = [root for root in self._layout.roots if not root.is_relative_to(self.root)]
        imported = files_under(self.snapshot, [*packages, *outside]).paths
        found: dict[str, list[Path]] = {}
        for path in dict.fromkeys([*self.sources, *imported]):
            for ref in self._refs_in(path):
                found.setdefault(str(ref), []).append(path)
        return found

    @cached_property
    def plans(self) -> list[Path]:
        """The run plans at the root and in the build folder of each profile."""
        files, build = self.snapshot.files, build_folder(self.root).parent
        folders = [self.root, *(build / profile for profile in sorted(files.disk[build].names))]
        return [folder / PLAN_FILE for folder in folders if files.exists(folder / PLAN_FILE)]

    @cached_property
    def manifest(self) -> Path | None:
        """The manifest that a run uses by default: the run plan's, the built one, or the one at the root."""
        folder = build_folder(self.root)
        planned = json_values.string_at(self._json(folder / PLAN_FILE), "manifest")
        if planned and is_plain(planned):
            return path_from(folder, planned)
        return find_host_file(self.root, MANIFEST_FILE, self.snapshot.files.exists)

    @property
    def rules(self) -> Path | None:
        path = self.root / RULES_FILE
        return path if self.snapshot.files.exists(path) else None

    def _planned_refs(self, path: Path) -> Iterator[str]:
        plan = self._json(path)
        others = json_values.value_at(plan, "entries")
        for one in (plan, *(others if isinstance(others, list) else ())):
            if ref := json_values.string_at(one, "entry_ref"):
                yield ref

    def _refs_in(self, path: Path) -> list[Ref]:
        outline = self.snapshot.outline(path)
        return outline.refs if outline else []

    def _json(self, path: Path) -> object:
        text = self.snapshot.files.text(path)
        return json_values.parse_or_none(text) if isinstance(text, str) else None
