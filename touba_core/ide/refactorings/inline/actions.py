"""Offers to inline the `bind`, constant, function or skill whose name is at the cursor."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from touba_core.base.refs import Ref
from touba_core.base.spans import FileOffset, FileSpan, Span
from touba_core.ide.names import name_at
from touba_core.ide.quick_fixes.site import EditSite, holds
from touba_core.ide.refactorings.inline.binds import without_bind
from touba_core.ide.refactorings.inline.calls import check_can_be_inlined, without_call
from touba_core.ide.refactorings.inline.declaration_draft import DeclarationDraft
from touba_core.ide.refactorings.inline.everywhere import ProjectUses, check_asked_once, completed
from touba_core.ide.refactorings.inline.obstacles import check_rewrite, check_uses, nearby_mentions
from touba_core.ide.refactorings.inline.substitution import substituted
from touba_core.ide.refactorings.offers import has_errors
from touba_core.ide.refactorings.recursion import more_calls_fit
from touba_core.ide.refactorings.refactoring import Refactoring, RefactoringError, Result, disabled
from touba_core.ide.rename.preconditions import installed_package
from touba_core.project.module import Item
from touba_core.project.snapshot import Snapshot
from touba_core.semantics.facts import Local
from touba_core.syntax import tree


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

    def offered(title: str, rewrite: Callable[[DeclarationDraft], DeclarationDraft]) -> Refactoring:
        searched = partial(rewrite, replace(draft, folders=folders))
        reason = _obstacle(lambda: rewrite(draft))
        return _offered(title, reason, lambda: Result(completed([searched()], None, folders)), searched)

    if isinstance(node, tree.Name) and len(reads) > 1:
        yield offered(f"Inline `{name}` here", lambda one: substituted(one, [node], one, bind))
    if reads:
        yield offered(f"Inline `{name}` everywhere", lambda one: without_bind(one, bind))


def _of_declaration(
    draft: DeclarationDraft, inlined: DeclarationDraft, node: tree.Node, folders: Sequence[Path]
) -> Iterator[Refactoring]:
    ref, site = inlined.symbol.ref, draft.site
    uses = ProjectUses(inlined, site.item.path, folders)
    is_on_use = node is not draft.node

    def check() -> None:
        if inlined.body:
            check_can_be_inlined(inlined)
        check_asked_once(nearby_mentions(site, inlined), inlined)
        if is_on_use:
            check_rewrite(partial(without_use, draft))
            check_recursion(draft.symbol.ref)

    def check_everywhere() -> None:
        check_uses(nearby_mentions(site, inlined), inlined)
        # A recursion that reaches the declaration reaches one of its callers.
        check_recursion(ref)

    def check_recursion(reached: Ref) -> None:
        for reason in more_calls_fit(site.program, ref, [reached]):
            raise RefactoringError(reason)

    def without_use(user: DeclarationDraft, *, is_tidy: bool = True) -> DeclarationDraft:
        if isinstance(node, tree.Call):
            return without_call(user, node, inlined, is_tidy=is_tidy)
        assert isinstance(node, tree.Name)
        assert isinstance(inlined.node, tree.Constant)
        return substituted(user, [node], inlined, inlined.node)

    def build_here() -> Result:
        uses.check_questions()
        rewritten = without_use(replace(draft, folders=folders))
        return Result(completed([rewritten], ref if inlined.body else None, folders))

    def search_here() -> None:
        uses.check_questions()
        check_rewrite(partial(without_use, replace(draft, folders=folders)))

    def search_everywhere() -> None:
        uses.check_questions()
        check_uses(uses.mentions(), inlined, folders)

    reason = _obstacle(check)
    if is_on_use:
        yield _offered(f"Inline `{ref.name}` here", reason, build_here, search_here)
    is_own = not installed_package(site.snapshot, site.item.path, inlined.site.item.path)
    if is_own and (is_on_use or uses.has_any()):
        reason = reason or _obstacle(check_everywhere)
        yield _offered(f"Inline `{ref.name}` everywhere", reason, uses.inlined, search_everywhere)


def _obstacle(attempt: Callable[[], object]) -> str | None:
    """The reason with which the attempt is refused, if it is."""
    try:
        attempt()
    except RefactoringError as error:
        return str(error)
    return None


def _offered(
    title: str, reason: str | None, build: Callable[[], Result], search: Callable[[], object]
) -> Refactoring:
    if reason:
        return disabled(title, "refactor.inline", reason)
    return Refactoring(title, "refactor.inline", build, search=search)
