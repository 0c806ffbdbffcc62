"""What else depends on a statement: the order of failures, and the body's last value."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, assert_never

from touba_core.base.refs import Ref
from touba_core.ide.quick_fixes.site import holds
from touba_core.ide.refactorings.control_flow import can_keep_last_value, guarded_call
from touba_core.ide.refactorings.failures import (
    TIMEOUT,
    computed_timeout,
    failures,
    order_matters,
    own_failures,
)
from touba_core.ide.refactorings.inline.declaration_draft import DeclarationDraft
from touba_core.semantics.facts import Local
from touba_core.syntax import tree

# "read": the local is read on every path. "open": not yet, but nothing else has shown. "late": something has.
_Progress = Literal["read", "open", "late"]


class FirstRead:
    """Finds whether a `bind` would fail to the same effect if its value were computed where it is read.

    That holds if every path reads it before any effect, any exit, and any failure of another kind.
    """

    def __init__(self, draft: DeclarationDraft, local: Local, ways: set[str]) -> None:
        self._draft = draft
        self._reads = draft.reads(local)
        self._ways = ways

    def is_first_in(self, block: Sequence[tree.Statement]) -> bool:
        return self._block(block) == "read"

    def _block(self, block: Sequence[tree.Statement]) -> _Progress:
        return _in_order(map(self._statement, block))

    def _statement(self, statement: tree.Statement) -> _Progress:
        match statement:
            case tree.Bind():
                return self._expression(statement.value)
            case tree.Call():
                return _in_order([self._arguments(statement), self._call(statement)])
            case tree.Approval() if timeout := computed_timeout(statement):
                checked = [self._expression(timeout.value), self._past({TIMEOUT})]
                return _in_order([*checked, self._arguments(statement), "late"])
            case tree.Interaction() | tree.Approval():
                return _in_order([self._arguments(statement), "late"])
            case tree.Parallel():
                collections = (each.collection for each in statement.every(tree.Each))
                return _in_order([*map(self._expression, collections), "late"])
            case tree.Give():
                return _in_order([*map(self._expression, statement.children()), "late"])
            case tree.For(collection=head) | tree.While(condition=head):
                return _in_order([self._expression(head), "late"])
            case tree.If():
                found = self._block(statement.otherwise or [])
                for arm in reversed(statement.arms):
                    found = _in_order(
                        [self._expression(arm.condition), _either([self._block(arm.body), found])]
                    )
                return found
            case tree.Match():
                cases = [self._block(case.body) for case in statement.cases if isinstance(case, tree.Case)]
                return _in_order([self._expression(statement.subject), _either(cases)])
            case tree.Stop() | tree.ErrorNode():
                return "late"
            case _:
                assert_never(statement)

    def _arguments(self, statement: tree.Invocation) -> _Progress:
        return self._in_any_order(line.value for line in statement.every(tree.With))

    def _call(self, call: tree.Call) -> _Progress:
        """Only a call of a function that neither calls, loops nor stops can go unnoticed."""
        draft = self._draft
        ref = draft.facts.meanings.get(call.keyword)
        item = (
            draft.site.program.declaration(ref) if isinstance(ref, Ref) and ref.kind == "function" else None
        )
        if not (item and item.facts and call.clauses) or call is guarded_call(draft.node):
            return "late"
        if any(
            isinstance(n, tree.Call | tree.For | tree.While | tree.Stop) for n in tree.descendants(item.node)
        ):
            return "late"
        return self._past(failures(item.node, item.facts, draft.site.environment, {}))

    def _past(self, ways: set[str]) -> _Progress:
        return "late" if order_matters(ways, self._ways) else "open"

    def _in_any_order(self, values: Iterable[tree.Node]) -> _Progress:
        found = set(map(self._expression, values))
        return "late" if "late" in found else "read" if "read" in found else "open"

    def _expression(self, node: tree.Node) -> _Progress:
        facts, environment = self._draft.facts, self._draft.site.environment
        if not any(holds(node, read) for read in self._reads):
            return self._past(self._draft.failures(node))
        parts: list[_Progress]
        match node:
            case tree.Name():
                return "read"
            case tree.Binary() if node.operator.text in ("and", "or"):
                parts = [self._expression(node.left), _either([self._expression(node.right), "open"])]
            case tree.Comprehension():
                parts = [self._expression(node.collection), "late"]
            case tree.Record() | tree.Copy():
                parts = [self._in_any_order(node.children())]
            case _:
                parts = list(map(self._expression, node.children()))
        own = own_failures(node, facts, environment) if isinstance(node, tree.Expression) else set()
        return _in_order([*parts, self._past(own)])


def _in_order(steps: Iterable[_Progress]) -> _Progress:
    return next((step for step in steps if step != "open"), "open")


def _either(branches: Sequence[_Progress]) -> _Progress:
    return "late" if "late" in branches else "open" if "open" in branches else "read"


def statements_around(draft: DeclarationDraft, statement: tree.Statement) -> Iterator[tree.Statement]:
    """The statement, and then those that hold it."""
    return (node for node in (statement, *draft.ancestors(statement)) if isinstance(node, tree.Statement))


def may_be_result(draft: DeclarationDraft, statement: tree.Statement) -> bool:
    """Whether the body can end without `give` while this statement's value is the last, and so its result."""
    return all(can_keep_last_value(draft.following(one)) for one in statements_around(draft, statement))
