"""Fixes that add, correct, move and remove imports and the `module` line, and "organize imports"."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from itertools import count, islice, pairwise, takewhile
from pathlib import Path
from typing import TypeVar

from touba_core.base.codes import Error, Hint
from touba_core.base.diagnostic import Misplaced, MissingPart
from touba_core.base.refs import Ref
from touba_core.base.spans import FileSpan
from touba_core.ide.edits import (
    Action,
    Change,
    Edit,
    after_line,
    applied,
    edited_text,
    import_lines,
    insertion,
    joined,
    replacement,
)
from touba_core.ide.quick_fixes.grants import lines_to_call
from touba_core.ide.quick_fixes.needed_imports import imported_entry, needed_imports
from touba_core.ide.quick_fixes.site import (
    Confidence,
    EditSite,
    Fix,
    SourceProblem,
    first_comment_above,
    holds,
    last_comment_below,
    lines_removed,
)
from touba_core.ide.quick_fixes.trial import Importer, is_exported
from touba_core.project.discovery import importable_modules, project_sources
from touba_core.project.module import Module
from touba_core.project.program import Program
from touba_core.project.snapshot import Snapshot
from touba_core.semantics.fix_hints import MissingImport, UnknownImport, UnknownName, WrongImportKind
from touba_core.semantics.outline import Outline
from touba_core.semantics.vocabulary import CALLABLE_KINDS, IMPORT_KINDS, import_word
from touba_core.syntax import tree
from touba_core.syntax.source_file import SourceFile
from touba_core.syntax.tokens import Token

_MAX_MODULES = 8

T = TypeVar("T")

_RANK_OF_KIND = {word: rank for rank, word in enumerate(IMPORT_KINDS)}


def import_name(p: SourceProblem) -> Iterator[Fix]:
    match p.report.remedy:
        case MissingImport(ref) if (importer := Importer(p)).make_visible(ref) and importer.imported:
            yield Fix(_import_title(ref), importer.imports(), Confidence.PREFERRED)
        case UnknownName(kinds) if p.innermost(tree.CallableBy, p.at):
            yield from _qualified_callers(p, kinds)
        case UnknownName(kinds):
            tried = (_import(p, ref, source, kinds) for ref, source in _importable_matches(p, kinds))
            fixes = list(filter(None, tried))
            yield from [replace(fixes[0], confidence=Confidence.PREFERRED)] if len(fixes) == 1 else fixes


def _import(p: SourceProblem, ref: Ref, source: Outline, kinds: tuple[str, ...]) -> Fix | None:
    importer = Importer(p)
    symbol = p.snapshot.environment(source.path).symbol(ref)
    if symbol is None or not importer.make_visible(ref):
        return None
    grants = lines_to_call(importer, symbol) if kinds == CALLABLE_KINDS else []
    if grants is None:
        return None
    title = _import_title(ref) + (", and allow the call" if grants else "")
    return Fix(title, [*importer.imports(), *grants], widens_authority=bool(grants))


def _import_title(ref: Ref) -> str:
    return f"Import `{ref.name}` from `{ref.module}`"


def _importable_matches(p: SourceProblem, kinds: Collection[str]) -> Iterator[tuple[Ref, Outline]]:
    found = ((_declared(p, source, kinds), source) for source in importable_modules(p.snapshot, p.program))
    return islice(((ref, source) for ref, source in found if ref), _MAX_MODULES)


def _declared(p: SourceProblem, source: Outline, kinds: Collection[str]) -> Ref | None:
    kind = source.kind(name := p.text(p.at))
    return Ref(kind, source.module, name) if source.module and kind and kind in kinds else None


def _qualified_callers(p: SourceProblem, kinds: tuple[str, ...]) -> Iterator[Fix]:
    """Qualifies a `callable_by` name. All sources count: a caller may be in an entry file of any name."""
    sources = filter(None, map(p.snapshot.outline, project_sources(p.snapshot, p.item.path).paths))
    for ref in islice(filter(None, (_declared(p, source, kinds) for source in sources)), _MAX_MODULES):
        written = f"{ref.module}.{ref.name}"
        yield Fix(f"Change to `{written}`", [p.replace(p.at, written)], widens_authority=True)


def correct_kind(p: SourceProblem) -> Iterator[Fix]:
    remedy, line = p.report.remedy, p.item.node
    if isinstance(remedy, WrongImportKind) and isinstance(line, tree.Import):
        ref = remedy.declared
        source = p.program.modules[ref.module].path
        if ref.kind != "trigger" and is_exported(p.program.layout, ref, source, p.item.path):
            yield Fix(
                f"Write `import {import_word(ref.kind)} {ref.name}`", _moved(p, line, ref), Confidence.SAFE
            )


def correct_module(p: SourceProblem) -> Iterator[Fix]:
    line = p.item.node
    if not (isinstance(p.report.remedy, UnknownImport) and isinstance(line, tree.Import)):
        return
    for ref, _ in _importable_matches(p, IMPORT_KINDS.values()):
        if Importer(p).may_import(ref):
            yield Fix(f"{_import_title(ref)} instead", _moved(p, line, ref))


def _moved(p: SourceProblem, line: tree.Import, ref: Ref) -> list[Edit]:
    (text,) = import_lines([ref])
    if len(line.names) == 1:
        return [p.replace(line, text)]
    return [p.remove_element(line.names, p.at), after_line(p.snapshot, p.item, line.end, text)]


def add_module_line(p: SourceProblem) -> Iterator[Fix]:
    if p.report.remedy != MissingPart("module line"):
        return
    path, file = p.item.path, p.file
    name = next(iter(p.program.layout.names_of(path)), "main")
    start, below = file.line(_top_line(file))
    gap = "\n" if below.strip() else ""
    edit = insertion(p.snapshot, path, start, f"module {name}\n{gap}")
    yield Fix(f"Add `module {name}`", [edit], Confidence.PREFERRED)


def move_up(p: SourceProblem) -> Iterator[Fix]:
    if not isinstance(p.report.remedy, Misplaced):
        return
    module, node = p.program.entry, p.item.node
    start = p.line_number(node.start)
    first = first_comment_above(p.file, start)
    last = last_comment_below(p.file, start, p.line_number(node.end))
    text = "\n".join(p.file.line(number)[1] for number in range(first, last + 1))
    removal = lines_removed(p, first, last)
    if isinstance(node, tree.ModuleLine):
        edit = insertion(p.snapshot, module.path, p.file.line(_top_line(p.file))[0], f"{text}\n\n")
        yield Fix("Move the `module` line to the top", [edit, removal], Confidence.SAFE)
        return
    outline = module.scope.outline
    anchor = next(iter(outline.module_lines), None)
    # Below a `module` line that is itself too low, the line would still be out of place.
    later = [ordinal for ordinal, _ in outline.declarations.values()]
    is_import = isinstance(node, tree.Import)
    if anchor is None or any(
        ordinal < anchor for ordinal in [*later, *(outline.limits if is_import else ())]
    ):
        return
    while anchor + 1 in outline.imports:
        anchor += 1
    above = module.item(anchor)
    gap = "" if is_import and isinstance(above.node, tree.Import) else "\n"
    edits = [after_line(p.snapshot, above, above.node.end, gap + text), removal]
    yield Fix(f"Move {'the import' if is_import else '`limits run`'} to its place", edits, Confidence.SAFE)


def _top_line(file: SourceFile) -> int:
    """Where the `module` line goes: below comments that head the file, above those on its first item."""
    index = next((index for index, chunk in enumerate(file.chunks) if chunk.item), None)
    if index is None:
        return 0
    first = first_comment_above(file, file.first_lines[index])
    return first if any(file.line(number)[1].strip() for number in range(first)) else 0


class Harm(Enum):
    """What removing an import would break. Even an unused one links its declaration into the program."""

    # The lowest `limits run` of the linked modules holds, and this would unlink one that has some.
    LIFTS_LIMITS = auto()
    # A linked agent names a caller in a module that nothing else loads.
    BREAKS_LINK = auto()


def removal_title(p: SourceProblem) -> str:
    """The title of the fix that removes an unused or repeated import."""
    assert isinstance(p.item.node, tree.Import)
    kind = "unused" if p.report.code is Hint.UnusedImport else "repeated"
    return f"Remove the {kind} import of `{p.text(_name_at(p, p.item.node))}`"


def remove_import(p: SourceProblem) -> Iterator[Fix]:
    line, code = p.item.node, p.report.code
    if code not in (Hint.UnusedImport, Error.DuplicateImport) or not isinstance(line, tree.Import):
        return
    name, edit = p.text(_name_at(p, line)), removal_of(p)
    harm = _harm_of(p, [edit])
    if harm is Harm.BREAKS_LINK:
        return
    title = removal_title(p) + (", and the run limits that it brings" if harm else "")
    path, is_unused = p.item.path, code is Hint.UnusedImport
    needed = needed_imports(p.snapshot, {path: edited_text(p.file, [edit])}) if is_unused else {}
    if harm or needed:
        title += f", although {needed[path]}" if needed else ""
        yield Fix(title, [edit], widens_authority=bool(harm))
    else:
        is_plain = is_unused or _has_one_source(p, name)
        confidence = Confidence.PREFERRED if is_commented(p) else Confidence.SAFE
        yield Fix(title, [edit], confidence if is_plain else Confidence.POSSIBLE)


def is_commented(p: SourceProblem) -> bool:
    """Whether a comment is about the name that this problem is at, which fix-all then leaves."""
    line = p.item.node
    assert isinstance(line, tree.Import)
    name = p.text(_name_at(p, line))
    return bool(p.comments(line)) and name in names_kept_for_comments(
        p, line, {name} | unused_names(p.program.entry)
    )


def names_kept_for_comments(site: EditSite, line: tree.Import, unwanted: Collection[str]) -> set[str]:
    """The names that the line's comments mention, or all of them if the comments would be left with none."""
    comments = " ".join(site.comments(line))
    names = {name.text for name in line.names} if comments else set()
    mentioned = names.intersection(re.findall(r"\w+", comments))
    return mentioned if mentioned or names.difference(unwanted) else names


def unused_names(module: Module) -> set[str]:
    """The unused imported names, also on repeated or misplaced lines. A failed import does not count."""
    names = {name.text for line in module.scope.outline.imports.values() for name in line.names}
    unused = names.difference(*(facts.lookups.names for facts in module.declarations.values()))
    return {name for name in unused if not module.is_in_damage(name) and module.scope.resolve(name).certain}


def removal_of(p: SourceProblem) -> Edit:
    line = p.item.node
    assert isinstance(line, tree.Import)
    return p.remove_element(line.names, _name_at(p, line)) if line.names[1:] else p.remove_lines(line)


def _name_at(p: SourceProblem, line: tree.Import) -> Token:
    return next(name for name in line.names if holds(p.at, name))


def harmless_removals(
    site: EditSite, removals: list[T], edits_for: Callable[[list[T]], Sequence[Edit]]
) -> list[T]:
    """The removals that are harmless together. One of two imports may be needed once the other is gone.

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


def _harm_of(site: EditSite, edits: Sequence[Edit]) -> Harm | None:
    """What these removals would break. It relinks only if an import has limits or qualified callers."""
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


def _has_one_source(site: EditSite, name: str) -> bool:
    lines = site.program.entry.scope.outline.imports.values()
    return len({line.module.text for line in lines if any(found.text == name for found in line.names)}) == 1


@dataclass(eq=False)
class _ImportLine:
    """An import line. Its node cannot stand for it, since two lines with one text share a node."""

    node: tree.Import
    site: EditSite
    # Whether only other imports lie between the `module` line and it.
    is_in_place: bool

    @cached_property
    def number(self) -> int:
        return self.site.line_number(self.node.start)

    @cached_property
    def first_number(self) -> int:
        """The number of the first comment line above it, or else its own."""
        return first_comment_above(self.site.file, self.number)

    @cached_property
    def has_comments(self) -> bool:
        return bool(self.site.comments(self.node))


def organize_imports(snapshot: Snapshot, path: Path) -> Action | None:
    """Sorts and merges the imports under the `module` line, without repeats or unused names.

    A line with comments is moved whole, never merged or dropped. A comment that stands apart starts a
    section, which is sorted by itself. None if nothing changes, if an import has a syntax error, or if the
    new order would change where a run starts.
    """
    program = snapshot.program(path)
    module, outline = program.entry, program.entry.scope.outline
    start = min(outline.module_lines) + 1 if outline.module_lines else min(outline.imports, default=0)
    in_place = set(takewhile(outline.imports.__contains__, count(start)))
    imports = [
        _ImportLine(node, EditSite(snapshot, program, module.item(ordinal)), ordinal in in_place)
        for ordinal, node in outline.imports.items()
    ]
    if not imports or any(line.site.item.chunk.diagnostics for line in imports):
        return None
    unused = unused_names(module)
    unused -= {name for line in imports for name in names_kept_for_comments(line.site, line.node, unused)}
    dropped = harmless_removals(imports[0].site, sorted(unused), lambda names: _edits(imports, names))
    edits = _edits(imports, dropped)
    if dropped and needed_imports(snapshot, {path: edited_text(module.file, edits)}):
        edits = _edits(imports, ())
    if edited_text(module.file, edits) == module.file.text or _changes_entry(imports[0].site, edits):
        return None
    return Action("Organize imports", Change(edits), "source.organizeImports")


def _changes_entry(site: EditSite, edits: Sequence[Edit]) -> bool:
    """Whether a run of the file would start elsewhere, since the order of imports can decide that."""
    program = site.program
    # With errors, as from a repeated import, the file has had no entry to start at.
    if program.errors or (entry := imported_entry(program)) is None:
        return False
    return entry != imported_entry(applied(site.snapshot, Change(edits)).program(site.item.path))


def _edits(imports: list[_ImportLine], dropped: Collection[str]) -> list[Edit]:
    site, names = imports[0].site, _names_by_line(imports, dropped)
    module, runs = site.program.entry, _runs(imports)
    # Those that are out of place join the last section.
    strays = [line for line in imports if not line.is_in_place]
    last_section = next((run for run in reversed(runs) if run[0].is_in_place), None)
    edits = []
    if last_section is None and (text := "\n".join(_block(strays, names))):
        above = module.item(min(module.scope.outline.module_lines))
        edits.append(after_line(site.snapshot, above, above.node.end, f"\n{text}"))
    for run in runs:
        first, last = run[0].first_number, run[-1].number
        lines = [*run, *strays] if run is last_section else run if run[0].is_in_place else []
        if text := "\n".join(_block(lines, names)):
            (start, _), (last_start, last_line) = site.file.line(first), site.file.line(last)
            span = FileSpan(module.path, start, last_start + len(last_line))
            edits.append(replacement(site.snapshot, span, text))
        else:
            edits.append(lines_removed(site, first, last))
    return joined(edits)


def _runs(imports: list[_ImportLine]) -> list[list[_ImportLine]]:
    """The stretches of the file that hold only imports, their comments and blank lines."""
    runs = [[imports[0]]]
    for above, line in pairwise(imports):
        if any(line.site.file.line(n)[1].strip() for n in range(above.number + 1, line.first_number)):
            runs.append([])
        runs[-1].append(line)
    return runs


def _names_by_line(imports: list[_ImportLine], dropped: Collection[str]) -> dict[_ImportLine, set[str]]:
    """The names that each line keeps. A repeated name stays where it has a comment, or else comes first."""
    names: dict[_ImportLine, set[str]] = {}
    unwanted: dict[tuple[str, str], set[str]] = defaultdict(lambda: set(dropped))
    for line in sorted(imports, key=lambda line: not line.has_comments):
        node = line.node
        taken = unwanted[node.module.text, node.kind.text]
        names[line] = {name.text for name in node.names} - taken
        if line.has_comments:
            names[line] |= names_kept_for_comments(line.site, node, taken)
        taken |= names[line]
    return names


def _block(imports: list[_ImportLine], names: dict[_ImportLine, set[str]]) -> Iterator[str]:
    merged: dict[tuple[str, str, _ImportLine | None], set[str]] = defaultdict(set)
    for line in imports:
        merged[line.node.module.text, line.node.kind.text, line if line.has_comments else None] |= names[line]

    def order(key: tuple[str, str, _ImportLine | None]) -> tuple[str, int, str, list[str]]:
        module, kind, _ = key
        return module, _RANK_OF_KIND.get(kind, len(IMPORT_KINDS)), kind, sorted(merged[key])

    for key in sorted(filter(merged.get, merged), key=order):
        module, kind, commented = key
        text = f"import {kind} {', '.join(sorted(merged[key]))} from {module}"
        if commented:
            site = commented.site
            yield from (site.file.line(n)[1] for n in range(commented.first_number, commented.number))
            text += site.item.chunk.text[commented.node.end :].rstrip()
        yield text
