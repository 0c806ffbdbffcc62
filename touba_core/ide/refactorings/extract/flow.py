"""How control and values leave a block, including the two ways that are not written in the source.

A bare call passes locals by name, and a body that runs off its end gives the last value that it produced.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, assert_never

from touba_core.air.traversal import reachable
from touba_core.base.refs import Ref
from touba_core.base.spans import Spanned
from touba_core.ide.quick_fixes.site import EditSite
from touba_core.semantics.symbols import Symbol
from touba_core.syntax import tree


def nodes_in(statements: Iterable[tree.Node]) -> Iterator[tree.Node]:
    return (node for statement in statements for node in tree.descendants(statement))


def _branches(statement: tree.If | tree.Match) -> list[list[tree.Statement]]:
    """The blocks of which exactly one runs. A missing `else` is an empty one."""
    if isinstance(statement, tree.If):
        return [*(arm.body for arm in statement.arms), statement.otherwise or []]
    return [case.body for case in statement.cases if isinstance(case, tree.Case)]


def is_terminal(block: Sequence[tree.Statement]) -> bool:
    """Whether every path through the block ends in `give` or `stop`."""
    return any(
        all(map(is_terminal, _branches(statement)))
        if isinstance(statement, tree.If | tree.Match)
        else isinstance(statement, tree.Give | tree.Stop)
        for statement in block
    )


def produces_value(node: tree.Node) -> bool:
    """Whether the node itself sets the last value. `match` and `if present` do, with a hidden `bind`."""
    if isinstance(node, tree.Interaction):
        return node.keyword.text == "ask"
    if isinstance(node, tree.Arm):
        return node.present is not None
    return isinstance(node, tree.Bind | tree.Invocation | tree.Match)


def last_value_is_result(site: EditSite, at: Spanned, *, is_after: bool) -> bool:
    """Whether the last value produced before the statement at `at`, or after it, can be the body's result."""
    *outer, (block, index) = site.blocks_around(at)
    rest = [block[index + is_after :], *(statements[place + 1 :] for statements, place in outer)]
    return all(map(_can_keep_last_value, rest))


def _can_keep_last_value(block: Sequence[tree.Statement]) -> bool:
    return all(map(_can_run_without_value, block))


def _can_run_without_value(statement: tree.Statement) -> bool:
    match statement:
        case tree.If():
            bodies = [arm.body for arm in statement.arms if not produces_value(arm)]
            return any(map(_can_keep_last_value, [*bodies, statement.otherwise or []]))
        case tree.For() | tree.While():
            return True
        case tree.Bind() | tree.Call() | tree.Interaction() | tree.Parallel() | tree.Approval():
            return not produces_value(statement)
        case tree.Match() | tree.Give() | tree.Stop() | tree.ErrorNode():
            return False
        case _:
            assert_never(statement)


def implicit_result_reason(site: EditSite, culprit: str) -> str:
    assert isinstance(site.item.node, tree.Callable)
    return (
        f"`{site.item.node.name.text}` can end without `give`, so its result is the last value that it "
        f"produced, and {culprit} would change that value. End it with a `give` first."
    )


def callee(site: EditSite, call: tree.Call | tree.Parallel) -> Symbol | None:
    return site.named((call.keyword if isinstance(call, tree.Call) else call.target).text)


def first_call(site: EditSite) -> tree.Call | tree.Parallel | None:
    """The call that an `on failure` of this declaration guards."""
    calls = (one for one in tree.descendants(site.item.node) if isinstance(one, tree.Call | tree.Parallel))
    return next(calls, None)


class ByName(NamedTuple):
    """A bare call or a fallback, with the names of the caller's locals that it takes."""

    # For a fallback, the call that it replaces.
    call: tree.Call | tree.Parallel
    target: Symbol
    names: list[str]


def calls_by_name(site: EditSite) -> Iterator[ByName]:
    for node in tree.descendants(site.item.node):
        call: tree.Call | tree.Parallel | None
        if isinstance(node, tree.Call) and not node.clauses:
            call, target = node, callee(site, node)
        elif isinstance(node, tree.Fallback):
            call, target = first_call(site), site.named(node.target.text)
        else:
            continue
        if call and target:
            yield ByName(call, target, _names_taken(site, target))


def shares_scope(target: Symbol) -> bool:
    """Whether it is an agent with no interface, which sees a copy of its caller's locals."""
    return target.ref.kind == "agent" and target.type is None


def _names_taken(site: EditSite, target: Symbol) -> list[str]:
    def symbol(ref: Ref) -> Symbol | None:
        item = site.program.declaration(ref)
        return item.symbol if item else None

    def capabilities(ref: Ref) -> list[Ref]:
        item = site.program.declaration(ref)
        if not (item and item.facts and item.symbol and shares_scope(item.symbol)):
            return []
        return [one.target for one in item.facts.sites if one.role == "uses"]

    takers = map(symbol, reachable([target.ref], capabilities)) if shares_scope(target) else [target]
    return list(dict.fromkeys(one.name for taker in takers if taker for one in taker.parameters))
