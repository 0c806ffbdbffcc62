"""The shape of a declaration: its AIR without places, prose, and the names of declarations and locals.

Two entries whose declarations have the same shapes, joined in the same way, do the same in every run.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import Any, NamedTuple

from touba_core.air import model as air
from touba_core.air.traversal import reachable
from touba_core.base.refs import REF_PATTERN, LiteralHandle, name_of, ref_kind, value_handle
from touba_core.manifest.model import Manifest

# The values of these keys are an author's text, even where they look like refs.
_VERBATIM = frozenset(
    {"literal_text", "default", "approval_policy", "event", "payload", "required_capabilities"}
    | {"description", "responsibility", "source_ref"}
)
_WITHOUT_EFFECT = frozenset({"source_ref", "trace_point_refs", "description", "responsibility", "use_refs"})
# The host tells these apart by their refs, so one is never the same as another of its shape.
_KINDS_WITH_IDENTITY = ("tool", "agent", "memory")
_LOCAL = value_handle("")


class Shape(NamedTuple):
    # JSON in which each ref is replaced by its index in `refs`, and each local by a number.
    text: str
    # The declaration itself, and then those that it names.
    refs: tuple[str, ...]
    # The locals' names by their numbers, if a call without arguments may take one by its name.
    named_locals: tuple[str, ...] = ()


def _rewritten(
    value: Any, rewrite: Callable[[str, str], str], dropped: frozenset[str] = frozenset(), key: str = ""
) -> Any:
    """Copies dumped AIR, passing each string that may hold a ref or a local to `rewrite` with its key."""
    if isinstance(value, str):
        is_text = key in _VERBATIM or LiteralHandle.parse(value) is not None
        return value if is_text else rewrite(key, value)
    if isinstance(value, list):
        return [_rewritten(one, rewrite, dropped, key) for one in value]
    if not isinstance(value, dict):
        return value
    inherited = key if key in _VERBATIM else ""
    return {
        name: _rewritten(one, rewrite, dropped, name if name == "timeout_ms_ref" else inherited or name)
        for name, one in value.items()
        # A default's fields and a payload's parameters may have any name.
        if name not in dropped or key == "default" or (key == "payload" and isinstance(one, str))
    }


def shape_of(definition: air.Definition, graph: air.Graph | None) -> Shape:
    refs, locals_ = {definition.id: 0}, dict[str, int]()
    # Callers, fallbacks and events give arguments by name.
    parameters = {one.name for one in parameters_of(definition)}

    def local(name: str) -> str:
        return name if name in parameters else f"#{locals_.setdefault(name, len(locals_))}"

    def numbered(key: str, text: str) -> str:
        if key == "result_binding":
            return local(text)
        before, is_local, name = text.partition(_LOCAL)
        if is_local:
            return before + value_handle(local(name))
        return REF_PATTERN.sub(lambda ref: f"{ref[1]}#{refs.setdefault(ref[0], len(refs))}", text)

    # Which callers an agent accepts depends on the entry, so `Shapes.fingerprint` adds that.
    parts = [definition.model_dump(exclude={"name", "callable_by"}), graph and graph.model_dump()]
    if graph and isinstance(definition, air.Skill | air.Strategy):
        # In a body, a `uses` line only permits what a statement does.
        called = dict.fromkeys(map(air.target_of, graph.nodes))
        parts[0] = {**(parts[0] or {}), "uses": [target for target in called if target in definition.uses]}
    text = json.dumps(_rewritten(parts, numbered, _WITHOUT_EFFECT))
    return Shape(text, tuple(refs), tuple(locals_) if _called_without_arguments(graph) else ())


def _called_without_arguments(graph: air.Graph | None) -> list[str]:
    """The targets of the fallbacks and the bare calls, whose parameters take the locals of the same names."""
    return [
        node.target_ref
        for node in (graph.nodes if graph else ())
        if isinstance(node, air.CallingNode) and (node.kind == "fallback" or not node.arguments)
    ]


def parameters_of(definition: air.Definition | None) -> list[air.Input]:
    signature: air.Signature | None = getattr(definition, "signature", None)
    return signature.inputs if signature else []


def binding_terms(manifest: Manifest | None, tool: str) -> Hashable:
    """The parts of a tool's binding that decide whether a call is a write, and when it is made."""
    binding = manifest.bindings.get(tool) if manifest else None
    if binding is None:
        return None
    parts = {"effect_contract", "approval_policy", "payload_constraints"}
    return json.dumps(binding.model_dump(include=parts), sort_keys=True)


def definitions_in(document: air.Document) -> Iterator[air.Definition]:
    return (definition for _, array in document.definitions for definition in array)


def with_renames(document: air.Document, renames: Mapping[str, str]) -> air.Document:
    """The document as it would be with these refs changed. It is the same object if none of them occurs."""
    if not any(definition.id in renames for definition in definitions_in(document)):
        return document

    def renamed(_: str, text: str) -> str:
        return REF_PATTERN.sub(lambda ref: renames.get(ref[0], ref[0]), text)

    dumped = _rewritten(document.model_dump(), renamed)
    for definition in (one for array in dumped["definitions"].values() for one in array):
        definition["name"] = name_of(definition["id"])
    return air.Document.model_validate(dumped)


class Shapes:
    """The shapes of one document's declarations, each made when it is first needed."""

    def __init__(self, document: air.Document) -> None:
        self.definitions = {definition.id: definition for definition in definitions_in(document)}
        self._graphs = {graph.owner_ref: graph for graph in document.execution_graphs}
        self._shapes: dict[str, Shape] = {}

    def of(self, ref: str) -> Shape:
        if ref not in self._shapes:
            # A `uses` line may name another module's trigger, which is not linked.
            definition = self.definitions.get(ref)
            self._shapes[ref] = (
                shape_of(definition, self._graphs.get(ref)) if definition else Shape("", (ref,))
            )
        return self._shapes[ref]

    def closure(self, entry: str) -> list[str]:
        """An entry, and every declaration on which a run of it depends, types and constants included."""
        return reachable([entry], lambda ref: self.of(ref).refs)

    def fingerprint(self, entry: str) -> Hashable:
        """A value that two entries share only if their sources make them do the same."""
        numbers = {ref: number for number, ref in enumerate(self.closure(entry))}

        def part(ref: str) -> Hashable:
            shape, definition = self.of(ref), self.definitions.get(ref)
            callers = definition.callable_by if isinstance(definition, air.Agent) else []
            taken_by_name = {
                one.name
                for target in _called_without_arguments(self._graphs.get(ref))
                for one in parameters_of(self.definitions.get(target))
            }
            return (
                ref if ref_kind(ref) in _KINDS_WITH_IDENTITY else None,
                shape.text,
                tuple((at, name) for at, name in enumerate(shape.named_locals) if name in taken_by_name),
                tuple(numbers[named] for named in shape.refs),
                frozenset(numbers[one.caller_ref] for one in callers if one.caller_ref in numbers),
            )

        return tuple(map(part, numbers))
