"""Checks an expression outside any source, such as a breakpoint's condition or a rule's `when`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from touba_core.base.codes import Error
from touba_core.base.diagnostic import Diagnostic
from touba_core.base.refs import Ref
from touba_core.base.spans import Span, Spanned
from touba_core.semantics.body.expressions import Typer
from touba_core.semantics.body.local_scope import Locals
from touba_core.semantics.context import Context
from touba_core.semantics.facts import Facts, Local
from touba_core.semantics.scope import Environment
from touba_core.semantics.types import UNKNOWN, Type
from touba_core.syntax import tree
from touba_core.syntax.chunk import LINE_BREAK, Chunk, parse_chunk

# The parser reads whole declarations, so the text is put in one.
_BEFORE = "function Evaluated\n    gives Text\n    do\n        give "


class LoneExpression(NamedTuple):
    text: str
    chunk: Chunk
    # None if there is no expression to check.
    value: tree.Expression | None
    type: Type
    facts: Facts
    errors: list[Diagnostic]

    def span(self, at: Spanned) -> Span:
        """Converts a span of the chunk to one of the text."""
        start, end = (min(max(offset - len(_BEFORE), 0), len(self.text)) for offset in (at.start, at.end))
        return Span(start, end)


def check_lone_expression(
    text: str, environment: Environment, visible: Mapping[str, Local], owner: Ref | None = None
) -> LoneExpression:
    """Parses and checks an expression. The parameters among the `visible` locals are those of `owner`."""
    line_break = LINE_BREAK.search(text.rstrip())
    chunk = parse_chunk(f"{_BEFORE}{'' if line_break else text.rstrip()}\n")
    context = Context(chunk, environment)
    nodes = tree.descendants(chunk.item) if chunk.item else ()
    value = next((node.value for node in nodes if isinstance(node, tree.Give)), None)
    found, diagnostics = UNKNOWN, list(chunk.diagnostics)
    if value is None:
        message = (
            "An expression is one line."
            if line_break
            else "Write an expression, such as the name of a local."
        )
        diagnostics.append(Diagnostic(Error.AstError, Span(0, len(_BEFORE) + len(text)), message))
    else:
        locals_ = Locals(context, owner or Ref("function", environment.scope.module, "Evaluated"))
        locals_.visible.update(visible)
        found = Typer(context, locals_).check(value)
    errors = [one for one in (*diagnostics, *context.facts.diagnostics) if isinstance(one.code, Error)]
    return LoneExpression(text, chunk, value, found, context.facts, errors)
