"""Adds the imports that a refactoring's new text needs, and removes those that it leaves unused."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Set
from itertools import pairwise
from pathlib import Path

from touba_core.base.refs import Ref
from touba_core.ide.edits import Edit, add_imports
from touba_core.ide.navigation.references import checked
from touba_core.ide.quick_fixes.imports import unused_names
from touba_core.ide.quick_fixes.site import EditSite
from touba_core.ide.refactorings.draft import Draft
from touba_core.ide.refactorings.refactoring import RefactoringError
from touba_core.project.module import Module
from touba_core.semantics.types import BUILTINS
from touba_core.syntax import tree


def with_imports(draft: Draft, wanted: Mapping[Path, Collection[Ref]], moved: Mapping[Ref, Ref]) -> Draft:
    """Imports those of the refs that each file names and does not have in scope."""
    edits: list[Edit] = []
    for path, refs in wanted.items():
        if not refs:
            continue
        module = checked(draft.after, path).module
        spans = draft.new_spans(path) if path in draft.texts else []
        named = list(_names(module))
        new = {name for name, at in named if any(start <= at < end for start, end in spans)}
        old = {name for name, at in named if not any(start <= at < end for start, end in spans)}
        missing: dict[str, Ref] = {}
        for ref in dict.fromkeys(moved.get(ref, ref) for ref in refs):
            meant = missing.get(ref.name) or module.scope.resolve(ref.name).ref
            if meant == ref or ref.name not in new | old:
                continue
            hides_builtin = ref.name in BUILTINS and ref.name in old and ref not in moved.values()
            if (meant and ref.name in new) or (hides_builtin and ref.kind == "type"):
                other = f"the {meant.kind} of `{meant.module}`" if meant else "the built-in type"
                raise RefactoringError(
                    f"`{module.name}` would need the {ref.kind} `{ref.name}` of `{ref.module}`, but there "
                    f"that name means {other}. Rename one of them first."
                )
            if ref.module != module.name and ref.name not in module.scope.names:
                missing[ref.name] = ref
        edits += add_imports(draft.after, module, missing.values())
    return draft.edited(edits)


def _names(module: Module) -> Iterator[tuple[str, int]]:
    """The unqualified top-level names in a module's declarations, each with its offset."""
    for item in module.items():
        for previous, leaf in pairwise(item.chunk.leaves if isinstance(item.node, tree.Declaration) else ()):
            if leaf.kind == "upper" and previous.text != ".":
                yield leaf.text, item.offset + leaf.start


def without_import(draft: Draft, path: Path, name: str) -> Draft:
    """Removes a name from a file's imports. The comments of its line stay."""
    program = draft.after.program(path)
    for ordinal, line in program.entry.scope.outline.imports.items():
        if token := next((one for one in line.names if one.text == name), None):
            site = EditSite(draft.after, program, program.entry.item(ordinal))
            return draft.edited(
                [site.remove_element(line.names, token) if line.names[1:] else site.remove_lines(line)]
            )
    return draft


def without_unused_imports(draft: Draft, given: Draft, harms: Callable[[Draft], Set[str]]) -> Draft:
    """Removes the imports that were used before and are not now, except where that adds to the `harms`.

    An unused import still loads its module and links its declaration. So one that was unused before stays,
    and so does one that `given`, the refactoring's own part of the draft, has added.
    """
    unused = [(path, name) for path in draft.sources for name in sorted(_newly_unused(draft, given, path))]
    if not unused:
        return draft
    without_any = draft
    for path, name in unused:
        without_any = without_import(without_any, path, name)
    if not (found := harms(without_any)) or found <= (known := harms(draft)):
        return without_any
    for path, name in unused:
        if (found := harms(tried := without_import(draft, path, name))) <= known:
            draft, known = tried, found
    return draft


def _newly_unused(draft: Draft, given: Draft, path: Path) -> set[str]:
    unused = unused_names(checked(draft.after, path).module)
    added_here = unused - _imported(given.after.program(path).entry)
    if draft.is_created(path):
        return added_here
    before = checked(draft.before, path).module
    return added_here | ((unused & _imported(before)) - unused_names(before))


def _imported(module: Module) -> set[str]:
    return {name.text for line in module.scope.outline.imports.values() for name in line.names}
