"""What every fixer works with: the item being edited, its locals and comments, and the `Fix` type."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import TypeVar, assert_never

from touba_core.base.spans import FileSpan, Span, Spanned
from touba_core.ide.edits import (
    Action,
    Change,
    Edit,
    after_line,
    indent_step,
    joined,
    replacement,
    unused_name,
)
from touba_core.project.module import Item
from touba_core.project.program import Program, Report
from touba_core.project.snapshot import Snapshot
from touba_core.semantics.facts import Local
from touba_core.semantics.scope import Environment
from touba_core.semantics.symbols import Symbol
from touba_core.semantics.types import UNKNOWN, Type
from touba_core.syntax import tree
from touba_core.syntax.grammar.expressions import UNREADABLE_NAMES
from touba_core.syntax.lexer import lex
from touba_core.syntax.source_file import SourceFile
from touba_core.syntax.tokens import Token

N = TypeVar("N", bound=tree.Node)


# This comment follows each line whose content the author has yet to choose.
TO_DO = "  # TODO"

_START_OF_INNER_WORD = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")
# Where an operand starts, these two may be read as keywords as well.
_AVOIDED = UNREADABLE_NAMES | {"not", "present"}


@dataclass(frozen=True)
class EditSite:
    """One item of the file, with helpers to read and edit it. Offsets count from the item's start."""

    snapshot: Snapshot
    program: Program
    item: Item

    @property
    def file(self) -> SourceFile:
        return self.program.entry.file

    @property
    def environment(self) -> Environment:
        return self.snapshot.environment(self.item.path)

    @property
    def step(self) -> str:
        return indent_step(self.item)

    def named(self, name: str) -> Symbol | None:
        ref = self.program.entry.scope.resolve(name).certain
        return ref and self.environment.symbol(ref)

    def type_of(self, expression: tree.Expression) -> Type:
        return self.item.facts.types.get(expression, UNKNOWN) if self.item.facts else UNKNOWN

    def text(self, at: Spanned) -> str:
        return self.item.chunk.text[at.start : at.end]

    def nodes_around(self, at: Spanned) -> list[tree.Node]:
        """The nodes that hold the span, from the item inwards."""
        return tree.nodes_around(self.item.node, at)

    def innermost(self, kind: type[N], at: Spanned) -> N | None:
        return next((node for node in reversed(self.nodes_around(at)) if isinstance(node, kind)), None)

    def blocks_around(self, at: Spanned) -> list[tuple[list[tree.Statement], int]]:
        """The blocks that hold the span, outermost first, each with the index of the statement there."""
        return [
            (block, index)
            for block in map(block_of, self.nodes_around(at))
            for index, statement in enumerate(block)
            if holds(statement, at)
        ]

    def indent_at(self, offset: int) -> str:
        return indent_of(self.file, self.line_number(offset))

    def line_number(self, offset: int) -> int:
        return self.file.line_at(self.item.offset + offset)[0]

    def replace(self, at: Spanned, text: str) -> Edit:
        return replacement(self.snapshot, self.item.span(at), text)

    def insert(self, offset: int, text: str) -> Edit:
        return self.replace(Span(offset, offset), text)

    def add_under(self, parent: Spanned, after: int, lines: Iterable[str]) -> Edit:
        """Adds lines to the block of `parent`, below the line that holds the offset `after`."""
        indent = self.indent_at(parent.start) + self.step
        return after_line(self.snapshot, self.item, after, "\n".join(indent + line for line in lines))

    def comments(self, at: Spanned) -> list[str]:
        """The comments above, among and at the ends of this span's lines, each from its `#` on."""
        numbers = range(
            first_comment_above(self.file, self.line_number(at.start)), self.line_number(at.end) + 1
        )
        return [comment for number in numbers if (comment := comment_on(self.file, number))]

    def remove_lines(self, at: Spanned) -> Edit:
        """Removes these lines but keeps their comments, above a blank line so that no code gets them."""
        first, last = self.line_number(at.start), self.line_number(at.end)
        comments = self.comments(at)
        if not comments:
            return lines_removed(self, first, last)
        start = self.file.line(first_comment_above(self.file, first))[0]
        end, below = self.file.line(last + 1)
        text = "".join(f"{self.indent_at(at.start)}{comment}\n" for comment in comments)
        span = FileSpan(self.item.path, start, end)
        return replacement(self.snapshot, span, f"{text}\n" if below.strip() else text)

    def remove_element(self, elements: Iterable[Spanned], unwanted: Spanned) -> Edit:
        """Removes one element of a list, with its comma."""
        spans = [Span.of(element) for element in elements]
        index = spans.index(Span.of(unwanted))
        if index:
            return self.replace(Span(spans[index - 1].end, unwanted.end), "")
        return self.replace(Span(unwanted.start, spans[1].start if spans[1:] else unwanted.end), "")


def item_at(program: Program, offset: int) -> Item:
    """The item at an offset. Between items it is an empty one, since a comment can hold an error too."""
    module = program.entry
    index = module.file.index_at(offset)
    start, chunk = module.file.offsets[index], module.file.chunks[index]
    return module.item_at(offset) or Item(module.path, start, chunk, None)


def holds(outer: Spanned, inner: Spanned) -> bool:
    return outer.start <= inner.start and inner.end <= outer.end


def block_of(node: tree.Node) -> list[tree.Statement]:
    if not isinstance(node, tree.Statement):
        return node.body if isinstance(node, tree.Do | tree.Arm | tree.Case | tree.Outcome) else []
    match node:
        case tree.For() | tree.While() | tree.UnknownStatement():
            return node.body
        case tree.If():
            return node.otherwise or []
        case tree.Bind() | tree.Invocation() | tree.Match() | tree.Give() | tree.Stop() | tree.ErrorNode():
            return []
        case _:
            assert_never(node)


def lines_removed(site: EditSite, first: int, last: int) -> Edit:
    """Removes whole lines with their comments, and one blank line if there is one on each side."""
    file = site.file
    start, (end, below) = file.line(first)[0], file.line(last + 1)
    if first and not file.line(first - 1)[1].strip() and not below.strip():
        start = file.line(first - 1)[0]
    return Edit(FileSpan(site.item.path, start, end), "")


class Confidence(IntEnum):
    # One of several choices, or a draft that the author must finish.
    POSSIBLE = 0
    # Very likely what was meant, so one key applies it.
    PREFERRED = 1
    # It guesses nothing and deletes no work, so fix-all applies it unseen.
    SAFE = 2


@dataclass(frozen=True)
class SourceProblem(EditSite):
    """A diagnostic together with the item that it is in. Each fixer is given one."""

    report: Report

    @property
    def at(self) -> Span:
        return Span(self.report.span.start - self.item.offset, self.report.span.end - self.item.offset)


@dataclass(frozen=True)
class Fix:
    title: str
    edits: Sequence[Edit]
    confidence: Confidence = Confidence.POSSIBLE
    widens_authority: bool = False
    created: Mapping[Path, str] = field(default_factory=dict)

    def action(self, report: Report, *, is_preferred: bool) -> Action:
        return Action(
            self.title,
            Change(joined(self.edits), self.created),
            fixes=report,
            is_preferred=is_preferred,
            widens_authority=self.widens_authority,
        )


# A fixer yields nothing for a problem that it does not handle.
Fixer = Callable[[SourceProblem], Iterator[Fix]]


def visible_locals(site: EditSite, at: Spanned) -> dict[str, Type]:
    """The locals that an expression can read at this place, the latest last."""
    return _with_parameters(site, [*_declared_by(earlier_statements(site, at)), *_declared_around(site, at)])


def locals_after(site: EditSite, body: list[tree.Statement]) -> dict[str, Type]:
    """The locals that are visible at the end of a `do` block."""
    return _with_parameters(site, _declared_by(body))


def _with_parameters(site: EditSite, names: Iterable[Token]) -> dict[str, Type]:
    facts = site.item.facts
    if facts is None or facts.symbol is None:
        return {}
    found = dict(facts.symbol.parameters)
    for name in sorted(names, key=lambda name: name.start):
        if isinstance(local := facts.meanings.get(name), Local):
            found[name.text] = local.type
    return {name: of_type for name, of_type in found.items() if name not in UNREADABLE_NAMES}


def earlier_statements(site: EditSite, at: Spanned) -> list[tree.Statement]:
    """The statements before this place in its block and the enclosing ones, the latest last."""
    return [statement for block, index in site.blocks_around(at) for statement in block[:index]]


def _declared_by(statements: Iterable[tree.Statement]) -> Iterator[Token]:
    for statement in statements:
        match statement:
            case tree.Bind():
                yield statement.name
            case tree.Call() | tree.Interaction() | tree.Parallel() | tree.Approval():
                yield from (line.name for line in statement.every(tree.Into))
            case tree.If() | tree.Match() | tree.For() | tree.While():
                pass
            case tree.Give() | tree.Stop() | tree.ErrorNode():
                pass
            case _:
                assert_never(statement)


def _declared_around(site: EditSite, at: Spanned) -> Iterator[Token]:
    for node in site.nodes_around(at):
        match node:
            case tree.For() | tree.Comprehension() if not holds(node.collection, at):
                yield node.item
            case tree.Arm(present=Token() as name) if at.start > name.end:
                yield name
            case tree.Parallel():
                yield from (each.item for each in node.every(tree.Each) if not holds(each, at))
            case tree.Approval() if any(holds(outcome, at) for outcome in node.every(tree.Outcome)):
                yield from (line.name for line in node.every(tree.Into))


def fresh_name(site: EditSite, stem: str) -> str:
    """A name for a new local, which clashes with no other and which nothing would start to read."""
    return unused_name(stem, {*_AVOIDED, *_local_names(site)})


def _local_names(site: EditSite) -> Iterator[str]:
    facts = site.item.facts
    if facts is None or facts.symbol is None:
        return
    yield from site.item.chunk.damage.words
    yield from (parameter.name for parameter in facts.symbol.parameters)
    yield from (meaning.name.text for meaning in facts.meanings.values() if isinstance(meaning, Local))
    yield from (node.token.text for node in facts.types if isinstance(node, tree.Name))
    # A bare call or a fallback takes any local that is named like one of its parameters.
    for target in filter(None, (site.named(name.text) for name in facts.implicit_args)):
        yield from (parameter.name for parameter in target.parameters)


def stem_for(of_type: Type, otherwise: str) -> str:
    """A local's name made from its type, such as `purchase_order` for `PurchaseOrder`."""
    stem = _START_OF_INNER_WORD.sub("_", of_type.name).lower() if of_type.module else otherwise
    return f"{stem}s" if "List" in of_type.wrappers and not stem.endswith("s") else stem


def first_comment_above(file: SourceFile, number: int) -> int:
    """The number of the first comment line directly above a line, or of that line if it has none.

    A comment belongs to the line that it ends or to the line directly below it. A fix must neither lose it
    nor give it to another line.
    """
    first = number
    while first and _is_comment(file, first - 1):
        first -= 1
    # Under a deeper line of code, the deeper comments are the end of its block.
    if first and _depth(file, first - 1) > _depth(file, number):
        while first < number and _depth(file, first) > _depth(file, number):
            first += 1
    return first


def last_comment_below(file: SourceFile, first: int, last: int) -> int:
    """The last line of the block that starts at `first`, with the indented comments that end it."""
    while _is_comment(file, last + 1) and _depth(file, last + 1) > _depth(file, first):
        last += 1
    return last


def comment_on(file: SourceFile, number: int) -> str:
    """The comment that ends or fills a line. A `#` in a string starts none."""
    lines, rest = lex(file.line(number)[1])
    return (lines[0].tokens[-1] if lines else rest).prefix.strip()


def indent_of(file: SourceFile, number: int) -> str:
    line = file.line(number)[1]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _is_comment(file: SourceFile, number: int) -> bool:
    return file.line(number)[1].lstrip(" \t").startswith("#")


def _depth(file: SourceFile, number: int) -> int:
    return len(indent_of(file, number)) if file.line(number)[1].strip() else 0
