"""The interpreter: starts a run's entry, gives each callee a frame, and walks graphs node by node.

The code for agents, tools, approvals, `parallel` and triggers is imported when a run first reaches one, since
imports are most of a short run's time.
"""

from __future__ import annotations

import sys
from functools import partial
from pathlib import Path
from typing import assert_never

from touba_core.air import model as air
from touba_core.base.refs import value_name
from touba_core.runtime import calls
from touba_core.runtime.agents.selection import refusal_as_entry
from touba_core.runtime.branch import Branch, Operation
from touba_core.runtime.errors import Authority, Business, Cancelled, Paused, RunError, Stopped
from touba_core.runtime.evaluator import boolean, loop_limit_error
from touba_core.runtime.frame import Frame, Invocation
from touba_core.runtime.human.waits import run_interaction
from touba_core.runtime.program import IndexedGraph, inputs_of, output_of
from touba_core.runtime.values import NOTHING, Object, Value, without_none

MAX_DEPTH = 64
# That many calls, each with an expression as deep as the language allows.
_RECURSION_LIMIT = 5000


def allow_deep_calls() -> None:
    sys.setrecursionlimit(max(sys.getrecursionlimit(), _RECURSION_LIMIT))


async def run_entry(root: Branch) -> Value:
    """Checks the run's inputs, and calls its entry with them."""
    run, header = root.run, root.run.journal.header
    target = run.program.callables[header.entry_ref]
    if isinstance(target, air.Agent):
        facts, error = refusal_as_entry(target)
        run.trace.emit("agent_invocation_refused", facts)
        raise error
    inputs, subject = header.inputs, f"The inputs do not fit `{target.name}`"
    named = {value_name(name): value for name, value in inputs.items()} if isinstance(inputs, dict) else None
    if named is None or len(named) < len(inputs):
        message = f"{subject}: they must be an object that names each parameter once."
        raise RunError(Business.EntryInputSchemaInvalid, message, entry_ref=target.id, schema_path="inputs")
    if mismatch := run.program.types.arguments_mismatch(named, inputs_of(target), "inputs"):
        raise mismatch.error(Business.EntryInputSchemaInvalid, subject, entry_ref=target.id)
    await Frame(run, root, target, invoke, is_traced_as_call=False).check_budgets(target.id, step=False)
    return await invoke(Invocation(target, [named[parameter.name] for parameter in inputs_of(target)], root))


async def run_event(root: Branch) -> Value:
    """Accepts the run's event, and calls the strategy of its trigger."""
    run = root.run
    accepted = await root.recorded("event", partial(_admit_event, root))
    run.timeout_ms = accepted["timeout_ms"]
    facts = {"trigger_ref": run.journal.header.entry_ref, "target_ref": accepted["target_ref"]}
    try:
        target = run.program.callables[accepted["target_ref"]]
        result = await invoke(Invocation(target, list(accepted["arguments"].values()), root))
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


async def _admit_event(root: Branch, operation: Operation) -> Object:
    from touba_core.runtime.triggers import EventAdmission

    run, options, emit = root.run, root.run.options, root.run.trace.emit
    # If the process died while it accepted the event, the operation's record holds the event's facts.
    given = operation.begun or run.journal.header.event
    event = EventAdmission(
        run.program, given, run.host.manifest, run.host.secrets, is_rehearsal=options.rehearse
    )

    def journal() -> None:
        operation.begin(**event.facts, arguments=event.arguments)
        run.commit(is_needed=not run.journal_lock.holds_secret)

    def state() -> Path:
        return options.trigger_state or run.store.trigger_state()

    emit(
        "trigger_event_received", event.facts | without_none(arguments_present=event.brings_arguments or None)
    )
    if cause := run.controls.cancellation.cause:
        emit(
            "trigger_event_refused",
            event.facts | {"reason": cause.event_reason, "runtime_error_code": "RuntimeCancelled"},
        )
        raise Cancelled
    try:
        list(event.checks())
        # The record holds the arguments. The rest of a request's body must not be stored.
        run.journal.header = run.journal.header._replace(event={"trigger_ref": run.journal.header.entry_ref})
        # A rehearsal consumes neither the event's id nor the trigger's daily quota.
        if not options.rehearse:
            event.accept(state, run.journal.header, journal)
    except RunError as error:
        if error.code is Business.TriggerRateLimited:
            emit("trigger_rate_limited", event.facts | error.details)
        target = event.target_ref or None
        refusal = without_none(target_ref=target, runtime_error_code=error.code)
        emit("trigger_event_refused", event.facts | error.details | refusal)
        error.details |= without_none(selected_ref=target)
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


async def invoke(call: Invocation) -> Value:
    """Runs a callee of any kind in a frame of its own."""
    frame = _new_frame(call)
    try:
        return await _run(frame, call)
    except RunError as error:
        raise await frame.failed(error) from None


async def _run(frame: Frame, call: Invocation) -> Value:
    target = call.target
    if frame.depth > MAX_DEPTH:
        raise RunError(Authority.InvocationDepthLimitExceeded, f"Calls nest deeper than {MAX_DEPTH} levels.")
    if isinstance(target, air.Agent):
        from touba_core.runtime.agents.loop import run_agent

        result = await run_agent(frame, target, call.arguments)
    else:
        _pass_arguments(frame, call)
        if isinstance(target, air.Tool):
            await frame.reached()
            from touba_core.runtime.tools.dispatch import call_tool

            return await call_tool(frame, target)
        result = await _run_body(frame, target)
    await frame.branch.check_secrets(result, Authority.SecretValueInResult, f"the result of `{target.name}`")
    return result


def _new_frame(call: Invocation) -> Frame:
    frame = Frame(call.branch.run, call.branch, call.target, invoke, call.caller, call.call_event_id)
    if caller := call.caller:
        frame.depth = caller.depth + 1
        frame.agent = caller.definition if isinstance(caller.definition, air.Agent) else caller.agent
        frame.agent_invocation_id = caller.agent_invocation_id
    return frame


def _pass_arguments(frame: Frame, call: Invocation) -> None:
    target, caller = call.target, call.caller
    names = [parameter.name for parameter in inputs_of(target)]
    if call.arguments or caller is None:
        frame.values = dict(zip(names, call.arguments, strict=False))
        frame.outside_names = set() if caller else set(names)
    else:
        frame.values = {name: caller.values[name] for name in names if name in caller.values}
        frame.outside_names = caller.outside_names.intersection(names)
    if len(call.arguments) > len(names):
        codes = {air.Strategy: Business.StrategyInputTypeMismatch, air.Tool: Business.ToolInputSchemaInvalid}
        raise RunError(
            codes.get(type(target), Business.RuntimeFailure), f"`{target.name}` got too many arguments."
        )
    if isinstance(target, air.Strategy) and (
        mismatch := frame.run.program.types.arguments_mismatch(frame.values, inputs_of(target), "arguments")
    ):
        raise mismatch.error(Business.StrategyInputTypeMismatch, f"The arguments do not fit `{target.name}`")


async def _run_body(frame: Frame, target: air.Function | air.Skill | air.Strategy) -> Value:
    program = frame.run.program
    graph = program.graphs.get(
        target.body_graph_ref if isinstance(target, air.Function) else target.flow_graph_ref
    )
    # A graph has its owner's permissions, so one that is borrowed from another declaration must not run.
    if graph is None or graph.owner_ref != target.id:
        raise RunError(Business.RuntimeFailure, f"The AIR has no graph for `{target.name}`.")
    frame.graph = graph
    result = await run_graph(frame, graph)
    if (output := output_of(target)) and (mismatch := program.types.mismatch(result, output, "value")):
        raise mismatch.error(
            Business.RuntimeFailure, f"`{target.name}` gave a value that is not of its declared type"
        )
    return result


async def run_graph(frame: Frame, graph: IndexedGraph) -> Value:
    frame.announce_scope()
    iterations: dict[str, int] = {}
    node: air.Node | None = graph.entry
    on_visit, stepper = frame.run.controls.on_visit, frame.run.controls.stepper
    while node is not None:
        frame.node = node
        if stepper:
            await stepper.reached(frame)
        if on_visit:
            on_visit(node.id, None)
        try:
            role = await _visit(frame, node, iterations)
        except RunError as error:
            raise await frame.failed(error) from None
        if on_visit and role:
            on_visit(node.id, role)
        node = graph.after(node, role) if role else None
    frame.exit_scope("success")
    return frame.result


async def _visit(frame: Frame, node: air.Node, iterations: dict[str, int]) -> air.EdgeRole | None:
    """Runs one node. Returns the role of the edge to take, or None to end the graph."""
    if isinstance(node, air.CallNode):
        return await calls.run_call(frame, node)
    await frame.check_budgets()
    match node.kind:
        case "bind":
            _bind(frame, node)
        case "branch":
            return _take_edge(frame, node, "branch_evaluated", _condition(frame, node))
        case "loop":
            return _loop(frame, node, iterations)
        case "give":
            frame.result = frame.value(node.arguments[0]) if node.arguments else NOTHING
            return None
        case "stop":
            frame.exit_scope("stopped")
            raise Stopped("explicit_stop")
        case "fallback":
            await calls.run_fallback(frame, node)
        case "user_interaction":
            await run_interaction(frame, node)
        case "human_approval":
            from touba_core.runtime.human.approvals import run_approval

            return await run_approval(frame, node)
        case "parallel_call":
            from touba_core.runtime.parallel import run_group

            return await run_group(frame, node)
        case _:
            assert_never(node)
    return "next"


def _bind(frame: Frame, node: air.BindNode) -> None:
    frame.bind(node.result_binding, frame.value(node.arguments[0]))
    if frame.traces("binding_created"):
        # A literal's handle contains its text, which could be a secret.
        handle = frame.run.host.secrets.redacted(node.arguments[0])
        frame.emit_here(
            "binding_created", {"binding": node.result_binding, "value_ref": handle, **frame.caller_facts}
        )


def _condition(frame: Frame, node: air.BranchNode | air.LoopNode) -> bool:
    return boolean(frame.value(node.condition_ref))


def _loop(frame: Frame, node: air.LoopNode, iterations: dict[str, int]) -> air.EdgeRole:
    index, limit = iterations.pop(node.id, 0), frame.run.options.max_loop_iterations
    if len(node.arguments) == 2:
        items = frame.evaluator.items(node.arguments[0], frame.values)
        if continues := index < len(items):
            frame.name(value_name(node.arguments[1]), items[index])
    else:
        continues = _condition(frame, node)
    if continues:
        if index >= limit:
            raise loop_limit_error(limit)
        iterations[node.id] = index + 1
    return _take_edge(frame, node, "loop_evaluated", continues, index)


def _take_edge(
    frame: Frame, node: air.BranchNode | air.LoopNode, event: str, holds: bool, index: int | None = None
) -> air.EdgeRole:
    role = air.exits_of(node)[0 if holds else 1]
    if frame.traces(event):
        facts = {"condition_result": holds, "selected_edge_role": role, "condition_ref": node.condition_ref}
        frame.emit_here(event, facts | without_none(iteration_index=index))
    return role
