"""Finds the obstacles to inlining at many uses, without working out the edit.

These are looked for when the action is offered, so the work has to stay small for a name with many uses.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

from touba_core.base.refs import Ref
from touba_core.ide.navigation.occurrences import items_with
from touba_core.ide.quick_fixes.site import EditSite
from touba_core.ide.refactorings.inline.calls import check_call, has_early_give
from touba_core.ide.refactorings.inline.declaration_draft import DeclarationDraft
from touba_core.ide.refactorings.inline.everywhere import (
    at_place,
    uses_in,
    without_uses,
)
from touba_core.ide.refactorings.offers import has_errors
from touba_core.ide.refactorings.refactoring import RefactoringError
from touba_core.ide.rename.preconditions import installed_package
from touba_core.project.module import Item
from touba_core.syntax import tree
from touba_core.syntax.tokens import Token

# Each costs an offer 0.1 to 1 ms. The rest are left to the search of the project.
_MAX_NEARBY_ITEMS = 50


def check_uses(
    mentions: Iterable[EditSite], inlined: DeclarationDraft, folders: Sequence[Path] | None = None
) -> None:
    """Raises the obstacle of any use in these items.

    A rewrite costs a check of the declaration. So it is tried on the first use of each module, which shows
    whether the names clash there, and then only on uses that may have an obstacle of their own.
    """
    ref, tried = inlined.symbol.ref, set()
    leaves_early = has_early_give(inlined)
    for user in mentions:
        item = user.item
        if not (item.facts and (isinstance(item.node, tree.Trigger) or _has_body(item.node))):
            continue
        if has_errors(item):
            for name in _tokens_named(item, ref.name):
                with at_place(user.snapshot, item.span(name)):
                    raise RefactoringError(
                        f"The declaration that names `{ref.name}` has errors. Fix them first."
                    )
            continue
        uses = uses_in(item, ref)
        if not uses or installed_package(user.snapshot, inlined.site.item.path, item.path):
            continue
        try:
            if item.path not in tried or _needs_rewrite(user, ref, inlined):
                tried.add(item.path)
                check_rewrite(partial(without_uses, DeclarationDraft.of(user, folders), inlined))
            elif inlined.body and (leaves_early or "#" in item.chunk.text or _has_handler(item.node)):
                draft = DeclarationDraft.of(user)
                for call in (use for use in uses if isinstance(use, tree.Call)):
                    check_call(draft, call, inlined)
        except RefactoringError:
            with at_place(user.snapshot, item.span(uses[0])):
                raise


def check_rewrite(rewrite: Callable[..., DeclarationDraft]) -> None:
    """Raises the obstacle of a rewrite that takes `is_tidy`. Tidying is slow, and is skipped if possible."""
    untidy = rewrite(is_tidy=False)
    try:
        untidy.imports()
    except RefactoringError:
        # The import may be only for the type of a `bind` that tidying removes.
        rewrite(is_tidy=True).imports()


def _has_body(node: tree.Node) -> bool:
    return isinstance(node, tree.Callable) and node.first(tree.Do) is not None


def _has_handler(node: tree.Node) -> bool:
    return isinstance(node, tree.Callable) and node.first(tree.OnFailure) is not None


def _needs_rewrite(user: EditSite, ref: Ref, inlined: DeclarationDraft) -> bool:
    """Whether values pass by name here, or a constant stands where the checker is stricter with a literal."""
    assert user.item.facts
    if inlined.body:
        return bool(user.item.facts.implicit_args or inlined.facts.implicit_args)
    for use in uses_in(user.item, ref):
        *outer, parent = (one for one in user.nodes_around(use)[:-1] if not isinstance(one, tree.Group))
        match parent:
            case tree.While() | tree.Setting() | tree.BuiltinForm():
                return True
            case tree.With() if isinstance(outer[-1], tree.Trigger | tree.Approval):
                return True
            case tree.Binary() if (
                parent.operator.text in ("/", "//", "%") and parent.right.start <= use.start
            ):
                return True
    return False


def nearby_mentions(site: EditSite, inlined: DeclarationDraft) -> Iterator[EditSite]:
    """The first items with the name, in the open file and in the modules between it and the declaration."""
    found = _in_loaded_modules(site, inlined)
    return islice((one for one in found if _tokens_named(one.item, inlined.name)), _MAX_NEARBY_ITEMS)


def _tokens_named(item: Item, name: str) -> list[Token]:
    return [leaf for leaf in item.chunk.leaves if leaf.text == name]


def _in_loaded_modules(site: EditSite, inlined: DeclarationDraft) -> Iterator[EditSite]:
    program, home = site.program, inlined.symbol.ref.module
    programs = [program]
    # Imports form no cycle, so nothing that a module imports can use its declarations.
    for name in program.modules if home != program.entry.name else ():
        outline = program.outline(name) if name != program.entry.name else None
        if outline and (name == home or home in outline.imported_modules):
            programs.append(site.snapshot.program(outline.path))
    for one in programs:
        if one.entry.scope.resolve(inlined.name).ref == inlined.symbol.ref:
            yield from (EditSite(site.snapshot, one, item) for item in items_with(one.entry, inlined.name))
