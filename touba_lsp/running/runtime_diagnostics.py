"""Diagnostics that come from a run and not from the checker. Each lasts until the next edit."""

from __future__ import annotations

from collections.abc import Callable, Set
from pathlib import Path
from typing import NamedTuple

from lsprotocol import types

from touba_core.project.snapshot import Snapshot
from touba_core.runner.hosting.host import FileVersions, RunKey, are_current

SOURCE = "touba run"


class RuntimeDiagnostic(NamedTuple):
    path: Path
    diagnostic: types.Diagnostic
    # The files that it rests on, as they were.
    versions: FileVersions
    # The failed run, if a retry in any process could undo the failure.
    retryable_run: RunKey | None = None


class RuntimeDiagnostics:
    """At most one diagnostic for each source that was run, and for each form file."""

    def __init__(self) -> None:
        self._by_owner: dict[Path, RuntimeDiagnostic] = {}

    def put(self, owner: Path, found: RuntimeDiagnostic | None) -> bool:
        """Sets or clears a file's diagnostic. Like the `drop_` methods, it returns whether any changed."""
        earlier = self._by_owner.pop(owner, None)
        if found:
            self._by_owner[owner] = found
        return bool(earlier or found)

    def drop_outdated(self, snapshot: Snapshot) -> bool:
        """Drops those whose files have been edited. An undo does not bring them back."""
        return self._keep(lambda one: are_current(snapshot, one.versions))

    def drop_retried(self, root: Path, still_failed: Set[str]) -> bool:
        """Drops those of a project's failed runs that have since been retried or given up."""
        return self._keep(
            lambda one: not (run := one.retryable_run) or run[0] != root or run[1] in still_failed
        )

    def of(self, snapshot: Snapshot, path: Path) -> list[types.Diagnostic]:
        here = (one for one in self._by_owner.values() if one.path == path)
        return [one.diagnostic for one in here if are_current(snapshot, one.versions)]

    def _keep(self, is_kept: Callable[[RuntimeDiagnostic], bool]) -> bool:
        count = len(self._by_owner)
        self._by_owner = {owner: one for owner, one in self._by_owner.items() if is_kept(one)}
        return len(self._by_owner) < count
