"""The pydantic models of a person's decision and of an approval host's answers.

Building them takes time, so they are imported only once there is such a value to read.
"""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import Field

from touba_core.manifest.base_models import Closed, matching
from touba_core.runtime.human.answers import MAX_COMMENT

Identity = Annotated[
    str, matching(r"(?!\s)[^\x00-\x1f\x7f-\x9f]{1,256}(?<!\s)", "This is not a valid identity.")
]


class ApprovalDecision(Closed):
    decision: Literal["approved", "rejected", "expired", "cancelled"]
    comment: Annotated[str, Field(max_length=MAX_COMMENT)] | None = None
    evidence_ref: str | None = None


class PlayedDecision(ApprovalDecision):
    """A decision in a rehearsal, which may name its signer. Each part that is left out meets the policy."""

    subject_ref: Identity | None = None
    roles: list[Identity] | None = None
    excluded_signers: list[Identity] = Field(default_factory=list)


class _Exclusion(Closed):
    rule: str
    subject_refs: list[Identity]


class Attestation(Closed):
    request_id: str
    run_id: str
    decision: str
    subject_ref: Identity
    roles: Annotated[list[Identity], Field(max_length=128)]
    excluded_signers: _Exclusion | None = None


class Initiator(Closed):
    ref: Identity | None
