"""Reads a declaration's interface into its symbol. It reports nothing: the declaration's own check does."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable
from typing import NamedTuple, Never

from touba_core.base.places import Ref
from touba_core.semantics.constraints import Constraints, read_constraints
from touba_core.semantics.literals import literal
from touba_core.semantics.outline import kind_of
from touba_core.semantics.symbols import Access, Field, Parameter, Symbol
from touba_core.semantics.types import BUILTINS, UNKNOWN, Type
from touba_core.semantics.vocabulary import CALLER_KINDS, MEMORY_ACCESSES
from touba_core.syntax import tree
from touba_core.syntax.parser import ANY_CLAUSE
from touba_core.syntax.strings import trimmed

# Each empty set would take 216 bytes.
_NOTHING: frozenset[Never] = frozenset()


class Resolution(NamedTuple):
    ref: Ref | None
    # An error elsewhere, such as a failed import or a repeated name, makes the answer a guess.
    is_doubtful: bool = False

    @property
    def certain(self) -> Ref | None:
        return None if self.is_doubtful else self.ref


Resolve = Callable[[str], Resolution]


def symbol_for(module: str, resolve: Resolve, declaration: tree.Declaration, damaged: set[str]) -> Symbol:
    ref = Ref(kind_of(declaration), module, declaration.name.text)
    doubts = frozenset({ANY_CLAUSE} if damaged else ())
    match declaration:
        case tree.Callable():
            return _callable(ref, resolve, declaration, damaged - {"do"})
        case tree.RecordType():
            # Unlike a plain dict, it compares in order, and messages list the fields in order.
            fields = OrderedDict((field.name.text, _field(field, resolve)) for field in declaration.fields)
            return Symbol(ref, fields=fields, doubts=doubts)
        case tree.Enum():
            return Symbol(
                ref,
                members=tuple(dict.fromkeys(member.text for member in declaration.members)),
                doubts=doubts,
            )
        case tree.Constant():
            return Symbol(ref, _type(declaration.type, resolve), literal(declaration.value))
    return Symbol(ref)


def _field(field: tree.Field, resolve: Resolve) -> Field:
    field_type = _type(field.type, resolve)
    constraints = read_constraints(field, field_type)
    return Field(
        field_type,
        constraints if isinstance(constraints, Constraints) else Constraints(),
        has_default=field.default is not None,
        default=literal(tree.without_parentheses(field.default)) if field.default else None,
    )


def _callable(ref: Ref, resolve: Resolve, declaration: tree.Callable, doubts: set[str]) -> Symbol:
    result: Type | None = None
    parameters: list[Parameter] = []
    accesses: list[Access] = []
    callers: set[Ref] = set()
    is_described = False
    for clause in declaration.clauses:
        match clause:
            case tree.Takes():
                parameters += (Parameter(p.name.text, _type(p.type, resolve)) for p in clause.parameters)
            case tree.Gives():
                given = _type(clause.type, resolve)
                result = given if result in (None, given) else UNKNOWN
            case tree.MemoryLine() if access := _access(clause, resolve):
                accesses.append(access)
            case tree.CallableBy() if caller := caller_ref(clause, resolve):
                callers.add(caller)
            case tree.MemoryLine() | tree.CallableBy():
                doubts.add(clause.keyword.text)
            case tree.Description():
                is_described |= prose(clause.text) != ""
            case tree.Responsibility():
                is_described |= prose(clause.text) != ref.name
    needs_result = ref.kind in ("function", "tool", "skill") or (ref.kind == "agent" and parameters)
    if result is None and (needs_result or doubts & {"gives", ANY_CLAUSE}):
        result = UNKNOWN
    return Symbol(
        ref,
        result,
        parameters=tuple(parameters),
        accesses=tuple(dict.fromkeys(accesses)),
        callers=frozenset(callers) or _NOTHING,
        is_described=is_described,
        doubts=frozenset(doubts) or _NOTHING,
    )


def _access(line: tree.MemoryLine, resolve: Resolve) -> Access | None:
    memory = resolve(line.memory.text).certain
    if memory and memory.kind == "memory" and line.access.text in MEMORY_ACCESSES:
        return Access(memory, line.access.text)
    return None


def _type(written: tree.TypeName, resolve: Resolve) -> Type:
    return resolve_type(written, resolve(written.name.text))


def resolve_type(written: tree.TypeName, resolution: Resolution) -> Type:
    """A declared or imported type hides a built-in one. A declaration of another kind does not."""
    name, ref = written.name.text, resolution.ref
    if ref and ref.kind == "type":
        return UNKNOWN if resolution.is_doubtful else Type(name, ref.module, written.wrappers)
    if name not in BUILTINS:
        return UNKNOWN
    return Type(name, None, written.wrappers) if written.wrappers else BUILTINS[name]


def caller_ref(clause: tree.CallableBy, resolve: Resolve) -> Ref | None:
    """A qualified caller stands for that identity, whether or not anything has it."""
    kind = CALLER_KINDS.get(clause.kind.text)
    module, _, name = clause.caller.text.rpartition(".")
    if kind is None or not name:
        return None
    if module:
        return Ref(kind, module, name)
    ref = resolve(name).certain
    return ref if ref and ref.kind == kind else None


def prose(text: tree.Scalar | tree.ErrorNode) -> str | None:
    """A description or a responsibility, if it could be read."""
    return trimmed(text.value) if isinstance(text, tree.Scalar) else None
