"""Declares what is unknown: in this file, in the module that it is imported from, or in a new module."""

from __future__ import annotations

from collections.abc import Iterator

from touba_core.base.places import DeclarationKind, Ref
from touba_core.ide.edits import replacement
from touba_core.ide.fixes.authority import uses_line
from touba_core.ide.fixes.drafts import Draft
from touba_core.ide.fixes.fix import Fix, Problem
from touba_core.ide.fixes.naming import Naming, may_edit
from touba_core.ide.fixes.trial import Trial
from touba_core.ide.insertions import add_declaration, import_lines
from touba_core.semantics.remedies import UnknownImport, UnknownModule, UnknownName
from touba_core.semantics.types import BUILTINS
from touba_core.semantics.vocabulary import CALLABLE_KINDS, IMPORT_KINDS
from touba_core.syntax import tree


def declare_here(p: Problem) -> Iterator[Fix]:
    remedy, name = p.report.remedy, p.text(p.at)
    if not isinstance(remedy, UnknownName) or name in BUILTINS or not name[:1].isupper():
        return
    for kind in _kinds(p, remedy):
        naming = Naming(p)
        text = Draft(naming, name).text(Ref(kind, p.program.entry.name, name))
        uses = uses_line(p, name) if kind == "tool" else []
        noun = "enum" if text.startswith("enum ") else kind
        title = f"Declare the {noun} `{name}`{', and list it in `uses`' if uses else ''}"
        edits = [*naming.imports(), *uses, add_declaration(p.snapshot, p.item, text)]
        if not Trial(p, uses, naming.imported, text).added_errors:
            yield Fix(title, edits, widens_authority=bool(uses))


def _kinds(p: Problem, remedy: UnknownName) -> list[DeclarationKind]:
    path, owner = p.nodes_around(p.at), p.item.symbol
    if remedy.kinds == CALLABLE_KINDS:
        return ["function"] if owner and owner.ref.kind == "function" else ["tool", "function"]
    if remedy.kinds == ("constant", "type"):
        return ["type" if isinstance(path[-2], tree.FieldAccess) else "constant"]
    if any(isinstance(node, tree.CallableBy) for node in path):
        return []
    return [kind for kind in IMPORT_KINDS.values() if kind in remedy.kinds]


def declare_in_module(p: Problem) -> Iterator[Fix]:
    line, name = p.item.node, p.text(p.at)
    if not (isinstance(p.report.remedy, UnknownImport) and isinstance(line, tree.Import)):
        return
    module, kind = p.program.modules.get(line.module.text), IMPORT_KINDS.get(line.kind.text)
    if not (module and kind and may_edit(p, module.path)) or name in module.scope.names:
        return
    if module is p.program.entry or not module.scope.outline.chunks:
        return
    naming = Naming(p, module.name, module.path)
    draft, last = Draft(naming, name), module.item(len(module.scope.outline.chunks) - 1)
    text = draft.text(Ref(kind, module.name, name))
    edits = [*naming.imports(), add_declaration(p.snapshot, last, text)]
    has_callers = kind == "agent" and bool(draft.callers)
    yield Fix(f"Declare the {kind} `{name}` in `{module.name}`", edits, widens_authority=has_callers)


def create_module(p: Problem) -> Iterator[Fix]:
    """It declares all that this file imports from it, so that the error does not just move to the names."""
    remedy, module = p.report.remedy, p.text(p.at)
    if not isinstance(remedy, UnknownModule) or remedy.path is None:
        return
    wanted = {
        name.text: Ref(IMPORT_KINDS[line.kind.text], module, name.text)
        for line in p.program.entry.scope.outline.imports.values()
        if line.module.text == module and line.kind.text in IMPORT_KINDS
        for name in line.names
    }
    naming = Naming(p, module, remedy.path)
    drafts = {ref: Draft(naming, name) for name, ref in wanted.items()}
    declarations = [draft.text(ref) for ref, draft in drafts.items()]
    parts = [f"module {module}", "\n".join(import_lines(naming.imported)), *declarations]
    # The new file takes the line breaks of this one.
    text = replacement(p.snapshot, p.report.span, "\n\n".join(filter(None, parts)) + "\n").text
    has_callers = any(ref.kind == "agent" and draft.callers for ref, draft in drafts.items())
    yield Fix(f"Create the module `{module}`", [], widens_authority=has_callers, created={remedy.path: text})
