"""Finds the entries that a change can affect, so that the others need not be compiled."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from functools import cached_property
from itertools import chain
from pathlib import Path

from touba_core.air.traversal import reachable
from touba_core.authority.renames import Declared
from touba_core.base.refs import module_of
from touba_core.review.baseline import with_lf
from touba_core.review.entries import Entry
from touba_core.review.gate.versions import Version, Versions


class Affected:
    """What may run differently in the new version: first by imports, and then declaration by declaration."""

    def __init__(self, versions: Versions) -> None:
        self._versions, self._sides = versions, (versions.old, versions.new)

    @property
    def is_nothing(self) -> bool:
        return self._modules == set()

    def includes(self, old: Entry, new: Entry) -> bool:
        if self._modules is None:
            return True
        if self._modules.isdisjoint([module_of(old.ref), module_of(new.ref)]):
            return False
        # A program with errors cannot run, so fixing any part of it affects all its entries.
        compiles = (
            side.project.compiles(one.source) for side, one in zip(self._sides, (old, new), strict=True)
        )
        return not (new.ref in self._untouched and all(compiles))

    @cached_property
    def _modules(self) -> set[str] | None:
        """The modules whose programs include a changed source or a rebound tool. None stands for all."""
        versions = self._versions
        if versions.old.project.layout.key != versions.new.project.layout.key:
            return None
        changed = set(map(module_of, self._rebound))
        for side in self._sides if versions.changed_sources else ():
            changed |= side.modules_in(versions.changed_sources & side.files)
            changed |= side.unlisted_modules if self._has_unlisted_change else set()
        return {name for side in self._sides for name in side.importers_of(changed)} if changed else changed

    @property
    def _has_unlisted_change(self) -> bool:
        return bool(self._versions.changed_sources - self._versions.old.files - self._versions.new.files)

    @cached_property
    def _rebound(self) -> set[str]:
        """The tools whose bindings differ in a manifest that runs use."""
        found: set[str] = set()
        for pair in (pair for pair in self._versions.manifest_pairs if pair.is_used):
            was, now = (side.bindings if side else {} for side in self._versions.contents(pair)[1:])
            found.update(tool for tool in was | now if was.get(tool) != now.get(tool))
        return found

    @cached_property
    def _untouched(self) -> set[str]:
        """The declarations of the affected modules that depend on no edited one."""
        versions, new = self._versions, self._versions.new
        has_twins = any(
            len(homes) > 1 for side in self._sides for homes in side.project.declarations.values()
        )
        if has_twins or self._has_unlisted_change or self._may_change_budgets():
            return set()
        modules = self._modules or set()
        files = {
            path
            for path in new.files - versions.changed_sources
            if not modules.isdisjoint(new.modules_in([path]))
        }
        # One file at a time, since the AIR of a large project would not fit in an editor's memory.
        parts = chain((new.declared_in([path]) for path in sorted(files)), [versions.declared[1]])
        declared = {ref: one.shape.refs for part in parts for ref, one in part.items()}
        dependents: dict[str, list[str]] = {}
        for ref, refs in declared.items():
            for named in refs:
                dependents.setdefault(named, []).append(ref)
        # Nothing is known of a declaration whose file does not compile, or that no search has found.
        unknown = (ref for ref in dependents if ref not in declared and module_of(ref) in modules)
        edited = (
            ref
            for ref, before, now in self._edits()
            if before is None or self._renamed_key(before) != _key(now)
        )
        touched = reachable([*self._rebound, *unknown, *edited], lambda ref: dependents.get(ref, ()))
        return declared.keys() - touched

    def _edits(self) -> Iterator[tuple[str, Declared | None, Declared]]:
        """The declarations of the changed files, each with its earlier version."""
        before, after = self._versions.declared
        return ((ref, before.get(self._versions.old_refs.get(ref, ref)), one) for ref, one in after.items())

    def _renamed_key(self, old: Declared) -> Hashable:
        text, refs = _key(old)
        return text, tuple(self._versions.renames.get(ref, ref) for ref in refs)

    def _may_change_budgets(self) -> bool:
        """Whether a program may have other limits. It has those of each module that it links from."""
        outlines = (side.snapshot.outline(path) for side in self._sides for path in side.files)
        if not any(outline and outline.limits for outline in outlines):
            return False
        old, new = self._sides
        if any(_header(old, path) != _header(new, path) for path in self._versions.changed_sources):
            return True
        before, after = (
            {ref: set(_key(one)[1]) for ref, one in side.items()} for side in self._versions.declared
        )
        return before != after


def _key(declared: Declared) -> tuple[Hashable, tuple[str, ...]]:
    """A declaration's shape, with the refs of its permissions too."""
    definition = declared.definition
    callers = (one.caller_ref for one in getattr(definition, "callable_by", ()))
    text, refs, named_locals = declared.shape
    return (text, named_locals), (*refs, *getattr(definition, "uses", ()), *callers)


def _header(version: Version, path: Path) -> list[str | None] | None:
    """The text of a source's `module` line, imports and limits."""
    outline = version.snapshot.outline(path)
    if outline is None:
        return None
    chunks = (outline.chunks[at] for at in (*outline.module_lines, *outline.imports, *outline.limits))
    return [with_lf(chunk.text) for chunk in chunks]
