"""Signature help: the arguments and the result of the call or statement that a line is under."""

from __future__ import annotations

import re
from typing import NamedTuple

from touba_core.base.refs import Ref
from touba_core.base.spans import FileOffset, FileSpan, Member
from touba_core.ide import hover
from touba_core.ide.card import Card
from touba_core.ide.hover import name_card
from touba_core.ide.names import ResolvedName
from touba_core.ide.surroundings import LineContext, surroundings
from touba_core.project.snapshot import Snapshot
from touba_core.semantics.facts import Term
from touba_core.semantics.scope import Environment
from touba_core.semantics.symbols import Symbol
from touba_core.semantics.vocabulary import APPROVAL_ARGUMENTS, CALLABLE_KINDS, POLICY_ARGUMENTS

_APPROVAL_TYPES = {"context": "any type", "timeout_ms": "Int"}
_LINE = re.compile(r"([ \t]*)(\w*)[ \t]*(\w*)")


class Argument(NamedTuple):
    name: str
    type: str
    meaning: Member | Term

    def __str__(self) -> str:
        return f"{self.name} as {self.type}"


class CallSignature(NamedTuple):
    name: str
    arguments: list[Argument]
    # The type of its `into`.
    result: str | None
    # None for one of the language's own statements.
    ref: Ref | None = None


class SignatureHelp(NamedTuple):
    label: str
    # Where each argument stands in the label, and what is known of it.
    arguments: list[tuple[int, int, Card | None]]
    active: int | None
    card: Card | None


def target_around(environment: Environment, around: LineContext) -> Symbol | None:
    match around.parents:
        case [["trigger", *_]]:
            name = next((words[2] for words in around.siblings if words[0] == "runs" and words[2:]), "")
        case [_, ["do"], *_, ["parallel", name, *_] | [name, *_]]:
            pass
        case _:
            return None
    ref = environment.scope.resolve(name).ref
    return environment.symbol(ref) if ref and ref.kind in CALLABLE_KINDS else None


def signature_around(environment: Environment, around: LineContext) -> CallSignature | None:
    match around.parents:
        case [_, _, *_, [("show" | "ask") as word]]:
            name, result = ("prompt", "Text") if word == "ask" else ("message", None)
            return CallSignature(word, [Argument(name, "Text", Term("interaction argument", name))], result)
        case [[kind, *_], *_, ["human", *_] as head]:
            arguments = [
                Argument(name, _APPROVAL_TYPES.get(name, "Text"), Term("approval argument", name))
                for name in (POLICY_ARGUMENTS if kind == "tool" else APPROVAL_ARGUMENTS)
            ]
            return CallSignature("".join(head[:3]), arguments, None if kind == "tool" else "Approval")
    target = target_around(environment, around)
    if target is None:
        return None
    ref, gives = target.ref, target.type
    if gives and around.parents[-1][0] == "parallel":
        gives = gives.wrapped("List")
    parameters = dict(target.parameters).items()
    arguments = [Argument(name, str(of_type), Member(ref, name)) for name, of_type in parameters]
    return CallSignature(ref.name, arguments, gives and str(gives), ref)


def signature_help(snapshot: Snapshot, at: FileOffset) -> SignatureHelp | None:
    module = snapshot.program(at.path).entry
    line_start, line = module.file.line(module.file.line_at(at.offset)[0])
    found = _LINE.match(line)
    assert found is not None
    indent, keyword, name = found.groups()
    if not line.strip():
        indent = indent[: max(at.offset - line_start, 0)]
    around = surroundings(module, line_start, indent)
    signature = signature_around(snapshot.environment(at.path), around)
    is_typing_with = "with".startswith(keyword)
    # A trigger's arguments stand among its other clauses.
    if signature is None or (len(around.parents) == 1 and keyword != "with"):
        return None

    def card(meaning: Ref | Member | Term) -> Card | None:
        return name_card(snapshot, ResolvedName(FileSpan(at.path, at.offset, at.offset), meaning))

    label, arguments = f"{signature.name}(", []
    for index, argument in enumerate(signature.arguments):
        label += ", " if index else ""
        about = card(argument.meaning) if isinstance(argument.meaning, Term) else None
        arguments.append((len(label), len(label) + len(str(argument)), about and Card(summary=about.summary)))
        label += str(argument)
    label += f") gives {signature.result}" if signature.result else ")"
    whole = card(signature.ref) if signature.ref else hover.keyword_card(signature.name.rpartition(".")[2])
    active = _active(signature, around, name) if is_typing_with else None
    words = (
        Card(prose=whole.prose, summary=whole.summary) if whole and (whole.prose or whole.summary) else None
    )
    return SignatureHelp(label, arguments, active, words)


def _active(signature: CallSignature, around: LineContext, typed: str) -> int | None:
    """The index of the line's argument, or else of the first missing one that starts with `typed`."""
    names, given = [argument.name for argument in signature.arguments], around.following("with")
    if typed in names:
        return names.index(typed)
    return next((i for i, name in enumerate(names) if name.startswith(typed) and name not in given), None)
