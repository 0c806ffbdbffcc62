"""Refuses a rename that would change what the program does.

It applies the rename to a snapshot, and compares errors, the meanings of names, the values that pass by name,
and the uses of an enum member's text.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple, assert_never

from touba_core.base.codes import Error
from touba_core.base.refs import Ref
from touba_core.base.spans import FileOffset, FileSpan, Member
from touba_core.ide.edits import Change, applied, by_file
from touba_core.ide.host.rules import rule_checker
from touba_core.ide.name_links import NameLink, links_in
from touba_core.ide.navigation.references import CheckedModule, ReferenceSearch, checked, loads, target_at
from touba_core.ide.rename.preconditions import RenameError, noun_of, place
from touba_core.project.module import Item
from touba_core.project.program import Program, Report
from touba_core.project.snapshot import Snapshot
from touba_core.semantics.facts import Facts, Local
from touba_core.semantics.types import UNKNOWN
from touba_core.syntax import tree
from touba_core.syntax.tokens import Token

_CLASHES = (Error.DuplicateLocalBinding, Error.DuplicateResultBinding)

# What can hold a text: a local, a parameter or a field, or the result of a declaration. A span is a place
# where the member becomes text.
_Holder = Local | Member | Ref | FileSpan


class RenameTrial:
    """The project before and after a rename."""

    def __init__(self, search: ReferenceSearch, change: Change, name: str) -> None:
        self._search = search
        self._name = name
        self._moved = change.moved
        self._before, self._after = search.snapshot, applied(search.snapshot, change)
        edits = by_file(change.edits)
        self._starts = {path: [edit.span.start for edit in found] for path, found in edits.items()}
        self._growth = {
            path: list(accumulate((len(text) - (span.end - span.start) for span, text in found), initial=0))
            for path, found in edits.items()
        }

    def check(self) -> None:
        """Raises the most useful reason: a clash also captures a name, and a capture may also break types."""
        errors = list(self._new_errors())
        self._refuse_errors(error for error in errors if error.code in (*_CLASHES, Error.AstError))
        self._check_meanings()
        self._check_links()
        if not self._is_declared_twice():
            self._refuse_errors(errors)

    def _after_rename(self, span: FileSpan) -> FileSpan:
        """Where a span is after the rename."""
        starts, growth = self._starts.get(span.path, []), self._growth.get(span.path, [0])
        start, end = (offset + growth[bisect_left(starts, offset)] for offset in (span.start, span.end))
        return FileSpan(self._moved.get(span.path, span.path), start, end)

    def _place(self, later: FileSpan) -> str:
        return place(self._after, later)

    def _edited_sources(self) -> list[Path]:
        found = self._search.occurrences
        return list(dict.fromkeys(one.span.path for one in found if one.role != "json" and not one.is_prose))

    def _new_errors(self) -> Iterator[Report]:
        for path in self._edited_sources():
            # A rename changes no line's number, though it may change where on its line an error is found.
            known = {_identity(self._before, error) for error in _errors(self._before, path)}
            errors = _errors(self._after, self._moved.get(path, path))
            yield from (error for error in errors if _identity(self._after, error) not in known)

    def _refuse_errors(self, errors: Iterable[Report]) -> None:
        for error in errors:
            at = self._place(error.span)
            raise RenameError(f"The name `{self._name}` would cause an error at {at}: {error.message}")

    def _is_declared_twice(self) -> bool:
        """Whether the old name is declared twice. Its uses were not checked, so their errors are not new."""
        name = self._search.target.name
        scopes = (checked(self._before, path).module.scope for path in self._edited_sources())
        return any(name in scope.names and scope.resolve(name).is_doubtful for scope in scopes)

    def _check_meanings(self) -> None:
        """Checks that the new name means the target wherever it was written, and nowhere else."""
        search, name, noun = self._search, self._name, noun_of(self._search.target)
        renamed = [(self._after_rename(one.span), one.role) for one in search.occurrences if not one.is_prose]
        declared = next(span for span, role in renamed if role == "declaration")
        pointed = target_at(self._after, FileOffset(declared.path, declared.start))
        origin = self._moved.get(search.origin, search.origin)
        again = pointed and ReferenceSearch(self._after, origin, pointed.target, search.folders)
        found = {one.span: one.role for one in again.occurrences if not one.is_prose} if again else {}
        expected = dict(renamed)
        for span in sorted(expected.keys() - found.keys()):
            raise RenameError(
                f"At {self._place(span)}, `{name}` would refer to something other than this {noun}."
            )
        for span in sorted(found.keys() - expected.keys()):
            grants = found[span] in ("caller", "json") and not isinstance(search.target.meaning, Member)
            gain = ", and give it the rights granted there" if grants else ""
            raise RenameError(
                f"The `{name}` at {self._place(span)} would start to refer to this {noun}{gain}."
            )

    def _check_links(self) -> None:
        """Checks that the same values pass by name to the same parameters."""
        search, target = self._search, self._search.target
        if not (target.is_parameter or isinstance(target.meaning, Local)):
            return
        # A link can end or begin only for a value that has the old name or the new one.
        sources = (source for word in (target.name, self._name) for source in search.modules_with(word))
        paths = list(dict.fromkeys(source.module.path for source in sources))
        before = {
            (self._after_rename(link.site), self._after_rename(link.value.declared_at)): link
            for link in _links(self._before, paths)
        }
        after = {(link.site, link.value.declared_at): link for link in _links(self._after, paths)}
        # An agent passes all of a callee's arguments or none, so the link to report is the renamed one.
        ended = sorted(
            before.keys() - after.keys(), key=lambda at: (before[at].parameter.name != target.name, at)
        )
        for at in ended:
            link, where = before[at], self._place(at[0])
            callee, passed = link.callee.name, link.parameter.name
            if link.agent:
                raise RenameError(
                    f"At {where}, when `{link.agent.name}` chooses `{callee}` without arguments, "
                    f"`{passed}` is passed only because its parameter has the same name, and after the "
                    "rename it would no longer be passed. Change both names by hand."
                )
            raise RenameError(
                f"At {where}, `{callee}` is given `{passed}` only because its parameter has the same name, "
                "and after the rename it would no longer be passed."
            )
        for at in sorted(after.keys() - before.keys()):
            link, where = after[at], self._place(at[0])
            when = f" when `{link.agent.name}` gives it none" if link.agent else ""
            raise RenameError(
                f"At {where}, `{link.callee.name}` takes its arguments by name{when}, "
                f"so it would start to receive `{self._name}`."
            )


def _errors(snapshot: Snapshot, path: Path) -> Iterator[Report]:
    program, module = checked(snapshot, path)
    return program.placed(module, module.errors)


def _identity(snapshot: Snapshot, error: Report) -> tuple[int, object]:
    return snapshot.source(error.span.path).line_at(error.span.start)[0], error.code


def _links(snapshot: Snapshot, paths: list[Path]) -> Iterator[NameLink]:
    return links_in(checked(snapshot, path) for path in paths)


class _TextUse(NamedTuple):
    span: FileSpan
    verb: str
    holders: list[_Holder]


class MemberTexts:
    """Follows an enum member's name as text, to refuse a rename where its spelling decides something.

    `text(risk)` gives the member's name. We follow that through locals, parameters, fields and results, on
    any path, to `==`, `!=`, `sort` and a manifest's `allowed_values`. Text that is only shown, or passed to
    the host, is no obstacle.
    """

    def __init__(self, search: ReferenceSearch, new_name: str) -> None:
        self._search = search
        self._names = (search.target.name, new_name)
        self._read: set[Path] = set()
        self._flows: defaultdict[_Holder, list[_Holder]] = defaultdict(list)
        self._uses: list[_TextUse] = []
        self._conversions: list[FileSpan] = []
        # Each holder that the text reaches, with the conversion that it comes from.
        self._reached: dict[_Holder, FileSpan] = {}
        self._read_rules()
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
        """Traces the text, reading only the modules that name something that holds it."""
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

    def _read_module(self, source: CheckedModule) -> None:
        self._read.add(source.module.path)
        home = self._search.target.home
        seen = self._search.seen_from(source) if home and loads(source.program, home) else None
        enum = seen.owner if seen else None
        for item in source.module.items():
            if item.facts and item.symbol:
                finder = _TextFlowFinder(source.program, item, item.facts, enum, self._names)
                for holder, following in finder.flows():
                    self._flows[holder].append(following)
                self._uses += finder.uses()
                self._conversions += finder.conversions()
        for link in links_in([source]):
            parameter = Member(link.callee, link.parameter.name)
            self._flows[link.value.meaning].append(parameter)
            # By name, a member can reach a `Text` parameter with no `text(…)`: the run sees only its name.
            if enum and link.value.type.innermost == enum != link.parameter.type.innermost:
                self._conversions.append(link.site)
                self._flows[link.site].append(parameter)

    def _read_rules(self) -> None:
        """Reads each rule's `when` as if it were a declaration, since it can compare texts too."""
        search = self._search
        for rules in filter(None, (rule_checker(search.snapshot, file) for file in search.all_host_files)):
            for program, item in rules.conditions():
                assert item.facts
                finder = _TextFlowFinder(program, item, item.facts, search.target.owner, self._names)
                self._uses += finder.uses()
                self._conversions += finder.conversions()

    def _allowed_values(self) -> Iterator[_TextUse]:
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
                    yield _TextUse(FileSpan(file.path, string.start, string.end), "constrained", holders)


def _words_for(holder: _Holder) -> tuple[str, ...]:
    """The words of which any module that reads the holder must contain one."""
    if isinstance(holder, Member):
        return holder.owner.name, holder.name
    return (holder.name,) if isinstance(holder, Ref) else ()


class _TextFlowFinder:
    """Finds the flows and uses of text in one declaration. `enum` is None in a module that cannot see it."""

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
                case _ if isinstance(node, tree.Statement):
                    sources, targets = self._statement_flow(node, own)
                case tree.With() | tree.Setting():
                    sources, targets = self._holders(node.value), self._named(node.name)
                case tree.Each() | tree.Comprehension():
                    sources, targets = self._holders(node.collection), self._named(node.item)
                case tree.Arm(present=Token() as name):
                    sources, targets = self._holders(node.condition), self._named(name)
                case tree.Fallback():
                    sources = self._named(node.target)
                # An agent with no model gives what its capability gave.
                case tree.Uses() if own.kind == "agent":
                    sources = self._named(node.name)
            yield from ((source, target) for source in sources for target in targets)

    def _statement_flow(self, node: tree.Statement, own: Ref) -> tuple[list[_Holder], list[_Holder]]:
        match node:
            case tree.Bind():
                return self._holders(node.value), self._named(node.name)
            case tree.For():
                return self._holders(node.collection), self._named(node.item)
            case tree.Call(keyword=callee) | tree.Parallel(target=callee):
                results = [one for line in node.every(tree.Into) for one in self._named(line.name)]
                return self._named(callee), results
            case tree.Give():
                return self._holders(node.value) if node.value else [], [own]
            case tree.Interaction() | tree.Approval() | tree.Stop():
                return [], []
            case tree.If() | tree.Match() | tree.While() | tree.ErrorNode():
                return [], []
            case _:
                assert_never(node)

    def uses(self) -> Iterator[_TextUse]:
        for node in self._nodes:
            if isinstance(node, tree.Binary) and node.operator.text in ("==", "!="):
                for side, other in ((node.left, node.right), (node.right, node.left)):
                    if not self._is_unaffected(side, other):
                        yield _TextUse(self._item.span(node), "compared", self._holders(side))
            elif isinstance(node, tree.BuiltinForm) and node.keyword.text == "sort":
                yield _TextUse(self._item.span(node), "sorted", self._holders(node))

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
        """The texts that the expression can have. None if it may be any text."""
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
        """The holders whose text may be part of the expression's value. A record's text is in its fields."""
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
