"""Starts a callee of any kind in a frame of its own."""

from __future__ import annotations

from touba_core.air import model as air
from touba_core.runtime.agents.entering import run_agent
from touba_core.runtime.codes import Authority, Business
from touba_core.runtime.endings import RunError
from touba_core.runtime.frame import Call, Frame
from touba_core.runtime.graphs import run_graph
from touba_core.runtime.program import inputs_of, output_of
from touba_core.runtime.tools.calling import call_tool
from touba_core.runtime.values import Value

MOST_DEPTH = 64


async def invoke(call: Call) -> Value:
    frame = _frame(call)
    try:
        return await _run(frame, call)
    except RunError as error:
        raise await frame.failed(error) from None


async def _run(frame: Frame, call: Call) -> Value:
    target = call.target
    if frame.depth > MOST_DEPTH:
        raise RunError(Authority.InvocationDepthLimitExceeded, f"Calls nest deeper than {MOST_DEPTH} levels.")
    if isinstance(target, air.Agent):
        result = await run_agent(frame, target, call.arguments)
    else:
        _pass_arguments(frame, call)
        if isinstance(target, air.Tool):
            await frame.reached()
            return await call_tool(frame, target)
        result = await _run_body(frame, target)
    await frame.branch.vet(result, Authority.SecretValueInResult, f"the result of `{target.name}`")
    return result


def _frame(call: Call) -> Frame:
    frame = Frame(call.branch.run, call.branch, call.target, call.caller, call.call_event_id)
    if caller := call.caller:
        frame.depth = caller.depth + 1
        frame.agent = caller.definition if isinstance(caller.definition, air.Agent) else caller.agent
        frame.agent_invocation_id = caller.agent_invocation_id
    return frame


def _pass_arguments(frame: Frame, call: Call) -> None:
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
        wrong := frame.run.program.types.arguments_mismatch(frame.values, inputs_of(target), "arguments")
    ):
        raise wrong.error(Business.StrategyInputTypeMismatch, f"The arguments do not fit `{target.name}`")


async def _run_body(frame: Frame, target: air.Function | air.Skill | air.Strategy) -> Value:
    program = frame.run.program
    graph = program.graphs.get(
        target.body_graph_ref if isinstance(target, air.Function) else target.flow_graph_ref
    )
    # The rights of a graph are its owner's, so one that is borrowed from another declaration must not run.
    if graph is None or graph.owner_ref != target.id:
        raise RunError(Business.RuntimeFailure, f"The AIR has no graph for `{target.name}`.")
    frame.graph = graph
    result = await run_graph(frame, graph)
    if (output := output_of(target)) and (wrong := program.types.mismatch(result, output, "value")):
        raise wrong.error(Business.RuntimeFailure, f"`{target.name}` gave another type than it declares")
    return result
