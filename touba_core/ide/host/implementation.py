"""From a declaration to what the host has for it: a tool's binding and handler, above all."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from touba_core.base.places import FileOffset, FileSpan, Ref
from touba_core.ide.host.checks import read
from touba_core.ide.host.files import host_files
from touba_core.ide.host.subject import Subject
from touba_core.ide.names import declaring_item, name_at
from touba_core.manifest.handlers import handler_file
from touba_core.project.discovery import project_using
from touba_core.project.snapshot import Snapshot

_SECTIONS = ("bindings", "agent_secret_scopes", "triggers", "resources")


def implementations(snapshot: Snapshot, at: FileOffset) -> Iterator[FileSpan | Path]:
    """A path alone is a handler."""
    name = name_at(snapshot, at)
    if name is None or not isinstance(ref := name.meaning, Ref):
        return
    declared = declaring_item(snapshot, name, ref)
    handlers: dict[Path, None] = {}
    for file in host_files(snapshot, project_using(snapshot, at.path) or at.path):
        if file.kind not in ("manifest", "fragment", "resources") or str(ref) not in file.text:
            continue
        subject = Subject(snapshot, file)
        # Two programs in one folder may use the same module name.
        meant = subject.sources.declaring(ref)
        if declared and meant and meant.path != declared.path:
            continue
        entries = (file.root and file.root.get(section, str(ref)) for section in _SECTIONS)
        yield from (
            FileSpan(file.path, key.start, key.end) for entry in entries if entry and (key := entry.key)
        )
        if handler := handler_file(read(file.kind, file.text)[0], str(ref), subject.handler_folders):
            handlers |= dict.fromkeys(list(filter(None, map(snapshot.files.find, handler.places)))[:1])
    yield from handlers
