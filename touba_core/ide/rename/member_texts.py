"""Refuses to rename a member of an enum where the program depends on its spelling.

`text(risk)` gives the member's name, so a rename changes that text. We follow it through locals, parameters,
fields and results, on any path, to the places where it decides something: `==`, `!=`, `sort`, and a
manifest's `allowed_values`. Text that is only shown, or handed to the host, is no obstacle.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from touba_core.base.places import FileSpan, Member, Ref
from touba_core.ide.navigation.search import Checked, Search, loads
from touba_core.ide.rename.links import links_in
from touba_core.ide.rename.refusal import RenameError, place
from touba_core.project.module import Item
from touba_core.project.program import Program
from touba_core.semantics.facts import Facts, Local
from touba_core.semantics.types import UNKNOWN
from touba_core.syntax import tree
from touba_core.syntax.tokens import Token

# What can hold a text: a local, a parameter or a field, or the result of a declaration. A span is a place
# where the member becomes text.
_Holder = Local | Member | Ref | FileSpan


class _Use(NamedTuple):
    span: FileSpan
    verb: str
    holders: list[_Holder]


class MemberTexts:
    """Where the name of the member that `search` is for goes as text."""

    def __init__(self, search: Search, new_name: str) -> None:
        self._search = search
        self._names = (search.target.name, new_name)
        self._read: set[Path] = set()
        self._flows: defaultdict[_Holder, list[_Holder]] = defaultdict(list)
        self._uses: list[_Use] = []
        self._conversions: list[FileSpan] = []
        # Each holder that the text reaches, with the conversion that it comes from.
        self._reached: dict[_Holder, FileSpan] = {}
        self._follow()

    @property
    def exist(self) -> bool:
        return bool(self._conversions)

    def check(self) -> None:
        search, (old, new) = self._search, self._names
        assert search.target.owner
        for span, verb, holders in (*self._uses, *self._allowed_values()):
            for conversion in filter(None, map(self._reached.get, holders)):
                made, used = place(search.snapshot, conversion), place(search.snapshot, span)
                raise RenameError(
                    f'At {made} the member becomes the text "{old}", which is {verb} '
                    f'{"there" if used == made else f"at {used}"}. As "{new}" it could give another result. '
                    f"Use the member itself, as in `{search.target.owner.name}.{old}`, "
                    "or write out its text in a `match`."
                )

    def _follow(self) -> None:
        """Reads only the modules that the text can reach: those that name what holds it."""
        owner = self._search.target.owner
        assert owner
        words = {"text", owner.name}
        searched: set[str] = set()
        while words := words - searched:
            searched |= words
            for word in sorted(words):
                for source in self._search.modules_with(word):
                    if source.module.path not in self._read:
                        self._read_module(source)
            self._spread()
            words = {word for holder in self._reached for word in _words_for(holder)}

    def _spread(self) -> None:
        self._reached = {conversion: conversion for conversion in self._conversions}
        pending = list(self._reached)
        while pending:
            holder = pending.pop()
            for following in self._flows.get(holder, ()):
                if following not in self._reached:
                    self._reached[following] = self._reached[holder]
                    pending.append(following)

    def _read_module(self, source: Checked) -> None:
        self._read.add(source.module.path)
        home = self._search.target.home
        seen = self._search.seen_from(source) if home and loads(source.program, home) else None
        enum = seen.owner if seen else None
        for item in source.module.items():
            if item.facts and item.symbol:
                reader = _Reader(source.program, item, item.facts, enum, self._names)
                for holder, following in reader.flows():
                    self._flows[holder].append(following)
                self._uses += reader.uses()
                self._conversions += reader.conversions()
        for link in links_in([source]):
            parameter = Member(link.callee, link.parameter.name)
            self._flows[link.value.meaning].append(parameter)
            # By name, a member can reach a `Text` parameter with no `text(…)`: the run sees only its name.
            if enum and link.value.type.innermost == enum != link.parameter.type.innermost:
                self._conversions.append(link.site)
                self._flows[link.site].append(parameter)

    def _allowed_values(self) -> Iterator[_Use]:
        members = [holder for holder in self._reached if isinstance(holder, Member)]
        for file in self._search.all_host_files if members else ():
            is_relevant = file.kind in ("manifest", "fragment") and "allowed_values" in file.text
            for string in file.root.strings() if is_relevant and file.root else ():
                allowed = string.parent
                if not (allowed and allowed.key and allowed.key.string == "allowed_values"):
                    continue
                path = allowed.parent and allowed.parent.key and allowed.parent.key.string
                if any(name in (string.string or "") for name in self._names):
                    holders: list[_Holder] = [one for one in members if one.name in (path or "").split(".")]
                    yield _Use(FileSpan(file.path, string.start, string.end), "constrained", holders)


def _words_for(holder: _Holder) -> tuple[str, ...]:
    """One of these stands in any module that reads the holder."""
    if isinstance(holder, Member):
        return holder.owner.name, holder.name
    return (holder.name,) if isinstance(holder, Ref) else ()


class _Reader:
    """Reads one declaration. `enum` is None in a module that cannot see it."""

    def __init__(
        self, program: Program, item: Item, facts: Facts, enum: Ref | None, names: tuple[str, str]
    ) -> None:
        self._program = program
        self._item = item
        self._facts = facts
        self._enum = enum
        self._names = names
        self._nodes = list(tree.descendants(item.node))

    def conversions(self) -> Iterator[FileSpan]:
        return (self._item.span(node) for node in self._nodes if self._converts(node))

    def _converts(self, node: tree.Node) -> bool:
        value = _converted(node)
        if value is None or self._enum is None:
            return False
        if isinstance(value, tree.FieldAccess):
            named = self._facts.meanings.get(value.name)
            if isinstance(named, Member) and named.owner == self._enum:
                return named.name == self._names[0]
        # After an error the type is unknown, and may be the enum.
        found = self._facts.types.get(value, UNKNOWN)
        return found is UNKNOWN or found.declaration == self._enum

    def flows(self) -> Iterator[tuple[_Holder, _Holder]]:
        assert self._facts.symbol
        own = self._facts.symbol.ref
        for node in self._nodes:
            sources: list[_Holder] = []
            targets: list[_Holder] = [own]
            match node:
                case tree.Bind() | tree.With() | tree.Setting():
                    sources, targets = self._holders(node.value), self._named(node.name)
                case tree.For() | tree.Each() | tree.Comprehension():
                    sources, targets = self._holders(node.collection), self._named(node.item)
                case tree.Arm(present=Token() as name):
                    sources, targets = self._holders(node.condition), self._named(name)
                case tree.Call(keyword=callee) | tree.Parallel(target=callee):
                    sources = self._named(callee)
                    targets = [one for line in node.every(tree.Into) for one in self._named(line.name)]
                case tree.Give(value=value) if value:
                    sources = self._holders(value)
                case tree.Fallback():
                    sources = self._named(node.target)
                # An agent with no model gives what its capability gave.
                case tree.Uses() if own.kind == "agent":
                    sources = self._named(node.name)
            yield from ((source, target) for source in sources for target in targets)

    def uses(self) -> Iterator[_Use]:
        for node in self._nodes:
            if isinstance(node, tree.Binary) and node.operator.text in ("==", "!="):
                for side, other in ((node.left, node.right), (node.right, node.left)):
                    if not self._is_unaffected(side, other):
                        yield _Use(self._item.span(node), "compared", self._holders(side))
            elif isinstance(node, tree.BuiltinForm) and node.keyword.text == "sort":
                yield _Use(self._item.span(node), "sorted", self._holders(node))

    def _is_unaffected(self, side: tree.Expression, other: tree.Expression) -> bool:
        """Whether comparing the two gives the same under either name, even if `side` holds the name."""
        side, other = tree.without_parentheses(side), tree.without_parentheses(other)
        if self._enum and self._enum_converted(side) == self._enum == self._enum_converted(other):
            return True
        texts = self._possible_texts(other)
        if texts is None:
            return False
        if _converted(side) and self._enum_converted(side):
            return not set(texts).intersection(self._names)
        return not any(name in text for name in self._names for text in texts)

    def _possible_texts(self, expression: tree.Expression) -> tuple[str, ...] | None:
        """None if it may be any text."""
        if isinstance(expression, tree.Scalar):
            return (expression.value,)
        ref = self._facts.meanings.get(expression.token) if isinstance(expression, tree.Name) else None
        ref = ref or self._enum_converted(expression)
        item = self._program.declaration(ref) if isinstance(ref, Ref) else None
        if not (item and item.symbol):
            return None
        return (item.symbol.value.text,) if item.symbol.value else item.symbol.members

    def _enum_converted(self, expression: tree.Expression) -> Ref | None:
        value = _converted(expression)
        return self._facts.types.get(value, UNKNOWN).declaration if value else None

    def _named(self, name: Token) -> list[_Holder]:
        meaning = self._facts.meanings.get(name)
        return [meaning] if isinstance(meaning, Local | Member | Ref) else []

    def _holders(self, expression: tree.Node) -> list[_Holder]:
        """Those whose text may be part of the expression's value. A record's text is held by its fields."""
        found: list[_Holder] = []
        pending = [expression]
        while pending:
            match node := pending.pop():
                case tree.Name(token=name) | tree.FieldAccess(name=name):
                    found += self._named(name)
                case tree.Comprehension():
                    pending.append(node.value)
                case tree.Binary() if node.operator.text != "++":
                    pass
                case tree.Record() | tree.Copy() | tree.Not():
                    pass
                case _ if self._converts(node):
                    found.append(self._item.span(node))
                case _:
                    pending += node.children()
        return found


def _converted(node: tree.Node) -> tree.Expression | None:
    """The `x` of `text(x)`."""
    if isinstance(node, tree.BuiltinForm) and node.keyword.text == "text" and node.arguments:
        return tree.without_parentheses(node.arguments[0])
    return None
