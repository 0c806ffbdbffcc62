"""What hover says of a declaration, and of a field, member or parameter of one."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from touba_core.base.diagnostic import with_article
from touba_core.base.places import Member, Ref, Spanned
from touba_core.ide.card import Card, literal
from touba_core.project.module import Item
from touba_core.semantics.authority import written_from
from touba_core.semantics.signatures import prose
from touba_core.semantics.symbols import Symbol
from touba_core.syntax import tree

_MOST_LISTED = 20
_LONGEST_TAKES = 72


def declaration_card(item: Item, comment: list[str]) -> Card | None:
    node, symbol = item.node, item.symbol
    if symbol is None:
        return None
    ref = str(symbol.ref)
    match node:
        case tree.Callable():
            texts = [text for line in node.every(tree.Description) if (text := prose(line.text))]
            tasks = (prose(line.text) for line in node.every(tree.Responsibility))
            texts += (f"Responsibility: {task}" for task in tasks if task)
            facts = list(_authority(item, node, symbol))
            return Card(_signature(item, node), [*texts, *comment], facts=facts, ref=ref)
        case tree.RecordType():
            lines = [f"type {node.name.text}", *_indented(item, node.fields)]
        case tree.Enum():
            lines = [f"enum {node.name.text}", *_indented(item, node.members)]
        case tree.Trigger():
            clauses = (*node.every(tree.Event), *node.every(tree.Runs))
            limits = (_written(item, limit) for block in node.every(tree.Limits) for limit in block.settings)
            lines = [f"trigger {node.name.text}", *_indented(item, clauses)]
            return Card(lines, comment, facts=list(_fact("Limits", limits)), ref=ref)
        case _:
            lines = [_written(item, node)]
    return Card(lines, comment, ref=ref)


def member_card(item: Item, member: Member, comment: list[str]) -> Card | None:
    node, owner = item.node, member.owner
    parts: Iterable[tree.Field | tree.Parameter]
    if isinstance(node, tree.Enum):
        lines, noun = [f"{owner.name}.{member.name}"], "member"
    elif isinstance(node, tree.RecordType | tree.Callable):
        parts, noun = (
            (node.fields, "field") if isinstance(node, tree.RecordType) else (node.parameters, "parameter")
        )
        lines = [_written(item, part) for part in parts if part.name.text == member.name][-1:]
    else:
        return None
    return Card(lines, comment, f"{with_article(noun).capitalize()} of {literal(str(owner))}.")


def _written(item: Item, at: Spanned) -> str:
    """As the author wrote it, which also serves when a type in it is unknown."""
    return item.chunk.text[at.start : at.end].partition("\n")[0].rstrip()


def _indented(item: Item, parts: Iterable[Spanned]) -> list[str]:
    return [f"    {_written(item, part)}" for part in parts]


def _signature(item: Item, node: tree.Callable) -> list[str]:
    parameters = [_written(item, parameter) for parameter in node.parameters]
    if 0 < len(joined := ", ".join(parameters)) <= _LONGEST_TAKES:
        parameters = [joined]
    takes = (f"    takes {line}" for line in parameters)
    return [f"{node.kind} {node.name.text}", *takes, *_indented(item, node.every(tree.Gives))]


def _authority(item: Item, node: tree.Callable, symbol: Symbol) -> Iterator[str]:
    if node.kind == "agent":
        yield from _callers(symbol.ref, symbol.callers)
    yield from _fact("Requires", (word.text for line in node.every(tree.Requires) for word in line.labels))
    yield from _fact("Secrets", (word.text for line in node.every(tree.Secrets) for word in line.handles))
    yield from _fact("Uses", (line.name.text for line in node.every(tree.Uses)))
    yield from _fact("Memory" if node.kind == "tool" else "Memory scopes", map(str, symbol.accesses))
    for clause in node.every(tree.ToolApproval):
        policy = _listed(
            _written(item, line).removeprefix("with").strip() for line in clause.approval.every(tree.With)
        )
        yield f"Approval: a person must approve each call{policy and f', with {policy}'}"


def _callers(agent: Ref, callers: Iterable[Ref]) -> Iterator[str]:
    names = _listed(f"{caller.kind} {written_from(caller, agent.module)}" for caller in sorted(callers))
    yield f"Callable by: {names or 'nobody, since it has no `callable_by` line'}"


def _fact(label: str, values: Iterable[str]) -> Iterator[str]:
    if listed := _listed(values):
        yield f"{label}: {listed}"


def _listed(values: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(filter(None, values)))
    more = f" and {len(distinct) - _MOST_LISTED} more" if len(distinct) > _MOST_LISTED else ""
    return ", ".join(map(literal, distinct[:_MOST_LISTED])) + more
