"""Removes imports. One that nothing uses still links its declaration, which can matter."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from enum import Enum, auto
from typing import TypeVar

from touba_core.base.codes import Error, Hint
from touba_core.ide.edits import Change, Edit, applied
from touba_core.ide.fixes.fix import Fix, Problem, Trust
from touba_core.ide.fixes.site import Site, holds
from touba_core.project.module import Module
from touba_core.project.program import Program
from touba_core.semantics.vocabulary import CALLABLE_KINDS
from touba_core.syntax import tree
from touba_core.syntax.tokens import Token

T = TypeVar("T")


class Harm(Enum):
    # The lowest `limits run` of the linked modules holds, and this would unlink one that has some.
    LIFTS_LIMITS = auto()
    # A linked agent names a caller in a module that nothing else loads.
    BREAKS_LINK = auto()


def remove_import(p: Problem) -> Iterator[Fix]:
    line, code = p.item.node, p.report.code
    if code not in (Hint.UnusedImport, Error.DuplicateImport) or not isinstance(line, tree.Import):
        return
    name, edit = p.text(_name_at(p, line)), removal_of(p)
    harm = _harm_of(p, [edit])
    if harm is Harm.BREAKS_LINK:
        return
    title = f"Remove the {'unused' if code is Hint.UnusedImport else 'repeated'} import of `{name}`"
    if harm:
        yield Fix(f"{title}, and the run limits that it brings", [edit], widens_authority=True)
    else:
        is_plain = code is Hint.UnusedImport or _has_one_source(p, name)
        trust = Trust.PREFERRED if is_commented(p) else Trust.SAFE
        yield Fix(title, [edit], trust if is_plain else Trust.OFFERED)


def is_commented(p: Problem) -> bool:
    """Whether a comment is about the name that this problem is at, which fix-all then leaves."""
    line = p.item.node
    assert isinstance(line, tree.Import)
    name = p.text(_name_at(p, line))
    return bool(p.comments(line)) and name in names_kept_for_comments(
        p, line, {name} | unused_names(p.program.entry)
    )


def names_kept_for_comments(site: Site, line: tree.Import, unwanted: Collection[str]) -> set[str]:
    """The names that the line's comments mention, or all of them if the comments would be left with none."""
    comments = " ".join(site.comments(line))
    names = {name.text for name in line.names} if comments else set()
    mentioned = names.intersection(re.findall(r"\w+", comments))
    return mentioned if mentioned or names.difference(unwanted) else names


def unused_names(module: Module) -> set[str]:
    """Unlike the hints, it looks at lines that are repeated or out of place too. A failed import stays."""
    names = {name.text for line in module.scope.outline.imports.values() for name in line.names}
    unused = names.difference(*(facts.lookups.names for facts in module.declarations.values()))
    return {name for name in unused if not module.is_in_damage(name) and module.scope.resolve(name).certain}


def removal_of(p: Problem) -> Edit:
    line = p.item.node
    assert isinstance(line, tree.Import)
    return p.remove_element(line.names, _name_at(p, line)) if line.names[1:] else p.remove_lines(line)


def _name_at(p: Problem, line: tree.Import) -> Token:
    return next(name for name in line.names if holds(p.at, name))


def harmless(site: Site, removals: list[T], edits_for: Callable[[list[T]], Sequence[Edit]]) -> list[T]:
    """Those that can go together. Each of two imports may be harmless to remove only while the other stays.

    Each try links the program again, so they are tried by halves and not one by one.
    """
    accepted: list[T] = []
    waiting = [removals] if removals else []
    while waiting:
        batch = waiting.pop()
        if not _harm_of(site, edits_for([*accepted, *batch])):
            accepted += batch
        elif middle := len(batch) // 2:
            waiting += [batch[middle:], batch[:middle]]
    return accepted


def _harm_of(site: Site, edits: Sequence[Edit]) -> Harm | None:
    """It links the program again only in the few programs where an import can matter so."""
    before = site.program
    outlines = (module.scope.outline for module in before.modules.values() if module is not before.entry)
    if not any(outline.limits or outline.agents_with_qualified_callers for outline in outlines):
        return None
    after = applied(site.snapshot, Change(edits)).program(site.item.path)
    if {error.message for error in after.link_errors} - {error.message for error in before.link_errors}:
        return Harm.BREAKS_LINK
    return Harm.LIFTS_LIMITS if _limiting_modules(before) - _limiting_modules(after) else None


def _limiting_modules(program: Program) -> set[str]:
    linked = {ref.module for ref in program.linked_refs if ref.kind in CALLABLE_KINDS}
    return {name for name in linked if program.modules[name].scope.outline.limits}


def _has_one_source(site: Site, name: str) -> bool:
    lines = site.program.entry.scope.outline.imports.values()
    return len({line.module.text for line in lines if any(found.text == name for found in line.names)}) == 1
