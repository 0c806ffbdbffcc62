"""`--against`: the programs as they are, held against those of a git ref."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from touba_core.authority.changes import Change, changes, manifest_changes, quoted
from touba_core.authority.json_report import changes_json
from touba_core.cli.authority.programs import Examined
from touba_core.cli.console import near_path
from touba_core.ide.authority import outline, wording
from touba_core.ide.authority.baseline import Baseline
from touba_core.ide.authority.outline import Row
from touba_core.ide.running.roots import root_above
from touba_core.project.disk import real_path
from touba_core.project.git import GitError, Repository, Revision
from touba_core.project.snapshot import Snapshot
from touba_core.runtime.options import Options


@dataclass
class Compared:
    ref: str
    # Programs that share a module or a manifest share its changes, and each is told once.
    changes: dict[Change, Examined | None] = field(default_factory=dict)
    notes: dict[str, None] = field(default_factory=dict)

    @property
    def has_widened(self) -> bool:
        return any(change.is_gain for change in self.changes)

    def add(self, found: Iterable[Change], program: Examined | None, *notes: str | None) -> None:
        for change in found:
            self.changes.setdefault(change, program)
        self.notes |= dict.fromkeys(filter(None, notes))

    def markdown(self) -> str:
        rows = [
            program.outline.change(change)
            if program
            else Row(f"{wording.titled(change.subject)} {change.text}", tone="loss")
            for change, program in self.changes.items()
        ]
        return outline.document(
            outline.comparison_title(rows, self.ref),
            outline.comparison_sections(rows),
            self.notes,
            lambda place: quoted(f"{near_path(place.path)}:{place.line}"),
        )

    def plain(self) -> dict[str, object]:
        return changes_json(self.ref, self.changes) | {"notes": list(self.notes)}


def compare(
    snapshot: Snapshot, paths: Sequence[Path], programs: list[Examined], ref: str, options: Options
) -> Compared:
    compared, baselines = Compared(ref), dict[Path, tuple[Baseline, list[Path]]]()
    for place in map(real_path, paths):
        revision = Revision(Repository(place), ref)
        baselines.setdefault(revision.root, (Baseline(revision, snapshot, options), []))[1].append(place)
    left = {one.program.entry.path: one for one in programs}
    # The innermost repository first, since one may lie inside another.
    for root, (baseline, places) in sorted(baselines.items(), reverse=True):
        own = [left.pop(path) for path in list(left) if path.is_relative_to(root)]
        earlier = [path for place in places for path in baseline.revision.sources_under(place)]
        _compare_within(compared, baseline, own, list(dict.fromkeys(earlier)))
    if left:
        raise GitError(f"{next(iter(left))} lies outside the git repository.")
    return compared


def _refuse_redirected(revision: Revision, one: Examined) -> None:
    """Files are known by their real paths, so the new target would be held against itself."""
    used = [module.path for module in one.program.modules.values()]
    used += [real_path(one.manifest)] if one.manifest else []
    for link, target in revision.redirected.items():
        if any(path.is_relative_to(target) for path in used):
            raise GitError(
                f"{near_path(link)} leads to another file than at {quoted(revision.ref)}, "
                "so it cannot be compared."
            )


def _compare_within(
    compared: Compared, baseline: Baseline, programs: list[Examined], earlier: list[Path]
) -> None:
    present = {one.program.entry.path for one in programs}
    gone = {path: baseline.module_of(path) for path in earlier if path not in present}
    for one in programs:
        path, now = one.program.entry.path, one.analysis
        _refuse_redirected(baseline.revision, one)
        manifest, note = baseline.manifest(root_above(path), one.manifest, now.manifest)
        # A file that has moved still declares its module.
        moved = (old for old, module in gone.items() if module == one.program.entry.name)
        source = path if path in baseline.revision.blobs else next(moved, None)
        gone.pop(source or path, None)
        old = baseline.analysis(source, manifest) if source else None
        compared.add(
            changes(old, now, one.told_elsewhere), one, note, None if old else baseline.absence(path)
        )
        compared.add(manifest_changes(manifest, now.manifest), one)
        if hidden := one.hidden_manifest:
            earlier_one, _ = baseline.manifest(root_above(path), *hidden)
            compared.add(manifest_changes(earlier_one, hidden[1]), one)
    for path, module in gone.items():
        try:
            old = baseline.analysis(path, None)
        except GitError:
            # What did not compile had no authority to lose.
            continue
        own = (change for change in changes(old, None) if f":{module}/" in change.subject)
        compared.add(own, None)
