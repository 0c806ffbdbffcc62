"""What the uses of something undeclared say about its type."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from itertools import islice

from touba_core.ide.fixes.site import Site
from touba_core.semantics.declarations.check import check_declaration
from touba_core.semantics.facts import Probe
from touba_core.semantics.types import BOOLEAN, INT, TEXT, UNKNOWN, Type
from touba_core.syntax import tree
from touba_core.syntax.tokens import Token

# Asking what one place expects checks its declaration again.
_MOST_READS = 6
_MOST_FIELDS = 20
_TAKEN_BY_FORM = {"sum": INT.wrapped("List"), "sort": TEXT.wrapped("List"), "concat": TEXT.wrapped("List")}


def reads_of(site: Site, declared: Token) -> list[tree.Name]:
    """Of the local or the parameter that this name declares."""
    facts = site.item.facts
    if facts is None or (meaning := facts.meanings.get(declared)) is None:
        return []
    names = (node for node in facts.types if isinstance(node, tree.Name))
    return [name for name in names if facts.meanings.get(name.token) == meaning]


def type_needed_by(site: Site, reads: Iterable[tree.Expression]) -> Type | None:
    found = (_type_needed(site, read) for read in islice(reads, _MOST_READS))
    return next((needed for needed in found if needed and needed is not UNKNOWN), None)


def type_given(site: Site, value: tree.Expression) -> Type:
    """As the checker has it, or as it is written if it names a type that has yet to be declared."""
    found = site.type_of(value)
    if found is not UNKNOWN:
        return found
    match value:
        case tree.ListLiteral(elements=[]):
            return TEXT.wrapped("List")
        case tree.Record(name=name) | tree.FieldAccess(base=tree.Name(token=Token(kind="upper") as name)):
            return _promised(site, name.text, ())
        case tree.Name(token=name) if site.item.facts:
            meanings = site.item.facts.meanings
            for declared, written in typed_names(site):
                if name in meanings and meanings.get(declared) == meanings[name]:
                    return _promised(site, written.name.text, written.wrappers)
    return UNKNOWN


def typed_names(site: Site) -> Iterator[tuple[Token, tree.TypeName]]:
    for node in tree.descendants(site.item.node):
        if isinstance(node, tree.Parameter | tree.Bind):
            yield node.name, node.type


def _promised(site: Site, name: str, wrappers: tuple[str, ...]) -> Type:
    """The type that an import line names, whether or not its module has it."""
    for line in site.program.entry.scope.outline.imports.values():
        if line.kind.text == "type" and any(imported.text == name for imported in line.names):
            return Type(name, line.module.text, wrappers)
    return UNKNOWN


def _type_needed(site: Site, read: tree.Expression) -> Type | None:
    item = site.item
    if not isinstance(item.node, tree.Declaration):
        return None
    probe = Probe(read)
    check_declaration(item.chunk, item.node, site.environment, probe)
    if probe.expected and probe.expected is not UNKNOWN:
        return probe.expected
    path = site.nodes_around(read)
    match path[path.index(read) - 1]:
        case tree.Hole():
            return TEXT
        case tree.Not():
            return BOOLEAN
        case tree.Binary() as operation:
            return _operand_type(site, operation, read)
        case tree.Arm(present=Token() as name):
            return (type_needed_by(site, reads_of(site, name)) or TEXT).wrapped("Optional")
        case tree.For() | tree.Each() | tree.Comprehension() as loop if loop.collection is read:
            return (type_needed_by(site, reads_of(site, loop.item)) or TEXT).wrapped("List")
        case tree.BuiltinForm(keyword=keyword):
            return _TAKEN_BY_FORM.get(keyword.text)
        case tree.Match(cases=[tree.Case(enum=name), *_]):
            enum = site.named(name.text)
            return Type(name.text, enum.ref.module) if enum else _promised(site, name.text, ())
        case tree.Bind(type=written):
            return _promised(site, written.name.text, written.wrappers)
        case tree.Give() if isinstance(item.node, tree.Callable) and (gives := item.node.first(tree.Gives)):
            return _promised(site, gives.type.name.text, gives.type.wrappers)
    return None


def _operand_type(site: Site, operation: tree.Binary, operand: tree.Expression) -> Type | None:
    operator = operation.operator.text
    other = site.type_of(operation.right if operand is operation.left else operation.left)
    if operator in ("and", "or", "++"):
        return TEXT if operator == "++" else BOOLEAN
    return INT if other is UNKNOWN and operator not in ("==", "!=") else other


def fields_read(site: Site, holders: Iterable[Token]) -> dict[str, Type | None]:
    """The fields that are read from these locals, each with the type that its readers need."""
    reads = {read for holder in holders for read in reads_of(site, holder)}
    accesses: dict[str, list[tree.Expression]] = {}
    for node in tree.descendants(site.item.node):
        if isinstance(node, tree.FieldAccess) and node.base in reads and node.name.text:
            accesses.setdefault(node.name.text, []).append(node)
    return {name: type_needed_by(site, found) for name, found in islice(accesses.items(), _MOST_FIELDS)}


def record_with(site: Site, fields: Collection[str]) -> Type | None:
    """The first type in scope that has all these fields."""
    environment = site.environment
    for ref, _ in environment.scope.names.values():
        symbol = environment.symbol(ref) if ref and ref.kind == "type" else None
        if symbol and all(field in symbol.fields for field in fields):
            return Type(symbol.ref.name, symbol.ref.module)
    return None
