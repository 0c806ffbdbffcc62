"""Reads a person's decision, and checks whoever made it against the approval's policy."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable
from typing import TYPE_CHECKING, NamedTuple

from pydantic import ValidationError

from touba_core.runtime.errors import Authority, Business, ResumeRefusal, RunError
from touba_core.runtime.protocols import ApprovalHost
from touba_core.runtime.run import Run
from touba_core.runtime.values import Object, to_value

if TYPE_CHECKING:
    from touba_core.runtime.human.decision_models import ApprovalDecision

# The keys of a policy that say who may sign, which takes an approval host to check.
SIGNER_RULES = ("role", "distinct_from", "exclude_signers")
DECISIONS = ("approved", "rejected", "expired", "cancelled")
# The identity of whoever starts a rehearsal.
PLAYED_INITIATOR = "initiator"


class Signer(NamedTuple):
    subject_ref: str
    roles: list[str]
    excluded: list[str]


def read_decision(answer: object, *, is_played: bool) -> ApprovalDecision:
    from touba_core.runtime.human.decision_models import ApprovalDecision, PlayedDecision

    model = PlayedDecision if is_played else ApprovalDecision
    try:
        return model.model_validate({"decision": answer} if isinstance(answer, str) else answer)
    except ValidationError:
        keys = ", ".join(f"`{key}`" for key in model.model_fields)
        message = f"A decision is `approved`, `rejected`, `expired` or `cancelled`, or an object with {keys}."
        raise RunError(Business.InvalidHumanApprovalDecision, message) from None


async def learn_initiator(run: Run) -> None:
    """Asks the approval host who starts a new run. A host that comes during a pause cannot know who did."""
    progress, header, host = run.progress, run.journal.header, run.host.approvals
    if run.options.rehearse:
        progress.initiator = PLAYED_INITIATOR
    if host is None:
        return
    progress.has_had_approval_host = True
    # Whoever retries a run that failed for lack of an initiator could as well have started it anew.
    lacked_one = run.journal_lock.is_retried and progress.initiator is None and _failed_for_no_initiator(run)
    if lacked_one or not run.journal_lock.is_resumed:
        facts = {"run_id": run.id, "entry_ref": header.entry_ref, "inputs": header.inputs}
        progress.initiator = await _named_initiator(run, host, facts)


def _failed_for_no_initiator(run: Run) -> bool:
    return any(one.reason == Authority.HumanApprovalInitiatorRequired for one in run.progress.retried[-1:])


async def _named_initiator(run: Run, host: ApprovalHost, facts: Object | None) -> str | None:
    from touba_core.runtime.human.decision_models import Initiator

    answer = await _from_host(run, host.initiator(facts))
    try:
        initiator = Initiator.model_validate({"ref": answer}).ref
    except ValidationError:
        raise RunError(
            Authority.HumanApprovalAttestationInvalid, "The initiator is not a valid identity."
        ) from None
    run.host.secrets.refuse_if_in(initiator, Authority.SecretValueInResult, "the initiator's identity")
    return initiator


async def _check_initiator(run: Run, host: ApprovalHost) -> None:
    """Refuses a host that names another initiator: its names cannot be compared with those on record."""
    known = run.progress.initiator
    if run.journal_lock.is_resumed and known and await _named_initiator(run, host, None) not in (None, known):
        message = "The approval host names another initiator than the one who started the run."
        raise ResumeRefusal(Authority.HumanApprovalIdentityMismatch, message)


def must_be_attested(run: Run, policy: Object) -> bool:
    """Whether the approval host must vouch for the signer, for this policy or for a later approval's."""
    names_signer = not policy.keys().isdisjoint(SIGNER_RULES)
    bindings = run.host.manifest.bindings.values() if run.host.manifest else ()
    bound = (binding.approval_policy.distinct_from or "" for binding in bindings if binding.approval_policy)
    remembers = run.program.remembers_signers or any("previous" in rule for rule in bound)
    return names_signer or remembers or run.progress.has_had_approval_host


async def signer_of(
    run: Run, request: Object, decision: ApprovalDecision, *, is_demanded: bool
) -> Signer | None:
    """Finds who made a decision. None if no policy needs to know."""
    from touba_core.runtime.human.decision_models import PlayedDecision

    policy = request["policy"]
    if isinstance(decision, PlayedDecision):
        if not (is_demanded or decision.subject_ref):
            return None
        name = decision.subject_ref or f"signer-{len(run.progress.approvers) + 1}"
        roles = [*filter(None, [policy.get("role")])] if decision.roles is None else decision.roles
        return Signer(name, roles, decision.excluded_signers)
    return await _attested(run, request, decision) if is_demanded else None


async def _attested(run: Run, request: Object, decision: ApprovalDecision) -> Signer:
    from touba_core.runtime.human.decision_models import Attestation

    if run.host.approvals is None:
        message = "This decision must be attested, and the run has no approval host."
        raise RunError(Authority.HumanApprovalAuthorityRequired, message)
    if "distinct_from" in request["policy"]:
        await _check_initiator(run, run.host.approvals)
    if not (decision.evidence_ref or "").strip():
        raise RunError(
            Authority.HumanApprovalEvidenceRequired, "The decision has no `evidence_ref` to attest."
        )
    question = {"request": request, "decision": decision.decision, "evidenceRef": decision.evidence_ref}
    answer = await _from_host(run, run.host.approvals.attest(question))
    run.host.secrets.refuse_if_in(answer, Authority.SecretValueInResult, "an attestation")
    invalid = RunError(
        Authority.HumanApprovalAttestationInvalid,
        "The approval host did not return an attestation of this decision.",
    )
    try:
        found = Attestation.model_validate(answer)
    except ValidationError:
        raise invalid from None
    rule, exclusion = request["policy"].get("exclude_signers"), found.excluded_signers
    asked = request["request_id"], run.id, decision.decision
    is_bound = (found.request_id, found.run_id, found.decision) == asked
    if not is_bound or (exclusion and rule is None):
        raise invalid
    if rule != (exclusion and exclusion.rule):
        message = f"The approval host did not say whom the rule `{rule}` excludes."
        raise RunError(Authority.HumanApprovalExclusionEvidenceRequired, message)
    return Signer(found.subject_ref, found.roles, exclusion.subject_refs if exclusion else [])


async def _from_host(run: Run, reply: Awaitable[object]) -> object:
    try:
        return to_value(await asyncio.wait_for(reply, run.options.approval_timeout_ms / 1000))
    except Exception as error:
        how = "did not answer in time" if isinstance(error, TimeoutError) else "failed"
        failure = RunError(Authority.HumanApprovalAuthorityUnavailable, f"The approval host {how}.")
        number = error.traceback_number if isinstance(error, RunError) else None
        raise failure.with_traceback_number(number) from None


def checked_signer(run: Run, attested: list[tuple[Object, Signer | None]]) -> Signer | None:
    """The one signer who meets each policy, from what was attested under each. None if nobody was named."""
    signed = [(policy, signer) for policy, signer in attested if signer]
    if not signed:
        return None
    if len({signer.subject_ref for _, signer in signed}) > 1:
        message = "The approval host named two signers for one decision."
        raise RunError(Authority.HumanApprovalAttestationInvalid, message)
    for policy, signer in signed:
        _check_signer(run, policy, signer)
    return signed[0][1]._replace(roles=[role for _, signer in signed for role in signer.roles])


def _check_signer(run: Run, policy: Object, signer: Signer) -> None:
    if (role := policy.get("role")) and role not in signer.roles:
        raise RunError(Authority.HumanApprovalRoleRequired, f"The signer does not hold the role `{role}`.")
    distinct, subject = policy.get("distinct_from", ""), signer.subject_ref
    for is_conflict, who in (
        ("initiator" in distinct and subject == run.progress.initiator, "started the run"),
        ("previous" in distinct and subject in run.progress.approvers, "has approved earlier in this run"),
        (
            "previous" in distinct and run.answers.has_unknown_approver,
            "may have approved earlier in this run, when no policy asked who did",
        ),
        ("exclude_signers" in policy and subject in signer.excluded, "is excluded by the policy's rule"),
    ):
        if is_conflict:
            raise RunError(Authority.HumanApprovalSignerConflict, f"The signer {who}.")
