"""Checks a rules file against the program: its refs, its paths and each `when`.

It reads the file's syntax tree, so it also works while the file is half typed. It does not load AIR.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from touba_core.air.traversal import reachable
from touba_core.base.codes import Code, HostError
from touba_core.base.diagnostic import listing, shortened
from touba_core.base.refs import Ref, name_of, ref_kind
from touba_core.base.spans import FileSpan, Member, Span
from touba_core.base.spelling import did_you_mean, nearest
from touba_core.manifest.json_places import span_in_string
from touba_core.manifest.json_tree import JsonNode, parse_json
from touba_core.project.module import Item
from touba_core.project.program import Program, Report
from touba_core.review.entries import ProjectEntries
from touba_core.semantics.body.lone_expression import LoneExpression, check_lone_expression
from touba_core.semantics.facts import Local
from touba_core.semantics.fix_hints import UnknownLocal, UnknownName
from touba_core.semantics.scope import Environment, Scope
from touba_core.semantics.symbols import Resolution, Symbol
from touba_core.semantics.types import BOOLEAN, UNKNOWN, Type
from touba_core.syntax.tokens import new_token

ENTRY_KINDS = ("strategy", "trigger", "skill", "function", "tool")
PATH_KEYS = ("shown", "not_from_model")

_STEP = re.compile(r"[^.]+")


class PathStep(NamedTuple):
    """One name of a path such as `payment.iban`."""

    # Within the path.
    span: Span
    name: str
    # The tool or the record in which it is looked up. None if the step before it is not a record.
    owner: Symbol | None
    # That of the step before it, or None for the first.
    base: Type | None

    @property
    def member(self) -> Member | None:
        return Member(self.owner.ref, self.name) if self.owner and self.name in members(self.owner) else None


def members(symbol: Symbol) -> dict[str, Type]:
    """The parameters of a tool, or the fields of a record."""
    return dict(symbol.parameters) | {name: field.type for name, field in symbol.fields.items()}


class ToolScope:
    """The names that a rule on one tool can use."""

    def __init__(self, program: Program, tool: Symbol) -> None:
        self.program, self.tool = program, tool
        self._scopes: dict[str, Scope | None] = {}

    def scope_of(self, module: str) -> Scope | None:
        if module not in self._scopes:
            found = self.program.modules.get(module)
            self._scopes[module] = found.scope if found else None
        return self._scopes[module]

    def symbol(self, ref: Ref | None) -> Symbol | None:
        scope = ref and self.scope_of(ref.module)
        return scope.symbol(ref.name) if ref and scope else None

    @cached_property
    def scope(self) -> Scope:
        """The scope of the tool's module, and also the constants and types beside its parameters' types.

        A module need not import the enum of a field, but a rule must name it to compare that field. The
        module's own names win, and a name that two of the other modules declare is left out.
        """

        def types_in(ref: Ref) -> list[Ref]:
            types = members(symbol).values() if (symbol := self.symbol(ref)) else ()
            return [inner for one in types if (inner := one.innermost)]

        modules = dict.fromkeys(ref.module for ref in reachable([self.tool.ref], types_in))
        beside: dict[str, list[Ref]] = {}
        for scope in filter(None, map(self.scope_of, modules)):
            for ref in scope.outline.refs:
                if ref.kind in ("constant", "type"):
                    beside.setdefault(ref.name, []).append(ref)
        own = self.program.modules[self.tool.ref.module].scope
        widened = copy(own)
        widened.names = {name: Resolution(refs[0]) for name, refs in beside.items() if len(refs) == 1}
        widened.names |= own.names
        return widened

    def expression(self, text: str) -> LoneExpression:
        visible = {
            name: Local(new_token("lower", "", name, 0), type, "takes") for name, type in self.tool.parameters
        }
        # Symbols come from the modules' own scopes, so that the added names cannot change what they mean.
        environment = _RuleEnvironment(self)
        return check_lone_expression(text, environment, visible, self.tool.ref)

    def steps(self, path: str) -> Iterator[PathStep]:
        """Follows a path, up to and including the first name that is not found."""
        owner: Symbol | None = self.tool
        base = None
        for found in _STEP.finditer(path):
            yield (step := PathStep(Span(*found.span()), found[0], owner, base))
            if not (owner and step.member):
                return
            base = members(owner)[step.name]
            symbol = self.symbol(base.declaration)
            owner = None if symbol is None or symbol.is_enum else symbol


class _RuleEnvironment(Environment):
    def __init__(self, tool: ToolScope) -> None:
        super().__init__(tool.scope)
        self._tool = tool

    def symbol(self, ref: Ref) -> Symbol | None:
        return self._tool.symbol(ref)


class RuleName(NamedTuple):
    """A name in a path or a `when`, with what it means and the file that declares that."""

    span: FileSpan
    meaning: Ref | Member
    home: Path


class RuleChecker:
    """The text of a rules file, and the project whose declarations it names."""

    def __init__(self, project: ProjectEntries, path: Path, text: str) -> None:
        self.project, self.path = project, path
        rules = (root := parse_json(text)) and root.get("rules")
        self.rules = rules.elements if rules else []
        self._tools: dict[str, ToolScope | None] = {}

    def tool_scope(self, written: str) -> ToolScope | None:
        """The scope of the tool with this ref, if there is one."""
        if written not in self._tools:
            ref, homes = Ref.parse(written), self.project.declarations.get(written)
            self._tools[written] = None
            if ref and ref.kind == "tool" and homes:
                program = self.project.program_with(homes[0])
                symbol = program.modules[ref.module].scope.symbol(ref.name)
                self._tools[written] = ToolScope(program, symbol) if symbol else None
        return self._tools[written]

    def reports(self, rule: JsonNode) -> Iterator[Report]:
        """The errors in a rule's names. Nothing is said of a name that an error in a source may hide."""
        yield from self._ref_errors(rule.get("tool"), "tool", ("tool",))
        yield from self._ref_errors(rule.get("entry"), "entry", ENTRY_KINDS)
        if tool := self._tool_of(rule):
            for path in _paths(rule):
                yield from self._path_errors(tool, path)
            if (when := rule.get("when")) and (when.string or "").strip():
                yield from self._condition_errors(tool, when)

    def names(self) -> Iterator[RuleName]:
        """The names in all paths and conditions that mean a declaration or a member of one."""
        for rule in self.rules:
            if tool := self._tool_of(rule):
                for string, span, meaning in _names(tool, rule):
                    owner = meaning.owner if isinstance(meaning, Member) else meaning
                    if scope := tool.scope_of(owner.module):
                        yield RuleName(self._within(string, span), meaning, scope.outline.path)

    def conditions(self) -> Iterator[tuple[Program, Item]]:
        """Each `when` as an item of this file. Its spans are exact only up to the first escape."""
        for rule in self.rules:
            if (tool := self._tool_of(rule)) and (when := rule.get("when")) and when.string:
                checked = tool.expression(when.string)
                if checked.value and checked.chunk.item:
                    offset = self._within(when, checked.span(checked.value)).start - checked.value.start
                    yield tool.program, Item(self.path, offset, checked.chunk, checked.facts)

    def _tool_of(self, rule: JsonNode) -> ToolScope | None:
        ref = rule.get("tool")
        return self.tool_scope(ref.string or "") if ref else None

    def _ref_errors(self, node: JsonNode | None, noun: str, kinds: tuple[str, ...]) -> Iterator[Report]:
        written, declared = node and node.string, self.project.declarations
        # A ref of the wrong kind is an error of the file's shape.
        if not (node and written and ref_kind(written) in kinds) or written in declared:
            return
        if not self.project.may_declare(written):
            known = [ref for ref in declared if ref_kind(ref) in kinds]
            namesakes = (ref for ref in known if name_of(ref) == name_of(written.replace(":", "/")))
            help = did_you_mean(next(namesakes, None) or nearest(written, known))
            message = f"No source of this project declares the {noun} `{shortened(written, 200)}`."
            yield Report(FileSpan(self.path, node.start, node.end), HostError.RuleRefUnknown, message, help)

    def _path_errors(self, tool: ToolScope, path: JsonNode) -> Iterator[Report]:
        for step in tool.steps(path.string or ""):
            if step.member or step.base is UNKNOWN or (step.owner and step.owner.doubts):
                continue
            name = shortened(step.name)
            if step.owner is None:
                message = f"`{step.base}` is not a record, so the path cannot go on to `{name}`."
                help: str | None = "End the path before this name, so that it covers the whole value."
            else:
                noun, known = "field" if step.base else "parameter", members(step.owner)
                message = f"`{step.owner.ref.name}` has no {noun} `{name}`."
                help = did_you_mean(nearest(step.name, known)) or f"It has {listing(known) or 'none'}."
            yield self._report(path, step.span, HostError.RulePathUnknown, message, help)

    def _condition_errors(self, tool: ToolScope, when: JsonNode) -> Iterator[Report]:
        code, text = HostError.RuleConditionInvalid, when.string or ""
        checked, whole = tool.expression(text), Span(0, len(text))
        if len(homes := self.project.declarations[str(tool.tool.ref)]) > 1:
            files = listing(home.name for home in homes)
            message = f"The files {files} all declare this tool, so the names in `when` are ambiguous."
            yield self._report(when, whole, code, message, "Give each file a module name of its own.")
        elif tool.tool.is_unsure_of("takes"):
            return
        elif checked.errors:
            for error in checked.errors:
                span = checked.span(error.place) if isinstance(error.place, Span) else whole
                yield self._report(
                    when, span, code, *_reworded(tool, error.message, error.help, error.remedy)
                )
        elif checked.type not in (BOOLEAN, UNKNOWN):
            message = f"`when` must be a `Boolean`, but this is `{checked.type}`."
            yield self._report(when, whole, code, message, "Compare it with a value.")

    def _report(self, string: JsonNode, span: Span, code: Code, message: str, help: str | None) -> Report:
        return Report(self._within(string, span), code, message, help)

    def _within(self, string: JsonNode, span: Span) -> FileSpan:
        start, end = span_in_string(string, span)
        # An error at the end of the text is shown on the closing quote.
        return FileSpan(self.path, start, max(end, start + 1))


def _reworded(tool: ToolScope, message: str, help: str | None, remedy: object) -> tuple[str, str | None]:
    """Replaces the checker's advice on locals, since a rule cannot declare one."""
    if isinstance(remedy, UnknownLocal) and remedy == UnknownLocal(None):
        return message, f"`{tool.tool.ref.name}` takes {listing(members(tool.tool)) or 'nothing'}."
    if isinstance(remedy, UnknownName) and remedy.meant is None:
        return message, f"A rule can use the constants and types that `{tool.tool.ref.module}` can."
    return message, help


def _paths(rule: JsonNode) -> Iterator[JsonNode]:
    arrays = filter(None, map(rule.get, PATH_KEYS))
    return (element for array in arrays for element in array.elements if element.string)


def _names(tool: ToolScope, rule: JsonNode) -> Iterator[tuple[JsonNode, Span, Ref | Member]]:
    for path in _paths(rule):
        yield from ((path, step.span, step.member) for step in tool.steps(path.string or "") if step.member)
    if (when := rule.get("when")) and when.string:
        checked = tool.expression(when.string)
        for name, meaning in checked.facts.meanings.items():
            if isinstance(meaning, Ref | Member):
                yield when, checked.span(name), meaning
