"""Errors that may hide a use of the target, which a rename would then leave behind."""

from __future__ import annotations

from collections.abc import Iterator

from touba_core.base import strict_json
from touba_core.base.places import FileSpan, Member, Ref, Span, Spanned
from touba_core.ide.navigation.occurrences import items_with, qualified_members, unexplained
from touba_core.ide.navigation.search import Checked, Search, loads, whole_word
from touba_core.ide.navigation.target import Target
from touba_core.ide.rename.refusal import RenameError, place, shown
from touba_core.project.module import Item
from touba_core.semantics.facts import ModuleName
from touba_core.semantics.types import UNKNOWN
from touba_core.syntax import tree
from touba_core.syntax.source_file import BYTE_ORDER_MARK

# What must come before the name of a parameter or a field, in each kind of file.
_PAYLOADS = ('"payload_constraints"', '"payload"')
_VALUES_FROM = {"manifest": _PAYLOADS, "fragment": _PAYLOADS, "scenario": ("{",)}


def check_nothing_is_hidden(search: Search) -> None:
    known = {found.span for found in search.occurrences}
    for span in (*_in_sources(search), *_in_json(search)):
        if span not in known:
            raise RenameError(
                f"An error hides what `{search.target.name}` means at {place(search.snapshot, span)}. "
                "Mend it first, so that the rename misses nothing."
            )


def _in_sources(search: Search) -> Iterator[FileSpan]:
    name = search.target.name
    for source in search.modules_with(name):
        target = search.seen_from(source)
        if target is None:
            continue
        if source.module.file.is_refused:
            path = shown(search.snapshot, source.module.path)
            raise RenameError(f"{path} is too large to be checked, and it may use `{name}`.")
        for item in items_with(source.module, name):
            if _can_reach(source, item, target):
                yield from map(item.span, (*_on_damaged_lines(item, name), *_unchecked(item, target)))


def _can_reach(source: Checked, item: Item, target: Target) -> bool:
    """Whether this item could name the target, if it had no error."""
    meaning, text = target.meaning, item.chunk.text
    is_own = bool(target.item and (item.path, item.offset) == (target.item.path, target.item.offset))
    if target.is_confined or is_own:
        return is_own
    if isinstance(meaning, Ref):
        is_in_scope = source.module.scope.resolve(meaning.name).ref == meaning
        return is_in_scope or bool(whole_word(meaning.module).search(text))
    if isinstance(meaning, Member):
        # A field can be read without naming its record.
        is_named = target.is_field or bool(whole_word(meaning.owner.name).search(text))
        return is_named and _may_load(source, target)
    # In code, a module is named only by the header and by agents.
    node = item.node
    return not isinstance(node, tree.Declaration) or (
        isinstance(node, tree.Callable) and node.kind == "agent"
    )


def _may_load(source: Checked, target: Target) -> bool:
    if target.home and loads(source.program, target.home):
        return True
    broken = (chunk.text for chunk in source.module.scope.outline.chunks if chunk.damage.header_words)
    return any(map(whole_word(target.module or "").search, broken))


def _on_damaged_lines(item: Item, name: str) -> Iterator[Span]:
    """The text is searched, and not the tokens, since a missing quote makes text out of code."""
    explained = item.facts.meanings if item.facts else {}
    for line in sorted(item.chunk.damage.lines):
        for found in whole_word(name).finditer(item.chunk.text, line.start, line.end):
            if not any(other.start <= found.start() < other.end for other in explained):
                yield Span(*found.span())


def _unchecked(item: Item, target: Target) -> Iterator[Spanned]:
    """Names that parse, in a place where an error elsewhere kept the checker from resolving them."""
    facts = item.facts
    names = unexplained(item, target.name) if facts and not isinstance(target.meaning, ModuleName) else []
    if not (facts and names):
        return
    if isinstance(member := target.meaning, Member):
        for owner, name in qualified_members(item.node):
            if name in names and owner.text == member.owner.name and owner not in facts.meanings:
                yield name
    for node in tree.descendants(item.node):
        match node:
            case tree.FieldAccess() if target.is_field and node.name in names:
                if facts.types.get(node.base) is UNKNOWN:
                    yield node.name
            case tree.Record() | tree.Copy() if target.is_field and facts.types.get(node) is UNKNOWN:
                yield from (setting.name for setting in node.settings if setting.name in names)
            case tree.Name() if node.token in names and not target.is_field and item.chunk.damage.layout:
                yield node.token
            case tree.Record(name=name) | tree.TypeName(name=name) | tree.Name(token=name):
                if name in names and isinstance(target.meaning, Ref):
                    yield name


def _in_json(search: Search) -> Iterator[FileSpan]:
    """A ref is found in any text, but what a parameter or a field belongs to shows only in the nesting."""
    for file in search.host_files if isinstance(search.target.meaning, Member) else ():
        if file.kind in _VALUES_FROM and not _is_json(file.text):
            sections = (file.text.find(key) for key in _VALUES_FROM[file.kind])
            start = min((offset for offset in sections if offset >= 0), default=len(file.text))
            for found in whole_word(search.target.name).finditer(file.text, start):
                yield FileSpan(file.path, *found.span())


def _is_json(text: str) -> bool:
    try:
        strict_json.loads(text.removeprefix(BYTE_ORDER_MARK))
    except (ValueError, RecursionError):
        return False
    return True
