"""Edits and code actions as plain data, and the builders that completion and quick fixes share."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Literal, NamedTuple

from touba_core.base.cooperative import checkpoint
from touba_core.base.refs import Ref
from touba_core.base.spans import FileSpan
from touba_core.project.module import Item, Module
from touba_core.project.program import Program, Report
from touba_core.project.snapshot import Snapshot
from touba_core.semantics.permissions import caller_name_in
from touba_core.semantics.vocabulary import import_word
from touba_core.syntax import tree
from touba_core.syntax.source_file import SourceFile

_BARE_LINE_FEED = re.compile(r"(?<!\r)\n")
_WIDENS = " (widens authority)"

ActionKind = Literal["quickfix", "refactor.extract", "source", "source.organizeImports", "source.fixAll"]

INDENT = "    "
_FIRST_INDENT = re.compile(r"\n([ \t]++)[^#\s]")
_INDENTED_COMMENT = re.compile(r"[ \t]+#")
# The order in which people write clauses. A new one goes after the last that does not come later.
_CLAUSE_ORDER = (
    *("description", "responsibility", "takes", "gives", "requires", "secrets"),
    *("uses", "memory", "callable_by", "human", "do", "on"),
)


class Edit(NamedTuple):
    span: FileSpan
    text: str


@dataclass(frozen=True)
class Change:
    """A set of edits, new files and moves. Edits never overlap, and use the spans and paths from before."""

    # Insertions at one place appear in this order.
    edits: Sequence[Edit] = ()
    created: Mapping[Path, str] = field(default_factory=dict)
    moved: Mapping[Path, Path] = field(default_factory=dict)
    # Files that the edits leave with nothing worth keeping. An editor that can undo it deletes them instead.
    emptied: Sequence[Path] = ()


@dataclass(frozen=True)
class Action:
    title: str
    change: Change
    kind: ActionKind = "quickfix"
    # The diagnostic that it removes.
    fixes: Report | None = None
    # Editors apply a preferred fix with one key, and fix-all takes no other.
    is_preferred: bool = False
    # It lets something call, read, write or reach what it could not. The title then says so, and it is
    # never preferred, whatever was asked for.
    widens_authority: bool = False

    def __post_init__(self) -> None:
        if self.widens_authority:
            object.__setattr__(self, "title", self.title.removesuffix(_WIDENS) + _WIDENS)
            object.__setattr__(self, "is_preferred", False)


def replacement(snapshot: Snapshot, span: FileSpan, text: str) -> Edit:
    """An edit whose line breaks are those that the file already has."""
    file = snapshot.source(span.path)
    start, first_line = file.line(0)
    has_crlf = file.line(1)[0] - start - len(first_line) == len("\r\n")
    return Edit(span, _BARE_LINE_FEED.sub("\r\n", text) if has_crlf else text)


def insertion(snapshot: Snapshot, path: Path, offset: int, text: str) -> Edit:
    return replacement(snapshot, FileSpan(path, offset, offset), text)


def rewritten(snapshot: Snapshot, path: Path, text: str) -> Edit:
    """An edit that replaces the whole of a file."""
    return replacement(snapshot, FileSpan(path, 0, len(snapshot.source(path).text)), text)


def joined(edits: Iterable[Edit]) -> list[Edit]:
    """Merges the edits that touch, since clients disagree on the order of two at one place."""
    found: list[Edit] = []
    for span, text in sorted(edits, key=lambda edit: edit.span):
        if found and (found[-1].span.path, found[-1].span.end) == (span.path, span.start):
            previous = found.pop()
            span, text = span._replace(start=previous.span.start), previous.text + text
        found.append(Edit(span, text))
    return found


def by_file(edits: Iterable[Edit]) -> dict[Path, list[Edit]]:
    """Each file's edits, from its start to its end."""
    grouped: dict[Path, list[Edit]] = {}
    for edit in edits:
        checkpoint()
        grouped.setdefault(edit.span.path, []).append(edit)
    paths = sorted(grouped, key=lambda path: path.parts)
    return {path: sorted(grouped[path], key=lambda edit: edit.span) for path in paths}


def edited_text(file: SourceFile, edits: Iterable[Edit]) -> str:
    checkpoint()
    pieces, done = [], 0
    for span, text in sorted(edits, key=lambda edit: edit.span):
        if span.start < done:
            raise ValueError(f"Two edits overlap at offset {span.start} of {span.path}.")
        pieces += [file.text[done : span.start], text]
        done = span.end
    return "".join([*pieces, file.text[done:]])


def applied(snapshot: Snapshot, change: Change) -> Snapshot:
    """The project as it would be after the change. Nothing is written."""
    texts: dict[Path, str | None] = {
        path: edited_text(snapshot.source(path), edits) for path, edits in by_file(change.edits).items()
    }
    for old, new in change.moved.items():
        # Where case is ignored, the file is found under its new name as it is.
        if not snapshot.files.is_respelling(old, new):
            texts[new], texts[old] = texts.get(old, snapshot.source(old).text), None
    return snapshot.with_texts({**texts, **change.created})


def may_edit(program: Program, path: Path) -> bool:
    """Whether the entry's author may change this file, which an installed package's is not."""
    return program.layout.package_of(path) in (None, program.layout.package_of(program.entry.path))


def unused_name(stem: str, taken: Container[str]) -> str:
    names = (stem if number == 1 else f"{stem}_{number}" for number in count(1))
    return next(name for name in names if name not in taken)


def caller_clause(caller: Ref, module_of_agent: str) -> str:
    """The `callable_by` line for a caller. Another module's is qualified: an import would be a cycle."""
    return f"callable_by {caller.kind} {caller_name_in(caller, module_of_agent)}"


def after_line(snapshot: Snapshot, item: Item, offset: int, lines: str) -> Edit:
    """Adds lines under the one that holds this offset of the item, and after its comment."""
    file = snapshot.source(item.path)
    start, line = file.line(file.line_at(item.offset + offset)[0])
    return insertion(snapshot, item.path, start + len(line), f"\n{lines}")


def add_imports(snapshot: Snapshot, module: Module, refs: Iterable[Ref]) -> list[Edit]:
    """Imports each ref on a line for the same kind and module, or else after the last import."""
    outline = module.scope.outline
    joinable = {
        (line.kind.text, line.module.text): module.item(ordinal).span(line.names[-1]).end
        for ordinal, line in reversed(outline.imports.items())
        if line.names and not outline.chunks[ordinal].damage.lines
    }
    edits, others = [], []
    for ref in refs:
        if end := joinable.get((import_word(ref.kind), ref.module)):
            edits.append(insertion(snapshot, module.path, end, f", {ref.name}"))
        else:
            others.append(ref)
    if not others:
        return edits
    text = "\n".join(import_lines(others))
    above = max(outline.imports or outline.module_lines, default=None)
    if above is None:
        return [*edits, insertion(snapshot, module.path, module.file.start, f"{text}\n")]
    item = module.item(above)
    return [*edits, after_line(snapshot, item, item.node.end, text if outline.imports else f"\n{text}")]


def import_lines(refs: Iterable[Ref]) -> list[str]:
    names: dict[tuple[str, str], list[str]] = {}
    for ref in refs:
        names.setdefault((ref.module, import_word(ref.kind)), []).append(ref.name)
    return [f"import {word} {', '.join(found)} from {module}" for (module, word), found in names.items()]


def add_clause(snapshot: Snapshot, item: Item, clause: str) -> Edit:
    """Adds a clause such as `uses Pay` to a callable, beside those of its kind."""
    assert isinstance(item.node, tree.Callable)
    earlier = _CLAUSE_ORDER[: _CLAUSE_ORDER.index(clause.split()[0]) + 1]
    end = item.node.name.end
    for existing in item.node.parsed_clauses:
        if existing.keyword.text in earlier:
            end = existing.end
    return after_line(snapshot, item, end, textwrap.indent(clause, indent_step(item)))


def add_declaration(snapshot: Snapshot, item: Item, text: str) -> Edit:
    """Adds a declaration below an item, and below the indented comments that end that item."""
    file = snapshot.source(item.path)
    number = file.line_at(item.offset + max(len(item.chunk.text) - 1, 0))[0]
    while _INDENTED_COMMENT.match(file.line(number + 1)[1]):
        number += 1
    start, line = file.line(number)
    return insertion(snapshot, item.path, start + len(line), f"\n\n{text}")


def indent_step(item: Item) -> str:
    """One level of the item's own indentation. Among lines indented by tabs, spaces would be an error."""
    found = _FIRST_INDENT.search(item.chunk.text) if item.chunk.damage.layout else None
    return found[1] if found else INDENT
