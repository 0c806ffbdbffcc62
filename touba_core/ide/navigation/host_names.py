"""The names of a program that stand in a JSON file."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from touba_core.base.places import FileSpan, Member, Ref
from touba_core.ide.host.files import HostFile
from touba_core.ide.host.refs import modules_named, nearness
from touba_core.ide.navigation.target import Occurrence, Target
from touba_core.ide.navigation.written_refs import refs_in_json
from touba_core.ide.scenarios.names import members_in
from touba_core.manifest.json_tree import JsonNode
from touba_core.project.module import Item, Module
from touba_core.project.program import Program
from touba_core.project.snapshot import Snapshot
from touba_core.semantics.facts import Meaning, ModuleName, Term
from touba_core.semantics.symbols import Symbol
from touba_core.semantics.types import Type

_STEP = re.compile(r"[^.]+")


class HostName(NamedTuple):
    span: FileSpan
    meaning: Meaning
    home: Path | None = None


def occurrences_in_json(
    snapshot: Snapshot, file: HostFile, target: Target, scenario: Path | None = None
) -> list[Occurrence]:
    """For a manifest outside the project, the `scenario` that names it tells which program it is for."""
    meaning, seen_from = target.meaning, scenario or file.path
    if isinstance(meaning, Ref | ModuleName):
        parts = (written.part_naming(meaning) for written in refs_in_json(file.text))
        spans = [FileSpan(file.path, *part) for part in parts if part]
        if spans and target.home and target.home not in (m.path for m in homes(snapshot, seen_from, meaning)):
            return []
    else:
        names = plain_names(snapshot, file, target.name, seen_from)
        spans = [name.span for name in names if (name.meaning, name.home) == (meaning, target.home)]
    return [Occurrence(span, "json") for span in sorted(spans)]


def homes(snapshot: Snapshot, json_path: Path, meaning: Ref | ModuleName) -> list[Module]:
    """The module that a JSON file means by a ref: the nearest that has it. Several may be as near."""
    if isinstance(meaning, ModuleName):
        modules = list(modules_named(snapshot, json_path, meaning.name))
    else:
        modules = [m for m in modules_named(snapshot, json_path, meaning.module) if declared_in(m, meaning)]
    if len(modules) < 2:
        return modules
    ranks = [nearness(snapshot, json_path, module.path) for module in modules]
    return [module for module, rank in zip(modules, ranks, strict=True) if rank == max(ranks)]


def declared_in(module: Module, ref: Ref) -> Item | None:
    item = module.declaration(ref.name)
    return item if item and item.symbol and item.symbol.ref.kind == ref.kind else None


def plain_names(
    snapshot: Snapshot, file: HostFile, word: str, seen_from: Path | None = None
) -> Iterator[HostName]:
    """Where `word` is a parameter, a field, a member of an enum, a secret or a capability."""
    if word and file.kind == "scenario":
        yield from map(HostName._make, members_in(snapshot, file, word))
    if word and file.kind in ("manifest", "fragment", "secrets") and (root := file.root):
        for name in _Reader(snapshot, file, word, seen_from or file.path).names(root):
            if file.text[name.span.start : name.span.end] == word:
                yield name


def _entries(node: JsonNode | None) -> Iterator[tuple[str, JsonNode, JsonNode]]:
    """Each key, as text and as a node, with its value."""
    return ((name, value.key, value) for name, value in (node.members.items() if node else ()) if value.key)


def _elements(node: JsonNode | None) -> list[JsonNode]:
    return node.elements if node else []


class _Reader:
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
            for module in homes(self._snapshot, self._seen_from, ref):
                if item := declared_in(module, ref):
                    yield self._snapshot.program(module.path), item

    def _payload_map(self, program: Program, trigger: Item, mapped: JsonNode | None) -> Iterator[HostName]:
        """The keys are parameters. The values are paths in a request, whose sender chooses the names."""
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
