"""The structure of a source: outline symbols, folding ranges, selection ranges and import links."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple, assert_never

from touba_core.base.diagnostic import shortened
from touba_core.base.refs import DeclarationKind
from touba_core.base.spans import FileOffset, FileSpan, Span
from touba_core.project.snapshot import Snapshot
from touba_core.semantics.outline import kind_of
from touba_core.syntax import lexer, tree
from touba_core.syntax.chunk import Chunk, block_ends, code_lines
from touba_core.syntax.lexer import comments
from touba_core.syntax.source_file import SourceFile
from touba_core.syntax.tokens import Token

Kind = DeclarationKind | Literal["enum", "field", "member", "module", "parameter", "limits"]

_WORD = re.compile(r"\w+")
# Each step nests one deeper in the reply, and some clients refuse JSON deeper than 128.
_MAX_STEPS = 100


class OutlineSymbol(NamedTuple):
    name: str
    kind: Kind
    detail: str
    span: Span
    name_span: Span
    children: tuple[OutlineSymbol, ...] = ()


def symbol_of(chunk: Chunk) -> OutlineSymbol | None:
    """A chunk's outline symbol. None for an import, a gap, or an item that has no name yet."""
    item = chunk.item
    if item is None:
        return None
    # A node ends where the parser gave up on its last line, but the outline should follow the cursor on.
    span = Span(item.start, chunk.leaves[-3].end)
    if isinstance(item, tree.ModuleLine) and item.name.text:
        return OutlineSymbol(item.name.text, "module", "module", span, Span.of(item.name))
    if isinstance(item, tree.Limits):
        return OutlineSymbol("limits run", "limits", "", span, Span.of(item.keyword), _limits(chunk, item))
    if isinstance(item, tree.Declaration) and item.name.text:
        kind: Kind = "enum" if isinstance(item, tree.Enum) else kind_of(item)
        return OutlineSymbol(
            item.name.text, kind, _detail(item, kind), span, Span.of(item.name), _members(item)
        )
    return None


def _detail(declaration: tree.Declaration, kind: Kind) -> str:
    """The text beside a symbol. It names the kind, since editors have no icon for a tool or an agent."""
    match declaration:
        case tree.Constant():
            return _written(declaration.type)
        case tree.Callable() if (gives := declaration.first(tree.Gives)) and gives.type.name.text:
            return f"{kind}, gives {_written(gives.type)}"
        case tree.Trigger() if (runs := declaration.first(tree.Runs)) and runs.target.text:
            return f"{kind}, runs {runs.target.text}"
    return kind


def _members(declaration: tree.Declaration) -> tuple[OutlineSymbol, ...]:
    match declaration:
        case tree.Enum():
            return tuple(_member(name, name, "member", "") for name in declaration.members)
        case tree.RecordType():
            return tuple(_member(one, one.name, "field", _written(one.type)) for one in declaration.fields)
        case tree.Callable():
            parameters = declaration.parameters
            return tuple(_member(one, one.name, "parameter", _written(one.type)) for one in parameters)
        case tree.Constant() | tree.Memory() | tree.Trigger():
            return ()
        case _:
            assert_never(declaration)


def _limits(chunk: Chunk, limits: tree.Limits) -> tuple[OutlineSymbol, ...]:
    return tuple(
        _member(limit, limit.name, "constant", shortened(chunk.text[limit.value.start : limit.value.end]))
        for limit in limits.settings
    )


def _member(whole: tree.Node | Token, name: Token, kind: Kind, detail: str) -> OutlineSymbol:
    return OutlineSymbol(name.text, kind, detail, Span.of(whole), Span.of(name))


def _written(name: tree.TypeName) -> str:
    return " of ".join((*name.wrappers, name.name.text)) if name.name.text else ""


class Fold(NamedTuple):
    first_line: int
    last_line: int
    kind: Literal["comment", "imports"] | None = None
    # How far it is indented. Zero at the top level.
    depth: int = 0


def chunk_folds(chunk: Chunk) -> list[Fold]:
    """The folds of a chunk's blocks and comment runs, with lines counted from the chunk's first."""
    return sorted([*_blocks(chunk), *_comment_runs(chunk)], key=lambda fold: fold.first_line)


def folds(
    file: SourceFile, limit: int | None = None, of_chunk: Callable[[Chunk], list[Fold]] = chunk_folds
) -> list[Fold]:
    """A file's folds, from the top down. If there are more than `limit`, the outer ones are kept."""
    found: list[Fold] = []
    imports: list[int] = []
    for chunk, line in zip(file.chunks, file.first_lines, strict=False):
        if isinstance(chunk.item, tree.Import):
            imports.append(line)
        elif chunk.item and imports:
            found += _imports(imports)
            imports = []
        for first, last, kind, depth in of_chunk(chunk):
            found.append(Fold(line + first, line + last, kind, depth))
    found += _imports(imports)
    if limit is not None and len(found) > limit:
        found = sorted(found, key=lambda fold: fold.depth)[:limit]
    return sorted(found, key=lambda fold: fold.first_line)


def _imports(lines: list[int]) -> list[Fold]:
    return [Fold(lines[0], lines[-1], "imports")] if len(lines) > 1 else []


def _blocks(chunk: Chunk) -> Iterator[Fold]:
    lines = code_lines(chunk)
    for line, end in zip(lines, block_ends(lines), strict=True):
        if (last := lines[end]) is not line:
            first_line, last_line = (_line_at(chunk, one.tokens[0].start) for one in (line, last))
            yield Fold(first_line, last_line, depth=0 if line is lines[0] else line.width)


def _comment_runs(chunk: Chunk) -> Iterator[Fold]:
    runs: list[Fold] = []
    for comment in comments(chunk.leaves):
        line = _line_at(chunk, comment.start)
        before = chunk.text[chunk.line_starts[line] : comment.start]
        if before.strip(" \t"):
            continue
        if runs and runs[-1].last_line == line - 1:
            runs[-1] = runs[-1]._replace(last_line=line)
        else:
            runs.append(Fold(line, line, "comment", len(before)))
    return (run for run in runs if run.first_line < run.last_line)


def _line_at(chunk: Chunk, offset: int) -> int:
    return bisect_right(chunk.line_starts, offset) - 1


def selections(snapshot: Snapshot, at: FileOffset) -> list[FileSpan]:
    """The nested spans for "expand selection", from the one at the cursor to the whole file."""
    file = snapshot.source(at.path)
    index = file.index_at(at.offset)
    base = file.offsets[index]
    offset = at.offset - base
    candidates = [] if file.is_refused else _candidates(file.chunks[index], offset)
    chain: list[Span] = []
    reached = Span(offset, offset)
    for span in sorted(candidates, key=lambda span: span.end - span.start):
        if span.start <= reached.start and reached.end <= span.end and span != reached:
            chain.append(reached := span)
    del chain[_MAX_STEPS - 2 : -1]
    spans = [FileSpan(at.path, base + start, base + end) for start, end in chain]
    return list(dict.fromkeys([*spans, FileSpan(at.path, 0, file.offsets[-1])]))


def _candidates(chunk: Chunk, offset: int) -> list[Span]:
    token = list(_in_token(chunk, offset))
    # Between two tokens, the one that is chosen decides which nodes follow.
    nodes = _nodes(chunk.item, token[0] if token else Span(offset, offset)) if chunk.item else ()
    return [*token, *nodes, *_lines_and_blocks(chunk)]


def _in_token(chunk: Chunk, offset: int) -> Iterator[Span]:
    touched = [leaf for leaf in chunk.leaves if leaf.start <= offset <= leaf.end and leaf.kind != "newline"]
    # At the end of a name and before a bracket, people mean the name.
    token = max(reversed(touched), key=lambda leaf: leaf.kind != "symbol", default=None)
    comment = next((span for span in comments(chunk.leaves) if span.start <= offset <= span.end), None)
    span = Span.of(token) if token else comment
    if span is None:
        return
    yield span
    if token and token.kind == "string" and lexer.is_closed(token.text):
        yield Span(span.start + 1, span.end - 1)
    if token is None or token.kind in ("string", "template_text"):
        words = _WORD.finditer(chunk.text, *span)
        yield from (Span(*word.span()) for word in words if word.start() <= offset <= word.end())


def _lines_and_blocks(chunk: Chunk) -> Iterator[Span]:
    """Each line, the block under it, and both together. These work where the tree is broken, too."""
    lines = code_lines(chunk)
    for index, (line, last) in enumerate(zip(lines, block_ends(lines), strict=True)):
        start, end = line.tokens[0].start, lines[last].tokens[-2].end
        yield Span(start, line.tokens[-2].end)
        if last > index:
            yield Span(lines[index + 1].tokens[0].start, end)
            yield Span(start, end)


def _nodes(root: tree.Node, inner: Span) -> Iterator[Span]:
    for node in tree.nodes_around(root, inner):
        yield Span.of(node)
        if parts := _listed(node):
            yield Span(parts[0].start, parts[-1].end)


def _listed(node: tree.Node) -> list[tree.Node]:
    """The parts of a list, which can be selected together without what stands around them."""
    match node:
        case tree.ListLiteral():
            return [*node.elements]
        case tree.BuiltinForm():
            return [*node.arguments]
        case tree.Record() | tree.Copy():
            return [*node.settings]
        case tree.Template():
            return [*node.parts]
        case tree.Takes():
            return [*node.parameters]
    return []


class ModuleLink(NamedTuple):
    span: FileSpan
    module: str
    target: Path


def links(snapshot: Snapshot, path: Path) -> list[ModuleLink]:
    """A link from the module on each `import` line to its file."""
    program = snapshot.program(path)
    items = map(program.entry.item, program.entry.scope.outline.imports)
    return [
        ModuleLink(item.span(item.node.module), module.name, module.path)
        for item in items
        if isinstance(item.node, tree.Import) and (module := program.modules.get(item.node.module.text))
    ]
