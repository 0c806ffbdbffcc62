"""Lowers statements to the nodes and edges of a graph, in the order that AIR prescribes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, assert_never

from touba_core.air import model as air
from touba_core.base.refs import MATCH_SUBJECT, Ref, approval_ref, interaction_ref, value_handle
from touba_core.base.spans import Span
from touba_core.compiler.checked_item import CheckedItem, literal_text_of, values_by_name
from touba_core.compiler.lower_expressions import ExpressionBuilder
from touba_core.semantics.permissions import is_literal_timeout
from touba_core.semantics.types import BOOLEAN
from touba_core.semantics.vocabulary import POLICY_ARGUMENTS
from touba_core.syntax import tree


def _anchor_kind(node: air.Node) -> str:
    match node.kind:
        case "bind":
            return "binding"
        case "give" | "stop":
            return "completion"
        case "call_function" | "call_tool" | "call_skill" | "call_strategy" | "call_agent" | "parallel_call":
            return "call"
        case "user_interaction" | "human_approval" | "branch" | "loop" | "fallback":
            return node.kind
        case _:
            assert_never(node)


class GraphBuilder:
    """Collects the nodes, edges and trace points of one graph, and numbers them."""

    def __init__(self, source: CheckedItem) -> None:
        self.source = source
        self.owner = str(source.own_symbol.ref)
        self.id = f"graph:{self.owner}"
        self.nodes: list[air.Node] = []
        self.edges: list[air.Edge] = []
        self.expressions = ExpressionBuilder(source, self.id)
        self.failure_paths: list[air.FailurePath] = []
        self.trace_points: list[air.TracePoint] = []
        self.first_call: air.Node | None = None
        self.trace_point("scope_entry")
        self.trace_point("scope_exit")

    @property
    def next_node_id(self) -> str:
        return f"node:{self.id}:{len(self.nodes) + 1}"

    def node(self, cls: type[air.Node], loc: air.SourceRef, **keys: Any) -> str:
        node = cls(id=self.next_node_id, source_ref=loc, **keys)
        anchor_kind = _anchor_kind(node)
        node.trace_point_refs.append(self.trace_point(anchor_kind, node.id, loc))
        self.nodes.append(node)
        if anchor_kind == "call" and self.first_call is None:
            self.first_call = node
        return node.id

    def edge(self, start: str, end: str, role: air.EdgeRole, loc: air.SourceRef) -> None:
        self.edges.append(air.Edge(from_node_id=start, to_node_id=end, role=role, source_ref=loc))

    def trace_point(self, kind: str, node_id: str | None = None, loc: air.SourceRef | None = None) -> str:
        point_id = f"trace:{self.id}:{len(self.trace_points) + 1}"
        self.trace_points.append(
            air.TracePoint(id=point_id, owner_ref=self.id, anchor_kind=kind, node_id=node_id, source_ref=loc)
        )
        return point_id

    def finished(self, loc: air.SourceRef) -> air.Graph:
        return air.Graph(
            id=self.id,
            owner_ref=self.owner,
            entry_node_id=self.nodes[0].id,
            nodes=self.nodes,
            edges=self.edges,
            expressions=self.expressions.entries,
            failure_paths=self.failure_paths,
            failure_path_refs=[path.id for path in self.failure_paths],
            source_ref=loc,
        )


class OpenEnd(NamedTuple):
    """An edge that is still waiting for its destination."""

    node: str
    role: air.EdgeRole


class Subgraph(NamedTuple):
    """A lowered statement or block. `loc` is the span that an edge into it takes."""

    entry: str
    loc: air.SourceRef
    open_ends: list[OpenEnd]


def block(g: GraphBuilder, statements: list[tree.Statement]) -> Subgraph:
    first = last = _statement(g, statements[0])
    for statement in statements[1:]:
        previous, last = last, _statement(g, statement)
        for node, role in previous.open_ends:
            g.edge(node, last.entry, role, last.loc)
    return Subgraph(first.entry, first.loc, last.open_ends)


def _arm(g: GraphBuilder, node: str, role: air.EdgeRole, statements: list[tree.Statement]) -> list[OpenEnd]:
    arm = block(g, statements)
    g.edge(node, arm.entry, role, arm.loc)
    return arm.open_ends


def _statement(g: GraphBuilder, statement: tree.Statement) -> Subgraph:
    entry, loc = g.next_node_id, g.source.loc(statement)
    open_ends = [OpenEnd(entry, "next")]
    match statement:
        case tree.Bind():
            value = g.expressions.lower(statement.value)
            g.node(air.BindNode, loc, arguments=[value], result_binding=statement.name.text)
        case tree.Call():
            _call(g, statement, loc)
        case tree.Parallel():
            _parallel(g, statement, loc)
        case tree.Interaction():
            _interaction(g, statement, loc)
        case tree.Approval():
            _approval(g, statement, loc)
            # `expired` comes before `rejected`, whichever is written first.
            for outcome in sorted(statement.every(tree.Outcome), key=lambda outcome: outcome.decision.text):
                _arm(g, entry, "expired" if outcome.decision.text == "expired" else "rejected", outcome.body)
        case tree.Give():
            g.node(
                air.GiveNode, loc, arguments=[g.expressions.lower(statement.value)] if statement.value else []
            )
            open_ends = []
        case tree.Stop():
            g.node(air.StopNode, loc)
            open_ends = []
        case tree.If():
            open_ends = _chain(g, _arms(g, statement), statement.otherwise).open_ends
        case tree.Match():
            open_ends = _match(g, statement, loc)
        case tree.For() | tree.While():
            _loop(g, statement, loc)
            open_ends = [OpenEnd(entry, "loop_exit")]
        case tree.ErrorNode():
            raise AssertionError("a checked program holds no broken statement")
        case _:
            assert_never(statement)
    return Subgraph(entry, loc, open_ends)


def _chain(g: GraphBuilder, tests: Iterable[Subgraph], otherwise: list[tree.Statement] | None) -> Subgraph:
    """Joins branches by their `false` edges. AIR nests each in the one before, so those come last first.

    It loops where AIR's rule recurses, because a `match` may have thousands of cases.
    """
    links = list(tests)
    if otherwise:
        links.append(block(g, otherwise))
    open_ends = [end for link in links for end in link.open_ends]
    if not otherwise:
        open_ends.append(OpenEnd(links[-1].entry, "false"))
    for index in range(len(links) - 1, 0, -1):
        g.edge(links[index - 1].entry, links[index].entry, "false", links[index].loc)
    return Subgraph(links[0].entry, links[0].loc, open_ends)


def _arms(g: GraphBuilder, statement: tree.If) -> Iterator[Subgraph]:
    for arm in statement.arms:
        rest_of_chain = Span(arm.start, statement.end)
        loc, condition = g.source.loc(rest_of_chain), g.expressions.lower(arm.condition)
        if arm.present is None:
            branch = g.node(air.BranchNode, loc, condition_ref=condition)
            yield Subgraph(branch, loc, _arm(g, branch, "true", arm.body))
            continue
        inner = g.source.facts.types[arm.condition].unwrapped("Optional")
        assert inner is not None
        is_present = g.expressions.add("optional_present", BOOLEAN, rest_of_chain, operands=[condition])
        value = g.expressions.add("optional_value", inner, arm.present, operands=[condition])
        branch = g.node(air.BranchNode, loc, condition_ref=is_present)
        bind = g.node(
            air.BindNode, g.source.loc(arm.present), arguments=[value], result_binding=arm.present.text
        )
        body = block(g, arm.body)
        g.edge(bind, body.entry, "next", body.loc)
        g.edge(branch, bind, "true", body.loc)
        yield Subgraph(branch, loc, body.open_ends)


def _match(g: GraphBuilder, statement: tree.Match, loc: air.SourceRef) -> list[OpenEnd]:
    enum = g.source.facts.types[statement.subject]
    subject = f"{MATCH_SUBJECT}{len(g.nodes)}"
    bind = g.node(
        air.BindNode, loc, arguments=[g.expressions.lower(statement.subject)], result_binding=subject
    )

    def test(case: tree.Case) -> Subgraph:
        member = g.expressions.add("enum_value", enum, case, literal_text=case.member.text)
        operands = [value_handle(subject), member]
        condition = g.expressions.add("binary_op", BOOLEAN, case, operator="equal", operands=operands)
        at = g.source.loc(case)
        branch = g.node(air.BranchNode, at, condition_ref=condition)
        return Subgraph(branch, at, _arm(g, branch, "true", case.body))

    *tested, last = (case for case in statement.cases if isinstance(case, tree.Case))
    chain = _chain(g, map(test, tested), last.body)
    g.edge(bind, chain.entry, "next", loc)
    return chain.open_ends


def _loop(g: GraphBuilder, statement: tree.For | tree.While, loc: air.SourceRef) -> None:
    if isinstance(statement, tree.For):
        collection = g.expressions.lower(statement.collection)
        arguments = [collection, value_handle(statement.item.text)]
        loop = g.node(air.LoopNode, loc, arguments=arguments, condition_ref=f"loop_has_next:{collection}")
    else:
        loop = g.node(air.LoopNode, loc, condition_ref=g.expressions.lower(statement.condition))
    for node, role in _arm(g, loop, "loop_next", statement.body):
        g.edge(node, loop, "loop_next" if role == "next" else role, loc)


def failure_handler(g: GraphBuilder, handler: tree.OnFailure) -> None:
    """Lowers `on failure`, which covers only the first call. A body with no call gets no handler."""
    trigger = g.first_call
    if trigger is None:
        return
    for step in handler.steps:
        loc = g.source.loc(step)
        if isinstance(step, tree.Fallback):
            trigger.trace_point_refs.append(g.trace_point("failure", trigger.id, loc))
            node = g.node(air.FallbackNode, loc, target_ref=str(g.source.ref(step.target)))
            g.edge(trigger.id, node, "failure", loc)
            g.edge(trigger.id, node, "fallback", loc)
        else:
            node = g.node(air.StopNode, loc)
            g.edge(trigger.id, node, "failure", loc)
        path = air.FailurePath(
            id=f"failure:{g.id}:{len(g.failure_paths) + 1}",
            scope_ref=g.id,
            trigger_node_id=trigger.id,
            mode=g.nodes[-1].kind,
            failure_family=handler.family.text,
            target_node_id=node,
            source_ref=loc,
        )
        g.failure_paths.append(path)


# The statements that take `with` and `into` lines. Each is one node, whose id is returned.

_APPROVAL_MODES = {"approve": "required_approval", "review": "agent_review"}


def _call(g: GraphBuilder, statement: tree.Call, loc: air.SourceRef) -> str:
    target = g.source.ref(statement.keyword)
    return g.node(
        air.CallNode,
        loc,
        kind=f"call_{target.kind}",
        target_ref=str(target),
        arguments=_arguments(g, statement, target) if statement.clauses else [],
        result_binding=_result(statement),
    )


def _parallel(g: GraphBuilder, statement: tree.Parallel, loc: air.SourceRef) -> str:
    target = g.source.ref(statement.target)
    (each,) = statement.every(tree.Each)
    collection = g.expressions.lower(each.collection)
    bounds = {
        bound.keyword.text: int(literal_text_of(bound.value)) for bound in statement.every(tree.ParallelBound)
    }
    return g.node(
        air.ParallelNode,
        loc,
        target_ref=str(target),
        arguments=_arguments(g, statement, target),
        result_binding=_result(statement),
        collection_ref=collection,
        item_binding=value_handle(each.item.text),
        **bounds,
    )


def _interaction(g: GraphBuilder, statement: tree.Interaction, loc: air.SourceRef) -> str:
    (text,) = statement.every(tree.With)
    return g.node(
        air.InteractionNode,
        loc,
        interaction_ref=interaction_ref(g.id, g.next_node_id),
        interaction_mode=statement.keyword.text,
        arguments=[g.expressions.lower(text.value)],
        result_binding=_result(statement),
    )


def _approval(g: GraphBuilder, statement: tree.Approval, loc: air.SourceRef) -> str:
    values = values_by_name(statement)
    context = g.expressions.lower(values.pop("context"))
    has_policy = bool(values)
    is_computed = "timeout_ms" in values and not is_literal_timeout(values["timeout_ms"])
    timeout = g.expressions.lower(values.pop("timeout_ms")) if is_computed else None
    return g.node(
        air.ApprovalNode,
        loc,
        approval_ref=approval_ref(g.id, g.next_node_id),
        approval_mode=_APPROVAL_MODES[statement.mode.text],
        approval_policy=policy(values, timeout) if has_policy else None,
        context_refs=[context],
        result_binding=_result(statement),
    )


def policy(
    literals: Mapping[str, tree.Expression], computed_timeout: str | None = None
) -> air.ApprovalPolicy:
    keys: dict[str, Any] = {
        name: literal_text_of(literals[name]) for name in POLICY_ARGUMENTS if name in literals
    }
    if "timeout_ms" in keys:
        keys["timeout_ms"] = int(keys["timeout_ms"])
    return air.ApprovalPolicy(timeout_ms_ref=computed_timeout, **keys)


def _arguments(g: GraphBuilder, statement: tree.Invocation, target: Ref) -> list[str]:
    """A call's handles, in the order of the callee's `takes`, since arguments have no names in AIR."""
    values = values_by_name(statement)
    return [g.expressions.lower(values[parameter.name]) for parameter in g.source.symbol(target).parameters]


def _result(statement: tree.Invocation) -> str | None:
    into = statement.first(tree.Into)
    return into.name.text if into else None
