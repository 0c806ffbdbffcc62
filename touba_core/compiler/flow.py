"""Lowers blocks and control flow to nodes and edges, in the order that AIR prescribes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from touba_core.air import model as air
from touba_core.base.places import Span
from touba_core.compiler import invocations
from touba_core.compiler.graph import GraphBuilder
from touba_core.compiler.source import local_handle
from touba_core.semantics.types import BOOLEAN
from touba_core.syntax import tree


class OpenEnd(NamedTuple):
    """An edge that is still waiting for its destination."""

    node: str
    role: air.EdgeRole


class Piece(NamedTuple):
    """A lowered statement or block. `loc` is the span that an edge into it takes."""

    entry: str
    loc: air.SourceRef
    open_ends: list[OpenEnd]


def block(g: GraphBuilder, statements: list[tree.Statement]) -> Piece:
    first = last = _statement(g, statements[0])
    for statement in statements[1:]:
        previous, last = last, _statement(g, statement)
        for node, role in previous.open_ends:
            g.edge(node, last.entry, role, last.loc)
    return Piece(first.entry, first.loc, last.open_ends)


def _arm(g: GraphBuilder, node: str, role: air.EdgeRole, statements: list[tree.Statement]) -> list[OpenEnd]:
    piece = block(g, statements)
    g.edge(node, piece.entry, role, piece.loc)
    return piece.open_ends


def _statement(g: GraphBuilder, statement: tree.Statement) -> Piece:
    entry, loc = g.next_node_id, g.source.loc(statement)
    open_ends = [OpenEnd(entry, "next")]
    match statement:
        case tree.Bind():
            value = g.expressions.lower(statement.value)
            g.node("bind", loc, arguments=[value], result_binding=statement.name.text)
        case tree.Call():
            invocations.call(g, statement, loc)
        case tree.Parallel():
            invocations.parallel(g, statement, loc)
        case tree.Interaction():
            invocations.interaction(g, statement, loc)
        case tree.Approval():
            invocations.approval(g, statement, loc)
            # `expired` comes before `rejected`, whichever is written first.
            for outcome in sorted(statement.every(tree.Outcome), key=lambda outcome: outcome.decision.text):
                _arm(g, entry, "expired" if outcome.decision.text == "expired" else "rejected", outcome.body)
        case tree.Give():
            g.node("give", loc, arguments=[g.expressions.lower(statement.value)] if statement.value else [])
            open_ends = []
        case tree.Stop():
            g.node("stop", loc)
            open_ends = []
        case tree.If():
            open_ends = _chain(g, _arms(g, statement), statement.otherwise).open_ends
        case tree.Match():
            open_ends = _match(g, statement, loc)
        case tree.For() | tree.While():
            _loop(g, statement, loc)
            open_ends = [OpenEnd(entry, "loop_exit")]
    return Piece(entry, loc, open_ends)


def _chain(g: GraphBuilder, tests: Iterable[Piece], otherwise: list[tree.Statement] | None) -> Piece:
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
    return Piece(links[0].entry, links[0].loc, open_ends)


def _arms(g: GraphBuilder, statement: tree.If) -> Iterator[Piece]:
    for arm in statement.arms:
        rest_of_chain = Span(arm.start, statement.end)
        loc, condition = g.source.loc(rest_of_chain), g.expressions.lower(arm.condition)
        if arm.present is None:
            branch = g.node("branch", loc, condition_ref=condition)
            yield Piece(branch, loc, _arm(g, branch, "true", arm.body))
            continue
        inner = g.source.facts.types[arm.condition].unwrapped("Optional")
        assert inner is not None
        is_present = g.expressions.add("optional_present", BOOLEAN, rest_of_chain, operands=[condition])
        value = g.expressions.add("optional_value", inner, arm.present, operands=[condition])
        branch = g.node("branch", loc, condition_ref=is_present)
        bind = g.node("bind", g.source.loc(arm.present), arguments=[value], result_binding=arm.present.text)
        body = block(g, arm.body)
        g.edge(bind, body.entry, "next", body.loc)
        g.edge(branch, bind, "true", body.loc)
        yield Piece(branch, loc, body.open_ends)


def _match(g: GraphBuilder, statement: tree.Match, loc: air.SourceRef) -> list[OpenEnd]:
    enum = g.source.facts.types[statement.subject]
    subject = f"match:temporary:{len(g.nodes)}"
    bind = g.node("bind", loc, arguments=[g.expressions.lower(statement.subject)], result_binding=subject)

    def test(case: tree.Case) -> Piece:
        member = g.expressions.add("enum_value", enum, case, literal_text=case.member.text)
        operands = [local_handle(subject), member]
        condition = g.expressions.add("binary_op", BOOLEAN, case, operator="equal", operands=operands)
        at = g.source.loc(case)
        branch = g.node("branch", at, condition_ref=condition)
        return Piece(branch, at, _arm(g, branch, "true", case.body))

    *tested, last = (case for case in statement.cases if isinstance(case, tree.Case))
    chain = _chain(g, map(test, tested), last.body)
    g.edge(bind, chain.entry, "next", loc)
    return chain.open_ends


def _loop(g: GraphBuilder, statement: tree.For | tree.While, loc: air.SourceRef) -> None:
    if isinstance(statement, tree.For):
        collection = g.expressions.lower(statement.collection)
        arguments = [collection, local_handle(statement.item.text)]
        loop = g.node("loop", loc, arguments=arguments, condition_ref=f"loop_has_next:{collection}")
    else:
        loop = g.node("loop", loc, condition_ref=g.expressions.lower(statement.condition))
    for node, role in _arm(g, loop, "loop_next", statement.body):
        g.edge(node, loop, "loop_next" if role == "next" else role, loc)


def failure_handler(g: GraphBuilder, handler: tree.OnFailure) -> None:
    """It covers the first call alone. With no call, it leaves nothing."""
    trigger = g.first_call
    if trigger is None:
        return
    for step in handler.steps:
        loc = g.source.loc(step)
        if isinstance(step, tree.Fallback):
            trigger.trace_point_refs.append(g.trace_point("failure", trigger.id, loc))
            node = g.node("fallback", loc, target_ref=str(g.source.ref(step.target)))
            g.edge(trigger.id, node, "failure", loc)
            g.edge(trigger.id, node, "fallback", loc)
        else:
            node = g.node("stop", loc)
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
