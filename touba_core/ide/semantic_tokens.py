"""Classifies each token for highlighting. Some editors have no grammar, so keywords count too."""

from __future__ import annotations

from collections.abc import Iterator, Set
from typing import Literal, NamedTuple

from touba_core.base.spans import DeclarationKind, Member, Ref, Span
from touba_core.project.program import Program
from touba_core.semantics.facts import Facts, Local, Meaning, ModuleName, Term
from touba_core.semantics.types import Type
from touba_core.syntax import tree
from touba_core.syntax.chunk import FORMS, Chunk, braces_of_holes, code_lines
from touba_core.syntax.grammar.recovery import HOME_OF
from touba_core.syntax.lexer import comments
from touba_core.syntax.tokens import Token

# These are LSP's standard names, which every colour theme knows.
TokenType = Literal[
    "namespace", "type", "struct", "enum", "class", "function", "event", "parameter", "variable",
    "property", "enumMember", "keyword", "comment", "string", "number", "operator",
]  # fmt: skip
Modifier = Literal["declaration", "readonly", "static", "defaultLibrary"]


class Style(NamedTuple):
    type: TokenType
    modifiers: tuple[Modifier, ...] = ()


_KEYWORD, _STRING, _OPERATOR = Style("keyword"), Style("string"), Style("operator")
_NAMESPACE = Style("namespace")
_BUILT_IN: tuple[Modifier, ...] = ("defaultLibrary",)
_BY_TOKEN_KIND = {
    **dict.fromkeys(("string", "template_start", "template_text", "template_end"), _STRING),
    **dict.fromkeys(("int", "float"), Style("number")),
    "keyword": _KEYWORD,
}
_BY_DECLARATION: dict[DeclarationKind, Style] = {
    **dict.fromkeys(("function", "tool", "skill", "strategy"), Style("function")),
    "constant": Style("variable", ("readonly",)),
    "memory": Style("variable", ("static",)),
    "type": Style("struct"),
    "agent": Style("class"),
    "trigger": Style("event"),
}
_BY_TERM = {
    **dict.fromkeys(("capability", "memory access", "event"), Style("enumMember", _BUILT_IN)),
    **dict.fromkeys(("approval argument", "interaction argument"), Style("parameter", _BUILT_IN)),
    **dict.fromkeys(("run limit", "trigger limit", "approval field"), Style("property", _BUILT_IN)),
    "secret": Style("variable", ("readonly",)),
    "payload": Style("property"),
}
_PUNCTUATION = frozenset("()[]{},.")
# The parser marks no keyword after a syntax error. Guessing these keeps a half-typed line from flickering.
_LIKELY_KEYWORDS = frozenset(
    {*HOME_OF, "as", "in", "is", "are", "of", "from", "and", "or", "not", "true", "false", "record", "copy"}
)


def enums_of(program: Program) -> set[Ref]:
    """The enums that the entry can name, which is all that `chunk_tokens` needs beyond a chunk's facts."""
    scope = program.entry.scope
    outlines = [*scope.imported.items(), (scope.module, scope.outline)]
    return {Ref("type", module, name) for module, outline in outlines for name in outline.enums}


def chunk_tokens(chunk: Chunk, facts: Facts | None, enums: Set[Ref]) -> list[tuple[Span, Style]]:
    """A chunk's styled spans, in order and without overlaps. An unresolved name has none."""
    known = dict(_by_place(chunk))
    if facts:
        known |= _by_meaning(chunk, facts, enums)
    found = [(span, Style("comment")) for span in comments(chunk.leaves)]
    damaged = {span.start for span in chunk.damage.lines}
    is_damaged = False
    for leaf in chunk.leaves:
        is_damaged = leaf.kind != "newline" and (is_damaged or leaf.start in damaged)
        if style := known.get(leaf) or _by_spelling(leaf, is_damaged):
            found.append((Span(leaf.start, leaf.end), style))
    return sorted(found)


def _by_spelling(token: Token, is_damaged: bool) -> Style | None:
    if token.kind == "keyword" and token.text in FORMS:
        return Style("function", _BUILT_IN)
    if token.kind == "keyword" and token.text in ("List", "Optional"):
        return Style("type", _BUILT_IN)
    if token.kind == "symbol":
        return None if token.text in _PUNCTUATION else _OPERATOR
    if is_damaged and token.kind == "lower" and token.text in _LIKELY_KEYWORDS:
        return _KEYWORD
    return _BY_TOKEN_KIND.get(token.kind)


def _by_place(chunk: Chunk) -> Iterator[tuple[Token, Style]]:
    """Styles the tokens that are neither keywords nor resolved names, but whose position tells their role."""
    item = chunk.item
    for line in item.clauses if isinstance(item, tree.WithClauses) else [item]:
        if isinstance(line, tree.Import | tree.CallableBy | tree.Runs):
            yield line.kind, _KEYWORD
        if isinstance(line, tree.Import):
            yield from ((part, _NAMESPACE) for part in line.module.parts)
        elif isinstance(line, tree.CallableBy):
            yield from ((part, _NAMESPACE) for part in line.caller.parts if part.kind == "lower")
        elif isinstance(line, tree.Event) and line.method:
            yield line.method, Style("enumMember", _BUILT_IN)
    if 'f"' in chunk.text:
        yield from ((brace, _OPERATOR) for line in code_lines(chunk) for brace in braces_of_holes(line))


def _by_meaning(chunk: Chunk, facts: Facts, enums: Set[Ref]) -> Iterator[tuple[Token, Style]]:
    item = chunk.item
    declared = {item.name, *tree.member_names(item)} if isinstance(item, tree.Declaration) else set()
    for name, meaning in facts.meanings.items():
        style = _style(meaning, enums)
        if isinstance(name, tree.DottedName):
            parts = name.parts if isinstance(meaning, ModuleName) else name.parts[-1:]
            yield from ((part, style) for part in parts)
        elif name in declared or (isinstance(meaning, Local) and meaning.name is name):
            yield name, Style(style.type, ("declaration", *style.modifiers))
        else:
            yield name, style


def _style(meaning: Meaning, enums: Set[Ref]) -> Style:
    match meaning:
        case Ref():
            return Style("enum") if meaning in enums else _BY_DECLARATION[meaning.kind]
        case Member() if meaning.owner.kind != "type":
            return Style("parameter")
        case Member():
            return Style("enumMember" if meaning.owner in enums else "property")
        case Local():
            return Style("variable")
        case Type():
            return Style("type", _BUILT_IN)
        case ModuleName():
            return _NAMESPACE
        case Term():
            return _BY_TERM[meaning.category]
