"""Compares two versions of the rules. A rule is kept if the new rules still demand all that it did."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from touba_core.authority.changes import change
from touba_core.authority.findings import Finding, named, quoted
from touba_core.authority.renames import renamed_members
from touba_core.base.diagnostic import counted
from touba_core.base.refs import Ref
from touba_core.base.spans import Member
from touba_core.manifest.rules_file import WrittenRule
from touba_core.review.gate.versions import Version, Versions
from touba_core.review.rule_checks import PATH_KEYS, RuleChecker, ToolScope, members
from touba_core.semantics.symbols import Symbol
from touba_core.syntax.lexer import lex


class _Meaning(NamedTuple):
    """A rule in the new version's names, with the values of the constants that it names."""

    written: WrittenRule
    tool: str
    entry: str | None
    when: tuple[Hashable, ...] | None
    # By `PATH_KEYS`, each path as it is written and as its steps.
    paths: dict[str, dict[str, tuple[str, ...]]]
    constants: dict[str, object]
    # In its own version.
    scope: ToolScope | None


# Says whether the first rule's `when` holds wherever that of the second does.
_Includes = Callable[[_Meaning, _Meaning], bool]


def _includes_as_written(wide: _Meaning, narrow: _Meaning) -> bool:
    return wide.when in (None, narrow.when)


def _includes_by_proof() -> _Includes:
    # Imported here so that rules which stay the same do not load the solver.
    from touba_core.review.conditions import ConditionCompiler
    from touba_core.review.gate.implication import includes

    compiled = cache(ConditionCompiler().compile)

    def is_proved(wide: _Meaning, narrow: _Meaning) -> bool:
        if _includes_as_written(wide, narrow):
            return True
        first, second = (
            compiled(one.scope, one.written.when) if one.scope and one.written.when else None
            for one in (wide, narrow)
        )
        return bool(first and second and includes(first, wide.written.tool, second, narrow.written.tool))

    return is_proved


def rule_changes(
    subject: str, old: Sequence[WrittenRule], new: Sequence[WrittenRule], versions: Versions
) -> Iterator[tuple[Finding, str]]:
    """Yields each change with the name of its rule."""
    now = _Reader(versions.new, {}, None)
    then = _Reader(versions.old, versions.renames, now)
    before, after = list(map(then.meaning, old)), list(map(now.meaning, new))
    by_name = {rule.written.name: rule for rule in after}
    weakened, by_proof = set(), cache(_includes_by_proof)

    def unmet(rule: _Meaning, others: Sequence[_Meaning]) -> list[str]:
        others = [one for one in others if one.tool == rule.tool and one.entry in (None, rule.entry)]
        lost = list(_unmet(rule, others, _includes_as_written))
        # Only a rule with another `when` can meet what is left.
        if lost and rule.when and not all(_includes_as_written(one, rule) for one in others):
            return list(_unmet(rule, others, by_proof()))
        return lost

    for rule in before:
        if lost := unmet(rule, after):
            name, successor = rule.written.name, by_name.get(rule.written.name)
            weakened.add(name)
            text = f"no longer has the rule {quoted(name)}"
            if successor:
                text = f"weakens the rule {quoted(name)}: {_how(rule, successor, lost)}"
            yield change(True, "rule", subject, text), name
    old_names = {rule.name for rule in old}
    for name, rule in by_name.items():
        if name not in weakened and unmet(rule, before):
            verb = "strengthens the rule" if name in old_names else "has the new rule"
            yield change(False, "rule", subject, f"{verb} {quoted(name)}"), name


def _unmet(rule: _Meaning, others: Sequence[_Meaning], includes: _Includes) -> Iterator[str]:
    """Words each demand of a rule that none of the others makes of the same calls."""
    wider = [other for other in others if includes(other, rule)]
    theirs, own = [other.written for other in wider], rule.written
    if any(other.never or other.max_calls == 0 for other in theirs):
        return
    if own.never:
        yield "that there is no such call"
    if (needed := own.needed_approvals) and not any(
        other.needed_approvals >= needed and own.role in (None, other.role) for other in theirs
    ):
        yield counted(needed, "approval") + (f" with the role {quoted(own.role)}" if own.role else "")
    if own.max_calls is not None and all(
        other.max_calls is None or other.max_calls > own.max_calls for other in theirs
    ):
        yield f"at most {counted(own.max_calls, 'call')}"
    for key, paths in rule.paths.items():
        covered = {steps for other in wider for steps in other.paths[key].values()}
        for path, steps in paths.items():
            # A demand on a record is one on each of its fields.
            if not any(steps[:length] in covered for length in range(1, len(steps) + 1)):
                yield f"{quoted(path)} in `{key}`"


def _how(old: _Meaning, new: _Meaning, lost: list[str]) -> str:
    if old.tool != new.tool:
        return f"it is about {quoted(new.tool)}, and no longer about {quoted(old.tool)}"
    if new.entry and new.entry != old.entry:
        return f"it now holds only from {named(new.entry)}"
    if new.when is None or new.when == old.when:
        return f"it no longer demands {', or '.join(lost)}"
    for name, value in new.constants.items():
        if old.constants.get(name, value) != value:
            values = f"{quoted(old.constants[name])} to {quoted(value)}"
            return f"its `when` names {quoted(name)}, which goes from {values}"
    was = quoted(old.written.when) if old.written.when else "none"
    return f"its `when` goes from {was} to {quoted(new.written.when)}"


class _Reader:
    """Finds what the rules of one version mean. `later` reads the version whose names are to be used."""

    def __init__(self, version: Version, renames: Mapping[str, str], later: _Reader | None) -> None:
        self._checker = RuleChecker(version.project, version.root, "")
        self._renames, self._later = renames, later

    def meaning(self, rule: WrittenRule) -> _Meaning:
        scope, constants = self._checker.tool_scope(rule.tool), dict[str, object]()
        paths = {
            key: {path: self._steps(scope, path) for path in getattr(rule, key) or ()} for key in PATH_KEYS
        }
        when = self._condition(scope, rule.when, constants) if rule.when else None
        entry = rule.entry and self._renamed(rule.entry)
        return _Meaning(rule, self._renamed(rule.tool), entry, when, paths, constants, scope)

    def _renamed(self, ref: Ref | str) -> str:
        return self._renames.get(str(ref), str(ref))

    def _steps(self, scope: ToolScope | None, path: str) -> tuple[str, ...]:
        found = (
            [self._member(scope, step.member) for step in scope.steps(path) if step.member] if scope else []
        )
        return *found, *path.split(".")[len(found) :]

    def _condition(
        self, scope: ToolScope | None, text: str, constants: dict[str, object]
    ) -> tuple[Hashable, ...]:
        """The tokens of a `when`, with each name replaced by what it means."""
        tokens: dict[int, Hashable] = {
            token.start: token.text for line in lex(text)[0] for token in line.tokens[:-1]
        }
        if scope is None:
            return tuple(tokens.values())
        checked = scope.expression(text)
        for name, meaning in checked.facts.meanings.items():
            start = checked.span(name).start
            if isinstance(meaning, Member):
                tokens[start] = self._member(scope, meaning)
            elif (
                isinstance(meaning, Ref) and meaning.kind == "constant" and (symbol := scope.symbol(meaning))
            ):
                constants[meaning.name] = symbol.value and symbol.value.text
                tokens[start] = "constant", constants[meaning.name], str(symbol.type)
            elif isinstance(meaning, Ref):
                tokens[start] = self._renamed(meaning)
        return tuple(tokens.values())

    def _member(self, scope: ToolScope, member: Member) -> str:
        """The later name of a parameter, a field or an enum's member. Renamed ones are matched in order."""
        later = self._later and self._later._checker.tool_scope(self._renamed(scope.tool.ref))
        before = _member_names(scope.symbol(member.owner))
        after = _member_names(later.symbol(Ref.parse(self._renamed(member.owner)))) if later else before
        return renamed_members(before, after).get(member.name, member.name)


def _member_names(symbol: Symbol | None) -> list[str]:
    return [*members(symbol), *(symbol.members or ())] if symbol else []
