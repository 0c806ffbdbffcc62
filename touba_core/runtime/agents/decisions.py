"""An agent's decisions: how one is read, and the JSON Schema and samples of those that it may make.

Whatever a provider or a host sends is untrusted.
"""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

from touba_core.air import model as air
from touba_core.manifest.samples import sample_value
from touba_core.runtime.errors import Provider, RunError
from touba_core.runtime.program import CallableDefinition, LoadedProgram, inputs_of, output_of
from touba_core.runtime.value_types import TEXT, Schemas, closed, just
from touba_core.runtime.values import Object, Value, without_none

Mode = Literal["summary", "capabilities", "finalization"]


SELECT = "select_capability"
OTHER_ACTIONS = ("answer_directly", "request_capabilities", "request_human_review", "cannot_complete")
_ONLY_IN: dict[str, Mode] = {"request_human_review": "capabilities", "cannot_complete": "finalization"}


class Decision(NamedTuple):
    """What an agent does next. A journal stores it as a list, so the order of the fields is fixed."""

    action: str
    source: str
    reason: str | None = None
    target_ref: str | None = None
    arguments: Value = None
    # The answer, or what a reviewer is shown.
    content: Value = None

    def facts(self, program: LoadedProgram) -> Object:
        """The keys for a trace event, which holds neither a reason nor a ref that a model made up."""
        is_known = self.target_ref in program.callables
        return without_none(
            action=None if self.action == SELECT else self.action,
            selected_ref=self.target_ref if is_known else None,
            selected_ref_unresolved=(self.action == SELECT and not is_known) or None,
            decision_source=self.source,
            arguments_present=self.arguments is not None or None,
            reason_present=self.has_reason,
        )

    @property
    def has_reason(self) -> bool | None:
        return bool(self.reason) or None


def violation(problem: str) -> RunError:
    return RunError(Provider.AgentDecisionProviderSchemaViolation, f"The decision is not valid: {problem}.")


def _first(answer: Object, *keys: str) -> Any:
    return next((answer[key] for key in keys if answer.get(key) is not None), None)


def provider_decision(answer: Value, mode: Mode) -> Decision:
    """Reads a provider's answer, or raises if it is not a decision that this mode allows."""
    if not isinstance(answer, dict):
        raise violation("it is not an object")
    if any(not isinstance(answer.get(key, ""), str) for key in ("reason", "source")):
        raise violation("`reason` and `source` must be strings")
    action = answer["action"] if answer.get("action") in OTHER_ACTIONS else SELECT
    if _ONLY_IN.get(action, mode) != mode:
        raise violation(f"`{action}` is allowed only in the mode `{_ONLY_IN[action]}`")
    decision = Decision(action, "decision_provider", answer.get("reason"))
    if action == "answer_directly":
        if answer.keys().isdisjoint({"result", "direct_answer"}):
            raise violation("`answer_directly` needs a `result`")
        return decision._replace(content=_first(answer, "result", "direct_answer"))
    if action == "request_human_review":
        if not isinstance(prompt := _first(answer, "review_prompt", "prompt", "context"), str | dict | None):
            raise violation("`review_prompt` must be a string or an object")
        return decision._replace(content=prompt)
    if action == "cannot_complete" and not (decision.reason or "").strip():
        raise violation("`cannot_complete` needs a `reason`")
    if action != SELECT:
        return decision
    target = _first(answer, "target_ref", "capability_ref", "use_ref")
    if not isinstance(target, str) or not target.strip():
        raise violation("it has neither a known `action` nor a `target_ref`")
    return decision._replace(target_ref=target, arguments=answer.get("arguments"))


def host_decision(given: Value) -> Decision | None:
    """Reads a fixed decision. None unless it is a ref or `{target_ref, arguments?, reason?, source?}`."""
    answer = {"target_ref": given} if isinstance(given, str) else given
    if not isinstance(answer, dict) or "target_ref" not in answer:
        return None
    if any(not isinstance(answer.get(key, ""), str) for key in ("target_ref", "reason", "source")):
        return None
    source = answer.get("source") or "host_decision"
    return Decision(SELECT, source, answer.get("reason"), answer["target_ref"], answer.get("arguments"))


# With the keys that each takes.
_OTHER_ACTION: dict[Mode, tuple[str, list[str]]] = {
    "summary": ("request_capabilities", []),
    "capabilities": ("request_human_review", ["review_prompt"]),
    "finalization": ("cannot_complete", ["reason"]),
}


def _targets(program: LoadedProgram, agent: air.Agent) -> list[CallableDefinition]:
    return [program.callables[ref] for ref in dict.fromkeys(agent.uses) if ref in program.callables]


def decision_schema(
    program: LoadedProgram, agent: air.Agent, mode: Mode, *, is_played: bool = False
) -> Object:
    """Builds the JSON Schema of the decisions that a mode allows.

    A model is offered a selection only with the catalogue. The author of a rehearsal knows the catalogue
    already.
    """
    schemas = Schemas(program.types)
    output = output_of(agent)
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
            for target in _targets(program, agent)
        )
    action, texts = _OTHER_ACTION[mode]
    forms.append({"action": just(action), **dict.fromkeys(texts, TEXT)})
    return schemas.document({"anyOf": list(map(closed, forms))})


def sample_decisions(
    program: LoadedProgram, agent: air.Agent, mode: Mode, scope: Object, observations: list[Object]
) -> list[Object]:
    """Builds a valid sample of each decision. First comes an unused capability, or else an answer."""
    types = program.types

    def value(type_ref: str | None, *at_hand: object) -> object:
        fitting = (one for one in at_hand if type_ref is None or not types.mismatch(one, type_ref, ""))
        return next(
            (one for one in fitting if one is not None), sample_value(type_ref or "builtin:Text", types)
        )

    def selection(target: CallableDefinition) -> Object:
        arguments = {one.name: value(one.type_ref, scope.get(one.name)) for one in inputs_of(target)}
        return {"action": SELECT, "target_ref": target.id, "arguments": arguments}

    results = [seen["value"] for seen in reversed(observations) if "target_ref" in seen]
    used = {seen.get("target_ref") for seen in observations}
    selections = [] if mode == "finalization" else list(map(selection, _targets(program, agent)))
    action, texts = _OTHER_ACTION[mode]
    return [
        *(one for one in selections if one["target_ref"] not in used),
        {"action": "answer_directly", "result": value(output_of(agent), *results)},
        *(one for one in selections if one["target_ref"] in used),
        {"action": action, **dict.fromkeys(texts, "sample")},
    ]
