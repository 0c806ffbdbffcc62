"""Words the conditions of a route with the author's own source text."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from touba_core.authority.findings import quoted
from touba_core.base.spans import Span
from touba_core.project.module import Item
from touba_core.syntax import tree

_OPPOSITES = {"==": "!=", "!=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}
_DUALS = {"and": "or", "or": "and"}


class Outcome(NamedTuple):
    """How the test of an `if`, an `else if` or a `case` comes out."""

    item: Item
    # Where the arm or the case starts in the item.
    offset: int
    is_true: bool


def conditions_in_words(outcomes: Iterable[Outcome]) -> Iterator[tuple[str, Outcome]]:
    """Yields a phrase of Markdown for each outcome. All the cases of one `match` make one phrase."""
    found: dict[tree.Node, list[tuple[tree.Node, Outcome]]] = {}
    for outcome in outcomes:
        around = tree.nodes_around(outcome.item.node, Span(outcome.offset, outcome.offset + 1))
        test = next(node for node in reversed(around) if isinstance(node, tree.Arm | tree.Case))
        whole = around[around.index(test) - 1] if isinstance(test, tree.Case) else test
        found.setdefault(whole, []).append((test, outcome))
    for whole, tests in found.items():
        last = tests[-1][1]
        if isinstance(whole, tree.Match):
            yield _of_match(last.item, whole, {test: outcome.is_true for test, outcome in tests}), last
        elif isinstance(whole, tree.Arm):
            # A callee or a loop may come to one test several times.
            for outcome in {outcome.is_true: outcome for _, outcome in tests}.values():
                yield _of_arm(outcome.item, whole, is_true=outcome.is_true), outcome


def _of_arm(item: Item, arm: tree.Arm, *, is_true: bool) -> str:
    written = _text(item, tree.without_parentheses(arm.condition))
    if arm.present:
        return f"{quoted(written)} is {'present' if is_true else 'absent'}"
    return quoted(written if is_true else _negated(item, arm.condition))


def _of_match(item: Item, match: tree.Match, outcomes: dict[tree.Node, bool]) -> str:
    cases = [case for case in match.cases if isinstance(case, tree.Case)]
    taken = [case for case in cases if outcomes.get(case)]
    left = taken or [case for case in cases if case not in outcomes]
    is_negated = not taken and len(left) > len(outcomes)
    named = [case for case in cases if case in outcomes] if is_negated else left
    members = " or ".join(quoted(f"{case.enum.text}.{case.member.text}") for case in named)
    return f"{quoted(_text(item, match.subject))} is {'not ' * is_negated}{members}"


def _negated(item: Item, condition: tree.Expression, inside: str = "") -> str:
    """Writes the opposite of a condition in Touba. `inside` is the operator of which it is an operand."""
    match node := tree.without_parentheses(condition):
        case tree.Not():
            return _text(item, node.operand if inside else tree.without_parentheses(node.operand))
        case tree.Binary() if opposite := _OPPOSITES.get(node.operator.text):
            return f"{_text(item, node.left)} {opposite} {_text(item, node.right)}"
        case tree.Binary() if dual := _DUALS.get(node.operator.text):
            both = f"{_negated(item, node.left, dual)} {dual} {_negated(item, node.right, dual)}"
            return both if inside in ("", dual) else f"({both})"
        case tree.Binary():
            return f"not ({_text(item, node)})"
    return f"not {_text(item, node)}"


def _text(item: Item, node: tree.Node) -> str:
    return item.chunk.text[node.start : node.end]
