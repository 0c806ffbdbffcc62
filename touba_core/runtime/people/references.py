"""Checks the host's answers against the program, before anything runs."""

from __future__ import annotations

import re
from collections.abc import Mapping

from touba_core.base.diagnostic import shortened
from touba_core.runtime.codes import Business
from touba_core.runtime.endings import RunError
from touba_core.runtime.people.signers import read_decision
from touba_core.runtime.run import Run

_OCCURRENCE = re.compile(r":parallel:.*|#\d+$")
_REVIEW = re.compile(r"approval:(.*):step-\d+:human-review")


def check_answers(run: Run) -> None:
    program, controls, earlier = run.program, run.controls, run.answers.earlier
    approvals = {graph.approval_ref(node) for graph, node in program.nodes() if node.kind == "human_approval"}
    approvals.update(f"approval:{tool.id}" for tool in program.document.definitions.tools)
    questions = {
        graph.interaction_ref(node) for graph, node in program.nodes() if node.kind == "user_interaction"
    }

    def is_approval(ref: str) -> bool:
        return ref in approvals or bool(
            (review := _REVIEW.fullmatch(ref)) and program.kind_of(review[1]) == "agent"
        )

    def unknown(code: Business, key: str, complaint: str) -> RunError:
        return RunError(code, f"`{shortened(run.host.secrets.redacted(key), 300)}` {complaint}.")

    for key, decision in {**controls.human_decisions, **_starting(controls.answers, "approval:")}.items():
        if not is_approval(_OCCURRENCE.sub("", key)):
            raise unknown(Business.UnknownApprovalReference, key, "is no approval of this program")
        read_decision(decision, is_played=run.options.rehearse)
    for key in (*controls.user_inputs, *_starting(controls.answers, "interaction:")):
        if _OCCURRENCE.sub("", key) not in questions:
            raise unknown(Business.UnknownInteractionReference, key, "is no question of this program")
    for key in controls.agent_decisions:
        if program.kind_of(key) != "agent":
            raise unknown(Business.UnknownAgentDecisionReference, key, "is no agent of this program")
    for key in controls.answers:
        ref, is_open = _OCCURRENCE.sub("", key), key in run.answers.earlier_ids
        is_playable = run.options.rehearse and program.kind_of(ref) in ("tool", "agent")
        # The id of a wait that is not open belongs to one that has been answered already.
        if not (is_open or (ref == key and (is_playable or ref in questions or is_approval(ref)))):
            raise unknown(Business.UnknownWaitReference, key, "is not something that this run waits for")
    if run.answers.answer_nothing and any(wait.kind == "approval" for wait in earlier):
        raise RunError(Business.HumanApprovalResumeDecisionRequired, "The run still waits for a decision.")


def _starting(answers: Mapping[str, object], prefix: str) -> dict[str, object]:
    return {key: answer for key, answer in answers.items() if key.startswith(prefix)}
