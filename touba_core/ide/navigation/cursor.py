"""Works out which thing the cursor is on, in a source or in a JSON file."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

from touba_core.base.places import FileOffset, FileSpan, Member, Ref
from touba_core.ide.host.files import HostFile, host_file
from touba_core.ide.names import Name, declaring_item, name_at
from touba_core.ide.navigation.host_names import declared_in, homes, plain_names
from touba_core.ide.navigation.occurrences import presumed_members
from touba_core.ide.navigation.target import Target
from touba_core.ide.navigation.written_refs import refs_in_json
from touba_core.project.disk import is_json
from touba_core.project.snapshot import Snapshot
from touba_core.semantics.facts import Local, ModuleName, Term

_WORD = re.compile(r"\w+", re.ASCII)
# A name is looked for within this many characters of the cursor, since JSON may be all on one line.
_REACH = 500


class Pointed(NamedTuple):
    # Of a qualified ref, the whole.
    span: FileSpan
    target: Target


def pointed_at(snapshot: Snapshot, at: FileOffset) -> Pointed | None:
    if is_json(at.path):
        file = host_file(snapshot, at.path)
        return _in_json(snapshot, file, at.offset) if file else None
    name = name_at(snapshot, at) or _presumed_name(snapshot, at)
    return Pointed(name.span, _target_of(snapshot, name)) if name else None


def module_target(snapshot: Snapshot, named_in: Path, module: str) -> Target:
    meaning = ModuleName(module)
    if is_json(named_in):
        return Target(meaning, next((found.path for found in homes(snapshot, named_in, meaning)), None))
    outline = snapshot.find_outline(snapshot.program(named_in), module)
    return Target(meaning, outline.path if outline else None)


def _presumed_name(snapshot: Snapshot, at: FileOffset) -> Name | None:
    item = snapshot.program(at.path).entry.item_at(at.offset)
    if item is None:
        return None
    offset = at.offset - item.offset
    leaves = [leaf for leaf in item.chunk.leaves if leaf.start <= offset <= leaf.end and leaf.kind == "lower"]
    return next(
        (Name(item.span(name), member, item) for name, member in presumed_members(item, leaves)), None
    )


def _target_of(snapshot: Snapshot, name: Name) -> Target:
    path = name.span.path
    match meaning := name.meaning:
        case Local():
            return Target(meaning, path, name.item, is_confined=True)
        case Term(category="payload"):
            return Target(meaning, None, name.item, is_confined=True)
        case ModuleName():
            return module_target(snapshot, path, meaning.name)
        case Ref() | Member() if item := declaring_item(snapshot, name, meaning):
            module = snapshot.program(path).entry
            first = module.declaration(item.symbol.ref.name) if item.path == path and item.symbol else None
            return Target(meaning, item.path, item, is_confined=bool(first and first.offset != item.offset))
    return Target(meaning)


def _in_json(snapshot: Snapshot, file: HostFile, offset: int) -> Pointed | None:
    start = max(offset - _REACH, 0)
    near, column = file.text[start : offset + _REACH], offset - start
    for written in refs_in_json(near):
        if written.found.start() <= column <= written.found.end():
            span = FileSpan(file.path, start + written.found.start(), start + written.found.end())
            if isinstance(ref := written.meaning, ModuleName):
                return Pointed(span, module_target(snapshot, file.path, ref.name))
            item = next((declared_in(module, ref) for module in homes(snapshot, file.path, ref)), None)
            return Pointed(span, Target(ref, item.path if item else None, item))
    word = next(
        (found.group() for found in _WORD.finditer(near) if found.start() <= column <= found.end()), ""
    )
    for span, meaning, home in plain_names(snapshot, file, word):
        if span.start <= offset <= span.end:
            owner = meaning.owner if isinstance(meaning, Member) else None
            item = declared_in(snapshot.program(home).entry, owner) if home and owner else None
            return Pointed(span, Target(meaning, home, item))
    return None
