"""Encodes what a run asks of the world: a tool's call, an approval, a question, and an agent's step."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from touba_core.air import model as air
from touba_core.air.loader.type_syntax import APPROVAL, APPROVAL_FIELDS, TEXT
from touba_core.authority.analysis import Analysis
from touba_core.authority.guards import NO_DEADLINE, guard_of
from touba_core.manifest.model import PayloadConstraints
from touba_core.runtime.errors import RunError
from touba_core.runtime.human.signers import DECISIONS
from touba_core.runtime.program import CallableDefinition, inputs_of, output_of
from touba_core.runtime.tools.authorization import accesses_of
from touba_core.runtime.tools.dispatch import merged_policy
from touba_core.verification.events import OUTCOMES, Request, RequestKind
from touba_core.verification.paths import Path, Recorder
from touba_core.verification.terms import Term, all_of, between, equal, implies, negated
from touba_core.verification.unknowns import Unknowns
from touba_core.verification.values import (
    CONSTANT,
    MODEL,
    OUTSIDE,
    List,
    Optional,
    Origin,
    Record,
    Scalar,
    Value,
    fingerprint,
    origin_of,
)

# The fields of an `Approval` that the runtime makes up.
GENERATED_FIELDS = ("request_id", "run_id", "accepted_at")


class Requests:
    """Adds the requests of one execution to its record."""

    def __init__(
        self,
        run: Recorder,
        unknowns: Unknowns,
        analysis: Analysis,
        is_write: Callable[[str], bool],
        renamed: Mapping[str, str],
    ) -> None:
        self._run, self._logic, self._unknowns = run, run.logic, unknowns
        self._analysis, self._is_write, self._renamed = analysis, is_write, renamed
        self._approvals: list[Request] = []
        # What the statement that is being encoded calls its result.
        self.result_name: str | None = None

    def _request(
        self,
        path: Path,
        kind: RequestKind,
        ref: str,
        arguments: Value,
        name: str,
        reply: Callable[[Term], Value],
        about: Hashable = None,
        accepted: Callable[[], Hashable] = tuple,
    ) -> Request:
        """Adds a request. `reply` makes the reply, given the outcome.

        For its key, `about` has what else is asked, and `accepted` all that decides which replies are valid.
        """
        run, logic = self._run, self._logic
        whom = None if kind in ("approval", "question") else self._renamed.get(ref, ref)
        key = run.new_key(lambda: (kind, whom, about, fingerprint(logic, arguments)))
        with logic.named(key and (key, accepted())):
            outcome = logic.unknown("outcome")
        logic.assume(between(0, outcome, len(OUTCOMES[kind]) - 1), is_flow=True)
        with logic.named(key):
            value = reply(outcome)
        place, accepts = (path.formula, logic.scope, run.statement), self._unknowns.is_valid
        request = Request(*place, kind, ref, arguments, outcome, value, name, accepts, key=key)
        run.add(request)
        return request

    def _note_failures(self, path: Path, request: Request) -> None:
        for outcome, family in enumerate(OUTCOMES[request.kind]):
            if family in self._run.handled:
                self._run.fail(path.also(equal(request.outcome, outcome)), family)

    def _answered(self, path: Path, request: Request) -> Path:
        self._note_failures(path, request)
        return self._run.interrupted(path.also(equal(request.outcome, 0)))

    def tool(
        self, path: Path, tool: air.Tool, arguments: Record, callers: Sequence[CallableDefinition]
    ) -> tuple[Path, Value]:
        """Gives the path on which the call returns, and its reply."""
        run, unknowns, manifest = self._run, self._unknowns, self._analysis.manifest
        binding = manifest.bindings.get(tool.id) if manifest else None
        constraints = (binding and binding.payload_constraints) or PayloadConstraints()
        is_admitted = _is_in_scope(tool, callers) and unknowns.meets(arguments, constraints.input)
        try:
            policy = merged_policy(tool, binding)
        except RunError:
            policy, is_admitted = None, False
        run.fail(path.also(negated(is_admitted)), "authority")
        path, approval = path.also(is_admitted), None
        if policy is not None:
            approval = self.approval(path, tool.id, arguments, policy, "approval")
            approval.is_for_one_call = True
            path = run.interrupted(path.also(equal(approval.outcome, 0)))
        # Whoever chooses what a tool is asked has a say in what it answers.
        origin = Origin(origin_of(self._logic, arguments).model, not self._is_write(tool.id))
        name = self.result_name or tool.name
        output = output_of(tool) or TEXT
        request = self._request(
            path,
            "tool",
            tool.id,
            arguments,
            name,
            lambda _: unknowns.value(output, name, origin),
            accepted=lambda: (unknowns.shape(output), repr(constraints.output)),
        )
        reply = request.reply
        request.own_approval = approval
        request.accepts = lambda one: all_of(unknowns.is_valid(one), unknowns.meets(one, constraints.output))
        self._logic.assume(implies(equal(request.outcome, 0), unknowns.meets(reply, constraints.output)))
        return self._answered(path, request), reply

    def question(self, path: Path, prompt: Value, name: str) -> tuple[Path, Value]:
        owner, value = self._run.statement.owner, self._unknowns.value
        request = self._request(path, "question", owner, prompt, name, lambda _: value(TEXT, name, OUTSIDE))
        return self._answered(path, request), request.reply

    def approval(
        self, path: Path, ref: str, context: Value, policy: Mapping[str, Any], name: str, timeout: Term = None
    ) -> Request:
        """`timeout` is that of an approval that computes it."""
        guard, scope = guard_of(policy), self._logic.scope
        needs_new_signer = "previous" in (policy.get("distinct_from") or "")
        # Who must differ from whom depends on the order of the approvals.
        after = tuple(
            one.key
            for one in self._approvals
            if needs_new_signer
            or (one.needs_new_signer and scope and one.scope[:1] and one.scope[0] is scope[0])
        )
        about = guard, after, self._logic.fingerprint([] if timeout is None else [timeout])
        reply = partial(self._approval_record, role=policy.get("role"))
        request = self._request(path, "approval", ref, context, name, reply, about)
        self._approvals.append(request)
        self._note_failures(path, request)
        request.policy = guard._replace(timeout_ms=NO_DEADLINE)
        request.timeout_ms = guard.timeout_ms if timeout is None else timeout
        return request

    def _approval_record(self, outcome: Term, role: str | None) -> Record:
        """The `Approval` that a statement binds."""
        fields: dict[str, Value] = {}
        for name, type_ref in APPROVAL_FIELDS.items():
            if name == "decision":
                fields[name] = Scalar(TEXT, self._unknowns.one_of(outcome, DECISIONS))
            else:
                fields[name] = self._unknowns.value(
                    type_ref, name, CONSTANT if name in GENERATED_FIELDS else OUTSIDE, label=name
                )
        signer, roles = fields["subject_ref"], fields["attested_roles"]
        assert isinstance(signer, Optional)
        assert isinstance(roles, List)
        if role and self._logic.bound is not None:
            # A witness's signer must be one that the runtime accepts.
            first = roles.at(0)
            assert isinstance(first, Scalar)
            self._logic.assume(signer.is_present, roles.length == 1, self._unknowns.is_json(first, role))
        return Record(APPROVAL, fields | {"subject_ref": replace(signer, usual=True)})

    def agent_step(
        self, path: Path, agent: air.Agent, inputs: Record, targets: list[CallableDefinition]
    ) -> Iterator[tuple[CallableDefinition | None, Path, Value]]:
        """Yields each thing that a model may choose, with its path and the arguments or the answer."""
        logic = self._logic
        name = self.result_name or agent.name
        options = ("answer", *(target.id for target in targets))
        statement, about = self._run.statement, tuple(self._renamed.get(ref, ref) for ref in options)

        def choose(_: Term) -> Value:
            logic.assume(between(0, term := logic.unknown("choice"), len(targets)), is_flow=True)
            return Scalar(agent.id, term, MODEL, options)

        choice = self._request(path, "choice", agent.id, inputs, name, choose, about)
        assert isinstance(choice.reply, Scalar)
        path = self._answered(path, choice)
        for position, target in enumerate([None, *targets]):
            self._run.statement, self.result_name = statement, None
            start = path.also(equal(choice.reply.term, position))
            request = self._decision(start, agent, inputs, target, "" if target else name)
            yield target, self._answered(start, request), request.reply

    def _decision(
        self, path: Path, agent: air.Agent, inputs: Record, target: CallableDefinition | None, name: str
    ) -> Request:
        """The model's arguments for a capability, or with no target its answer."""
        unknowns, output = self._unknowns, output_of(agent) or TEXT
        parameters = inputs_of(target) if target else [air.Input(name="answer", type_ref=output)]
        request = self._request(
            path,
            "decision",
            agent.id,
            inputs,
            name,
            lambda _: (
                unknowns.arguments(parameters, MODEL) if target else unknowns.value(output, name, MODEL)
            ),
            self._renamed.get(target.id, target.id) if target else None,
            lambda: tuple((one.name, unknowns.shape(one.type_ref)) for one in parameters),
        )
        request.target = target.id if target else None
        return request


def _is_in_scope(tool: air.Tool, callers: Sequence[CallableDefinition]) -> bool:
    """Whether the innermost agent, or else the caller, has a scope for each memory that the tool uses."""
    agents = [one for one in callers if isinstance(one, air.Agent)]
    owner = agents[-1] if agents else callers[-1] if callers else None
    scopes = owner.memory_scopes if isinstance(owner, air.Agent | air.Skill | air.Strategy) else []
    return set(accesses_of(tool.memory_accesses)) <= set(accesses_of(scopes))
