"""What can be folded: blocks, runs of comment lines, and the imports."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from touba_core.syntax import tree
from touba_core.syntax.chunk import Chunk
from touba_core.syntax.lines import block_ends, code_lines
from touba_core.syntax.source_file import SourceFile
from touba_core.syntax.trivia import comments


class Fold(NamedTuple):
    first_line: int
    last_line: int
    kind: Literal["comment", "imports"] | None = None
    # How far in it starts. Zero at the top level.
    depth: int = 0


def chunk_folds(chunk: Chunk) -> list[Fold]:
    """Lines count from the chunk's first."""
    return sorted([*_blocks(chunk), *_comment_runs(chunk)], key=lambda fold: fold.first_line)


def folds(
    file: SourceFile, most: int | None = None, of_chunk: Callable[[Chunk], list[Fold]] = chunk_folds
) -> list[Fold]:
    """From the top down. Past `most`, the outer ones are kept."""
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
    if most is not None and len(found) > most:
        found = sorted(found, key=lambda fold: fold.depth)[:most]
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
