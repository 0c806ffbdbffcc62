"""Where a new import or clause goes. Completion and fixes both add them."""

from __future__ import annotations

from touba_core.base.places import Ref
from touba_core.ide.edits import Edit, insertion
from touba_core.project.module import Item, Module
from touba_core.project.snapshot import Snapshot
from touba_core.semantics.vocabulary import import_word
from touba_core.syntax import tree

INDENT = "    "
# The order in which people write clauses. A new one goes after the last that does not come later.
_CLAUSE_ORDER = (
    *("description", "responsibility", "takes", "gives", "requires", "secrets"),
    *("uses", "memory", "callable_by", "human", "do", "on"),
)


def after_line(snapshot: Snapshot, item: Item, offset: int, lines: str) -> Edit:
    """Adds lines under the one that holds this offset of the item, and after its comment."""
    file = snapshot.source(item.path)
    start, line = file.line(file.line_at(item.offset + offset)[0])
    return insertion(snapshot, item.path, start + len(line), f"\n{lines}")


def add_import(snapshot: Snapshot, module: Module, ref: Ref) -> Edit:
    """Joins a line that imports the same kind from the same module, or else follows the last import."""
    outline, word = module.scope.outline, import_word(ref.kind)
    for ordinal, line in outline.imports.items():
        if (line.kind.text, line.module.text) == (word, ref.module) and line.names:
            return insertion(
                snapshot, module.path, module.item(ordinal).span(line.names[-1]).end, f", {ref.name}"
            )
    text = f"import {word} {ref.name} from {ref.module}"
    above = max(outline.imports or outline.module_lines, default=None)
    if above is None:
        return insertion(snapshot, module.path, 0, f"{text}\n")
    item = module.item(above)
    return after_line(snapshot, item, item.node.end, text if outline.imports else f"\n{text}")


def add_clause(snapshot: Snapshot, item: Item, clause: str) -> Edit:
    """Adds a clause such as `uses Pay` to a callable, beside those of its kind."""
    assert isinstance(item.node, tree.Callable)
    earlier = _CLAUSE_ORDER[: _CLAUSE_ORDER.index(clause.partition(" ")[0]) + 1]
    end = item.node.name.end
    for existing in item.node.every(tree.Clause):
        if existing.keyword.text in earlier:
            end = existing.end
    return after_line(snapshot, item, end, INDENT + clause)
