"""A program's declarations in AIR, lowered as they are needed, and the node that stands for each."""

from __future__ import annotations

from collections.abc import Iterator

from touba_core.air import model as air
from touba_core.base.places import Ref, Span
from touba_core.compiler.declarations import Lowered
from touba_core.compiler.locations import source_root
from touba_core.compiler.modules import ModuleLowering
from touba_core.ide.graphs.drawing import Node
from touba_core.project.module import Item
from touba_core.project.program import Program
from touba_core.syntax import tree

_WITH_A_SIGNATURE = air.Function | air.Tool | air.Skill | air.Agent | air.Strategy
_WRAPPERS = {"list": "List of ", "optional": "Optional of "}


class Declarations:
    def __init__(self, program: Program) -> None:
        root = source_root(program)
        self.program = program
        self._modules = {name: ModuleLowering(module, root) for name, module in program.modules.items()}
        self._lowered: dict[Ref, Lowered] = {}

    def item(self, ref: Ref) -> Item:
        item = self.program.declaration(ref)
        assert item is not None
        return item

    def lowered(self, ref: Ref) -> Lowered:
        if ref not in self._lowered:
            self._lowered[ref] = self._modules[ref.module].declaration(ref.name)
        return self._lowered[ref]

    def tool_approval(self, ref: Ref | None) -> air.ApprovalPolicy | None:
        definition = self.lowered(ref).definition if ref and ref.kind == "tool" else None
        return definition.approval_policy if isinstance(definition, air.Tool) else None

    def node(self, ref: Ref) -> Node:
        item, definition = self.item(ref), self.lowered(ref).definition
        assert isinstance(item.node, tree.Declaration)
        return Node(
            id=str(ref),
            kind=ref.kind,
            label=ref.name,
            owner=ref,
            head=Span.of(item.node.name),
            extent=Span(0, len(item.chunk.text)),
            note=definition.event.value if isinstance(definition, air.Trigger) else None,
            details=tuple(_details(definition)),
            target=ref,
            needs_approval=self.tool_approval(ref) is not None,
        )


def ref_of(identity: str) -> Ref:
    ref = Ref.parse(identity)
    assert ref is not None
    return ref


def approval_of_tool(policy: air.ApprovalPolicy) -> str:
    return f"Each call needs the approval of {policy.role or 'a person'}."


def _details(definition: air.Definition) -> Iterator[str]:
    if isinstance(definition, air.Trigger):
        yield f"on {definition.event.kind} {definition.event.value}"
        yield f"max_runs_per_day as {definition.limits.max_runs_per_day}"
    if not isinstance(definition, _WITH_A_SIGNATURE):
        return
    if definition.description:
        yield definition.description
    if isinstance(definition, air.Agent):
        yield f"Responsibility: {definition.responsibility}"
    if signature := definition.signature:
        if signature.inputs:
            yield "takes " + ", ".join(f"{one.name} as {_written(one.type_ref)}" for one in signature.inputs)
        if signature.output_type:
            yield f"gives {_written(signature.output_type)}"
    if isinstance(definition, air.Tool):
        if definition.required_capabilities:
            yield f"requires {', '.join(definition.required_capabilities)}"
        if definition.required_secrets:
            yield f"secrets {', '.join(definition.required_secrets)}"
        if definition.approval_policy is not None:
            yield approval_of_tool(definition.approval_policy)
    elif not isinstance(definition, air.Function):
        for scope in definition.memory_scopes:
            yield f"memory {ref_of(scope.memory_ref).name} {scope.access}"


def _written(type_ref: str) -> str:
    *wrappers, _, name = type_ref.split(":")
    return "".join(_WRAPPERS[wrapper] for wrapper in wrappers) + name.rpartition("/")[2]
