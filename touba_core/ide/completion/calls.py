"""What a body may call, written out with its arguments and with the lines that the call needs."""

from __future__ import annotations

from collections.abc import Callable
from itertools import count

from touba_core.ide.completion import declared
from touba_core.ide.completion.cursor import Cursor
from touba_core.ide.completion.item import Addition, Completion
from touba_core.ide.edits import Edit
from touba_core.ide.insertions import add_clause
from touba_core.semantics.authority import written_from
from touba_core.semantics.facts import Local
from touba_core.semantics.symbols import Symbol
from touba_core.semantics.types import Type
from touba_core.semantics.vocabulary import CALLABLE_KINDS, CALLER_KINDS
from touba_core.syntax import tree
from touba_core.syntax.casing import snake_case
from touba_core.syntax.grammar.expressions import UNREADABLE_NAMES


def may_call(owner: Symbol, target: Symbol) -> bool:
    """Whether nothing but a line in the owner's own module is needed."""
    if owner.ref.kind == "function":
        return target.ref.kind == "function"
    if target.ref.kind == "agent":
        return owner.ref.kind in CALLER_KINDS and owner.ref in target.callers
    return target.ref.kind != "strategy" or target.type is not None


def could_be_allowed(cursor: Cursor, owner: Symbol, target: Symbol) -> bool:
    """Whether the target is another agent, to which the author can add a `callable_by` line for the owner."""
    if target.ref.kind != "agent" or owner.ref.kind not in CALLER_KINDS or target.ref == owner.ref:
        return False
    # An installed package is not the author's to change.
    layout = cursor.program.layout
    return layout.package_of(declared.path_of(cursor, target.ref)) in (
        None,
        layout.package_of(cursor.span.path),
    )


def with_permission(cursor: Cursor, owner: Symbol, target: Symbol, item: Completion) -> Completion:
    """Adds the `callable_by` line that an agent lacks. In another file it cannot, and the item says so."""
    if may_call(owner, target):
        return item
    clause = f"callable_by {owner.ref.kind} {written_from(owner.ref, target.ref.module)}"
    if target.ref.module != owner.ref.module:
        return item._replace(detail=f"needs `{clause}`; {item.detail}")
    ordinal, _ = cursor.scope.outline.declarations[target.ref.name]
    edit = add_clause(cursor.snapshot, cursor.program.entry.item(ordinal), clause)
    return item._replace(additions=[*item.additions, Addition(clause, edit)])


def calls(cursor: Cursor, owner: Symbol) -> list[Completion]:
    names = _LocalNames(cursor)

    def lines(target: Symbol) -> list[str]:
        if target.type is None:
            return []
        arguments = _arguments(target, 1)
        return [*arguments, f"into ${{{len(arguments) + 1}:{names.for_result(target.type)}}}"]

    return _targets(cursor, owner, lines)


def parallel_calls(cursor: Cursor, owner: Symbol) -> list[Completion]:
    names = _LocalNames(cursor)

    def lines(target: Symbol) -> list[str]:
        item = f"${{1:{names.free(target.parameters[0].name if target.parameters else 'item')}}}"
        arguments = _arguments(target, 2)
        if arguments:
            arguments[0] = f"with {target.parameters[0].name} as {item}"
        stop = len(arguments) + 3
        return [
            f"each {item} in ${{2:items}}",
            *arguments,
            f"max_concurrency ${{{stop}:4}}",
            f"max_items ${{{stop + 1}:100}}",
            f"into ${{{stop + 2}:{names.free('results')}}}",
        ]

    return _targets(cursor, owner, lines, lambda target: target.type)


def fallbacks(cursor: Cursor, skill: Symbol) -> list[Completion]:
    def can_stand_in(target: Symbol) -> bool:
        fits = skill.type is None or (target.type is not None and target.type.fits(skill.type))
        return fits and target.ref != skill.ref

    return _targets(cursor, skill, lambda _: [], can_stand_in)


def fresh_name(cursor: Cursor, stem: str) -> str:
    return _LocalNames(cursor).free(stem)


def _targets(
    cursor: Cursor,
    owner: Symbol,
    lines: Callable[[Symbol], list[str]],
    suits: Callable[[Symbol], object] = bool,
) -> list[Completion]:
    item = cursor.around.item
    assert item is not None
    assert isinstance(item.node, tree.Callable)
    listed = {line.name.text for line in item.node.every(tree.Uses)}

    def is_at_hand(target: Symbol) -> bool:
        return may_call(owner, target) or (
            target.ref.name in listed and could_be_allowed(cursor, owner, target)
        )

    found = declared.declarations(
        cursor,
        ["function"] if owner.ref.kind == "function" else CALLABLE_KINDS,
        lambda target: is_at_hand(target) and suits(target),
        first=lambda ref: ref.name in listed,
    )

    # The place is the same for every target.
    place, empty_line = add_clause(cursor.snapshot, item, "uses ")

    def written(target: Symbol) -> Completion:
        clause = f"uses {target.ref.name}"
        is_allowed = target.ref.kind == "function" or target.ref.name in listed
        additions = [] if is_allowed else [Addition(clause, Edit(place, empty_line + target.ref.name))]
        rest = "".join(f"\n    {line}" for line in lines(target))
        return with_permission(cursor, owner, target, declared.name_item(cursor, target, rest, additions))

    return sorted(map(written, found), key=lambda completion: len(completion.additions))


def _arguments(target: Symbol, first_stop: int) -> list[str]:
    """Each value is the parameter's own name. Guessing another local could pass the wrong one unseen."""
    names = dict.fromkeys(parameter.name for parameter in target.parameters)
    return [f"with {name} as ${{{stop}:{name}}}" for stop, name in enumerate(names, first_stop)]


class _LocalNames:
    """Names for new locals that clash with none in the declaration, before the cursor or after."""

    def __init__(self, cursor: Cursor) -> None:
        item = cursor.around.item
        meanings = item.facts.meanings if item and item.facts else {}
        parameters = cursor.owner.parameters if cursor.owner else ()
        self._taken = {
            *UNREADABLE_NAMES,
            *(parameter.name for parameter in parameters),
            *(name.text for name, meaning in meanings.items() if isinstance(meaning, Local)),
        }

    def free(self, stem: str) -> str:
        names = (stem if number == 1 else f"{stem}_{number}" for number in count(1))
        return next(name for name in names if name not in self._taken)

    def for_result(self, of_type: Type) -> str:
        is_list = of_type.wrappers[:1] == ("List",)
        stem = snake_case(of_type.name) if of_type.module else "result"
        return self.free("results" if is_list else stem)
