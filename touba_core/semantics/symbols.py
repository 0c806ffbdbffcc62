"""Builds a declaration's symbol: all that checking another declaration may know about it.

A symbol holds no position and no prose. So it stays equal when its declaration moves or is reworded, and its
users need not be checked again. Nothing is reported here: the declaration's own check does that.
"""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Mapping
from dataclasses import field
from types import MappingProxyType
from typing import NamedTuple, Never, assert_never

from touba_core.base.light_dataclasses import light_dataclass
from touba_core.base.refs import Ref
from touba_core.semantics.literals import NO_CONSTRAINTS, Constraints, Literal, literal, read_constraints
from touba_core.semantics.outline import kind_of
from touba_core.semantics.types import BUILTINS, UNKNOWN, Type
from touba_core.semantics.vocabulary import CALLER_KINDS, MEMORY_ACCESSES
from touba_core.syntax import tree
from touba_core.syntax.lexer import trimmed
from touba_core.syntax.parser import ANY_CLAUSE


class Parameter(NamedTuple):
    name: str
    type: Type


class Field(NamedTuple):
    type: Type
    constraints: Constraints = NO_CONSTRAINTS
    has_default: bool = False
    # A default that is not a literal is `[]` or `none(…)`, and the type tells which.
    default: Literal | None = None


class Access(NamedTuple):
    memory: Ref
    mode: str

    def __str__(self) -> str:
        return f"{self.memory.name} {self.mode}"


_NO_FIELDS: Mapping[str, Field] = MappingProxyType({})


@light_dataclass(slots=True, frozen=True)
class Symbol:
    ref: Ref
    # The type of a constant, or what a callable gives.
    type: Type | None = None
    value: Literal | None = None
    parameters: tuple[Parameter, ...] = ()
    fields: Mapping[str, Field] = field(default_factory=lambda: _NO_FIELDS)
    members: tuple[str, ...] | None = None
    # What a tool touches, or what a skill, strategy or agent may touch.
    accesses: tuple[Access, ...] = ()
    # What a tool's `requires` and `secrets` lines list, as written.
    capabilities: tuple[str, ...] = ()
    secrets: tuple[str, ...] = ()
    callers: frozenset[Ref] = frozenset()
    is_described: bool = False
    # The clauses that an error leaves in doubt. What seems to be missing from them may not be.
    doubts: frozenset[str] = frozenset()

    @property
    def is_enum(self) -> bool:
        return self.members is not None

    @property
    def noun(self) -> str:
        return "enum" if self.is_enum else self.ref.kind

    def is_unsure_of(self, clause: str) -> bool:
        return clause in self.doubts or ANY_CLAUSE in self.doubts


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
    return symbol_at(Ref(kind_of(declaration), module, declaration.name.text), resolve, declaration, damaged)


def symbol_at(ref: Ref, resolve: Resolve, declaration: tree.Declaration, damaged: set[str]) -> Symbol:
    """The symbol of a declaration whose ref is at hand."""
    doubts = frozenset({ANY_CLAUSE}) if damaged else _NOTHING
    match declaration:
        case tree.Callable():
            return _callable(ref, resolve, declaration, damaged - {"do"})
        case tree.RecordType():
            # Unlike a plain dict, it compares in order, and messages list the fields in order.
            fields: OrderedDict[str, Field] = OrderedDict()
            for one in declaration.fields:
                fields[one.name.text] = _field(one, resolve)
            return Symbol(ref, fields=fields, doubts=doubts)
        case tree.Enum():
            members = tuple(dict.fromkeys(member.text for member in declaration.members))
            return Symbol(ref, members=members, doubts=doubts)
        case tree.Constant():
            return Symbol(ref, _type(declaration.type, resolve), literal(declaration.value))
        case tree.Memory() | tree.Trigger():
            return Symbol(ref)
        case _:
            assert_never(declaration)


def _field(field: tree.Field, resolve: Resolve) -> Field:
    field_type = _type(field.type, resolve)
    constraints = read_constraints(field, field_type)
    default = literal(tree.without_parentheses(field.default)) if field.default else None
    valid = constraints if isinstance(constraints, Constraints) else NO_CONSTRAINTS
    return Field(field_type, valid, field.default is not None, default)


def _callable(ref: Ref, resolve: Resolve, declaration: tree.Callable, doubts: set[str]) -> Symbol:
    result: Type | None = None
    parameters: list[Parameter] = []
    accesses: list[Access] = []
    capabilities: list[str] = []
    secrets: list[str] = []
    callers: set[Ref] = set()
    is_described = False
    for clause in declaration.clauses:
        match clause:
            case tree.Takes():
                for written in clause.parameters:
                    parameters.append(Parameter(written.name.text, _type(written.type, resolve)))
            case tree.Gives():
                given = _type(clause.type, resolve)
                result = given if result is None or result == given else UNKNOWN
            case tree.Do():
                pass
            case tree.Description():
                is_described |= prose(clause.text) != ""
            case tree.Uses():
                pass
            case tree.Requires():
                capabilities += [label.text for label in clause.labels]
            case tree.Secrets():
                secrets += [handle.text for handle in clause.handles]
            case tree.MemoryLine() if access := _access(clause, resolve):
                accesses.append(access)
            case tree.CallableBy() if caller := caller_ref(clause, resolve):
                callers.add(caller)
            case tree.MemoryLine() | tree.CallableBy():
                doubts.add(clause.keyword.text)
            case tree.Responsibility():
                is_described |= prose(clause.text) != ref.name
    needs_result = ref.kind in ("function", "tool", "skill") or (ref.kind == "agent" and parameters)
    if result is None and (needs_result or doubts & {"gives", ANY_CLAUSE}):
        result = UNKNOWN
    return Symbol(
        ref,
        result,
        parameters=tuple(parameters),
        accesses=tuple(dict.fromkeys(accesses)) if accesses else (),
        capabilities=tuple(capabilities),
        secrets=tuple(secrets),
        callers=frozenset(callers) if callers else _NOTHING,
        is_described=is_described,
        doubts=frozenset(doubts) if doubts else _NOTHING,
    )


def _access(line: tree.MemoryLine, resolve: Resolve) -> Access | None:
    memory = resolve(line.memory.text).certain
    if memory and memory.kind == "memory" and line.access.text in MEMORY_ACCESSES:
        return Access(memory, line.access.text)
    return None


def _type(written: tree.TypeName, resolve: Resolve) -> Type:
    return resolve_type(written, resolve(written.name.text))


def resolve_type(written: tree.TypeName, resolution: Resolution) -> Type:
    """Resolves a written type. A declared or imported type hides a built-in one; other kinds do not."""
    name, ref = written.name.text, resolution.ref
    if ref and ref.kind == "type":
        return UNKNOWN if resolution.is_doubtful else Type(name, ref.module, written.wrappers)
    if name not in BUILTINS:
        return UNKNOWN
    return Type(name, None, written.wrappers) if written.wrappers else BUILTINS[name]


def caller_ref(clause: tree.CallableBy, resolve: Resolve) -> Ref | None:
    """The caller that a `callable_by` line names. A qualified name need not be declared anywhere."""
    kind = CALLER_KINDS.get(clause.kind.text)
    module, _, name = clause.caller.text.rpartition(".")
    if kind is None or not name:
        return None
    if module:
        return Ref(kind, module, name)
    ref = resolve(name).certain
    return ref if ref and ref.kind == kind else None


def prose(text: tree.Scalar | tree.ErrorNode) -> str | None:
    """The text of a description or a responsibility, if it could be parsed."""
    return trimmed(text.value) if isinstance(text, tree.Scalar) else None
