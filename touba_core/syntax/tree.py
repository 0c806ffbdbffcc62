"""The nodes of the syntax tree. Offsets count from the start of the chunk, and no node changes once parsed.

Nodes compare by identity so that facts can be keyed by them.

Add a new kind of node to its union (`Statement`, `Expression` or `Declaration`). Dispatches on those end with
`assert_never`, so mypy then lists each one that must handle it.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import fields
from typing import Literal, TypeVar, assert_never, dataclass_transform

from touba_core.base.light_dataclasses import light_dataclass
from touba_core.base.spans import Span, Spanned
from touba_core.syntax.tokens import Token

T = TypeVar("T")


@dataclass_transform(eq_default=False)
def node(cls: type[T]) -> type[T]:
    return light_dataclass(slots=True, eq=False)(cls)


@node
class Node:
    """The base class of nodes. One that has a block ends at the last token of that block."""

    start: int
    end: int

    def children(self) -> Iterator[Node]:
        for field in fields(self):
            value = getattr(self, field.name)
            for part in value if isinstance(value, list) else [value]:
                if isinstance(part, Node):
                    yield part


def descendants(root: Node) -> Iterator[Node]:
    """Yields the node and every node under it, parents first."""
    pending = [root]
    while pending:
        current = pending.pop()
        yield current
        pending += reversed(list(current.children()))


def nodes_around(root: Node, at: Spanned) -> list[Node]:
    """The nodes that contain a span, from the root inwards."""
    path = [root]
    while inner := next(
        (one for one in path[-1].children() if one.start <= at.start and at.end <= one.end), None
    ):
        path.append(inner)
    return path


@node
class ErrorNode(Node):
    """A placeholder for an expression, line or declaration that could not be parsed. It may be empty."""


@node
class DottedName(Node):
    parts: list[Token]

    @property
    def text(self) -> str:
        parts = self.parts
        return parts[0].text if len(parts) == 1 else ".".join([part.text for part in parts])

    @property
    def is_complete(self) -> bool:
        return self.parts[-1].kind != "missing"


@node
class TypeName(Node):
    """A type as written. `List of Optional of Text` has two wrappers and the name `Text`."""

    wrappers: tuple[str, ...]
    name: Token
    has_irregular_blanks: bool


@node
class Setting(Node):
    """A `name as value` pair: a limit, or a field in `record` and `copy`."""

    name: Token
    value: Expression


# Expressions


@node
class Scalar(Node):
    """A literal. `value` is the decoded text of a string, or the spelling of a number or boolean."""

    kind: Literal["string", "int", "float", "bool"]
    value: str


@node
class Name(Node):
    token: Token


@node
class Hole(Node):
    value: Expression


@node
class Template(Node):
    parts: list[Scalar | Hole]


@node
class Group(Node):
    inner: Expression


@node
class ListLiteral(Node):
    elements: list[Expression]


@node
class Comprehension(Node):
    value: Expression
    item: Token
    collection: Expression
    condition: Expression | None


@node
class BuiltinForm(Node):
    """A call of `text`, `date`, `some`, `sum`, `sort`, `concat` or `join`."""

    keyword: Token
    arguments: list[Expression]


@node
class NoneOf(Node):
    keyword: Token
    type: TypeName


@node
class Record(Node):
    name: Token
    settings: list[Setting]


@node
class Copy(Node):
    keyword: Token
    base: Expression
    settings: list[Setting]


@node
class FieldAccess(Node):
    base: Expression
    name: Token


@node
class Not(Node):
    operand: Expression


@node
class Binary(Node):
    left: Expression
    operator: Token
    right: Expression


Expression = (
    Scalar
    | Name
    | Template
    | Group
    | ListLiteral
    | Comprehension
    | BuiltinForm
    | NoneOf
    | Record
    | Copy
    | FieldAccess
    | Not
    | Binary
    | ErrorNode
)


def without_parentheses(expression: Expression) -> Expression:
    while isinstance(expression, Group):
        expression = expression.inner
    return expression


# Constructs whose block holds clauses in any order


@node
class Clause(Node):
    keyword: Token


C = TypeVar("C", bound=Clause)


@node
class WithClauses(Node):
    keyword: Token
    clauses: list[Clause | ErrorNode]

    @property
    def parsed_clauses(self) -> list[Clause]:
        return [clause for clause in self.clauses if isinstance(clause, Clause)]

    def every(self, kind: type[C]) -> list[C]:
        """The clauses of one kind. The checker asks this so often that a comprehension would be too slow."""
        assert kind is not Clause, "That is `parsed_clauses`."
        found = []
        for clause in self.clauses:
            if type(clause) is kind:
                found.append(clause)
        return found

    def first(self, kind: type[C]) -> C | None:
        for clause in self.clauses:
            if type(clause) is kind:
                return clause
        return None


# Statements


@node
class With(Clause):
    name: Token
    value: Expression


@node
class Into(Clause):
    name: Token


@node
class Each(Clause):
    item: Token
    collection: Expression


@node
class ParallelBound(Clause):
    """A `max_concurrency` or `max_items` line."""

    value: Scalar | ErrorNode


@node
class Outcome(Clause):
    """An approval's `on expired` or `on rejected` branch."""

    decision: Token
    body: list[Statement]


@node
class Invocation(WithClauses):
    """A statement that takes `with` and `into` lines. If `is_damaged`, some of them may be lost."""

    is_damaged: bool


@node
class Call(Invocation):
    """A call statement. Its `keyword` is the name of the target."""


@node
class Interaction(Invocation):
    """A `show` or `ask` statement."""


@node
class Parallel(Invocation):
    target: Token


@node
class Approval(Invocation):
    mode: Token

    @property
    def head(self) -> Span:
        """The span of `human.approve` or `human.review`."""
        return Span(self.start, self.mode.end)


@node
class Bind(Node):
    name: Token
    type: TypeName
    value: Expression


@node
class Give(Node):
    keyword: Token
    value: Expression | None


@node
class Stop(Node):
    keyword: Token


@node
class Arm(Node):
    """One `if` or `else if`. With `present`, `condition` is the optional and `present` its new name."""

    condition: Expression
    present: Token | None
    body: list[Statement]


@node
class If(Node):
    arms: list[Arm]
    otherwise: list[Statement] | None


@node
class Case(Node):
    enum: Token
    member: Token
    body: list[Statement]


@node
class Match(Node):
    keyword: Token
    subject: Expression
    cases: list[Case | ErrorNode]


@node
class For(Node):
    item: Token
    collection: Expression
    body: list[Statement]


@node
class While(Node):
    condition: Expression
    body: list[Statement]


@node
class UnknownStatement(ErrorNode):
    """A line that could not be parsed, with its block, which is still parsed as statements."""

    body: list[Statement]


Statement = (
    Bind | Call | Interaction | Parallel | Approval | If | Match | For | While | Give | Stop | ErrorNode
)


# Clauses of declarations


@node
class Description(Clause):
    text: Scalar | ErrorNode


@node
class Responsibility(Clause):
    text: Scalar | ErrorNode


@node
class Parameter(Node):
    name: Token
    type: TypeName


@node
class Takes(Clause):
    parameters: list[Parameter]


@node
class Gives(Clause):
    type: TypeName


@node
class Requires(Clause):
    labels: list[Token]


@node
class Secrets(Clause):
    handles: list[Token]


@node
class Uses(Clause):
    name: Token


@node
class MemoryLine(Clause):
    """A tool's `uses memory M read`, or an owner's `memory M read`."""

    memory: Token
    access: Token


@node
class CallableBy(Clause):
    kind: Token
    caller: DottedName


@node
class ToolApproval(Clause):
    approval: Approval


@node
class Do(Clause):
    body: list[Statement]


@node
class Fallback(Node):
    target: Token


@node
class OnFailure(Clause):
    family: Token
    steps: list[Fallback | Stop | ErrorNode]


@node
class Event(Clause):
    kind: Token
    method: Token | None
    text: Scalar | ErrorNode


@node
class Runs(Clause):
    kind: Token
    target: Token


@node
class Limits(Clause):
    """A trigger's `limits`, or the module's `limits run`."""

    settings: list[Setting]


# Top level


@node
class ModuleLine(Node):
    name: DottedName


@node
class Import(Node):
    kind: Token
    names: list[Token]
    module: DottedName


@node
class Constant(Node):
    name: Token
    type: TypeName
    value: Expression


@node
class Memory(Node):
    name: Token


@node
class Enum(Node):
    name: Token
    members: list[Token]


@node
class Constraint(Node):
    """A constraint on a field. `format` has a string, `length` one or two integers, the others a number."""

    keyword: Token
    values: list[Scalar | ErrorNode]


@node
class Field(Node):
    name: Token
    type: TypeName
    constraints: list[Constraint]
    default: Expression | None


@node
class RecordType(Node):
    name: Token
    fields: list[Field]


@node
class Callable(WithClauses):
    name: Token
    kind: Literal["function", "tool", "skill", "strategy", "agent"]

    @property
    def parameters(self) -> list[Parameter]:
        found = []
        for takes in self.every(Takes):
            found += takes.parameters
        return found


@node
class Trigger(WithClauses):
    name: Token


Declaration = Callable | RecordType | Enum | Constant | Memory | Trigger
Item = ModuleLine | Import | Limits | Declaration | ErrorNode


def member_names(declaration: Declaration) -> list[Token]:
    """The tokens that name a declaration's fields, members or parameters."""
    match declaration:
        case RecordType():
            return [field.name for field in declaration.fields]
        case Enum():
            return declaration.members
        case Callable():
            return [parameter.name for parameter in declaration.parameters]
        case Constant() | Memory() | Trigger():
            return []
        case _:
            assert_never(declaration)


# The operands of these are not complete expressions, so they have no wrapper of their own.
_UNWRAPPED = (Binary, Not, FieldAccess, NoneOf)
_NOT_EXPRESSIONS = (Setting, Hole)


def height(expression: Expression) -> int:
    """The depth of an expression, as the language's limit counts it.

    The limit counts an extra wrapper level around each complete expression.
    """
    deepest = 0
    pending: list[tuple[Node, int]] = [(expression, 2)]
    while pending:
        node, level = pending.pop()
        deepest = max(deepest, level)
        for child in node.children():
            is_direct = isinstance(node, _UNWRAPPED) or isinstance(child, _NOT_EXPRESSIONS)
            pending.append((child, level + (1 if is_direct else 2)))
    return deepest
