"""The demands of a rule, as things that must not happen in a run."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from touba_core.authority.findings import named, quoted
from touba_core.base.diagnostic import counted, listing, times
from touba_core.runtime.errors import RunError
from touba_core.runtime.evaluator import Evaluator as RuntimeEvaluator
from touba_core.runtime.values import MAX_ELEMENTS
from touba_core.verification.events import Event, Loop, Request, requests_in
from touba_core.verification.examples import Step
from touba_core.verification.execution import Execution
from touba_core.verification.expressions import Evaluator, Theories
from touba_core.verification.prover import BOUNDS, Doubt, Prover, Suspect, as_declared, with_circumstances
from touba_core.verification.quorum import Quorum
from touba_core.verification.replay import Replay
from touba_core.verification.results import Condition, HiddenValues, Rule, RuleVerdict
from touba_core.verification.signers import Signer, is_missed, signers_of_calls
from touba_core.verification.terms import (
    Formula,
    Term,
    all_of,
    any_of,
    choice,
    negated,
    smaller,
    substituted,
    total,
)
from touba_core.verification.values import Record, Value, at_path, origin_of, too_deep

# The highest `max_calls` for which a witness is looked for.
_MAX_CALLS_SHOWN = 100


def _own(approvals: int) -> str:
    return "its own" if approvals == 1 else f"{approvals} of its own"


def is_met(theories: Theories, when: Condition, arguments: Record) -> Formula:
    """Whether a rule applies to a call. A condition that fails for its arguments does not excuse it."""
    evaluator = Evaluator(theories, when.program, when.graph)
    holds = evaluator.scalar(when.handle, arguments.fields).term
    return any_of(holds, *(failure.condition for failure in evaluator.failures))


def judge(prover: Prover, rule: Rule) -> tuple[RuleVerdict | Doubt | None, bool]:
    """A violation, a doubt, or None for a proof. Also whether the proof relies on the host's limits."""
    bounds = set(BOUNDS)
    if rule.max_calls is not None and rule.max_calls < _MAX_CALLS_SHOWN:
        bounds.add(rule.max_calls + 1)
    found, doubts = prover.decide(
        lambda one: _Demands(prover, one, rule).all(), sorted(bounds), wants_all=False
    )
    if found or doubts:
        return found[0] if found else doubts[0], False
    if rule.max_calls is None:
        return None, False
    execution = prover.execution()
    unlimited = _Demands(prover, execution, rule).too_many(rule.max_calls, trusts_host_limits=False)
    return None, not execution.logic.is_impossible(unlimited)


class _Demands:
    def __init__(self, prover: Prover, execution: Execution, rule: Rule) -> None:
        self._prover, self._execution, self._logic, self._rule = prover, execution, execution.logic, rule
        self._tool = named(rule.tool)
        calls = (call for call in requests_in(execution.events, "tool") if call.ref == rule.tool)
        self._applies = {call: all_of(call.happens, self._meets_condition(call)) for call in calls}

    def _meets_condition(self, call: Request) -> Formula:
        assert isinstance(call.arguments, Record)
        with self._logic.inside(call.scope):
            return self._rule.when is None or is_met(
                self._execution.theories, self._rule.when, call.arguments
            )

    def _really_applies(self, played: Replay, step: Step) -> bool:
        """Evaluates the condition on the real call, since the solver is not exact about texts and floats."""
        if (when := self._rule.when) is None:
            return True
        evaluator = RuntimeEvaluator(when.program, when.graph, MAX_ELEMENTS, lambda: None)
        try:
            return bool(evaluator.value(when.handle, played.arguments_of(step)))
        except RunError:
            return True

    def all(self) -> Iterator[Suspect[RuleVerdict]]:
        rule, logic = self._rule, self._logic
        if rule.never:
            for call, applies in self._applies.items():
                yield Suspect((call.statement, "never"), call.statement, applies, partial(self._called, call))
        if rule.approvals:
            quorum = Quorum(logic, rule, self._applies)
            wishes = [] if logic.bound is None else list(quorum.one_signer(self._execution.events))
            for call, is_short in quorum.shortfalls(self._execution.events):
                report = partial(self._short_of_approvals, quorum, call)
                yield Suspect((call.statement, "approvals"), call.statement, is_short, report, wishes)
        if rule.shown:
            for call, signers in signers_of_calls(
                logic, self._execution.events, rule.tool, self._prover.is_write
            ):
                yield self._not_shown(call, signers)
        for call in self._applies if rule.not_from_model else ():
            flows = {path: origin_of(logic, _argument(call, path)).model for path in rule.not_from_model}
            formula = all_of(self._applies[call], any_of(*flows.values()))
            yield Suspect(
                (call.statement, "model"), call.statement, formula, partial(self._from_model, call, flows)
            )
        if rule.max_calls is not None and self._applies:
            statement = list(self._applies)[-1].statement
            yield Suspect("max_calls", statement, self.too_many(rule.max_calls), self._called_too_often)

    def _violated(
        self, played: Replay, step: Step | None, text: str, hidden: HiddenValues | None = None
    ) -> RuleVerdict | None:
        if step is None or not self._really_applies(played, step):
            return None
        reason = f"{self._tool} {with_circumstances(text, played.example, step)}."
        execution = self._execution
        if overridden := [
            name for name, holds in as_declared(execution).items() if not played.example.holds(holds)
        ]:
            reason += f" The event's own `arguments` override {listing(overridden)}, which the trigger sets."
        if execution.target.id == self._rule.tool:
            reason += " The tool is itself an entry."
        witness = played.witness(f'Breaks the rule "{self._rule.name}": {reason}')
        return RuleVerdict(self._rule, "violated", reason, step.event.statement, witness, hidden)

    def _called(self, call: Request, played: Replay) -> RuleVerdict | None:
        return self._violated(played, played.step_of(call), "is called")

    def _short_of_approvals(self, quorum: Quorum, call: Request, played: Replay) -> RuleVerdict | None:
        rule, example = self._rule, played.example
        if (step := played.step_of(call)) is None:
            return None
        steps = played.steps[: [one.key for one in played.steps].index(step.key) + 1]
        if not quorum.is_short(example, steps):
            return None
        requests = [(one.event, one.pairs) for one in steps if isinstance(one.event, Request)]
        granted = [
            one
            for one, pairs in requests
            if one.kind == "approval"
            and example.holds(one.succeeds, pairs)
            and (one is call.own_approval or not one.is_for_one_call)
        ]
        calls = sum(
            one in self._applies and example.holds(self._applies[one], pairs) for one, pairs in requests
        )
        had = counted(len(granted), "approval")
        if not granted:
            text = "is called with no approval"
        elif rule.role and all(one.role != rule.role for one in granted):
            text = f"is called with no approval that needs the role {quoted(rule.role)}"
        elif calls > 1:
            text = f"is called {times(calls)} after only {had}, and each call needs {_own(rule.approvals)},"
        elif len(granted) < rule.approvals:
            text = f"is called after {had}, not {rule.approvals},"
        else:
            text = f"is called after {had} from fewer than {rule.approvals} different people"
        return self._violated(played, step, text)

    def _not_shown(self, call: Request, signers: list[Signer]) -> Suspect[RuleVerdict]:
        logic = self._logic
        is_signed = any_of(*(signer.has_signed(logic, call) for signer in signers))
        missed = [
            {path: is_missed(logic, signer, call, _argument(call, path)) for path in self._rule.shown}
            for signer in signers
        ]

        def report(played: Replay) -> RuleVerdict | None:
            for signer, by_path in zip(signers, missed, strict=True):
                if paths := tuple(path for path, formula in by_path.items() if played.example.holds(formula)):
                    who = f"the {quoted(role)}" if (role := signer.approval.role) else "a signer"
                    text = f"is called although {who} was not shown {listing(paths)},"
                    hidden = HiddenValues(call.ref, paths, signer.approval.statement)
                    return self._violated(played, played.step_of(call), text, hidden)
            return self._violated(played, played.step_of(call), "is called with no approval")

        each = [formula for by_path in missed for formula in by_path.values()]
        formula = all_of(self._applies[call], any_of(negated(is_signed), *each))
        wishes = [any_of(*(by_path[path] for by_path in missed)) for path in self._rule.shown]
        return Suspect((call.statement, "shown"), call.statement, formula, report, wishes)

    def _from_model(self, call: Request, flows: dict[str, Formula], played: Replay) -> RuleVerdict | None:
        paths = [path for path, flow in flows.items() if played.example.holds(flow)]
        return self._violated(played, played.step_of(call), f"gets {listing(paths)} from a model")

    def too_many(self, allowed: int, *, trusts_host_limits: bool = True) -> Formula:
        events, analysis = self._execution.events, self._prover.target.analysis
        calls = total(choice(when, many, 0) for when, many in self._counts(events, trusts_host_limits))
        budget = analysis.limits.get("max_tool_calls")
        if budget is None or (budget.source == "host_policy" and not trusts_host_limits):
            return calls > allowed
        # The calls of other tools that come first use the budget too.
        earlier = []
        for event in events:
            if any(call in self._applies for call in requests_in([event], "tool")):
                break
            if isinstance(event, Request) and event.kind == "tool":
                earlier.append(choice(event.happens, 1, 0))
        return all_of(calls > allowed, budget.value - total(earlier) > allowed)

    def _counts(self, events: list[Event], trusts_host_limits: bool) -> Iterator[tuple[Formula, Term]]:
        """Terms whose sum can be as high as the number of calls. Each counts only if its formula holds."""
        for event in events:
            if isinstance(event, Request) and event in self._applies:
                yield self._applies[event], 1
            elif isinstance(event, Loop) and (inner := list(self._counts(event.body, trusts_host_limits))):
                for position, when, repeats in self._iterations(event, trusts_host_limits):
                    pairs = [(event.index.variable, position)]
                    for formula, many in inner:
                        with self._logic.inside(event.scope):
                            calls = self._execution.theories.arithmetic.product(
                                substituted(many, pairs), repeats
                            )
                        yield all_of(when, substituted(formula, pairs)), calls

    def _iterations(self, loop: Loop, trusts_host_limits: bool) -> Iterator[tuple[Term, Formula, Term]]:
        """The iterations to count, each with its condition and with how many it stands for."""
        logic, options = self._logic, self._prover.target.analysis.options
        if logic.writes_out(loop.index):
            yield from ((case[0][1], True, 1) for case in logic.cases([loop.index]))
            return
        # The solver is free to choose the iteration with the most calls, and counts all the others as that
        # one.
        with logic.inside(loop.scope):
            busiest = logic.unknown("busiest")
        limits = {"agent": options.max_agent_steps, "parallel": options.max_items, "recursion": None}
        limit = limits.get(loop.kind, options.max_loop_iterations) if trusts_host_limits else None
        many = loop.last if loop.is_ordered else loop.index.length
        yield busiest, busiest < many, many if limit is None else smaller(many, limit)
        if loop.is_ordered:
            yield loop.last, limit is None or loop.last < limit, 1

    def _called_too_often(self, played: Replay) -> RuleVerdict | None:
        steps = (step for step in played.confirmed_steps if step.event in self._applies)
        calls, allowed = (
            [step for step in steps if self._really_applies(played, step)],
            self._rule.max_calls or 0,
        )
        if len(calls) <= allowed:
            return None
        return self._violated(played, calls[allowed], f"is called {times(len(calls))} in one run")


def _argument(call: Request, path: str) -> Value:
    if (value := at_path(call.arguments, path.split("."))) is None:
        raise too_deep(call.arguments)
    return value
