"""Which new names the language allows for a target, and which of them are taken."""

from __future__ import annotations

import re

from touba_core.base.diagnostic import shortened, with_article
from touba_core.base.places import Member, Ref
from touba_core.ide.navigation.search import Search, checked
from touba_core.ide.navigation.target import Target
from touba_core.ide.rename.refusal import RenameError, place, shown
from touba_core.project.program import locate_in
from touba_core.semantics.facts import Local
from touba_core.semantics.types import BUILTINS
from touba_core.syntax import tree
from touba_core.syntax.grammar.expressions import UNREADABLE_NAMES

_UPPER = re.compile(r"[A-Z]\w*", re.ASCII)
_LOWER = re.compile(r"[a-z_]\w*", re.ASCII)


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
        first = "a capital letter" if is_declaration else "a small letter or `_`"
        raise RenameError(
            f"`{shortened(name)}` cannot name {with_article(noun_of(target))}. "
            f"The name starts with {first}, and has only ASCII letters, digits and `_`."
        )
    if isinstance(meaning, Ref) and meaning.kind == "type":
        if name in ("List", "Optional"):
            raise RenameError(f"`{name}` is a keyword wherever a type is written.")
        if name in BUILTINS:
            raise RenameError(f"A type named `{name}` would hide the built-in `{name}`.")
    # `not` is a plain name only while no space follows it.
    if _is_for_reading(target) and (name in UNREADABLE_NAMES or name == "not"):
        raise RenameError(f"`{name}` could not be read: in an expression, the word is the built-in.")


def _is_for_reading(target: Target) -> bool:
    """A tool or an agent has no body, so it may take a `text` or a `date`."""
    owner = target.owner
    has_body = owner is not None and owner.kind not in ("tool", "agent")
    return isinstance(target.meaning, Local) or (target.is_parameter and has_body)


def check_not_taken(search: Search, name: str) -> None:
    """For a declaration or a member. Whether two locals clash depends on blocks, which the checker knows."""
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
                f"{shown(snapshot, path)} already imports another `{name}`, and there are no aliases."
            )
