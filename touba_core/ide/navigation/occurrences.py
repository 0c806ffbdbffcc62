"""Finds where one file, a source or JSON, names the target of a search."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple, assert_never, cast, get_args

from touba_core.base.refs import MODULE_PATTERN, DeclarationKind, Ref
from touba_core.base.spans import FileSpan, Member, Span
from touba_core.ide.host.json_files import modules_named, nearness
from touba_core.ide.host.rules import rule_checker
from touba_core.manifest.json_data import data_test
from touba_core.manifest.json_tree import JsonNode
from touba_core.project.module import Item, Module
from touba_core.project.program import Program
from touba_core.project.snapshot import Snapshot
from touba_core.runner.json_files import HostFile
from touba_core.semantics.facts import Local, Meaning, ModuleName, Term
from touba_core.semantics.symbols import Symbol
from touba_core.semantics.types import Type
from touba_core.syntax import tree
from touba_core.syntax.chunk import Chunk
from touba_core.syntax.tokens import Token

# "caller" is a qualified `callable_by` line, which needs no import. "string" is a value, in a source or in
# JSON, that has the text of a ref.
Role = Literal["declaration", "use", "caller", "json", "comment", "string"]

_MODULE = f"(?P<module>{MODULE_PATTERN})"
_NAME = r"(?P<name>[A-Z]\w*+)"
_KIND = rf"(?P<kind>{'|'.join(get_args(DeclarationKind))})"
# Some writers of JSON escape every slash.
_IN_JSON = (
    re.compile(rf"\b{_KIND}:{_MODULE}\\?/{_NAME}", re.ASCII),
    re.compile(rf"\bmodule:{_MODULE}", re.ASCII),
)
_IN_SOURCE = (*_IN_JSON, re.compile(rf"(?<![\w.]){_MODULE}\.{_NAME}", re.ASCII))

_STEP = re.compile(r"[^.]+")


class Target(NamedTuple):
    """What a search is for. Two files may declare one module, so a meaning alone does not identify it."""

    meaning: Meaning
    # The file that declares it. A built-in has none, and nor has a ref that names nothing.
    home: Path | None = None
    # The declaration that it is, or is part of.
    item: Item | None = None
    # Nothing outside `item` can name it: it is a local, or belongs to a second declaration of one name.
    is_item_local: bool = False

    @property
    def name(self) -> str:
        match meaning := self.meaning:
            case Local():
                return meaning.name.text
            case Term():
                return meaning.text
        return meaning.name

    @property
    def owner(self) -> Ref | None:
        meaning = self.meaning
        return meaning.owner if isinstance(meaning, Member) else meaning if isinstance(meaning, Ref) else None

    @property
    def module(self) -> str | None:
        return self.name if isinstance(self.meaning, ModuleName) else self.owner and self.owner.module

    @property
    def is_parameter(self) -> bool:
        return isinstance(self.meaning, Member) and self.meaning.owner.kind != "type"

    @property
    def is_enum_member(self) -> bool:
        return isinstance(self.meaning, Member) and not (self.is_parameter or self.is_field)

    @property
    def is_field(self) -> bool:
        node = self.item and self.item.node
        return isinstance(self.meaning, Member) and isinstance(node, tree.RecordType)


class Occurrence(NamedTuple):
    # In a qualified ref, this covers only the target's name.
    span: FileSpan
    role: Role

    @property
    def is_prose(self) -> bool:
        return self.role in ("comment", "string")


def occurrences_in_module(module: Module, target: Target) -> list[Occurrence]:
    if target.is_item_local and target.item:
        return _in_own_item(target.item, target)
    name, meaning = target.name, target.meaning
    found: list[Occurrence] = []
    qualifier = None if isinstance(meaning, Member) else target.module
    for offset, chunk in zip(module.file.offsets, module.file.chunks, strict=False):
        if name not in chunk.text:
            continue
        if qualifier and qualifier in chunk.text:
            found += _in_prose(module, offset, chunk, meaning)
        if _may_name(module, chunk, meaning) and (item := module.item_at(offset)):
            found += _without_repeats(module, item, target)
    return sorted(found)


def items_with(module: Module, word: str) -> Iterator[Item]:
    for offset, chunk in zip(module.file.offsets, module.file.chunks, strict=False):
        if word in chunk.text and (item := module.item_at(offset)):
            yield item


def _may_name(module: Module, chunk: Chunk, meaning: Meaning) -> bool:
    """A quick test of whether a chunk can name a member. A name such as `id` is in most chunks."""
    facts = module.declarations.get(chunk)
    if not (facts and isinstance(meaning, Member)):
        return True
    return meaning.owner.name in chunk.text or meaning.owner in facts.lookups.symbols


def _in_own_item(item: Item, target: Target) -> list[Occurrence]:
    found = occurrences_in_item(item, target)
    # In a second declaration of a name, every other use of that name means the first.
    return [one for one in found if one.role == "declaration"] if isinstance(target.meaning, Ref) else found


def _without_repeats(module: Module, item: Item, target: Target) -> list[Occurrence]:
    """The occurrences in an item, except those that belong to a duplicate declaration of the same name."""
    found, owner = occurrences_in_item(item, target), target.owner
    first = module.declaration(owner.name) if owner and item.symbol and item.symbol.ref == owner else None
    if first is None or first.offset == item.offset:
        return found
    return [one for one in found if one.role != "declaration" and isinstance(target.meaning, Ref)]


def occurrences_in_item(item: Item, target: Target) -> list[Occurrence]:
    wanted, found = target.meaning, []
    for name, meaning in item.facts.meanings.items() if item.facts else ():
        if isinstance(name, tree.DottedName) and isinstance(meaning, Ref):
            if meaning == wanted:
                found.append(Occurrence(item.span(name.parts[-1]), "caller"))
            elif ModuleName(meaning.module) == wanted:
                found.append(Occurrence(item.span(Span(name.start, name.parts[-2].end)), "caller"))
        elif meaning == wanted:
            found.append(Occurrence(item.span(name), _role(item.node, name, meaning)))
    if isinstance(wanted, Member) and wanted.owner.name in item.chunk.text:
        presumed = presumed_members(item, unresolved_tokens(item, wanted.name))
        found += (Occurrence(item.span(name), "use") for name, member in presumed if member == wanted)
    return sorted(found)


def _role(node: tree.Item, name: Token | tree.DottedName, meaning: Meaning) -> Role:
    if isinstance(meaning, Local):
        declares = name is meaning.name
    elif isinstance(node, tree.Declaration):
        declares = name is node.name or (isinstance(meaning, Member) and name in tree.member_names(node))
    else:
        declares = isinstance(node, tree.ModuleLine)
    return "declaration" if declares else "use"


def unresolved_tokens(item: Item, word: str) -> list[Token]:
    """The tokens with this text to which the checker gave no meaning."""
    meanings = item.facts.meanings if item.facts else {}
    return [leaf for leaf in item.chunk.leaves if leaf.text == word and leaf not in meanings]


def presumed_members(item: Item, names: Collection[Token]) -> Iterator[tuple[Token, Member]]:
    """The members that these tokens plainly name, on `case` or `with` lines that an error left unchecked."""
    if not (names and item.facts):
        return
    for qualifier, name in qualified_members(item.node):
        owner = item.facts.meanings.get(qualifier)
        if name in names and isinstance(owner, Ref) and owner.kind != "constant":
            yield name, Member(owner, name.text)


def callee_of(statement: tree.Statement) -> Token | None:
    match statement:
        case tree.Call(keyword=name) | tree.Parallel(target=name):
            return name
        case tree.Bind() | tree.Interaction() | tree.Approval() | tree.Give() | tree.Stop():
            return None
        case tree.If() | tree.Match() | tree.For() | tree.While() | tree.ErrorNode():
            return None
        case _:
            assert_never(statement)


def qualified_members(root: tree.Item) -> Iterator[tuple[Token, Token]]:
    """Each name that can only be a member or a parameter, after the name of its owner."""
    for node in tree.descendants(root):
        match node:
            case tree.Case():
                yield node.enum, node.member
            case tree.FieldAccess(base=tree.Name(token=enum)):
                yield enum, node.name
            case tree.Call(keyword=callee) | tree.Parallel(target=callee):
                yield from ((callee, line.name) for line in node.every(tree.With))
            case tree.Trigger() if runs := node.first(tree.Runs):
                yield from ((runs.target, line.name) for line in node.every(tree.With))


def _in_prose(module: Module, offset: int, chunk: Chunk, meaning: Meaning) -> Iterator[Occurrence]:
    if "#" not in chunk.text and '"' not in chunk.text:
        return
    for written in written_refs(chunk.text, _IN_SOURCE):
        if part := written.part_naming(meaning):
            leaf = chunk.leaves[bisect_right(chunk.leaves, part.start, key=lambda leaf: leaf.end)]
            span = FileSpan(module.path, offset + part.start, offset + part.end)
            if part.start < leaf.start:
                yield Occurrence(span, "comment")
            elif leaf.kind in ("string", "template_text"):
                yield Occurrence(span, "string")


class WrittenRef(NamedTuple):
    """A qualified ref in plain text: `tool:shop.orders/Ship`, `module:shop.orders` or `shop.orders.Ship`."""

    found: re.Match[str]

    @property
    def meaning(self) -> Ref | ModuleName:
        """What a ref with a kind prefix names. The dotted form does not say its kind."""
        found = self.found
        if "name" not in found.re.groupindex:
            return ModuleName(found["module"])
        return Ref(cast(DeclarationKind, found["kind"]), found["module"], found["name"])

    def part_naming(self, meaning: Meaning) -> Span | None:
        parts = self.found.groupdict()
        match meaning:
            case ModuleName(name=module) if parts["module"] == module:
                return Span(*self.found.span("module"))
            case Ref(kind=kind) if meaning == (parts.get("kind", kind), parts["module"], parts.get("name")):
                return Span(*self.found.span("name"))
        return None


def written_refs(text: str, patterns: Iterable[re.Pattern[str]] = _IN_JSON) -> Iterator[WrittenRef]:
    """The qualified refs in a text, which need not be valid JSON."""
    return (WrittenRef(found) for pattern in patterns for found in pattern.finditer(text))


class HostName(NamedTuple):
    span: FileSpan
    meaning: Meaning
    home: Path | None = None


def occurrences_in_json(
    snapshot: Snapshot, file: HostFile, target: Target, scenario: Path | None = None
) -> list[Occurrence]:
    """Where a JSON file names the target. `scenario` tells the program of a manifest outside the project."""
    meaning, seen_from = target.meaning, scenario or file.path
    spans = []
    if isinstance(meaning, Ref | ModuleName):
        parts = (written.part_naming(meaning) for written in written_refs(file.text))
        spans = [FileSpan(file.path, *part) for part in parts if part]
        if spans and target.home:
            homes = [module.path for module in nearest_modules(snapshot, seen_from, meaning)]
            spans = spans if target.home in homes else []
    is_data = data_test(file.kind, file.text) if spans else lambda _: False
    found = [Occurrence(span, "string" if is_data(span.start) else "json") for span in spans]
    # Only a rule's `when` names a declaration without its module.
    if file.kind == "rules" or not isinstance(meaning, Ref | ModuleName):
        names = plain_names(snapshot, file, target.name, seen_from)
        found += (
            Occurrence(one.span, "json") for one in names if (one.meaning, one.home) == (meaning, target.home)
        )
    return sorted(found)


def nearest_modules(snapshot: Snapshot, json_path: Path, meaning: Ref | ModuleName) -> list[Module]:
    """The modules that a JSON file may mean by a ref: the nearest that have it."""
    if isinstance(meaning, ModuleName):
        modules = list(modules_named(snapshot, json_path, meaning.name))
    else:
        modules = [m for m in modules_named(snapshot, json_path, meaning.module) if m.declared(meaning)]
    if len(modules) < 2:
        return modules
    ranks = [nearness(snapshot, json_path, module.path) for module in modules]
    return [module for module, rank in zip(modules, ranks, strict=True) if rank == max(ranks)]


def plain_names(
    snapshot: Snapshot, file: HostFile, word: str, seen_from: Path | None = None
) -> Iterator[HostName]:
    """The places in a JSON file where `word` stands alone as a name, such as a field or a secret."""
    if word and file.kind == "scenario":
        # Imported here because it loads pydantic, and highlights are asked for at every cursor move.
        from touba_core.ide.host.scenarios import members_in

        yield from map(HostName._make, members_in(snapshot, file, word))
    if word and (rules := rule_checker(snapshot, file)):
        named = (name for name in rules.names() if name.meaning.name == word)
        yield from map(HostName._make, named)
    if word and file.kind in ("manifest", "fragment", "secrets") and (root := file.root):
        for name in _HostNameFinder(snapshot, file, word, seen_from or file.path).names(root):
            if file.text[name.span.start : name.span.end] == word:
                yield name


def _entries(node: JsonNode | None) -> Iterator[tuple[str, JsonNode, JsonNode]]:
    """Each key, as text and as a node, with its value."""
    return ((name, value.key, value) for name, value in (node.members.items() if node else ()) if value.key)


def _elements(node: JsonNode | None) -> list[JsonNode]:
    return node.elements if node else []


class _HostNameFinder:
    def __init__(self, snapshot: Snapshot, file: HostFile, word: str, seen_from: Path) -> None:
        self._snapshot = snapshot
        self._file = file
        self._seen_from = seen_from
        # Finding a declaration takes a search of the project, so it is done only where this word stands.
        self._word = word

    def names(self, root: JsonNode) -> Iterator[HostName]:
        if self._file.kind == "secrets":
            yield from self._secrets(key for _, key, _ in _entries(root.get("secrets")))
        for _, _, handles in _entries(root.get("agent_secret_scopes")):
            yield from self._secrets(handles.elements)
        for ref, _, binding in _entries(root.get("bindings")):
            yield from self._secrets(_elements(binding.get("secrets")))
            for grant in _elements(binding.get("grants")):
                yield HostName(self._inside(grant), Term("capability", grant.string or ""))
            constraints = binding.get("payload_constraints")
            for program, tool in self._declarations(ref, constraints):
                yield from self._constraints(program, tool, constraints)
        for ref, _, activation in _entries(root.get("triggers")):
            mapped = activation.get("payload", "map")
            for program, trigger in self._declarations(ref, mapped):
                yield from self._payload_map(program, trigger, mapped)

    def _secrets(self, handles: Iterable[JsonNode]) -> Iterator[HostName]:
        return (HostName(self._inside(handle), Term("secret", handle.string or "")) for handle in handles)

    def _inside(self, string: JsonNode) -> FileSpan:
        return FileSpan(self._file.path, string.start + 1, string.end - 1)

    def _declarations(self, written: str, holder: JsonNode | None) -> Iterator[tuple[Program, Item]]:
        if holder and self._word in holder.written and (ref := Ref.parse(written)):
            for module in nearest_modules(self._snapshot, self._seen_from, ref):
                if item := module.declared(ref):
                    yield self._snapshot.program(module.path), item

    def _payload_map(self, program: Program, trigger: Item, mapped: JsonNode | None) -> Iterator[HostName]:
        """The parameters among a payload map's keys. The request's sender chooses the values."""
        for site in trigger.facts.sites if trigger.facts else ():
            strategy = program.declaration(site.target) if site.role == "call" else None
            if strategy and (symbol := strategy.symbol):
                for name, key, _ in _entries(mapped):
                    if any(parameter.name == name for parameter in symbol.parameters):
                        yield HostName(self._inside(key), Member(symbol.ref, name), strategy.path)

    def _constraints(self, program: Program, tool: Item, constraints: JsonNode | None) -> Iterator[HostName]:
        for side, _, rules in _entries(constraints):
            for path, key, rule in _entries(rules):
                steps = self._steps(key) if path != "$" else []
                if side == "input" and steps:
                    yield from self._follow_argument(program, tool, steps, rule)
                elif side == "output" and tool.symbol:
                    yield from self._follow_type(program, tool.symbol.type, steps, rule)

    def _steps(self, path: JsonNode) -> list[tuple[str, FileSpan]]:
        inside = self._inside(path)
        found = _STEP.finditer(self._file.text, inside.start, inside.end)
        return [(step.group(), FileSpan(inside.path, *step.span())) for step in found]

    def _follow_argument(
        self, program: Program, tool: Item, steps: list[tuple[str, FileSpan]], rule: JsonNode
    ) -> Iterator[HostName]:
        (name, span), *rest = steps
        if tool.symbol and (found := dict(tool.symbol.parameters).get(name)):
            yield HostName(span, Member(tool.symbol.ref, name), tool.path)
            yield from self._follow_type(program, found, rest, rule)

    def _follow_type(
        self, program: Program, found: Type | None, steps: list[tuple[str, FileSpan]], rule: JsonNode
    ) -> Iterator[HostName]:
        for name, span in steps:
            declared = _declaration_of(program, found)
            if declared and (field := declared[1].fields.get(name)):
                yield HostName(span, Member(declared[1].ref, name), declared[0])
                found = field.type
            else:
                # In JSON an optional is `{"present": true, "value": …}`.
                found = found.unwrapped("Optional") if found and name == "value" else None
        if declared := _declaration_of(program, found):
            home, enum = declared
            for allowed in _elements(rule.get("allowed_values")):
                if allowed.string and allowed.string in (enum.members or ()):
                    yield HostName(self._inside(allowed), Member(enum.ref, allowed.string), home)


def _declaration_of(program: Program, found: Type | None) -> tuple[Path, Symbol] | None:
    item = program.declaration(found.declaration) if found and found.declaration else None
    return (item.path, item.symbol) if item and item.symbol else None
