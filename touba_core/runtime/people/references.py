"""Checks the host's answers against the program, each other and the run's past, before anything runs."""

from __future__ import annotations

import re
from collections.abc import Mapping

from touba_core.base.diagnostic import shortened
from touba_core.runtime.codes import Business
from touba_core.runtime.endings import ResumeRefusal, RunError
from touba_core.runtime.people.answers import occurrence_of
from touba_core.runtime.people.signers import read_decision
from touba_core.runtime.run import Run
from touba_core.runtime.values import Object

_REVIEW = re.compile(r"approval:(.*):step-\d+:human-review")
_MOST_IDS_NAMED = 3


def check_answers(run: Run) -> None:
    _check_keys(run)
    _check_agreement(run)
    _recall_earlier_answers(run)
    run.answers.has_unknown_approver = any(map(_is_anonymous_approval, run.journal.records.values()))
    if run.answers.answer_nothing and any(wait.kind == "approval" for wait in run.answers.earlier):
        raise RunError(Business.HumanApprovalResumeDecisionRequired, "The run still waits for a decision.")


def _check_keys(run: Run) -> None:
    program, controls = run.program, run.controls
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
        return RunError(code, f"{_quoted(run, key)} {complaint}.")

    for key, decision in (
        *controls.human_decisions.items(),
        *_starting(controls.answers, "approval:").items(),
    ):
        if not is_approval(_ref_in(key)):
            raise unknown(Business.UnknownApprovalReference, key, "is no approval of this program")
        read_decision(decision, is_played=run.options.rehearse)
    for key in (*controls.user_inputs, *_starting(controls.answers, "interaction:")):
        if _ref_in(key) not in questions:
            raise unknown(Business.UnknownInteractionReference, key, "is no question of this program")
    for key in controls.agent_decisions:
        if program.kind_of(key) != "agent":
            raise unknown(Business.UnknownAgentDecisionReference, key, "is no agent of this program")
    for key in controls.answers:
        is_playable = run.options.rehearse and program.kind_of(key) in ("tool", "agent")
        if not (key in run.answers.earlier_ids or is_playable or key in questions or is_approval(key)):
            raise _not_open(run, key)
    for key, answer in (*controls.human_decisions.items(), *controls.user_inputs.items()):
        if (place := occurrence_of(key)) and key not in run.answers.earlier_ids:
            record = _record_of(run, key)
            # The reference allows a branch's ref that is never reached, so only our own ids are held to this.
            if "value" not in record and not place.branch:
                raise _not_open(run, key)
            # A file of answers may grow from one resume to the next, so it may repeat what it has said.
            if "value" in record and not _repeats(answer, record):
                message = f"{_quoted(run, key)} has had another answer, which cannot be taken back."
                raise ResumeRefusal(Business.WaitAlreadyAnswered, message)


def _record_of(run: Run, key: str) -> Object:
    """The record of the approval or question that has this id. It is empty if there is none."""
    place = occurrence_of(key)
    record = run.journal.records.get((place.branch, place.tick), {}) if place else {}
    return record if record.get("what") in ("approval", "question") else {}


def _not_open(run: Run, key: str) -> RunError:
    is_answered = "value" in _record_of(run, key)
    complaint = "has been answered already" if is_answered else "is not something that this run waits for"
    return RunError(Business.UnknownWaitReference, f"{_quoted(run, key)} {complaint}.")


def _repeats(answer: object, record: Object) -> bool:
    if record["what"] == "approval":
        return bool(_in_full(answer).get("decision") == record["value"]["decision"])
    return bool(answer == record["value"])


def _check_agreement(run: Run) -> None:
    """Refuses two different answers to one wait, whether they name it by its id or by its ref."""
    controls = run.controls
    given: dict[str, Object] = {}
    for key, answer in (
        *controls.human_decisions.items(),
        *controls.user_inputs.items(),
        *controls.answers.items(),
    ):
        target = run.answers.target_of(key)
        if given.setdefault(target, _in_full(answer)) != _in_full(answer):
            raise RunError(
                Business.ConflictingAnswers, f"{_quoted(run, target)} is given two different answers."
            )


def _in_full(answer: object) -> Object:
    """An answer as an object, so that `"approved"` equals `{"decision": "approved"}`."""
    return answer if isinstance(answer, dict) else {"decision": answer}


def _recall_earlier_answers(run: Run) -> None:
    """Restores the standing answers of earlier segments, and refuses a ref that one of them has answered."""
    journal = run.journal
    standing: Object = {}
    # In `parallel` a wait's ref is its id, so only the records outside any group matter.
    for tick in sorted(tick for branch, tick in journal.records if not branch):
        record = journal.records["", tick]
        begun = record.get("begun") or {}
        if "ref" in begun and ("value" in record or tick < journal.frontier[""]):
            refuse_answered_ref(run, begun["ref"], record)
            standing.pop(begun["ref"], None)
            # A resume by checkpoint may replace a standing answer with a single one.
            if begun.get("stands") and "value" in record and begun["ref"] not in run.controls.answers:
                standing[begun["ref"]] = record["value"]
    run.answers.standing = standing | run.answers.standing


def _is_anonymous_approval(record: Object) -> bool:
    approval = record.get("value", {}) if record["what"] == "approval" else {}
    return approval.get("decision") == "approved" and not approval["subject_ref"]["present"]


def refuse_answered_ref(run: Run, ref: str, record: Object) -> None:
    """Refuses an answer by a ref whose wait `record` has closed.

    It may be the same answer sent twice, which would then reach an occurrence that its sender has not seen.
    """
    controls = run.controls
    if run.custody.is_pause_named:
        return
    # A standing answer that is sent again says nothing new. A version 1 record does not tell if it was one.
    may_stand = (record.get("begun") or {}).get("stands", True)
    is_new_input = ref in controls.user_inputs and not (
        may_stand and controls.user_inputs[ref] == record.get("value")
    )
    if not (is_new_input or ref in controls.human_decisions or ref in controls.answers):
        return
    message = (
        f"{_quoted(run, ref)} has been answered before in this run, so the ref no longer names one wait."
    )
    if ids := [_quoted(run, wait.id) for wait in run.answers.earlier if wait.ref == ref]:
        message += f" The one that is open now has the id {ids[0]}."
    else:
        message += " Leave it out."
        if ids := [_quoted(run, wait.id) for wait in run.answers.earlier[:_MOST_IDS_NAMED]]:
            message += f" The run now waits for {', '.join(ids)}."
    raise ResumeRefusal(Business.WaitAlreadyAnswered, message)


def _ref_in(key: str) -> str:
    place = occurrence_of(key)
    return place.ref if place else key


def _quoted(run: Run, key: str) -> str:
    return f"`{shortened(run.host.secrets.redacted(key), 1000)}`"


def _starting(answers: Mapping[str, object], prefix: str) -> dict[str, object]:
    return {key: answer for key, answer in answers.items() if key.startswith(prefix)}
