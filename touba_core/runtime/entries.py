"""The first call of a run: of an entry with its inputs, or of a trigger's strategy with an event."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from touba_core.air import model as air
from touba_core.runtime.agents.callers import refusal_as_entry
from touba_core.runtime.branch import Branch, Operation
from touba_core.runtime.codes import Business
from touba_core.runtime.endings import Cancelled, Paused, RunError, Stopped
from touba_core.runtime.frame import Call, Frame
from touba_core.runtime.paying import pay
from touba_core.runtime.program import inputs_of
from touba_core.runtime.triggers import EventAdmission
from touba_core.runtime.values import Object, Value


async def run_entry(root: Branch) -> Value:
    run, header = root.run, root.run.journal.header
    target = run.program.callables[header.entry_ref]
    if isinstance(target, air.Agent):
        facts, error = refusal_as_entry(target)
        run.trace.emit("agent_invocation_refused", facts)
        raise error
    inputs, subject = header.inputs, f"The inputs do not fit `{target.name}`"
    named = (
        {name.removeprefix("value:"): value for name, value in inputs.items()}
        if isinstance(inputs, dict)
        else None
    )
    if named is None or len(named) < len(inputs):
        message = f"{subject}: they must be an object that names each parameter once."
        raise RunError(Business.EntryInputSchemaInvalid, message, entry_ref=target.id, schema_path="inputs")
    if wrong := run.program.types.arguments_mismatch(named, inputs_of(target), "inputs"):
        raise wrong.error(Business.EntryInputSchemaInvalid, subject, entry_ref=target.id)
    await pay(Frame(run, root, target, is_traced_as_call=False), target.id, step=False)
    return await run.invoke(Call(target, [named[parameter.name] for parameter in inputs_of(target)], root))


async def run_event(root: Branch) -> Value:
    run = root.run

    accepted = await root.recorded("event", partial(_admitted, root))
    run.timeout_ms = accepted["timeout_ms"]
    facts = {"trigger_ref": run.journal.header.entry_ref, "target_ref": accepted["target_ref"]}
    try:
        target = run.program.callables[accepted["target_ref"]]
        result = await run.invoke(Call(target, list(accepted["arguments"].values()), root))
        run.check_trigger_timeout()
    except (Stopped, Paused):
        run.trace.emit("trigger_execution_completed", facts | {"status": "stopped"})
        raise
    except (RunError, Cancelled) as ending:
        code, message = (
            (ending.code, ending.message) if isinstance(ending, RunError) else ("RuntimeCancelled", None)
        )
        run.trace.emit("trigger_execution_failed", facts | {"runtime_error_code": code}, message=message)
        raise
    run.trace.emit("trigger_execution_completed", facts | {"status": "success"})
    return result


async def _admitted(root: Branch, operation: Operation) -> Object:
    run, options, emit = root.run, root.run.options, root.run.trace.emit
    # If the process died while it accepted the event, the operation has what was kept of it.
    given = operation.begun or run.journal.header.event
    event = EventAdmission(
        run.program, given, run.host.manifest, run.host.secrets, is_rehearsal=options.rehearse
    )

    def journal() -> None:
        operation.begin(**event.facts, arguments=event.arguments)
        run.commit(is_needed=not run.custody.holds_secret)

    def state() -> Path:
        return options.trigger_state or run.custody.store.trigger_state()

    emit("trigger_event_received", event.facts | {"arguments_present": event.brings_arguments})
    if cause := run.controls.cancellation.cause:
        emit(
            "trigger_event_refused",
            event.facts | {"reason": cause.event_reason, "runtime_error_code": "RuntimeCancelled"},
        )
        raise Cancelled
    try:
        list(event.checks())
        # The record holds the arguments. The rest of a request's body is not the run's to keep.
        run.journal.header = run.journal.header._replace(event={"trigger_ref": run.journal.header.entry_ref})
        # A rehearsal uses up neither an event's id nor the day's runs.
        if not options.rehearse:
            event.accept(state, run.journal.header, journal)
    except RunError as error:
        if error.code is Business.TriggerRateLimited:
            emit("trigger_rate_limited", event.facts | error.details)
        emit("trigger_event_refused", event.facts | error.details | {"runtime_error_code": error.code})
        raise
    facts = {"trigger_ref": event.facts["trigger_ref"], "target_ref": event.target_ref}
    source = "event" if event.brings_arguments else "trigger"
    emit(
        "trigger_event_accepted",
        facts
        | {"source_kind": event.facts["source_kind"], "limits": event.limits, "arguments_source": source},
    )
    emit("trigger_execution_started", facts | {"run_id": run.id})
    return {
        "target_ref": event.target_ref,
        "arguments": event.arguments,
        "timeout_ms": event.limits["timeout_ms"],
    }
