"""The ways in which an expression can fail at run time."""

from __future__ import annotations

from collections.abc import Iterable
from typing import assert_never

from touba_core.base.codes import Warn
from touba_core.base.refs import Ref
from touba_core.base.spans import Member, Span
from touba_core.ide.quick_fixes.site import holds
from touba_core.ide.refactorings.passed_by_name import UnsetParameters
from touba_core.semantics import literals
from touba_core.semantics.facts import Facts
from touba_core.semantics.literals import Constraints
from touba_core.semantics.scope import Environment
from touba_core.semantics.types import APPROVAL, UNKNOWN
from touba_core.syntax import tree

# The ways to fail that a run tells apart, each as the end of "It can fail …".
_ARITHMETIC = "on an overflow or a zero divisor"
_LOOP_LIMIT = "on a list over the loop limit"
_CONSTRAINT = "on a field's constraint"
_DATE = "on a text that is not a date"
_EQUALITY = "on comparing records or lists"
TIMEOUT = "on a timeout that is out of range"

_DIVISIONS = ("/", "//", "%")


def failures(root: tree.Node, facts: Facts, environment: Environment, unset: UnsetParameters) -> set[str]:
    """The ways in which the expressions under a node can fail, a read of an unset parameter included."""
    nodes = [node for node in tree.descendants(root) if isinstance(node, tree.Expression)]
    read = (facts.meanings.get(node.token) for node in nodes if isinstance(node, tree.Name))
    causes = (unset[one.name] for one in read if isinstance(one, Member) and one.name in unset)
    own = (way for node in nodes for way in own_failures(node, facts, environment))
    return {*own, *(f"because {cause}" for cause in causes)}


def reported_failures(roots: Iterable[tree.Node], facts: Facts, environment: Environment) -> set[tree.Node]:
    """The expressions that `touba verify` may report: divisions, dates and records with constraints."""
    return {
        node
        for root in roots
        for node in tree.descendants(root)
        if isinstance(node, tree.Expression)
        and (ways := own_failures(node, facts, environment))
        and (
            node.operator.text in _DIVISIONS if isinstance(node, tree.Binary) else ways & {_CONSTRAINT, _DATE}
        )
    }


def computed_timeout(statement: tree.Node) -> tree.With | None:
    """An approval's `timeout_ms` that is no literal. A run computes and checks it before the context."""
    lines = statement.every(tree.With) if isinstance(statement, tree.Approval) else ()
    timeouts = (line for line in lines if line.name.text == "timeout_ms")
    return next((line for line in timeouts if literals.literal(line.value) is None), None)


def order_matters(one: set[str], other: set[str]) -> bool:
    """Whether a run may end differently if two computations that fail in these ways change places."""
    return bool(one and other) and len(one | other) > 1


def own_failures(node: tree.Expression, facts: Facts, environment: Environment) -> set[str]:
    """The ways in which an expression can fail once its operands are computed."""
    match node:
        case tree.Binary() if node.operator.text in ("==", "!="):
            compared = facts.types.get(node.left, UNKNOWN)
            symbol = compared.declaration and environment.symbol(compared.declaration)
            is_compound = compared.wrappers or compared == APPROVAL or (symbol and not symbol.is_enum)
            return {_EQUALITY} if is_compound else set()
        case tree.Binary():
            return {_ARITHMETIC} if _is_unsafe_arithmetic(node, facts, environment) else set()
        case tree.BuiltinForm():
            ways = {"sum": {_ARITHMETIC, _LOOP_LIMIT}, "sort": {_LOOP_LIMIT}, "date": {_DATE}}
            return set() if literals.literal(node) else ways.get(node.keyword.text, set())
        case tree.Comprehension():
            return {_LOOP_LIMIT}
        case tree.Record() | tree.Copy():
            ref = facts.types.get(node, UNKNOWN).declaration
            fields = record.fields if ref and (record := environment.symbol(ref)) else {}
            # The checker has already held each literal to its field's constraints.
            computed = (one.name.text for one in node.settings if literals.literal(one.value) is None)
            is_checked = any(
                name in fields and fields[name].constraints != Constraints() for name in computed
            )
            return {_CONSTRAINT} if is_checked else set()
        case tree.Scalar() | tree.Name() | tree.Template() | tree.Group() | tree.ListLiteral():
            return set()
        case tree.NoneOf() | tree.FieldAccess() | tree.Not() | tree.ErrorNode():
            return set()
        case _:
            assert_never(node)


def _is_unsafe_arithmetic(node: tree.Binary, facts: Facts, environment: Environment) -> bool:
    def number(part: tree.Node) -> float | None:
        ref = facts.meanings.get(part.token) if isinstance(part, tree.Name) else None
        constant = environment.symbol(ref) if isinstance(ref, Ref) else None
        own = literals.literal(part) if isinstance(part, tree.Scalar) else None
        found = constant.value if constant else own
        return float(found.text) if found and found.type.name in ("Int", "Float") else None

    operator = node.operator.text
    if operator in _DIVISIONS:
        return (number(tree.without_parentheses(node.right)) or 0) < 1
    if operator not in ("+", "-", "*"):
        return False
    # The checker works out arithmetic on known numbers, and warns if it fails.
    leaves = (part for part in tree.descendants(node) if not isinstance(part, tree.Binary | tree.Group))
    warned = (found.place for found in facts.diagnostics if found.code is Warn.OperationAlwaysFails)
    is_known = all(number(leaf) is not None for leaf in leaves)
    return not is_known or any(isinstance(at, Span) and holds(node, at) for at in warned)
