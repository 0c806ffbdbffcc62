"""Compares the import records of MCP tools.

A record says which key on the wire each argument goes under, and which value stands for each member of an
enum. So with another record the same program makes other calls, and reads other results.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from touba_core.authority.changes import change
from touba_core.authority.findings import named, quoted
from touba_core.base.printable import is_plain
from touba_core.manifest.mcp.binding import InvalidServerError, bridge_call
from touba_core.manifest.mcp.record import Field, ImportRecord, RecordError, Shape, parse_record
from touba_core.manifest.model import Manifest
from touba_core.project.host_files import path_from
from touba_core.review.gate.host_files import file_change, subject_of
from touba_core.review.gate.results import Change
from touba_core.review.gate.versions import Version, Versions


class _Bound(NamedTuple):
    record: Path
    wire_name: str


def mcp_record_changes(versions: Versions) -> Iterator[Change]:
    """The gains of the tools that both versions bind to the bridge. A new binding is a gain by itself."""
    for tool, old, new in dict.fromkeys(_bound_in_both(versions)):
        if old.record == new.record and not versions.differs(new.record):
            continue
        if text := _difference(_record(versions.old, old), _record(versions.new, new), new.wire_name, tool):
            finding = change(True, "handler", subject_of(versions, new.record), text)
            yield file_change(versions, new.record, finding, new.wire_name)


def mcp_records(versions: Versions) -> set[Path]:
    """The files that `mcp_record_changes` reads."""
    return {new.record for _, _, new in _bound_in_both(versions)}


def _bound_in_both(versions: Versions) -> Iterator[tuple[str, _Bound, _Bound]]:
    for pair in versions.manifest_pairs:
        old, _, new = versions.contents(pair)
        if not (old and new and pair.new_path):
            continue
        for tool in new.bindings:
            was = _bound(
                old, versions.old_refs.get(tool, tool), pair.old_path or pair.new_path, versions.root
            )
            if was and (now := _bound(new, tool, pair.new_path, versions.root)):
                yield tool, was, now


def _bound(manifest: Manifest, tool: str, path: Path, root: Path) -> _Bound | None:
    if (binding := manifest.bindings.get(tool)) is None:
        return None
    try:
        call, cwd = bridge_call(binding.handler), binding.handler.cwd
    except InvalidServerError:
        return None
    if call is None or not is_plain(f"{cwd}{call.record}"):
        return None
    return _Bound(path_from(root if cwd is None else path.parent / cwd, call.record), call.tool)


def _record(version: Version, bound: _Bound) -> ImportRecord | None:
    """None if no call of the tool can be made with it."""
    try:
        record = parse_record(version.text(version.snapshot.files.find(bound.record)) or "", "")
    except RecordError:
        return None
    return record if record.tool(bound.wire_name) else None


def _difference(old: ImportRecord | None, new: ImportRecord | None, wire_name: str, tool: str) -> str | None:
    if old is None or new is None:
        if old:
            return f"no longer has a usable entry for {named(tool)}, so it cannot be compared"
        return f"now lets {named(tool)} call the server's {quoted(wire_name)}" if new else None
    if old.server.get("arguments") != new.server.get("arguments"):
        return f"names a different server for {named(tool)}"
    before, after = (_Conversion(side, wire_name).steps for side in (old, new))
    changed = (place for place in after | before if before.get(place) != after.get(place))
    if (place := next(changed, None)) is None:
        return None
    side, *path = place
    where = f" at {quoted('.'.join(path))}" if path else ""
    return f"converts the {side} of {named(tool)} differently{where}"


class _Conversion:
    """All that a record says of one tool's values, by their places. The names of types play no part."""

    def __init__(self, record: ImportRecord, wire_name: str) -> None:
        self.steps: dict[tuple[str, ...], list[object]] = {}
        self._types = record.types
        # Where each type was first met. A type may hold itself.
        self._met: dict[str, tuple[str, ...]] = {}
        tool = record.tool(wire_name)
        assert tool
        self._pending: list[tuple[tuple[str, ...], Shape]] = (
            [(("result",), tool.result)] if tool.result else []
        )
        self._fields(tool.parameters, ("arguments",))
        while self._pending:
            self._shape(*self._pending.pop())

    def _fields(self, fields: Sequence[Field], place: tuple[str, ...]) -> None:
        for field in sorted(fields, key=lambda field: field.name):
            below = (*place, field.name)
            self.steps.setdefault(below, []).append((field.wire_name, field.may_be_left_out))
            self._pending.append((below, field.shape))

    def _shape(self, place: tuple[str, ...], shape: Shape) -> None:
        steps = self.steps.setdefault(place, [])
        steps.append((shape.kind, shape.low, shape.high, shape.is_digits, shape.may_be_number))
        if shape.item:
            self._shape(place, shape.item)
        elif shape.name in self._met:
            steps.append(self._met[shape.name])
        elif shape.name is not None:
            self._met[shape.name] = place
            # As JSON, since to Python `true` equals 1.
            named_type = self._types[shape.name]
            steps.append((json.dumps(named_type.members, sort_keys=True), named_type.form))
            self._fields(named_type.fields, place)
