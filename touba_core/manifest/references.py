"""Checks the refs that name an entry or a resource."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from touba_core.base.codes import HostWarn
from touba_core.manifest.kinds import JsonKind
from touba_core.manifest.plain import members_at, string_at, strings_at, value_at
from touba_core.manifest.problems import JsonPath, Problem

_NOTHING_THERE = "This ref names nothing in the program."


def dangling_refs(kind: JsonKind, value: object, may_exist: Callable[[str], bool]) -> Iterator[Problem]:
    for code, path in _entry_paths(kind, value):
        if (ref := string_at(value, *path)) and not may_exist(ref):
            yield Problem(code, path, _NOTHING_THERE)
    if kind == "resources":
        resources = members_at(value, "resources")
        for ref in resources:
            if not may_exist(ref):
                path = ("resources", ref)
                yield Problem(HostWarn.ResourceBindingUnknownResource, path, _NOTHING_THERE, is_on_key=True)
        for path, ref in strings_at(value, "required_resources"):
            if ref not in resources:
                yield Problem(HostWarn.ResourceBindingMissing, path, "`resources` has no entry for this.")


def _entry_paths(kind: JsonKind, value: object) -> Iterator[tuple[HostWarn, JsonPath]]:
    if kind == "project":
        yield HostWarn.ProjectEntryMissing, ("entry",)
        yield from ((HostWarn.ProjectEntryMissing, path) for path, _ in strings_at(value, "entrypoints"))
    elif kind in ("manifest", "fragment"):
        for ref in members_at(value, "bindings"):
            yield HostWarn.EntryNotFound, ("bindings", ref, "effect_contract", "compensation", "entry_ref")
    elif kind == "run_plan":
        yield HostWarn.EntryNotFound, ("entry_ref",)
        entries = value_at(value, "entries")
        for index in range(len(entries) if isinstance(entries, list) else 0):
            yield HostWarn.EntryNotFound, ("entries", index, "entry_ref")
