"""The facts of a source, from its syntax alone: checking it would open the files that it imports."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from pathlib import Path

from touba_core.base.codes import Error
from touba_core.base.spans import Span
from touba_core.runtime.values import Object
from touba_core.semantics.outline import Outline, kind_of
from touba_core.syntax import tree
from touba_core.syntax.chunk import Chunk
from touba_core.syntax.source_file import parse

_NOT_OF_THE_INTERFACE = (tree.Do, tree.Description, tree.ErrorNode)


def source_facts(path: Path, text: str) -> Object:
    file = parse(text)
    outline = Outline(path, file)
    lines = dict(zip(file.chunks, file.first_lines, strict=False))
    declarations = [
        _declaration(outline.chunks[ordinal], declaration, lines[outline.chunks[ordinal]] + 1)
        for ordinal, declaration in outline.declarations.values()
    ]
    return {
        "module": outline.module,
        "counts": dict(Counter(declaration["kind"] for declaration in declarations)),
        "imports": [_written(outline.chunks[ordinal], line) for ordinal, line in outline.imports.items()],
        "budgets": [
            _written(outline.chunks[ordinal], setting)
            for ordinal, limits in outline.limits.items()
            for setting in limits.settings
        ],
        "declarations": declarations,
        "problems": [
            f"{found.code} at line {file.line_at(offset + found.place.start)[0] + 1}: {found.message}"
            for chunk, offset in zip(file.chunks, file.offsets, strict=False)
            for found in chunk.diagnostics
            if isinstance(found.code, Error) and isinstance(found.place, Span)
        ],
    }


def _declaration(chunk: Chunk, declaration: tree.Declaration, line: int) -> Object:
    clauses = declaration.clauses if isinstance(declaration, tree.WithClauses) else []
    return {
        "name": declaration.name.text,
        "kind": kind_of(declaration),
        "line": line,
        "clauses": [_written(chunk, one) for one in clauses if not isinstance(one, _NOT_OF_THE_INTERFACE)],
    }


def _written(chunk: Chunk, node: tree.Node) -> str:
    """On one line, and without comments."""
    first, end = (bisect_left(chunk.leaves, at, key=lambda leaf: leaf.start) for at in (node.start, node.end))
    leaves = chunk.leaves[first:end]
    return " ".join("".join(" " * bool(leaf.prefix) + leaf.text for leaf in leaves).split())
