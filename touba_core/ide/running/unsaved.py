"""Finds the edited files whose saved text a real run would use.

A run takes the sources and the manifest from the editor's buffers. Handlers, providers, approval hosts and
secret values are read from the disk by other processes, which cannot see a buffer.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from touba_core.base.diagnostic import listing
from touba_core.base.printable import is_plain
from touba_core.manifest import json_values
from touba_core.manifest.consistency import handler_file
from touba_core.manifest.file_kinds import SCENARIO_SUFFIX
from touba_core.manifest.requirements import name_of
from touba_core.project.disk import real_path

_MODULES = {"provider": "the provider", "approval_host": "the approval host"}


class DiskFile(NamedTuple):
    path: Path
    # What it is to the run, such as "the provider".
    role: str


class DiskReads(NamedTuple):
    """What a real run reads from the disk."""

    # The files that the manifest, the secrets profile and the settings name.
    named: list[DiskFile]
    # The folders of the code that it starts, which may import or open anything beside it.
    folders: list[Path]

    def among(self, edited: Iterable[Path]) -> list[DiskFile]:
        paths = dict.fromkeys(map(real_path, edited))
        found = [file for file in self.named if file.path in paths]
        others = sorted(paths.keys() - {file.path for file in found})
        role = "which the run's code may load"
        return found + [DiskFile(path, role) for path in others if self._may_load(path)]

    def _may_load(self, path: Path) -> bool:
        is_toubas = path.match("touba.*.json") or path.name.endswith((".tb", SCENARIO_SUFFIX))
        is_editors = path.parent.name in (".vscode", ".git") or "/.touba/state/" in path.as_posix()
        if is_toubas or is_editors or path.suffix == ".md":
            return False
        return any(map(path.is_relative_to, self.folders))


def disk_reads(options: Mapping[str, Any], manifest: object, profile: object, tools: list[str]) -> DiskReads:
    """`tools` are those within reach, and `profile` is the parsed secrets profile."""
    if options.get("rehearse"):
        return DiskReads([], [])
    root = Path(options.get("folder") or ".")
    bound = [tool for tool in tools if tool in json_values.members_at(manifest, "bindings")]
    handlers: dict[Path, list[str]] = {}
    for tool in bound:
        if found := handler_file(manifest, tool, [Path(options["manifest"]).parent, root]):
            # With no `cwd`, a handler starts in the run's own folder, which is the last of the places.
            handlers.setdefault(real_path(found.places[-1]), []).append(name_of(tool))
    code = {path: f"the handler of {listing(names)}" for path, names in handlers.items()}
    code |= {real_path(Path(options[key])): role for key, role in _MODULES.items() if options.get(key)}
    folders = [real_path(root), *(path.parent for path in code)] if bound or code else []
    values = dict.fromkeys(secret_files(options, profile), "which holds secret values")
    return DiskReads([DiskFile(*pair) for pair in (values | code).items()], folders)


def secret_files(options: Mapping[str, Any], profile: object) -> list[Path]:
    """The dotenv files and stores that a secrets profile names."""
    written = (
        json_values.string_at(profile, "secrets", name, "path")
        for name in json_values.members_at(profile, "secrets")
    )
    return [real_path(Path(options["secrets"]).parent / path) for path in written if path and is_plain(path)]
