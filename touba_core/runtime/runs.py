"""Starts, resumes, retries and cancels runs. Each returns an `Outcome`, even for bad input."""

from __future__ import annotations

import asyncio
import uuid
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from touba_core.air.model import Tool
from touba_core.base.run_ids import is_rehearsal, new_run_id
from touba_core.runtime import admission
from touba_core.runtime import retry as retrying
from touba_core.runtime.cancellation import HOST
from touba_core.runtime.errors import Admission, AdmissionError, Authority, RunError
from touba_core.runtime.human.numbers import number_old_approvals
from touba_core.runtime.interpreter import allow_deep_calls
from touba_core.runtime.options import Controls, Options, saved_options
from touba_core.runtime.outcome import Failure, Outcome, run_result
from touba_core.runtime.program import LoadedProgram
from touba_core.runtime.retry import WriteOutcome
from touba_core.runtime.run import Host, Run
from touba_core.runtime.secrets import Secrets
from touba_core.runtime.segment import run_segment
from touba_core.runtime.state.journal import Header, Journal, Progress
from touba_core.runtime.state.journal_lock import JournalLock, NoCommitLock
from touba_core.runtime.state.store import JournalSummary, Store, described
from touba_core.runtime.trace import now, refusal_trace
from touba_core.runtime.tracebacks.reporting import Tracebacks
from touba_core.runtime.values import Object


class Start(NamedTuple):
    """What to run: a program's AIR, and either an entry with its inputs or a trigger's event."""

    air: str
    # A ref or a name. An event names its own trigger instead.
    entry: str | None = None
    inputs: object = None
    # `{trigger_ref, event_id, source_kind}`, with `arguments` or with the request's body as `payload`.
    event: object = None
    # The source or AIR file.
    origin: Path | None = None
    run_id: str | None = None


class ExpectedRun(NamedTuple):
    """What a caller with a checkpoint file expects of the run. A resume is refused if it differs."""

    generation: int | None = None
    air: str | None = None
    entry: str | None = None
    brings_inputs: bool = False


def refused(error: AdmissionError, run_id: str) -> Outcome:
    result = run_result("failure", error.code, None, [], refusal_trace(run_id, error.code, error.stage), [])
    return Outcome(run_id, result, failure=Failure(error.code, error.message))


async def start(
    store: Store,
    asked: Start,
    options: Options,
    controls: Controls,
    *,
    loaded: LoadedProgram | None = None,
    is_stored: bool = True,
) -> Outcome:
    """Starts a run. `loaded` is its AIR, if the caller has loaded that.

    Unless `is_stored`, a rehearsal has no journal file. A real run always has, since it may write.
    """
    run_id = new_run_id(rehearse=options.rehearse, wanted=asked.run_id)
    try:
        path = store.journal_path(run_id)
        if store.was_pruned(run_id):
            message = f"The id `{run_id}` is taken: a run with it made a write, and its journal was pruned."
            raise AdmissionError(Admission.ArgumentsInvalid, "arguments", message)
        if (is_taken := store.is_taken(run_id)) or is_rehearsal(run_id) != options.rehearse:
            problem = "is taken" if is_taken else "would mark the run as a rehearsal"
            raise AdmissionError(Admission.ArgumentsInvalid, "arguments", f"The id `{run_id}` {problem}.")
        program = loaded or admission.load_program(asked.air)
        options = options.updated(Options(function_tools=(), function_provider=False))
        event = None if asked.event is None else _event(asked.event)
        entry = admission.find_entry(program, asked.entry) if event is None else _trigger_ref(event)
        inputs = admission.admitted(
            {} if asked.inputs is None else asked.inputs, Admission.InputsInvalid, "inputs", "The inputs"
        )
        origin = str(asked.origin) if asked.origin else None
        header = Header(run_id, entry, inputs, event, str(uuid.uuid4()), origin, now())
        lock_type = JournalLock if is_stored or not options.rehearse else NoCommitLock
        lock = lock_type(store, Journal(path, header, asked.air, Progress()))
        return await _segment(lock, program, options, controls)
    except AdmissionError as error:
        return refused(error, run_id)


async def resume(
    store: Store,
    run_id: str,
    controls: Controls,
    changes: Options | None = None,
    expected: ExpectedRun | None = None,
) -> Outcome:
    """Continues a paused or interrupted run. The fields that are set on `changes` replace its options."""
    expected = expected or ExpectedRun()

    def check(journal: Journal, program: LoadedProgram) -> None:
        progress = journal.progress
        if progress.status == "finished" or expected.generation not in (None, progress.generation):
            state = "has ended" if progress.status == "finished" else "has been resumed since that pause"
            raise AdmissionError(
                Admission.HumanApprovalCheckpointAlreadyConsumed, "checkpoint", f"The run {state}."
            )
        _check_expectations(journal, program, expected)

    try:
        lock, program, options = await asyncio.to_thread(_taken_over, store, run_id, changes, check)
        lock.is_pause_named = expected.generation is not None
        return await _segment(lock, program, options, controls, brings_inputs=expected.brings_inputs)
    except AdmissionError as error:
        return _as_stored(store, refused(error, run_id))


async def retry(
    store: Store,
    run_id: str,
    controls: Controls,
    changes: Options | None = None,
    outcomes: Mapping[str, WriteOutcome] | None = None,
    generation: int | None = None,
) -> Outcome:
    """Continues a failed or interrupted run from the call at which it ended.

    `outcomes` say, by effect id, what became of the writes that the run left open, and `generation` is
    that of the run when a person was asked. A retry that fails before it has called anything changes nothing.
    """
    stated, cause = outcomes or {}, controls.cancellation.cause
    check = partial(_check_retryable, only_records=bool(stated and cause and not cause.is_interruption))

    def reopen(host: Host) -> None:
        if stated and generation not in (None, lock.journal.progress.generation):
            message = "The run has been retried since you were asked about its writes. Check them again."
            raise AdmissionError(Admission.HumanApprovalCheckpointAlreadyConsumed, "checkpoint", message)
        if controls.cancellation.cause and any(one.value is not None for one in stated.values()):
            message = "A cancelled run does not continue, so it takes no value for a write."
            raise AdmissionError(Admission.ArgumentsInvalid, "arguments", message)
        admission.check_outcomes(program, lock.journal, stated, host.secrets)
        if continues := not controls.cancellation.cause:
            admission.check_values_given(program, lock.journal, stated)
        retrying.reopen(lock.journal, stated, partial(_policy, program, host), continues=continues)
        lock.is_retried = True

    try:
        stated = {effect_id: _admitted_outcome(one) for effect_id, one in stated.items()}
        lock, program, options = await asyncio.to_thread(_taken_over, store, run_id, changes, check)
        outcome = await _segment(lock, program, options, controls, prepare=reopen)
    except AdmissionError as error:
        return _as_stored(store, refused(error, run_id))
    return outcome if lock.has_committed else _as_stored(store, outcome)


def _admitted_outcome(given: WriteOutcome) -> WriteOutcome:
    value = admission.admitted(given.value, Admission.ArgumentsInvalid, "arguments", "A write's value")
    return given._replace(value=value)


def retryable(
    store: Store, run_id: str, *, only_records: bool = False
) -> tuple[JournalSummary, LoadedProgram]:
    """Loads what is needed to ask about a run's open writes. Raises `AdmissionError` as a retry would."""
    lock, program, _ = _taken_over(store, run_id, None, partial(_check_retryable, only_records=only_records))
    try:
        return described(lock.journal), program
    finally:
        lock.release()


def _policy(program: LoadedProgram, host: Host, tool_ref: str) -> Object | None:
    from touba_core.runtime.tools.dispatch import merged_policy

    tool = program.callables[tool_ref]
    binding = host.manifest.bindings.get(tool_ref) if host.manifest else None
    # Policies that conflict are refused at the call.
    with suppress(RunError):
        return merged_policy(tool, binding) if isinstance(tool, Tool) else None
    return None


def _check_retryable(journal: Journal, _: LoadedProgram, *, only_records: bool) -> None:
    """Refuses a retry that cannot help. One that only records outcomes suits any run that has ended."""
    from touba_core.runtime.tools.effects import still_running

    for call in retrying.open_write_handlers(journal):
        if message := still_running(journal, call):
            raise AdmissionError(Admission.HumanApprovalCheckpointBusy, "checkpoint", message)
    ending = retrying.ending_of(journal)
    if journal.progress.status == "waiting":
        problem = "has not failed: it waits for an answer, so resume it"
    elif ending is None or ending.can_retry or only_records:
        return
    elif ending.status == "failure":
        problem = f"failed with `{ending.reason}`, and would fail there again"
    else:
        problem = "has ended, and not at a call that failed"
    raise AdmissionError(Admission.RunNotRetryable, "checkpoint", f"The run {problem}.")


def _taken_over(
    store: Store,
    run_id: str,
    changes: Options | None,
    check: Callable[[Journal, LoadedProgram], None],
) -> tuple[JournalLock, LoadedProgram, Options]:
    """Locks and loads a stored run. It may wait for the lock, so a coroutine calls it in a thread."""
    lock = JournalLock.taken_over(store, run_id)
    try:
        program = admission.load_program(lock.journal.air)
        number_old_approvals(lock.journal)
        check(lock.journal, program)
        saved = saved_options(run_id, lock.journal.progress.options)
        changes = changes or Options()
        options = saved.updated(changes)
        if "model" in changes.model_fields_set:
            # Whoever names the model again chooses its server anew.
            options = options.updated(Options(model_server=None))
        if options.rehearse != saved.rehearse:
            raise _incompatible("`rehearse` cannot change during a run")
        # A replay must take the same course, which it does under a higher limit only as far as this failure.
        reason = ending.reason if (ending := lock.journal.progress.ending) else None
        rise = options.max_loop_iterations - saved.max_loop_iterations
        if rise < 0 or (rise and reason != Authority.LoopIterationLimitExceeded):
            raise _incompatible(
                "`max_loop_iterations` can only be raised, by the retry of a run that reached it"
            )
    except BaseException:
        lock.release()
        raise
    return lock, program, options


def _as_stored(store: Store, outcome: Outcome) -> Outcome:
    """Fills in the outcome of an attempt that changed nothing with the writes in the run's journal."""
    # What another process is doing with the run is not known here.
    if outcome.reason == Admission.HumanApprovalCheckpointBusy:
        return outcome
    with suppress(AdmissionError):
        if stored := store.find(outcome.run_id):
            outcome.unknown_writes, outcome.writes = stored.unknown_writes, stored.writes
            outcome.can_retry, outcome.open_writes = stored.can_retry, stored.open_writes
            if stored.is_finished:
                outcome.generation = None
    return outcome


async def cancel(store: Store, run_id: str, controls: Controls | None = None) -> Outcome:
    """Ends a run that waits, was interrupted or could be retried.

    One that is running is cancelled through its `Controls`.
    """
    controls = controls or Controls()
    controls.cancellation.request(HOST)
    outcome = await resume(store, run_id, controls)
    return await retry(store, run_id, controls) if outcome.can_retry else outcome


async def fork(original: Run, journal: Journal, controls: Controls) -> Outcome:
    """Continues from a copy of part of a run's journal, as a rehearsal that stores nothing."""
    options = original.options.updated(Options(rehearse=True))
    lock = NoCommitLock(original.store, journal)
    try:
        # It has the values of the original, so it must look for the same secrets in them.
        return await _segment(lock, original.program, options, controls, secrets=original.host.secrets)
    except AdmissionError as error:
        return refused(error, original.id)


def lacks(
    air: str, entry: str | None, options: Options, texts: Mapping[Path, str]
) -> list[admission.MissingRequirement]:
    """Finds the warnings a real run would start with. It reads secrets, and may raise `AdmissionError`."""
    program = admission.load_program(air)
    entry_ref = entry if entry in program.triggers else admission.find_entry(program, entry)
    host = admission.load_files(program, options, texts, reads_values=True)
    return admission.lacks(program, entry_ref, options, host)


def dry_run(air: str, event: object, options: Options) -> Object:
    """Makes the checks of an event that need no state. It reads no secret, and may raise `AdmissionError`."""
    from touba_core.runtime.triggers import EventAdmission

    program = admission.load_program(air)
    host = admission.load_files(program, options, {}, reads_values=False)
    return EventAdmission(
        program, _event(event), host.manifest, host.secrets, is_rehearsal=options.rehearse
    ).dry_run()


def _event(given: object) -> Object:
    event = admission.admitted(given, Admission.TriggerEventInvalid, "trigger", "The event")
    if not isinstance(event, dict):
        raise AdmissionError(Admission.TriggerEventInvalid, "trigger", "The event must be an object.")
    return event


def _trigger_ref(event: Object) -> str:
    ref = event.get("trigger_ref")
    return ref if isinstance(ref, str) and ref else "trigger:unknown"


def _incompatible(reason: str) -> AdmissionError:
    message = f"The run cannot be resumed this way: {reason}."
    return AdmissionError(Admission.HumanApprovalCheckpointIncompatible, "checkpoint", message)


def _check_expectations(journal: Journal, program: LoadedProgram, expected: ExpectedRun) -> None:
    if expected.air is not None and admission.load_program(expected.air).digest != program.digest:
        raise _incompatible("it began with other AIR")
    entry_ref = journal.header.entry_ref
    if expected.entry is not None and admission.find_entry(program, expected.entry) != entry_ref:
        raise _incompatible(f"its entry is `{entry_ref}`")


async def _segment(
    lock: JournalLock,
    program: LoadedProgram,
    options: Options,
    controls: Controls,
    *,
    brings_inputs: bool = False,
    secrets: Secrets | None = None,
    prepare: Callable[[Host], None] | None = None,
) -> Outcome:
    """Loads the host's files and plug-ins, runs one segment, and releases the journal."""
    allow_deep_calls()
    journal = lock.journal
    async with AsyncExitStack() as stack:
        stack.callback(lock.release)
        # A run can be cancelled even when its manifest or its provider no longer loads.
        if lock.is_resumed and controls.cancellation.cause:
            host = Host(Secrets())
        else:
            admission.admit_answers(controls)
            host = admission.load_files(program, options, controls.texts, reads_values=not options.rehearse)
            host.secrets = secrets or host.secrets
            host.tracebacks = Tracebacks(
                controls.on_traceback, host.redactor, shows_all=controls.show_tracebacks
            )
            if not (options.rehearse or lock.is_resumed) and controls.on_warning:
                for lack in admission.lacks(program, journal.header.entry_ref, options, host):
                    controls.on_warning(lack.message)
            if options.rehearse:
                host.agent_providers |= controls.rehearsal_providers
            else:
                options = admission.bind_functions(program, host, options, controls, lock.store.folder)
                admission.bind_mcp_tools(program, host, options, controls, stack)
                async with controls.cancellation.cutting_short():
                    await admission.start_modules(host, options, stack)
        if host.secrets.found_in(controls.agent_decisions):
            raise AdmissionError(
                Admission.AgentDecisionsInvalid, "agent_decisions", "A secret's value is in a decision."
            )
        if prepare:
            prepare(host)
        options = options.updated(Options(model_server=host.model_server or options.model_server))
        if host.agent_model_servers:
            options = options.updated(Options(agent_model_servers=host.agent_model_servers))
        journal.progress.options = options.model_dump(mode="json", exclude_defaults=True)
        journal.progress.agent_decisions |= controls.agent_decisions
        if not lock.is_resumed:
            lock.holds_secret = host.secrets.found_in([journal.header.inputs, *program.quoted_texts()])
        return await run_segment(Run(program, options, controls, host, lock), brings_inputs=brings_inputs)
