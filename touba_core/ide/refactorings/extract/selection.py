"""The statements that a selection means, and the lines and locals that go with them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from touba_core.base.spans import Member, Span
from touba_core.ide.quick_fixes.site import (
    EditSite,
    block_of,
    first_comment_above,
    holds,
    last_comment_below,
    visible_locals,
)
from touba_core.ide.refactorings.control_flow import declared_by, nodes_in
from touba_core.ide.refactorings.passed_by_name import CallByName, calls_by_name
from touba_core.semantics.facts import Facts, Local
from touba_core.semantics.symbols import Symbol
from touba_core.semantics.types import Type
from touba_core.syntax import tree


@dataclass(frozen=True)
class Selection:
    """Consecutive statements of one block."""

    site: EditSite
    statements: list[tree.Statement]
    # What the author selected, which may include comments around the statements.
    selected: Span

    @property
    def span(self) -> Span:
        return Span(self.statements[0].start, self.statements[-1].end)

    @property
    def facts(self) -> Facts:
        assert self.site.item.facts
        return self.site.item.facts

    @property
    def owner(self) -> Symbol:
        assert self.facts.symbol
        return self.facts.symbol

    @cached_property
    def nodes(self) -> list[tree.Node]:
        return list(nodes_in(self.statements))

    @cached_property
    def callees(self) -> list[Symbol]:
        calls = (node for node in self.nodes if isinstance(node, tree.Call | tree.Parallel))
        return list(filter(None, (callee(self.site, call) for call in calls)))

    @cached_property
    def calls_by_name(self) -> list[CallByName]:
        """Those of the whole declaration."""
        return list(calls_by_name(self.site.program, self.site.item))

    @cached_property
    def inputs(self) -> dict[str, Type]:
        """The earlier locals and the parameters that the statements read, in the order of declaration."""
        read = {name for one in self.calls_by_name if holds(self.span, one.call) for name in one.names}
        for token in (node.token for node in self.nodes if isinstance(node, tree.Name)):
            meaning = self.facts.meanings.get(token)
            is_earlier = isinstance(meaning, Local) and not holds(self.span, meaning.name)
            if is_earlier or isinstance(meaning, Member):
                read.add(token.text)
        first = self.statements[0]
        visible = visible_locals(self.site, Span(first.start, first.start))
        # The item of a selected `for` is declared by it, though it counts as visible in all of it.
        if isinstance(first, tree.For):
            visible.pop(first.item.text, None)
        return {name: of_type for name, of_type in visible.items() if name in read}

    @cached_property
    def outputs(self) -> dict[str, Type]:
        """The locals of the statements that later code reads, in the order of declaration."""
        block, index = self.site.blocks_around(self.statements[-1])[-1]
        later = set(nodes_in(block[index + 1 :]))
        read = {self.facts.meanings.get(node.token) for node in later if isinstance(node, tree.Name)}
        passed = {name for one in self.calls_by_name if one.call in later for name in one.names}
        return {
            local.name.text: local.type
            for local in (declared_by(statement, self.facts) for statement in self.statements)
            if local and (local in read or local.name.text in passed)
        }

    def lines(self) -> range:
        """The numbers of the lines that move: the statements, their own comments and the selected ones."""
        site, file, last_statement = self.site, self.site.file, self.statements[-1]
        first = first_comment_above(file, site.line_number(self.span.start))
        last = last_comment_below(
            file, site.line_number(last_statement.start), site.line_number(last_statement.end)
        )
        above = first - 1
        while above >= site.line_number(self.selected.start) and not has_code(file.line(above)[1]):
            first, above = above if file.line(above)[1].strip() else first, above - 1
        below = last + 1
        while below <= site.line_number(self.selected.end) and not has_code(file.line(below)[1]):
            # A comment directly above the next statement is that statement's, selected or not.
            if file.line(below)[1].strip() and not file.line(below + 1)[1].strip():
                last = below
            below += 1
        return range(first, last + 1)


def callee(site: EditSite, call: tree.Call | tree.Parallel) -> Symbol | None:
    return site.named((call.keyword if isinstance(call, tree.Call) else call.target).text)


def has_code(line: str) -> bool:
    return line.strip()[:1] not in ("", "#")


def selected_statements(site: EditSite, at: Span) -> Selection | None:
    """The statements that the span touches, in the innermost block that holds all the code in it."""
    item = site.item
    do = item.node.first(tree.Do) if isinstance(item.node, tree.Callable) else None
    if do is None or at.start == at.end:
        return None
    tokens = [
        leaf
        for leaf in item.chunk.leaves
        if leaf.start < at.end and at.start < leaf.end and leaf.text.strip()
    ]
    beyond = site.file.text[item.offset + len(item.chunk.text) : item.offset + at.end]
    if not tokens or any(map(has_code, beyond.splitlines())):
        return None
    code = Span(tokens[0].start, tokens[-1].end)
    if not holds(do, code):
        return None
    blocks = (block for block in map(block_of, reversed(site.nodes_around(code))) if block)
    block = next((one for one in blocks if one[0].start <= code.start and code.end <= one[-1].end), do.body)
    statements = [one for one in block if one.start < code.end and code.start < one.end]
    if not statements:
        return None
    # Within one line, a selection that omits the start of its statement is about a name or an expression.
    if site.line_number(code.start) == site.line_number(code.end) and code.start != statements[0].start:
        return None
    return Selection(site, statements, at)
