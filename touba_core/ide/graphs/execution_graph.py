"""The execution graph of a strategy, skill or function. AIR gives its shape, and the source its labels."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import takewhile
from typing import assert_never

from touba_core.air import model as air
from touba_core.air.loader.type_syntax import type_as_source
from touba_core.base.cooperative import checkpoint
from touba_core.base.refs import Ref
from touba_core.base.spans import Span
from touba_core.compiler.checked_item import source_root
from touba_core.compiler.lower_declarations import Lowered, ModuleLowering
from touba_core.ide.graphs.drawing import Drawing, DrawnEdge, DrawnNode
from touba_core.project.byte_spans import ByteIndex
from touba_core.project.module import Item
from touba_core.project.program import Program
from touba_core.syntax import tree
from touba_core.syntax.chunk import Chunk, code_lines

_WITH_A_SIGNATURE = air.Function | air.Tool | air.Skill | air.Agent | air.Strategy


class Declarations:
    """A program's declarations in AIR, lowered as they are needed, and the node that stands for each."""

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
        checkpoint()
        if ref not in self._lowered:
            self._lowered[ref] = self._modules[ref.module].declaration(ref.name)
        return self._lowered[ref]

    def tool_approval(self, ref: Ref | None) -> air.ApprovalPolicy | None:
        definition = self.lowered(ref).definition if ref and ref.kind == "tool" else None
        return definition.approval_policy if isinstance(definition, air.Tool) else None

    def node(self, ref: Ref) -> DrawnNode:
        item, definition = self.item(ref), self.lowered(ref).definition
        assert isinstance(item.node, tree.Declaration)
        return DrawnNode(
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
            yield "takes " + ", ".join(
                f"{one.name} as {type_as_source(one.type_ref)}" for one in signature.inputs
            )
        if signature.output_type:
            yield f"gives {type_as_source(signature.output_type)}"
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


_WITH_CLAUSES = air.CallNode | air.ParallelNode | air.InteractionNode | air.ApprovalNode
_OUTCOME = re.compile(r"on\s+(rejected|expired)\b")
_CASE = re.compile(r"case\s+(.+)")
_WITH = re.compile(r"with\s+\w+\s+as\b\s*(.+)")
_EACH = re.compile(r"each\s")
_REFUSALS = ("rejected", "expired")


def flow_of(declarations: Declarations, owner: Ref) -> Drawing:
    """Draws a body. The declaration itself comes first, with an edge `start` to its first statement.

    If a run can go past the last statement, a node `end` comes last.
    """
    flow, header = _FlowBuilder(declarations, owner), declarations.node(owner)
    statements = {node.id: flow.node(node) for node in flow.graph.nodes}
    end = DrawnNode(f"end:{owner}", "end", "end", owner, header.head, extent=Span(0, 0))
    endings = list(flow.endings(end))
    edges = [DrawnEdge(header.id, flow.graph.entry_node_id, "start"), *flow.edges(statements), *endings]
    return Drawing("flow", [header, *statements.values(), *([end] if endings else [])], edges)


class _FlowBuilder:
    def __init__(self, declarations: Declarations, owner: Ref) -> None:
        graph = declarations.lowered(owner).graph
        assert graph is not None
        self.graph = graph
        self._declarations, self._owner = declarations, owner
        self._nodes = {node.id: node for node in graph.nodes}
        self._exits = {(edge.from_node_id, edge.role) for edge in graph.edges}
        self._families = {path.target_node_id: path.failure_family for path in graph.failure_paths}
        # AIR has a path for each line of a handler, but a run follows only the first.
        self._never_taken = {path.target_node_id for path in graph.failure_paths[1:]}
        self._item = declarations.item(owner)
        self._lines = _CodeLines(self._item.chunk)
        self._bytes = ByteIndex(declarations.program.modules[owner.module].file)

    def node(self, node: air.Node) -> DrawnNode:
        assert node.source_ref is not None
        start, end = (
            self._bytes.offset(byte) - self._item.offset
            for byte in (node.source_ref.start_byte, node.source_ref.end_byte)
        )
        first, *rest = self._lines.within(start, end)
        head = Span(start, min(first.end, end))
        texts = map(self._lines.text, rest if isinstance(node, _WITH_CLAUSES) else ())
        clauses = list(takewhile(lambda text: not _OUTCOME.match(text), texts))
        target = ref_of(called) if (called := air.target_of(node)) else None
        policy = self._declarations.tool_approval(target)
        label = self._lines.text(head)
        if node.kind == "bind" and label == node.result_binding:
            # `if present x as name` binds the name in a node of its own.
            label = f"bind {label}"
        return DrawnNode(
            id=node.id,
            kind=node.kind,
            label=label,
            owner=self._owner,
            head=head,
            extent=self._lines.with_margins(first, rest[-1] if rest else first),
            note=_note(node, clauses),
            details=(*clauses, *([approval_of_tool(policy)] if policy else []), *self._remarks(node)),
            target=target,
            needs_approval=policy is not None or node.kind == "human_approval",
        )

    def _remarks(self, node: air.Node) -> Iterator[str]:
        """What a run does that neither the source nor the edges say."""
        if node.id in self._never_taken:
            yield "Only the first line of a handler is followed."
        elif node.id in self._families:
            yield "A handler guards only the first call of its skill."
        elif node.kind == "human_approval":
            unhandled = (role for role in _REFUSALS if (node.id, role) not in self._exits)
            yield from (f"With no 'on {role}', that outcome stops the run." for role in unhandled)

    def edges(self, nodes: dict[str, DrawnNode]) -> Iterator[DrawnEdge]:
        for edge in self.graph.edges:
            # A `fallback` edge always doubles a `failure` edge.
            if edge.role == "fallback":
                continue
            source, target = nodes[edge.from_node_id], nodes[edge.to_node_id]
            label = _exit_label(self._nodes[source.id], edge.role)
            if edge.role == "failure":
                is_taken = target.id not in self._never_taken
                label = f"{self._families[target.id]} failure" if is_taken else "never taken"
            elif edge.role == "false" and _CASE.match(source.label) and not _CASE.match(target.label):
                # The last case is never tested, so no node would name it.
                label = self._lines.text(self._lines.before(target.head.start))
            yield DrawnEdge(source.id, target.id, edge.role, label)

    def endings(self, end: DrawnNode) -> Iterator[DrawnEdge]:
        for node in self.graph.nodes:
            # The last statement of a loop's body has a `loop_next` edge in place of its `next`.
            exits = air.exits_of(node)
            repeats = exits == ("next",) and (node.id, "loop_next") in self._exits
            if repeats or node.id in self._never_taken:
                continue
            for role in exits:
                if (node.id, role) not in self._exits:
                    yield DrawnEdge(node.id, end.id, role, _exit_label(node, role))


def _exit_label(node: air.Node, role: air.EdgeRole) -> str | None:
    match node:
        case air.LoopNode():
            onward, out = ("each", "done") if node.arguments else ("true", "false")
            return onward if role == "loop_next" else out
        case air.ApprovalNode():
            return role if role in _REFUSALS else "approved"
        case air.BranchNode():
            return role
        case air.BindNode() | air.CallNode() | air.ParallelNode() | air.FallbackNode():
            return None
        case air.InteractionNode() | air.GiveNode() | air.StopNode():
            return None
        case _:
            assert_never(node)


def _note(node: air.Node, clauses: list[str]) -> str | None:
    match node:
        case air.ParallelNode():
            return next(filter(_EACH.match, clauses), None)
        case air.InteractionNode():
            return next((found[1] for clause in clauses if (found := _WITH.match(clause))), None)
        case air.ApprovalNode(approval_policy=policy):
            return f"by {policy.role}" if policy and policy.role else None
        case air.CallNode() | air.FallbackNode():
            return f"into {node.result_binding}" if node.result_binding else None
        case air.BindNode() | air.BranchNode() | air.LoopNode() | air.GiveNode() | air.StopNode():
            return None
        case _:
            assert_never(node)


class _CodeLines:
    """The lines of code in a declaration, without indentation or comments."""

    def __init__(self, chunk: Chunk) -> None:
        self._text = chunk.text
        self._spans = [Span(line.tokens[0].start, line.tokens[-2].end) for line in code_lines(chunk)]

    def within(self, start: int, end: int) -> list[Span]:
        """The whole lines that a span touches."""
        first = bisect_right(self._spans, start, key=lambda line: line.end)
        return self._spans[first : bisect_left(self._spans, end, key=lambda line: line.start)]

    def before(self, offset: int) -> Span:
        return self._spans[bisect_right(self._spans, offset, key=lambda line: line.end) - 1]

    def text(self, span: Span) -> str:
        return self._text[span.start : span.end]

    def with_margins(self, first: Span, last: Span) -> Span:
        end = self._text.find("\n", last.end)
        return Span(self._text.rfind("\n", 0, first.start) + 1, len(self._text) if end < 0 else end)
