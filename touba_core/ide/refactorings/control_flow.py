"""How control and values leave a block, including the ways that are not written in the source.

A body that runs off its end gives the last value that it produced, and `on failure` guards the first call.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import assert_never

from touba_core.base.spans import Spanned
from touba_core.ide.quick_fixes.site import EditSite
from touba_core.semantics.facts import Facts, Local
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
    return all(map(can_keep_last_value, rest))


def can_keep_last_value(block: Sequence[tree.Statement]) -> bool:
    """Whether some path runs off the block's end without producing a value."""
    return all(map(_can_run_without_value, block))


def _can_run_without_value(statement: tree.Statement) -> bool:
    match statement:
        case tree.If():
            bodies = [arm.body for arm in statement.arms if not produces_value(arm)]
            return any(map(can_keep_last_value, [*bodies, statement.otherwise or []]))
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


def declared_by(statement: tree.Statement, facts: Facts) -> Local | None:
    """The local that a statement adds to its block."""
    line = statement.first(tree.Into) if isinstance(statement, tree.Invocation) else statement
    local = facts.meanings.get(line.name) if isinstance(line, tree.Bind | tree.Into) else None
    return local if isinstance(local, Local) else None


def first_call(declaration: tree.Node) -> tree.Call | tree.Parallel | None:
    calls = (one for one in tree.descendants(declaration) if isinstance(one, tree.Call | tree.Parallel))
    return next(calls, None)


def guarded_call(declaration: tree.Node) -> tree.Call | tree.Parallel | None:
    """The call that the declaration's `on failure` guards, if it has one."""
    has_handler = isinstance(declaration, tree.Callable) and declaration.first(tree.OnFailure)
    return first_call(declaration) if has_handler else None
