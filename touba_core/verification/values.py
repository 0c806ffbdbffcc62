"""Symbolic values: Touba's values, with a term in place of each number, text, member and length."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, assert_never

from touba_core.air.loader.type_syntax import BUILTINS, FLOAT, INT
from touba_core.base.refs import name_of
from touba_core.verification import terms
from touba_core.verification.arithmetic import Limits
from touba_core.verification.logic import Index, Logic, NotEncodableError
from touba_core.verification.terms import (
    Formula,
    Substitution,
    Term,
    all_of,
    any_of,
    choice,
    implies,
    negated,
    substituted,
)


class Origin(NamedTuple):
    """What has flowed into a value. The condition of a branch flows into nothing."""

    # A model's answer, or its choice of arguments.
    model: Formula = False
    # Anything but constants, an approval's id and time, and a write's reply.
    variable: Formula = False

    def at(self, pairs: Substitution) -> Origin:
        return Origin(substituted(self.model, pairs), substituted(self.variable, pairs))


CONSTANT, OUTSIDE, MODEL = Origin(), Origin(variable=True), Origin(True, True)


def mixed(*origins: Origin) -> Origin:
    return Origin(any_of(*(one.model for one in origins)), any_of(*(one.variable for one in origins)))


@dataclass(frozen=True, eq=False, slots=True)
class Scalar:
    """A number, Boolean, date, text or enum member. It also stands for a record that is too deep to open.

    A date is its day's number, a member its position, and a text or a deep record a number that names it.
    """

    type: str
    term: Term
    origin: Origin = CONSTANT
    # The names of an enum's members.
    members: tuple[str, ...] = ()
    # The values that a reader of this text sees in it, each with the condition under which it is there.
    holes: tuple[tuple[Formula, Value], ...] = ()
    # The texts that this one is made of, so that it gets one term however they were grouped.
    pieces: tuple[Term, ...] = ()
    # For a number that constraints bound on both sides.
    limits: Limits = None
    # For an unknown, the number, or the length of the text, that a witness would best give it.
    usual: int = 0

    @property
    def is_number(self) -> bool:
        return self.type in (INT, FLOAT)


@dataclass(frozen=True, eq=False, slots=True)
class Record:
    type: str
    fields: dict[str, Value]


@dataclass(frozen=True, eq=False, slots=True)
class Optional:
    type: str
    is_present: Formula
    value: Value
    usual: bool = False


@dataclass(frozen=True, eq=False, slots=True)
class List:
    type: str
    index: Index
    # The item at `index`. Use `at`, so that this list's variable does not get into other terms.
    item: Value
    # What has flowed into the length.
    origin: Origin = CONSTANT
    # If it was filtered or sorted: where its item at `index` is in each list that it came from, nearest
    # first.
    source_indices: tuple[Term, ...] = ()
    # And where the item at `index` of the nearest one is in this list, if it is there.
    position: Term | None = None
    usual: int = 0

    @property
    def length(self) -> Term:
        return self.index.length

    def at(self, position: Term) -> Value:
        return value_at(self.item, [(self.index.variable, position)])

    def opened(self, logic: Logic) -> tuple[Index, Value]:
        """A new index over the list, and the item there."""
        index = logic.index(self.length, self.index.most)
        return index, self.at(index.variable)


Value = Scalar | Record | Optional | List


def value_at(value: Value, pairs: Substitution) -> Value:
    """The value with terms in place of some index variables."""
    if not pairs:
        return value
    match value:
        case Scalar():
            return replace(
                value,
                term=substituted(value.term, pairs),
                origin=value.origin.at(pairs),
                holes=tuple((substituted(when, pairs), value_at(hole, pairs)) for when, hole in value.holes),
                pieces=tuple(substituted(piece, pairs) for piece in value.pieces),
            )
        case Record():
            return Record(value.type, {name: value_at(one, pairs) for name, one in value.fields.items()})
        case Optional():
            return replace(
                value, is_present=substituted(value.is_present, pairs), value=value_at(value.value, pairs)
            )
        case List():
            return replace(
                value,
                index=value.index._replace(length=substituted(value.length, pairs)),
                item=value_at(value.item, pairs),
                origin=value.origin.at(pairs),
                source_indices=tuple(substituted(one, pairs) for one in value.source_indices),
                position=None if value.position is None else substituted(value.position, pairs),
            )
        case _:
            assert_never(value)


def too_deep(value: Value) -> NotEncodableError:
    return NotEncodableError(f"the type `{name_of(value.type)}` contains itself, and is followed only twice")


def merged(logic: Logic, condition: Formula, then: Value, otherwise: Value) -> Value:
    """The value that is `then` if the condition holds, and `otherwise` if not."""
    if then is otherwise or isinstance(condition, bool):
        return then if condition is True else otherwise
    logic.grow()

    def origin(first: Origin, second: Origin) -> Origin:
        return Origin(*(choice(condition, *pair) for pair in zip(first, second, strict=True)))

    match then, otherwise:
        case Scalar(), Scalar():
            return Scalar(
                FLOAT if otherwise.type == FLOAT else then.type,
                choice(condition, then.term, otherwise.term),
                origin(then.origin, otherwise.origin),
                then.members,
                holes=(
                    *((all_of(condition, when), hole) for when, hole in then.holes),
                    *((all_of(negated(condition), when), hole) for when, hole in otherwise.holes),
                ),
                limits=then.limits
                and otherwise.limits
                and (min(then.limits[0], otherwise.limits[0]), max(then.limits[1], otherwise.limits[1])),
            )
        case Record(), Record():
            fields = then.fields.items()
            return Record(
                then.type,
                {name: merged(logic, condition, one, otherwise.fields[name]) for name, one in fields},
            )
        case Optional(), Optional():
            inner = merged(logic, condition, then.value, otherwise.value)
            return Optional(then.type, choice(condition, then.is_present, otherwise.is_present), inner)
        case List(), List():
            mosts = then.index.most, otherwise.index.most
            most = None if None in mosts else max(one or 0 for one in mosts)
            index = logic.index(choice(condition, then.length, otherwise.length), most)
            item = merged(logic, condition, then.at(index.variable), otherwise.at(index.variable))
            return List(then.type, index, item, origin(then.origin, otherwise.origin))
    raise too_deep(then)


def first_of(logic: Logic, options: Sequence[tuple[Formula, Value]]) -> Value:
    """The first value whose condition holds, or else the last."""
    result = options[-1][1]
    for condition, value in reversed(options[:-1]):
        result = merged(logic, condition, value, result)
    return result


def equal(logic: Logic, first: Value, second: Value) -> Formula:
    """Whether two values are equal. Records and enums of two types are compared by their names."""
    if first is second:
        return True
    match first, second:
        case Scalar(), Scalar():
            if first.members and second.members:
                return terms.equal(member_in(first, second.members, first.members), second.term)
            are_alike = first.type == second.type or (first.is_number and second.is_number)
            return are_alike and terms.equal(first.term, second.term)
        case Record(), Record():
            return first.fields.keys() == second.fields.keys() and all_of(
                *(equal(logic, one, second.fields[name]) for name, one in first.fields.items())
            )
        case Optional(), Optional():
            inner = implies(first.is_present, equal(logic, first.value, second.value))
            return all_of(terms.equal(first.is_present, second.is_present), inner)
        case List(), List():
            index, item = first.opened(logic)
            items = logic.for_all([index], equal(logic, item, second.at(index.variable)))
            return all_of(terms.equal(first.length, second.length), items)
    return False


def member_in(member: Scalar, others: Sequence[str], names: Sequence[str | None]) -> Term:
    """A member's position among `others`, or -1. `names` has the name there of each of its own members."""
    if tuple(names) == tuple(others):
        return member.term
    result: Term = -1
    for position, name in enumerate(names):
        if name in others:
            result = choice(terms.equal(member.term, position), others.index(name), result)
    return result


def origin_of(logic: Logic, value: Value) -> Origin:
    """What has flowed into any part of a value."""
    match value:
        case Scalar():
            return value.origin
        case Record():
            return mixed(*(origin_of(logic, field) for field in value.fields.values()))
        case Optional():
            return Origin(*(all_of(value.is_present, part) for part in origin_of(logic, value.value)))
        case List():
            if value.origin.model is True and value.origin.variable is True:
                return value.origin
            index, item = value.opened(logic)
            return mixed(
                value.origin, Origin(*(logic.exists([index], one) for one in origin_of(logic, item)))
            )
        case _:
            assert_never(value)


def at_path(value: Value, path: Sequence[str]) -> Value | None:
    """The field that a list of names leads to, if there is one."""
    for name in path:
        if not isinstance(value, Record) or name not in value.fields:
            return None
        value = value.fields[name]
    return value


def fields_in(value: Value, path: str = "") -> Iterator[tuple[str, Value]]:
    """The fields of a record, at any depth, that are not records themselves. Each has its dotted path."""
    if isinstance(value, Record):
        for name, field in value.fields.items():
            yield from fields_in(field, f"{path}.{name}" if path else name)
    else:
        yield path, value


def fingerprint(logic: Logic, value: Value, depth: int = 1) -> Hashable:
    """Equal for values whose terms are written alike, but for the names of their indices."""
    match value:
        case Scalar():
            return value.type if value.type in BUILTINS else value.members, logic.fingerprint([value.term])
        case Record():
            return frozenset((name, fingerprint(logic, one, depth)) for name, one in value.fields.items())
        case Optional():
            return "optional", logic.fingerprint([value.is_present]), fingerprint(logic, value.value, depth)
        case List():
            item = fingerprint(logic, value.at(logic.placeholder(-depth)), depth + 1)
            return "list", logic.fingerprint([value.length]), item
        case _:
            assert_never(value)
