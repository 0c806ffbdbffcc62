"""The word being typed, its context, and what the checker knows at that position."""

from __future__ import annotations

import re
import string
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple, TypeVar

from touba_core.base.spans import FileOffset, FileSpan, Span
from touba_core.ide import hover
from touba_core.ide.card import Card
from touba_core.ide.completion.items import MAX_NAMES, Addition, Completion, Kind, shortlist
from touba_core.ide.surroundings import LineContext, Words, surroundings
from touba_core.project.program import Program
from touba_core.project.snapshot import Snapshot
from touba_core.semantics.declarations.check import check_declaration
from touba_core.semantics.facts import Facts, Local, Meaning, Probe
from touba_core.semantics.scope import Environment, Scope
from touba_core.semantics.symbols import Symbol
from touba_core.semantics.types import UNKNOWN, Type
from touba_core.syntax import tree
from touba_core.syntax.chunk import parse_chunk
from touba_core.syntax.lexer import lex

# It replaces the word at the cursor, which may be empty or a keyword, whenever the line is parsed.
MARKER = "x"

_WORD_CHARACTERS = string.ascii_letters + string.digits + "_"
_LINE_WITH_DOTTED_NAMES = re.compile(r"\s*(?:(?:module|import|callable_by)\s|human\.\w*$)")
_TAB_STOP = re.compile(r"\$\d+|\$\{\d+:([^}]*)\}")

T = TypeVar("T")
U = TypeVar("U")


@dataclass
class Cursor:
    snapshot: Snapshot
    program: Program
    # The whole word, and the part of it before the cursor.
    span: FileSpan
    typed: str
    # The rest of the line, on either side of the word.
    before: str
    after: str
    # The tokens of `before`.
    words: Words
    around: LineContext
    is_incomplete: bool = False

    @property
    def word(self) -> str:
        return self.program.entry.file.text[self.span.start : self.span.end]

    @property
    def scope(self) -> Scope:
        return self.program.entry.scope

    @cached_property
    def environment(self) -> Environment:
        return self.snapshot.environment(self.span.path)

    @property
    def owner(self) -> Symbol | None:
        """The declaration that the line is part of."""
        return self.around.item and self.around.item.symbol

    def named(self, name: str) -> Symbol | None:
        ref = self.scope.resolve(name).ref
        return ref and self.environment.symbol(ref)

    @cached_property
    def ends_line(self) -> bool:
        return self.after.lstrip()[:1] in ("", "#")

    @property
    def may_add_block(self) -> bool:
        return self.ends_line and not self.around.has_block

    def best_matches(
        self, candidates: Sequence[T], name_of: Callable[[T], str], make: Callable[[T], U | None]
    ) -> list[U]:
        """Applies `make` to the candidates that best match the typed letters, up to `MAX_NAMES` results."""
        self.is_incomplete |= len(candidates) > MAX_NAMES
        return list(islice(filter(None, map(make, shortlist(candidates, self.typed, name_of))), MAX_NAMES))

    def suggest(
        self,
        label: str,
        kind: Kind,
        rest: str = "",
        *,
        text: str | None = None,
        detail: str | None = None,
        about: Meaning | Card | None = None,
        additions: Sequence[Addition] = (),
    ) -> Completion:
        """Builds an item that inserts `text` or else the label, and as much of `rest` as is not written yet.

        Both may hold tab stops. They are made of names and our own words, so nothing needs escaping.
        """
        if not self.may_add_block:
            rest = rest.partition("\n")[0] if self.ends_line else ""
        snippet = (text or label) + rest
        plain = _TAB_STOP.sub(r"\1", snippet) if "$" in snippet else snippet
        return Completion(label, kind, plain, detail, about, snippet if snippet != plain else None, additions)

    def keyword(self, label: str, rest: str = " ") -> Completion:
        about = hover.keyword_card(re.split("[ .]", label)[-1])
        return self.suggest(label, "snippet" if "\n" in rest else "keyword", rest, about=about)

    def keywords(self, labels: Iterable[str], rest: str = " ") -> list[Completion]:
        return [self.keyword(label, rest) for label in labels]


def cursor_at(snapshot: Snapshot, at: FileOffset) -> Cursor | None:
    """The completion context. None in a comment, string or number, or after a closing quote or bracket."""
    program = snapshot.program(at.path)
    file = program.entry.file
    line_start, line = file.line(file.line_at(at.offset)[0])
    column = max(at.offset - line_start, 0)
    characters = _WORD_CHARACTERS + ("." if _LINE_WITH_DOTTED_NAMES.match(line, 0, column) else "")
    before, after = line[:column].rstrip(characters), line[column:].lstrip(characters)
    typed = line[len(before) : column]
    if file.is_refused or typed[:1].isdigit() or before.endswith(('"', ")", "]", "}")):
        return None
    lines, _ = lex(before + MARKER)
    tokens = lines[0].tokens[:-1] if lines else []
    if not tokens or (tokens[-1].kind, tokens[-1].start) != ("lower", len(before)):
        return None
    span = FileSpan(at.path, line_start + len(before), line_start + len(line) - len(after))
    around = surroundings(program.entry, line_start, lines[0].indent)
    return Cursor(snapshot, program, span, typed, before, after, [t.text for t in tokens[:-1]], around)


class ProbeResult(NamedTuple):
    # The nodes that hold the marker, from the declaration inwards.
    path: list[tree.Node]
    # Where the marker starts in their chunk.
    offset: int
    facts: Facts
    # The locals in scope, the latest first.
    visible: list[Local]
    expected: Type | None

    def type_of(self, expression: tree.Expression) -> Type:
        return self.facts.types.get(expression, UNKNOWN)


def probe(cursor: Cursor, prefix: str = "") -> ProbeResult | None:
    """Checks the declaration with the marker at the cursor, after a `prefix` that makes it an expression."""
    _, start, end = cursor.span
    item, text = cursor.around.item, cursor.program.entry.file.text
    first = item.offset if item else start - len(cursor.before)
    last = max(end + len(cursor.after), item.offset + len(item.chunk.text) if item else 0)
    chunk = parse_chunk(text[first:start] + prefix + MARKER + text[end:last])
    if not isinstance(chunk.item, tree.Declaration):
        return None
    offset = start - first + len(prefix)
    path = tree.nodes_around(chunk.item, Span(offset, offset + 1))
    found = Probe(path[-1]) if isinstance(path[-1], tree.Name | tree.FieldAccess) else None
    facts = check_declaration(chunk, chunk.item, cursor.environment, found)
    if found is None:
        return ProbeResult(path, offset, facts, [], None)
    expected = None if found.expected is UNKNOWN else found.expected
    return ProbeResult(path, offset, facts, found.visible[::-1], expected)
