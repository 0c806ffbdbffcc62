"""Writes a first version of a declaration, shaped to fit the places that already use it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice

from touba_core.base.places import Ref
from touba_core.ide.fixes import usage
from touba_core.ide.fixes.authority import caller_clause
from touba_core.ide.fixes.clauses import RESPONSIBILITY_TO_WRITE
from touba_core.ide.fixes.fix import TO_DO
from touba_core.ide.fixes.naming import Naming
from touba_core.ide.fixes.site import Site, item_at
from touba_core.ide.fixes.values import placeholder
from touba_core.ide.insertions import INDENT
from touba_core.semantics.types import TEXT, UNKNOWN, Type
from touba_core.semantics.vocabulary import CALLER_KINDS
from touba_core.syntax import tree
from touba_core.syntax.tokens import Token

_MOST_USERS = 10


class Draft:
    """Of the entry's `name`. `naming` is that of the module which is to declare it."""

    def __init__(self, naming: Naming, name: str) -> None:
        self._naming = naming
        self._name = name
        self._result_types: list[str] = []
        self._sites = _users(naming.site, name)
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
        written = of_type and self._naming.type(of_type)
        return (written, "") if written else (str(TEXT), TO_DO)

    def _constant(self) -> str:
        uses = (
            usage.type_needed_by(site, [node])
            for site, node in self._nodes
            if isinstance(node, tree.Name) and node.token.text == self._name
        )
        wanted = next(filter(None, islice(uses, _MOST_USERS)), TEXT)
        value = None if wanted.wrappers else placeholder(self._naming, wanted)
        if value is None or value.startswith("record "):
            wanted, value = TEXT, '""'
        return f"define {self._name} as {wanted} = {value}{TO_DO}"

    def _fields(self) -> list[str]:
        found: dict[str, Type | None] = {}
        for site, node in self._nodes:
            if isinstance(node, tree.Record) and node.name.text == self._name:
                found |= {s.name.text: usage.type_given(site, s.value) for s in node.settings if s.name.text}
        for site in self._sites:
            holders = (
                declared
                for declared, written in usage.typed_names(site)
                if written.name.text == self._name and not written.wrappers
            )
            known = {name: of_type for name, of_type in found.items() if of_type not in (None, UNKNOWN)}
            found |= usage.fields_read(site, holders) | known
        return self._field_lines(found) or [f'name is Text default ""{TO_DO}']

    def _field_lines(self, fields: Mapping[str, Type | None]) -> list[str]:
        return [f"{name} is {''.join(self._written(of_type))}" for name, of_type in fields.items()]

    def _result(self, ref: Ref, site: Site, call: tree.Node) -> Type | None:
        if isinstance(call, tree.Fallback):
            return site.item.symbol.type if site.item.symbol else None
        into = call.first(tree.Into) if isinstance(call, tree.Invocation) else None
        if into is None:
            return None
        needed = usage.type_needed_by(site, usage.reads_of(site, into.name))
        if isinstance(call, tree.Parallel):
            return needed and needed.unwrapped("List")
        fields = usage.fields_read(site, [into.name])
        if needed or not fields:
            return needed
        if (known := usage.record_with(site, fields)) and self._naming.type(known):
            return known
        name = f"{ref.name}Result"
        if not self._naming.is_free(name):
            return None
        self._result_types.append(_block(f"type {name}", self._field_lines(fields)))
        return Type(name, ref.module)

    def _signature(self, ref: Ref) -> Iterator[str]:
        calls = [(site, node) for site, node in self._nodes if _target(node) == self._name]
        lines = next(((site, found) for site, node in calls if (found := _arguments(node))), None)
        if lines:
            site, arguments = lines
            types = {name: self._written(usage.type_given(site, value)) for name, value in arguments.items()}
            parameters = ", ".join(f"{name} as {written}" for name, (written, _) in types.items())
            yield f"takes {parameters}{max(mark for _, mark in types.values())}"
        needed = (self._result(ref, site, node) for site, node in calls[:_MOST_USERS])
        if ref.kind != "strategy" or any(not isinstance(node, tree.Trigger) for _, node in calls):
            yield f"gives {''.join(self._written(next(filter(None, needed), None)))}"

    def _rest(self, ref: Ref) -> list[str]:
        if ref.kind == "agent":
            callers = [caller_clause(caller, ref.module) for caller in self.callers]
            return [f"responsibility {RESPONSIBILITY_TO_WRITE}", *callers]
        return [] if ref.kind == "tool" else ["do", f"{INDENT}stop{TO_DO}"]


def _users(site: Site, name: str) -> list[Site]:
    """The declarations that mention the name, the site's own first."""
    module = site.program.entry
    chunks = {chunk for chunk, facts in module.declarations.items() if name in facts.lookups.names}
    offsets = (
        at for at, chunk in zip(module.file.offsets, module.file.chunks, strict=False) if chunk in chunks
    )
    nearest = sorted(offsets, key=lambda offset: offset != site.item.offset)[:_MOST_USERS]
    return [Site(site.snapshot, site.program, item_at(site.program, offset)) for offset in nearest]


def _block(header: str, lines: Iterable[str]) -> str:
    return header + "".join(f"\n{INDENT}{line}" for line in lines)


def _target(node: tree.Node) -> str | None:
    match node:
        case tree.Call(keyword=Token(text=name)):
            return name
        case tree.Parallel() | tree.Fallback():
            return node.target.text
        case tree.Trigger() if runs := node.first(tree.Runs):
            return runs.target.text
    return None


def _arguments(call: tree.Node) -> dict[str, tree.Expression]:
    lines = call.every(tree.With) if isinstance(call, tree.WithClauses) else []
    return {line.name.text: line.value for line in lines if line.name.text}
