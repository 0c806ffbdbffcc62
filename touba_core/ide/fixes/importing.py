"""Finds an unknown name in another module, and mends imports that name the wrong kind or module."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import islice

from touba_core.base.places import Ref
from touba_core.ide.edits import Edit
from touba_core.ide.fixes.authority import lines_to_call
from touba_core.ide.fixes.fix import Fix, Problem, Trust
from touba_core.ide.fixes.naming import Naming, is_exported
from touba_core.ide.insertions import after_line, import_lines
from touba_core.project.discovery import importable_modules, project_sources
from touba_core.semantics.outline import Outline, kind_of
from touba_core.semantics.remedies import MissingImport, UnknownImport, UnknownName, WrongImportKind
from touba_core.semantics.vocabulary import CALLABLE_KINDS, IMPORT_KINDS, import_word
from touba_core.syntax import tree

_MOST_MODULES = 8


def import_name(p: Problem) -> Iterator[Fix]:
    match p.report.remedy:
        case MissingImport(ref) if (naming := Naming(p)).bring(ref) and naming.imported:
            yield Fix(_import_title(ref), naming.imports(), Trust.PREFERRED)
        case UnknownName(kinds) if p.innermost(tree.CallableBy, p.at):
            yield from _qualified_callers(p, kinds)
        case UnknownName(kinds):
            fixes = [fix for ref, source in _namesakes(p, kinds) if (fix := _import(p, ref, source, kinds))]
            yield from fixes if fixes[1:] else (replace(fix, trust=Trust.PREFERRED) for fix in fixes)


def _import(p: Problem, ref: Ref, source: Outline, kinds: tuple[str, ...]) -> Fix | None:
    naming = Naming(p)
    symbol = p.snapshot.environment(source.path).symbol(ref)
    if symbol is None or not naming.bring(ref):
        return None
    grants = lines_to_call(naming, symbol) if kinds == CALLABLE_KINDS else []
    if grants is None:
        return None
    title = _import_title(ref) + (", and allow the call" if grants else "")
    return Fix(title, [*naming.imports(), *grants], widens_authority=bool(grants))


def _import_title(ref: Ref) -> str:
    return f"Import `{ref.name}` from `{ref.module}`"


def _namesakes(p: Problem, kinds: Collection[str]) -> Iterator[tuple[Ref, Outline]]:
    found = ((_declared(p, source, kinds), source) for source in importable_modules(p.snapshot, p.program))
    return islice(((ref, source) for ref, source in found if ref), _MOST_MODULES)


def _declared(p: Problem, source: Outline, kinds: Collection[str]) -> Ref | None:
    name = p.text(p.at)
    declared = source.declarations.get(name)
    if declared and source.module and kind_of(declared[1]) in kinds:
        return Ref(kind_of(declared[1]), source.module, name)
    return None


def _qualified_callers(p: Problem, kinds: tuple[str, ...]) -> Iterator[Fix]:
    """A caller may be in an entry file of any name, which no import would find."""
    sources = filter(None, map(p.snapshot.outline, project_sources(p.snapshot, p.item.path).paths))
    for ref in islice(filter(None, (_declared(p, source, kinds) for source in sources)), _MOST_MODULES):
        written = f"{ref.module}.{ref.name}"
        yield Fix(f"Change to `{written}`", [p.replace(p.at, written)], widens_authority=True)


def correct_kind(p: Problem) -> Iterator[Fix]:
    remedy, line = p.report.remedy, p.item.node
    if isinstance(remedy, WrongImportKind) and isinstance(line, tree.Import):
        ref = remedy.declared
        source = p.program.modules[ref.module].path
        if ref.kind != "trigger" and is_exported(p.program.layout, ref, source, p.item.path):
            yield Fix(f"Write `import {import_word(ref.kind)} {ref.name}`", _moved(p, line, ref), Trust.SAFE)


def correct_module(p: Problem) -> Iterator[Fix]:
    line = p.item.node
    if not (isinstance(p.report.remedy, UnknownImport) and isinstance(line, tree.Import)):
        return
    for ref, _ in _namesakes(p, IMPORT_KINDS.values()):
        if Naming(p).may_import(ref):
            yield Fix(f"{_import_title(ref)} instead", _moved(p, line, ref))


def _moved(p: Problem, line: tree.Import, ref: Ref) -> list[Edit]:
    (text,) = import_lines([ref])
    if len(line.names) == 1:
        return [p.replace(line, text)]
    return [p.remove_element(line.names, p.at), after_line(p.snapshot, p.item, line.end, text)]
