"""Approvals: those that a statement, a tool's policy or an agent asks for."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import cast

from touba_core.air import model as air
from touba_core.air.digest import digest
from touba_core.air.loader.definitions import MAX_TIMEOUT_MS
from touba_core.base.refs import LiteralHandle
from touba_core.runtime.branch import Operation
from touba_core.runtime.errors import Authority, Business, RunError, Stopped
from touba_core.runtime.frame import Frame
from touba_core.runtime.human import signers, waits
from touba_core.runtime.human.decision_models import ApprovalDecision
from touba_core.runtime.outcome import ApprovalContext, ApprovalWait, ReviewContext
from touba_core.runtime.trace import instant, now
from touba_core.runtime.value_types import TEXT, closed
from touba_core.runtime.values import Object, present, utf16, without_none

MAX_APPROVALS = 10_000


@dataclass
class Question:
    """An approval to ask for: what the reviewer is shown, and the policy that they must meet."""

    ref: str
    prompt: str
    context: ReviewContext
    policy: Object
    # The keys of its `human_approval_requested` event, and those of its checkpoint's events.
    facts: Object
    position: Object = field(default_factory=dict)


async def run_approval(frame: Frame, node: air.ApprovalNode) -> air.EdgeRole:
    assert frame.graph is not None
    policy = node.approval_policy.model_dump() if node.approval_policy else {}
    try:
        if node.approval_mode not in ("required_approval", "agent_review") or not node.result_binding:
            raise RunError(
                Business.InvalidHumanApprovalNode, "An approval lacks its mode or its result's name."
            )
        if handle := policy.pop("timeout_ms_ref", None):
            policy["timeout_ms"] = _computed_timeout(frame, handle)
        approval = await decided(
            frame, lambda: node_question(frame, node, policy, f"`{frame.definition.name}` asks for approval.")
        )
    except RunError as error:
        frame.emit_failure(error, "human_approval", node, approval_ref=frame.graph.approval_ref(node))
        raise
    frame.bind(node.result_binding, {key: value for key, value in approval.items() if key != "policy_digest"})
    decision: air.EdgeRole = approval["decision"]
    if approval["decision"] == "approved":
        return "next"
    if frame.graph.after(node, decision):
        return decision
    frame.exit_scope("stopped")
    raise Stopped(f"human_approval_{decision}")


def _computed_timeout(frame: Frame, handle: str) -> int:
    if frame.branch.parallel_state:
        raise RunError(
            Authority.InvalidHumanApprovalPolicy, "A timeout cannot be computed inside `parallel`."
        )
    if type(timeout := frame.value(handle)) is not int or not 1 <= timeout <= MAX_TIMEOUT_MS:
        message = f"An approval's `timeout_ms` must be from 1 to {MAX_TIMEOUT_MS}."
        raise RunError(Authority.InvalidHumanApprovalPolicy, message)
    return timeout


def node_question(frame: Frame, node: air.ApprovalNode, policy: Object, prompt: str) -> Question:
    assert frame.graph is not None
    refs = node.context_refs
    who = "required_by_ref" if node.approval_mode == "required_approval" else "requester_ref"
    # A literal's handle is the context itself, which no trace may hold.
    traced = [f"literal:{literal.kind}" if (literal := LiteralHandle.parse(ref)) else ref for ref in refs]
    return Question(
        frame.graph.approval_ref(node),
        prompt,
        {"refs": refs, "values": {ref: frame.value(ref) for ref in refs}},
        policy,
        {"mode": node.approval_mode, "context_refs": traced, **frame.caller_facts, who: frame.ref},
        without_none(graph_ref=frame.graph.id, node_id=node.id, resume_target_ref=frame.next_node_id),
    )


async def decided(frame: Frame, question: Callable[[], Question]) -> Object:
    """Gets an approval's decision, or pauses the run. Returns an `Approval`'s fields and its policy's digest.

    A replay does not call `question`, which may depend on a manifest that has changed since.
    """

    async def perform(operation: Operation) -> Object:
        return await _Approval(frame, question(), operation).perform()

    def ref() -> str:
        # An agent's review has no node, and its question does not depend on the manifest.
        if frame.graph and frame.node and frame.node.kind == "human_approval":
            return frame.graph.approval_ref(frame.node)
        return question().ref

    approval: Object = await waits.recorded(frame, "approval", ref, perform)
    return approval


def stricter(first: Object, second: Object) -> Object:
    """Merges two policies into one that demands both. Of two roles or exclusion rules, it has the first."""
    merged = second | first
    if "timeout_ms" in first and "timeout_ms" in second:
        merged["timeout_ms"] = min(first["timeout_ms"], second["timeout_ms"])
    if "distinct_from" in second and merged["distinct_from"] != second["distinct_from"]:
        merged["distinct_from"] = "initiator_and_previous"
    return merged


class _Approval:
    """One approval request, from its first event to its attested decision."""

    def __init__(self, frame: Frame, question: Question, operation: Operation) -> None:
        self._frame = frame
        self._run = frame.run
        self._question = question
        self._operation = operation
        self._ref = waits.wait_ref(frame, operation, question.ref)
        # The manifest may have changed since the request was made. It can add demands, and remove none.
        self._terms = terms = self._original_terms()
        self._policy = stricter(terms["policy"], question.policy)
        # A policy names one role and one exclusion rule, so a changed one makes a second policy to meet.
        later = stricter(question.policy, terms["policy"])
        self._later_policy = None if later == self._policy else later
        self._is_attested = terms["needs_evidence"] or signers.must_be_attested(self._run, self._policy)

    def _original_terms(self) -> Object:
        """The policy with which the request was made, and whether its decision had to be attested."""
        run, question, begun = self._run, self._question, self._operation.begun
        terms = {"policy": question.policy, "needs_evidence": signers.must_be_attested(run, question.policy)}
        if begun and "policy" not in begun:
            # A version 1 record does not have them, and its wait does.
            name = waits.wait_id(self._frame, self._operation, question.ref)
            waited = (wait for wait in run.answers.earlier if wait.id == name)
            begun = next((dict(wait.context) for wait in waited if wait.kind == "approval"), None)
        return {key: begun[key] for key in terms} if begun else terms

    def _emit(self, kind: str, facts: Object) -> None:
        self._frame.emit_here(f"human_approval_{kind}", {"approval_ref": self._ref, **facts})

    async def perform(self) -> Object:
        frame, question, run, operation = self._frame, self._question, self._run, self._operation
        is_own_node = frame.node is not None and frame.branch.parallel_state is None
        if operation.is_resumed:
            outside_a_group = "human_approval" if frame.node else "agent_human_review"
            kind = "parallel_group" if frame.branch.parallel_state else outside_a_group
            loaded = self._checkpoint() | {"kind": kind, "checkpoint_run_id": run.id}
            frame.emit("human_approval_checkpoint_loaded", {"approval_ref": self._ref, **loaded})
            if is_own_node:
                frame.announce_scope()
                frame.charge("max_steps")
        request = self._request()
        is_announced = is_own_node or not operation.is_resumed
        if is_announced:
            self._emit("requested", question.facts)
        wait = self._wait(request)
        found = run.answers.take(wait) if _is_late(request) else await waits.answer_to(frame, wait)
        must_pause = found is None and not _is_late(request)
        if must_pause:
            waits.cancel_if_told_not_to_pause(frame)
            if frame.branch.parallel_state is None:
                self._emit("checkpoint_created", self._checkpoint())
        if is_announced:
            self._emit("paused", question.facts | without_none(resume_target_ref=frame.next_node_id))
        if must_pause:
            if frame.node:
                frame.exit_scope("stopped")
            raise waits.paused(frame, wait)
        return await self._decide(request, "expired" if found is None else found[0])

    def _checkpoint(self) -> Object:
        return {
            "checkpoint_schema_version": "touba-human-approval-checkpoint-v1",
            **self._question.position,
            "trace_prefix_digest": self._run.trace.prefix_digest(),
            "external_tool_dispatches": self._run.progress.counts.get("calls", 0),
        }

    def _request(self) -> Object:
        run, question, operation, policy = self._run, self._question, self._operation, self._policy
        if "initiator" in policy.get("distinct_from", "") and run.progress.initiator is None:
            message = (
                "The signer must differ from the run's initiator, and no approval host named one when the "
                "run began."
            )
            raise RunError(Authority.HumanApprovalInitiatorRequired, message)
        run.host.secrets.refuse_if_in(
            question.context, Authority.SecretValueInCheckpoint, "what a reviewer would be shown"
        )
        number = operation.begun["number"] if operation.begun else run.progress.count("approvals")
        if number > MAX_APPROVALS:
            raise RunError(
                Authority.HumanApprovalStateLimitExceeded, f"A run has at most {MAX_APPROVALS} approvals."
            )
        created_at = operation.begun["created_at"] if operation.begun else now()
        operation.begin(created_at=created_at, ref=self._ref, number=number, **self._terms)
        # The author of a debugged rehearsal may look around for as long as it takes, and plays the expiry.
        timeout = None if run.options.rehearse and run.controls.stepper else policy.get("timeout_ms")
        deadline = timeout and datetime.fromisoformat(created_at) + timedelta(milliseconds=timeout)
        return {
            "request_id": f"human:{run.unique_id(self._frame.branch.id, operation.tick)}",
            "run_id": run.id,
            "approval_ref": self._ref,
            "created_at": created_at,
            "deadline_at": deadline and instant(deadline),
            "policy": policy,
            "review_context": question.context,
        }

    def _wait(self, request: Object) -> ApprovalWait:
        word, texts = {"type": "string", "enum": list(signers.DECISIONS)}, {"type": "array", "items": TEXT}
        optional: Object = {"comment": TEXT, "evidence_ref": TEXT}
        if self._run.options.rehearse:
            optional |= {"subject_ref": TEXT, "roles": texts, "excluded_signers": texts}
        schema = {"anyOf": [word, closed({"decision": word}, optional)]}
        question, is_attested = self._question, self._is_attested and not self._run.options.rehearse
        terms = {key: request[key] for key in ("request_id", "policy", "deadline_at")}
        terms |= without_none(needs_evidence=is_attested, later_policy=self._later_policy)
        context = cast(ApprovalContext, {**question.context, **terms})
        sample = {"decision": "approved", "evidence_ref": ""} if is_attested else "approved"
        wait: ApprovalWait = waits.new_wait(
            self._frame, self._operation, "approval", question.ref, question.prompt, context, schema, sample
        )
        return wait._replace(deadline=request["deadline_at"], number=(self._operation.begun or {})["number"])

    async def _decide(self, request: Object, answer: object) -> Object:
        run = self._run
        given = signers.read_decision(answer, is_played=run.options.rehearse)
        run.host.secrets.refuse_if_in(answer, Authority.SecretValueInResult, "a decision")
        # A rehearsal cannot be expected to wait for days.
        may_expire = not request["deadline_at"] or _is_late(request) or run.options.rehearse
        if given.decision == "expired" and not may_expire:
            raise RunError(Authority.HumanApprovalNotExpired, "The approval's deadline has not been reached.")
        is_signed = given.decision in ("approved", "rejected") and not _is_late(request)
        policies = [self._policy, self._later_policy] if self._later_policy else [self._policy]
        attested, is_demanded = [], self._is_attested
        for policy in policies if is_signed else ():
            found = await signers.signer_of(run, request | {"policy": policy}, given, is_demanded=is_demanded)
            attested.append((policy, found))
        if _is_late(request):
            given, attested = ApprovalDecision(decision="expired"), []
        signer = signers.checked_signer(run, attested)
        decision, accepted_at = given.decision, now()
        facts: Object = {"decision": decision, "request_id": request["request_id"]}
        if signer:
            if decision == "approved" and signer.subject_ref not in run.progress.approvers:
                run.progress.approvers.append(signer.subject_ref)
            facts["signer_ref"] = digest({"run_id": run.id, "subject_ref": signer.subject_ref})
            roles = {policy["role"] for policy in policies if "role" in policy}
            facts |= {"attested_roles": sorted(roles, key=utf16), "accepted_at": accepted_at}
        self._emit("decided", facts)
        if decision != "approved":
            self._emit(decision, {"decision": decision})
        elif (node := self._frame.node) and node.kind == "human_approval":
            onward = without_none(resume_target_ref=self._frame.next_node_id)
            self._emit("resumed", onward | without_none(decision_binding=node.result_binding))
        else:
            self._emit("resumed", {"decision": decision})
        return {
            "decision": decision,
            "request_id": request["request_id"],
            "run_id": run.id,
            "accepted_at": accepted_at,
            "subject_ref": present(signer and signer.subject_ref),
            "attested_roles": sorted(set(signer.roles), key=utf16) if signer else [],
            "comment": present(given.comment),
            # The dispatch compares it with the policy that is in force, all of which this decision has met.
            "policy_digest": digest(self._question.policy),
        }


def _is_late(request: Object) -> bool:
    return request["deadline_at"] is not None and bool(request["deadline_at"] <= now())
