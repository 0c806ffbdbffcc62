"""What a name is."""

from __future__ import annotations

from dataclasses import replace
from itertools import chain, takewhile
from textwrap import dedent
from typing import NamedTuple

from touba_core.base.places import FileOffset, FileSpan, Member, Ref
from touba_core.ide import glossary
from touba_core.ide.card import Card, literal
from touba_core.ide.declaration_cards import declaration_card, member_card
from touba_core.ide.definition import declared_at
from touba_core.ide.host.steps import Step, step_at
from touba_core.ide.names import Name, declaring_item, name_at
from touba_core.ide.running.explained import REHEARSAL_NOTE, told_at
from touba_core.project.disk import is_json
from touba_core.project.module import Item
from touba_core.project.snapshot import Snapshot
from touba_core.semantics.facts import Local, LocalOrigin, ModuleName, Term
from touba_core.semantics.types import UNKNOWN, Type
from touba_core.syntax import tree
from touba_core.syntax.tokens import Token

_LOCALS: dict[LocalOrigin, str] = {
    "takes": "A parameter.",
    "bind": "A local, declared by `bind`.",
    "into": "A result, named by `into`.",
    "for": "The item of a `for` loop.",
    "each": "The item of a `parallel`.",
    "present": "The value that `if present` found.",
    "comprehension": "The item of a comprehension.",
}
_MOST_COMMENT_LINES = 20


class Hover(NamedTuple):
    span: FileSpan
    card: Card


def hover(snapshot: Snapshot, at: FileOffset) -> Hover | None:
    step = step_at(snapshot, at)
    found = _hover_on_source(snapshot, at, step)
    told = told_at(snapshot, at)
    if told is None:
        return found
    # A ref inside a failure still tells of its own declaration.
    if told.card and (step or not found):
        card = told.card
        if found and step and step.statement:
            card = replace(card, code=found.card.code, facts=[*card.facts, found.card.summary or ""])
        elif step and step.doubt:
            card = replace(card, facts=[*card.facts, step.doubt])
        found = Hover(found.span if found else told.span, card)
    if told.is_rehearsal:
        span, card = found or Hover(told.span, Card())
        found = Hover(span, replace(card, facts=[*card.facts, REHEARSAL_NOTE]))
    return found


def _hover_on_source(snapshot: Snapshot, at: FileOffset, step: Step | None) -> Hover | None:
    if step:
        card = _step_card(snapshot, step)
        return Hover(step.origin, card) if card else None
    if name := name_at(snapshot, at):
        card = name_card(snapshot, name)
        return Hover(name.span, card) if card else None
    if is_json(at.path):
        return None
    item = snapshot.program(at.path).entry.item_at(at.offset)
    word = item and _keyword_at(item, at.offset - item.offset)
    card = glossary.keyword_card(word.text) if word else None
    return Hover(item.span(word), card) if item and word and card else None


def _step_card(snapshot: Snapshot, step: Step) -> Card | None:
    if step.statement is None:
        card = name_card(snapshot, Name(step.origin, step.owner))
        return card and replace(card, summary=" ".join(filter(None, [card.summary, step.doubt])))
    path, start, end = step.statement
    file = snapshot.source(path)
    number, before = file.line_at(start)
    lines = (" " * len(before) + file.text[start:end]).rstrip().splitlines()
    place = literal(f"{path.name}:{number + 1}")
    code = dedent("\n".join(lines)).split("\n")
    return Card(
        code, summary=f"In the {step.owner.kind} {literal(step.owner.name)}, at {place}.", ref=str(step.owner)
    )


def _keyword_at(item: Item, offset: int) -> Token | None:
    # The grammar takes any word as the kind in `import tool` or `runs strategy`, so it is no keyword there.
    clauses = item.node.clauses if isinstance(item.node, tree.WithClauses) else [item.node]
    kinds = (line.kind for line in clauses if isinstance(line, tree.Import | tree.CallableBy | tree.Runs))
    keywords = (token for token in item.chunk.leaves if token.kind == "keyword")
    return next((word for word in chain(kinds, keywords) if word.start <= offset < word.end), None)


def name_card(snapshot: Snapshot, name: Name) -> Card | None:
    match meaning := name.meaning:
        case Ref():
            if item := declaring_item(snapshot, name, meaning):
                return declaration_card(item, _comment_above(snapshot, name))
            return Card(summary=f"No such {meaning.kind} was found in this project.", ref=str(meaning))
        case Member():
            item = declaring_item(snapshot, name, meaning)
            is_parameter = meaning.owner.kind != "type"
            return item and member_card(item, meaning, [] if is_parameter else _comment_above(snapshot, name))
        case Local():
            return _local_card(meaning)
        case ModuleName():
            return Card(
                [f"module {meaning.name}"], _comment_above(snapshot, name), ref=f"module:{meaning.name}"
            )
        case Type():
            return glossary.type_card(meaning)
        case Term():
            return glossary.term_card(meaning)


def _local_card(local: Local) -> Card:
    name, summary = local.name.text, _LOCALS[local.origin]
    if local.type is UNKNOWN:
        return Card([name], summary=f"{summary} An error hides its type.")
    declared = local.type.innermost
    of_type = f" Its type comes from {literal(str(declared))}." if declared else ""
    return Card([f"{name} as {local.type}"], summary=summary + of_type)


def _comment_above(snapshot: Snapshot, name: Name) -> list[str]:
    """Types, fields and constants have no `description`, so authors explain them in a comment."""
    declared = declared_at(snapshot, name)
    if declared is None:
        return []
    file = snapshot.source(declared.path)
    number = file.line_at(declared.start)[0]
    above = (file.line(n)[1].strip() for n in reversed(range(max(number - _MOST_COMMENT_LINES, 0), number)))
    lines = [line.lstrip("#").strip() for line in takewhile(lambda line: line.startswith("#"), above)]
    comment = "\n".join(reversed(lines)).strip()
    return [comment] if comment else []
