"""Decides whether something can happen in a run of an entry: by a proof that it cannot, or by a witness."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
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
from touba_core.verification.values import List, Scalar, Value, fields_in, value_at

T = TypeVar("T")

# The longest lists and loops of each search for a witness, in the order in which they are tried.
BOUNDS = (1, 2, 4, 12)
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


class Doubt(NamedTuple):
    """Why there is neither a proof nor a witness."""

    reason: str
    statement: Statement | None


def no_run_found(bound: int | None) -> str:
    runs = "no run" if bound is None else f"no run with lists and loops of up to {bound} items"
    return f"the solver finds no proof, and {runs} shows the opposite"


def doubt_of(error: NotEncodableError | RecursionError) -> Doubt:
    if isinstance(error, RecursionError):
        return Doubt("the program nests too deeply for the solver", None)
    return Doubt(f"the solver cannot follow the program, since {error}", error.statement)


def is_behind_approval(analysis: Analysis, tool: str) -> bool:
    """Whether some route to a tool passes an approval."""
    if analysis.coverage.of_tool[tool].approvals:
        return True
    reaching = (ref for ref in analysis.entries if tool in analysis.reach.targets_of(ref))
    return any(analysis.reach.guard(ref, tool).passed for ref in reaching)


def is_write(analysis: Analysis, tool: str) -> bool:
    if analysis.manifest is None:
        return is_behind_approval(analysis, tool)
    binding = analysis.manifest.bindings.get(tool)
    return binding is not None and binding.effect_contract.kind == "external_write"


def check_consistency(logic: Logic) -> None:
    """Refuses facts that contradict one another, from which anything could be proved."""
    if logic.is_impossible(True):
        raise NotEncodableError("its types allow no value")


class Prover:
    """The encodings of one entry, each made when it is first needed."""

    def __init__(self, target: Target) -> None:
        self.target = target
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
                self._executions[bound] = made
            except (NotEncodableError, RecursionError) as error:
                self._executions[bound] = error
        if isinstance(found := self._executions[bound], Exception):
            raise found
        found.logic.begin_question()
        return found

    def bounded(self, bounds: Iterable[int] = BOUNDS) -> Iterator[Execution]:
        """The encodings in which to look for a witness, for as long as a higher bound adds runs."""
        for bound in bounds:
            try:
                execution = self.execution(bound)
            except (NotEncodableError, RecursionError):
                return
            yield execution
            if not execution.logic.has_used_bound:
                return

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
        self,
        question: Callable[[Execution], Iterable[Suspect[T]]],
        bounds: Iterable[int] = BOUNDS,
        *,
        wants_all: bool = True,
    ) -> tuple[list[T], list[Doubt]]:
        """Gives the reports of the witnesses, and the doubts that are left. With neither, it is proved."""
        doubts: dict[Hashable, Doubt] = {}
        try:
            execution = self.execution()
            doubts, is_encoded = unproved(execution.logic, list(question(execution))), True
        except (NotEncodableError, RecursionError) as error:
            doubts[None], is_encoded = doubt_of(error), False
        found: dict[Hashable, T] = {}
        for execution in self.bounded(bounds) if doubts else ():
            try:
                for key, _, formula, report, wishes in list(question(execution)):
                    if key in found or (is_encoded and key not in doubts):
                        continue
                    played = self.replayed(execution, formula, then=wishes)
                    if played and (reported := report(played)) is not None:
                        found[key] = reported
                        doubts.pop(key, None)
                        if not (wants_all and doubts):
                            return list(found.values()), []
            except (NotEncodableError, RecursionError):
                break
            searched = no_run_found(execution.logic.bound if execution.logic.has_used_bound else None)
            for key, doubt in doubts.items():
                if is_encoded and doubt.reason != OUT_OF_STEPS:
                    doubts[key] = doubt._replace(reason=searched)
        return list(found.values()), list(doubts.values())


def unproved(logic: Logic, suspects: Sequence[Suspect[T]]) -> dict[Hashable, Doubt]:
    """The keys of the suspects that cannot be ruled out."""
    doubts: dict[Hashable, Doubt] = {}
    if len(suspects) > 1 and logic.is_impossible(terms.any_of(*(suspect.formula for suspect in suspects))):
        return doubts
    for suspect in suspects:
        if suspect.key not in doubts and not logic.is_impossible(suspect.formula):
            reason = OUT_OF_STEPS if logic.has_run_out else no_run_found(None)
            doubts[suspect.key] = Doubt(reason, suspect.statement)
    return doubts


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
    if isinstance(value, Scalar) and value.is_number:
        return compact(json)
    try:
        return quoted(json if isinstance(value, Scalar) and value.members else compact(json))
    except TypeError:
        return "another value"


def with_circumstances(text: str, example: Example, step: Step) -> str:
    """Adds the values that an example depends on to a text, as in "when `payment.cents` is 500001".

    A value that the step's call is given has the argument's name. Other numbers mostly follow from those.
    A comma at the end of `text` is kept only if something follows it.
    """
    event, passed, others = step.event, {}, {}
    arguments = list(fields_in(value_at(event.arguments, step.pairs))) if isinstance(event, Request) else []
    for label, value in example.unusual:
        if isinstance(value, List):
            others[label] = f"has {example.integer(value.length)} items", False
            continue
        assert isinstance(value, Scalar)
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
    phrases = [f"{quoted(label)} {words}" for label, words in kept.items()][:_MAX_CIRCUMSTANCES]
    return f"{text} when {' and '.join(phrases)}" if phrases else text.removesuffix(",")
