"""Completes statements, their argument lines, and calls with the clauses that permit them."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from touba_core.ide.completion import in_expressions, in_scope
from touba_core.ide.completion.cursor import Cursor, probe
from touba_core.ide.completion.items import Addition, Completion
from touba_core.ide.edits import Edit, add_clause, caller_clause, may_edit, unused_name
from touba_core.ide.signature_help import CallSignature, signature_around
from touba_core.semantics.facts import Local
from touba_core.semantics.symbols import Symbol
from touba_core.semantics.vocabulary import CALLABLE_KINDS, CALLER_KINDS
from touba_core.syntax import tree
from touba_core.syntax.foreign_syntax import snake_case
from touba_core.syntax.grammar.expressions import UNREADABLE_NAMES


def in_statement(cursor: Cursor, owner: Symbol) -> list[Completion] | None:
    """Completes the start of a statement or a keyword inside it. None in a value."""
    match cursor.words:
        case []:
            targets = calls(cursor, owner)
            return [
                *_else(cursor),
                *(target for target in targets if not target.additions),
                *_keywords(cursor, owner),
                *_matches(cursor),
                *(target for target in targets if target.additions),
            ]
        case ["parallel"]:
            return [] if owner.ref.kind == "function" else parallel_calls(cursor, owner)
        case ["bind", _]:
            return cursor.keywords(["as"])
        case ["for", _]:
            return cursor.keywords(["in"])
        case ["else"]:
            return cursor.keywords(["if"])
    return None


def _else(cursor: Cursor) -> Iterator[Completion]:
    match cursor.around.above:
        case [*_, ["if", *_] | ["else", "if", *_]]:
            if not (cursor.around.below and cursor.around.below[0][0] == "else"):
                yield cursor.keyword("else", "\n    ")
            yield cursor.keyword("else if")


def _keywords(cursor: Cursor, owner: Symbol) -> Iterator[Completion]:
    def named(stop: int, stem: str) -> str:
        return f"${{{stop}:{unused_name(stem, _taken_names(cursor))}}}"

    yield cursor.keyword("bind", f" {named(1, 'name')} as ${{2:Text}} = $3")
    yield cursor.keyword("give", " " if owner.type else "")
    yield cursor.keyword("if")
    # If it matched `if p`, the list would stay open in the condition, and hide the locals there.
    yield cursor.keyword("if present", f" $1 as {named(2, 'value')}")._replace(filter_text="ifpresent")
    yield cursor.keyword("match")
    yield cursor.keyword("for", f" {named(1, 'item')} in $2")
    yield cursor.keyword("while")
    yield cursor.keyword("stop", "")
    if owner.ref.kind != "function":
        yield cursor.keyword("parallel")
        yield cursor.keyword("show", '\n    with message as "$1"')
        yield cursor.keyword("ask", f'\n    with prompt as "$1"\n    into {named(2, "answer")}')
        approval = f"\n    with context as $1\n    into {named(2, 'approval')}"
        yield from cursor.keywords(["human.approve", "human.review"], approval)


def _matches(cursor: Cursor) -> Iterator[Completion]:
    """A whole `match` for each visible local or field that is an enum."""
    # A capital letter begins a call.
    probed = probe(cursor, "give ") if cursor.may_add_block and not cursor.typed[:1].isupper() else None
    for of_type, subject in in_scope.locals_and_fields(cursor, probed.visible if probed else []):
        if enum := in_expressions.enum_of(cursor, of_type):
            yield in_expressions.with_all_cases(cursor, subject, enum, "match ")


def in_invocation(cursor: Cursor) -> list[Completion] | None:
    """Completes a line under a call, `parallel`, `show`, `ask` or an approval. None in a value."""
    match cursor.words:
        case []:
            signature = signature_around(cursor.environment, cursor.around)
            return [*_arguments(cursor, signature), *_other_lines(cursor, signature)]
        case ["with"] | ["with", _]:
            return argument_items(cursor)
        case ["each", _]:
            return cursor.keywords(["in"])
        case ["on"]:
            return list(_outcomes(cursor, ""))
    return None


def argument_items(cursor: Cursor) -> list[Completion]:
    return _arguments(cursor, signature_around(cursor.environment, cursor.around))


def _arguments(cursor: Cursor, signature: CallSignature | None) -> list[Completion]:
    if len(cursor.words) == 2:
        return cursor.keywords(["as"])
    given, prefix = cursor.around.following("with"), "" if cursor.words else "with "
    return [
        cursor.suggest(
            prefix + argument.name, "argument", " as ", detail=argument.type, about=argument.meaning
        )
        for argument in (signature.arguments if signature else ())
        if argument.name not in given
    ]


def _other_lines(cursor: Cursor, signature: CallSignature | None) -> Iterator[Completion]:
    head, has_line = cursor.around.parents[-1][0], cursor.around.has_line
    if head == "parallel":
        if not has_line("each"):
            yield cursor.keyword("each", f" ${{1:{unused_name('item', _taken_names(cursor))}}} in $2")
        yield from cursor.keywords(word for word in ("max_concurrency", "max_items") if not has_line(word))
    if (signature is None or signature.result) and not has_line("into"):
        yield cursor.suggest("into", "keyword", " ", detail=signature and signature.result)
    yield from _outcomes(cursor, "on ")


def _outcomes(cursor: Cursor, prefix: str) -> Iterator[Completion]:
    is_statement = cursor.owner is not None and cursor.owner.ref.kind != "tool"
    if cursor.around.parents[-1][0] == "human" and is_statement:
        for decision in ("rejected", "expired"):
            if not cursor.around.has_line("on", decision):
                yield cursor.keyword(prefix + decision, "\n    ${1:stop}")


def may_call(owner: Symbol, target: Symbol) -> bool:
    """Whether the owner can call the target with no change but a `uses` line or an import of its own."""
    if owner.ref.kind == "function":
        return target.ref.kind == "function"
    if target.ref.kind == "agent":
        return owner.ref.kind in CALLER_KINDS and owner.ref in target.callers
    return target.ref.kind != "strategy" or target.type is not None


def could_be_allowed(cursor: Cursor, owner: Symbol, target: Symbol) -> bool:
    """Whether the target is another agent, to which the author can add a `callable_by` line for the owner."""
    if target.ref.kind != "agent" or owner.ref.kind not in CALLER_KINDS or target.ref == owner.ref:
        return False
    return may_edit(cursor.program, in_scope.path_of(cursor, target.ref))


def with_permission(cursor: Cursor, owner: Symbol, target: Symbol, item: Completion) -> Completion:
    """Adds to an item the `callable_by` line that its agent lacks, or a note if that is in another file."""
    if may_call(owner, target):
        return item
    clause = caller_clause(owner.ref, target.ref.module)
    if target.ref.module != owner.ref.module:
        return item._replace(detail=f"needs `{clause}`; {item.detail}")
    ordinal, _ = cursor.scope.outline.declarations[target.ref.name]
    edit = add_clause(cursor.snapshot, cursor.program.entry.item(ordinal), clause)
    return item._replace(additions=[*item.additions, Addition(clause, edit)])


def calls(cursor: Cursor, owner: Symbol) -> list[Completion]:
    taken = _taken_names(cursor)

    def lines(target: Symbol) -> list[str]:
        if target.type is None:
            return []
        stem = snake_case(target.type.name) if target.type.module else "result"
        stem = "results" if target.type.wrappers[:1] == ("List",) else stem
        arguments = _with_lines(target, 1)
        return [*arguments, f"into ${{{len(arguments) + 1}:{unused_name(stem, taken)}}}"]

    return _targets(cursor, owner, lines)


def parallel_calls(cursor: Cursor, owner: Symbol) -> list[Completion]:
    taken = _taken_names(cursor)

    def lines(target: Symbol) -> list[str]:
        item = f"${{1:{unused_name(target.parameters[0].name if target.parameters else 'item', taken)}}}"
        arguments = _with_lines(target, 2)
        if arguments:
            arguments[0] = f"with {target.parameters[0].name} as {item}"
        stop = len(arguments) + 3
        return [
            f"each {item} in ${{2:items}}",
            *arguments,
            f"max_concurrency ${{{stop}:4}}",
            f"max_items ${{{stop + 1}:100}}",
            f"into ${{{stop + 2}:{unused_name('results', taken)}}}",
        ]

    return _targets(cursor, owner, lines, lambda target: target.type)


def fallbacks(cursor: Cursor, skill: Symbol) -> list[Completion]:
    def can_replace(target: Symbol) -> bool:
        fits = skill.type is None or (target.type is not None and target.type.fits(skill.type))
        return fits and target.ref != skill.ref

    return _targets(cursor, skill, lambda _: [], can_replace)


def _taken_names(cursor: Cursor) -> set[str]:
    """The names that a new local must avoid: all in the declaration, before the cursor or after."""
    item = cursor.around.item
    meanings = item.facts.meanings if item and item.facts else {}
    return {
        *UNREADABLE_NAMES,
        *(parameter.name for parameter in (cursor.owner.parameters if cursor.owner else ())),
        *(name.text for name, meaning in meanings.items() if isinstance(meaning, Local)),
    }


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

    def is_callable(target: Symbol) -> bool:
        return may_call(owner, target) or (
            target.ref.name in listed and could_be_allowed(cursor, owner, target)
        )

    found = in_scope.declarations(
        cursor,
        ["function"] if owner.ref.kind == "function" else CALLABLE_KINDS,
        lambda target: is_callable(target) and suits(target),
        first=lambda ref: ref.name in listed,
    )

    # The place is the same for every target.
    place, empty_line = add_clause(cursor.snapshot, item, "uses ")

    def written(target: Symbol) -> Completion:
        clause = f"uses {target.ref.name}"
        is_allowed = target.ref.kind == "function" or target.ref.name in listed
        additions = [] if is_allowed else [Addition(clause, Edit(place, empty_line + target.ref.name))]
        rest = "".join(f"\n    {line}" for line in lines(target))
        return with_permission(cursor, owner, target, in_scope.name_item(cursor, target, rest, additions))

    return sorted(map(written, found), key=lambda completion: len(completion.additions))


def _with_lines(target: Symbol, first_stop: int) -> list[str]:
    """A `with` line for each parameter, passing its own name: a guessed local could be wrong unnoticed."""
    names = dict.fromkeys(parameter.name for parameter in target.parameters)
    return [f"with {name} as ${{{stop}:{name}}}" for stop, name in enumerate(names, first_stop)]
