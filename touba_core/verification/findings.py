"""The findings that need no rule: unapproved arguments, failures of the program, and dead branches."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from touba_core.air import model as air
from touba_core.air.links import reached_from
from touba_core.authority.findings import Finding, named
from touba_core.base.codes import Warn
from touba_core.base.diagnostic import listing
from touba_core.base.refs import MATCH_SUBJECT, value_name, without_kind
from touba_core.runtime.errors import Authority, Business
from touba_core.runtime.program import IndexedGraph
from touba_core.verification.events import Fault, Request, flattened, requests_in
from touba_core.verification.execution import Execution
from touba_core.verification.logic import Logic, NotEncodableError
from touba_core.verification.prover import Prover, Suspect, with_circumstances
from touba_core.verification.replay import Replay
from touba_core.verification.results import HiddenValues, Statement, Turn, VerifiedFinding
from touba_core.verification.signers import Signer, in_some_scalar, signers_of_calls
from touba_core.verification.terms import Formula, all_of, any_of, negated
from touba_core.verification.values import Scalar, fields_in

_MAX_PATHS_SHOWN = 4
# What follows the arguments in each message, and its help.
_UNSEEN = {
    Warn.ArgumentNotApproved: (
        ", which an approval before it does not show",
        "Add what is missing to the approval's `context`, so that the signer sees what they allow.",
    ),
    Warn.ModelControlsWrite: (
        " from a model, and no signer sees it",
        "Have a person approve the value first, or take it from an input or a tool instead.",
    ),
}
# The codes with which a fault ends a run. With any other, something else ended it first.
_OWN_FAILURES = (*Business, Authority.InvalidHumanApprovalPolicy)


def suspects(prover: Prover, execution: Execution) -> Iterator[Suspect[VerifiedFinding]]:
    """Each has the key of its code and its statement."""
    logic, events = execution.logic, execution.events
    for tool in filter(prover.is_write, dict.fromkeys(call.ref for call in requests_in(events, "tool"))):
        for call, signers in signers_of_calls(logic, events, tool, prover.is_write):
            yield from (_unseen_arguments(logic, code, call, signers) for code in _UNSEEN)
    for event in flattened(events):
        if isinstance(event, Fault) and event.is_mistake:
            key = Warn.RuntimeFailurePossible, event.statement
            yield Suspect(key, event.statement, event.happens, partial(_failure, event))


def _finding(played: Replay, code: Warn, statement: Statement, text: str, help: str) -> Finding:
    finding = Finding(code, statement.owner, text, help, statement.source_ref)
    return finding._replace(witness=played.witness(f"{code}: {finding.message}"))


def _unseen_arguments(
    logic: Logic, code: Warn, call: Request, signers: list[Signer]
) -> Suspect[VerifiedFinding]:
    """Both findings are about a part of an argument that no signer has seen, and that is not exempt."""
    is_signed = any_of(*(signer.has_signed(logic, call) for signer in signers))

    def is_unseen(scalar: Scalar) -> Formula:
        matters = is_signed if code is Warn.ArgumentNotApproved else scalar.origin.model
        if (counts := all_of(scalar.origin.variable, matters)) is False:
            return False
        return all_of(counts, negated(any_of(*(signer.has_seen(logic, call, scalar) for signer in signers))))

    unseen = {path: in_some_scalar(logic, value, is_unseen) for path, value in fields_in(call.arguments)}

    def report(played: Replay) -> VerifiedFinding | None:
        if played.step_of(call) is None:
            return None
        holds, (problem, help) = played.example.holds, _UNSEEN[code]
        paths = tuple(path for path, formula in unseen.items() if holds(formula))
        text = f"calls {named(call.ref)} with {listing(paths, max_shown=_MAX_PATHS_SHOWN)}{problem}."
        signed = [one.approval.statement for one in signers if holds(one.has_signed(logic, call))]
        hidden = HiddenValues(call.ref, paths, signed[-1]) if signed else None
        return VerifiedFinding(_finding(played, code, call.statement, text, help), hidden)

    each = list(unseen.values())
    return Suspect((code, call.statement), call.statement, all_of(call.happens, any_of(*each)), report, each)


def _failure(fault: Fault, played: Replay) -> VerifiedFinding | None:
    step, failure = played.step_of(fault), played.outcome.failure
    if step is None or failure is None or failure.code not in _OWN_FAILURES:
        return None
    text = f"{with_circumstances(fault.problem, played.example, step)}. The run fails with `{failure.code}`."
    help = "Rule that out with a constraint on the type, or test for it first."
    return VerifiedFinding(_finding(played, Warn.RuntimeFailurePossible, fault.statement, text, help))


class Branches:
    """Which branches some entry may take. One is never taken only if no entry of any program takes it."""

    def __init__(self) -> None:
        self._possible: set[Turn] = set()
        self._dead: dict[Turn, Finding] = {}

    def add(self, prover: Prover) -> None:
        analysis = prover.target.analysis
        try:
            execution: Execution | None = prover.execution()
        except (NotEncodableError, RecursionError):
            execution = None
        reached = (
            analysis.calls.graphs.get(ref) for ref in reached_from(analysis.document, prover.target.entry)
        )
        for graph in filter(None, reached):
            for node in graph.nodes.values():
                if isinstance(node, air.BranchNode | air.LoopNode):
                    self._add_node(execution, graph, node)

    def _add_node(
        self, execution: Execution | None, graph: IndexedGraph, node: air.BranchNode | air.LoopNode
    ) -> None:
        turns = [Turn(node.id, role) for role in air.exits_of(node)]
        for turn in turns:
            if turn not in self._possible and (
                execution is None
                or execution.logic.is_any_possible(execution.turns.get(turn, []), is_quick=True)
            ):
                self._possible.add(turn)
        # A loop that always gives or stops is a way to search, and no mistake.
        for turn in turns if isinstance(node, air.BranchNode) else turns[:1]:
            if turn not in self._possible and not self._possible.isdisjoint(turns):
                self._dead[turn] = _never_taken(graph, node, turn.role)

    def findings(self) -> list[VerifiedFinding]:
        return [
            VerifiedFinding(finding) for turn, finding in self._dead.items() if turn not in self._possible
        ]


def _never_taken(graph: IndexedGraph, node: air.BranchNode | air.LoopNode, role: str) -> Finding:
    where, following = node.source_ref, graph.after(node, "false")
    if isinstance(node, air.LoopNode):
        text = "never runs the body of this loop."
    elif not _is_case(graph, node):
        text = f"has a condition that is never {role}, so no run takes that branch."
    elif role == "true":
        text = "never takes this case."
    else:
        text, where = "never takes this case, or any after it.", following.source_ref if following else where
    help = "No input or reply that the types allow leads there. Fix the test, or remove the branch."
    return Finding(Warn.BranchNeverTaken, graph.owner_ref, text, help, where)


def _is_case(graph: IndexedGraph, node: air.BranchNode) -> bool:
    test = graph.expressions.get(without_kind(node.condition_ref))
    return bool(test and test.operands and value_name(test.operands[0]).startswith(MATCH_SUBJECT))
