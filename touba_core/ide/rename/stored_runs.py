"""Warns of the unfinished runs that a rename or a move may keep from going on.

A run keeps the AIR with which it began, but reads the host's files and starts the handlers as they are now.
"""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from touba_core.base.diagnostic import listing
from touba_core.base.refs import Ref
from touba_core.base.spans import Member
from touba_core.ide.navigation.references import ReferenceSearch
from touba_core.project.snapshot import Snapshot
from touba_core.semantics.facts import ModuleName

_MAX_LISTED = 8
# A run looks these up by their refs in manifests, resource bindings and generated code.
_BOUND_KINDS = ("tool", "agent", "memory")


def renamed_refs(search: ReferenceSearch) -> list[Ref]:
    """The declarations that a rename gives another ref, or another parameter."""
    meaning, home = search.target.meaning, search.target.home
    if isinstance(meaning, ModuleName) and home and (outline := search.snapshot.outline(home)):
        return [Ref(kind, meaning.name, name) for name, (_, kind) in outline.declarations.items()]
    if isinstance(meaning, Member):
        return [meaning.owner]
    return [meaning] if isinstance(meaning, Ref) else []


def stranded_runs_warning(snapshot: Snapshot, source: Path, changed: Iterable[Ref], edit: str) -> str | None:
    """Names the runs of the source's project that have a changed declaration. `edit` is such as "move"."""
    bound = [str(ref) for ref in changed if ref.kind in _BOUND_KINDS]
    # A project that has had no run need not load the runtime.
    if not (bound and any(os.path.isdir(folder / ".touba/state/runs") for folder in source.parents)):
        return None
    from touba_core.runner.history import Store, open_runs_with
    from touba_core.runner.setup import state_root

    if not (runs := open_runs_with(Store(state_root(snapshot, source)), bound)):
        return None
    which, it = ("runs", "them") if runs[1:] else ("run", "it")
    return (
        f"The unfinished {which} {listing(runs, max_shown=_MAX_LISTED)} may fail when resumed or "
        f"retried, since a run keeps its old program. Undo the {edit} and finish {it} first. A new run would "
        "repeat the writes that were already made."
    )
