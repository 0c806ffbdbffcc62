"""The decisions that an agent may make now, as a JSON Schema and as samples."""

from __future__ import annotations

from touba_core.manifest.samples import sample_value
from touba_core.runtime.agents.decisions import SELECT
from touba_core.runtime.agents.state import AgentState, Mode
from touba_core.runtime.program import Callable, inputs_of, output_of
from touba_core.runtime.schemas import TEXT, Schemas, closed, just
from touba_core.runtime.values import Object

# With the keys that each takes.
_OTHER_ACTION: dict[Mode, tuple[str, list[str]]] = {
    "summary": ("request_capabilities", []),
    "capabilities": ("request_human_review", ["review_prompt"]),
    "finalization": ("cannot_complete", ["reason"]),
}


def _targets(state: AgentState) -> list[Callable]:
    callables = state.frame.run.program.callables
    return [callables[ref] for ref in dict.fromkeys(state.agent.uses) if ref in callables]


def decision_schema(state: AgentState, mode: Mode, *, is_played: bool = False) -> Object:
    """A model is offered a selection only with the catalogue. An author knows the catalogue already."""
    schemas = Schemas(state.frame.run.program.types)
    output = output_of(state.agent)
    forms: list[Object] = [
        {"action": just("answer_directly"), "result": schemas.of(output) if output else TEXT}
    ]
    if mode == "capabilities" or (is_played and mode == "summary"):
        forms += (
            {
                "action": just(SELECT),
                "target_ref": just(target.id),
                "arguments": schemas.arguments(inputs_of(target)),
            }
            for target in _targets(state)
        )
    action, texts = _OTHER_ACTION[mode]
    forms.append({"action": just(action), **dict.fromkeys(texts, TEXT)})
    return schemas.document({"anyOf": list(map(closed, forms))})


def sample_decisions(state: AgentState, mode: Mode) -> list[Object]:
    """The likeliest comes first: a capability that has not been used yet, or else an answer."""
    types, scope = state.frame.run.program.types, state.frame.values

    def value(type_ref: str | None, *at_hand: object) -> object:
        fitting = (one for one in at_hand if type_ref is None or not types.mismatch(one, type_ref, ""))
        return next(
            (one for one in fitting if one is not None), sample_value(type_ref or "builtin:Text", types)
        )

    def selection(target: Callable) -> Object:
        arguments = {one.name: value(one.type_ref, scope.get(one.name)) for one in inputs_of(target)}
        return {"action": SELECT, "target_ref": target.id, "arguments": arguments}

    results = [seen["value"] for seen in reversed(state.observations) if "target_ref" in seen]
    used = {seen.get("target_ref") for seen in state.observations}
    selections = [] if mode == "finalization" else list(map(selection, _targets(state)))
    action, texts = _OTHER_ACTION[mode]
    return [
        *(one for one in selections if one["target_ref"] not in used),
        {"action": "answer_directly", "result": value(output_of(state.agent), *results)},
        *(one for one in selections if one["target_ref"] in used),
        {"action": action, **dict.fromkeys(texts, "sample")},
    ]
