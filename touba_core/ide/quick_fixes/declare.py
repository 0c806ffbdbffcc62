"""Fixes that declare an unknown name here, in its module or in a new one, typed from its uses."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path

from touba_core.base.refs import DeclarationKind, Ref
from touba_core.ide.edits import INDENT, add_declaration, caller_clause, import_lines, may_edit, replacement
from touba_core.ide.navigation.occurrences import callee_of
from touba_core.ide.quick_fixes.grants import uses_line
from touba_core.ide.quick_fixes.missing_parts import RESPONSIBILITY_TO_WRITE, placeholder
from touba_core.ide.quick_fixes.site import TO_DO, EditSite, Fix, SourceProblem, item_at
from touba_core.ide.quick_fixes.trial import Importer, Trial
from touba_core.semantics.declarations.check import check_declaration
from touba_core.semantics.facts import Probe
from touba_core.semantics.fix_hints import UnknownImport, UnknownModule, UnknownName
from touba_core.semantics.types import BOOLEAN, BUILTINS, INT, TEXT, UNKNOWN, Type
from touba_core.semantics.vocabulary import CALLABLE_KINDS, CALLER_KINDS, IMPORT_KINDS
from touba_core.syntax import tree
from touba_core.syntax.tokens import Token

_MAX_USERS = 10

# Asking what one place expects checks its declaration again.
_MAX_READS = 6
_MAX_FIELDS = 20
_ARGUMENT_TYPES = {"sum": INT.wrapped("List"), "sort": TEXT.wrapped("List"), "concat": TEXT.wrapped("List")}


def declare_here(p: SourceProblem) -> Iterator[Fix]:
    remedy, name = p.report.remedy, p.text(p.at)
    if not isinstance(remedy, UnknownName) or name in BUILTINS or not name[:1].isupper():
        return
    for kind in _kinds(p, remedy):
        importer = Importer(p)
        text = Stub(importer, name).text(Ref(kind, p.program.entry.name, name))
        uses = uses_line(p, name) if kind == "tool" else []
        noun = "enum" if text.startswith("enum ") else kind
        title = f"Declare the {noun} `{name}`{', and list it in `uses`' if uses else ''}"
        edits = [*importer.imports(), *uses, add_declaration(p.snapshot, p.item, text)]
        if not Trial(p, uses, importer.imported, text).added_errors:
            yield Fix(title, edits, widens_authority=bool(uses))


def _kinds(p: SourceProblem, remedy: UnknownName) -> list[DeclarationKind]:
    path, owner = p.nodes_around(p.at), p.item.symbol
    if remedy.kinds == CALLABLE_KINDS:
        return ["function"] if owner and owner.ref.kind == "function" else ["tool", "function"]
    if remedy.kinds == ("constant", "type"):
        return ["type" if isinstance(path[-2], tree.FieldAccess) else "constant"]
    if any(isinstance(node, tree.CallableBy) for node in path):
        return []
    return [kind for kind in IMPORT_KINDS.values() if kind in remedy.kinds]


def declare_in_module(p: SourceProblem) -> Iterator[Fix]:
    line, name = p.item.node, p.text(p.at)
    if not (isinstance(p.report.remedy, UnknownImport) and isinstance(line, tree.Import)):
        return
    module, kind = p.program.modules.get(line.module.text), IMPORT_KINDS.get(line.kind.text)
    if not (module and kind and may_edit(p.program, module.path)) or name in module.scope.names:
        return
    if module is p.program.entry or not module.scope.outline.chunks:
        return
    importer = Importer(p, module.name, module.path)
    stub, last = Stub(importer, name), module.item(len(module.scope.outline.chunks) - 1)
    text = stub.text(Ref(kind, module.name, name))
    edits = [*importer.imports(), add_declaration(p.snapshot, last, text)]
    has_callers = kind == "agent" and bool(stub.callers)
    yield Fix(f"Declare the {kind} `{name}` in `{module.name}`", edits, widens_authority=has_callers)


def create_module(p: SourceProblem) -> Iterator[Fix]:
    """Creates a missing module with all that this file imports from it, so that no import is left failing."""
    remedy, module = p.report.remedy, p.text(p.at)
    if not isinstance(remedy, UnknownModule) or remedy.path is None:
        return
    wanted = {
        name.text: Ref(IMPORT_KINDS[line.kind.text], module, name.text)
        for line in p.program.entry.scope.outline.imports.values()
        if line.module.text == module and line.kind.text in IMPORT_KINDS
        for name in line.names
    }
    importer = Importer(p, module, remedy.path)
    stubs = {ref: Stub(importer, name) for name, ref in wanted.items()}
    declarations = [stub.text(ref) for ref, stub in stubs.items()]
    parts = [f"module {module}", "\n".join(import_lines(importer.imported)), *declarations]
    # The new file takes the line breaks of this one.
    text = replacement(p.snapshot, p.report.span, "\n\n".join(filter(None, parts)) + "\n").text
    has_callers = any(ref.kind == "agent" and stub.callers for ref, stub in stubs.items())
    title = f"Create the module `{module}`"
    shown = p.program.layout.shown(remedy.path, p.program.entry.scope.outline)
    # The file may land outside what the author thinks of as the project, so then the title says where.
    if Path(shown).is_absolute() and not remedy.path.is_relative_to(p.item.path.parent):
        title += f" as `{shown}`"
    yield Fix(title, [], widens_authority=has_callers, created={remedy.path: text})


class Stub:
    """A first version of a declaration, shaped to fit its uses. `importer` is its own module's."""

    def __init__(self, importer: Importer, name: str) -> None:
        self._importer = importer
        self._name = name
        self._result_types: list[str] = []
        self._sites = _users(importer.site, name)
        self._nodes = [(site, node) for site in self._sites for node in tree.descendants(site.item.node)]

    def text(self, ref: Ref) -> str:
        if ref.kind == "memory":
            return f"memory {ref.name}"
        if ref.kind == "constant":
            return self._constant()
        if ref.kind != "type":
            callable_ = _block(f"{ref.kind} {ref.name}", [*self._signature(ref), *self._rest(ref)])
            return "\n\n".join([callable_, *self._result_types])
        if members := self.members:
            return _block(f"enum {ref.name}", members)
        return _block(f"type {ref.name}", self._fields())

    @property
    def members(self) -> list[str]:
        found = []
        for _, node in self._nodes:
            match node:
                case (
                    tree.Case(enum=enum, member=member)
                    | tree.FieldAccess(base=tree.Name(token=enum), name=member)
                ) if enum.text == self._name and member.text:
                    found.append(member.text)
        return list(dict.fromkeys(found))

    @property
    def callers(self) -> list[Ref]:
        owners = (site.item.symbol for site in self._sites)
        return [owner.ref for owner in owners if owner and owner.ref.kind in CALLER_KINDS]

    def _written(self, of_type: Type | None) -> tuple[str, str]:
        """The type, and a comment if `Text` has to stand in for it."""
        written = of_type and self._importer.type(of_type)
        return (written, "") if written else (str(TEXT), TO_DO)

    def _constant(self) -> str:
        uses = (
            type_needed_by(site, [node])
            for site, node in self._nodes
            if isinstance(node, tree.Name) and node.token.text == self._name
        )
        wanted = next(filter(None, islice(uses, _MAX_USERS)), TEXT)
        value = None if wanted.wrappers else placeholder(self._importer, wanted)
        if value is None or value.startswith("record "):
            wanted, value = TEXT, '""'
        return f"define {self._name} as {wanted} = {value}{TO_DO}"

    def _fields(self) -> list[str]:
        found: dict[str, Type | None] = {}
        for site, node in self._nodes:
            if isinstance(node, tree.Record) and node.name.text == self._name:
                found |= {s.name.text: type_given(site, s.value) for s in node.settings if s.name.text}
        for site in self._sites:
            holders = (
                declared
                for declared, written in typed_names(site)
                if written.name.text == self._name and not written.wrappers
            )
            known = {name: of_type for name, of_type in found.items() if of_type not in (None, UNKNOWN)}
            found |= fields_read(site, holders) | known
        return self._field_lines(found) or [f'name is Text default ""{TO_DO}']

    def _field_lines(self, fields: Mapping[str, Type | None]) -> list[str]:
        return [f"{name} is {''.join(self._written(of_type))}" for name, of_type in fields.items()]

    def _result(self, ref: Ref, site: EditSite, call: tree.Node) -> Type | None:
        if isinstance(call, tree.Fallback):
            return site.item.symbol.type if site.item.symbol else None
        into = call.first(tree.Into) if isinstance(call, tree.Invocation) else None
        if into is None:
            return None
        needed = type_needed_by(site, reads_of(site, into.name))
        if isinstance(call, tree.Parallel):
            return needed and needed.unwrapped("List")
        fields = fields_read(site, [into.name])
        if needed or not fields:
            return needed
        if (known := record_with(site, fields)) and self._importer.type(known):
            return known
        name = f"{ref.name}Result"
        if not self._importer.is_free(name):
            return None
        self._result_types.append(_block(f"type {name}", self._field_lines(fields)))
        return Type(name, ref.module)

    def _signature(self, ref: Ref) -> Iterator[str]:
        calls = [
            (site, node) for site, node in self._nodes if (to := _target(node)) and to.text == self._name
        ]
        lines = next(((site, found) for site, node in calls if (found := _arguments(node))), None)
        if lines:
            site, arguments = lines
            types = {name: self._written(type_given(site, value)) for name, value in arguments.items()}
            parameters = ", ".join(f"{name} as {written}" for name, (written, _) in types.items())
            yield f"takes {parameters}{max(comment for _, comment in types.values())}"
        needed = (self._result(ref, site, node) for site, node in calls[:_MAX_USERS])
        if ref.kind != "strategy" or any(not isinstance(node, tree.Trigger) for _, node in calls):
            yield f"gives {''.join(self._written(next(filter(None, needed), None)))}"

    def _rest(self, ref: Ref) -> list[str]:
        if ref.kind == "agent":
            callers = [caller_clause(caller, ref.module) for caller in self.callers]
            return [f"responsibility {RESPONSIBILITY_TO_WRITE}", *callers]
        return [] if ref.kind == "tool" else ["do", f"{INDENT}stop{TO_DO}"]


def _users(site: EditSite, name: str) -> list[EditSite]:
    """The declarations that mention the name, the site's own first."""
    module = site.program.entry
    chunks = {chunk for chunk, facts in module.declarations.items() if name in facts.lookups.names}
    offsets = (
        at for at, chunk in zip(module.file.offsets, module.file.chunks, strict=False) if chunk in chunks
    )
    nearest = sorted(offsets, key=lambda offset: offset != site.item.offset)[:_MAX_USERS]
    return [EditSite(site.snapshot, site.program, item_at(site.program, offset)) for offset in nearest]


def _block(header: str, lines: Iterable[str]) -> str:
    return header + "".join(f"\n{INDENT}{line}" for line in lines)


def _target(node: tree.Node) -> Token | None:
    if isinstance(node, tree.Statement):
        return callee_of(node)
    if isinstance(node, tree.Trigger) and (runs := node.first(tree.Runs)):
        return runs.target
    return node.target if isinstance(node, tree.Fallback) else None


def _arguments(call: tree.Node) -> dict[str, tree.Expression]:
    lines = call.every(tree.With) if isinstance(call, tree.WithClauses) else []
    return {line.name.text: line.value for line in lines if line.name.text}


def reads_of(site: EditSite, declared: Token) -> list[tree.Name]:
    """The reads of the local or parameter that this token declares."""
    facts = site.item.facts
    if facts is None or (meaning := facts.meanings.get(declared)) is None:
        return []
    names = (node for node in facts.types if isinstance(node, tree.Name))
    return [name for name in names if facts.meanings.get(name.token) == meaning]


def type_needed_by(site: EditSite, reads: Iterable[tree.Expression]) -> Type | None:
    found = (_type_needed(site, read) for read in islice(reads, _MAX_READS))
    return next((needed for needed in found if needed and needed is not UNKNOWN), None)


def type_given(site: EditSite, value: tree.Expression) -> Type:
    """The type of a value: as checked, or as written if it names a type that has yet to be declared."""
    found = site.type_of(value)
    if found is not UNKNOWN:
        return found
    match value:
        case tree.ListLiteral(elements=[]):
            return TEXT.wrapped("List")
        case tree.Record(name=name) | tree.FieldAccess(base=tree.Name(token=Token(kind="upper") as name)):
            return _imported_type(site, name.text, ())
        case tree.Name(token=name) if site.item.facts:
            meanings = site.item.facts.meanings
            for declared, written in typed_names(site):
                if name in meanings and meanings.get(declared) == meanings[name]:
                    return _imported_type(site, written.name.text, written.wrappers)
    return UNKNOWN


def typed_names(site: EditSite) -> Iterator[tuple[Token, tree.TypeName]]:
    for node in tree.descendants(site.item.node):
        if isinstance(node, tree.Parameter | tree.Bind):
            yield node.name, node.type


def _imported_type(site: EditSite, name: str, wrappers: tuple[str, ...]) -> Type:
    """The type that an import line names, whether or not its module has it."""
    for line in site.program.entry.scope.outline.imports.values():
        if line.kind.text == "type" and any(imported.text == name for imported in line.names):
            return Type(name, line.module.text, wrappers)
    return UNKNOWN


def _type_needed(site: EditSite, read: tree.Expression) -> Type | None:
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
            return _ARGUMENT_TYPES.get(keyword.text)
        case tree.Match(cases=[tree.Case(enum=name), *_]):
            enum = site.named(name.text)
            return Type(name.text, enum.ref.module) if enum else _imported_type(site, name.text, ())
        case tree.Bind(type=written):
            return _imported_type(site, written.name.text, written.wrappers)
        case tree.Give() if isinstance(item.node, tree.Callable) and (gives := item.node.first(tree.Gives)):
            return _imported_type(site, gives.type.name.text, gives.type.wrappers)
    return None


def _operand_type(site: EditSite, operation: tree.Binary, operand: tree.Expression) -> Type | None:
    operator = operation.operator.text
    other = site.type_of(operation.right if operand is operation.left else operation.left)
    if operator in ("and", "or", "++"):
        return TEXT if operator == "++" else BOOLEAN
    return INT if other is UNKNOWN and operator not in ("==", "!=") else other


def fields_read(site: EditSite, holders: Iterable[Token]) -> dict[str, Type | None]:
    """The fields that are read from these locals, each with the type that its readers need."""
    reads = {read for holder in holders for read in reads_of(site, holder)}
    accesses: dict[str, list[tree.Expression]] = {}
    for node in tree.descendants(site.item.node):
        if isinstance(node, tree.FieldAccess) and node.base in reads and node.name.text:
            accesses.setdefault(node.name.text, []).append(node)
    return {name: type_needed_by(site, found) for name, found in islice(accesses.items(), _MAX_FIELDS)}


def record_with(site: EditSite, fields: Collection[str]) -> Type | None:
    """The first type in scope that has all these fields."""
    environment = site.environment
    for ref, _ in environment.scope.names.values():
        symbol = environment.symbol(ref) if ref and ref.kind == "type" else None
        if symbol and all(field in symbol.fields for field in fields):
            return Type(symbol.ref.name, symbol.ref.module)
    return None
