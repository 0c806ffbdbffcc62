"""The checks before a rename is tried: a valid, free name, ownership, and no use hidden by an error."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from touba_core.base import strict_json
from touba_core.base.cooperative import checkpoint
from touba_core.base.diagnostic import shortened, with_article
from touba_core.base.refs import Ref
from touba_core.base.spans import FileSpan, Member, Span, Spanned
from touba_core.ide.navigation.occurrences import (
    Target,
    items_with,
    nearest_modules,
    qualified_members,
    unresolved_tokens,
)
from touba_core.ide.navigation.references import (
    CheckedModule,
    ReferenceSearch,
    checked,
    loads,
    text_of,
    whole_word,
)
from touba_core.project.discovery import project_root
from touba_core.project.host_files import display_path
from touba_core.project.layout import PROJECT_FILE, Package
from touba_core.project.module import Item
from touba_core.project.program import locate_in
from touba_core.project.snapshot import Snapshot
from touba_core.runner.imported_tools import is_imported, record_file
from touba_core.semantics.facts import Local, ModuleName
from touba_core.semantics.types import BUILTINS, UNKNOWN
from touba_core.syntax import tree
from touba_core.syntax.grammar.expressions import UNREADABLE_NAMES
from touba_core.syntax.source_file import BYTE_ORDER_MARK

_UPPER = re.compile(r"[A-Z]\w*", re.ASCII)
_LOWER = re.compile(r"[a-z_]\w*", re.ASCII)

# What must come before the name of a parameter or a field, in each kind of file.
_PAYLOADS = ('"payload_constraints"', '"payload"')
_VALUES_FROM = {"manifest": _PAYLOADS, "fragment": _PAYLOADS, "scenario": ("{",)}


class RenameError(Exception):
    """A refused rename. The message gives the author the reason."""


def path_in_project(snapshot: Snapshot, path: Path) -> str:
    root = project_root(snapshot, path)
    return display_path(path, root) if root else path.as_posix()


def place(snapshot: Snapshot, span: FileSpan) -> str:
    """A span's file and line for a message, as in `src/shop/orders.tb:12`."""
    return f"{path_in_project(snapshot, span.path)}:{snapshot.source(span.path).line_at(span.start)[0] + 1}"


def noun_of(target: Target) -> str:
    meaning, symbol = target.meaning, target.item and target.item.symbol
    if isinstance(meaning, Member):
        return "parameter" if target.is_parameter else "field" if target.is_field else "member"
    if isinstance(meaning, Ref):
        return symbol.noun if symbol else meaning.kind
    return "local" if isinstance(meaning, Local) else "module"


def check_spelling(target: Target, name: str) -> None:
    meaning = target.meaning
    is_declaration = isinstance(meaning, Ref)
    if not (_UPPER if is_declaration else _LOWER).fullmatch(name):
        first = "a capital letter" if is_declaration else "a lowercase letter or `_`"
        raise RenameError(
            f"`{shortened(name)}` cannot name {with_article(noun_of(target))}. "
            f"The name must start with {first}, and have only ASCII letters, digits and `_`."
        )
    if isinstance(meaning, Ref) and meaning.kind == "type":
        if name in ("List", "Optional"):
            raise RenameError(f"`{name}` is a keyword wherever a type is written.")
        if name in BUILTINS:
            raise RenameError(f"A type named `{name}` would hide the built-in `{name}`.")
    # `not` is a plain name only while no space follows it.
    if _is_read_in_expressions(target) and (name in UNREADABLE_NAMES or name == "not"):
        raise RenameError(f"`{name}` cannot be used: in an expression, that word means the built-in.")


def _is_read_in_expressions(target: Target) -> bool:
    """Whether expressions read the name. A tool or agent has no body, so it may take a `text` or a `date`."""
    owner = target.owner
    has_body = owner is not None and owner.kind not in ("tool", "agent")
    return isinstance(target.meaning, Local) or (target.is_parameter and has_body)


def check_not_taken(search: ReferenceSearch, name: str) -> None:
    """Refuses a taken name for a declaration or member. Clashes of locals are left to the checker."""
    snapshot, target = search.snapshot, search.target
    meaning, item = target.meaning, target.item
    if isinstance(meaning, Member) and item and (taken := locate_in(item, Member(meaning.owner, name))):
        raise RenameError(
            f"`{meaning.owner.name}` already has {with_article(noun_of(target))} `{name}`, "
            f"at {place(snapshot, taken)}."
        )
    if not isinstance(meaning, Ref):
        return
    for path in dict.fromkeys(
        span.path for span, role in search.occurrences if role in ("declaration", "use")
    ):
        module = checked(snapshot, path).module
        other = module.declaration(name)
        if other and other.symbol and isinstance(other.node, tree.Declaration):
            at = place(snapshot, other.span(other.node.name))
            raise RenameError(f"`{name}` is already the name of {with_article(other.symbol.noun)}, at {at}.")
        if name in module.scope.names:
            raise RenameError(
                f"{path_in_project(snapshot, path)} already imports another `{name}`, "
                "and there are no aliases."
            )


def installed_package(snapshot: Snapshot, origin: Path, path: Path) -> Package | None:
    """The package that holds a file, if a project uses it. A package that stands alone is its author's."""
    checkpoint()
    around = (
        folder / PROJECT_FILE for folder in path.parents if snapshot.files.exists(folder / PROJECT_FILE)
    )
    packages = (package for user in (origin, *around) for package in snapshot.layout(user).packages)
    return next((package for package in packages if path.is_relative_to(package.source_root.parent)), None)


def check_declared_here(search: ReferenceSearch) -> None:
    target = search.target
    if target.home and (package := installed_package(search.snapshot, search.origin, target.home)):
        raise RenameError(
            f"`{target.name}` is declared in the package `{package.name}`, which this project only uses."
        )
    snapshot, home, owner = search.snapshot, target.home, target.owner
    if isinstance(target.meaning, ModuleName) and home and record_file(snapshot, home, target.name):
        raise RenameError(
            f"`{target.name}` was imported from an MCP server, and its import record and bindings go by that "
            "name. Import the server under the new name, and then delete this module and its record."
        )
    if home and owner and is_imported(snapshot, home, owner):
        raise RenameError(
            f"`{target.name}` was imported from an MCP server. Its import record maps this name to the "
            "server's, and calls and the next import depend on that. Wrap the tool in a skill instead."
        )


def check_uses_are_ours(search: ReferenceSearch) -> None:
    snapshot, name = search.snapshot, search.target.name
    if not search.sources.is_complete:
        raise RenameError(
            f"This project has too many folders or sources to search, so a use of `{name}` could be missed."
        )
    firsts = {found.span.path: found for found in reversed(search.occurrences) if not found.is_prose}
    for path, (span, _) in firsts.items():
        if package := installed_package(snapshot, search.origin, path):
            raise RenameError(
                f"The package `{package.name}` names `{name}`, at {place(snapshot, span)}, "
                "and this project only uses that package."
            )
    _check_no_ref_is_shared(search)


def _check_no_ref_is_shared(search: ReferenceSearch) -> None:
    """Refuses to edit a qualified ref that stands for two entry files which declare the same module."""
    snapshot, target, meaning = search.snapshot, search.target, search.target.meaning
    qualified = {span.path: (span, role) for span, role in search.occurrences if role in ("caller", "json")}
    if not (qualified and isinstance(meaning, Ref | ModuleName)):
        return
    for other in _other_declaring_files(search):
        for path, (span, role) in qualified.items():
            if role == "json":
                is_shared = any(module.path == other for module in nearest_modules(snapshot, path, meaning))
            else:
                is_shared = loads(snapshot.program(other), path)
            if is_shared:
                raise RenameError(
                    f"{path_in_project(snapshot, other)} declares `{target.name}` too, "
                    f"and the ref at {place(snapshot, span)} refers to both."
                )


def _other_declaring_files(search: ReferenceSearch) -> list[Path]:
    snapshot, target = search.snapshot, search.target
    return [
        path
        for path in declaring_files(search, target.module or "")
        if path != target.home
        and (outline := snapshot.outline(path))
        and (target.owner is None or target.name in outline.declarations)
    ]


def declaring_files(search: ReferenceSearch, module: str) -> list[Path]:
    snapshot, word = search.snapshot, whole_word(module)
    paths = (path for path in search.sources.paths if word.search(text_of(snapshot, path)))
    return [path for path in paths if (outline := snapshot.outline(path)) and outline.module == module]


def check_nothing_is_hidden(search: ReferenceSearch) -> None:
    known = {found.span for found in search.occurrences}
    for span in (*_in_sources(search), *_in_json(search)):
        if span not in known:
            raise RenameError(
                f"An error hides what `{search.target.name}` means at {place(search.snapshot, span)}. "
                "Fix it first, so that the rename misses nothing."
            )


def _in_sources(search: ReferenceSearch) -> Iterator[FileSpan]:
    name = search.target.name
    for source in search.modules_with(name):
        target = search.seen_from(source)
        if target is None:
            continue
        if source.module.file.is_refused:
            path = path_in_project(search.snapshot, source.module.path)
            raise RenameError(f"{path} is too large to be checked, and it may use `{name}`.")
        for item in items_with(source.module, name):
            if _can_reach(source, item, target):
                yield from map(item.span, (*_on_damaged_lines(item, name), *_unchecked(item, target)))


def _can_reach(source: CheckedModule, item: Item, target: Target) -> bool:
    """Whether this item could name the target, if it had no error."""
    meaning, text = target.meaning, item.chunk.text
    is_own = bool(target.item and (item.path, item.offset) == (target.item.path, target.item.offset))
    if target.is_item_local or is_own:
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


def _may_load(source: CheckedModule, target: Target) -> bool:
    if target.home and loads(source.program, target.home):
        return True
    broken = (chunk.text for chunk in source.module.scope.outline.chunks if chunk.damage.header_words)
    return any(map(whole_word(target.module or "").search, broken))


def _on_damaged_lines(item: Item, name: str) -> Iterator[Span]:
    """The name's places on lines that do not parse, found by text: a missing quote spoils the tokens."""
    explained = item.facts.meanings if item.facts else {}
    for line in sorted(item.chunk.damage.lines):
        for found in whole_word(name).finditer(item.chunk.text, line.start, line.end):
            if not any(other.start <= found.start() < other.end for other in explained):
                yield Span(*found.span())


def _unchecked(item: Item, target: Target) -> Iterator[Spanned]:
    """Names that parse, in a place where an error elsewhere kept the checker from resolving them."""
    facts = item.facts
    names = (
        unresolved_tokens(item, target.name) if facts and not isinstance(target.meaning, ModuleName) else []
    )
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


def _in_json(search: ReferenceSearch) -> Iterator[FileSpan]:
    """The member's name in invalid JSON, where no nesting tells what it belongs to."""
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
