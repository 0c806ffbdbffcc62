"""The `uses` and `memory` lines of a declaration."""

from __future__ import annotations

from typing import NamedTuple

from touba_core.base.codes import Code, Error, Warn
from touba_core.base.diagnostic import with_article
from touba_core.base.places import Ref, Site
from touba_core.base.remedies import respelt
from touba_core.base.spelling import did_you_mean, nearest
from touba_core.semantics.authority import access_site
from touba_core.semantics.context import Context, declared_here, note
from touba_core.semantics.facts import Term
from touba_core.semantics.symbols import Access
from touba_core.semantics.vocabulary import CALLABLE_KINDS, MEMORY_ACCESSES
from touba_core.syntax import tree


class Listed(NamedTuple):
    # The first line for each target.
    lines: dict[Ref, tree.Uses]
    # What the lines that name nothing were probably meant to name.
    meant: set[Ref | None]


def check_uses(c: Context, declaration: tree.Callable) -> Listed:
    listed = Listed({}, set())
    for line in declaration.every(tree.Uses):
        name = line.name
        resolution = c.find(name)
        ref = resolution.certain
        if ref is None:
            c.report_wrong_name(name, resolution, CALLABLE_KINDS, "a declaration", Error.UnknownReference)
            near = c.nearest_name(name.text, CALLABLE_KINDS)
            listed.meant.add(c.resolve(near).ref if near else None)
            continue
        c.refers(Site("uses", ref), name)
        first = listed.lines.setdefault(ref, line)
        if first is not line:
            c.report(
                Warn.DuplicateUses,
                line,
                f"`{name.text}` is already listed.",
                notes=note(first, "It is here."),
            )
        elif ref.kind not in CALLABLE_KINDS:
            message = f"`{name.text}` is {with_article(ref.kind)}, so listing it in `uses` allows nothing."
            help = f"A scope reads `memory {name.text} read` or `write`." if ref.kind == "memory" else None
            c.report(Warn.UsesNotCallable, name, message, help, [declared_here(ref)])
    return listed


def check_memory_lines(
    c: Context, declaration: tree.Callable, code_if_repeated: Code
) -> dict[Access, tree.MemoryLine]:
    found: dict[Access, tree.MemoryLine] = {}
    for line in declaration.every(tree.MemoryLine):
        memory = c.find_kind(line.memory, ("memory",), "a memory", Error.UnknownMemoryReference)
        mode = line.access
        if mode.text not in MEMORY_ACCESSES:
            meant = nearest(mode.text, MEMORY_ACCESSES)
            message = f"An access is `read` or `write`, not `{mode.text}`."
            help = did_you_mean(meant) or "For both, write a line for each."
            c.report(Error.InvalidMemoryAccess, mode, message, help, remedy=respelt(meant))
            continue
        c.means(mode, Term("memory access", mode.text))
        if memory:
            access = Access(memory, mode.text)
            c.refers(access_site(access), line)
            first = found.setdefault(access, line)
            if first is not line:
                notes = note(first, "The first one is here.")
                c.report(code_if_repeated, line, f"`{access}` is declared twice.", notes=notes)
    return found
