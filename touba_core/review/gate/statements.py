"""Finds the lines of code that differ between two versions of an entry."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from pathlib import Path

from touba_core.authority.findings import Witness, quoted
from touba_core.authority.shapes import Shapes
from touba_core.base.diagnostic import counted
from touba_core.base.refs import Ref, name_of
from touba_core.base.spans import Span
from touba_core.project.host_files import display_path
from touba_core.project.program import Program
from touba_core.review.gate.results import ChangedLine
from touba_core.review.places import SourcePlace
from touba_core.review.reports import Row
from touba_core.syntax.lexer import lex

_PROSE = ("description", "responsibility")
_MAX_SHOWN_LINES = 24


def edited_declarations(entry: str, old: Shapes, new: Shapes) -> list[str]:
    """The declarations that an entry depends on in either version, and whose shapes differ."""
    refs = dict.fromkeys([*new.closure(entry), *old.closure(entry)])
    return [ref for ref in refs if old.of(ref) != new.of(ref)]


def changed_lines(
    refs: Sequence[str], old: Program, new: Program, old_refs: Mapping[str, str]
) -> Iterator[ChangedLine]:
    """Compares the code of these declarations, without their comments, prose and renamed names."""
    names = {name_of(before): name_of(after) for after, before in old_refs.items()}
    for ref in refs:
        before, after = _lines(old, old_refs.get(ref, ref), names), _lines(new, ref, {})
        matcher = SequenceMatcher(None, [key for key, _ in before], [key for key, _ in after], autojunk=False)
        for tag, old_start, old_end, new_start, new_end in matcher.get_opcodes():
            if tag != "equal":
                yield from (ChangedLine(False, place) for _, place in before[old_start:old_end])
                yield from (ChangedLine(True, place) for _, place in after[new_start:new_end])


def _lines(program: Program, written: str, names: Mapping[str, str]) -> list[tuple[Hashable, SourcePlace]]:
    ref = Ref.parse(written)
    item = ref and ref.module in program.modules and program.declaration(ref)
    if not (ref and item):
        return []
    file, text = program.modules[ref.module].file, item.chunk.text
    found: list[tuple[Hashable, SourcePlace]] = []
    for line in lex(text)[0]:
        *tokens, _ = line.tokens
        if not (tokens[0].text in _PROSE and tokens[-1].kind == "string" and len(tokens) == 2):
            span = Span(tokens[0].start, tokens[-1].end)
            number = file.line_at(item.offset + span.start)[0] + 1
            key = line.width, *(names.get(token.text, token.text) for token in tokens)
            found.append((key, SourcePlace(ref, span, item.path, number, text[span.start : span.end])))
    return found


def line_rows(lines: Sequence[ChangedLine], root: Path, at: str) -> list[Row]:
    """Shows changed lines. An old one has no place, since it cannot be opened in the work tree."""
    rows = [
        Row(f"added {quoted(place.code)}", tone="step", place=place)
        if is_new
        else Row(
            f"removed {quoted(place.code)}",
            f"{quoted(f'{display_path(place.path, root)}:{place.line}')} at {at}",
            "step",
        )
        for is_new, place in lines[:_MAX_SHOWN_LINES]
    ]
    more = len(lines) - len(rows)
    return [*rows, Row(f"… {counted(more, 'more changed line')}", tone="step")] if more else rows


def witness_row(witness: Witness) -> Row:
    return Row("Witness", tone="step", rows=[Row(quoted(step), tone="step") for step in witness.steps])
