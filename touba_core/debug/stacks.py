"""The stack and variables of a stopped thread. They are copies, since a handler may finish meanwhile."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from touba_core.air import model as air
from touba_core.compiler.checked_item import type_ref
from touba_core.debug.evaluation import PROSE, Variable
from touba_core.debug.source_map import SourceMap, Spot
from touba_core.runtime.agents.decisions import SELECT, Decision
from touba_core.runtime.frame import AgentState, Frame
from touba_core.runtime.program import CallableDefinition, LoadedProgram, inputs_of, output_of
from touba_core.runtime.run import Run
from touba_core.runtime.state.exchanges import Exchange
from touba_core.runtime.values import Object, Value
from touba_core.semantics.facts import Local

_DECIDED = {
    "answer_directly": "has its answer",
    "request_capabilities": "asks for its capabilities",
    "request_human_review": "asks for a review",
    "cannot_complete": "gives up",
}
# How many characters of a prompt or a reply one variable has.
_ROW = 1000


class VariableScope(NamedTuple):
    name: str
    variables: list[Variable]


class StackFrame(NamedTuple):
    name: str
    spot: Spot
    depth: int
    locals: Mapping[str, Local]
    values: Object
    # The scopes other than its locals.
    details: list[VariableScope]
    # Set for the frame of an agent.
    invocation_id: str | None

    @property
    def scopes(self) -> list[VariableScope]:
        variables = [
            Variable(name, self.values[name], type_ref(local.type), name)
            for name, local in self.locals.items()
        ]
        return [VariableScope("Locals", variables), *self.details]


def stack_of(innermost: Frame, sources: SourceMap) -> list[StackFrame]:
    """A thread's frames, innermost first. A tool has no statements, so its call is part of its caller's."""
    stack, details = [], []
    frame: Frame | None = innermost
    if isinstance(tool := innermost.definition, air.Tool) and innermost.caller:
        details = [VariableScope(f"Call of {tool.name}", list(_arguments(tool, innermost.values).values()))]
        frame = innermost.caller
    while frame:
        if frame.agent_state:
            details += _agent_scopes(frame.agent_state)
        visible = {name: local for name, local in _locals(frame, sources).items() if name in frame.values}
        values = {name: frame.values[name] for name in visible}
        spot = sources.place_of(frame)
        invocation = frame.agent_invocation_id if frame.agent_state else None
        stack.append(
            StackFrame(frame.definition.name, spot, frame.depth, visible, values, details, invocation)
        )
        frame, details = frame.caller, []
    return stack


def _locals(frame: Frame, sources: SourceMap) -> Mapping[str, Local]:
    """The locals visible in a frame. An agent with no interface works on those of its caller."""
    if frame.agent_state and frame.definition.signature is None and frame.caller:
        return _locals(frame.caller, sources)
    return sources.place_of(frame).locals


def _arguments(target: CallableDefinition | None, given: Object) -> dict[str, Variable]:
    types = {parameter.name: parameter.type_ref for parameter in inputs_of(target)} if target else {}
    return {name: Variable(name, given[name], ref) for name, ref in types.items() if name in given}


def _agent_scopes(state: AgentState) -> list[VariableScope]:
    program = state.frame.run.program
    seen = [_observation(program, index, one) for index, one in enumerate(state.observations)]
    decided = list(_decision(state, state.decision)) if state.decision else []
    return [*([VariableScope("Decision", decided)] if decided else []), VariableScope("Observations", seen)]


def _observation(program: LoadedProgram, index: int, seen: Object) -> Variable:
    if (target := program.callables.get(seen.get("target_ref", ""))) is None:
        return Variable(f"[{index}] review", seen["value"])
    result = Variable("result", seen["value"], output_of(target) or "")
    parts = {"result": result, "arguments": _arguments(target, seen["arguments"])}
    return Variable(f"[{index}] {target.name}", parts)


def _decision(state: AgentState, decision: Decision) -> Iterator[Variable]:
    yield Variable("action", decision.action, PROSE)
    if decision.action == SELECT:
        target = state.frame.run.program.callables.get(decision.target_ref or "")
        yield (
            Variable("capability", target.name, PROSE)
            if target
            else Variable("capability", decision.target_ref)
        )
        if (given := decision.arguments) is not None:
            # Arguments that do not match the parameters are shown as the model gave them.
            typed: Value = _arguments(target, given) if isinstance(given, dict) else None
            yield Variable("arguments", typed if typed and len(typed) == len(given) else given)
    elif decision.content is not None:
        is_answer = decision.action == "answer_directly"
        answer_type = (output_of(state.agent) or "") if is_answer else ""
        yield Variable("result" if is_answer else "prompt", decision.content, answer_type)
    if decision.reason:
        yield Variable("reason", decision.reason)


def decision_text(state: AgentState) -> str | None:
    if (decision := state.decision) is None:
        return None
    if decision.action != SELECT:
        return f"{state.agent.name} {_DECIDED[decision.action]}"
    target = state.frame.run.program.callables.get(decision.target_ref or "")
    return f"{state.agent.name} chose {target.name if target else 'something that the program lacks'}"


def exchanges_scope(exchanges: list[Exchange]) -> VariableScope:
    return VariableScope("Model exchanges", [_exchange(index, one) for index, one in enumerate(exchanges)])


def _exchange(index: int, exchange: Exchange) -> Variable:
    notes = {"usage": exchange.usage, "problem": exchange.problem, "not kept": exchange.omission}
    parts = [Variable(name, text, PROSE) for name, text in notes.items() if text]
    if exchange.reply is not None:
        parts.append(_passage("reply", exchange.reply))
    parts.append(Variable("prompt", [_passage(role, text) for role, text in exchange.prompt]))
    return Variable(f"[{index}] {exchange.model}", {part.name: part for part in parts})


def _passage(name: str, text: str) -> Variable:
    """A text as a variable. An editor shows one line of a value, so a longer text expands into rows."""
    rows = [line[at : at + _ROW] for line in text.split("\n") for at in range(0, len(line) or 1, _ROW)]
    if len(rows) == 1:
        return Variable(name, text, PROSE)
    return Variable(name, [Variable(str(number), row, PROSE) for number, row in enumerate(rows, 1)])


def budgets(run: Run, used: Mapping[str, int]) -> VariableScope:
    limits = {kind: limit.value for kind, limit in run.limits.items()}
    texts = {
        kind: f"{max(limits[kind] - count, 0)} left of {limits[kind]}"
        if kind in limits
        else f"{count} used, no limit"
        for kind, count in used.items()
    }
    return VariableScope("Budgets", [Variable(kind, text, PROSE) for kind, text in texts.items()])
