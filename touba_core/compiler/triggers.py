"""Lowers a trigger."""

from __future__ import annotations

from touba_core.air import model as air
from touba_core.compiler.data import identity
from touba_core.compiler.source import Source, written_out
from touba_core.semantics.declarations.triggers import payload_map, payload_path
from touba_core.syntax import tree
from touba_core.syntax.strings import trimmed

_MOST_PAYLOAD_BYTES = 65536


def trigger(source: Source, declaration: tree.Trigger) -> air.Trigger:
    (event,), (runs,) = declaration.every(tree.Event), declaration.every(tree.Runs)
    (limits,) = declaration.every(tree.Limits)
    target = source.symbol(source.ref(runs.target))
    by_name = {line.name.text: line for line in declaration.every(tree.With)}
    lines = [by_name[parameter.name] for parameter in target.parameters]
    return air.Trigger(
        **identity(source, declaration),
        event=_event(source, event),
        target_ref=str(target.ref),
        target_kind="strategy",
        arguments=[
            air.TriggerArgument(
                input=line.name.text, value_ref=source.handle(line.value), source_ref=source.loc(line)
            )
            for line in lines
            if isinstance(line.value, tree.Scalar | tree.Name)
        ],
        payload=_payload(source, lines),
        limits=air.TriggerLimits(
            **{setting.name.text: int(written_out(setting.value)) for setting in limits.settings},
            source_ref=source.loc(limits),
        ),
    )


def _event(source: Source, event: tree.Event) -> air.TriggerEvent:
    text = written_out(event.text)
    value = f"{event.method.text.upper()} {trimmed(text)}" if event.method else text
    return air.TriggerEvent(kind=event.kind.text, value=value, source_ref=source.loc(event))


def _payload(source: Source, lines: list[tree.With]) -> air.Payload | None:
    first = next((line for line in lines if payload_path(line.value)), None)
    if first is None:
        return None
    return air.Payload(
        format="json",
        content_types=["application/json"],
        max_bytes=_MOST_PAYLOAD_BYTES,
        map=payload_map(lines),
        source_ref=source.loc(first),
    )
