"""Finds the lines of code that differ between two versions of an entry, and words a witness."""

from __future__ import annotations

import json
from collections.abc import Hashable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from pathlib import Path

from touba_core.authority.findings import Witness, named, quoted
from touba_core.authority.shapes import Shapes
from touba_core.base.refs import Ref, name_of
from touba_core.base.spans import Span
from touba_core.manifest import json_values
from touba_core.project.host_files import display_path
from touba_core.project.program import Program
from touba_core.review import wording
from touba_core.review.gate.results import ChangedLine
from touba_core.review.places import SourcePlace
from touba_core.review.reports import Row
from touba_core.syntax.lexer import lex

_PROSE = ("description", "responsibility")
_MAX_SHOWN_LINES = 24
_MAX_SHOWN_REPLIES = 6
_MAX_VALUE_LENGTH = 160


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
    return [*rows, Row(f"… {wording.counted(more, 'more changed line')}", tone="step")] if more else rows


def witness_row(witness: Witness) -> Row:
    """Shows a witness as its entry, its inputs and its replies."""
    scenario = json.loads(witness.scenario)
    inputs = scenario.get("payload") or scenario.get("inputs")
    start = f"Witness: {named(scenario['entry'])} runs" + (f" with {_value(inputs)}" if inputs else "")
    rows = [
        Row(f"{subject.format(named(ref))} {', then '.join(map(_reply, replies))}", tone="step")
        for section, subject in (
            ("tools", "{}"),
            ("agents", "the model of {}"),
            ("questions", "the person whom {} asks"),
            ("approvals", "the signer for {}"),
        )
        for ref, written in json_values.members_at(scenario, section).items()
        if isinstance(written, list) and (replies := written[:_MAX_SHOWN_REPLIES])
    ]
    return Row(start, tone="step", rows=rows)


def _reply(reply: object) -> str:
    match reply:
        case {"decision": decision}:
            return f"decides {quoted(decision)}"
        case {"value": value} | {"answer": value}:
            return f"gives {_value(value)}"
        case {"call": str(target)}:
            arguments = json_values.members_at(reply, "arguments")
            return f"calls {named(target)}" + (f" with {_value(arguments)}" if arguments else "")
        case {"error": _} | {"give_up": _}:
            return "fails"
        case _:
            return f"replies {_value(reply)}"


def _value(value: object) -> str:
    return quoted(wording.abridged(json.dumps(value, ensure_ascii=False), _MAX_VALUE_LENGTH))
