"""How an agent's capabilities are described to whoever decides for it."""

from __future__ import annotations

import re

from touba_core.air import model as air
from touba_core.air.loader.type_refs import innermost, written
from touba_core.runtime.program import Callable, Program, inputs_of, output_of
from touba_core.runtime.typecheck import Types
from touba_core.runtime.values import Object, taken_in, without_none

_LONGEST_DESCRIPTION = 1000
_MOST_KEYWORDS = 16
# Records may share records, and each is written out wherever it stands.
_MOST_FIELDS = 5000
_WORD = re.compile(r"[A-Z]+(?![a-z])[0-9]*|[A-Z]?[a-z0-9]+")


def descriptor(program: Program, ref: str) -> Object:
    target = program.callables.get(ref)
    if target is None:
        kind, name = ref.partition(":")[0], ref.rpartition("/")[2]
        undescribed = {"description_source": "absent", "source_description_present": False}
        return {
            "target_ref": ref,
            "kind": kind,
            "name": name,
            **undescribed,
            "uses": [],
            "memory_accesses": [],
        }
    source, text = _description(program, target)
    text = " ".join(text.split())[:_LONGEST_DESCRIPTION]
    words = (word.lower() for word in _WORD.findall(f"{target.name} {text}") if len(word) > 1)
    uses = target.uses if isinstance(target, air.Skill | air.Strategy | air.Agent) else []
    tool = target if isinstance(target, air.Tool) else None
    agent = target if isinstance(target, air.Agent) else None
    return without_none(
        target_ref=ref,
        kind=program.kind_of(ref),
        name=target.name,
        description=text,
        description_source=source,
        source_description_present=source == "source",
        selection_keywords=list(dict.fromkeys(words))[:_MOST_KEYWORDS],
        responsibility=agent and agent.responsibility,
        input_count=len(inputs_of(target)),
        output_type=output_of(target),
        signature=signature_descriptor(program.types, target.signature),
        uses=uses,
        uses_count=len(uses) or None,
        uses_kinds=sorted({used.partition(":")[0] for used in uses}) or None,
        callable_by=agent
        and [{"caller_ref": rule.caller_ref, "caller_kind": rule.caller_kind} for rule in agent.callable_by],
        required_capabilities=(tool and tool.required_capabilities) or None,
        required_secret_handles=(tool and tool.required_secrets) or None,
        memory_accesses=[
            {"memory_ref": one.memory_ref, "access": one.access}
            for one in (tool.memory_accesses if tool else ())
        ],
    )


def _description(program: Program, target: Callable) -> tuple[str, str]:
    if target.description and target.description.strip():
        return "source", target.description
    if isinstance(target, air.Agent):
        return "responsibility", target.responsibility
    takes = ", ".join(f"{one.name} as {written(one.type_ref)}" for one in inputs_of(target)) or "nothing"
    gives = written(output_of(target) or "nothing")
    return "generated", f"The {program.kind_of(target.id)} {target.name} takes {takes} and gives {gives}."


def signature_descriptor(types: Types, signature: air.Signature | None) -> Object | None:
    if signature is None:
        return None
    room = iter(range(_MOST_FIELDS))

    def shape(type_ref: str, around: tuple[str, ...] = ()) -> Object:
        declared = types.get(innermost(type_ref))
        if declared is None or declared.id in around:
            return {}
        if declared.variants:
            return {"enum_values": [variant.name for variant in declared.variants]}
        return {
            "fields": [
                field(one, (*around, declared.id)) for one, _ in zip(declared.fields, room, strict=False)
            ]
        }

    def field(one: air.RecordField, around: tuple[str, ...]) -> Object:
        constraints = one.constraints and taken_in(one.constraints.model_dump())
        return without_none(name=one.name, type_ref=one.type_ref, constraints=constraints) | shape(
            one.type_ref, around
        )

    inputs = [{"name": one.name, "type_ref": one.type_ref, **shape(one.type_ref)} for one in signature.inputs]
    output = {f"output_{key}": value for key, value in shape(signature.output_type or "").items()}
    return without_none(inputs=inputs, output_type=signature.output_type) | output


def description_quality(descriptors: list[Object]) -> Object:
    sources = [one["description_source"] for one in descriptors]
    missing = [one["target_ref"] for one in descriptors if not one["source_description_present"]]
    return without_none(
        capability_count=len(descriptors),
        **{
            f"{source}_description_count": sources.count(source)
            for source in ("source", "generated", "responsibility", "absent")
        },
        missing_source_description_count=len(missing),
        missing_source_description_refs=missing or None,
        production_recommendation="add_source_descriptions_for_agentic_selection"
        if missing
        else "source_descriptions_complete",
    )
