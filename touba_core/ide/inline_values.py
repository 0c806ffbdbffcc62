"""The names whose values an editor shows beside the lines while a run is stopped."""

from __future__ import annotations

from touba_core.base.spans import FileOffset, FileSpan, Member
from touba_core.debug.source_map import head_end, statement_for_line, statements_of, visible_locals
from touba_core.project.snapshot import Snapshot
from touba_core.syntax import tree
from touba_core.syntax.tokens import Token


def inline_names(snapshot: Snapshot, stopped: FileOffset) -> list[FileSpan]:
    """The spans of each visible local: its declaration, and its reads in the statement about to run."""
    module = snapshot.program(stopped.path).entry
    start, line = module.file.line(module.file.line_start(stopped.offset)[0])
    item = module.item_at(start)
    if not (item and item.facts and item.symbol and isinstance(item.node, tree.Callable)):
        return []
    start -= item.offset
    statement = statement_for_line(statements_of(item.node), start, start + len(line))
    visible = visible_locals(item, statement)
    names = [local.name for local in visible.values()]
    if statement:
        meant = {
            Member(item.symbol.ref, name) if one.origin == "takes" else one for name, one in visible.items()
        }
        end = head_end(statement)
        names += (
            name
            for name, meaning in item.facts.meanings.items()
            if isinstance(name, Token) and statement.start <= name.start < end and meaning in meant
        )
    return sorted(set(map(item.span, names)))
