"""Expands a selection step by step."""

from __future__ import annotations

import re
from collections.abc import Iterator

from touba_core.base.places import FileOffset, FileSpan, Span
from touba_core.project.snapshot import Snapshot
from touba_core.syntax import strings, tree
from touba_core.syntax.chunk import Chunk
from touba_core.syntax.lines import block_ends, code_lines
from touba_core.syntax.trivia import comments

_WORD = re.compile(r"\w+")
# Each step nests one deeper in the reply, and some clients refuse JSON deeper than 128.
_MOST_STEPS = 100


def selections(snapshot: Snapshot, at: FileOffset) -> list[FileSpan]:
    """Each holds the one before it. The first holds the cursor, and the last is the file."""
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
    del chain[_MOST_STEPS - 2 : -1]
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
    if token and token.kind == "string" and strings.is_closed(token.text):
        yield Span(span.start + 1, span.end - 1)
    if token is None or token.kind in ("string", "template_text"):
        words = _WORD.finditer(chunk.text, *span)
        yield from (Span(*word.span()) for word in words if word.start() <= offset <= word.end())


def _lines_and_blocks(chunk: Chunk) -> Iterator[Span]:
    """Each line, the lines under it, and both together. They hold where the tree is broken, too."""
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
