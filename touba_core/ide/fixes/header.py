"""Puts the `module` line, the imports and `limits run` at the top of a file, in that order."""

from __future__ import annotations

from collections.abc import Iterator

from touba_core.base.remedies import Lacks, Misplaced
from touba_core.ide.edits import insertion
from touba_core.ide.fixes.comments import first_comment_above, last_comment_below
from touba_core.ide.fixes.fix import Fix, Problem, Trust
from touba_core.ide.fixes.site import lines_removed
from touba_core.ide.insertions import after_line
from touba_core.syntax import tree
from touba_core.syntax.source_file import SourceFile


def add_module_line(p: Problem) -> Iterator[Fix]:
    if p.report.remedy != Lacks("module line"):
        return
    path, file = p.item.path, p.file
    name = next(iter(p.program.layout.names_of(path)), "main")
    start, below = file.line(_top_line(file))
    gap = "\n" if below.strip() else ""
    edit = insertion(p.snapshot, path, start, f"module {name}\n{gap}")
    yield Fix(f"Add `module {name}`", [edit], Trust.PREFERRED)


def move_up(p: Problem) -> Iterator[Fix]:
    if not isinstance(p.report.remedy, Misplaced):
        return
    module, node = p.program.entry, p.item.node
    start = p.line_number(node.start)
    first, last = (
        first_comment_above(p.file, start),
        last_comment_below(p.file, start, p.line_number(node.end)),
    )
    text = "\n".join(p.file.line(number)[1] for number in range(first, last + 1))
    removal = lines_removed(p, first, last)
    if isinstance(node, tree.ModuleLine):
        edit = insertion(p.snapshot, module.path, p.file.line(_top_line(p.file))[0], f"{text}\n\n")
        yield Fix("Move the `module` line to the top", [edit, removal], Trust.SAFE)
        return
    outline = module.scope.outline
    anchor = next(iter(outline.module_lines), None)
    # Below a `module` line that is itself too low, the line would still be out of place.
    later = [ordinal for ordinal, _ in outline.declarations.values()]
    is_import = isinstance(node, tree.Import)
    if anchor is None or any(
        ordinal < anchor for ordinal in [*later, *(outline.limits if is_import else ())]
    ):
        return
    while anchor + 1 in outline.imports:
        anchor += 1
    above = module.item(anchor)
    gap = "" if is_import and isinstance(above.node, tree.Import) else "\n"
    edits = [after_line(p.snapshot, above, above.node.end, gap + text), removal]
    yield Fix(f"Move {'the import' if is_import else '`limits run`'} to its place", edits, Trust.SAFE)


def _top_line(file: SourceFile) -> int:
    """Where the `module` line goes: below comments that head the file, above those on its first item."""
    index = next((index for index, chunk in enumerate(file.chunks) if chunk.item), None)
    if index is None:
        return 0
    first = first_comment_above(file, file.first_lines[index])
    return first if any(file.line(number)[1].strip() for number in range(first)) else 0
