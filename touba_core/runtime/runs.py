"""Starts, resumes and cancels runs. Each gives an `Outcome`, whatever is wrong with its input."""

from __future__ import annotations

import os
import sys
import uuid
from collections.abc import Mapping
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any, NamedTuple

from touba_core.runtime import admission
from touba_core.runtime.cancellation import HOST, Cancellation
from touba_core.runtime.codes import Admission
from touba_core.runtime.endings import AdmissionError
from touba_core.runtime.invocation import invoke
from touba_core.runtime.options import Controls, Options
from touba_core.runtime.outcome import Failure, Outcome, is_rehearsal, run_result
from touba_core.runtime.outcome import new_run_id as new_run_id
from touba_core.runtime.program import Program
from touba_core.runtime.run import Host, Run
from touba_core.runtime.secrets import Secrets
from touba_core.runtime.segment import run_segment
from touba_core.runtime.state.custody import Custody, Unwritten
from touba_core.runtime.state.journal import Header, Journal, Progress
from touba_core.runtime.state.store import Store
from touba_core.runtime.trace import now, refusal_trace
from touba_core.runtime.triggers import EventAdmission
from touba_core.runtime.values import Object

# 64 calls, each with an expression as deep as the language allows.
_RECURSION_LIMIT = 5000
_FIXED_OPTIONS = ("rehearse", "max_loop_iterations")


class Start(NamedTuple):
    air: str
    # A ref or a name. With an event, there is none.
    entry: str | None = None
    inputs: object = None
    # `{trigger_ref, event_id, source_kind}`, with `arguments` or with the request's body as `payload`.
    event: object = None
    # The source or AIR file.
    origin: Path | None = None
    run_id: str | None = None


class Expected(NamedTuple):
    """What a caller with a checkpoint believes of the run."""

    generation: int | None = None
    air: str | None = None
    entry: str | None = None
    brings_inputs: bool = False


def refused(error: AdmissionError, run_id: str) -> Outcome:
    result = run_result("failure", error.code, None, [], refusal_trace(run_id, error.code, error.stage), [])
    return Outcome(run_id, result, failure=Failure(error.code, error.message))


async def start(store: Store, asked: Start, options: Options, controls: Controls) -> Outcome:
    run_id = new_run_id(rehearse=options.rehearse, wanted=asked.run_id)
    try:
        path = store.journal_path(run_id)
        if os.path.exists(path) or is_rehearsal(run_id) != options.rehearse:
            complaint = "is taken" if os.path.exists(path) else "would mark the run as a rehearsal"
            raise AdmissionError(Admission.ArgumentsInvalid, "arguments", f"The id `{run_id}` {complaint}.")
        program = admission.load_program(asked.air)
        event = None if asked.event is None else _event(asked.event)
        entry = admission.find_entry(program, asked.entry) if event is None else _trigger_ref(event)
        inputs = admission.admitted(
            {} if asked.inputs is None else asked.inputs, Admission.InputsInvalid, "inputs", "The inputs"
        )
        header = Header(
            run_id,
            entry,
            inputs,
            event,
            str(uuid.uuid4()),
            str(asked.origin) if asked.origin else None,
            now(),
        )
        return await _segment(
            Custody(store, Journal(path, header, asked.air, Progress())), program, options, controls
        )
    except AdmissionError as error:
        return refused(error, run_id)


async def resume(
    store: Store,
    run_id: str,
    controls: Controls,
    changes: Mapping[str, Any] | None = None,
    expected: Expected | None = None,
) -> Outcome:
    """`changes` replace the options with which the run last ran."""
    expected = expected or Expected()
    try:
        custody = Custody.taken_over(store, run_id, expected.generation)
        try:
            program = admission.load_program(custody.journal.air)
            _check_expectations(custody.journal, program, expected)
            saved = admission.saved_options(run_id, custody.journal.progress.options)
            options = saved.model_copy(update=changes)
            for name in _FIXED_OPTIONS:
                if getattr(options, name) != getattr(saved, name):
                    raise _incompatible(f"`{name}` cannot change during a run")
        except BaseException:
            custody.release()
            raise
        return await _segment(custody, program, options, controls, brings_inputs=expected.brings_inputs)
    except AdmissionError as error:
        return refused(error, run_id)


async def cancel(store: Store, run_id: str) -> Outcome:
    """For a run that waits or was interrupted. One that is running is cancelled through its `Controls`."""
    return await resume(store, run_id, Controls(cancellation=Cancellation(HOST)))


async def fork(original: Run, journal: Journal, controls: Controls) -> Outcome:
    """Goes on, as a rehearsal, from a copy of part of a run's journal. Nothing of it is written."""
    options = original.options.model_copy(update={"rehearse": True})
    custody = Unwritten(original.custody.store, journal)
    try:
        # It has the values of the original, so it must look for the same secrets in them.
        return await _segment(custody, original.program, options, controls, secrets=original.host.secrets)
    except AdmissionError as error:
        return refused(error, original.id)


def dry_run(air: str, event: object, options: Options) -> Object:
    """The checks of an event that need no state. It raises `AdmissionError`, and reads no secret's value."""
    program = admission.load_program(air)
    host = admission.load_files(program, options, {}, reads_values=False)
    return EventAdmission(
        program, _event(event), host.manifest, host.secrets, is_rehearsal=options.rehearse
    ).dry_run()


def _event(given: object) -> Object:
    if not isinstance(
        event := admission.admitted(given, Admission.TriggerEventInvalid, "trigger", "The event"), dict
    ):
        raise AdmissionError(Admission.TriggerEventInvalid, "trigger", "The event must be an object.")
    return event


def _trigger_ref(event: Object) -> str:
    ref = event.get("trigger_ref")
    return ref if isinstance(ref, str) and ref else "trigger:unknown"


def _incompatible(reason: str) -> AdmissionError:
    return AdmissionError(
        Admission.HumanApprovalCheckpointIncompatible,
        "checkpoint",
        f"The run cannot be resumed so: {reason}.",
    )


def _check_expectations(journal: Journal, program: Program, expected: Expected) -> None:
    if expected.air is not None and admission.load_program(expected.air).digest != program.digest:
        raise _incompatible("it began with other AIR")
    if (
        expected.entry is not None
        and admission.find_entry(program, expected.entry) != journal.header.entry_ref
    ):
        raise _incompatible(f"its entry is `{journal.header.entry_ref}`")


async def _segment(
    custody: Custody,
    program: Program,
    options: Options,
    controls: Controls,
    *,
    brings_inputs: bool = False,
    secrets: Secrets | None = None,
) -> Outcome:
    sys.setrecursionlimit(max(sys.getrecursionlimit(), _RECURSION_LIMIT))
    journal = custody.journal
    async with AsyncExitStack() as stack:
        stack.callback(custody.release)
        # A run can be cancelled even when its manifest or its provider no longer loads.
        if custody.is_resumed and controls.cancellation.cause:
            host = Host(Secrets())
        else:
            admission.admit_answers(controls)
            host = admission.load_files(program, options, controls.texts, reads_values=not options.rehearse)
            host.secrets = secrets or host.secrets
            if not options.rehearse:
                async with controls.cancellation.cutting_short():
                    await admission.start_modules(host, options, stack)
        if host.secrets.are_in(controls.agent_decisions):
            raise AdmissionError(
                Admission.AgentDecisionsInvalid, "agent_decisions", "A secret's value is in a decision."
            )
        journal.progress.options = options.model_dump(mode="json", exclude_defaults=True)
        journal.progress.agent_decisions |= controls.agent_decisions
        if not custody.is_resumed:
            custody.holds_secret = host.secrets.are_in([journal.header.inputs, *program.quoted_texts()])
        return await run_segment(
            Run(program, options, controls, host, custody, invoke), brings_inputs=brings_inputs
        )
