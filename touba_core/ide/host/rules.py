"""The rules file in an editor: its diagnostics, the names in its paths and conditions, and completion."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import get_args

from touba_core.base.refs import ref_kind
from touba_core.base.spans import FileSpan, Member
from touba_core.ide.completion.items import Completion, Completions, Kind
from touba_core.manifest.json_tree import TypingPlace
from touba_core.manifest.json_values import members_at, parse_or_none, string_at
from touba_core.project.program import Report
from touba_core.project.snapshot import Snapshot
from touba_core.review.entries import ProjectEntries, root_of
from touba_core.review.rule_checks import ENTRY_KINDS, PATH_KEYS, RuleChecker, ToolScope, members
from touba_core.runner.json_files import HostFile
from touba_core.semantics.symbols import Symbol
from touba_core.syntax import tree

_TYPED = re.compile(r"(?:(?P<base>[A-Za-z_]\w*(?:\.\w+)*)\.)?(?P<word>\w*)\Z", re.ASCII)
_REST_OF_WORD = re.compile(r"\w*", re.ASCII)
_TOOL = re.compile(r'"tool"\s*:\s*"([^"\n]*)"')
_STRING_OR_BRACE = re.compile(r'"(?:[^"\\\n]|\\.)*+"?|[{}]')
_KEYWORDS = ("and", "or", "not", "true", "false")
_MAX_TYPED_LENGTH = 500


def rule_checker(snapshot: Snapshot, file: HostFile) -> RuleChecker | None:
    """None for a buffer that is not saved, which belongs to no project."""
    if file.kind != "rules" or not file.path.is_absolute():
        return None
    return RuleChecker(ProjectEntries(snapshot, root_of(snapshot, file.path)), file.path, file.text)


def rule_diagnostics(snapshot: Snapshot, file: HostFile) -> list[Report]:
    checker = rule_checker(snapshot, file)
    return [report for rule in checker.rules for report in checker.reports(rule)] if checker else []


def rule_words(snapshot: Snapshot, file: HostFile, place: TypingPlace, offset: int) -> list[str]:
    """The keys, refs and roles that can be written at the cursor."""
    # Imported here to keep pydantic out of the server's start-up.
    from touba_core.manifest.rules_file import RulesFile, WrittenRule

    checker = rule_checker(snapshot, file)
    match place.is_key, place.path:
        case True, ():
            return list(RulesFile.model_fields)
        case True, ("rules", "[]"):
            written = set(re.findall(r'"(\w+)"\s*:', _rest_of_object(file.text, offset, place)))
            return [key for key in WrittenRule.model_fields if key not in written]
        case False, ("rules_version",):
            return list(get_args(RulesFile.model_fields["rules_version"].annotation))
        case False, ("rules", "[]", "tool") if checker:
            return [ref for ref in checker.project.declarations if ref_kind(ref) == "tool"]
        case False, ("rules", "[]", "entry") if checker:
            project = checker.project
            others = [ref for kind in ENTRY_KINDS for ref in project.declarations if ref_kind(ref) == kind]
            return [*(entry.ref for entry in project.entries), *others]
        case False, ("rules", "[]", "role") if checker:
            return sorted(set(_roles(checker.project)))
    return []


def _roles(project: ProjectEntries) -> Iterator[str]:
    """The roles that the project's approvals ask for, in its sources and in its manifest."""
    snapshot = project.snapshot
    for path in filter(snapshot.outline, project.sources):
        items = (chunk.item for chunk in snapshot.source(path).items if chunk.item and "role" in chunk.text)
        for node in (node for item in items for node in tree.descendants(item)):
            for line in node.every(tree.With) if isinstance(node, tree.Approval) else ():
                if line.name.text == "role" and isinstance(line.value, tree.Scalar):
                    yield line.value.value
    text = project.manifest and snapshot.files.text(project.manifest)
    for binding in members_at(parse_or_none(text if isinstance(text, str) else None), "bindings").values():
        if role := string_at(binding, "approval_policy", "role"):
            yield role


def name_completions(
    snapshot: Snapshot, file: HostFile, place: TypingPlace, offset: int
) -> Completions | None:
    """Completes one name of a path or of a `when`, after the dots that come before it."""
    is_condition = place.path == ("rules", "[]", "when")
    is_path = place.path in [("rules", "[]", key, "[]") for key in PATH_KEYS]
    checker = rule_checker(snapshot, file) if (is_condition or is_path) and not place.is_key else None
    tool = checker and checker.tool_scope(_tool_around(file.text, offset, place))
    typed = _TYPED.search(file.text, max(offset - _MAX_TYPED_LENGTH, 0), offset)
    rest = _REST_OF_WORD.match(file.text, offset)
    if not (tool and typed and rest):
        return None
    if typed["base"]:
        items = _members_after(tool, typed["base"], is_condition=is_condition)
    elif file.text[: typed.start()].endswith("."):
        items = []
    else:
        items = [*_member_items(tool.tool), *(_module_names(tool) if is_condition else ())]
    if not place.is_in_string:
        items = [item._replace(text=f'"{item.text}"') for item in items]
    return Completions(FileSpan(file.path, typed.start("word"), rest.end()), items) if items else None


def _members_after(tool: ToolScope, base: str, *, is_condition: bool) -> list[Completion]:
    named = tool.symbol(tool.scope.resolve(base).certain)
    if named and named.is_enum:
        names = (named.members or ()) if is_condition else ()
        return [Completion(name, "member", name, about=Member(named.ref, name)) for name in names]
    record = tool.symbol(tool.expression(base).type.declaration)
    return _member_items(record) if record else []


def _member_items(owner: Symbol) -> list[Completion]:
    kind: Kind = "argument" if owner.ref.kind == "tool" else "field"
    return [
        Completion(name, kind, name, str(type), Member(owner.ref, name))
        for name, type in members(owner).items()
    ]


def _module_names(tool: ToolScope) -> Iterator[Completion]:
    for name, resolution in tool.scope.names.items():
        symbol = tool.symbol(resolution.certain)
        if symbol and (symbol.is_enum or symbol.ref.kind == "constant"):
            detail = str(symbol.type) if symbol.type else None
            yield Completion(name, "enum" if symbol.is_enum else "constant", name, detail, symbol.ref)
    yield from (Completion(word, "keyword", word) for word in _KEYWORDS)


def _tool_around(text: str, offset: int, place: TypingPlace) -> str:
    """The `tool` of the rule at the cursor. It is read from the text, since a half-typed rule has no tree."""
    start = 0
    for token in _STRING_OR_BRACE.finditer(text, 0, offset):
        start = token.start() if token[0] == "{" else start
    found = _TOOL.search(text, start, offset) or _TOOL.search(_rest_of_object(text, offset, place))
    return found[1].replace("\\/", "/") if found else ""


def _rest_of_object(text: str, offset: int, place: TypingPlace) -> str:
    """The text from the cursor to the next brace outside a string. No rule has an object inside it."""
    rest = ('"' if place.is_in_string else "") + text[offset:]
    braces = (token.start() for token in _STRING_OR_BRACE.finditer(rest) if token[0] in ("{", "}"))
    return rest[int(place.is_in_string) : next(braces, len(rest))]
