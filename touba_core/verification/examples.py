"""Turns a model of the solver into a run with concrete values, after making it as plain as it can be."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from functools import cached_property
from itertools import count
from typing import Any, NamedTuple, assert_never

import z3

from touba_core.air.loader.type_syntax import APPROVAL, BOOLEAN, DATE, FLOAT, TEXT
from touba_core.manifest.samples import sample_value
from touba_core.runtime.values import ABSENT, number
from touba_core.verification.events import Event, Fault, Loop, Request, ever, flattened
from touba_core.verification.execution import Execution
from touba_core.verification.requests import GENERATED_FIELDS
from touba_core.verification.terms import (
    Formula,
    Substitution,
    Term,
    all_of,
    equal,
    is_constant,
    magnitude,
    negated,
    substituted,
)
from touba_core.verification.texts import FIRST_DAY, LAST_DAY
from touba_core.verification.values import List, Optional, Record, Scalar, Value, value_at

# In place of a value that only the real run can tell, such as an approval's id or a float as a text.
UNPREDICTABLE = ...
# The serial numbers from here on are for the texts that must differ from all others.
_FIRST_UNIQUE = 1_000_000
_MAX_HARD_QUESTIONS = 2


# An event, and the iteration of each loop around it.
StepKey = tuple[Event, tuple[int, ...]]


class Step(NamedTuple):
    """A request or a fault, in one iteration of each loop around it."""

    event: Request | Fault
    pairs: Substitution
    # The item's position for each `parallel` around it, and the item of each loop.
    branch: tuple[int, ...]
    items: tuple[Value, ...]

    @property
    def key(self) -> StepKey:
        return self.event, tuple(position for _, position in self.pairs)


class Unusual(NamedTuple):
    """An input or a part of a reply that cannot have its usual value, so that the example depends on it."""

    label: str
    value: Value


class Example:
    """The runs that a model describes: one for each execution."""

    def __init__(self, executions: Sequence[Execution], model: z3.ModelRef, unusual: Sequence[Unusual] = ()):
        self._executions, self._model, self.unusual = executions, model, unusual
        self._logic, self._texts = executions[0].logic, executions[0].theories.texts
        self._spelling: set[int] = set()
        # False once a text has turned out to equal one that the model tells apart from it, or the reverse.
        self.is_consistent = True

    def _evaluated(self, term: Term, pairs: Substitution) -> Term:
        return self._model.eval(substituted(term, pairs), model_completion=True)

    def holds(self, formula: Formula, pairs: Substitution = ()) -> bool:
        return formula if isinstance(formula, bool) else bool(z3.is_true(self._evaluated(formula, pairs)))

    def integer(self, term: Term, pairs: Substitution = ()) -> int:
        return int(term if is_constant(term) else self._evaluated(term, pairs).as_long())

    def steps(self, execution: Execution) -> list[Step]:
        return list(self._steps(execution.events, [], (), ()))

    def _steps(
        self, events: list[Event], pairs: Substitution, branch: tuple[int, ...], items: tuple[Value, ...]
    ) -> Iterator[Step]:
        for event in events:
            if not isinstance(event, Request | Fault | Loop) or not self.holds(event.happens, pairs):
                continue
            if not isinstance(event, Loop):
                yield Step(event, pairs, branch, items)
                continue
            for position in range(self.integer(event.index.length, pairs)):
                inner = [*pairs, (event.index.variable, position)]
                if not self.holds(event.begins, inner):
                    break
                item = [value_at(event.items.at(position), pairs)] if event.items else []
                own = [position] if event.kind == "parallel" else []
                yield from self._steps(event.body, inner, (*branch, *own), (*items, *item))

    def parts(self, execution: Execution) -> Iterator[tuple[str, Value]]:
        """Each part of the inputs and the replies, with a name that the author would know it by."""
        yield from self._parts(execution.inputs, "")
        for event, pairs, *_ in self.steps(execution):
            if isinstance(event, Request) and (
                event.kind == "approval" or not self.integer(event.outcome, pairs)
            ):
                reply = execution.readable_part(event.reply)
                yield from self._parts(value_at(reply, pairs), event.name)

    def _parts(self, value: Value, label: str) -> Iterator[tuple[str, Value]]:
        if isinstance(value, Record):
            for name, field in value.fields.items():
                yield from self._parts(field, f"{label}.{name}" if label else name)
            return
        yield label, value
        if isinstance(value, Optional) and self.holds(value.is_present):
            yield from self._parts(value.value, label)
        elif isinstance(value, List):
            for position in range(self.integer(value.length)):
                yield from self._parts(value.at(position), f"{label}[{position}]")

    def json(self, value: Value) -> Any:
        match value:
            case Record():
                fields = value.fields.items()
                return (
                    UNPREDICTABLE
                    if value.type == APPROVAL
                    else {name: self.json(one) for name, one in fields}
                )
            case Optional():
                return (
                    {"present": True, "value": self.json(value.value)}
                    if self.holds(value.is_present)
                    else ABSENT
                )
            case List():
                return [self.json(value.at(position)) for position in range(self.integer(value.length))]
            case Scalar():
                return self._scalar(value)
            case _:
                assert_never(value)

    def _scalar(self, value: Scalar) -> Any:
        if value.members:
            return value.members[self.integer(value.term)]
        if value.type == BOOLEAN:
            return self.holds(value.term)
        if value.type == TEXT:
            return UNPREDICTABLE if (text := self._text(value.term)) is None else text
        if value.type == DATE:
            return date.fromordinal(self.integer(value.term)).isoformat()
        if not value.is_number:
            types = next(one.program.types for one in self._executions if value.type in one.program.types)
            return sample_value(value.type, types)
        if is_constant(value.term) or value.term.is_int():
            return self.integer(value.term)
        found = self._evaluated(value.term, ())
        return number(float((found.approx(20) if z3.is_algebraic_value(found) else found).as_fraction()))

    # Texts

    def _name(self, text: Term) -> int:
        """A number for a text's value in the model."""
        return int(self._evaluated(text, ()).get_id())

    def is_literal(self, text: Term) -> bool:
        return self._name(text) in map(self._name, self._texts.literals.values())

    @cached_property
    def _spelled(self) -> dict[int, str]:
        return {self._name(term): text for text, term in self._texts.literals.items()}

    @cached_property
    def _given(self) -> dict[int, tuple[str, Term]]:
        """The texts that a scenario gives, each with the name of the first field that has it."""
        found: dict[int, tuple[str, Term]] = {}
        for label, part in (pair for execution in self._executions for pair in self.parts(execution)):
            name = label.rpartition(".")[2].partition("[")[0]
            if isinstance(part, Scalar) and part.type == TEXT and name not in GENERATED_FIELDS:
                found.setdefault(self._name(part.term), (name, part.term))
        return found

    @cached_property
    def _computed(self) -> dict[int, Term]:
        return {self._name(text): text for text in computed_texts(self._executions[0])}

    def _text(self, term: Term) -> str | None:
        texts, name = self._texts, self._name(term)
        function = term.decl()
        if function.kind() == z3.Z3_OP_ITE:
            return self._text(term.arg(1 if self.holds(term.arg(0)) else 2))
        if function.eq(texts.concat):
            first, second = map(self._text, term.children())
            return None if first is None or second is None else self._spell(name, first + second)
        if function.eq(texts.of_int):
            return self._spell(name, str(self.integer(term.arg(0))))
        if function.eq(texts.of_day):
            day = self.integer(term.arg(0))
            return (
                self._spell(name, date.fromordinal(day).isoformat()) if FIRST_DAY <= day <= LAST_DAY else None
            )
        return None if function.eq(texts.of_float) else self._named(name)

    def _spell(self, name: int, text: str) -> str:
        if self._spelled.get(name) != text:
            self.is_consistent &= name not in self._spelled and text not in self._spelled.values()
            self._spelled.setdefault(name, text)
        return text

    def _named(self, name: int) -> str | None:
        if name in self._spelled or name not in self._given:
            return self._spelled.get(name)
        if name in self._computed and name not in self._spelling:
            self._spelling.add(name)
            if (text := self._text(self._computed[name])) is not None:
                return text
        taken = set(self._spelled.values())
        options = list(self._options(*self._given[name], len(taken) + 1))
        return self._spell(name, next((text for text in options if text not in taken), options[0]))

    def _options(self, field: str, name: Term, many: int) -> Iterator[str]:
        """Texts that have what the model says of one."""
        texts = self._texts
        length = self.integer(texts.length(name))
        for serial in map(str, range(1, many + 1)):
            if self.holds(texts.is_date(name)):
                yield date.fromordinal(
                    min(max(self.integer(texts.day(name)), FIRST_DAY), LAST_DAY)
                ).isoformat()
            elif self.holds(texts.is_blank(name)):
                yield " " * length
            elif self.holds(texts.is_digits(name)):
                yield ("1" + serial.zfill(length - 1) if length > 1 else serial)[-length:]
            elif length <= len(serial):
                yield chr(ord("a") + (int(serial) - 1) % 26) * length
            else:
                yield (field + "-").ljust(length, "0")[: length - len(serial)] + serial


def computed_texts(execution: Execution) -> Iterator[Term]:
    for scope, text in list(execution.theories.texts.computed.values()):
        yield from (substituted(text, case) for case in execution.logic.cases(scope))


class _Wish(NamedTuple):
    formula: Formula
    # If it cannot be granted, this number is made as small as it can be.
    distance: Term | None = None
    unusual: Unusual | None = None


class Simplifier:
    """Narrows the solver's models down to one plain example: few steps, small numbers, distinct texts.

    It grants each wish that the earlier ones allow. Use it inside `Logic.supposing`, since it adds formulas.
    """

    def __init__(self, executions: Sequence[Execution]) -> None:
        self._executions, self._logic = executions, executions[0].logic
        self._solver, self._texts = self._logic.solver, executions[0].theories.texts
        self._model: z3.ModelRef = None
        self._seen: dict[int, Term] = {}
        self._uniques = count(_FIRST_UNIQUE)
        self._unusual: list[Unusual] = []
        self._hard_questions = 0

    def example(self, first: Iterable[Formula] = (), then: Iterable[Formula] = ()) -> Example | None:
        """`first` are wishes that come before a run without failures, and `then` ones that come after it."""
        if (result := self._solver.check()) != z3.sat:
            self._logic.is_too_hard |= result == z3.unknown
            return None
        self._model = self._solver.model()
        for execution in self._executions:
            self._grant([_Wish(formula) for formula in (*first, *self._without_failures(execution), *then)])
            first = then = ()
            while wishes := self._shapes(execution) or self._values(execution):
                self._grant(wishes)
        computed = filter(self._is_new, computed_texts(self._executions[0]))
        self._grant([_Wish(self._texts.serial(text) == next(self._uniques)) for text in computed])
        return Example(self._executions, self._model, self._unusual)

    def _without_failures(self, execution: Execution) -> Iterator[Formula]:
        for event in flattened(execution.events):
            if isinstance(event, Request):
                yield negated(ever(self._logic, event, all_of(event.happens, event.outcome != 0)))
            elif isinstance(event, Fault):
                yield negated(ever(self._logic, event, event.happens))
            elif isinstance(event, Loop) and event.kind in ("agent", "while"):
                # Otherwise the real run would go on where this encoding ends.
                yield negated(
                    ever(self._logic, event, all_of(event.happens, event.last == event.index.length))
                )

    def _is_new(self, term: Term) -> bool:
        if is_constant(term) or term.get_id() in self._seen:
            return False
        self._seen[term.get_id()] = term
        return True

    def _shapes(self, execution: Execution) -> list[_Wish]:
        """Wishes on what decides how many values there are."""
        example, wishes = Example(self._executions, self._model), list[_Wish]()
        for event, pairs, *_ in example.steps(execution):
            if isinstance(event, Request):
                chosen = (
                    [event.reply.term] if event.kind == "choice" and isinstance(event.reply, Scalar) else []
                )
                terms = (substituted(term, pairs) for term in (event.outcome, *chosen))
                wishes += (_Wish(term == 0, term) for term in terms if self._is_new(term))
        for label, part in example.parts(execution):
            if isinstance(part, List) and self._is_new(part.length):
                distance = magnitude(part.length - part.usual)
                wishes.append(_Wish(part.length == part.usual, distance, self._noted(execution, label, part)))
            elif isinstance(part, Optional) and self._is_new(part.is_present):
                wishes.append(_Wish(equal(part.is_present, part.usual)))
        return wishes

    def _noted(self, execution: Execution, label: str, part: Value) -> Unusual | None:
        return Unusual(label, part) if execution is self._executions[0] else None

    def _values(self, execution: Execution) -> list[_Wish]:
        example, wishes, texts = Example(self._executions, self._model), [], self._texts
        # A text's length comes last, or it would decide the numbers that the text is made of.
        lengths = []
        for label, part in example.parts(execution):
            if not isinstance(part, Scalar) or not self._is_new(term := part.term):
                continue
            unusual = self._noted(execution, label, part)
            if part.type == BOOLEAN:
                wishes.append(_Wish(negated(term), None, unusual))
            elif part.type == FLOAT:
                distance = z3.ToInt(magnitude(term - part.usual))
                wishes += (_Wish(z3.IsInt(term * scale)) for scale in (1, 10, 100, 10_000))
                wishes += [_Wish(term >= 0), _Wish(term == part.usual, distance, unusual)]
            elif part.type != TEXT:
                wishes += [_Wish(term >= 0), _Wish(term == part.usual, magnitude(term - part.usual), unusual)]
            elif execution is self._executions[0] or example.integer(texts.serial(term)) < _FIRST_UNIQUE:
                is_plain = all_of(negated(texts.is_blank(term)), negated(texts.is_date(term)))
                length = texts.length(term)
                wishes += [
                    _Wish(texts.serial(term) == next(self._uniques), None, unusual),
                    _Wish(is_plain),
                    _Wish(negated(texts.is_digits(term))),
                ]
                lengths.append(_Wish(length == part.usual, magnitude(length - part.usual)))
        return [*wishes, *lengths]

    def _allows(self, *formulas: Formula) -> bool:
        # A plainer example is not worth more than a few hard questions.
        if self._hard_questions == _MAX_HARD_QUESTIONS:
            return False
        if (result := self._solver.check(*formulas)) != z3.sat:
            self._hard_questions += result == z3.unknown
            return False
        self._model = self._solver.model()
        return True

    def _grant(self, wishes: list[_Wish]) -> None:
        """Grants all at once if it can, and otherwise each half in turn."""
        if not (wishes := [wish for wish in wishes if not isinstance(wish.formula, bool)]):
            return
        if self._require(all_of(*(wish.formula for wish in wishes))):
            return
        if len(wishes) > 1:
            self._grant(wishes[: len(wishes) // 2])
            self._grant(wishes[len(wishes) // 2 :])
            return
        _, distance, unusual = wishes[0]
        self._unusual += filter(None, [unusual])
        if distance is not None:
            self._minimise(distance)

    def _require(self, formula: Formula) -> bool:
        is_allowed = z3.is_true(self._model.eval(formula, model_completion=True)) or self._allows(formula)
        if is_allowed:
            self._solver.add(formula)
        return is_allowed

    def _minimise(self, distance: Term) -> None:
        def present() -> int:
            return int(self._model.eval(distance, model_completion=True).as_long())

        low, high = 0, present()
        # The solver's own answer often lies on the bound already.
        guesses = iter((high - 1, 1))
        while low < high:
            middle = max(low, min(next(guesses, (low + high) // 2), high - 1))
            low, high = (low, present()) if self._allows(distance <= middle) else (middle + 1, high)
        self._solver.add(distance <= high)
