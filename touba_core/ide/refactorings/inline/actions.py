"""Offers to inline the `bind`, constant, function or skill whose name is at the cursor."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from touba_core.base.refs import Ref
from touba_core.base.spans import FileOffset, FileSpan, Span
from touba_core.ide.names import name_at
from touba_core.ide.navigation.occurrences import items_with
from touba_core.ide.quick_fixes.site import EditSite, holds
from touba_core.ide.refactorings.inline.binds import without_bind
from touba_core.ide.refactorings.inline.calls import check_can_be_inlined, without_call
from touba_core.ide.refactorings.inline.declaration_draft import DeclarationDraft
from touba_core.ide.refactorings.inline.everywhere import (
    ProjectUses,
    asked_again,
    asks,
    at_place,
    completed,
    uses_in,
    without_uses,
)
from touba_core.ide.refactorings.inline.substitution import substituted
from touba_core.ide.refactorings.offers import has_errors
from touba_core.ide.refactorings.refactoring import Refactoring, RefactoringError, Result, disabled
from touba_core.ide.rename.preconditions import installed_package
from touba_core.project.module import Item
from touba_core.project.snapshot import Snapshot
from touba_core.semantics.facts import Local
from touba_core.syntax import tree

# It rewrites the declaration at the cursor. It is told whether to tidy up, which an offer has no need of.
_Rewrite = Callable[[bool], DeclarationDraft]
# Each use that an offer tries costs one check of a declaration.
_MAX_USES_TRIED = 4


def refactorings(
    snapshot: Snapshot, selection: FileSpan, folders: Sequence[Path] = ()
) -> Iterator[Refactoring]:
    name = name_at(snapshot, FileOffset(selection.path, selection.start))
    if not (name and name.item and holds(name.span, selection) and _is_sound(name.item)):
        return
    program = snapshot.program(selection.path)
    draft = DeclarationDraft.of(EditSite(snapshot, program, name.item))
    at = Span(name.span.start - name.item.offset, name.span.end - name.item.offset)
    node = tree.nodes_around(draft.node, at)[-1]
    meaning = name.meaning
    if isinstance(meaning, Local) and meaning.origin == "bind":
        yield from _of_bind(draft, meaning, node, folders)
    elif isinstance(meaning, Ref) and meaning.kind in ("constant", "function", "skill"):
        item = program.declaration(meaning)
        if item and _is_sound(item) and isinstance(node, tree.Name | tree.Call | tree.Declaration):
            inlined = DeclarationDraft.of(EditSite(snapshot, snapshot.program(item.path), item))
            yield from _of_declaration(draft, inlined, node, folders)


def _is_sound(item: Item) -> bool:
    return item.symbol is not None and not has_errors(item)


def _of_bind(
    draft: DeclarationDraft, local: Local, node: tree.Node, folders: Sequence[Path]
) -> Iterator[Refactoring]:
    bind = tree.nodes_around(draft.node, local.name)[-1]
    assert isinstance(bind, tree.Bind)
    name, reads = local.name.text, draft.reads(local)

    def offered(title: str, rewrite: _Rewrite) -> Refactoring:
        return _offered(title, rewrite, lambda: Result(completed([rewrite(True)], None, folders)))

    if isinstance(node, tree.Name) and len(reads) > 1:
        yield offered(f"Inline `{name}` here", lambda _: substituted(draft, [node], draft, bind))
    if reads:
        yield offered(f"Inline `{name}` everywhere", lambda _: without_bind(draft, bind))


def _of_declaration(
    draft: DeclarationDraft, inlined: DeclarationDraft, node: tree.Node, folders: Sequence[Path]
) -> Iterator[Refactoring]:
    ref, origin = inlined.symbol.ref, draft.site.item.path

    def check() -> None:
        if inlined.body:
            check_can_be_inlined(inlined)
        if asks(inlined) and len(uses_in(draft, ref)) > 1:
            raise asked_again(inlined)

    @cache
    def here(is_tidy: bool) -> DeclarationDraft:
        check()
        if isinstance(node, tree.Call):
            return without_call(draft, node, inlined, is_tidy=is_tidy)
        assert isinstance(node, tree.Name)
        assert isinstance(inlined.node, tree.Constant)
        return substituted(draft, [node], inlined, inlined.node)

    def build_here() -> Result:
        ProjectUses(inlined, origin, folders).check_questions()
        return Result(completed([here(True)], ref if inlined.body else None, folders))

    def nearby(is_tidy: bool) -> DeclarationDraft:
        check()
        tried = draft if node is draft.node else here(is_tidy)
        _try_in_module(draft.site, inlined)
        return tried

    if node is not draft.node:
        yield _offered(f"Inline `{ref.name}` here", here, build_here)
    if not installed_package(draft.site.snapshot, origin, inlined.site.item.path):
        title = f"Inline `{ref.name}` everywhere"
        yield _offered(title, nearby, lambda: ProjectUses(inlined, origin, folders).inlined())


def _try_in_module(site: EditSite, inlined: DeclarationDraft) -> None:
    """Raises the obstacle of a use in the cursor's module, if it is among the first few."""
    tried = 0
    for item in items_with(site.program.entry, inlined.name):
        if item.facts and inlined.symbol.ref in item.facts.meanings.values() and _is_sound(item):
            user = DeclarationDraft.of(replace(site, item=item))
            uses = uses_in(user, inlined.symbol.ref)
            tried += len(uses)
            if tried > 1 and asks(inlined):
                raise asked_again(inlined)
            if tried > _MAX_USES_TRIED:
                return
            if uses:
                with at_place(site.snapshot, item.span(uses[0])):
                    without_uses(user, inlined, is_tidy=False)


def _offered(title: str, rewrite: _Rewrite, build: Callable[[], Result]) -> Refactoring:
    """The action, disabled if the declaration at the cursor already shows an obstacle."""
    try:
        draft = rewrite(False)
        try:
            draft.imports()
        except RefactoringError:
            # The import may be only for the type of a `bind` that tidying removes.
            rewrite(True).imports()
    except RefactoringError as error:
        return disabled(title, "refactor.inline", str(error))
    return Refactoring(title, "refactor.inline", build)
