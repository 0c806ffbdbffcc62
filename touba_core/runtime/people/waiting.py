"""Gets the answer to a wait from the host, or else pauses the run."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from touba_core.runtime.branch import Operation
from touba_core.runtime.cancellation import LOOK_EVERY_SECONDS
from touba_core.runtime.codes import Provider
from touba_core.runtime.endings import Ending, Paused, RunError
from touba_core.runtime.frame import Frame
from touba_core.runtime.outcome import Wait, WaitKind
from touba_core.runtime.people.references import refuse_answered_ref
from touba_core.runtime.values import Object, Value, taken_in


def wait_ref(frame: Frame, operation: Operation, ref: str) -> str:
    """In a branch, each occurrence has a ref of its own."""
    return f"{ref}:parallel:{frame.branch.id}:{operation.tick}" if frame.branch.crew else ref


def wait_id(frame: Frame, operation: Operation, ref: str) -> str:
    return wait_ref(frame, operation, ref) if frame.branch.crew else f"{ref}#{operation.tick}"


def new_wait(
    frame: Frame,
    operation: Operation,
    kind: WaitKind,
    ref: str,
    prompt: str,
    context: Value,
    schema: Object,
    sample: Value,
) -> Wait:
    name, ref = wait_id(frame, operation, ref), wait_ref(frame, operation, ref)
    return Wait(name, kind, ref, prompt, context, schema, sample, frame.statement())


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
        if not (branch.is_live or branch.crew or "ref" in (record.get("begun") or {})):
            refuse_answered_ref(frame.run, ref(), record)


async def answer_to(frame: Frame, wait: Wait) -> tuple[Any] | None:
    """None if the run must pause."""
    run = frame.run
    ask = partial(stepper.answer, frame) if (stepper := run.controls.stepper) else run.controls.on_wait
    if (found := run.answers.take(wait)) or ask is None:
        return found
    async with run.answers.one_at_a_time:
        _leave_if_no_longer_needed(frame)
        # Whoever is asked may close the terminal instead, and the run can then be resumed.
        if not run.custody.holds_secret and wait.id not in run.answers.earlier_ids:
            run.progress.waits = [wait._asdict()]
            run.commit(is_needed=True)
        asking = asyncio.ensure_future(ask(wait))
        try:
            with run.clock.held():
                while not (await asyncio.wait([asking], timeout=LOOK_EVERY_SECONDS))[0]:
                    _leave_if_no_longer_needed(frame)
            answer = taken_in(asking.result())
        except Ending:
            raise
        except Exception:
            raise RunError(Provider.UserInputProviderFailed, "The host failed to get an answer.") from None
        finally:
            asking.cancel()
            run.progress.waits = []
    return None if answer is None else (answer,)


def _leave_if_no_longer_needed(frame: Frame) -> None:
    if frame.branch.crew:
        frame.branch.crew.halt_if_ended()
    frame.run.notice_cancellation()


def cancel_if_told_not_to_pause(frame: Frame) -> None:
    if frame.run.controls.cancel_on_pause:
        frame.run.controls.cancellation.request()
    frame.run.notice_cancellation()


def paused(frame: Frame, wait: Wait) -> Paused:
    frame.run.answers.open.append(wait)
    return Paused()


async def played(frame: Frame, operation: Operation, wait: Wait) -> Any:
    """The author's answer in a rehearsal. Like the dispatch that it stands for, it cannot be taken back."""
    if not operation.begun:
        operation.begin(is_played=True, ref=wait.ref)
    found = await answer_to(frame, wait)
    if found is None:
        cancel_if_told_not_to_pause(frame)
        raise paused(frame, wait)
    operation.dispatching()
    return found[0]
