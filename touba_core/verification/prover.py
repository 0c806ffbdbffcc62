"""Decides whether something can happen in a run of an entry: by a proof that it cannot, or by a witness."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import Generic, NamedTuple, TypeVar

from touba_core.air.digest import compact
from touba_core.air.loader.type_syntax import TEXT
from touba_core.authority.analysis import Analysis
from touba_core.authority.findings import quoted
from touba_core.runtime.evaluator import fixed_value
from touba_core.verification import terms
from touba_core.verification.events import Request
from touba_core.verification.examples import UNPREDICTABLE, Example, Simplifier, Step
from touba_core.verification.execution import Execution
from touba_core.verification.expressions import Theories
from touba_core.verification.logic import Logic, NotEncodableError
from touba_core.verification.replay import Replay, replay
from touba_core.verification.results import Statement, Target
from touba_core.verification.terms import Formula
from touba_core.verification.values import List, Optional, Scalar, Value, fields_in, value_at

T = TypeVar("T")

# The longest lists and loops of each search for a witness, in the order in which they are tried.
BOUNDS = (1, 2, 4, 12, 100)
# The last bound is tried only if the encoding before it is this small.
_MAX_SIZE_TO_GROW = 1500
_SMALL_BOUNDS = 2
NO_RUN_FOUND = "the solver finds no proof, and no counterexample with short lists that the runtime confirms"
OUT_OF_STEPS = "the solver reached its limit of steps"
_MAX_CIRCUMSTANCES = 3


class Suspect(NamedTuple, Generic[T]):
    """Something that must not happen. Of those with one key, one witness is enough."""

    key: Hashable
    statement: Statement | None
    formula: Formula
    # Words what a replay shows, or gives None if it does not show this after all.
    report: Callable[[Replay], T | None]
    # What would make the witness more telling.
    wishes: Sequence[Formula] = ()


Question = Callable[[Execution], Iterable[Suspect[T]]]


class Doubt(NamedTuple):
    """Why there is neither a proof nor a witness."""

    reason: str
    statement: Statement | None


def doubt_of(error: NotEncodableError | RecursionError) -> Doubt:
    if isinstance(error, RecursionError):
        return Doubt("the program nests too deeply for the solver", None)
    return Doubt(f"the solver cannot follow the program, since {error}", error.statement)


def is_write(analysis: Analysis, tool: str) -> bool:
    if analysis.manifest is None:
        return analysis.is_behind_approval(tool)
    binding = analysis.manifest.bindings.get(tool)
    return binding is not None and binding.effect_contract.kind == "external_write"


def check_consistency(logic: Logic) -> None:
    """Refuses facts that contradict one another, from which anything could be proved."""
    if logic.is_impossible(True, is_quick=True):
        raise NotEncodableError("its types allow no value")


class Prover:
    """The encodings of one entry, each made when it is first needed."""

    def __init__(self, target: Target) -> None:
        self.target = target
        # By a suspect's key, the code with which the runtime refused to play the solver's example.
        self._refusals: dict[Hashable, str] = {}
        self._last_size = 0
        self.is_write = cache(lambda tool: is_write(target.analysis, tool))
        self._executions: dict[int | None, Execution | NotEncodableError | RecursionError] = {}

    def execution(self, bound: int | None = None) -> Execution:
        """Raises `NotEncodableError` or `RecursionError` if the entry cannot be encoded."""
        if bound not in self._executions:
            try:
                theories = Theories(Logic(bound))
                made = Execution(theories, self.target.analysis, self.target.entry, self.is_write).run()
                if bound is None:
                    check_consistency(made.logic)
                self._executions[bound], self._last_size = made, made.logic.size
            except (NotEncodableError, RecursionError) as error:
                self._executions[bound] = error
        if isinstance(found := self._executions[bound], Exception):
            raise found
        found.logic.begin_question()
        return found

    def bounded(self, bounds: Iterable[int] = BOUNDS) -> Iterator[Execution]:
        """The encodings in which to look for a witness, for as long as a higher bound adds runs."""
        for bound in bounds:
            is_new_and_last = bound == BOUNDS[-1] and bound not in self._executions
            if self._is_exhausted_below(bound) or (is_new_and_last and self._last_size > _MAX_SIZE_TO_GROW):
                return
            try:
                execution = self.execution(bound)
            except (NotEncodableError, RecursionError):
                return
            yield execution

    def _is_exhausted_below(self, bound: int) -> bool:
        lower = (one for other, one in self._executions.items() if other is not None and other < bound)
        return any(isinstance(one, Exception) or one.logic.is_exhausted for one in lower)

    def replayed(
        self,
        execution: Execution,
        formula: Formula,
        first: Iterable[Formula] = (),
        then: Iterable[Formula] = (),
    ) -> Replay | None:
        """Finds the plainest run in which a formula holds, and plays it."""
        first = [*first, *as_declared(execution).values()]
        with execution.logic.supposing(formula):
            example = Simplifier([execution]).example(first, then)
        return replay(self.target, execution, example) if example else None

    def decide(
        self, question: Question[T], bounds: Sequence[int] = BOUNDS, *, wants_all: bool = True
    ) -> tuple[list[T], list[Doubt]]:
        """Gives the reports of the witnesses, and the doubts that are left. With neither, it is proved."""
        self._refusals.clear()
        try:
            logic = (execution := self.execution()).logic
            suspects = list(question(execution))
        except (NotEncodableError, RecursionError) as error:
            return list(self._witnessed(question, None, bounds, wants_all).values()), [doubt_of(error)]
        if len(suspects) > 1 and not logic.is_any_possible([one.formula for one in suspects], is_quick=True):
            return [], []
        suspects = [one for one in suspects if not logic.is_impossible(one.formula, is_quick=True)]
        # A small witness is quicker to find than a hard proof, and that is quicker than a large witness.
        found = self._witnessed(question, {one.key for one in suspects}, bounds[:_SMALL_BOUNDS], wants_all)
        doubts: dict[Hashable, Doubt] = {}
        for key, statement, formula, *_ in suspects if wants_all or not found else ():
            if key not in found and key not in doubts and not logic.is_impossible(formula):
                doubts[key] = Doubt(OUT_OF_STEPS if logic.has_run_out else NO_RUN_FOUND, statement)
        found |= self._witnessed(question, set(doubts), bounds[_SMALL_BOUNDS:], wants_all)
        for key in doubts.keys() & self._refusals.keys():
            code = self._refusals[key]
            reason = f"the source allows a counterexample, but the runtime refuses that run with `{code}`"
            doubts[key] = doubts[key]._replace(reason=reason)
        return list(found.values()), [doubt for key, doubt in doubts.items() if key not in found]

    def _witnessed(
        self, question: Question[T], keys: set[Hashable] | None, bounds: Sequence[int], wants_all: bool
    ) -> dict[Hashable, T]:
        """Looks for a witness of each key, or with None of any suspect."""
        found: dict[Hashable, T] = {}
        with suppress(NotEncodableError, RecursionError):
            for execution in self.bounded(bounds) if keys != set() else ():
                for key, _, formula, report, wishes in list(question(execution)):
                    if key in found or key in self._refusals or not (keys is None or key in keys):
                        continue
                    played = self.replayed(execution, formula, then=wishes)
                    if played and (reported := report(played)) is not None:
                        found[key] = reported
                        if not wants_all or found.keys() == keys:
                            return found
                    elif played and played.refusal:
                        self._refusals[key] = played.refusal
        return found


def as_declared(execution: Execution) -> dict[str, Formula]:
    """For each parameter that a trigger fixes, whether the run has that value. An event can override it."""
    fixed = execution.trigger.arguments if execution.trigger else ()
    return {
        one.input: execution.unknowns.is_json(given, fixed_value(execution.program, one.value_ref))
        for one in fixed
        if isinstance(given := execution.inputs.fields[one.input], Scalar)
    }


def written(example: Example, value: Value) -> str:
    """A value as a sentence has it."""
    json = example.json(value)
    if json is UNPREDICTABLE:
        return "another value"
    if isinstance(value, Optional):
        return written(example, value.value) if json["present"] else "none"
    if isinstance(value, Scalar) and value.is_number:
        return compact(json)
    try:
        return quoted(json if isinstance(value, Scalar) and value.members else compact(json))
    except TypeError:
        return "another value"


def with_circumstances(text: str, example: Example, step: Step, without: str | None = None) -> str:
    """Adds the values that an example depends on to a text, as in "when `payment.cents` is 500001".

    A value that the step's call is given has the argument's name. Other numbers mostly follow from those.
    A comma at the end of `text` is kept only if something follows it. `without` is an argument that it names.
    """
    event, passed, others = step.event, {}, {}
    arguments = list(fields_in(value_at(event.arguments, step.pairs))) if isinstance(event, Request) else []
    for label, value in example.unusual:
        if isinstance(value, List):
            others[label] = f"has {example.integer(value.length)} items", False
            continue
        assert isinstance(value, Scalar)
        # Such a text only has to equal another, and its made-up value says nothing.
        if value.type == TEXT and not example.is_literal(value.term):
            continue
        words, is_telling = f"is {written(example, value)}", value.is_number or value.type == TEXT
        paths = (
            path
            for path, one in arguments
            if isinstance(one, Scalar)
            and one.type == value.type
            and (
                terms.is_same(one.term, value.term)
                or (is_telling and example.json(one) == example.json(value))
            )
        )
        if path := next(paths, None):
            passed[path] = words
        elif label:
            others[label] = words, value.is_number
    kept = passed | {
        label: words for label, (words, is_number) in others.items() if not (passed and is_number)
    }
    phrases = [f"{quoted(label)} {words}" for label, words in kept.items() if label != without][
        :_MAX_CIRCUMSTANCES
    ]
    return f"{text} when {' and '.join(phrases)}" if phrases else text.removesuffix(",")
