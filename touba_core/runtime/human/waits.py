"""Checks the caller's answers, gets the answer to a wait or pauses the run, and runs `show` and `ask`."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any

from touba_core.air import model as air
from touba_core.base.diagnostic import shortened
from touba_core.base.refs import WaitId, WaitRef, ref_kind
from touba_core.runtime.branch import Operation
from touba_core.runtime.cancellation import POLL_SECONDS
from touba_core.runtime.errors import Authority, Business, Ending, Paused, Provider, ResumeRefusal, RunError
from touba_core.runtime.frame import Frame
from touba_core.runtime.human.numbers import approval_numbered
from touba_core.runtime.human.signers import read_decision
from touba_core.runtime.outcome import Context, Kind, QuestionWait, Wait, WaitKind, WaitOf
from touba_core.runtime.run import Run
from touba_core.runtime.value_types import TEXT
from touba_core.runtime.values import Object, Value, to_value, without_none

_REVIEW = re.compile(r"approval:(.*):step-\d+:human-review")
_MAX_IDS_NAMED = 3


def check_answers(run: Run) -> None:
    """Checks the caller's answers against the program, each other and the journal, before anything runs."""
    _check_numbers(run)
    _check_keys(run)
    _check_agreement(run)
    _recall_earlier_answers(run)
    run.answers.has_unknown_approver = any(map(_is_anonymous_approval, run.journal.records.values()))
    if run.answers.answers_nothing and any(wait.kind == "approval" for wait in run.answers.earlier):
        raise RunError(Business.HumanApprovalResumeDecisionRequired, "The run still waits for a decision.")


def _check_numbers(run: Run) -> None:
    """Refuses a decision whose number is not that of an open approval. It never waits for a later one."""
    open_numbers = {wait.number for wait in run.answers.earlier}
    for number, decision in run.controls.numbered_decisions.items():
        read_decision(decision, is_played=run.options.rehearse)
        if number in open_numbers:
            continue
        if decided := (approval_numbered(run.journal, number) or {}).get("value"):
            message = f"Approval {number} has been decided already: {decided['decision']}."
            raise RunError(Business.WaitAlreadyAnswered, message)
        raise RunError(Business.UnknownWaitReference, f"The run does not wait for an approval {number}.")


def _check_keys(run: Run) -> None:
    program, controls = run.program, run.controls
    approvals = {ref for ref, _, _ in program.approvals()}
    questions = {
        graph.interaction_ref(node) for graph, node in program.nodes() if node.kind == "user_interaction"
    }

    def is_approval(ref: str) -> bool:
        review = _REVIEW.fullmatch(ref)
        return ref in approvals or bool(review and program.kind_of(review[1]) == "agent")

    def unknown(code: Business, key: str, problem: str) -> RunError:
        return RunError(code, f"{_quoted(run, key)} {problem}.")

    for key, decision in (*controls.human_decisions.items(), *_of_kind(controls.answers, "approval").items()):
        if not is_approval(_ref_in(key)):
            raise unknown(Business.UnknownApprovalReference, key, "is not an approval in this program")
        read_decision(decision, is_played=run.options.rehearse)
    for key in (*controls.user_inputs, *_of_kind(controls.answers, "interaction")):
        if _ref_in(key) not in questions:
            raise unknown(Business.UnknownInteractionReference, key, "is not a question in this program")
    for key in controls.agent_decisions:
        if program.kind_of(key) != "agent":
            raise unknown(Business.UnknownAgentDecisionReference, key, "is not an agent in this program")
    for key in controls.answers:
        is_playable = run.options.rehearse and program.kind_of(key) in ("tool", "agent")
        if not (key in run.answers.earlier_ids or is_playable or key in questions or is_approval(key)):
            raise _not_open(run, key)
    for key, answer in (*controls.human_decisions.items(), *controls.user_inputs.items()):
        if (place := WaitId.parse(key)) and key not in run.answers.earlier_ids:
            record = _record_of(run, key)
            # The reference allows a branch's ref that is never reached, so only our own ids are held to this.
            if "value" not in record and not place.branch:
                raise _not_open(run, key)
            # A file of answers may grow from one resume to the next, so it may repeat what it has said.
            if "value" in record and not _repeats(answer, record):
                message = f"{_quoted(run, key)} already has a different answer, which cannot be changed."
                raise ResumeRefusal(Business.WaitAlreadyAnswered, message)


def _record_of(run: Run, key: str) -> Object:
    """The record of the approval or question that has this id. It is empty if there is none."""
    place = WaitId.parse(key)
    record = run.journal.records.get((place.branch, place.tick), {}) if place else {}
    return record if record.get("what") in ("approval", "question") else {}


def _not_open(run: Run, key: str) -> RunError:
    is_answered = "value" in _record_of(run, key)
    problem = "has been answered already" if is_answered else "is not something that this run waits for"
    return RunError(Business.UnknownWaitReference, f"{_quoted(run, key)} {problem}.")


def _repeats(answer: object, record: Object) -> bool:
    if record["what"] == "approval":
        return bool(_in_full(answer).get("decision") == record["value"]["decision"])
    return bool(answer == record["value"])


def _check_agreement(run: Run) -> None:
    """Refuses two different answers to one wait, whether they name it by its id or by its ref."""
    controls = run.controls
    given: dict[str, Object] = {}
    groups = controls.human_decisions, controls.user_inputs, controls.answers, run.answers.numbered
    for key, answer in (pair for group in groups for pair in group.items()):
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
    if run.journal_lock.is_pause_named:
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
        if ids := [_quoted(run, wait.id) for wait in run.answers.earlier[:_MAX_IDS_NAMED]]:
            message += f" The run now waits for {', '.join(ids)}."
    raise ResumeRefusal(Business.WaitAlreadyAnswered, message)


def _ref_in(key: str) -> str:
    place = WaitId.parse(key)
    return place.ref if place else key


def _quoted(run: Run, key: str) -> str:
    return f"`{shortened(run.host.secrets.redacted(key), 1000)}`"


def _of_kind(answers: Mapping[str, object], kind: str) -> dict[str, object]:
    return {key: answer for key, answer in answers.items() if ref_kind(key) == kind}


def wait_ref(frame: Frame, operation: Operation, ref: str) -> str:
    """The ref of a wait. In a branch of `parallel`, each occurrence has a ref of its own."""
    return str(WaitRef(ref, frame.branch.id, str(operation.tick)))


def wait_id(frame: Frame, operation: Operation, ref: str) -> str:
    return wait_ref(frame, operation, ref) if frame.branch.parallel_state else f"{ref}#{operation.tick}"


def new_wait(
    frame: Frame,
    operation: Operation,
    kind: Kind,
    ref: str,
    prompt: str,
    context: Context,
    schema: Object,
    sample: Value,
) -> WaitOf[Kind, Context]:
    name, ref = wait_id(frame, operation, ref), wait_ref(frame, operation, ref)
    return WaitOf(name, kind, ref, prompt, context, schema, sample, frame.statement())


async def recorded(
    frame: Frame, kind: WaitKind, ref: Callable[[], str], perform: Callable[[Operation], Awaitable[Value]]
) -> Value:
    """Performs an approval or a question, or replays it from the journal.

    A version 1 record has no ref, so only the replay can tell that an answer names a ref that was answered
    before. The run is not live yet, so that refusal changes nothing either.
    """
    branch = frame.branch
    try:
        return await branch.recorded(kind, perform)
    finally:
        record = frame.run.journal.records.get((branch.id, branch.tick), {})
        if not (branch.is_live or branch.parallel_state or "ref" in (record.get("begun") or {})):
            refuse_answered_ref(frame.run, ref(), record)


async def answer_to(frame: Frame, wait: Wait) -> tuple[Any] | None:
    """Finds or asks for the answer to a wait, and returns it in a tuple. None if the run must pause."""
    run = frame.run
    ask = partial(stepper.answer, frame) if (stepper := run.controls.stepper) else run.controls.on_wait
    if (found := run.answers.take(wait)) or ask is None:
        return found
    async with run.answers.one_at_a_time:
        _leave_if_no_longer_needed(frame)
        # Whoever is asked may close the terminal instead, and the run can then be resumed.
        if not run.journal_lock.holds_secret and wait.id not in run.answers.earlier_ids:
            run.progress.waits = [wait._asdict()]
            run.commit(is_needed=True)
        asking = asyncio.ensure_future(ask(wait))
        try:
            with run.clock.held():
                while not (await asyncio.wait([asking], timeout=POLL_SECONDS))[0]:
                    _leave_if_no_longer_needed(frame)
            answer = to_value(asking.result())
        except Ending:
            raise
        except Exception:
            raise RunError(Provider.UserInputProviderFailed, "The host failed to get an answer.") from None
        finally:
            asking.cancel()
            run.progress.waits = []
    return None if answer is None else (answer,)


def _leave_if_no_longer_needed(frame: Frame) -> None:
    if frame.branch.parallel_state:
        frame.branch.parallel_state.halt_if_ended()
    frame.run.notice_cancellation()


def cancel_if_told_not_to_pause(frame: Frame) -> None:
    if frame.run.controls.cancel_on_pause:
        frame.run.controls.cancellation.request()
    frame.run.notice_cancellation()


def paused(frame: Frame, wait: Wait) -> Paused:
    frame.run.answers.open.append(wait)
    return Paused()


async def played(frame: Frame, operation: Operation, wait: Wait) -> Any:
    """Gets the author's answer in a rehearsal. Like the dispatch it replaces, it cannot be taken back."""
    if not operation.begun:
        operation.begin(is_played=True, ref=wait.ref)
    found = await answer_to(frame, wait)
    if found is None:
        cancel_if_told_not_to_pause(frame)
        raise paused(frame, wait)
    operation.dispatching()
    return found[0]


async def run_interaction(frame: Frame, node: air.InteractionNode) -> None:
    assert frame.graph is not None
    ref = frame.graph.interaction_ref(node)
    facts = {"interaction_ref": ref, "mode": node.interaction_mode}
    try:
        text = await _text(frame, node)
        # A literal's handle is its text, which no trace may hold.
        handle = None if ref_kind(node.arguments[0]) == "literal" else node.arguments[0]
        if node.interaction_mode == "show":
            frame.add_messages([{"interaction_ref": ref, "text": text}])
            frame.emit_here(
                "user_interaction_shown", facts | without_none(message_ref=handle) | frame.caller_facts
            )
        else:
            await _ask(frame, node, text, facts | without_none(prompt_ref=handle) | frame.caller_facts)
    except RunError as error:
        frame.emit_failure(error, "user_interaction", node, **facts)
        raise


async def _text(frame: Frame, node: air.InteractionNode) -> str:
    if node.interaction_mode not in ("show", "ask"):
        raise RunError(Business.UnsupportedUserInteractionMode, "An interaction is neither `show` nor `ask`.")
    if not node.arguments or (node.interaction_mode == "ask" and not node.result_binding):
        raise RunError(
            Business.InvalidUserInteractionNode, "An interaction lacks its text or its result's name."
        )
    if not isinstance(text := frame.value(node.arguments[0]), str):
        raise RunError(Business.InvalidUserInteractionArgument, f"`{node.interaction_mode}` takes a text.")
    await frame.branch.check_secrets(text, Authority.SecretValueInUserInteraction, "a text for a person")
    return text


async def _ask(frame: Frame, node: air.InteractionNode, prompt: str, facts: Object) -> None:
    run, ref = frame.run, facts["interaction_ref"]

    async def perform(operation: Operation) -> str:
        wait: QuestionWait = new_wait(frame, operation, "question", ref, prompt, None, TEXT, "")
        asked = facts | {"interaction_ref": wait.ref}
        if operation.is_resumed and not frame.branch.parallel_state:
            frame.announce_scope()
        if not (operation.is_resumed and frame.branch.parallel_state):
            frame.emit_here("user_interaction_requested", asked)
            frame.emit_here(
                "user_interaction_paused", asked | without_none(resume_target_ref=frame.next_node_id)
            )
        operation.begin(ref=wait.ref, stands=wait.ref in run.answers.standing)
        found = await answer_to(frame, wait)
        if found is None:
            cancel_if_told_not_to_pause(frame)
            frame.exit_scope("stopped")
            raise paused(frame, wait)
        if not isinstance(answer := found[0], str):
            raise RunError(Business.InvalidUserInput, "The answer to a question must be a text.")
        run.host.secrets.refuse_if_in(answer, Authority.SecretValueInUserInteraction, "an answer")
        answered = {"interaction_ref": wait.ref, "mode": "ask", "result_binding": node.result_binding}
        frame.emit_here("user_interaction_answered", answered | frame.caller_facts)
        return answer

    frame.bind(node.result_binding, await recorded(frame, "question", lambda: ref, perform))
