"""Brings the `uses`, `memory` and `callable_by` lines in line with changed bodies.

A line is added for what a body newly needs, and removed only if the body needed it before and does not now.
"""

from __future__ import annotations

import textwrap
from pathlib import Path
from typing import NamedTuple

from touba_core.base.refs import Ref
from touba_core.ide.edits import Edit, add_clause, caller_clause, indent_step
from touba_core.ide.navigation.references import checked
from touba_core.ide.quick_fixes.site import EditSite, comment_on, first_comment_above, lines_removed
from touba_core.ide.refactorings.draft import Draft
from touba_core.ide.refactorings.refactoring import RefactoringError
from touba_core.ide.rename.preconditions import installed_package
from touba_core.project.module import Item
from touba_core.project.program import Program
from touba_core.project.snapshot import Snapshot
from touba_core.semantics.symbols import Access, caller_ref
from touba_core.semantics.vocabulary import CALLER_KINDS
from touba_core.syntax import tree


class Body(NamedTuple):
    """A function, skill or strategy, in a program that has it."""

    program: Program
    item: Item

    @property
    def callees(self) -> list[Ref]:
        """What it calls, also by `parallel` and as a fallback."""
        assert self.item.facts
        return [site.target for site in self.item.facts.sites if site.role == "call"]

    @property
    def accesses(self) -> list[Access]:
        """The scopes that its tools need. Those of a fallback count, though only a run checks them."""
        tools = (self.program.declaration(ref) for ref in self.callees if ref.kind == "tool")
        found = (access for tool in tools if tool and tool.symbol for access in tool.symbol.accesses)
        return list(dict.fromkeys(found))

    def is_same_as(self, other: Body) -> bool:
        """Whether neither its text nor anything that it names differs. The checker then reuses its facts."""
        return self.item.facts is other.item.facts


def bodies(snapshot: Snapshot, paths: list[Path]) -> dict[tuple[Path, Ref], Body]:
    """The declarations with a `do` in these files. Two entry files may declare the same ref."""
    return {
        (path, item.ref): Body(program, item)
        for path in paths
        for program, module in [checked(snapshot, path)]
        for item in module.items()
        if item.ref and isinstance(item.node, tree.Callable) and item.node.first(tree.Do)
    }


def old_bodies(draft: Draft) -> dict[tuple[Path, Ref], Body]:
    return bodies(draft.before, draft.edited_sources)


class _Line(NamedTuple):
    """A clause, and the declaration that it is in."""

    path: Path
    owner: str
    text: str


class ClauseChanges:
    """The lines to add and to remove. `gone` is a declaration that the draft has deleted."""

    def __init__(self, draft: Draft, gone: Ref | None) -> None:
        self._draft = draft
        self._added: list[_Line] = []
        self._removed: list[_Line] = []
        # The memories that the new lines name, which each file may have to import.
        self.memories: dict[Path, list[Ref]] = {}
        before, after = old_bodies(draft), bodies(draft.after, draft.sources)
        for key, body in after.items():
            old = before.get(key)
            if old and old.is_same_as(body):
                continue
            if key[1].kind != "function":
                self._align_uses(old, body, gone)
                self._align_scopes(old, body)
            if key[1].kind in CALLER_KINDS:
                self._align_callers(key[1], old, body)

    def _align_uses(self, old: Body | None, body: Body, gone: Ref | None) -> None:
        assert isinstance(body.item.node, tree.Callable)
        earlier, lines = old.callees if old else [], body.item.node.every(tree.Uses)
        listed = {line.name.text for line in lines}
        for ref in body.callees:
            if ref.kind != "function" and ref not in earlier and ref.name not in listed:
                self._added.append(_line(body.item, f"uses {ref.name}"))
        unneeded = {ref.name for ref in earlier if ref not in body.callees}
        if gone and old and old.item.facts and gone in old.item.facts.meanings.values():
            unneeded.add(gone.name)
        for line in lines:
            if line.name.text in unneeded:
                self._remove(body.item, line)

    def _align_scopes(self, old: Body | None, body: Body) -> None:
        item, earlier, needed = body.item, old.accesses if old else [], body.accesses
        assert item.symbol
        assert isinstance(item.node, tree.Callable)
        for access in needed:
            if access not in earlier and access not in item.symbol.accesses:
                self._added.append(_line(item, f"memory {access}"))
                self.memories.setdefault(item.path, []).append(access.memory)
        unneeded = {str(access) for access in earlier if access not in needed}
        for line in item.node.every(tree.MemoryLine):
            if f"{line.memory.text} {line.access.text}" in unneeded:
                self._remove(item, line)

    def _align_callers(self, caller: Ref, old: Body | None, body: Body) -> None:
        earlier, present = old.callees if old else [], body.callees
        for ref in dict.fromkeys([*earlier, *present]):
            is_changed = ref.kind == "agent" and (ref in earlier) != (ref in present)
            agent = body.program.declaration(ref) if is_changed else None
            if not (agent and agent.symbol and isinstance(agent.node, tree.Callable)):
                continue
            package = installed_package(self._draft.before, body.item.path, agent.path)
            if ref in present and caller not in agent.symbol.callers:
                if package:
                    raise RefactoringError(
                        f"`{ref.name}` would have to accept `{caller.name}` as a caller, but it is declared "
                        f"in the package `{package.name}`, which this project only uses."
                    )
                self._added.append(_line(agent, caller_clause(caller, ref.module)))
            elif ref not in present and not package:
                scope = body.program.modules[ref.module].scope
                for line in agent.node.every(tree.CallableBy):
                    if caller_ref(line, scope.resolve) == caller:
                        self._remove(agent, line)

    def _remove(self, item: Item, clause: tree.Clause) -> None:
        self._removed.append(_line(item, _words(item, clause)))

    def applied(self) -> Draft:
        """The draft with these changes. A line that goes to another declaration takes its comments along."""
        draft, left = self._draft, list(self._removed)
        # Each edit is made by itself, since those of neighbouring lines may overlap.
        for path, owner, text in self._added:
            written = text
            if same := next((old for old in left if _is_replaced_by(old, _Line(path, owner, text))), None):
                left.remove(same)
                written, removal = _with_comments(*_located(draft, same), text)
                draft = draft.edited([removal])
            item = _site(draft, path, owner).item
            draft = draft.edited([_addition(draft.after, item, text, written)])
        for line in left:
            site, clause = _located(draft, line)
            draft = draft.edited([site.remove_lines(clause)])
        return draft


def _line(item: Item, text: str) -> _Line:
    assert item.ref
    return _Line(item.path, item.ref.name, text)


def _words(item: Item, clause: tree.Node) -> str:
    return " ".join(item.chunk.text[clause.start : clause.end].split())


def _site(draft: Draft, path: Path, owner: str) -> EditSite:
    program = draft.after.program(path)
    item = program.entry.declaration(owner)
    assert item
    return EditSite(draft.after, program, item)


def _located(draft: Draft, line: _Line) -> tuple[EditSite, tree.Node]:
    site = _site(draft, line.path, line.owner)
    assert isinstance(site.item.node, tree.Callable)
    return site, next(one for one in site.item.node.clauses if _words(site.item, one) == line.text)


def _is_replaced_by(old: _Line, new: _Line) -> bool:
    are_callers = old.text.startswith("callable_by") and new.text.startswith("callable_by")
    return old[:2] == new[:2] if are_callers else old.text == new.text


def _with_comments(site: EditSite, old: tree.Node, text: str) -> tuple[str, Edit]:
    """A new line with the comments of an old one, and the edit that removes the old line and its comments."""
    file, number = site.file, site.line_number(old.start)
    first = first_comment_above(file, number)
    lines = [comment_on(file, above) for above in range(first, number)]
    lines.append(f"{text} {comment_on(file, number)}".rstrip())
    return "\n".join(lines), lines_removed(site, first, number)


def _addition(snapshot: Snapshot, item: Item, clause: str, written: str) -> Edit:
    """Adds the lines `written` at the place for `clause`."""
    span, _ = add_clause(snapshot, item, clause)
    return Edit(span, "\n" + textwrap.indent(written, indent_step(item)))
