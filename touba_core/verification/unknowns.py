"""Values from outside a program: any that their types allow, and the constraints that a value must meet."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Mapping
from datetime import date
from typing import assert_never

from touba_core.air import model as air
from touba_core.air.digest import SAFE_MAXIMUM
from touba_core.air.loader.type_syntax import BOOLEAN, DATE, FLOAT, INT, TEXT
from touba_core.air.traversal import reachable
from touba_core.base.refs import TypeRef, element_type, optional_type
from touba_core.manifest.model import PayloadRule
from touba_core.runtime.value_types import Types
from touba_core.verification.logic import Logic, NotEncodableError, Sort
from touba_core.verification.terms import (
    Formula,
    Term,
    all_of,
    any_of,
    between,
    choice,
    equal,
    implies,
    negated,
)
from touba_core.verification.texts import FIRST_DAY, LAST_DAY, Texts
from touba_core.verification.values import List, Optional, Origin, Record, Scalar, Value, at_path

# The type of the record that holds a call's arguments by parameter.
ARGUMENTS = "arguments"
_NO_CONSTRAINTS = air.Constraints()
_SORTS: dict[str, Sort] = {BOOLEAN: "bool", FLOAT: "real", TEXT: "text"}
_USUAL_DAY = date(2030, 1, 1).toordinal()
# How often a type that contains itself is opened.
_MAX_UNFOLDINGS = 2


def _clipped(usual: int, low: float | None, high: float | None) -> int:
    usual = usual if low is None else max(usual, math.ceil(low))
    return usual if high is None else min(usual, math.floor(high))


class Unknowns:
    """Makes and checks the values of one program's types."""

    def __init__(self, logic: Logic, texts: Texts, types: Types) -> None:
        self._logic, self._texts, self.types = logic, texts, types

    def arguments(self, inputs: list[air.Input], origin: Origin) -> Record:
        return Record(
            ARGUMENTS,
            {one.name: self.value(one.type_ref, one.name, origin, label=one.name) for one in inputs},
        )

    def shape(self, type_ref: str, around: tuple[str, ...] = ()) -> Hashable:
        """All that decides which values a type allows, without the names of the types in it."""
        self._logic.grow()
        wrappers, base = TypeRef.parse(type_ref)
        if (declared := self.types.get(base)) is None or base in around:
            return wrappers, around.index(base) if declared else base
        fields = (
            (one.name, one.constraints, self.shape(one.type_ref, (*around, base))) for one in declared.fields
        )
        return wrappers, self.members(base), tuple(fields)

    def value(
        self,
        type_ref: str,
        name: str,
        origin: Origin,
        rules: air.Constraints = _NO_CONSTRAINTS,
        around: tuple[str, ...] = (),
        label: str = "",
    ) -> Value:
        """Any value of a type. `around` has the records that it lies in, and `label` is its key there."""
        wrappers, base = TypeRef.parse(type_ref)
        kind = self.members(base) if base in self.types else base
        with self._logic.part((label, rules, wrappers, kind)):
            return self._value(type_ref, name, origin, rules, around)

    def _value(
        self, type_ref: str, name: str, origin: Origin, rules: air.Constraints, around: tuple[str, ...]
    ) -> Value:
        logic, declared = self._logic, self.types.get(type_ref)
        if (inner := optional_type(type_ref)) is not None:
            value = self.value(inner, name, origin, around=around)
            return Optional(type_ref, logic.unknown(name, "bool"), value)
        if (inner := element_type(type_ref)) is not None:
            least = rules.min_length or 0
            index = logic.index(logic.unknown(name), logic.bounded(least, rules.max_length))
            logic.assume(index.length >= least, index.most is None or index.length <= index.most)
            with logic.inside((*logic.scope, index)):
                item = self.value(inner, name, origin, around=around)
            return List(type_ref, index, item, origin, usual=_clipped(1, least, index.most))
        if declared is None or declared.variants:
            return self._scalar(type_ref, name, origin, rules)
        if around.count(type_ref) == _MAX_UNFOLDINGS:
            return Scalar(type_ref, logic.unknown(name), origin)
        fields = {
            one.name: self.value(
                one.type_ref,
                one.name,
                origin,
                one.constraints or _NO_CONSTRAINTS,
                (*around, type_ref),
                one.name,
            )
            for one in declared.fields
        }
        return Record(type_ref, fields)

    def _scalar(self, type_ref: str, name: str, origin: Origin, rules: air.Constraints) -> Scalar:
        logic = self._logic
        term = logic.unknown(name, _SORTS.get(type_ref, "int"))
        members, usual = self.members(type_ref), 0
        if members:
            logic.assume(between(0, term, len(members) - 1))
        elif type_ref in (INT, FLOAT):
            logic.assume(
                (type_ref == FLOAT and logic.bound is None) or between(-SAFE_MAXIMUM, term, SAFE_MAXIMUM)
            )
            usual = _clipped(1, rules.min, rules.max)
        elif type_ref == DATE:
            logic.assume(between(FIRST_DAY, term, LAST_DAY))
            usual = _USUAL_DAY
        elif type_ref == TEXT:
            if rules.format and rules.max_length == 0:
                raise NotEncodableError(f"no text meets the constraints of the field `{name}`")
            logic.assume(self._texts.laws(term))
            usual = _clipped(4 if rules.format else len(name) + 2, rules.min_length, rules.max_length)
        limits = None if rules.min is None or rules.max is None else (rules.min, rules.max)
        value = Scalar(type_ref, term, origin, members, limits=limits, usual=usual)
        logic.assume(*(holds for holds, _ in self.constraints(value, rules)))
        return value

    def members(self, type_ref: str) -> tuple[str, ...]:
        declared = self.types.get(type_ref)
        return tuple(variant.name for variant in declared.variants) if declared else ()

    def constraints(self, value: Value, rules: air.Constraints | None) -> Iterator[tuple[Formula, str]]:
        """Whether a field's value meets each of its constraints, with the constraint in words."""
        if rules is None or isinstance(value, Record | Optional):
            return
        if isinstance(value, Scalar) and value.is_number:
            if rules.min is not None:
                yield self._logic.number(rules.min) <= value.term, f"at least {_plain(rules.min)}"
            if rules.max is not None:
                yield self._logic.number(rules.max) >= value.term, f"at most {_plain(rules.max)}"
            return
        if rules.format and isinstance(value, Scalar):
            yield self._texts.is_digits(value.term), "all digits"
        if rules.min_length is not None:
            yield self._length(value) >= rules.min_length, f"of length {rules.min_length} or more"
        if rules.max_length is not None:
            yield self._length(value) <= rules.max_length, f"of length {rules.max_length} or less"

    def _length(self, value: Scalar | List) -> Term:
        return value.length if isinstance(value, List) else self._texts.length_of(value.term)

    def is_constrained(self, type_ref: str) -> bool:
        """Whether a field at some depth of a type has a constraint."""

        def fields_of(ref: str) -> list[air.RecordField]:
            declared = self.types.get(TypeRef.parse(ref).base)
            return declared.fields if declared else []

        inside = reachable([type_ref], lambda ref: (field.type_ref for field in fields_of(ref)))
        return any(field.constraints for ref in inside for field in fields_of(ref))

    def is_valid(self, value: Value) -> Formula:
        """Whether a value that has the shape of its type, meets its constraints. It may lack other fields."""
        match value:
            case Scalar():
                return not value.members or value.term >= 0
            case Optional():
                return implies(value.is_present, self.is_valid(value.value))
            case List():
                index, item = value.opened(self._logic)
                return self._logic.for_all([index], self.is_valid(item))
            case Record():
                declared = self.types.get(value.type)
                own = (
                    holds
                    for field in (declared.fields if declared else ())
                    if field.name in value.fields
                    for holds, _ in self.constraints(value.fields[field.name], field.constraints)
                )
                lacking = (
                    one for one in (declared.fields if declared else ()) if one.name not in value.fields
                )
                if any(one.constraints or self.is_constrained(one.type_ref) for one in lacking):
                    return False
                return all_of(*own, *map(self.is_valid, value.fields.values()))
            case _:
                assert_never(value)

    def meets(self, payload: Value, rules: Mapping[str, PayloadRule]) -> Formula:
        """Whether a call's arguments or its reply meet a binding's `payload_constraints`."""
        found = []
        for path, rule in rules.items():
            steps = [] if path == "$" else path.split(".")
            found.append(self._meets_at(payload, steps, rule))
        return all_of(*found)

    def _meets_at(self, value: Value, steps: list[str], rule: PayloadRule) -> Formula:
        if not steps:
            return all_of(*self._operators(value, rule))
        # A path is followed through JSON, in which an optional is an object.
        if isinstance(value, Optional) and steps[0] == "value":
            return all_of(value.is_present, self._meets_at(value.value, steps[1:], rule))
        if isinstance(value, Optional) and steps[0] == "present":
            return self._meets_at(Scalar(BOOLEAN, value.is_present), steps[1:], rule)
        if isinstance(value, Scalar) and value.type in self.types and not value.members:
            raise NotEncodableError("a payload constraint lies deep in a type that contains itself")
        field = at_path(value, steps[:1])
        return field is not None and self._meets_at(field, steps[1:], rule)

    def _operators(self, value: Value, rule: PayloadRule) -> Iterator[Formula]:
        scalar = value if isinstance(value, Scalar) else None
        text = scalar and self.json_text(scalar)
        if rule.non_empty:
            yield text is not None and negated(self._texts.is_blank(text))
        if rule.max_length is not None:
            yield text is not None and self._texts.utf16_length(text) <= rule.max_length
        if rule.min is not None or rule.max is not None:
            bounds = air.Constraints(min=rule.min and float(rule.min), max=rule.max and float(rule.max))
            yield scalar is not None and scalar.is_number
            yield from (holds for holds, _ in self.constraints(value, bounds))
        if rule.min_items is not None or rule.max_items is not None:
            yield isinstance(value, List) and all_of(
                value.length >= (rule.min_items or 0),
                rule.max_items is None or value.length <= rule.max_items,
            )
        if rule.allowed_values:
            yield scalar is not None and any_of(*(self.is_json(scalar, one) for one in rule.allowed_values))

    def json_text(self, value: Scalar) -> Term | None:
        """The text that a value is in JSON, if it is one there."""
        if value.members:
            return self.one_of(value.term, value.members)
        if value.type == DATE:
            return self._texts.from_day(value.term)
        return value.term if value.type == TEXT else None

    def one_of(self, position: Term, words: tuple[str, ...]) -> Term:
        """The text at a position among some words."""
        text: Term = self._texts.literal(words[-1])
        for place, word in enumerate(words[:-1]):
            text = choice(equal(position, place), self._texts.literal(word), text)
        return text

    def is_json(self, value: Scalar, json: object) -> Formula:
        """Whether a value is written as this JSON scalar."""
        if isinstance(json, bool):
            return value.type == BOOLEAN and equal(value.term, json)
        if isinstance(json, int | float):
            return value.is_number and equal(value.term, self._logic.number(json))
        text = self.json_text(value)
        return isinstance(json, str) and text is not None and equal(text, self._texts.literal(json))


def _plain(number: float) -> str:
    return str(int(number) if number == int(number) else number)
