"""Classifies each token for highlighting. Some editors have no grammar, so keywords count too."""

from __future__ import annotations

from collections.abc import Iterator, Set
from typing import Literal, NamedTuple

from touba_core.base.refs import DeclarationKind, Ref
from touba_core.base.spans import Member, Span
from touba_core.project.program import Program
from touba_core.semantics.facts import Facts, Local, Meaning, ModuleName, Term
from touba_core.semantics.types import Type
from touba_core.syntax import tree
from touba_core.syntax.chunk import FORMS, Chunk, braces_of_holes, code_lines
from touba_core.syntax.grammar.recovery import KEYWORD_PLACES
from touba_core.syntax.lexer import comments
from touba_core.syntax.tokens import Token

# These are LSP's standard names, which every colour theme knows.
TokenType = Literal[
    "namespace", "type", "struct", "enum", "class", "function", "event", "parameter", "variable",
    "property", "enumMember", "keyword", "comment", "string", "number", "operator",
]  # fmt: skip
Modifier = Literal["declaration", "readonly", "static", "defaultLibrary"]


class TokenStyle(NamedTuple):
    type: TokenType
    modifiers: tuple[Modifier, ...] = ()


_KEYWORD, _STRING, _OPERATOR = TokenStyle("keyword"), TokenStyle("string"), TokenStyle("operator")
_NAMESPACE = TokenStyle("namespace")
_BUILT_IN: tuple[Modifier, ...] = ("defaultLibrary",)
_BY_TOKEN_KIND = {
    **dict.fromkeys(("string", "template_start", "template_text", "template_end"), _STRING),
    **dict.fromkeys(("int", "float"), TokenStyle("number")),
    "keyword": _KEYWORD,
}
_BY_DECLARATION: dict[DeclarationKind, TokenStyle] = {
    **dict.fromkeys(("function", "tool", "skill", "strategy"), TokenStyle("function")),
    "constant": TokenStyle("variable", ("readonly",)),
    "memory": TokenStyle("variable", ("static",)),
    "type": TokenStyle("struct"),
    "agent": TokenStyle("class"),
    "trigger": TokenStyle("event"),
}
_BY_TERM = {
    **dict.fromkeys(("capability", "memory access", "event"), TokenStyle("enumMember", _BUILT_IN)),
    **dict.fromkeys(("approval argument", "interaction argument"), TokenStyle("parameter", _BUILT_IN)),
    **dict.fromkeys(("run limit", "trigger limit", "approval field"), TokenStyle("property", _BUILT_IN)),
    "secret": TokenStyle("variable", ("readonly",)),
    "payload": TokenStyle("property"),
}
_PUNCTUATION = frozenset("()[]{},.")
# The parser marks no keyword after a syntax error. Guessing these keeps a half-typed line from flickering.
_LIKELY_KEYWORDS = frozenset(
    {
        *KEYWORD_PLACES,
        "as",
        "in",
        "is",
        "are",
        "of",
        "from",
        "and",
        "or",
        "not",
        "true",
        "false",
        "record",
        "copy",
    }
)


def enums_of(program: Program) -> set[Ref]:
    """The enums that the entry can name, which is all that `chunk_tokens` needs beyond a chunk's facts."""
    scope = program.entry.scope
    outlines = [*scope.imported.items(), (scope.module, scope.outline)]
    return {Ref("type", module, name) for module, outline in outlines for name in outline.enums}


def chunk_tokens(chunk: Chunk, facts: Facts | None, enums: Set[Ref]) -> list[tuple[Span, TokenStyle]]:
    """A chunk's styled spans, in order and without overlaps. An unresolved name has none."""
    known = dict(_by_place(chunk))
    if facts:
        known |= _by_meaning(chunk, facts, enums)
    found = [(span, TokenStyle("comment")) for span in comments(chunk.leaves)]
    damaged = {span.start for span in chunk.damage.lines}
    is_damaged = False
    for leaf in chunk.leaves:
        is_damaged = leaf.kind != "newline" and (is_damaged or leaf.start in damaged)
        if style := known.get(leaf) or _by_spelling(leaf, is_damaged):
            found.append((Span(leaf.start, leaf.end), style))
    return sorted(found)


def _by_spelling(token: Token, is_damaged: bool) -> TokenStyle | None:
    if token.kind == "keyword" and token.text in FORMS:
        return TokenStyle("function", _BUILT_IN)
    if token.kind == "keyword" and token.text in ("List", "Optional"):
        return TokenStyle("type", _BUILT_IN)
    if token.kind == "symbol":
        return None if token.text in _PUNCTUATION else _OPERATOR
    if is_damaged and token.kind == "lower" and token.text in _LIKELY_KEYWORDS:
        return _KEYWORD
    return _BY_TOKEN_KIND.get(token.kind)


def _by_place(chunk: Chunk) -> Iterator[tuple[Token, TokenStyle]]:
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
            yield line.method, TokenStyle("enumMember", _BUILT_IN)
    if 'f"' in chunk.text:
        yield from ((brace, _OPERATOR) for line in code_lines(chunk) for brace in braces_of_holes(line))


def _by_meaning(chunk: Chunk, facts: Facts, enums: Set[Ref]) -> Iterator[tuple[Token, TokenStyle]]:
    item = chunk.item
    declared = {item.name, *tree.member_names(item)} if isinstance(item, tree.Declaration) else set()
    for name, meaning in facts.meanings.items():
        style = _style(meaning, enums)
        if isinstance(name, tree.DottedName):
            parts = name.parts if isinstance(meaning, ModuleName) else name.parts[-1:]
            yield from ((part, style) for part in parts)
        elif name in declared or (isinstance(meaning, Local) and meaning.name is name):
            yield name, TokenStyle(style.type, ("declaration", *style.modifiers))
        else:
            yield name, style


def _style(meaning: Meaning, enums: Set[Ref]) -> TokenStyle:
    match meaning:
        case Ref():
            return TokenStyle("enum") if meaning in enums else _BY_DECLARATION[meaning.kind]
        case Member() if meaning.owner.kind != "type":
            return TokenStyle("parameter")
        case Member():
            return TokenStyle("enumMember" if meaning.owner in enums else "property")
        case Local():
            return TokenStyle("variable")
        case Type():
            return TokenStyle("type", _BUILT_IN)
        case ModuleName():
            return _NAMESPACE
        case Term():
            return _BY_TERM[meaning.category]
