"""Verifies a project's entries: the rules, the findings, and the routes to a tool that pass no approval."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import partial

import z3

from touba_core.air.links import reached_from
from touba_core.authority.findings import named
from touba_core.verification import findings
from touba_core.verification.events import Event, Loop, Request, Test, ever, requests_in, shared_depth
from touba_core.verification.execution import Execution
from touba_core.verification.logic import NotEncodableError
from touba_core.verification.prover import Doubt, Prover, Suspect
from touba_core.verification.results import (
    OpenRoute,
    Report,
    Rule,
    RuleVerdict,
    Target,
    Undecided,
    VerifiedFinding,
)
from touba_core.verification.rules import judge
from touba_core.verification.signers import signers_of_calls
from touba_core.verification.terms import Formula, all_of, any_of, equal, negated

_MAX_OPEN_ROUTES = 8


class _RuleState:
    """What is known of one rule, from the entries so far."""

    def __init__(self, rule: Rule) -> None:
        self.rule = rule
        self._result: RuleVerdict | None = None
        self._entries: list[str] = []
        self._limits = ""

    def is_about(self, target: Target) -> bool:
        is_violated = self._result is not None and self._result.verdict == "violated"
        return not is_violated and (
            target.entry == self.rule.entry if self.rule.entry else target.is_project_entry
        )

    def add(self, prover: Prover) -> None:
        entry, options = prover.target.entry, prover.target.analysis.options
        self._entries.append(entry)
        result, needs_limits = judge(prover, self.rule)
        if isinstance(result, Doubt):
            reason = f"In {named(entry)}, {result.reason}."
            self._result = self._result or RuleVerdict(self.rule, "unknown", reason, result.statement)
        elif result:
            self._result = result
        if needs_limits:
            self._limits = (
                f", as long as the host allows at most {options.max_loop_iterations} iterations of a loop "
                f"and {options.max_agent_steps} steps of an agent"
            )

    @property
    def verdict(self) -> RuleVerdict:
        if not self._entries:
            who = f"{named(self.rule.entry)} does not reach" if self.rule.entry else "No entry reaches"
            return RuleVerdict(self.rule, "proved", f"{who} {named(self.rule.tool)}.")
        first, *others = map(named, self._entries)
        entries = (
            f"{first} and {others[0]}"
            if len(others) == 1
            else f"{len(others) + 1} entries"
            if others
            else first
        )
        return self._result or RuleVerdict(
            self.rule, "proved", f"It holds in every run of {entries}{self._limits}."
        )


def verify(targets: Iterable[Target], rules: Sequence[Rule]) -> Report:
    """Judges the rules and looks for findings. The entries of one program must come one after another."""
    states, branches = list(map(_RuleState, rules)), findings.Branches()
    found: dict[Hashable, VerifiedFinding] = {}
    undecided: list[Undecided] = []
    analysis, done = None, set[tuple[str, object]]()
    for target in targets:
        if target.analysis is not analysis:
            analysis, done = target.analysis, set()
        prover, reached = Prover(target), reached_from(analysis.document, target.entry)
        trigger = analysis.calls.program.triggers.get(target.entry)
        # A trigger has the same runs as its strategy, which may be an entry too.
        start = trigger.target_ref if trigger else target.entry
        for state in states:
            if state.is_about(target) and state.rule.tool in reached and (start, state) not in done:
                done.add((start, state))
                state.add(prover)
        if target.is_project_entry and (start, None) not in done:
            done.add((start, None))
            new, doubts = prover.decide(partial(_new_suspects, prover, found))
            found |= {_key(one): one for one in new}
            undecided += (Undecided(target.entry, _sentence(one.reason), one.statement) for one in doubts)
            branches.add(prover)
    return Report([state.verdict for state in states], [*found.values(), *branches.findings()], undecided)


def _sentence(reason: str) -> str:
    return f"{reason[0].upper()}{reason[1:]}."


def _key(verified: VerifiedFinding) -> Hashable:
    return verified.finding.code, (verified.finding.subject, verified.finding.source_ref)


def _new_suspects(
    prover: Prover, known: dict[Hashable, VerifiedFinding], execution: Execution
) -> Iterator[Suspect[VerifiedFinding]]:
    return (suspect for suspect in findings.suspects(prover, execution) if suspect.key not in known)


def open_routes(target: Target, tool: str) -> list[OpenRoute] | None:
    """The ways in which a run may call a tool with no approval. None if they could not be listed.

    An empty list is a proof. A route may be one that only the solver's loose view of texts or floats allows.
    """
    prover = Prover(target)
    try:
        execution = prover.execution()
        logic, routes = execution.logic, list[OpenRoute]()
        calls = list(signers_of_calls(logic, execution.events, tool, lambda _: False))
        for call, signers in calls:
            is_open = all_of(call.happens, negated(any_of(*(one.has_signed(logic, call) for one in signers))))
            for conditions in _conditions(execution, call, is_open):
                if conditions is None or len(routes) == _MAX_OPEN_ROUTES:
                    return None
                worded = [(test.statement.owner, test.node, holds) for test, holds in conditions]
                routes.append(OpenRoute(target.entry, call.statement, worded))
    except (NotEncodableError, RecursionError):
        return None
    return routes


def _tests_before(events: list[Event], call: Request) -> Iterator[Test]:
    """The tests that come before a call, but for those in loops that have ended."""
    for event in events:
        if isinstance(event, Test):
            yield event
        elif event is call:
            return
        elif isinstance(event, Loop) and any(event.index is index for index in call.scope):
            yield from _tests_before(event.body, call)
            return


def _conditions(
    execution: Execution, call: Request, is_open: Formula
) -> Iterator[list[tuple[Test, bool]] | None]:
    """Sets of outcomes of tests that together cover `is_open`. None if the solver gives up."""
    logic, tests = execution.logic, list(_tests_before(execution.events, call))
    calls = (one for one in requests_in(execution.events, "tool") if one.ref == call.ref)
    is_called = any_of(*(ever(logic, one, one.happens, shared_depth(one, call)) for one in calls))
    left = is_open

    def formula(conditions: list[tuple[Test, bool]]) -> Formula:
        return all_of(*(equal(test.condition, holds) for test, holds in conditions))

    while (model := logic.candidate(left)) is not False:
        if model is None:
            yield None
            return

        def may_hold(term: Formula, model: z3.ModelRef = model) -> bool:
            return (
                term if isinstance(term, bool) else not z3.is_false(model.eval(term, model_completion=True))
            )

        kept = [(test, may_hold(test.condition)) for test in tests if may_hold(test.happens)]
        # Keep the tests that tell this call from an approved one. If none can, as after a rejection, keep
        # those that tell it from its own approved runs.
        wider = (
            one
            for one in (is_called, call.happens)
            if logic.is_impossible(formula(kept), one, negated(is_open))
        )
        reached = next(wider, False)
        for condition in list(kept):
            fewer = [one for one in kept if one is not condition]
            if logic.is_impossible(formula(fewer), reached, negated(is_open)):
                kept = fewer
        yield kept
        left = all_of(left, negated(formula(kept)))
