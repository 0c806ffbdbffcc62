"""Organize imports: sorted lines under the `module` line, without repeats or unused names.

A line with comments is moved whole, and is neither merged nor dropped, so that they stay about what they
were about. A comment that stands apart among the imports heads a section, which is sorted by itself.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import count, pairwise, takewhile
from pathlib import Path

from touba_core.base.places import FileSpan
from touba_core.ide.edits import Action, Change, Edit, edited_text, replacement
from touba_core.ide.fixes.comments import first_comment_above
from touba_core.ide.fixes.fix import joined
from touba_core.ide.fixes.site import Site, lines_removed
from touba_core.ide.fixes.unused_imports import harmless, names_kept_for_comments, unused_names
from touba_core.ide.insertions import after_line
from touba_core.project.snapshot import Snapshot
from touba_core.semantics.vocabulary import IMPORT_KINDS
from touba_core.syntax import tree

_RANK_OF_KIND = {word: rank for rank, word in enumerate(IMPORT_KINDS)}


@dataclass(eq=False)
class _Import:
    """An import line. Its node cannot stand for it, since two lines with one text share a node."""

    node: tree.Import
    site: Site
    # Whether only other imports lie between the `module` line and it.
    is_in_place: bool

    @cached_property
    def number(self) -> int:
        return self.site.line_number(self.node.start)

    @cached_property
    def first_number(self) -> int:
        """That of the first comment above it."""
        return first_comment_above(self.site.file, self.number)

    @cached_property
    def has_comments(self) -> bool:
        return bool(self.site.comments(self.node))


def organize_imports(snapshot: Snapshot, path: Path) -> Action | None:
    """None if there is nothing to do, or if an import cannot be read and writing it anew would lose text."""
    program = snapshot.program(path)
    module, outline = program.entry, program.entry.scope.outline
    start = min(outline.module_lines) + 1 if outline.module_lines else min(outline.imports, default=0)
    in_place = set(takewhile(outline.imports.__contains__, count(start)))
    imports = [
        _Import(node, Site(snapshot, program, module.item(ordinal)), ordinal in in_place)
        for ordinal, node in outline.imports.items()
    ]
    if not imports or any(line.site.item.chunk.diagnostics for line in imports):
        return None
    unused = unused_names(module)
    unused -= {name for line in imports for name in names_kept_for_comments(line.site, line.node, unused)}
    dropped = harmless(imports[0].site, sorted(unused), lambda names: _edits(imports, names))
    edits = _edits(imports, dropped)
    if edited_text(module.file, edits) == module.file.text:
        return None
    return Action("Organize imports", Change(edits), "source.organizeImports")


def _edits(imports: list[_Import], dropped: Collection[str]) -> list[Edit]:
    site, names = imports[0].site, _names_by_line(imports, dropped)
    module, runs = site.program.entry, _runs(imports)
    # Those that are out of place join the last section.
    strays = [line for line in imports if not line.is_in_place]
    last_section = next((run for run in reversed(runs) if run[0].is_in_place), None)
    edits = []
    if last_section is None and (text := "\n".join(_block(strays, names))):
        above = module.item(min(module.scope.outline.module_lines))
        edits.append(after_line(site.snapshot, above, above.node.end, f"\n{text}"))
    for run in runs:
        first, last = run[0].first_number, run[-1].number
        lines = [*run, *strays] if run is last_section else run if run[0].is_in_place else []
        if text := "\n".join(_block(lines, names)):
            (start, _), (last_start, last_line) = site.file.line(first), site.file.line(last)
            span = FileSpan(module.path, start, last_start + len(last_line))
            edits.append(replacement(site.snapshot, span, text))
        else:
            edits.append(lines_removed(site, first, last))
    return joined(edits)


def _runs(imports: list[_Import]) -> list[list[_Import]]:
    """The stretches of the file that hold only imports, their comments and blank lines."""
    runs = [[imports[0]]]
    for above, line in pairwise(imports):
        if any(line.site.file.line(n)[1].strip() for n in range(above.number + 1, line.first_number)):
            runs.append([])
        runs[-1].append(line)
    return runs


def _names_by_line(imports: list[_Import], dropped: Collection[str]) -> dict[_Import, set[str]]:
    """What each line goes on importing. A repeated name stays where it has a comment, or else comes first."""
    names: dict[_Import, set[str]] = {}
    unwanted: dict[tuple[str, str], set[str]] = defaultdict(lambda: set(dropped))
    for line in sorted(imports, key=lambda line: not line.has_comments):
        node = line.node
        taken = unwanted[node.module.text, node.kind.text]
        names[line] = {name.text for name in node.names} - taken
        if line.has_comments:
            names[line] |= names_kept_for_comments(line.site, node, taken)
        taken |= names[line]
    return names


def _block(imports: list[_Import], names: dict[_Import, set[str]]) -> Iterator[str]:
    merged: dict[tuple[str, str, _Import | None], set[str]] = defaultdict(set)
    for line in imports:
        merged[line.node.module.text, line.node.kind.text, line if line.has_comments else None] |= names[line]

    def order(key: tuple[str, str, _Import | None]) -> tuple[str, int, str, list[str]]:
        module, kind, _ = key
        return module, _RANK_OF_KIND.get(kind, len(IMPORT_KINDS)), kind, sorted(merged[key])

    for key in sorted(filter(merged.get, merged), key=order):
        module, kind, commented = key
        text = f"import {kind} {', '.join(sorted(merged[key]))} from {module}"
        if commented:
            site = commented.site
            yield from (site.file.line(n)[1] for n in range(commented.first_number, commented.number))
            text += site.item.chunk.text[commented.node.end :].rstrip()
        yield text
